use rand::{Rng, SeedableRng};
use rand_chacha::ChaCha8Rng;
use rand_distr::{Poisson, StandardNormal};
use spline_fit::infer::{MinimizeSettings, Minimum, Scan, minimize};

use super::*;

fn fit(likelihood: &mut Likelihood) -> Minimum {
    minimize(
        likelihood,
        &centres(likelihood),
        &MinimizeSettings::default(),
    )
    .unwrap()
}

#[test]
fn counts_give_n_and_its_root() {
    let counts = [4.0, 400.0, 0.25];
    let minimum = fit(&mut counting(&counts, Vec::new()));
    assert!(minimum.is_valid(), "{minimum:?}");
    for (at, n) in counts.into_iter().enumerate() {
        assert_near(minimum.values[at], n, 0.002 * n.sqrt());
        assert_near(minimum.errors[at], n.sqrt(), 0.01 * n.sqrt());
    }
    assert_near(minimum.covariance[1], 0.0, 0.01);
}

#[test]
fn an_empty_bin_ends_on_its_bound_and_says_so() {
    let mut held = abstract_parameter("held", 3.0, 1.0);
    held.fixed = true;
    let minimum = fit(&mut counting(&[0.0, 9.0], vec![held]));
    assert!(minimum.is_valid(), "{minimum:?}");
    assert_eq!(
        (minimum.values[0], minimum.values[2], minimum.errors[2]),
        (0.0, 3.0, 0.0)
    );
    assert_eq!(minimum.at_limit, [true, false, false]);
    // −ln L is the norm itself.
    assert_near(minimum.errors[0], 0.5, 1e-3);
}

#[test]
fn a_curved_valley_is_followed_to_its_end_or_to_a_bound() {
    let rosenbrock = |p: &[f64]| 1e-3 + 100.0 * (p[1] - p[0] * p[0]).powi(2) + (1.0 - p[0]).powi(2);
    for (top, x) in [(5.0, 1.0), (0.5, 0.5)] {
        let list = vec![
            flat(abstract_parameter("x", -1.2, 0.1), [-5.0, top]),
            flat(abstract_parameter("y", 1.0, 0.1), [-5.0, 5.0]),
        ];
        let minimum = fit(&mut formula(list, rosenbrock));
        assert!(minimum.is_valid(), "{minimum:?}");
        assert_near(minimum.values[0], x, 0.005);
        assert_near(minimum.values[1], x * x, 0.01);
        assert_eq!(minimum.at_limit, [top == 0.5, false]);
    }
}

/// One event whose weight is linear between knots at −1, 0, 1 and 2.
fn kinked(weights: [f64; 4], count: f64, start: f64) -> Minimum {
    let dial = Parameter::new(
        "dial",
        Kind::spline("dial", Interpolation::Linear),
        start,
        1.0,
    );
    let parameters = Parameters::new(vec![flat(dial, [-1.0, 2.0])]).unwrap();
    let mut splines = Builder::new(parameters.dials(), 1).unwrap();
    splines
        .add_graph(0, 0, &[-1.0, 0.0, 1.0, 2.0], &weights)
        .unwrap();
    let mut input = Input::new(Events::new(1));
    input.splines = Some(splines.finish());
    let mut sample = Sample::new("kinked", Vec::new(), vec![input]);
    sample.data = Data::Counts(vec![count]);
    fit(&mut likelihood(&parameters, sample, Backend::Cpu))
}

#[test]
fn knots_of_linear_splines_are_crossed_or_found_as_the_minimum() {
    for start in [-0.7, 0.0, 1.0, 1.9] {
        let rising = [10.0, 20.0, 40.0, 100.0];
        for (weights, count, value) in [
            (rising, 70.0, 1.5),
            (rising, 15.0, -0.5),
            ([10.0, 20.0, 40.0, 30.0], 60.0, 1.0),
        ] {
            let minimum = kinked(weights, count, start);
            assert!(minimum.is_valid() && minimum.errors[0] < 1.0, "{minimum:?}");
            assert_near(minimum.values[0], value, 1e-3);
        }
    }
}

#[test]
fn the_deeper_side_of_a_flip_wins_and_circles_have_no_ends() {
    let (mut mass, mut phase) = (
        flat(abstract_parameter("mass", 2.0, 0.3), [-9.0, 9.0]),
        flat(abstract_parameter("phase", 2.5, 1.0), [-PI, PI]),
    );
    (mass.flip, phase.circular) = (Some(0.0), Some([-PI, PI]));
    let wells = |p: &[f64]| {
        1.0 + 8.0 * (p[0].abs() - 2.5).powi(2)
            + f64::from(p[0] > 0.0)
            + 4.0 * (1.0 - (p[1] + 3.0).cos())
    };
    let minimum = fit(&mut formula(vec![mass, phase], wells));
    assert!(
        minimum.is_valid() && minimum.at_limit == [false; 2],
        "{minimum:?}"
    );
    for (at, (value, error)) in [(-2.5, 0.25), (-3.0, 0.5)].into_iter().enumerate() {
        assert_near(minimum.values[at], value, 0.002);
        assert_near(minimum.errors[at], error, 0.01);
    }
}

#[test]
fn a_failed_fit_says_why() {
    let idle = fit(&mut counting(
        &[9.0],
        vec![flat(abstract_parameter("idle", 0.0, 1.0), [-1.0, 1.0])],
    ));
    assert!(
        idle.problems.len() == 1 && idle.problems[0].contains("\"idle\""),
        "{idle:?}"
    );
    assert_eq!(idle.errors[1], f64::INFINITY);
    assert_near(idle.errors[0], 3.0, 0.02);

    let hilltop = fit(&mut formula(
        vec![flat(abstract_parameter("x", 0.0, 1.0), [-4.0, 4.0])],
        |p| 1.001 + p[0].cos(),
    ));
    assert!(
        hilltop.problems[0].contains("not positive definite"),
        "{hilltop:?}"
    );

    let mut settings = MinimizeSettings::default();
    settings.max_calls = 4;
    let hasty = minimize(&mut counting(&[400.0], Vec::new()), &[1.0], &settings).unwrap();
    assert!(hasty.problems[0].contains("estimated to fall"), "{hasty:?}");

    let outside = minimize(&mut counting(&[4.0], Vec::new()), &[-1.0], &settings).unwrap_err();
    assert!(
        outside.to_string().contains("\"norm_0\": -1.0 is outside"),
        "{outside}"
    );
}

#[test]
fn a_singular_prior_is_no_obstacle() {
    // Forty norms that are one: a repaired covariance with a condition number of 4e8.
    let norm = |at: usize| {
        let mut filter = Filter::default();
        filter.modes = vec![at as i64];
        Parameter::new(format!("flux_{at}"), Kind::Norm(filter), 1.0, 0.1)
    };
    let mut list: Vec<_> = (0..40).map(norm).collect();
    (0..40)
        .for_each(|first| (0..first).for_each(|second| correlate(&mut list, [first, second], 1.0)));
    let modes: Vec<_> = (0..40).map(f64::from).collect();
    let mut sample = Sample::new(
        "flux",
        Vec::new(),
        vec![Input::new(Events::new(40).with("mode", &modes))],
    );
    sample.data = Data::Counts(vec![72.0]);
    let minimum = fit(&mut likelihood(
        &Parameters::new(list).unwrap(),
        sample,
        Backend::Cpu,
    ));
    assert!(minimum.is_valid() && minimum.n_calls < 400, "{minimum:?}");
    // 40 − 72/v + 100 (v − 1) vanishes at 1.2, where its slope is 150.
    assert_near(minimum.values[17], 1.2, 1e-3);
    assert_near(minimum.errors[17], 150f64.powf(-0.5), 1e-3);
}

#[test]
fn pulls_of_200_toy_fits_have_mean_0_and_width_1() {
    const N_TOYS: usize = 200;
    let (mut likelihood, mut random) = (spectrum(Backend::Cpu), ChaCha8Rng::seed_from_u64(1));
    let mut pulls = [const { Vec::new() }; 4];
    for _ in 0..N_TOYS {
        // Each toy's truth is drawn from the prior, in which the norm and `a` are correlated.
        let [a, b, c, own]: [f64; 4] = std::array::from_fn(|_| random.sample(StandardNormal));
        let truth = [a, b, c, 1.0 + 0.05 * (0.5 * a + 0.75f64.sqrt() * own)];
        let expected = likelihood.histograms(&truth).unwrap().remove(0).mc;
        let counts: Vec<f64> = expected
            .iter()
            .map(|&mean| random.sample(Poisson::new(mean).unwrap()))
            .collect();
        likelihood.set_data(&counts).unwrap();
        let minimum = fit(&mut likelihood);
        assert!(minimum.is_valid(), "{minimum:?}");
        for (at, pulls) in pulls.iter_mut().enumerate() {
            pulls.push((minimum.values[at] - truth[at]) / minimum.errors[at]);
        }
    }
    for pulls in &pulls {
        let (mean, width) = mean_and_sd(pulls);
        println!("mean {mean:.3}, width {width:.3}");
        assert_near(mean, 0.0, 3.0 / (N_TOYS as f64).sqrt());
        assert_near(width, 1.0, 3.0 / (2.0 * N_TOYS as f64).sqrt());
    }
}

#[test]
fn a_scan_holds_the_others_and_a_profile_frees_them() {
    let mut pair = vec![
        abstract_parameter("x", 0.0, 1.0),
        abstract_parameter("y", 0.0, 1.0),
    ];
    correlate(&mut pair, [0, 1], 0.8);
    let (mut likelihood, base) = (counting(&[1.0], pair), [1.0, 0.0, 0.0]);
    let values: Vec<_> = (0..20).map(|at| 0.1 * f64::from(at)).collect();
    let grid = Scan::new(vec![(1, values.clone()), (2, values.clone())])
        .run(&mut likelihood, &base)
        .unwrap();
    assert_eq!(
        (grid.len(), &grid[301].values[..]),
        (400, &[values[15], values[1]][..])
    );
    for point in grid {
        let [x, y] = point.values[..] else { panic!() };
        assert_near(
            point.evaluation.total(),
            (x * x - 1.6 * x * y + y * y) / 0.72,
            1e-9,
        );
    }
    let mut scan = Scan::new(vec![(1, values)]);
    scan.profile = Some(MinimizeSettings::default());
    for point in scan.run(&mut likelihood, &base).unwrap() {
        assert!(point.is_valid);
        assert_near(
            point.evaluation.total(),
            point.values[0].powi(2) / 2.0,
            1e-5,
        );
    }
    let outside = Scan::new(vec![(0, vec![1.0, -1.0])])
        .run(&mut likelihood, &base)
        .unwrap_err();
    assert!(outside.to_string().contains("\"norm_0\""), "{outside}");
}
