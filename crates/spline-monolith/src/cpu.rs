//! Evaluation on the host: tiles in parallel, sixteen responses at a time.

use fearless_simd::prelude::*;
use fearless_simd::{Level, dispatch, f32x16};
use rayon::prelude::*;

use crate::interpolation::Row;
use crate::kernels::Step;
use crate::monolith::Monolith;
use crate::tile::{Axes, TILE_EVENTS, Tile};

const LANES: usize = 16;
const ROWS_PER_CACHE_LINE: usize = 4;

/// Writes each event's product.
pub(crate) fn total_weights(monolith: &Monolith, steps: &[Step], weights: &mut [f32]) {
    let level = Level::new();
    weights.par_chunks_mut(TILE_EVENTS).zip(&monolith.0.tiles).for_each(|(weights, tile)| {
        let mut products = [1.0_f32; TILE_EVENTS];
        dispatch!(level, simd => evaluate(simd, tile, monolith.axes(), steps, |event, _, response| {
            // The remainder changes nothing, but spares a bounds check.
            products[event % TILE_EVENTS] *= response;
        }));
        for (weight, product) in weights.iter_mut().zip(products) {
            *weight = gpu_core::math::canonical(product);
        }
    });
}

/// Writes each response into a table with a row per event, and leaves the other cells alone.
pub(crate) fn dial_weights(monolith: &Monolith, steps: &[Step], table: &mut [f32]) {
    let level = Level::new();
    let n_dials = steps.len();
    table.par_chunks_mut(TILE_EVENTS * n_dials).zip(&monolith.0.tiles).for_each(|(table, tile)| {
        dispatch!(level, simd => evaluate(simd, tile, monolith.axes(), steps, |event, dial, response| {
            table[event * n_dials + dial] = gpu_core::math::canonical(response);
        }));
    });
}

/// Hands `take` the event, dial and value of each of a tile's responses, in the product's order.
#[inline(always)]
fn evaluate<S: Simd>(
    simd: S,
    tile: &Tile,
    axes: &Axes,
    steps: &[Step],
    mut take: impl FnMut(usize, usize, f32),
) {
    let mut runs = tile
        .runs(axes)
        .map(|run| (run.segment(steps[run.dial].segment as usize), run))
        .peekable();
    while let Some((rows, run)) = runs.next() {
        let offset = steps[run.dial].offset;
        // The processor cannot foresee the jump to the next run's segment.
        let next_rows = runs.peek().map_or(rows, |(rows, _)| *rows).as_ptr();
        let (row_blocks, last_rows) = rows.as_chunks::<LANES>();
        let (event_blocks, last_events) = run.events.as_chunks::<LANES>();
        for (block, (rows, events)) in row_blocks.iter().zip(event_blocks).enumerate() {
            for row in (0..LANES).step_by(ROWS_PER_CACHE_LINE) {
                prefetch(next_rows.wrapping_add(block * LANES + row));
            }
            for (&event, response) in events.iter().zip(cubics(simd, rows, offset)) {
                take(event.into(), run.dial, response);
            }
        }
        for (&event, &[y, b, c, d]) in last_events.iter().zip(last_rows) {
            take(
                event.into(),
                run.dial,
                d.mul_add(offset, c).mul_add(offset, b).mul_add(offset, y),
            );
        }
    }
}

#[inline(always)]
fn cubics<S: Simd>(simd: S, rows: &[Row; LANES], offset: f32) -> [f32; LANES] {
    let terms = rows.as_flattened();
    let quarter = |index: usize| f32x16::from_slice(simd, &terms[index * LANES..][..LANES]);
    let (low_yc, low_bd) = quarter(0).deinterleave(quarter(1));
    let (high_yc, high_bd) = quarter(2).deinterleave(quarter(3));
    let (y, c) = low_yc.deinterleave(high_yc);
    let (b, d) = low_bd.deinterleave(high_bd);
    d.mul_add_precise(offset, c)
        .mul_add_precise(offset, b)
        .mul_add_precise(offset, y)
        .into()
}

#[inline(always)]
fn prefetch(row: *const Row) {
    #[cfg(target_arch = "x86_64")]
    // SAFETY: every x86-64 processor has SSE, and a prefetch is harmless at any address.
    unsafe {
        std::arch::x86_64::_mm_prefetch::<{ std::arch::x86_64::_MM_HINT_T1 }>(row.cast());
    }
    #[cfg(not(target_arch = "x86_64"))]
    let _ = row;
}
