//! CLUE's rules at their boundaries, and events past the originals' capacities.

use hgcal_layerclusters::{Backend, NOISE, Output, Settings};
use test_support::on_each_backend;

use crate::common::*;

on_each_backend!(
    worked_example,
    no_hits,
    distances_at_their_limits,
    ties,
    followers_of_outliers_are_noise,
    energy_cut,
    densities_are_rounded_once,
    crowded_cell,
    many_followers,
    chain_as_long_as_the_layer,
    large_chain,
    large_event_with_a_seed_per_hit,
    far_from_the_origin,
    long_reach,
);

fn all_dense() -> Settings {
    settings(|settings| settings.kappa = 0.0)
}

/// The values are those of CMSSW's kernels.
fn worked_example(backend: Backend) {
    let event = Event::line([(0.0, 10.0), (1.0, 4.0), (2.0, 1.0), (3.0, 0.5), (10.0, 2.0)]);
    let Output {
        labels, clusters, ..
    } = check(&event.hits(), &settings(|_| ()), backend);
    assert_eq!(labels.rho, [12.0, 9.5, 3.25, 1.0, 2.0]);
    assert_eq!(labels.links.unwrap().nearest_higher, [-1, 0, 1, 2, -1]);
    assert_eq!(labels.cluster, [0, 0, 0, 0, NOISE]);
    assert_eq!(
        (
            clusters.energy[0],
            clusters.cells[0],
            clusters.seed_detid[0]
        ),
        (15.5, 4, 0)
    );
    assert!((clusters.x[0] - 0.385669).abs() < 1e-6);
}

fn no_hits(backend: Backend) {
    let (event, settings) = (Event::default(), Settings::default());
    assert_eq!(check(&event.hits(), &settings, backend), Output::default());
    assert!(
        clusterer(&settings, backend)
            .measure(&event.hits(), &[], None)
            .unwrap()
            .is_empty()
    );
}

fn distances_at_their_limits(backend: Backend) {
    let labels = |x: f32, energy, inclusive| {
        let settings = settings(|settings| {
            (settings.density_radius, settings.inclusive) = (2.0, inclusive);
            (settings.seed_distance, settings.outlier_distance) = (Some(3.0), Some(5.0));
        });
        check(
            &Event::line([(0.0, 100.0), (x, energy)]).hits(),
            &settings,
            backend,
        )
        .labels
    };
    assert_eq!(labels(2.0, 2.0, false).rho, [100.0, 2.0]);
    assert_eq!(labels(2.0, 2.0, true).rho, [101.0, 52.0]);
    assert_eq!(labels(3.0, 9.0, false).cluster, [0, 0]);
    assert_eq!(labels(3f32.next_up(), 9.0, false).cluster, [0, 1]);
    assert_eq!(labels(5.0, 9f32.next_down(), false).cluster, [0, 0]);
    assert_eq!(
        labels(5f32.next_up(), 9f32.next_down(), false).cluster,
        [0, NOISE]
    );
}

fn ties(backend: Backend) {
    let middle_follows = |left, right, detid: [u32; 3]| {
        let mut event = Event::line([(-2.0, left), (0.0, 1.0), (2.0, right)]);
        event.detid = Some(detid.into());
        check(&event.hits(), &settings(|_| ()), backend)
            .labels
            .links
            .unwrap()
            .nearest_higher[1]
    };
    assert_eq!(middle_follows(11.0, 10.0, [1, 2, 3]), 0);
    assert_eq!(middle_follows(10.0, 10.0, [1, 2, 3]), 2);
    assert_eq!(middle_follows(10.0, 10.0, [u32::MAX, 0, 3]), 0);
    assert_eq!(middle_follows(1.0, 1.0, [1, 3, 2]), -1);
}

fn followers_of_outliers_are_noise(backend: Backend) {
    // The second hit is dense, for its noise is lower.
    let mut event = Event::line([(0.0, 4.0), (1.0, 2.0)]);
    event.sigma_noise = Some(vec![1.0, 0.1]);
    assert_eq!(
        check(&event.hits(), &settings(|_| ()), backend)
            .labels
            .cluster,
        [NOISE; 2]
    );
}

fn energy_cut(backend: Backend) {
    let mut event = Event::line([(0.0, 20.0), (1.0, 3.0), (-1.0, 5.0)]);
    event.sigma_noise = Some(vec![1.0, 1.0, 2.0]);
    let labels = |cut| {
        check(
            &event.hits(),
            &settings(|settings| settings.energy_cut = cut),
            backend,
        )
        .labels
    };
    assert_eq!(labels(None).cluster, [0, 0, 0]);
    assert_eq!(labels(Some(3.0)).cluster, [0, 0, NOISE]);
    assert_eq!(labels(Some(3.0)).rho, [21.5, 13.0, 0.0]);
    assert_eq!(labels(Some(3.0)).n_below_cut, 1);
    assert_eq!(labels(Some(30.0)).cluster, [NOISE; 3]);

    event.cut_noise = Some(vec![1.0, 2.0, 1.0]);
    let cut = settings(|settings| settings.energy_cut = Some(3.0));
    assert_eq!(
        run(&event.hits(), &cut, backend).labels.cluster,
        [0, NOISE, 0]
    );
}

fn densities_are_rounded_once(backend: Backend) {
    let settings = settings(|settings| settings.neighbour_factor = 1.0);
    let sum = |terms: &[f32]| {
        let event = Event::line([0.0].iter().chain(terms).map(|&energy| (0.0, energy)));
        run(&event.hits(), &settings, backend).labels.rho[0]
    };
    let (half_step, tiny) = (f32::EPSILON / 2.0, f32::from_bits(1));
    assert_eq!(sum(&[1e20, 1e-20, -1e20]), 1e-20);
    assert_eq!(sum(&[1e20, -tiny, -tiny, -1e20]), -2.0 * tiny);
    for scale in [1.0, -1.0, 0.125, 2048.0, -4096.0, 1.0 / 1024.0] {
        let rounds_up = scale * 1f32.next_up();
        assert_eq!(sum(&[scale, scale * half_step, 1e20, -1e20]), scale);
        assert_eq!(sum(&[scale, scale * half_step, scale * 1e-30]), rounds_up);
        assert_eq!(
            sum(&[rounds_up, scale * half_step, scale * -1e-30]),
            rounds_up
        );
    }
}

fn crowded_cell(backend: Backend) {
    let event = Event::line([(7.0, 1.0); 700]);
    let clusters = check(&event.hits(), &all_dense(), backend).clusters;
    assert_eq!(
        (clusters.cells, clusters.seed_detid),
        (vec![700], vec![699])
    );
}

fn many_followers(backend: Backend) {
    // Hits in one place all follow the highest of them.
    let rim = (0..300).map(|step| (1.0, 0.0, 0, step as f32));
    let event = Event::new([(0.0, 0.0, 0, 1e6)].into_iter().chain(rim));
    let settings = settings(|settings| settings.neighbour_factor = 0.0);
    let labels = check(&event.hits(), &settings, backend).labels;
    let followed = labels.links.unwrap().nearest_higher;
    assert_eq!(followed.iter().filter(|&&row| row == 300).count(), 299);
    assert_eq!(labels.cluster, [0; 301]);
}

fn chain_as_long_as_the_layer(backend: Backend) {
    for (n, slope) in [(17, 1.0), (18, -1.0), (19, 1.0), (300, -1.0), (3000, 1.0)] {
        assert_one_chain(n, slope, backend);
    }
}

/// More hits than a GPU has threads.
fn large_chain(backend: Backend) {
    assert_one_chain(400_000, 1.0, backend);
}

fn assert_one_chain(n: usize, slope: f32, backend: Backend) {
    let event = Event::line((0..n).map(|step| (step as f32, 1e5 + slope * step as f32)));
    let found = run(&event.hits(), &all_dense(), backend);
    assert_equal("cluster", &found.labels.cluster, &vec![0; n]);
    assert_eq!(found.clusters.cells, [n as u32]);
}

fn large_event_with_a_seed_per_hit(backend: Backend) {
    let n = 270_000;
    let layer = |row: i32| i32::MIN.saturating_add_unsigned(row as u32 / 100 * 1_500_000);
    let event = Event::new((0..n).map(|row| (2.0 * (row % 100) as f32, 0.0, layer(row), 1.0)));
    let found = run(&event.hits(), &all_dense(), backend);
    assert_equal(
        "cluster",
        &found.labels.cluster,
        &(0..n).collect::<Vec<_>>(),
    );
    assert_equal("layer", &found.clusters.layer, &event.layer);
    assert_equal("x", &found.clusters.x, &event.x);
}

fn far_from_the_origin(backend: Backend) {
    let places = [
        -f32::MAX,
        -1e30,
        -3e9,
        -1e7,
        -286.0,
        0.0,
        1e4,
        4e6,
        3e12,
        1e19,
        f32::MAX,
    ];
    let pair = |x: f32, y: f32| [(x, y, 0, 3.0), (x + 1.0, y, 0, 2.0)];
    let event = Event::new(
        places
            .iter()
            .flat_map(|&x| places.map(|y| pair(x, y)))
            .flatten(),
    );
    let clusters = check(&event.hits(), &all_dense(), backend).clusters;
    assert_eq!(clusters.cells, [2; 121]);
    assert!(
        clusters
            .x
            .iter()
            .chain(&clusters.y)
            .all(|value| value.is_finite())
    );
}

fn long_reach(backend: Backend) {
    let event = Event::line([
        (0.0, 20.0),
        (3.0, 1.0),
        (-40.0, 2.0),
        (900.0, 3.0),
        (-1e5, 4.0),
    ]);
    for (reach, cells) in [(2.0, 1), (10.0, 2), (100.0, 3), (1e3, 4), (1e15, 5)] {
        let settings = settings(|settings| settings.outlier_distance = Some(reach));
        assert_eq!(
            check(&event.hits(), &settings, backend).clusters.cells,
            [cells]
        );
    }
}
