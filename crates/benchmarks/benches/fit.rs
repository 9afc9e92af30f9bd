//! The likelihood of the spline workload: one point, a batch of 128, and the gradient.

#[path = "support/s2m.rs"]
mod s2m;

use std::cell::LazyCell;

use criterion::{BatchSize, Criterion, criterion_group, criterion_main};
use spline_fit::{Backend, Likelihood, Model};

const BATCH: usize = 128;

fn likelihood(model: &Model, backend: Backend) -> Likelihood {
    Likelihood::new(model, s2m::settings(), backend).unwrap()
}

/// A likelihood on the GPU that has shown the CPU's bits.
fn checked_on_gpu(model: &Model, device: gpu_core::Device) -> Likelihood {
    let width = model.parameters().len();
    let mut pair = [Backend::Cuda(device.ordinal()), Backend::Cpu].map(|on| likelihood(model, on));
    let points = s2m::values(BATCH * width)();
    let last = &points[(BATCH - 1) * width..];
    let [found, expected] = pair.each_mut().map(|likelihood| {
        let mut gradient = vec![0.0; width];
        (likelihood.gradient(last, &mut gradient).unwrap(), gradient)
    });
    assert_eq!(found, expected);
    let [mut on_gpu, _] = pair;
    assert_eq!(
        on_gpu.evaluate_batch(&points).unwrap()[BATCH - 1],
        expected.0
    );
    on_gpu
}

/// Times the three calls as `<prefix>/splines/{llh,llh-batch,gradient}-<name>`.
fn time_calls(
    criterion: &mut Criterion,
    prefix: &str,
    name: &str,
    make: impl FnOnce() -> Likelihood,
) {
    let mut likelihood = LazyCell::new(make);
    let mut time = |call: &str, n_points: usize, run: fn(&mut Likelihood, &[f64]) -> f64| {
        let mut next_values = None;
        criterion.bench_function(&format!("{prefix}/splines/{call}-{name}"), |bencher| {
            let likelihood = &mut *likelihood;
            let width = likelihood.model().parameters().len();
            let next_values = next_values.get_or_insert_with(|| s2m::values(n_points * width));
            bencher.iter_batched_ref(
                next_values,
                |values| run(likelihood, values),
                BatchSize::NumIterations(64),
            );
        });
    };
    time("llh", 1, |likelihood, point| {
        likelihood.evaluate(point).unwrap().total()
    });
    time("gradient", 1, |likelihood, point| {
        let mut gradient = vec![0.0; point.len()];
        likelihood.gradient(point, &mut gradient).unwrap();
        gradient[0]
    });
    if prefix == "cuda" {
        time("llh-batch", BATCH, |likelihood, points| {
            likelihood.evaluate_batch(points).unwrap()[0].total()
        });
    }
}

fn on_cpu(criterion: &mut Criterion) {
    for (name, simulation) in s2m::shapes().into_iter().filter(|shape| shape.0 != "20m") {
        time_calls(criterion, "cpu", &format!("{name}-all-threads"), || {
            let model = s2m::binned(simulation.monolith().unwrap(), s2m::N_BINS);
            likelihood(&model, Backend::Cpu)
        });
    }
}

fn on_gpu(criterion: &mut Criterion) {
    let Some(device) = test_support::gpu() else {
        return;
    };
    let shapes = s2m::shapes()
        .into_iter()
        .map(|(name, simulation)| (name, simulation, s2m::N_BINS));
    for (name, simulation, n_bins) in shapes.chain([("2m-one-bin", s2m::simulation(2_000_000), 1)])
    {
        time_calls(criterion, "cuda", name, || {
            let model = s2m::binned(simulation.monolith().unwrap(), n_bins);
            let likelihood = checked_on_gpu(&model, device);
            let share =
                device.memory_stats().live as f64 / s2m::row_bytes(model.n_responses()) as f64;
            eprintln!("{name}: device memory is {share:.3} times the packed rows");
            assert!(name != "2m" || share <= 1.2);
            likelihood
        });
    }
}

criterion_group!(benches, on_cpu, on_gpu);
criterion_main!(benches);
