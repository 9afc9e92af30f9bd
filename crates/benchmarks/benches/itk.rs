//! Triplet seeding of TrackML event 21000: pixel hits with widths, pTmin 0.72 GeV.

#[path = "../../itk-offload/tests/itk/public_event.rs"]
mod public_event;

use std::cell::LazyCell;

use criterion::{Bencher, Criterion, criterion_group, criterion_main};
use itk_offload::{
    Backend, Hits, JobCode, OffloadBuffer, Seeds, TripletSeeder, TripletSettings, WorkFactory,
    trackml,
};
use public_event::PublicEvent;

/// The event turned about the beam by several angles, so that no iteration repeats the last.
struct Workload {
    event: PublicEvent,
    turned: [(Vec<f32>, Vec<f32>); 8],
}

impl Workload {
    fn read() -> Self {
        let event = PublicEvent::read(21_000, "pixel-truth").expect("the data was found");
        let hits = event.hits();
        let turned = std::array::from_fn(|radians| {
            let (sin, cos) = (radians as f32).sin_cos();
            hits.x
                .iter()
                .zip(hits.y)
                .map(|(x, y)| (x * cos - y * sin, x * sin + y * cos))
                .unzip()
        });
        Self { event, turned }
    }

    fn hits(&self) -> [Hits<'_>; 8] {
        self.turned.each_ref().map(|(x, y)| {
            let mut hits = self.event.hits();
            (hits.x, hits.y) = (x, y);
            hits
        })
    }

    fn check(&self, hits: &Hits, seeds: &Seeds) {
        self.event.check_quality(seeds);
        assert!(*seeds == seeder(Backend::Cpu).run(hits).unwrap());
    }
}

fn settings() -> TripletSettings {
    let mut settings = TripletSettings::default();
    settings.pt_min = 0.72;
    settings
}

fn seeder(backend: Backend) -> TripletSeeder {
    TripletSeeder::new(&trackml::detector(), settings(), backend).unwrap()
}

/// From the caller's columns to seeds, checks of the input included.
fn from_columns(workload: &Workload, backend: Backend) -> impl FnMut(&mut Bencher) {
    let mut seeder = seeder(backend);
    workload
        .hits()
        .iter()
        .for_each(|hits| workload.check(hits, &seeder.run(hits).unwrap()));
    let mut inputs = workload.hits().into_iter().cycle();
    move |bencher| bencher.iter(|| seeder.run(&inputs.next().unwrap()).unwrap())
}

/// From an offload buffer to a buffer of seeds: one work item made, run and dropped.
fn through_factory(
    workload: &Workload,
    backend: Backend,
    code: JobCode,
) -> impl FnMut(&mut Bencher) {
    let mut factory = WorkFactory::new();
    factory.configure(backend).unwrap();
    let model = OffloadBuffer::detector_model(trackml::detector());
    factory
        .create_work(JobCode::SIL_LAYERS_EXPORT, &model)
        .unwrap();
    let run = move |input: &OffloadBuffer| {
        let work = factory.create_work(code, input).unwrap().into_work();
        work.unwrap().run().unwrap()
    };
    let inputs = workload.hits().map(|hits| {
        let input = OffloadBuffer::triplet_job(&hits, settings()).unwrap();
        workload.check(&hits, run(&input).seeds().unwrap());
        input
    });
    let mut turns = (0..inputs.len()).cycle();
    move |bencher| bencher.iter(|| run(&inputs[turns.next().unwrap()]))
}

/// Prepares a routine only if the filter selects it, and only once.
fn add<F: FnMut(&mut Bencher)>(criterion: &mut Criterion, id: &str, prepare: impl FnOnce() -> F) {
    let mut routine = LazyCell::new(prepare);
    criterion.bench_function(id, |bencher| (*routine)(bencher));
}

fn triplets(criterion: &mut Criterion) {
    if test_support::data_file("itk").is_none() {
        return;
    }
    let workload = LazyCell::new(Workload::read);
    add(criterion, "cpu/itk/triplets", || {
        let one_thread = rayon::ThreadPoolBuilder::new()
            .num_threads(1)
            .build()
            .unwrap();
        let (mut seeder, mut inputs) = (seeder(Backend::Cpu), workload.hits().into_iter().cycle());
        workload
            .event
            .check_quality(&seeder.run(&workload.event.hits()).unwrap());
        move |bencher: &mut Bencher| {
            bencher.iter(|| one_thread.install(|| seeder.run(&inputs.next().unwrap()).unwrap()))
        }
    });
    add(criterion, "cpu/itk/export", || {
        let mut inputs = workload.hits().into_iter().cycle();
        move |bencher: &mut Bencher| {
            bencher
                .iter(|| OffloadBuffer::triplet_job(&inputs.next().unwrap(), settings()).unwrap())
        }
    });
    let Some(device) = test_support::gpu() else {
        return;
    };
    let backend = Backend::Cuda(device.ordinal());
    add(criterion, "cuda/itk/triplets-host", || {
        through_factory(&workload, backend, JobCode::FIND_SEEDS)
    });
    add(criterion, "cuda/itk/triplets-managed", || {
        through_factory(&workload, backend, JobCode::MAKE_SEEDS)
    });
    add(criterion, "cuda/itk/triplets-columns", || {
        from_columns(&workload, backend)
    });
}

criterion_group!(benches, triplets);
criterion_main!(benches);
