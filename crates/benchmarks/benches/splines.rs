//! Spline weights: 50 dials of 7 knots, each present in 40 % of the events, all moved at each step.

#[path = "../../spline-monolith/tests/splines/reference.rs"]
mod reference;

use std::cell::LazyCell;
use std::hint::black_box;

use criterion::{Criterion, criterion_group, criterion_main};
use rand::{Rng, SeedableRng};
use rand_chacha::ChaCha8Rng;
use rand_distr::StandardNormal;
use reference::Reference;
use spline_monolith::{Backend, Monolith, Reweighter, Row, Settings, Simulation};

const N_DIALS: usize = 50;

fn sample(n_events: usize) -> Monolith {
    let mut simulation = Simulation::default();
    simulation.n_events = n_events;
    simulation.n_dials = N_DIALS;
    simulation.n_knots = 7;
    simulation.presence = 0.4;
    simulation.monolith().unwrap()
}

fn points() -> impl FnMut() -> [f64; N_DIALS] {
    let mut random = ChaCha8Rng::seed_from_u64(1);
    move || std::array::from_fn(|_| random.sample(StandardNormal))
}

fn reweighter(monolith: &Monolith, backend: Backend) -> Reweighter {
    Reweighter::new(monolith, Settings::default(), backend).unwrap()
}

fn on_one_thread(criterion: &mut Criterion) {
    let mut next_point = points();
    let mut pair = LazyCell::new(|| {
        let monolith = sample(200_000);
        let (mut ours, mut baseline) = (
            reweighter(&monolith, Backend::Cpu),
            Reference::new(&monolith),
        );
        let point = points()();
        assert!(ours.run(&point).unwrap().values == baseline.weights(&point));
        (ours, baseline)
    });
    criterion.bench_function("baseline/splines/weights-200k", |bencher| {
        let (_, baseline) = &mut *pair;
        bencher.iter(|| black_box(baseline.weights(&next_point())).len());
    });
    let one_thread = rayon::ThreadPoolBuilder::new()
        .num_threads(1)
        .build()
        .unwrap();
    criterion.bench_function("cpu/splines/weights-200k", |bencher| {
        let (ours, _) = &mut *pair;
        bencher.iter(|| one_thread.install(|| ours.run_resident(&next_point()).unwrap()));
    });
}

fn on_everything(criterion: &mut Criterion) {
    let mut next_point = points();
    let monolith = LazyCell::new(|| sample(2_000_000));
    let mut on_cpu = LazyCell::new(|| reweighter(&monolith, Backend::Cpu));
    criterion.bench_function("cpu/splines/weights-2m-all-threads", |bencher| {
        let on_cpu = &mut *on_cpu;
        bencher.iter(|| on_cpu.run_resident(&next_point()).unwrap());
    });

    let Some(device) = test_support::gpu() else {
        return;
    };
    let mut on_gpu = LazyCell::new(|| {
        let (mut on_gpu, point) = (
            reweighter(&monolith, Backend::Cuda(device.ordinal())),
            points()(),
        );
        assert!(on_gpu.run(&point).unwrap().values == on_cpu.run(&point).unwrap().values);
        let row_bytes = monolith.response_counts().iter().sum::<usize>() * 6 * size_of::<Row>();
        assert!(device.memory_stats().live <= row_bytes + row_bytes / 5);
        on_gpu
    });
    criterion.bench_function("cuda/splines/weights-2m", |bencher| {
        let on_gpu = &mut *on_gpu;
        bencher.iter(|| on_gpu.run_resident(&next_point()).unwrap());
    });
    criterion.bench_function("cuda/splines/weights-2m-host", |bencher| {
        let on_gpu = &mut *on_gpu;
        bencher.iter(|| black_box(on_gpu.run(&next_point()).unwrap()).values.len());
    });
}

criterion_group!(benches, on_one_thread, on_everything);
criterion_main!(benches);
