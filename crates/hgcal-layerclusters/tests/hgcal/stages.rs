//! The GPU engine, stage by stage.

use hgcal_layerclusters::simulate::Simulation;
use hgcal_layerclusters::{Backend, GpuClusterer, Hits, Settings};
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
fn cuda_pinned_labels_match_however_the_event_is_cut() {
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
