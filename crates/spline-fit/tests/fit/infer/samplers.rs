use spline_fit::infer::{Diagnostics, Draw, Method, Sampler, SamplerSettings};

use super::*;

/// Settings and a number of steps that give a few thousand effective draws in a few dimensions.
fn plan(method: Method) -> (SamplerSettings, u64) {
    let n_steps = if method == Method::Nuts { 1500 } else { 2000 };
    (SamplerSettings::new(method), n_steps)
}

pub fn run(likelihood: &mut Likelihood, (settings, n_steps): (SamplerSettings, u64)) -> Vec<Draw> {
    let (start, n_steps) = (centres(likelihood), settings.n_warmup + n_steps);
    let mut sampler = Sampler::new(likelihood, &start, settings).unwrap();
    (0..n_steps).flat_map(|_| sampler.step().unwrap()).collect()
}

/// Checks a function's mean within four of its standard errors, which must be small enough to tell.
#[track_caller]
fn assert_mean(draws: &[Draw], function: impl Fn(&[f64]) -> f64, expected: f64) {
    let mut diagnostics = Diagnostics::default();
    for step in draws.chunk_by(|one, next| one.step == next.step) {
        let values: Vec<_> = step.iter().map(|draw| function(&draw.point)).collect();
        diagnostics.add(&values.chunks(1).collect::<Vec<_>>());
    }
    let found = diagnostics.marginals()[0];
    assert!(
        found.effective_size > 500.0 && found.r_hat < 1.05,
        "{found:?}"
    );
    assert_near(
        found.mean,
        expected,
        4.0 * found.sd / found.effective_size.sqrt(),
    );
}

#[test]
fn every_method_recovers_gamma_and_gaussian_posteriors() {
    let mut others = vec![
        abstract_parameter("x", 5.0, 0.01),
        abstract_parameter("y", 0.0, 30.0),
        abstract_parameter("half", 0.0, 1.0),
    ];
    correlate(&mut others, [0, 1], -0.95);
    others[2].bounds[0] = 0.0;
    let mut likelihood = counting(&[0.0, 3.0, 400.0], others);
    for (&method, from_prior) in Method::ALL
        .iter()
        .flat_map(|method| [(method, false), (method, true)])
    {
        println!("{method}, from the prior: {from_prior}");
        let mut plan = plan(method);
        plan.0.from_prior = from_prior;
        let draws = run(&mut likelihood, plan);
        for (at, shape) in [1.0, 4.0, 401.0].into_iter().enumerate() {
            assert_mean(&draws, |p| p[at], shape);
            assert_mean(&draws, |p| (p[at] - shape).powi(2), shape);
        }
        assert_mean(&draws, |p| p[3], 5.0);
        assert_mean(&draws, |p| p[4] * p[4], 900.0);
        assert_mean(&draws, |p| (p[3] - 5.0) * p[4], -0.95 * 0.3);
        assert_mean(&draws, |p| p[5], (2.0 / PI).sqrt());
        assert!(
            draws
                .iter()
                .all(|draw| draw.point[0] >= 0.0 && draw.point[5] >= 0.0)
        );
    }
}

#[test]
fn every_method_crosses_the_ends_of_a_circle_and_the_gap_of_a_flip() {
    let (mut mass, mut phase) = (
        flat(abstract_parameter("mass", 2.0, 0.1), [-9.0, 9.0]),
        flat(abstract_parameter("phase", 0.5, 1.0), [-PI, PI]),
    );
    (mass.flip, phase.circular) = (Some(0.5), Some([-PI, PI]));
    // Von Mises's distribution about 3, and two far wells whose odds are e to 1 and which lean the same way.
    let wells = |p: &[f64]| {
        let offset = p[0] - if p[0] > 0.5 { 3.0 } else { -2.0 } - 0.05 * p[1].sin();
        1.0 + 50.0 * offset * offset + f64::from(p[0] > 0.5) + 2.0 * (1.0 - (p[1] - 3.0).cos())
    };
    let mut likelihood = formula(vec![mass, phase], wells);
    for &method in Method::ALL {
        println!("{method}");
        let draws = run(&mut likelihood, plan(method));
        assert!(draws.iter().all(|draw| draw.point[1].abs() <= PI));
        assert_mean(&draws, |p| f64::from(p[0] > 0.5), 1.0 / (1.0 + 1f64.exp()));
        // I₁(2) / I₀(2).
        assert_mean(&draws, |p| (p[1] - 3.0).cos(), 0.697_775);
        assert_mean(&draws, |p| (p[1] - 3.0).sin(), 0.0);
        assert_mean(
            &draws,
            |p| (p[0] - if p[0] > 0.5 { 3.0 } else { -2.0 } - 0.05 * p[1].sin()).powi(2),
            0.01,
        );
    }
}

#[test]
fn a_parameter_may_be_both_circular_and_flipped() {
    let mut phase = flat(abstract_parameter("phase", 0.5, 1.0), [-4.0, 4.0]);
    (phase.flip, phase.circular) = (Some(1.0), Some([-PI, PI]));
    let mut likelihood = formula(vec![phase], |p| 3.0 - 2.0 * (p[0] - 3.5).cos());
    for &method in Method::ALL {
        let draws = run(&mut likelihood, plan(method));
        assert_mean(&draws, |p| (p[0] - 3.5).cos(), 0.697_775);
        assert_mean(&draws, |p| (p[0] - 3.5).sin(), 0.0);
    }
}

pub fn short(method: Method) -> (SamplerSettings, u64) {
    let mut settings = SamplerSettings::new(method);
    (settings.n_chains, settings.n_warmup) = (3, 40);
    (settings, 20)
}

#[test]
fn a_seed_repeats_a_chain_and_thinning_picks_from_it() {
    let mut likelihood = spectrum(Backend::Cpu);
    for &method in Method::ALL {
        let draws = run(&mut likelihood, short(method));
        let pool = rayon::ThreadPoolBuilder::new()
            .num_threads(3)
            .build()
            .unwrap();
        assert_eq!(
            pool.install(|| run(&mut spectrum(Backend::Cpu), short(method))),
            draws
        );
        for draw in &draws {
            let there = likelihood.evaluate(&draw.point).unwrap();
            assert_eq!(
                (there.total(), there.prior, &there.samples),
                (draw.total, draw.prior, &draw.samples)
            );
        }
        let (mut reseeded, mut thinned) = (short(method), short(method));
        (reseeded.0.seed, thinned.0.thin) = (2, 3);
        assert_ne!(run(&mut likelihood, reseeded)[0].point, draws[0].point);
        assert!(
            run(&mut likelihood, thinned)
                .iter()
                .eq(draws.iter().filter(|draw| draw.step % 3 == 0))
        );
    }
}

#[test]
fn cuda_gives_the_chains_of_the_cpu() {
    let Some(device) = test_support::gpu() else {
        return;
    };
    let mut likelihoods = [Backend::Cpu, Backend::Cuda(device.ordinal())].map(spectrum);
    for &method in Method::ALL {
        // Just long enough to learn a shape: every call is slow under the sanitizers.
        let mut settings = SamplerSettings::new(method);
        (settings.n_chains, settings.n_warmup, settings.max_depth) = (2, 25, 1);
        let [on_cpu, on_gpu] = likelihoods
            .each_mut()
            .map(|likelihood| run(likelihood, (settings.clone(), 3)));
        assert_eq!(on_cpu, on_gpu);
    }
}

#[test]
fn nuts_counts_its_divergences() {
    let mut plan = short(Method::Nuts);
    (plan.0.n_warmup, plan.0.step_scale) = (0, 100.0);
    let n_divergences = |plan| {
        run(&mut spectrum(Backend::Cpu), plan)
            .iter()
            .map(|draw| draw.n_divergences)
            .sum::<u64>()
    };
    assert!(n_divergences(plan) > 50);
    assert_eq!(n_divergences(short(Method::Nuts)), 0);
}

#[test]
fn absurd_settings_are_refused() {
    let mut likelihood = counting(&[1.0], Vec::new());
    let mut refuse = |change: fn(&mut SamplerSettings), expected: &str| {
        let mut settings = SamplerSettings::default();
        change(&mut settings);
        let error = Sampler::new(&mut likelihood, &[1.0], settings)
            .err()
            .unwrap()
            .to_string();
        assert!(error.contains(expected), "{error}");
    };
    refuse(|settings| settings.n_chains = 0, "chains");
    refuse(|settings| settings.n_chains = 1 << 40, "chains");
    refuse(|settings| settings.thin = 0, "thinning");
    refuse(|settings| settings.step_scale = f64::NAN, "step scale");
    refuse(|settings| settings.target_acceptance = 1.0, "acceptance");
    refuse(|settings| settings.max_depth = 99, "depth");
}
