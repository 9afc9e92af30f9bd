//! Energy and position of each cluster. The twin of `kernels/hgcal/measure.cu`.
//!
//! Sums are taken in 64-bit fixed point, scaled to the cluster, so their order does not matter.

use std::cmp::Reverse;

use rayon::prelude::*;

use super::exact_sum::power_of_two;
use super::search::distance2;
use crate::{Clusters, Hits, NOISE, Settings, Sums};

/// Every log weight is below 2 to this power.
const WEIGHT_BITS: i32 = 7;

struct Measured {
    seed: usize,
    leading: usize,
    cells: u32,
    energy: f32,
    position: [f32; 2],
    weight: f32,
    weighted: [f32; 2],
}

/// Measures the clusters `labels`, each of which has a hit whose `cluster` is its index.
pub(crate) fn measure(
    hits: &Hits,
    cluster: &[i32],
    is_seed: &[bool],
    labels: Vec<i32>,
    settings: &Settings,
) -> Clusters {
    let _span = tracing::info_span!("hgcal_measure", clusters = labels.len()).entered();
    let (starts, members) = group(cluster, labels.len());
    let measured: Vec<_> = starts
        .par_windows(2)
        .map(|span| &members[span[0] as usize..span[1] as usize])
        .map(|members| measure_one(hits, members, is_seed, settings))
        .collect();
    let floats = |field: fn(&Measured) -> f32| measured.iter().map(field).collect();
    Clusters {
        label: labels,
        layer: measured.iter().map(|one| hits.layer[one.seed]).collect(),
        seed_detid: measured.iter().map(|one| hits.id(one.seed)).collect(),
        cells: measured.iter().map(|one| one.cells).collect(),
        energy: floats(|one| one.energy),
        x: floats(|one| one.position[0]),
        y: floats(|one| one.position[1]),
        z: measured
            .iter()
            .map(|one| hits.z.map_or(0.0, |z| z[one.leading]))
            .collect(),
        sums: settings.report_sums.then(|| Sums {
            leading_hit: measured.iter().map(|one| one.leading as u32).collect(),
            weight: floats(|one| one.weight),
            weighted_x: floats(|one| one.weighted[0]),
            weighted_y: floats(|one| one.weighted[1]),
        }),
    }
}

/// The rows of each cluster in turn, and where each cluster's begin.
fn group(cluster: &[i32], n_clusters: usize) -> (Vec<u32>, Vec<u32>) {
    let labelled = || (0..).zip(cluster).filter(|&(_, &label)| label != NOISE);
    let mut starts = vec![0u32; n_clusters + 1];
    for (_, &label) in labelled() {
        starts[label as usize] += 1;
    }
    for index in 0..n_clusters {
        starts[index + 1] += starts[index];
    }
    let mut members = vec![0; starts[n_clusters] as usize];
    for (row, &label) in labelled() {
        starts[label as usize] -= 1;
        members[starts[label as usize] as usize] = row;
    }
    (starts, members)
}

fn measure_one(hits: &Hits, members: &[u32], is_seed: &[bool], settings: &Settings) -> Measured {
    let rows = || members.iter().map(|&row| row as usize);
    let cells = members.len() as u32;
    let precedence = |row: usize| (hits.energy[row], Reverse((hits.layer[row], hits.id(row))));
    let leading = rows().fold(members[0] as usize, |best, row| {
        if precedence(row) > precedence(best) {
            row
        } else {
            best
        }
    });

    let largest_energy = rows().map(|row| hits.energy[row].abs()).fold(0.0, f32::max);
    let energy_scale = fixed_scale(cells, bits_above(largest_energy));
    let total: i64 = rows()
        .map(|row| (f64::from(hits.energy[row]) * energy_scale) as i64)
        .sum();
    let energy = (total as f64 / energy_scale) as f32;

    let extent = rows()
        .map(|row| hits.x[row].abs().max(hits.y[row].abs()))
        .fold(0.0, f32::max);
    let weight_scale = fixed_scale(cells, WEIGHT_BITS);
    let moment_scale = fixed_scale(cells, WEIGHT_BITS + bits_above(extent));
    let centre = [hits.x[leading], hits.y[leading]];
    let (mut weight, mut moments) = (0i64, [0i64; 2]);
    for row in rows() {
        let position = [hits.x[row], hits.y[row]];
        if distance2(position[0] - centre[0], position[1] - centre[1])
            <= settings.position_delta_rho2
        {
            let own = f64::from(log_weight(hits.energy[row], energy, settings.threshold_w0));
            weight += (own * weight_scale) as i64;
            for (moment, coordinate) in moments.iter_mut().zip(position) {
                *moment += (own * f64::from(coordinate) * moment_scale) as i64;
            }
        }
    }
    let weight = weight as f64 / weight_scale;
    let moments = moments.map(|moment| moment as f64 / moment_scale);
    Measured {
        seed: rows().find(|&row| is_seed[row]).unwrap_or(leading),
        leading,
        cells,
        energy,
        position: if weight > 0.0 {
            moments.map(|moment| (moment / weight) as f32)
        } else {
            centre
        },
        weight: weight as f32,
        weighted: moments.map(|moment| moment as f32),
    }
}

fn log_weight(energy: f32, total: f32, threshold_w0: f32) -> f32 {
    let share = energy / total;
    if total > 0.0 && share >= f32::MIN_POSITIVE {
        (threshold_w0 + gpu_core::math::ln(share)).max(0.0)
    } else {
        0.0
    }
}

/// The exponent of a power of two above `size`.
fn bits_above(size: f32) -> i32 {
    (size.to_bits() >> 23) as i32 - 126
}

/// The factor that fits the sum of `cells` terms, each below `2^term_bits`, into 62 bits.
fn fixed_scale(cells: u32, term_bits: i32) -> f64 {
    power_of_two(30 + cells.leading_zeros() as i32 - term_bits)
}
