//! Scintillator, periodic axes, kernels and far reaches, against a search of every pair of hits.

use std::f32::consts::{PI, TAU};

use hgcal_layerclusters::{Backend, Hits, Kernel, Labels, NOISE, Settings, TileDensity};
use rand::seq::IndexedRandom;
use rand::{Rng, SeedableRng};
use rand_chacha::ChaCha8Rng;
use test_support::on_each_backend;

use crate::common::*;

on_each_backend!(
    random_events_match_all_pairs,
    a_large_number_of_them,
    crowds_match_all_pairs,
    kernels_match_f64,
    best_block_across_the_seam,
    both_ends_of_the_period,
    silicon_and_tiles_never_interact,
);

/// Answers questions about any two hits, straight from the rules.
struct Pairs<'a>(&'a Hits<'a>, &'a Settings);

impl Pairs<'_> {
    fn is_tile(&self, row: usize) -> bool {
        self.0.iphi.is_some_and(|iphi| iphi[row] != 0)
    }

    fn sigma(&self, row: usize) -> f32 {
        self.0.sigma_noise.map_or(1.0, |sigma| sigma[row])
    }

    fn takes_part(&self, row: usize) -> bool {
        self.1
            .energy_cut
            .is_none_or(|cut| self.0.energy[row] >= cut * self.sigma(row))
    }

    /// dc, ds and do.
    fn distances(&self, row: usize) -> [f32; 3] {
        let s = self.1;
        let (dc, ds, d_outlier) = if self.is_tile(row) {
            (
                s.scintillator_density_radius,
                s.scintillator_seed_distance,
                s.scintillator_outlier_distance,
            )
        } else {
            (s.density_radius, s.seed_distance, s.outlier_distance)
        };
        [dc, ds.unwrap_or(dc), d_outlier.unwrap_or(2.0 * dc)]
    }

    /// The hits that can interact with this one, and their squared distances.
    fn others(&self, row: usize) -> impl Iterator<Item = (usize, f32)> {
        let Self(hits, settings) = *self;
        let (u, v, period) = match settings.x_period {
            _ if self.is_tile(row) => (hits.eta.unwrap(), hits.phi.unwrap(), Some(TAU)),
            Some(period) => (hits.y, hits.x, Some(period)),
            None => (hits.x, hits.y, settings.y_period),
        };
        let kind = |row: usize| (hits.layer[row], self.is_tile(row), self.takes_part(row));
        (0..hits.len())
            .filter(move |&other| other != row && kind(other) == kind(row))
            .map(move |other| {
                let (du, dv) = (u[row] - u[other], v[row] - v[other]);
                let dv = period.map_or(dv, |period| {
                    dv - period * (dv * period.recip()).round_ties_even()
                });
                (other, du.mul_add(du, dv * dv))
            })
    }

    fn density(&self, row: usize) -> f32 {
        let Self(hits, settings) = *self;
        let dc = self.distances(row)[0];
        let near = |&(_, d2): &(usize, f32)| {
            if settings.inclusive {
                d2.sqrt() <= dc
            } else {
                d2 < dc * dc
            }
        };
        let mut sums = [0.0; 4];
        for (other, d2) in self.others(row).filter(near) {
            let d = f64::from(d2).sqrt();
            let [mean, sigma, rate] = [
                settings.kernel_mean,
                settings.kernel_sigma,
                settings.kernel_rate,
            ]
            .map(f64::from);
            let weight = match settings.kernel {
                Kernel::Gaussian if !self.is_tile(row) => {
                    (-((d - mean) / sigma).powi(2) / 2.0).exp()
                }
                Kernel::Exponential if !self.is_tile(row) => (-rate * d).exp(),
                _ => 1.0,
            };
            let (mut p, mut q) = (0, 0);
            if self.is_tile(row) && settings.scintillator == TileDensity::TwoByTwo {
                let (ieta, iphi) = (hits.ieta.unwrap(), hits.iphi.unwrap());
                (p, q) = (
                    (iphi[other] - iphi[row] + 431) % 288 - 143,
                    ieta[other] - ieta[row],
                );
            }
            for (sum, (p_sign, q_sign)) in sums.iter_mut().zip([(1, 1), (-1, 1), (1, -1), (-1, -1)])
            {
                if p * p_sign >= 0 && q * q_sign >= 0 {
                    *sum += weight * f64::from(hits.energy[other]);
                }
            }
        }
        hits.energy[row]
            + settings.neighbour_factor * sums.into_iter().fold(f64::MIN, f64::max) as f32
    }

    /// Checks the densities, then all that follows from those found. The hits have no ids.
    fn assert_agree(&self, found: &Labels) {
        let links = found.links.as_ref().unwrap();
        let height = |row: usize| (found.rho[row], row);
        for row in 0..self.0.len() {
            if !self.takes_part(row) {
                assert_eq!((found.rho[row], found.cluster[row]), (0.0, NOISE));
                continue;
            }
            let (rho, is_flat) = (self.density(row), self.1.kernel == Kernel::Flat);
            let tolerance = if is_flat { 0.0 } else { 2e-6 * rho };
            assert!(
                (found.rho[row] - rho).abs() <= tolerance,
                "rho[{row}] is {}, not {rho}",
                found.rho[row]
            );

            let [_, ds, d_outlier] = self.distances(row);
            let nearest = self
                .others(row)
                .filter(|&(other, d2)| {
                    height(other) > height(row) && d2.sqrt() <= ds.max(d_outlier)
                })
                .max_by(|a, b| {
                    (-a.1, height(a.0))
                        .partial_cmp(&(-b.1, height(b.0)))
                        .unwrap()
                });
            let link = nearest.map_or((-1, f32::INFINITY), |(other, d2)| (other as i32, d2.sqrt()));
            assert_eq!(
                (links.nearest_higher[row], links.delta[row]),
                link,
                "link of {row}"
            );

            let is_dense = found.rho[row] >= self.1.kappa * self.sigma(row);
            let follows = link.1 <= if is_dense { ds } else { d_outlier };
            assert_eq!(found.is_seed[row], is_dense && !follows, "role of {row}");
            if follows {
                assert_eq!(
                    found.cluster[row], found.cluster[link.0 as usize],
                    "label of {row}"
                );
            } else {
                assert_eq!(found.cluster[row] != NOISE, is_dense, "label of {row}");
            }
        }
    }
}

/// Hits crowd round the ends of the period, and round those of φ.
fn random_case(rng: &mut ChaCha8Rng) -> (Event, Settings) {
    let period = *[0.27, 1.0, 2.7, 6.0, 11.0, 45.0, 100.0, 1e5]
        .choose(rng)
        .unwrap();
    let optional = |rng: &mut ChaCha8Rng, unit: f32| {
        [0.5, 1.0, 3.0, 20.0, 1e4]
            .get(rng.random_range(0..8))
            .map(|factor| factor * unit)
    };
    let settings = settings(|s| {
        match rng.random_range(0..3) {
            0 => s.x_period = Some(period),
            1 => s.y_period = Some(period),
            _ => {}
        }
        s.density_radius = *[0.1, 1.0, 1.3].choose(rng).unwrap();
        (s.seed_distance, s.outlier_distance) = (optional(rng, 1.0), optional(rng, 1.0));
        s.scintillator_density_radius = *[0.0315, 0.07, 2.0, 4.0].choose(rng).unwrap();
        s.scintillator_seed_distance = optional(rng, 0.03);
        s.scintillator_outlier_distance = optional(rng, 0.03);
        s.scintillator = *[TileDensity::TwoByTwo, TileDensity::Flat]
            .choose(rng)
            .unwrap();
        s.kernel = *[
            Kernel::Flat,
            Kernel::Flat,
            Kernel::Gaussian,
            Kernel::Exponential,
        ]
        .choose(rng)
        .unwrap();
        s.kernel_sigma = *[0.05, 1.0].choose(rng).unwrap();
        s.kernel_rate = *[0.5, 80.0].choose(rng).unwrap();
        s.energy_cut = rng.random_bool(0.3).then_some(2.0);
        (s.inclusive, s.kappa) = (rng.random(), rng.random_range(0..12) as f32);
    });

    let n = *[1, 2, 9, 40, 300, 500].choose(rng).unwrap();
    let spread = *[1.0, 6.0, 200.0].choose(rng).unwrap();
    let coordinate = |rng: &mut ChaCha8Rng, period: Option<f32>| {
        let offset = (rng.random_range(-spread..spread) * 8f32).round() / 8.0;
        period.map_or(offset, |period| {
            offset % period + period * rng.random_range(-2..=2) as f32 / 2.0
        })
    };
    let mut event = Event::new((0..n).map(|_| {
        let (x, y) = (
            coordinate(rng, settings.x_period),
            coordinate(rng, settings.y_period),
        );
        (
            x,
            y,
            rng.random_range(0..2),
            rng.random_range(1..64) as f32 / 8.0,
        )
    }));
    if rng.random() {
        let sectors = *[4, 144].choose(rng).unwrap();
        let tile = |_| {
            let (ring, turn) = (rng.random_range(1..8), rng.random_range(0..2) * 144);
            let sector = (turn + rng.random_range(-sectors..sectors) + 288) % 288;
            if rng.random() {
                tile(ring, sector + 1)
            } else {
                (f32::NAN, f32::NAN, 0, 0)
            }
        };
        let tiles: Vec<_> = (0..n).map(tile).collect();
        set_tiles(&mut event, tiles);
    }
    (event, settings)
}

fn tile(ring: i32, sector: i32) -> (f32, f32, i32, i32) {
    let phi = (sector as f32 - 0.5) * TAU / 288.0;
    (
        2.2 - 0.021 * ring as f32,
        if phi > PI { phi - TAU } else { phi },
        ring,
        sector,
    )
}

fn set_tiles(event: &mut Event, tiles: impl IntoIterator<Item = (f32, f32, i32, i32)>) {
    let (eta, phi, ieta, iphi) = tiles.into_iter().collect();
    (event.eta, event.phi, event.ieta, event.iphi) = (Some(eta), Some(phi), Some(ieta), Some(iphi));
}

fn random_events_match_all_pairs(backend: Backend) {
    check_seeds(0..12, backend);
}

fn a_large_number_of_them(backend: Backend) {
    check_seeds(12..if backend == Backend::Cpu { 600 } else { 150 }, backend);
}

fn check_seeds(seeds: std::ops::Range<u64>, backend: Backend) {
    for seed in seeds {
        let (event, settings) = random_case(&mut ChaCha8Rng::seed_from_u64(seed));
        println!("seed {seed}");
        let hits = event.hits();
        Pairs(&hits, &settings).assert_agree(&run(&hits, &settings, backend).labels);
    }
}

/// Hundreds of hits to a cell, astride the seam if there is one, with a few stragglers.
fn crowds_match_all_pairs(backend: Backend) {
    let mut rng = ChaCha8Rng::seed_from_u64(1);
    for (y_period, d_outlier) in [
        (None, None),
        (Some(30.0), None),
        (Some(3.0), Some(1.0)),
        (None, Some(1e3)),
    ] {
        let event = Event::new((0..1500).map(|row| {
            let spread = if row % 50 == 0 { 20.0 } else { 1.5 };
            let [x, y] =
                [(); 2].map(|()| (rng.random_range(-spread..spread) * 32f32).round() / 32.0);
            (
                x,
                y_period.map_or(y, |period| y.rem_euclid(period)),
                0,
                rng.random_range(1..4) as f32,
            )
        }));
        let settings = settings(|s| (s.y_period, s.outlier_distance) = (y_period, d_outlier));
        Pairs(&event.hits(), &settings)
            .assert_agree(&run(&event.hits(), &settings, backend).labels);
    }
}

/// Each layer has a hit of no energy and one of 1 GeV, so the first one's density is the weight.
fn kernels_match_f64(backend: Backend) {
    let distances: Vec<_> = (0..1600).map(|step| step as f32 / 16.0).collect();
    let pair = |(layer, &d): (i32, &f32)| [(0.0, 0.0, layer, 0.0), (d, 0.0, layer, 1.0)];
    let event = Event::new((0..).zip(&distances).flat_map(pair));
    let gaussian: fn(f64) -> f64 = |d| -((d - 3.0) / 8.0).powi(2) / 2.0;
    for (kernel, exponent) in [(Kernel::Gaussian, gaussian), (Kernel::Exponential, |d| -d)] {
        let settings = settings(|s| {
            (s.kernel, s.kernel_mean, s.kernel_sigma) = (kernel, 3.0, 8.0);
            (s.density_radius, s.neighbour_factor) = (100.0, 1.0);
        });
        let rho = run(&event.hits(), &settings, backend).labels.rho;
        let found: Vec<_> = rho.into_iter().step_by(2).map(f64::from).collect();
        let expected: Vec<_> = distances
            .iter()
            .map(|&d| exponent(d.into()).exp())
            .collect();
        assert_rows("weight", &found, &expected, |a, b| {
            (a - b).abs() <= 2e-7 * b + 2e-38
        });
    }
}

fn best_block_across_the_seam(backend: Backend) {
    // Sectors 288 and 1 touch, and φ jumps between 144 and 145.
    for [before, own, after] in [[287, 288, 1], [288, 1, 2], [143, 144, 145], [144, 145, 146]] {
        let mut event = Event::line([64.0, 1.0, 2.0, 4.0, 8.0, 16.0].map(|energy| (0.0, energy)));
        let places = [
            (5, own),
            (5, before),
            (5, after),
            (6, own),
            (6, after),
            (4, before),
        ];
        set_tiles(&mut event, places.map(|(ring, sector)| tile(ring, sector)));
        let rho = |density| {
            run(
                &event.hits(),
                &settings(|s| s.scintillator = density),
                backend,
            )
            .labels
            .rho[0]
        };
        assert_eq!(rho(TileDensity::TwoByTwo), 64.0 + (1.0 + 16.0) / 2.0);
        assert_eq!(rho(TileDensity::Flat), 64.0 + 31.0 / 2.0);
    }
}

fn both_ends_of_the_period(backend: Backend) {
    let mut event = Event::line([(0.0, 10.0), (0.0, 2.0)]);
    set_tiles(&mut event, [(2.0, PI, 1, 144), (2.0, -PI, 1, 145)]);
    let labels = run(&event.hits(), &settings(|_| ()), backend).labels;
    assert_eq!(labels.rho, [11.0, 7.0]);
    assert_eq!(labels.links.unwrap().delta[1], 0.0);
}

fn silicon_and_tiles_never_interact(backend: Backend) {
    let (event, settings) = (whole_detector().event(7, 0), Settings::default());
    let mixed = run(&event.hits(), &settings, backend);
    let iphi = event.iphi.as_ref().unwrap();
    let mut n_clusters = 0;
    for is_tile in [false, true] {
        let rows: Vec<_> = (0..iphi.len())
            .filter(|&row| (iphi[row] != 0) == is_tile)
            .collect();
        let mut part = Event::select(&event.hits(), &rows);
        if !is_tile {
            (part.eta, part.phi, part.ieta, part.iphi) = (None, None, None, None);
        }
        let alone = run(&part.hits(), &settings, backend);
        assert!(
            alone.clusters.len() > 200,
            "{} clusters",
            alone.clusters.len()
        );
        assert_bits("rho", &pick(&mixed.labels.rho, &rows), &alone.labels.rho);
        let seeds = &mixed.clusters.seed_detid;
        let same: Vec<_> = alone
            .clusters
            .seed_detid
            .iter()
            .map(|id| seeds.binary_search(id).unwrap())
            .collect();
        assert_equal(
            "cells",
            &pick(&mixed.clusters.cells, &same),
            &alone.clusters.cells,
        );
        assert_bits("x", &pick(&mixed.clusters.x, &same), &alone.clusters.x);
        n_clusters += same.len();
    }
    assert_eq!(n_clusters, mixed.clusters.len());
}
