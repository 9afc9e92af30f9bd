//! CLUE on the paper's toy detector, a whole event from hits to clusters, and the worst shapes.

#[path = "../../hgcal-layerclusters/tests/hgcal/reference.rs"]
mod reference;

use std::cell::LazyCell;
use std::path::Path;

use criterion::{Criterion, criterion_group, criterion_main};
use gpu_core::Device;
use hgcal_layerclusters::simulate::{Event, Simulation};
use hgcal_layerclusters::{Backend, Clusterer, GpuClusterer, Hits, Kernel, Output, Settings};
use test_support::Table;

const N_LAYERS: usize = 100;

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

    /// One layer's hits on each of `n_layers` layers, with the settings of the paper's benchmark.
    fn stacked(columns: [Vec<f32>; 3], n_layers: usize) -> Self {
        let mut event = Event::default();
        event.layer = (0..n_layers as i32)
            .flat_map(|layer| vec![layer; columns[0].len()])
            .collect();
        [event.x, event.y, event.energy] = columns.map(|column| column.repeat(n_layers));
        let mut settings = Settings::default();
        (settings.density_radius, settings.outlier_distance) = (3.0, Some(5.0));
        (settings.kappa, settings.inclusive) = (4.5, true);
        Self::new(&event, settings)
    }

    fn toy_detector(data: &Path, hits_per_layer: usize, n_layers: usize) -> Self {
        let path = data.join(format!("clue/input/toyDetector_{hits_per_layer}.csv.gz"));
        let table = Table::read_headless(path, &["x", "y", "layer", "weight"]);
        Self::stacked(
            ["x", "y", "weight"].map(|name| table.column(name)),
            n_layers,
        )
    }

    /// 100,000 hits, of which each layer's 10,000 lie in one 5 cm tile of the original.
    fn one_tile() -> Self {
        let place = |step: usize| {
            (0..10_000)
                .map(|hit| (hit / step % 100) as f32 / 20.0)
                .collect()
        };
        Self::stacked([place(1), place(100), vec![1.0; 10_000]], 10)
    }

    /// A million hits in a row, each following the next.
    fn one_chain() -> Self {
        let rising: Vec<_> = (0..1_000_000).map(|hit| 2.0 * hit as f32).collect();
        Self::stacked([rising.clone(), vec![0.0; rising.len()], rising], 1)
    }

    /// About 300,000 hits of both kinds, with times.
    fn whole_detector() -> Self {
        let mut simulation = Simulation::default();
        (simulation.showers, simulation.hadrons, simulation.times) = (2500, 500, true);
        Self::new(&simulation.event(1, 0), Settings::default())
    }

    fn with(mut self, change: fn(&mut Settings)) -> Self {
        change(&mut self.settings);
        self
    }

    /// The hits in the order of their ids, in which the layers come twice, as in CMSSW.
    fn by_id(self) -> Self {
        let mut event = self.events[0].clone();
        let half = event.x.len() / 2;
        for (row, layer) in event.layer.iter_mut().enumerate() {
            *layer = if row < half {
                2 * *layer
            } else {
                2 * (*layer % 47) + 1
            };
        }
        Self::new(&event, self.settings)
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

type Recipe = fn(&Path) -> Workload;

/// Events that are taken to labels.
const TO_LABELS: [(&str, Recipe); 8] = [
    ("clue-1m", |data| {
        Workload::toy_detector(data, 10_000, N_LAYERS)
    }),
    ("clue-100k", |data| {
        Workload::toy_detector(data, 1000, N_LAYERS)
    }),
    ("clue-10m", |data| {
        Workload::toy_detector(data, 10_000, 10 * N_LAYERS)
    }),
    ("one-tile", |_| Workload::one_tile()),
    ("one-chain", |_| Workload::one_chain()),
    ("far-reach", |data| {
        Workload::toy_detector(data, 10_000, N_LAYERS)
            .with(|settings| settings.outlier_distance = Some(1e6))
    }),
    ("gaussian", |data| {
        Workload::toy_detector(data, 10_000, N_LAYERS)
            .with(|settings| settings.kernel = Kernel::Gaussian)
    }),
    ("periodic", |data| {
        Workload::toy_detector(data, 10_000, N_LAYERS)
            .with(|settings| settings.y_period = Some(500.0))
    }),
];

/// Events that are taken to clusters.
const TO_CLUSTERS: [(&str, Recipe); 5] = [
    ("event", Workload::silicon),
    ("event-by-id", |data| Workload::silicon(data).by_id()),
    ("event-members", |data| {
        Workload::silicon(data).with(|settings| settings.report_members = true)
    }),
    ("event-mixed-timed", |_| Workload::whole_detector()),
    ("one-cluster", |_| Workload::one_chain()),
];

fn in_turn() -> impl FnMut() -> usize {
    let mut turns = (0..4).cycle();
    move || turns.next().unwrap()
}

fn on_cpu(criterion: &mut Criterion) {
    let Some(data) = test_support::data_file("hgcal") else {
        return;
    };
    let workload = LazyCell::new(|| {
        let workload = Workload::toy_detector(&data, 10_000, N_LAYERS);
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

    let [one_thread, all_threads] = [1, 0].map(|n_threads| {
        rayon::ThreadPoolBuilder::new()
            .num_threads(n_threads)
            .build()
            .unwrap()
    });
    let mut group = criterion.benchmark_group("cpu/hgcal");
    group.sample_size(10);
    for (recipes, to_clusters) in [(&TO_LABELS[..], false), (&TO_CLUSTERS, true)] {
        for (name, recipe) in recipes {
            let workload = LazyCell::new(|| recipe(&data));
            for (suffix, pool) in [("", &one_thread), ("-all-threads", &all_threads)] {
                group.bench_function(format!("{name}{suffix}"), |bencher| {
                    let (hits, mut engine) = (workload.hits(), workload.cpu_engine());
                    bencher.iter(|| {
                        let hits = &hits[next()];
                        pool.install(|| {
                            if to_clusters {
                                engine.run(hits).unwrap().labels
                            } else {
                                engine.label(hits).unwrap()
                            }
                        })
                    });
                });
            }
        }
    }
    group.finish();
}

fn on_gpu(criterion: &mut Criterion) {
    let Some((data, device)) = test_support::data_file("hgcal").zip(test_support::gpu()) else {
        return;
    };
    let mut next = in_turn();
    for (recipes, to_clusters) in [(&TO_LABELS[..], false), (&TO_CLUSTERS, true)] {
        let step = if to_clusters {
            GpuClusterer::run_resident
        } else {
            GpuClusterer::label_resident
        };
        for (name, recipe) in recipes {
            let mut engines = LazyCell::new(|| recipe(&data).resident(device));
            criterion.bench_function(&format!("cuda/hgcal/{name}-resident"), |bencher| {
                let engines = &mut *engines;
                bencher.iter(|| step(&mut engines[next()]).unwrap());
            });
            benchmarks::report_device_memory(name, 4);
        }
    }

    let mut pinned = LazyCell::new(|| {
        let workload = Workload::toy_detector(&data, 10_000, N_LAYERS);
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
    benchmarks::report_device_memory("clue-1m-host", 1);
}

criterion_group!(benches, on_cpu, on_gpu);
criterion_main!(benches);
