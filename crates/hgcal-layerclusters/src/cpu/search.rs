//! The two neighbour searches. Each lane is a hit, and all lanes meet the same candidates in turn,
//! so the inner loops have no branch and no gather.

use std::ops::Range;

use fearless_simd::prelude::*;
use fearless_simd::{Level, dispatch, f32x8, f64x4, i32x8};
use rayon::prelude::*;

use super::exact_sum::ExactSum;
use super::grid::{Grid, LANES};
use crate::settings::Rules;

/// Points that one thread takes at a time, which lets a single large layer use every core.
const CHUNK: usize = 512 * LANES;
/// An `f64` sum of `f32` terms is exact while it stays below this multiple of the smallest term.
const EXACT_RANGE: f64 = (1 << 28) as f64;

/// The squared distance. On a regular grid its last bit picks the nearest higher hit.
pub(super) fn distance2(dx: f32, dy: f32) -> f32 {
    dx.mul_add(dx, dy * dy)
}

/// The positions of `LANES` consecutive points.
struct Lanes<S: Simd> {
    x: f32x8<S>,
    y: f32x8<S>,
}

impl<S: Simd> Lanes<S> {
    #[inline(always)]
    fn new(simd: S, grid: &Grid, first: usize) -> Self {
        Self {
            x: f32x8::from_slice(simd, &grid.x[first..first + LANES]),
            y: f32x8::from_slice(simd, &grid.y[first..first + LANES]),
        }
    }

    #[inline(always)]
    fn distance2(&self, x: f32, y: f32) -> f32x8<S> {
        let (dx, dy) = (self.x - x, self.y - y);
        dx.mul_add_precise(dx, dy * dy)
    }
}

/// The density of each point.
pub(super) fn densities(grid: &Grid, rules: &Rules) -> Vec<f32> {
    // Sizes order as their bits do. Subtracting 1 moves zeros, which round nothing, to the end.
    let sizes = || grid.energy.iter().map(|energy| energy.abs().to_bits());
    let largest = f32::from_bits(sizes().fold(0, u32::max));
    let smallest = sizes()
        .map(|bits| bits.wrapping_sub(1))
        .fold(f32::MAX.to_bits(), u32::min);
    let exact_terms = EXACT_RANGE * f64::from(f32::from_bits(smallest)) / f64::from(largest);

    let mut rho = vec![0.0; grid.x.len()];
    rho.par_chunks_mut(CHUNK)
        .enumerate()
        .for_each(|(chunk, rho)| {
            dispatch!(Level::new(), simd => {
                fill_densities(simd, grid, rules, exact_terms, chunk * CHUNK, rho);
            });
        });
    rho
}

#[inline(always)]
fn fill_densities<S: Simd>(
    simd: S,
    grid: &Grid,
    rules: &Rules,
    exact_terms: f64,
    start: usize,
    rho: &mut [f32],
) {
    let mut ranges = Vec::new();
    for (first, rho) in (start..).step_by(LANES).zip(rho.chunks_exact_mut(LANES)) {
        grid.candidates(first, 1, &mut ranges);
        let lanes = Lanes::new(simd, grid, first);
        let own = f32x8::from_slice(simd, &grid.energy[first..first + LANES]);
        let n_terms = 1 + ranges.iter().map(Range::len).sum::<usize>();
        let neighbours = if n_terms as f64 <= exact_terms {
            // Each lane meets itself among the candidates.
            let (own_low, own_high) = own.widen();
            let (mut low, mut high) = (f64x4::splat(simd, 0.0), f64x4::splat(simd, 0.0));
            for (x, y, energy) in ranges.iter().map(|range| columns(grid, range)) {
                for ((&x, &y), &energy) in x.iter().zip(y).zip(energy) {
                    let near = lanes.distance2(x, y).simd_le(rules.neighbour_d2);
                    let terms = near.select(f32x8::splat(simd, energy), f32x8::splat(simd, 0.0));
                    let (terms_low, terms_high) = terms.widen();
                    (low, high) = (low + terms_low, high + terms_high);
                }
            }
            (low - own_low).narrow(high - own_high)
        } else {
            let mut sums = [ExactSum::default(); LANES];
            for point in ranges.iter().cloned().flatten() {
                let d2 = lanes.distance2(grid.x[point], grid.y[point]);
                let mut near = d2.simd_le(rules.neighbour_d2).to_bitmask();
                while near != 0 {
                    sums[near.trailing_zeros() as usize].add(grid.energy[point]);
                    near &= near - 1;
                }
            }
            f32x8::from_fn(simd, |lane| {
                sums[lane].add(-own[lane]);
                sums[lane].round()
            })
        };
        (own + neighbours * rules.settings.neighbour_factor).store_slice(rho);
    }
}

#[inline(always)]
fn columns<'a>(grid: &'a Grid, range: &Range<usize>) -> (&'a [f32], &'a [f32], &'a [f32]) {
    (
        &grid.x[range.clone()],
        &grid.y[range.clone()],
        &grid.energy[range.clone()],
    )
}

/// The row of each point's nearest higher hit within reach (or -1), and its squared distance.
pub(super) fn nearest_higher(grid: &Grid, rho: &[f32], rules: &Rules) -> (Vec<i32>, Vec<f32>) {
    let (mut rows, mut d2) = (vec![0; rho.len()], vec![0.0; rho.len()]);
    let chunks = rows.par_chunks_mut(CHUNK).zip(d2.par_chunks_mut(CHUNK));
    chunks.enumerate().for_each(|(chunk, (rows, d2))| {
        dispatch!(Level::new(), simd => {
            fill_nearest(simd, grid, rho, rules, chunk * CHUNK, rows, d2);
        });
    });
    (rows, d2)
}

#[inline(always)]
fn fill_nearest<S: Simd>(
    simd: S,
    grid: &Grid,
    rho: &[f32],
    rules: &Rules,
    start: usize,
    rows: &mut [i32],
    distances: &mut [f32],
) {
    let cells_to_reach = (rules.reach_d2().sqrt() / rules.cell_size).ceil() as usize;
    let mut ranges = Vec::new();
    let blocks = rows
        .chunks_exact_mut(LANES)
        .zip(distances.chunks_exact_mut(LANES));
    for (first, (rows, distances)) in (start..).step_by(LANES).zip(blocks) {
        let lanes = Lanes::new(simd, grid, first);
        let own_rho = f32x8::from_slice(simd, &rho[first..first + LANES]);
        let own_row = i32x8::from_slice(simd, &grid.row[first..first + LANES]);
        let mut best_d2 = f32x8::splat(simd, rules.reach_d2());
        let mut best_rho = f32x8::splat(simd, f32::NEG_INFINITY);
        let mut best_row = i32x8::splat(simd, -1);
        let mut cells = 1;
        loop {
            grid.candidates(first, cells, &mut ranges);
            for range in &ranges {
                let (x, y, _) = columns(grid, range);
                let keys = rho[range.clone()].iter().zip(&grid.row[range.clone()]);
                for ((&x, &y), (&rho, &row)) in x.iter().zip(y).zip(keys) {
                    let d2 = lanes.distance2(x, y);
                    let (rho, row) = (f32x8::splat(simd, rho), i32x8::splat(simd, row));
                    let higher =
                        rho.simd_gt(own_rho) | (rho.simd_eq(own_rho) & row.simd_gt(own_row));
                    let wins_tie =
                        rho.simd_gt(best_rho) | (rho.simd_eq(best_rho) & row.simd_gt(best_row));
                    let better = higher & (d2.simd_lt(best_d2) | (d2.simd_eq(best_d2) & wins_tie));
                    best_d2 = better.select(d2, best_d2);
                    best_rho = better.select(rho, best_rho);
                    best_row = better.select(row, best_row);
                }
            }
            let covered = cells as f32 * rules.cell_size;
            if cells >= cells_to_reach || best_d2.simd_le(covered * covered).all_true() {
                break;
            }
            cells = cells_to_reach.min(2 * cells);
        }
        best_row.store_slice(rows);
        best_d2.store_slice(distances);
    }
}
