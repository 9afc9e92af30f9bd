//! Cluster times.

use hgcal_layerclusters::{Backend, NO_TIME, Settings};
use rand::{Rng, SeedableRng};
use rand_chacha::ChaCha8Rng;
use test_support::on_each_backend;

use crate::common::*;

on_each_backend!(
    worked_examples,
    equal_times,
    hits_without_a_time,
    random_clusters_match_the_recipe
);

/// Each list of (time, error) is a layer of hits in one place, and so one cluster.
fn event_of(clusters: &[Vec<(f32, f32)>]) -> Event {
    let hits = (0..)
        .zip(clusters)
        .flat_map(|(layer, hits)| vec![(0.0, 0.0, layer, 10.0); hits.len()]);
    let (time, time_error) = clusters.iter().flatten().copied().unzip();
    Event {
        time: Some(time),
        time_error: Some(time_error),
        ..Event::new(hits)
    }
}

fn times_of(event: &Event, settings: &Settings, backend: Backend) -> Vec<(f32, f32)> {
    let times = run(&event.hits(), settings, backend)
        .clusters
        .times
        .unwrap();
    times.time.into_iter().zip(times.time_error).collect()
}

fn time_of(times: &[f32], settings: &Settings, backend: Backend) -> (f32, f32) {
    let hits = times.iter().map(|&time| (time, 0.1)).collect();
    times_of(&event_of(&[hits]), settings, backend)[0]
}

fn close(a: &(f32, f32), b: &(f32, f32)) -> bool {
    (a.0 - b.0).abs() <= 1e-6 && (a.1 - b.1).abs() <= 1e-6
}

/// The values are those of CMSSW's estimator.
fn worked_examples(backend: Backend) {
    let settings = Settings::default();
    assert!(close(
        &time_of(&[1.2, 3.0, 1.0, 1.1], &settings, backend),
        &(1.1, 0.057735)
    ));
    assert_eq!(time_of(&[0.0, 1.0, 2.0], &settings, backend), NO_TIME);
    assert_eq!(time_of(&[1.0, 1.1], &settings, backend), NO_TIME);
}

fn equal_times(backend: Backend) {
    let strict = settings(|settings| settings.strict_time_window = true);
    assert_eq!(time_of(&[1.0; 3], &strict, backend), NO_TIME);
    assert!(close(
        &time_of(&[1.0; 3], &Settings::default(), backend),
        &(1.0, 0.057735)
    ));
    let single = settings(|settings| settings.min_timed_hits = 0);
    assert!(close(&time_of(&[2.0], &single, backend), &(2.0, 0.1)));
}

fn hits_without_a_time(backend: Backend) {
    let timed = vec![(1.0, 0.1), (1.1, 0.1), (1.2, 0.1)];
    let settings = settings(|settings| settings.min_timed_hits = 0);
    let untimed = vec![(1.05, 0.0), (1.06, -1.0)];
    let mut event = event_of(&[timed.clone(), [timed, untimed.clone()].concat(), untimed]);
    let found = times_of(&event, &settings, backend);
    assert_eq!(found[1..], [found[0], NO_TIME]);

    (event.eta, event.phi) = (Some(vec![2.0; 10]), Some(vec![0.0; 10]));
    (event.ieta, event.iphi) = (Some(vec![1; 10]), Some(vec![1; 10]));
    assert_eq!(times_of(&event, &settings, backend), [NO_TIME; 3]);
}

/// The published steps, with every window counted in full.
fn recipe(hits: &[(f32, f32)]) -> (f32, f32) {
    let mut hits: Vec<_> = hits.iter().filter(|hit| hit.1 > 0.0).collect();
    hits.sort_by(|a, b| a.0.total_cmp(&b.0));
    let (mut best, mut tolerance) = (&hits[..0], 0.05f32);
    for first in 0..hits.len() {
        let count = hits[first..]
            .iter()
            .filter(|hit| hit.0 - hits[first].0 <= 0.21 + tolerance)
            .count();
        if count > best.len() {
            best = &hits[first..first + count];
            tolerance = tolerance.min((0.21 - (best[count - 1].0 - best[0].0)).abs());
        }
    }
    if hits.len() < 3 {
        return NO_TIME;
    }
    let (low, high) = (best[0].0, best[best.len() - 1].0);
    let half = (high - low) / 2.0;
    let chosen = || {
        hits.iter()
            .filter(|hit| low - half < hit.0 && hit.0 < high + half)
    };
    let weights: f64 = chosen().map(|hit| f64::from(hit.1).powi(-2)).sum();
    let moment: f64 = chosen()
        .map(|hit| f64::from(hit.0) / f64::from(hit.1).powi(2))
        .sum();
    if weights > 0.0 {
        ((moment / weights) as f32, weights.powf(-0.5) as f32)
    } else {
        NO_TIME
    }
}

/// A GPU orders the lists in another way if one has over a thousand hits.
fn random_clusters_match_the_recipe(backend: Backend) {
    let mut rng = ChaCha8Rng::seed_from_u64(3);
    for largest in [200, 1500] {
        let cluster = |index: usize| {
            let (n, spread) = (
                if index == 7 { largest } else { 1 + index % 23 },
                rng.random_range(2..200),
            );
            let hit = |_| {
                (
                    rng.random_range(-spread..spread) as f32 / 64.0,
                    rng.random_range(-0.02..0.2),
                )
            };
            (0..n).map(hit).collect()
        };
        let clusters: Vec<Vec<_>> = (0..300).map(cluster).collect();
        let strict = settings(|settings| settings.strict_time_window = true);
        let expected: Vec<_> = clusters.iter().map(|hits| recipe(hits)).collect();
        assert!(expected.iter().filter(|&&time| time != NO_TIME).count() > 200);
        assert_rows(
            "time",
            &times_of(&event_of(&clusters), &strict, backend),
            &expected,
            close,
        );
    }
}
