//! The tests of itk-offload.

mod acts;
mod connections;
mod factory;
mod gbts;
mod gbts_reference;
mod gbts_shapes;
mod input;
mod learning;
mod public_event;
mod reference;
mod resident;
mod scoring;
mod seeding;
mod simulation;
mod stored;
mod trackml;

use itk_offload::simulate::{Event, Simulation};
use itk_offload::{Backend, DetectorModel, Hits, Seeds, TripletSeeder, TripletSettings};

fn settings(change: impl FnOnce(&mut TripletSettings)) -> TripletSettings {
    let mut settings = TripletSettings::default();
    change(&mut settings);
    settings
}

fn simulated(tracks: usize, seed: u64, change: impl FnOnce(&mut Simulation)) -> Event {
    let mut simulation = Simulation::default();
    (simulation.tracks, simulation.noise_hits) = (tracks, tracks / 2);
    change(&mut simulation);
    simulation.event(seed).unwrap()
}

/// Tracks so close together that every hit pairs with most hits of the other layers.
fn jet(tracks: usize) -> Event {
    simulated(tracks, 7, |simulation| {
        (simulation.eta_range, simulation.phi_range) = ([0.3, 0.4], [3.1, 3.2]);
        simulation.pt_range = [5.0, 100.0];
    })
}

/// The seeds on `backend`, after checking that the CPU gives the same bits.
fn seeds_of(
    hits: &Hits,
    model: &DetectorModel,
    settings: &TripletSettings,
    backend: Backend,
) -> Seeds {
    let run = |backend| {
        TripletSeeder::new(model, settings.clone(), backend)
            .unwrap()
            .run(hits)
            .unwrap()
    };
    let seeds = run(backend);
    if backend != Backend::Cpu {
        assert_same(&seeds, &run(Backend::Cpu));
    }
    seeds
}

#[track_caller]
fn assert_same(found: &Seeds, expected: &Seeds) {
    fn rows(seeds: &Seeds) -> impl Iterator<Item = (&[u64], [u32; 6])> {
        let Seeds {
            quality,
            pt,
            eta,
            phi,
            z0,
            d0,
            ..
        } = seeds;
        let bits =
            move |row: usize| [quality, pt, eta, phi, z0, d0].map(|column| column[row].to_bits());
        seeds.iter().zip((0..).map(bits))
    }
    assert_eq!(found.counters, expected.counters);
    for (row, (found, expected)) in rows(found).zip(rows(expected)).enumerate() {
        assert_eq!(found, expected, "seed {row}");
    }
    assert_eq!(found.len(), expected.len());
}
