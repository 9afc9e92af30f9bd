//! The GPU engine, stage by stage.

use gpu_core::{DeviceBuffer, Element, Stream};
use hgcal_layerclusters::simulate::Simulation;
use hgcal_layerclusters::{Backend, DeviceHits, GpuClusterer, Hits, Settings};
use test_support::gpu;

use crate::common::*;

#[test]
fn cuda_event_stays_resident() {
    let Some(device) = gpu() else { return };
    let (event, settings) = (Simulation::default().event(1, 0), settings(|_| ()));
    let expected = check(&event.hits(), &settings, Backend::Cpu);
    let mut engine = GpuClusterer::new(settings, device).unwrap();
    engine.upload(&engine.pin(&event.hits()).unwrap()).unwrap();
    assert!(engine.download_labels().unwrap().cluster.is_empty());
    for _ in 0..3 {
        assert_eq!(engine.run_resident().unwrap(), expected.clusters.len());
        assert_same_clusters(&engine.download_clusters().unwrap(), &expected.clusters);
        assert_eq!(engine.label_resident().unwrap(), expected.clusters.len());
        assert_same_labels(&engine.download_labels().unwrap(), &expected.labels);
        assert!(engine.download_clusters().unwrap().is_empty());
    }
}

#[test]
fn cuda_pinned_labels_match_however_a_large_event_is_cut() {
    let Some(device) = gpu() else { return };
    let mut engine = GpuClusterer::new(Settings::default(), device).unwrap();
    let mut pinned = engine.pin(&Event::default().hits()).unwrap();
    let mut compare = |hits: &Hits| {
        pinned.fill(hits).unwrap();
        let expected = clusterer(&Settings::default(), Backend::Cpu).label(hits);
        match (engine.label_pinned(&pinned), expected) {
            (Ok(found), Ok(expected)) => {
                assert_equal("cluster", found.cluster, &expected.cluster);
                assert_equal(
                    "is_seed",
                    found.is_seed,
                    bytemuck::cast_slice(&expected.is_seed),
                );
                assert_eq!(found.n_clusters, expected.n_clusters);
            }
            (found, expected) => assert_eq!(
                found.unwrap_err().to_string(),
                expected.unwrap_err().to_string()
            ),
        }
    };

    let mut simulation = Simulation::default();
    simulation.showers = 2600;
    let mut event = simulation.event(2, 0);
    let n = event.x.len();
    assert!(n > 200_000, "{n} hits would not be cut into parts");
    compare(&event.hits());
    compare(&Simulation::default().event(2, 1).hits());
    compare(&Event::default().hits());
    let mut rows: Vec<_> = (0..n).collect();
    rows.swap(n / 2, n - 5);
    compare(&Event::select(&event.hits(), &rows).hits());
    let long_chains = (0..n).map(|row| {
        (
            (row % 500) as f32,
            (row / 500) as f32 * 5.0,
            0,
            10.0 + (row % 500) as f32,
        )
    });
    compare(&Event::new(long_chains).hits());
    event.energy[n - 1] = f32::NAN;
    compare(&event.hits());
}

fn to_device<T: Element>(column: Option<&[T]>, stream: &Stream) -> DeviceBuffer<T> {
    DeviceBuffer::from_slice(column.unwrap(), stream).unwrap()
}

#[test]
fn cuda_columns_come_from_and_stay_on_the_device() {
    let Some(device) = gpu() else { return };
    let (event, settings) = (whole_detector().event(6, 0), settings(|_| ()));
    let hits = event.hits();
    let expected = run(&hits, &settings, Backend::Cpu);
    let stream = &Stream::new(device).unwrap();
    let [x, y, energy] =
        [hits.x, hits.y, hits.energy].map(|column| to_device(Some(column), stream));
    let [z, sigma_noise, time, time_error, eta, phi] = [
        hits.z,
        hits.sigma_noise,
        hits.time,
        hits.time_error,
        hits.eta,
        hits.phi,
    ]
    .map(|column| to_device(column, stream));
    let [layer, ieta, iphi] =
        [Some(hits.layer), hits.ieta, hits.iphi].map(|column| to_device(column, stream));
    let detid = to_device(hits.detid, stream);
    let mut on_device = DeviceHits::new(&x, &y, &layer, &energy);
    (on_device.z, on_device.sigma_noise, on_device.detid) =
        (Some(&z), Some(&sigma_noise), Some(&detid));
    (on_device.time, on_device.time_error) = (Some(&time), Some(&time_error));
    (on_device.eta, on_device.phi, on_device.ieta) = (Some(&eta), Some(&phi), Some(&ieta));

    let mut engine = GpuClusterer::new(settings, device).unwrap();
    let refusal = engine.load(&on_device).unwrap_err().to_string();
    assert_eq!(refusal, "there is a column eta, but no iphi");
    assert!(engine.copy_clusters().unwrap().energy.is_empty());
    on_device.iphi = Some(&iphi);
    engine.load(&on_device).unwrap();
    engine.run_resident().unwrap();
    let (labels, clusters) = (
        engine.copy_labels().unwrap(),
        engine.copy_clusters().unwrap(),
    );
    // The copies outlive the next event.
    engine
        .load(&DeviceHits::new(&y, &x, &layer, &sigma_noise))
        .unwrap();
    engine.run_resident().unwrap();

    let (wanted, links) = (&expected.labels, expected.labels.links.as_ref().unwrap());
    assert_eq!(labels.n_clusters, wanted.n_clusters);
    assert_holds(Some(labels.cluster), &wanted.cluster, stream);
    assert_holds(
        Some(labels.is_seed),
        bytemuck::cast_slice(&wanted.is_seed),
        stream,
    );
    assert_holds(Some(labels.rho), &wanted.rho, stream);
    assert_holds(labels.nearest_higher, &links.nearest_higher, stream);
    assert_holds(labels.delta, &links.delta, stream);
    let wanted = expected.clusters;
    let (times, members) = (wanted.times.unwrap(), wanted.members.unwrap());
    assert_holds(Some(clusters.layer), &wanted.layer, stream);
    assert_holds(Some(clusters.seed_detid), &wanted.seed_detid, stream);
    assert_holds(Some(clusters.cells), &wanted.cells, stream);
    assert_holds(Some(clusters.energy), &wanted.energy, stream);
    assert_holds(Some(clusters.x), &wanted.x, stream);
    assert_holds(Some(clusters.y), &wanted.y, stream);
    assert_holds(Some(clusters.z), &wanted.z, stream);
    assert_holds(clusters.time, &times.time, stream);
    assert_holds(clusters.time_error, &times.time_error, stream);
    assert_holds(clusters.member_offsets, &members.offsets, stream);
    assert_holds(clusters.member_rows, &members.rows, stream);
}

#[track_caller]
fn assert_holds<T: Element + PartialEq + std::fmt::Debug>(
    found: Option<DeviceBuffer<T>>,
    expected: &[T],
    stream: &Stream,
) {
    assert_equal("column", &found.unwrap().to_vec(stream).unwrap(), expected);
}
