//! The tests of `hcal-conditions`, through its public API.

mod detector;
mod digis;
mod ids;
mod kinds;
mod lut;
mod manifest;
mod method0;
mod reader;
mod real_files;
mod reference;
mod simulation;
mod statuses;
mod tables;

use std::fmt::{Debug, Display};
use std::sync::Arc;

use hcal_conditions::{Backend, Conditions, Digis, Hits, Reconstructor, Settings};

fn reconstruct(
    conditions: &Arc<Conditions>,
    settings: &Settings,
    digis: Digis<'_>,
    backend: Backend,
) -> Hits {
    let mut reconstructor =
        Reconstructor::new(conditions.clone(), settings.clone(), backend).unwrap();
    reconstructor.run(digis).unwrap()
}

fn settings(change: impl FnOnce(&mut Settings)) -> Settings {
    let mut settings = Settings::default();
    change(&mut settings);
    settings
}

/// Compares bits, and prints only the first hit that differs.
#[track_caller]
fn assert_same_hits(found: &Hits, expected: &Hits) {
    let hit = |hits: &Hits, i: usize| {
        (
            hits.status[i],
            hits.energy[i].to_bits(),
            hits.time[i].to_bits(),
        )
    };
    assert_eq!(found.status.len(), expected.status.len());
    for i in 0..expected.status.len() {
        assert_eq!(
            hit(found, i),
            hit(expected, i),
            "hit {i} of {}",
            expected.status.len()
        );
    }
}

#[track_caller]
fn assert_refused<T: Debug, E: Display>(result: Result<T, E>, fragments: &[&str]) {
    let message = result.map_err(|error| error.to_string()).unwrap_err();
    for fragment in fragments {
        assert!(
            message.contains(fragment),
            "{fragment:?} is not in {message:?}"
        );
    }
}
