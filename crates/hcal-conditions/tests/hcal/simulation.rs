//! The simulator: its files give its conditions, and reconstruction finds what it deposited.

use std::collections::HashMap;
use std::path::Path;

use hcal_conditions::simulate::{FIRST_RUN, MANIFEST, SECOND_RUN, Simulation};
use hcal_conditions::{Backend, ConditionsStore, Era, Manifest, Settings, Status};
use test_support::on_each_backend;

use crate::{assert_same_hits, reconstruct};

on_each_backend!(reconstruction_finds_the_energy_deposited);

fn reconstruction_finds_the_energy_deposited(backend: Backend) {
    for &era in Era::ALL {
        let simulation = Simulation::new(era, 1);
        let events = simulation.events(SECOND_RUN, 0..2);
        let response = |run| {
            let hits = reconstruct(
                simulation.conditions(run),
                &Settings::default(),
                events.digis().unwrap(),
                backend,
            );
            assert!(hits.status.iter().all(|&status| status == Status::Ok));
            let large: Vec<_> = (0..hits.energy.len())
                .filter(|&i| events.true_energy[i] > 5.0)
                .collect();
            assert!(large.len() > 200);
            for &i in &large {
                assert!(
                    (hits.energy[i] / events.true_energy[i] - 1.0).abs() < 0.25,
                    "{era}: hit {i}"
                );
                assert!((0.0..14.0).contains(&hits.time[i]), "{era}: hit {i}");
            }
            large
                .iter()
                .map(|&i| hits.energy[i] / events.true_energy[i])
                .sum::<f32>()
                / large.len() as f32
        };
        let (right, stale) = (response(SECOND_RUN), response(FIRST_RUN));
        assert!((right - 1.0).abs() < 0.005, "{era}: {right}");
        assert!(
            (right / stale - 1.05).abs() < 1e-4,
            "{era}: {right} and {stale}"
        );
    }
}

#[test]
fn the_files_give_the_same_conditions() {
    for &era in Era::ALL {
        let simulation = Simulation::new(era, 2);
        let files: HashMap<_, _> = simulation.files().into_iter().collect();
        let mut store = ConditionsStore::new(Manifest::from_yaml(&files[MANIFEST]).unwrap());
        for run in [FIRST_RUN, SECOND_RUN] {
            let read = store
                .for_run(run, |file: &Path| {
                    files.get(file.to_str().unwrap()).ok_or("no such file")
                })
                .unwrap();
            assert_eq!(read.assumptions(&Settings::default()), [""; 0]);
            let events = simulation.events(run, 0..1);
            let hits = |conditions| {
                reconstruct(
                    conditions,
                    &Settings::default(),
                    events.digis().unwrap(),
                    Backend::Cpu,
                )
            };
            assert_same_hits(&hits(&read), &hits(simulation.conditions(run)));
        }
        let reports = store.take_reports();
        assert_eq!(reports.len(), files.len() - 1);
        for (file, report) in reports {
            assert!(
                report.warnings.is_empty() && report.missing == 0,
                "{file:?}: {report}"
            );
        }
    }
}

#[test]
fn an_event_depends_on_its_seed_run_and_number_alone() {
    let codes = |seed, run, numbers| Simulation::new(Era::Run1, seed).events(run, numbers).adc;
    let event = codes(1, FIRST_RUN, 2..3);
    assert!(codes(1, FIRST_RUN, 0..3).ends_with(&event));
    assert!(
        [
            codes(2, FIRST_RUN, 2..3),
            codes(1, SECOND_RUN, 2..3),
            codes(1, FIRST_RUN, 3..4)
        ]
        .iter()
        .all(|other| *other != event)
    );
    assert!(codes(1, FIRST_RUN, 0..0).is_empty());
}
