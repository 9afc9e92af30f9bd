//! Energy and position alone, on labels from elsewhere.

use hgcal_layerclusters::{Backend, Clusters, Hits, NOISE, Settings};
use rand::{Rng, SeedableRng};
use rand_chacha::ChaCha8Rng;
use test_support::on_each_backend;

use crate::common::*;

on_each_backend!(
    sums_match_f64,
    labels_with_gaps_and_without_seeds,
    radius_is_inclusive,
    falls_back_to_the_leading_hit,
    no_positive_energy,
    centroid,
    position_across_the_seam,
    members_are_in_the_order_of_ids,
);

/// A GPU must give the CPU's bits.
fn measure(
    hits: &Hits,
    cluster: &[i32],
    is_seed: Option<&[bool]>,
    settings: &Settings,
    backend: Backend,
) -> Clusters {
    let on = |backend| {
        clusterer(settings, backend)
            .measure(hits, cluster, is_seed)
            .unwrap()
    };
    let found = on(backend);
    if backend != Backend::Cpu {
        assert_same_clusters(&found, &on(Backend::Cpu));
    }
    found
}

fn measure_as_one(event: &Event, settings: &Settings, backend: Backend) -> Clusters {
    measure(
        &event.hits(),
        &vec![0; event.x.len()],
        None,
        settings,
        backend,
    )
}

fn sums_match_f64(backend: Backend) {
    let mut rng = ChaCha8Rng::seed_from_u64(5);
    let mut uniform = |low: f32, high: f32| rng.random_range(low..high);
    let cluster: Vec<_> = (0..4000)
        .map(|_| uniform(0.0, 20.0).powi(2) as i32 - 1)
        .collect();
    let mut hit = |_| {
        (
            uniform(99.0, 102.0),
            uniform(-1.0, 1.0),
            3,
            uniform(-6.0, 3.0).exp(),
        )
    };
    let mut event = Event::new(cluster.iter().map(&mut hit));
    event.z = Some((0..4000).map(|row| row as f32).collect());

    for (w0, rho2) in [(2.9, 1.69), (4.5, 0.3), (64.0, f32::INFINITY), (0.0, 0.0)] {
        let settings =
            settings(|settings| (settings.threshold_w0, settings.position_delta_rho2) = (w0, rho2));
        let found = measure(&event.hits(), &cluster, None, &settings, backend);
        let sums = found.sums.as_ref().unwrap();
        assert!(found.len() > 350);
        for (index, &label) in found.label.iter().enumerate() {
            let rows: Vec<_> = (0..cluster.len())
                .filter(|&row| cluster[row] == label)
                .collect();
            let hit = |row: usize| [event.x[row], event.y[row], event.energy[row]].map(f64::from);
            let total: f64 = rows.iter().map(|&row| hit(row)[2]).sum();
            let leading = *rows
                .iter()
                .max_by(|&&a, &&b| hit(a)[2].total_cmp(&hit(b)[2]))
                .unwrap();
            let [x0, y0, _] = hit(leading);
            let [mut sw, mut sx, mut sy] = [0.0; 3];
            for [x, y, energy] in rows.iter().map(|&row| hit(row)) {
                if (x - x0).powi(2) + (y - y0).powi(2) <= f64::from(rho2) {
                    let weight = (f64::from(w0) + (energy / total).ln()).max(0.0);
                    [sw, sx, sy] = [sw + weight, sx + weight * x, sy + weight * y];
                }
            }
            assert_eq!(found.cells[index] as usize, rows.len());
            assert_eq!(found.energy[index], total as f32);
            assert_eq!(sums.leading_hit[index] as usize, leading);
            assert_eq!(found.z[index], leading as f32);
            let (x, y) = if sw > 0.0 {
                (sx / sw, sy / sw)
            } else {
                (x0, y0)
            };
            // Each weight is an `f32`, and each result is rounded to one.
            let weight_error = 1e-6 * (1.0 + sw);
            for (name, found, expected, tolerance) in [
                ("weight", sums.weight[index], sw, weight_error),
                (
                    "weighted_x",
                    sums.weighted_x[index],
                    sx,
                    102.0 * weight_error,
                ),
                ("weighted_y", sums.weighted_y[index], sy, weight_error),
                ("x", found.x[index], x, 1e-5),
                ("y", found.y[index], y, 1e-6),
            ] {
                assert!(
                    (f64::from(found) - expected).abs() <= tolerance,
                    "{name} of {label}: {found}, not {expected}"
                );
            }
        }
    }
}

fn labels_with_gaps_and_without_seeds(backend: Backend) {
    let mut event = Event::new([
        (0.0, 0.0, 4, 1.0),
        (1.0, 0.0, 4, 2.0),
        (5.0, 0.0, 2, 3.0),
        (6.0, 0.0, 2, 4.0),
        (9.0, 0.0, 2, 9.0),
    ]);
    event.detid = Some(vec![50, 40, 30, 20, 10]);
    let cluster = [i32::MAX, i32::MAX, 7, 7, NOISE];
    let is_seed = [true, false, false, false, true];
    let found = measure(
        &event.hits(),
        &cluster,
        Some(&is_seed),
        &settings(|_| ()),
        backend,
    );
    assert_eq!(found.label, [7, i32::MAX]);
    assert_eq!((found.layer, found.seed_detid), (vec![2, 4], vec![20, 50]));
    assert_eq!((found.cells, found.energy), (vec![2, 2], vec![7.0, 3.0]));
    assert_eq!(found.sums.unwrap().leading_hit, [3, 1]);
    assert!(measure(&event.hits(), &[NOISE; 5], None, &settings(|_| ()), backend).is_empty());
}

fn radius_is_inclusive(backend: Backend) {
    let event = Event::line([(0.0, 1.0), (2.0, 1.0)]);
    let x = |rho2| {
        measure_as_one(
            &event,
            &settings(|settings| settings.position_delta_rho2 = rho2),
            backend,
        )
        .x
    };
    assert_eq!(x(4.0), [1.0]);
    assert_eq!(x(4f32.next_down()), [0.0]);
}

/// No hit has weight once each has less than e^-2.9 of the energy, which is 1 / 18.2.
fn falls_back_to_the_leading_hit(backend: Backend) {
    let x = |n: u32| {
        let mut event = Event::line((0..n).map(|row| (row as f32 / 32.0, 1.0)));
        event.detid = Some((0..n).rev().collect());
        measure_as_one(&event, &settings(|_| ()), backend).x
    };
    assert_eq!(x(18), [8.5 / 32.0]);
    assert_eq!(x(19), [18.0 / 32.0]);
}

fn no_positive_energy(backend: Backend) {
    for (energies, total) in [
        ([-3.0, -1.0, -2.0], -6.0),
        ([-1.0, -0.0, 0.0], -1.0),
        ([-2.0, 2.0, 0.0], 0.0),
    ] {
        let event = Event::line([0.25, 0.5, 0.75].into_iter().zip(energies));
        let found = measure_as_one(&event, &settings(|_| ()), backend);
        assert_eq!((found.energy[0], found.x[0]), (total, 0.5));
    }
}

fn centroid(backend: Backend) {
    let event = Event::line([(0.0, 8.0), (10.0, 1.0), (30.0, 1.0), (50.0, -2.0)]);
    let settings = settings(|settings| settings.centroid = true);
    assert_eq!(measure_as_one(&event, &settings, backend).x, [4.0]);
}

fn position_across_the_seam(backend: Backend) {
    let event = Event::new([(7.75, 0.25, 0, 1.0), (0.75, 7.75, 0, 1.0)]);
    let position = |x_period, y_period| {
        let settings = settings(|settings| {
            (settings.x_period, settings.y_period) = (x_period, y_period);
            settings.position_delta_rho2 = f32::INFINITY;
        });
        let found = measure_as_one(&event, &settings, backend);
        (found.x[0], found.y[0])
    };
    assert_eq!(position(None, None), (4.25, 4.0));
    assert_eq!(position(Some(8.0), None), (8.25, 4.0));
    assert_eq!(position(None, Some(8.0)), (4.25, 0.0));
}

fn members_are_in_the_order_of_ids(backend: Backend) {
    let mut event = Event::line([(0.0, 1.0); 6]);
    event.detid = Some(vec![60, 10, 50, 20, 40, 30]);
    let found = measure(
        &event.hits(),
        &[9, 4, NOISE, 9, 4, 9],
        None,
        &settings(|_| ()),
        backend,
    );
    let members = found.members.unwrap();
    assert_eq!(
        members.iter().collect::<Vec<_>>(),
        [&[1, 4][..], &[3, 5, 0]]
    );
}
