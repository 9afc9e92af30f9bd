//! The time per effective sample, on the 50-dial fit of the likelihood benchmarks.
//!
//! The baseline is MaCh3's method at its best: one random-walk chain with the posterior's own
//! covariance and the optimal step size, on our likelihood.

#[path = "support/s2m.rs"]
mod s2m;

use std::cell::LazyCell;
use std::time::{Duration, Instant};

use criterion::{Criterion, SamplingMode, criterion_group, criterion_main};
use spline_fit::infer::{Diagnostics, Draw, Method, Sampler, SamplerSettings};
use spline_fit::{Backend, Likelihood};

/// The name, method, chains, steps of warm-up, and steps from which the effective size is estimated.
const CASES: [(&str, Method, usize, u64, u64); 4] = [
    ("single-walk", Method::RandomWalk, 1, 0, 15_000),
    ("batched-walk", Method::RandomWalk, 128, 0, 2000),
    ("batched-metropolis", Method::Metropolis, 128, 50, 150),
    ("nuts", Method::Nuts, 1, 60, 300),
];

/// The median dial's effective size, for its mean or its variance, whichever is less. NUTS's draws
/// alternate about the mean, which would flatter it.
fn effective_size(steps: &[Vec<Draw>]) -> f64 {
    let marginals = |function: &dyn Fn(usize, f64) -> f64| {
        let mut diagnostics = Diagnostics::default();
        for draws in steps {
            let values = draws.iter().flat_map(|draw| draw.point.iter().enumerate());
            let values: Vec<_> = values.map(|(at, &value)| function(at, value)).collect();
            diagnostics.add(&values.chunks(s2m::N_DIALS).collect::<Vec<_>>());
        }
        diagnostics.marginals()
    };
    let plain = marginals(&|_, value| value);
    let squared = marginals(&|at, value| (value - plain[at].mean).powi(2));
    let sizes = plain
        .iter()
        .zip(squared)
        .map(|(plain, squared)| plain.effective_size.min(squared.effective_size));
    let mut sizes: Vec<_> = sizes.collect();
    sizes.sort_by(f64::total_cmp);
    sizes[sizes.len() / 2]
}

/// Times steps, and scales them to the number that gives `n_samples` effective samples.
fn time(sampler: &mut Sampler, samples_per_step: f64, n_samples: u64) -> Duration {
    let wanted = n_samples as f64 / samples_per_step;
    let start = Instant::now();
    for _ in 0..wanted.ceil() as u64 {
        sampler.step().unwrap();
    }
    start.elapsed().mul_f64(wanted / wanted.ceil())
}

fn compare(criterion: &mut Criterion, backend: Backend, (size, n_events): (&str, usize)) {
    let model = LazyCell::new(|| s2m::model(n_events));
    let mut group = criterion.benchmark_group(if backend == Backend::Cpu {
        "cpu"
    } else {
        "cuda"
    });
    group.sampling_mode(SamplingMode::Flat).sample_size(10);
    for (name, method, n_chains, n_warmup, n_steps) in CASES {
        let mut room = None;
        let (room, model) = (&mut room, &model);
        let mut warm = LazyCell::new(move || {
            let likelihood = Likelihood::new(model, s2m::settings(), backend).unwrap();
            let likelihood = Option::insert(room, likelihood);
            let mut settings = SamplerSettings::new(method);
            (settings.n_chains, settings.n_warmup) = (n_chains, n_warmup);
            let mut sampler = Sampler::new(likelihood, &[0.0; s2m::N_DIALS], settings).unwrap();
            let steps: Vec<_> = (0..n_warmup + n_steps)
                .map(|_| sampler.step().unwrap())
                .collect();
            (
                sampler,
                effective_size(&steps[n_warmup as usize..]) / n_steps as f64,
            )
        });
        group.bench_function(
            format!("splines/effective-sample-{name}-{size}"),
            |bencher| {
                let (sampler, samples_per_step) = &mut *warm;
                bencher.iter_custom(|n_samples| time(sampler, *samples_per_step, n_samples));
            },
        );
    }
}

fn effective_samples(criterion: &mut Criterion) {
    if let Some(device) = test_support::gpu() {
        for size in [("200k", 200_000), ("2m", 2_000_000)] {
            compare(criterion, Backend::Cuda(device.ordinal()), size);
        }
    }
    compare(criterion, Backend::Cpu, ("2k", 2000));
}

criterion_group!(benches, effective_samples);
criterion_main!(benches);
