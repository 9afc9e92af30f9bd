//! Spline weights, with all dials moved at each step.

#[path = "../../spline-monolith/tests/splines/reference.rs"]
mod reference;
#[path = "support/s2m.rs"]
mod s2m;

use std::cell::LazyCell;
use std::hint::black_box;

use criterion::{Criterion, criterion_group, criterion_main};
use rand::{Rng, SeedableRng};
use rand_chacha::ChaCha8Rng;
use reference::Reference;
use spline_monolith::simulate::Simulation;
use spline_monolith::{Backend, Builder, Monolith, Reweighter, Settings};

fn reweighter(monolith: &Monolith, backend: Backend) -> Reweighter {
    Reweighter::new(monolith, Settings::default(), backend).unwrap()
}

fn one_thread() -> rayon::ThreadPool {
    rayon::ThreadPoolBuilder::new()
        .num_threads(1)
        .build()
        .unwrap()
}

fn against_the_baseline(criterion: &mut Criterion) {
    let mut next_point = s2m::values(s2m::N_DIALS);
    let mut pair = LazyCell::new(|| {
        let monolith = s2m::simulation(200_000).monolith().unwrap();
        let (mut ours, mut baseline) = (
            reweighter(&monolith, Backend::Cpu),
            Reference::new(&monolith),
        );
        let point = s2m::values(s2m::N_DIALS)();
        assert!(ours.run(&point).unwrap().values == baseline.weights(&point));
        (ours, baseline)
    });
    criterion.bench_function("baseline/splines/weights-200k", |bencher| {
        let (_, baseline) = &mut *pair;
        bencher.iter(|| black_box(baseline.weights(&next_point())).len());
    });
    let one_thread = one_thread();
    criterion.bench_function("cpu/splines/weights-200k", |bencher| {
        let (ours, _) = &mut *pair;
        bencher.iter(|| one_thread.install(|| ours.run_resident(&next_point()).unwrap()));
    });
}

/// A field of `/proc/self/status` in bytes, where there is one.
fn memory_bytes(field: &str) -> Option<usize> {
    let status = std::fs::read_to_string("/proc/self/status").ok()?;
    let (_, rest) = status.split_once(field)?;
    Some(1024 * rest.split_whitespace().next()?.parse::<usize>().ok()?)
}

/// Feeds a builder as a reader does, a response at a time. Gives the number of responses too.
fn build(simulation: &Simulation) -> (Monolith, usize) {
    let knots: Vec<_> = (-3..=3).map(f64::from).collect();
    let mut builder = Builder::new(simulation.dials(), simulation.n_events).unwrap();
    let (mut random, mut n_responses) = (ChaCha8Rng::seed_from_u64(0), 0);
    for event in 0..simulation.n_events {
        for dial in 0..simulation.n_dials {
            if random.random_bool(simulation.presence) {
                let slope = random.random_range(-0.1..0.1);
                let weights: [f64; 7] = std::array::from_fn(|knot| 1.0 + slope * knots[knot].abs());
                builder.add_graph(event, dial, &knots, &weights).unwrap();
                n_responses += 1;
            }
        }
    }
    (builder.finish(), n_responses)
}

/// It comes first, so that the process's peak of memory is its own.
fn building(criterion: &mut Criterion) {
    let within_memory = LazyCell::new(|| {
        let (_, n_responses) = build(&s2m::simulation(2_000_000));
        if let Some(peak) = memory_bytes("VmHWM:") {
            let share = peak as f64 / s2m::row_bytes(n_responses) as f64;
            eprintln!("2m: building takes {share:.3} times the packed rows in host memory");
            assert!(share <= 1.5);
        }
    });
    criterion.bench_function("cpu/splines/build-20k-all-threads", |bencher| {
        LazyCell::force(&within_memory);
        bencher.iter(|| build(&s2m::simulation(20_000)));
    });
}

fn on_each_shape(criterion: &mut Criterion) {
    let device = test_support::gpu();
    for (name, simulation) in s2m::shapes() {
        let mut next_point = s2m::values(simulation.n_dials);
        let monolith = LazyCell::new(|| simulation.monolith().unwrap());
        let mut on_cpu = LazyCell::new(|| reweighter(&monolith, Backend::Cpu));
        if name.starts_with("2m") {
            let one_thread = one_thread();
            criterion.bench_function(&format!("cpu/splines/weights-{name}"), |bencher| {
                let on_cpu = &mut *on_cpu;
                bencher.iter(|| one_thread.install(|| on_cpu.run_resident(&next_point()).unwrap()));
            });
            criterion.bench_function(
                &format!("cpu/splines/weights-{name}-all-threads"),
                |bencher| {
                    let on_cpu = &mut *on_cpu;
                    bencher.iter(|| on_cpu.run_resident(&next_point()).unwrap());
                },
            );
        }

        let Some(device) = device else {
            continue;
        };
        let mut on_gpu = LazyCell::new(|| {
            let mut on_gpu = reweighter(&monolith, Backend::Cuda(device.ordinal()));
            let point = s2m::values(simulation.n_dials)();
            assert!(on_gpu.run(&point).unwrap().values == on_cpu.run(&point).unwrap().values);
            let row_bytes = s2m::row_bytes(monolith.response_counts().iter().sum());
            assert!(on_gpu.device_bytes() <= row_bytes + row_bytes / 5);
            on_gpu
        });
        criterion.bench_function(&format!("cuda/splines/weights-{name}"), |bencher| {
            let on_gpu = &mut *on_gpu;
            bencher.iter(|| on_gpu.run_resident(&next_point()).unwrap());
        });
        if name == "2m" {
            criterion.bench_function("cuda/splines/weights-2m-host", |bencher| {
                let on_gpu = &mut *on_gpu;
                bencher.iter(|| black_box(on_gpu.run(&next_point()).unwrap()).values.len());
            });
        }
    }
}

criterion_group!(benches, building, against_the_baseline, on_each_shape);
criterion_main!(benches);
