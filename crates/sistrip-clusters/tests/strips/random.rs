//! Seeded random and extreme events, against the serial reference.

use rand::seq::{IndexedRandom, SliceRandom};
use rand::{Rng, SeedableRng};
use rand_chacha::ChaCha8Rng;
use sistrip_clusters::simulate::Simulation;
use sistrip_clusters::{
    Backend, Cabling, Clusterizer, Conditions, EventId, FrdReader, Settings, Unpacker, pack,
};
use test_support::on_each_backend;

use crate::assert_clusters;
use crate::reference::Reference;
use crate::tables::{DigiTable, Tracker};

on_each_backend!(extreme_occupancies_match_the_reference, a_worked_example,);

/// These repeat the kernels on much input, which is too slow under `racecheck`.
mod large {
    use super::*;

    on_each_backend!(
        random_events_match_the_reference,
        simulated_events_match_the_reference,
        packing_then_unpacking_is_the_identity,
        ties_of_the_cluster_threshold_fall_as_in_the_reference
    );
}

fn pick<T: Copy>(rng: &mut ChaCha8Rng, choices: &[T]) -> T {
    *choices.choose(rng).unwrap()
}

fn random_settings(rng: &mut ChaCha8Rng) -> Settings {
    let mut settings = Settings::default();
    settings.channel_threshold = pick(rng, &[0.0, 1.0, 2.0, 2.0, 2.5, 9.0]);
    settings.seed_threshold = pick(rng, &[0.0, 3.0, 3.0, 4.5, 40.0]);
    settings.cluster_threshold = pick(rng, &[0.0, 5.0, 5.0, 6.5, 20.0]);
    settings.max_holes = pick(rng, &[0, 0, 0, 1, 2, 40, 255]);
    settings.max_bad = pick(rng, &[0, 1, 1, 3, 255]);
    settings.max_adjacent_bad = pick(rng, &[0, 0, 1, 2, 255]);
    settings.max_size = pick(rng, &[1, 8, 16, 768, 768, 768]);
    settings.min_charge = pick(rng, &[0.0, 0.0, -1.0, 800.0, 1945.0]);
    settings.remove_shots = rng.random_bool(0.3);
    settings
}

/// More modules than a tile has on either back end, each with its own character.
fn random_event(rng: &mut ChaCha8Rng) -> (Tracker, DigiTable) {
    let (mut tracker, mut digis) = (Tracker::default(), Vec::new());
    for module in 0..rng.random_range(1..90) {
        let det_id = 1 << 28 | (3 + module / 23) << 25 | module << 5;
        let n_strips = pick(rng, &[512, 768]);
        let most_tenths: u16 = pick(rng, &[0, 20, 60, 60, 511]);
        let (bad_start, bad_stay) = pick(rng, &[(0.0, 0.0), (0.05, 0.3), (0.3, 0.5), (0.02, 0.98)]);
        let gains = [(); 6].map(|()| pick(rng, &[1.0, 0.9, 1.13, 0.2, 2.0, 1e-30, 1e30]));
        let mut is_bad = false;
        tracker.add_module(det_id, n_strips, |strip| {
            is_bad = rng.random_bool(if is_bad { bad_stay } else { bad_start });
            (
                f32::from(rng.random_range(0..=most_tenths)) / 10.0,
                gains[usize::from(strip / 128)],
                is_bad,
            )
        });
        tracker.connect(det_id, n_strips);
        let occupancy = pick(rng, &[0.0, 0.02, 0.2, 0.5, 0.9, 1.0]);
        let adcs = pick(rng, &[(0, 1), (0, 25), (0, 255), (250, 255)]);
        for strip in 0..n_strips {
            if rng.random_bool(occupancy) {
                digis.push((det_id, strip, rng.random_range(adcs.0..=adcs.1)));
            }
        }
    }
    (tracker, digis.into_iter().collect())
}

/// Clusters the digis, shuffled and also packed as raw data, and returns the number of clusters.
fn check(tracker: &Tracker, digis: &DigiTable, settings: &Settings, backend: Backend) -> usize {
    let (context, cabling) = (format!("{settings:?}"), tracker.cabling());
    let expected = tracker.reference().cluster_digis(digis.columns(), settings);
    let mut clusterizer = Clusterizer::new(
        &tracker.conditions(),
        Some(&cabling),
        settings.clone(),
        backend,
    )
    .unwrap();
    let event = pack(EventId::default(), digis.columns(), &cabling).unwrap();
    assert_clusters(
        &clusterizer.run_raw(&event).unwrap().clusters,
        &expected,
        &context,
    );

    let mut rows: Vec<usize> = (0..digis.adc.len()).collect();
    rows.shuffle(&mut ChaCha8Rng::seed_from_u64(0));
    let shuffled: DigiTable = rows
        .iter()
        .map(|&row| (digis.det_id[row], digis.strip[row], digis.adc[row]))
        .collect();
    assert_clusters(
        &clusterizer.run_digis(shuffled.columns()).unwrap().clusters,
        &expected,
        &context,
    );
    expected.len()
}

fn random_events_match_the_reference(backend: Backend) {
    let mut n_clusters = 0;
    for seed in 0..60 {
        let rng = &mut ChaCha8Rng::seed_from_u64(seed);
        let (tracker, digis) = random_event(rng);
        n_clusters += check(&tracker, &digis, &random_settings(rng), backend);
    }
    assert!(
        n_clusters > 10_000,
        "only {n_clusters} clusters were compared"
    );
}

fn extreme_occupancies_match_the_reference(backend: Backend) {
    let mut tracker = Tracker::default();
    for det_id in 0..70 {
        tracker.add_module(det_id, 768, |_| (2.0, 1.0, false));
        tracker.connect(det_id, 768);
    }
    let on_strips = |strips: &[u16]| -> DigiTable {
        (0..70)
            .flat_map(|det_id| strips.iter().map(move |&strip| (det_id, strip, 255)))
            .collect()
    };
    let every = |step| on_strips(&(0..768).step_by(step).collect::<Vec<_>>());
    let mut settings = Settings::default();
    assert_eq!(check(&tracker, &every(1), &settings, backend), 70);
    assert_eq!(check(&tracker, &every(2), &settings, backend), 70 * 384);
    assert_eq!(
        check(&tracker, &DigiTable::default(), &settings, backend),
        0
    );
    // No allowance joins the end of one module to the start of the next.
    settings.max_holes = 255;
    assert_eq!(
        check(&tracker, &on_strips(&[0, 767]), &settings, backend),
        140
    );
    assert_eq!(
        check(
            &tracker,
            &on_strips(&[0, 256, 513, 767]),
            &settings,
            backend
        ),
        140
    );
    assert_eq!(
        check(
            &Tracker::default(),
            &DigiTable::default(),
            &settings,
            backend
        ),
        0
    );
}

fn simulated_events_match_the_reference(backend: Backend) {
    let simulator = Simulation::new(300, 7).unwrap();
    let conditions = Conditions::from_strips(simulator.conditions()).unwrap();
    let cabling = Cabling::new(simulator.cabling()).unwrap();
    let reference = Reference::new(simulator.conditions(), simulator.cabling());
    let settings = Settings::default();
    let mut clusterizer =
        Clusterizer::new(&conditions, Some(&cabling), settings.clone(), backend).unwrap();
    let mut unpacker = Unpacker::new(Some(&cabling), settings.clone(), backend).unwrap();
    for number in 1..4 {
        let event = simulator.event(number).unwrap();
        assert_eq!(
            event.raw.payload(),
            simulator.event(number).unwrap().raw.payload()
        );
        assert_ne!(event.adc, simulator.event(number + 1).unwrap().adc);
        let expected = reference.cluster_raw(&event.raw, &settings);
        let per_module = expected.len() / 300;
        assert!(
            (6..12).contains(&per_module),
            "{per_module} clusters per module"
        );
        assert_clusters(
            &clusterizer.run_raw(&event.raw).unwrap().clusters,
            &expected,
            "raw",
        );
        let digis = unpacker.run(&event.raw).unwrap();
        assert_eq!((&digis.strip, &digis.adc), (&event.strip, &event.adc));
        assert_clusters(
            &clusterizer
                .run_digis(digis.digis().unwrap())
                .unwrap()
                .clusters,
            &expected,
            "digis",
        );
    }
}

fn packing_then_unpacking_is_the_identity(backend: Backend) {
    let mut settings = Settings::default();
    settings.check_crc = true;
    for seed in 0..40 {
        let rng = &mut ChaCha8Rng::seed_from_u64(seed);
        let (mut tracker, digis) = random_event(rng);
        // Any channels of a few FEDs, the first and the last among them.
        let mut channels: Vec<(u16, u8)> = [50, 51, 300, 489]
            .into_iter()
            .flat_map(|fed_id| (0..96).map(move |fed_ch| (fed_id, fed_ch)))
            .collect();
        channels.shuffle(rng);
        (tracker.fed_id, tracker.fed_ch) = channels[..tracker.fed_id.len()].iter().copied().unzip();
        let cabling = tracker.cabling();
        let id = EventId {
            run: rng.random(),
            lumi: rng.random(),
            event: rng.random(),
        };
        let file = crate::files::write(&[pack(id, digis.columns(), &cabling).unwrap()]);

        let event = FrdReader::new(&file[..]).next().unwrap().unwrap();
        let mut unpacker = Unpacker::new(Some(&cabling), settings.clone(), backend).unwrap();
        let found = unpacker.run(&event).unwrap();
        assert_eq!((event.id(), found.dropped), (id, Vec::new()), "seed {seed}");
        assert!(
            found.det_id == Some(digis.det_id)
                && found.strip == digis.strip
                && found.adc == digis.adc,
            "seed {seed}"
        );
    }
}

/// Each sum of variances has a cluster threshold just under, on and just over its tie.
fn ties_of_the_cluster_threshold_fall_as_in_the_reference(backend: Backend) {
    let rng = &mut ChaCha8Rng::seed_from_u64(2);
    let mut tracker = Tracker::default();
    tracker.add_module(1, 768, |_| {
        (f32::from(rng.random_range(1..60u8)) / 10.0, 1.0, false)
    });
    tracker.connect(1, 768);
    for width in [1, 2, 5, 40, 768] {
        let digis: DigiTable = (0..width).map(|strip| (1, strip, 100)).collect();
        let noise = tracker.noise[..width.into()]
            .iter()
            .map(|noise| noise * noise);
        let tie = 100.0 * f32::from(width) / noise.sum::<f32>().sqrt();
        let n_found = [-32, -2, -1, 0, 1, 2, 32].map(|step| {
            let mut settings = Settings::default();
            settings.cluster_threshold = f32::from_bits(tie.to_bits().wrapping_add_signed(step));
            check(&tracker, &digis, &settings, backend)
        });
        assert_eq!((n_found[0], n_found[6]), (1, 0), "width {width}");
    }
}

fn a_worked_example(backend: Backend) {
    let mut tracker = Tracker::default();
    tracker.add_module(1, 512, |strip| (1.0, 1.0, strip == 11));
    tracker.add_module(2, 512, |_| (5.0, 1.0, false));
    tracker.add_module(3, 512, |_| (1.0, 1000.0, false));
    let bridged = [(1, 10, 110), (1, 12, 90), (1, 20, 110), (1, 22, 90)];
    let near_threshold = [
        (2, 10, 25),
        (2, 20, 25),
        (2, 21, 10),
        (2, 30, 25),
        (2, 31, 15),
    ];
    let digis: DigiTable = bridged
        .into_iter()
        .chain(near_threshold)
        .chain([(3, 5, 50), (4, 5, 50)])
        .collect();
    let mut clusterizer =
        Clusterizer::new(&tracker.conditions(), None, Settings::default(), backend).unwrap();
    let found = clusterizer.run_digis(digis.columns()).unwrap();
    assert_eq!(found.n_digis_without_conditions, 1);
    let clusters = found.clusters;
    assert_eq!(clusters.first_strip, [10, 20, 22, 10, 30, 5]);
    assert_eq!(clusters.adcs, [110, 0, 90, 110, 90, 25, 25, 15, 0]);
    assert_eq!(clusters.barycenter[..5], [11.4, 20.5, 22.5, 10.5, 30.875]);
    assert_eq!(clusters.barycenter[5].to_bits(), f32::NAN.to_bits());
    assert_eq!(clusters.n_zero_charge(), 1);
    assert_eq!(
        clusters.modules().collect::<Vec<_>>(),
        [(1, 0..3), (2, 3..5), (3, 5..6)]
    );
    let padded = clusters.padded();
    assert_eq!(
        padded.adcs,
        [
            110, 110, 90, 25, 25, 0, 0, 0, 0, 0, 15, 0, 90, 0, 0, 0, 0, 0
        ]
    );
    assert_eq!(
        (padded.cluster_index, padded.true_cluster),
        (vec![0, 3, 4, 5, 6, 8], vec![true; 6])
    );
}
