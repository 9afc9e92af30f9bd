//! CLUE on the paper's toy detector, and a whole silicon event from hits to positions.

#[path = "../../hgcal-layerclusters/tests/hgcal/reference.rs"]
mod reference;

use std::cell::LazyCell;
use std::path::Path;

use criterion::{Criterion, criterion_group, criterion_main};
use gpu_core::Device;
use hgcal_layerclusters::simulate::Event;
use hgcal_layerclusters::{Backend, Clusterer, GpuClusterer, Hits, Output, Settings};
use test_support::Table;

const N_LAYERS: i32 = 100;

/// An event and its three mirror images, which the iterations take in turn.
struct Workload {
    events: [Event; 4],
    settings: Settings,
}

impl Workload {
    fn new(event: &Event, settings: Settings) -> Self {
        let events =
            [(1.0, 1.0), (-1.0, 1.0), (1.0, -1.0), (-1.0, -1.0)].map(|(x_sign, y_sign)| {
                let mut image = event.clone();
                image.x.iter_mut().for_each(|x| *x *= x_sign);
                image.y.iter_mut().for_each(|y| *y *= y_sign);
                image
            });
        Self { events, settings }
    }

    fn toy_detector(data: &Path, hits_per_layer: usize) -> Self {
        let path = data.join(format!("clue/input/toyDetector_{hits_per_layer}.csv.gz"));
        let table = Table::read_headless(path, &["x", "y", "layer", "weight"]);
        let mut event = Event::default();
        [event.x, event.y, event.energy] =
            ["x", "y", "weight"].map(|name| table.column(name).repeat(N_LAYERS as usize));
        event.layer = (0..N_LAYERS)
            .flat_map(|layer| vec![layer; table.n_rows()])
            .collect();
        let mut settings = Settings::default();
        (settings.density_radius, settings.outlier_distance) = (3.0, Some(5.0));
        (settings.kappa, settings.inclusive) = (4.5, true);
        Self::new(&event, settings)
    }

    fn silicon(data: &Path) -> Self {
        let table = Table::read(data.join("synthetic/si_large.hits.csv.gz"));
        let mut event = Event::default();
        [event.x, event.y, event.z, event.energy, event.sigma_noise] =
            ["x", "y", "z", "energy", "sigma_noise"].map(|name| table.column(name));
        (event.layer, event.detid) = (table.column("layer"), table.column("detid"));
        Self::new(&event, Settings::default())
    }

    fn hits(&self) -> [Hits<'_>; 4] {
        self.events.each_ref().map(|event| {
            if event.detid.is_empty() {
                Hits::new(&event.x, &event.y, &event.layer, &event.energy)
            } else {
                event.hits()
            }
        })
    }

    fn cpu_engine(&self) -> Clusterer {
        Clusterer::new(self.settings.clone(), Backend::Cpu).unwrap()
    }

    fn gpu_engine(&self, device: Device) -> GpuClusterer {
        GpuClusterer::new(self.settings.clone(), device).unwrap()
    }

    fn first_result(&self) -> Output {
        self.cpu_engine().run(&self.hits()[0]).unwrap()
    }

    /// An engine for each event, with that event on the device.
    fn resident(&self, device: Device) -> [GpuClusterer; 4] {
        let mut engines = self.hits().map(|hits| {
            let mut engine = self.gpu_engine(device);
            engine.upload(&engine.pin(&hits).unwrap()).unwrap();
            engine
        });
        let expected = self.first_result();
        engines[0].run_resident().unwrap();
        assert!(engines[0].download_labels().unwrap() == expected.labels);
        assert!(engines[0].download_clusters().unwrap() == expected.clusters);
        engines
    }
}

fn in_turn() -> impl FnMut() -> usize {
    let mut turns = (0..4).cycle();
    move || turns.next().unwrap()
}

fn on_cpu(criterion: &mut Criterion) {
    let Some(data) = test_support::data_file("hgcal") else {
        return;
    };
    let workload = LazyCell::new(|| {
        let workload = Workload::toy_detector(&data, 10_000);
        assert!(
            workload.first_result().labels
                == reference::label(&workload.hits()[0], &workload.settings)
        );
        workload
    });
    let mut next = in_turn();
    let mut group = criterion.benchmark_group("baseline/hgcal");
    group.sample_size(10).bench_function("clue-1m", |bencher| {
        let hits = workload.hits();
        bencher.iter(|| reference::label(&hits[next()], &workload.settings));
    });
    group.finish();

    let one_thread = rayon::ThreadPoolBuilder::new()
        .num_threads(1)
        .build()
        .unwrap();
    let mut group = criterion.benchmark_group("cpu/hgcal");
    group.sample_size(10).bench_function("clue-1m", |bencher| {
        let (hits, mut engine) = (workload.hits(), workload.cpu_engine());
        bencher.iter(|| {
            let hits = &hits[next()];
            one_thread.install(|| engine.label(hits).unwrap())
        });
    });
    group.bench_function("clue-1m-all-threads", |bencher| {
        let (hits, mut engine) = (workload.hits(), workload.cpu_engine());
        bencher.iter(|| engine.label(&hits[next()]).unwrap());
    });
    group.finish();
}

fn on_gpu(criterion: &mut Criterion) {
    let Some((data, device)) = test_support::data_file("hgcal").zip(test_support::gpu()) else {
        return;
    };
    let mut next = in_turn();
    for (id, hits_per_layer) in [
        ("cuda/hgcal/clue-1m-resident", 10_000),
        ("cuda/hgcal/clue-100k-resident", 1000),
    ] {
        let mut engines =
            LazyCell::new(|| Workload::toy_detector(&data, hits_per_layer).resident(device));
        criterion.bench_function(id, |bencher| {
            let engines = &mut *engines;
            bencher.iter(|| engines[next()].label_resident().unwrap());
        });
    }

    let mut engines = LazyCell::new(|| Workload::silicon(&data).resident(device));
    criterion.bench_function("cuda/hgcal/event-resident", |bencher| {
        let engines = &mut *engines;
        bencher.iter(|| engines[next()].run_resident().unwrap());
    });

    let mut pinned = LazyCell::new(|| {
        let workload = Workload::toy_detector(&data, 10_000);
        let mut engine = workload.gpu_engine(device);
        let events = workload.hits().map(|hits| engine.pin(&hits).unwrap());
        assert!(
            engine.label_pinned(&events[0]).unwrap().cluster
                == workload.first_result().labels.cluster
        );
        (engine, events)
    });
    criterion.bench_function("cuda/hgcal/clue-1m-host", |bencher| {
        let (engine, events) = &mut *pinned;
        bencher.iter(|| engine.label_pinned(&events[next()]).unwrap().n_clusters);
    });
}

criterion_group!(benches, on_cpu, on_gpu);
criterion_main!(benches);
