//! The search for each point's nearest higher one.

use fearless_simd::prelude::*;
use fearless_simd::{Level, dispatch, f32x8, i32x8};
use rayon::prelude::*;

use super::grid::{Grid, LANES};
use super::lanes::{CHUNK, Lanes};

/// The row of each point's nearest higher hit within reach (or -1), and its squared distance.
pub(super) fn nearest_higher(grid: &Grid, rho: &[f32]) -> (Vec<i32>, Vec<f32>) {
    let (mut rows, mut d2) = (vec![0; rho.len()], vec![0.0; rho.len()]);
    let chunks = rows.par_chunks_mut(CHUNK).zip(d2.par_chunks_mut(CHUNK));
    chunks.enumerate().for_each(|(chunk, (rows, d2))| {
        dispatch!(Level::new(), simd => {
            if grid.plane.period.is_some() {
                fill_nearest::<_, true>(simd, grid, rho, chunk * CHUNK, rows, d2);
            } else {
                fill_nearest::<_, false>(simd, grid, rho, chunk * CHUNK, rows, d2);
            }
        });
    });
    (rows, d2)
}

#[inline(always)]
fn fill_nearest<S: Simd, const PERIODIC: bool>(
    simd: S,
    grid: &Grid,
    rho: &[f32],
    start: usize,
    rows: &mut [i32],
    distances: &mut [f32],
) {
    let (reach_d2, cell_size) = (grid.plane.reach_d2(), grid.plane.cell_size);
    let cells_to_reach = (reach_d2.sqrt() / cell_size).ceil() as usize;
    let mut ranges = Vec::new();
    let blocks = rows
        .chunks_exact_mut(LANES)
        .zip(distances.chunks_exact_mut(LANES));
    for (first, (rows, distances)) in (start..).step_by(LANES).zip(blocks) {
        let lanes = Lanes::<S, PERIODIC>::new(simd, grid, first);
        let own_rho = f32x8::from_slice(simd, &rho[first..first + LANES]);
        let own_row = i32x8::from_slice(simd, &grid.row[first..first + LANES]);
        let mut best_d2 = f32x8::splat(simd, reach_d2);
        let mut best_rho = f32x8::splat(simd, f32::NEG_INFINITY);
        let mut best_row = i32x8::splat(simd, -1);
        let mut cells = 1;
        loop {
            let is_all = grid.candidates(first, cells, &mut ranges);
            for range in &ranges {
                let places = grid.u[range.clone()].iter().zip(&grid.v[range.clone()]);
                let keys = rho[range.clone()].iter().zip(&grid.row[range.clone()]);
                for ((&u, &v), (&rho, &row)) in places.zip(keys) {
                    let d2 = lanes.distance2(u, v);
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
            let covered = cells as f32 * cell_size;
            if is_all || cells >= cells_to_reach || best_d2.simd_le(covered * covered).all_true() {
                break;
            }
            cells = cells_to_reach.min(2 * cells);
        }
        best_row.store_slice(rows);
        best_d2.store_slice(distances);
    }
}
