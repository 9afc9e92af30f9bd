//! Raw data to clusters, on the simulated ttbar event with a pile-up of 70 and a size limit of 16.

#[allow(dead_code, reason = "shared with the tests")]
#[path = "../../sistrip-clusters/tests/strips/reference.rs"]
mod reference;
#[allow(dead_code, reason = "shared with the tests")]
#[path = "../../sistrip-clusters/tests/strips/tables.rs"]
mod tables;

use std::time::Instant;

use criterion::{BatchSize, Criterion, SamplingMode};
use gpu_core::{Device, Stream};
use reference::Cluster;
use sistrip_clusters::cuda::{
    DeviceClusters, DeviceEvent, GpuClusterizer, HostClusters, PinnedEvent,
};
use sistrip_clusters::{
    Backend, Cabling, Clusterizer, Clusters, Conditions, RawEvent, Settings, pack,
};
use tables::{DigiTable, Tracker};

const N_VARIANTS: usize = 4;
const STREAM_EVENTS: usize = 1000;
const STREAM_THREADS: usize = 8;

struct Workload {
    reference: reference::Reference,
    conditions: Conditions,
    cabling: Cabling,
    settings: Settings,
    /// The event, then copies with slightly higher ADCs. Iterations take them in turn.
    events: Vec<RawEvent>,
    expected: Vec<Vec<Cluster>>,
}

impl Workload {
    fn load() -> Option<Self> {
        let tracker = Tracker::ttbar()?;
        let (reference, cabling) = (tracker.reference(), tracker.cabling());
        let mut settings = Settings::default();
        settings.max_size = 16;
        let (mut events, mut digis) = (
            tables::read_events("ttbar_pu70")?,
            DigiTable::read("ttbar_digis")?,
        );
        while events.len() < N_VARIANTS {
            digis
                .adc
                .iter_mut()
                .for_each(|adc| *adc = (*adc + 1).min(255));
            events.push(pack(events[0].id(), digis.columns(), &cabling).unwrap());
        }
        let expected: Vec<_> = events
            .iter()
            .map(|event| reference.cluster_raw(event, &settings))
            .collect();
        let mut of_cmssw = tables::read_clusters("ttbar_clusters")?;
        of_cmssw.retain(|cluster| cluster.adcs.len() <= 16);
        assert!(expected[0] == of_cmssw, "the baseline differs from CMSSW");
        Some(Self {
            reference,
            conditions: tracker.conditions(),
            cabling,
            settings,
            events,
            expected,
        })
    }

    fn check(&self, variant: usize, clusters: &Clusters) {
        assert!(
            reference::rows(clusters) == self.expected[variant],
            "wrong clusters for variant {variant}"
        );
    }
}

/// Steps to the next variant.
fn advance(variant: &mut usize) -> usize {
    *variant = (*variant + 1) % N_VARIANTS;
    *variant
}

/// What one thread needs to cluster events on a GPU.
struct Lane {
    clusterizer: GpuClusterizer,
    events: Vec<PinnedEvent>,
    clusters: HostClusters,
    variant: usize,
}

impl Lane {
    fn new(workload: &Workload, device: Device) -> Self {
        let Workload {
            conditions,
            cabling,
            settings,
            events,
            ..
        } = workload;
        let stream = Stream::new(device).unwrap();
        let mut lane = Self {
            clusterizer: GpuClusterizer::new(conditions, Some(cabling), settings.clone(), &stream)
                .unwrap(),
            events: events
                .iter()
                .map(|event| PinnedEvent::new(event, &stream).unwrap())
                .collect(),
            clusters: HostClusters::empty(),
            variant: 0,
        };
        lane.run();
        lane
    }

    fn run(&mut self) {
        let event = &self.events[advance(&mut self.variant)];
        self.clusterizer
            .run_pinned(event, &mut self.clusters)
            .unwrap();
    }

    fn check(&self, workload: &Workload) {
        workload.check(self.variant, &self.clusters.to_clusters().unwrap());
    }
}

fn on_gpu(criterion: &mut Criterion, workload: &Workload, device: Device) {
    let mut lane = Lane::new(workload, device);
    let stream = lane.clusterizer.stream().clone();
    let resident: Vec<_> = lane
        .events
        .iter()
        .map(|event| DeviceEvent::new(event, &stream).unwrap())
        .collect();
    let (mut clusters, mut copy, mut variant) = (DeviceClusters::empty(), HostClusters::empty(), 0);
    lane.clusterizer
        .run_resident(&resident[variant], &mut clusters)
        .unwrap();
    criterion.bench_function("cuda/strips/ttbar-resident", |bencher| {
        bencher.iter(|| {
            lane.clusterizer
                .run_resident(&resident[advance(&mut variant)], &mut clusters)
                .unwrap()
        });
    });
    clusters.copy_to_host(&mut copy, &stream).unwrap();
    workload.check(variant, &copy.to_clusters().unwrap());

    criterion.bench_function("cuda/strips/ttbar-host", |bencher| {
        bencher.iter(|| lane.run())
    });
    lane.check(workload);

    let mut lanes: Vec<_> = (0..STREAM_THREADS)
        .map(|_| Lane::new(workload, device))
        .collect();
    let mut group = criterion.benchmark_group("cuda/strips");
    group.sample_size(10).sampling_mode(SamplingMode::Flat);
    group.bench_function("ttbar-stream", |bencher| {
        bencher.iter(|| {
            std::thread::scope(|scope| {
                for lane in &mut lanes {
                    scope.spawn(|| (0..STREAM_EVENTS / STREAM_THREADS).for_each(|_| lane.run()));
                }
            })
        });
    });
    lanes.iter().for_each(|lane| lane.check(workload));
}

fn on_cpu(criterion: &mut Criterion, workload: &Workload) {
    let Workload {
        reference,
        conditions,
        cabling,
        settings,
        events,
        ..
    } = workload;
    let mut clusterizer =
        Clusterizer::new(conditions, Some(cabling), settings.clone(), Backend::Cpu).unwrap();
    let mut variant = 0;
    // rayon takes 0 threads to mean all that there are.
    for (name, n_threads) in [("ttbar", 1), ("ttbar-all-threads", 0)] {
        let pool = rayon::ThreadPoolBuilder::new()
            .num_threads(n_threads)
            .build()
            .unwrap();
        let mut run = || {
            let found = clusterizer.run_raw(&events[advance(&mut variant)]).unwrap();
            (variant, found.clusters)
        };
        let mut group = criterion.benchmark_group("cpu/strips");
        group.sample_size(20).sampling_mode(SamplingMode::Flat);
        group.bench_function(name, |bencher| {
            bencher.iter_custom(|n_iterations| {
                pool.install(|| {
                    let start = Instant::now();
                    (0..n_iterations).for_each(|_| drop(std::hint::black_box(run())));
                    start.elapsed()
                })
            });
        });
        let (variant, clusters) = pool.install(run);
        workload.check(variant, &clusters);
    }
    let mut group = criterion.benchmark_group("baseline/strips");
    group.sample_size(20).sampling_mode(SamplingMode::Flat);
    group.bench_function("ttbar", |bencher| {
        // Freeing a vector per cluster is left out of the time.
        let run = |()| reference.cluster_raw(&events[advance(&mut variant)], settings);
        bencher.iter_batched(|| (), run, BatchSize::PerIteration);
    });
}

fn main() {
    let mut criterion = Criterion::default().configure_from_args();
    let Some(workload) = Workload::load() else {
        return;
    };
    if let Some(device) = test_support::gpu() {
        on_gpu(&mut criterion, &workload, device);
    }
    on_cpu(&mut criterion, &workload);
    criterion.final_summary();
}
