//! Energy and position of each cluster. The twin of `kernels/hgcal/measure.cu`.
//!
//! Sums are taken in 64-bit fixed point, scaled to the cluster, so their order does not matter.

use rayon::prelude::*;

use super::exact_sum::power_of_two;
use super::lanes::distance2;
use super::{MIN_TASK, time};
use crate::rules::Rules;
use crate::{Clusters, Hits, Members, Sums};

/// Every weight is below 2 to this power.
const WEIGHT_BITS: i32 = 7;

struct Measured {
    layer: i32,
    seed_detid: u32,
    leading: u32,
    cells: u32,
    energy: f32,
    position: [f32; 2],
    z: f32,
    weight: f32,
    weighted: [f32; 2],
}

/// Measures clusters, none of them empty, and labels them by their places.
pub(crate) fn measure(hits: &Hits, members: Members, is_seed: &[bool], rules: &Rules) -> Clusters {
    let _span = tracing::info_span!("hgcal.measure", clusters = members.iter().len()).entered();
    let settings = &rules.settings;
    let measured: Vec<_> = members
        .par_iter()
        .map(|rows| measure_one(hits, rows, is_seed, rules))
        .collect();
    let floats = |field: fn(&Measured) -> f32| column(&measured, &field);
    Clusters {
        label: (0..measured.len() as i32).collect(),
        layer: column(&measured, &|one| one.layer),
        seed_detid: column(&measured, &|one| one.seed_detid),
        cells: column(&measured, &|one| one.cells),
        energy: floats(|one| one.energy),
        x: floats(|one| one.position[0]),
        y: floats(|one| one.position[1]),
        z: floats(|one| one.z),
        times: time::estimate_all(hits, &members, settings),
        members: settings.report_members.then_some(members),
        sums: settings.report_sums.then(|| Sums {
            leading_hit: column(&measured, &|one| one.leading),
            weight: floats(|one| one.weight),
            weighted_x: floats(|one| one.weighted[0]),
            weighted_y: floats(|one| one.weighted[1]),
        }),
    }
}

fn column<T: Send>(measured: &[Measured], field: &(dyn Fn(&Measured) -> T + Sync)) -> Vec<T> {
    measured
        .par_iter()
        .with_min_len(MIN_TASK)
        .map(field)
        .collect()
}

/// The members are in the order of their ids, so the first of equal energies leads.
fn measure_one(hits: &Hits, members: &[u32], is_seed: &[bool], rules: &Rules) -> Measured {
    let settings = &rules.settings;
    let rows = || members.iter().map(|&row| row as usize);
    let cells = members.len() as u32;
    let leading = rows().fold(members[0] as usize, |best, row| {
        if hits.energy[row] > hits.energy[best] {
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
        .fold(rules.least_extent(), f32::max);
    let weight_scale = fixed_scale(cells, WEIGHT_BITS);
    let moment_scale = fixed_scale(cells, WEIGHT_BITS + bits_above(extent));
    let centre = [hits.x[leading], hits.y[leading]];
    let (mut weight, mut moments) = (0i64, [0i64; 2]);
    let is_centroid = settings.centroid || hits.is_tile(leading);
    let whole = if is_centroid {
        hits.energy[leading]
    } else {
        energy
    };
    for row in rows().filter(|_| whole > 0.0) {
        let position = [
            rules.periods[0].unwrap(hits.x[row], centre[0]),
            rules.periods[1].unwrap(hits.y[row], centre[1]),
        ];
        let d2 = distance2(position[0] - centre[0], position[1] - centre[1]);
        let share = hits.energy[row] / whole;
        if share < f32::MIN_POSITIVE || (!is_centroid && d2 > settings.position_delta_rho2) {
            continue;
        }
        let own = f64::from(if is_centroid {
            share
        } else {
            (settings.threshold_w0 + gpu_core::math::ln(share)).max(0.0)
        });
        weight += (own * weight_scale) as i64;
        for (moment, coordinate) in moments.iter_mut().zip(position) {
            *moment += (own * f64::from(coordinate) * moment_scale) as i64;
        }
    }
    let weight = weight as f64 / weight_scale;
    let moments = moments.map(|moment| moment as f64 / moment_scale);
    let seed = rows().find(|&row| is_seed[row]).unwrap_or(leading);
    Measured {
        layer: hits.layer[seed],
        seed_detid: hits.id(seed),
        leading: leading as u32,
        z: hits.z.map_or(0.0, |z| z[leading]),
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

/// The exponent of a power of two above `size`.
fn bits_above(size: f32) -> i32 {
    (size.to_bits() >> 23) as i32 - 126
}

/// The factor that fits the sum of `cells` terms, each below `2^term_bits`, into 62 bits.
fn fixed_scale(cells: u32, term_bits: i32) -> f64 {
    power_of_two(30 + cells.leading_zeros() as i32 - term_bits)
}
