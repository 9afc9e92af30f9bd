//! Seeded random events against the reference, and what must not change a result.

use hgcal_layerclusters::simulate::Simulation;
use hgcal_layerclusters::{Backend, Hits, NOISE, Settings};
use rand::seq::{IndexedRandom, SliceRandom};
use rand::{Rng, SeedableRng};
use rand_chacha::ChaCha8Rng;
use test_support::on_each_backend;

use crate::common::*;

on_each_backend!(
    random_events_match_the_reference,
    a_large_number_of_them,
    sums_over_many_orders_of_magnitude,
    simulated_event,
    row_order_changes_nothing,
    engine_is_reusable
);

/// Coarse steps make many distances and densities equal.
fn random_event(rng: &mut ChaCha8Rng) -> Event {
    let n = *[1, 7, 8, 9, 33, 257, 600, 1500].choose(rng).unwrap();
    let side = (n as f32).sqrt() * rng.random_range(0.2..1.5);
    let step = *[1.0, 0.5, 0.8056, 1e-4].choose(rng).unwrap();
    let energy_step = *[1.0, 1e-3].choose(rng).unwrap();
    let (n_layers, origin) = (rng.random_range(1..5), rng.random_range(-300.0..300.0));
    let mut event = Event::new((0..n).map(|_| {
        let [x, y] = [origin, 0.0]
            .map(|origin| ((origin + rng.random_range(-side..side)) / step).round() * step);
        let energy = (rng.random_range(-1f32..8.0) / energy_step).round() * energy_step + 0.0;
        (x, y, rng.random_range(0..n_layers) - 1, energy)
    }));
    if rng.random() {
        event.layer.sort();
    }
    event.sigma_noise = rng
        .random::<bool>()
        .then(|| (0..n).map(|_| rng.random_range(0.0..2.0)).collect());
    event.detid = rng.random::<bool>().then(|| {
        (0..n)
            .map(|row: u32| row.wrapping_mul(0x9e37_79b9))
            .collect()
    });
    event
}

fn random_settings(rng: &mut ChaCha8Rng) -> Settings {
    let distances = [0.5, 1.0, 1.3, 2.0, 5.0, 30.0];
    settings(|settings| {
        settings.density_radius = *distances[..5].choose(rng).unwrap();
        settings.seed_distance = distances.get(rng.random_range(0..8)).copied();
        settings.outlier_distance = distances.get(rng.random_range(0..8)).copied();
        settings.kappa = rng.random_range(0..12) as f32;
        settings.neighbour_factor = *[0.0, 0.3, 0.5, 1.0].choose(rng).unwrap();
        settings.energy_cut = rng.random_bool(0.3).then_some(2.0);
        (settings.inclusive, settings.report_links) = rng.random();
    })
}

fn random_events_match_the_reference(backend: Backend) {
    check_seeds(0..12, backend);
}

fn a_large_number_of_them(backend: Backend) {
    check_seeds(12..if backend == Backend::Cpu { 400 } else { 100 }, backend);
}

fn check_seeds(seeds: std::ops::Range<u64>, backend: Backend) {
    for seed in seeds {
        let rng = &mut ChaCha8Rng::seed_from_u64(seed);
        let (event, settings) = (random_event(rng), random_settings(rng));
        println!("seed {seed}");
        check(&event.hits(), &settings, backend);
    }
}

/// Energies are whole multiples of `UNIT`, so an `i128` holds their exact sum.
fn sums_over_many_orders_of_magnitude(backend: Backend) {
    const UNIT: f32 = 1.0 / (1u64 << 50) as f32;
    const GROUP: usize = 6;
    let mut rng = ChaCha8Rng::seed_from_u64(2);
    let mut multiple = |_| rng.random_range(-(1i128 << 24)..1 << 24) << rng.random_range(0..80);
    let units: Vec<_> = (0..500 * GROUP).map(&mut multiple).collect();
    // Each group sits astride a power of two, where the scale of its moments changes.
    let hit = |(row, &units): (usize, &i128)| {
        let x = (1 << (row / GROUP % 16)) as f32 + (row % GROUP) as f32 / 8.0 - 0.3;
        (x, 0.1, (row / GROUP) as i32, units as f32 * UNIT)
    };
    let event = Event::new(units.iter().enumerate().map(hit));
    let settings = settings(|settings| (settings.kappa, settings.threshold_w0) = (0.0, 40.0));
    let found = run(&event.hits(), &settings, backend);

    let totals: Vec<i128> = units
        .chunks(GROUP)
        .map(|group| group.iter().sum())
        .collect();
    let density =
        |row: usize| event.energy[row] + 0.5 * UNIT * (totals[row / GROUP] - units[row]) as f32;
    assert_bits(
        "rho",
        &found.labels.rho,
        &(0..units.len()).map(density).collect::<Vec<_>>(),
    );
    assert!(found.clusters.len() > 200, "half the groups are dense");
    let total = |&layer: &i32| totals[layer as usize] as f32 * UNIT;
    assert_bits(
        "energy",
        &found.clusters.energy,
        &found.clusters.layer.iter().map(total).collect::<Vec<_>>(),
    );
}

fn simulated_event(backend: Backend) {
    let event = Simulation::default().event(3, 1);
    let found = check(
        &event.hits(),
        &settings(|settings| settings.energy_cut = Some(3.0)),
        backend,
    );
    let n_clustered = found
        .labels
        .cluster
        .iter()
        .filter(|&&label| label != NOISE)
        .count();
    assert_eq!(
        found.clusters.cells.iter().sum::<u32>() as usize,
        n_clustered
    );
    assert!(
        (15_000..25_000).contains(&event.x.len()),
        "{} hits",
        event.x.len()
    );
    assert!(
        found.labels.rho.iter().all(|&rho| rho > 0.0),
        "the readout threshold is CMSSW's cut"
    );
    // 200 showers of 4 GeV, give or take 7 %.
    let energy: f32 = found.clusters.energy.iter().sum();
    assert!((600.0..1000.0).contains(&energy), "{energy} GeV");
}

fn row_order_changes_nothing(backend: Backend) {
    let (mut event, settings) = (whole_detector().event(4, 0), Settings::default());
    let mut rows: Vec<_> = (0..event.x.len()).collect();
    rows.shuffle(&mut ChaCha8Rng::seed_from_u64(1));
    assert_order_is_immaterial(&event.hits(), &rows, &settings, backend);
    // CMSSW's order: by id, in which the kind of cell stands above the layer.
    for (id, &iphi) in event.detid.iter_mut().zip(event.iphi.iter().flatten()) {
        *id |= u32::from(iphi != 0) << 30;
    }
    rows.sort_by_key(|&row| event.detid[row]);
    assert_order_is_immaterial(&event.hits(), &rows, &settings, backend);

    // An engine that has got used to one order meets another, and then a repeated id.
    let mut engine = clusterer(&settings, backend);
    let expected = engine.run(&event.hits()).unwrap().clusters;
    for _ in 0..2 {
        for _ in 0..2 {
            let found = engine.run(&Event::select(&event.hits(), &rows).hits());
            assert_same_clusters(&found.unwrap().clusters, &expected);
        }
        rows.reverse();
    }
    rows[9] = rows[8];
    let repeated = engine.run(&Event::select(&event.hits(), &rows).hits());
    assert_eq!(repeated.unwrap_err().row(), Some(9));
}

fn assert_order_is_immaterial(hits: &Hits, rows: &[usize], settings: &Settings, backend: Backend) {
    let sorted = run(hits, settings, backend);
    let shuffled = run(&Event::select(hits, rows).hits(), settings, backend);
    assert_bits("rho", &shuffled.labels.rho, &pick(&sorted.labels.rho, rows));
    assert_equal(
        "cluster",
        &shuffled.labels.cluster,
        &pick(&sorted.labels.cluster, rows),
    );
    assert_same_clusters(&shuffled.clusters, &sorted.clusters);
}

fn engine_is_reusable(backend: Backend) {
    let (settings, rng) = (settings(|_| ()), &mut ChaCha8Rng::seed_from_u64(9));
    let mut engine = clusterer(&settings, backend);
    for round in 0..20 {
        let event = if round % 7 == 3 {
            Event::default()
        } else {
            random_event(rng)
        };
        let expected = check(&event.hits(), &settings, Backend::Cpu);
        assert_same_output(&engine.run(&event.hits()).unwrap(), &expected);
        assert_same_labels(&engine.label(&event.hits()).unwrap(), &expected.labels);
        let alone = engine.measure(
            &event.hits(),
            &expected.labels.cluster,
            Some(&expected.labels.is_seed),
        );
        assert_same_clusters(&alone.unwrap(), &expected.clusters);
    }
}

#[test]
fn thread_count_changes_nothing() {
    let event = Simulation::default().event(5, 0);
    let mut one_layer = Event::select(&event.hits(), &(0..event.x.len()).collect::<Vec<_>>());
    one_layer.layer.fill(0);
    for hits in [event.hits(), one_layer.hits()] {
        let [one, many] = [1, 5].map(|n_threads| {
            let pool = rayon::ThreadPoolBuilder::new()
                .num_threads(n_threads)
                .build()
                .unwrap();
            pool.install(|| check(&hits, &settings(|_| ()), Backend::Cpu))
        });
        assert_same_output(&one, &many);
    }
}

#[test]
fn simulation_follows_its_seed_and_index() {
    let event = |seed, index| Simulation::default().event(seed, index);
    let first = event(1, 0);
    assert!(first == event(1, 0) && first != event(1, 1) && first != event(2, 0));
    assert!(first.detid.is_sorted_by(|a, b| a < b) && first.layer.is_sorted());
}
