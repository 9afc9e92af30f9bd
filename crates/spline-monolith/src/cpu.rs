//! Evaluation on the host: tiles in parallel, sixteen responses at a time.

use fearless_simd::prelude::*;
use fearless_simd::{Level, dispatch, f32x16};
use gpu_core::math::canonical;
use rayon::prelude::*;

use crate::interpolation::Row;
use crate::kernels::Step;
use crate::monolith::Monolith;
use crate::tile::TILE_EVENTS;

const LANES: usize = 16;
const ROWS_PER_CACHE_LINE: usize = 4;

/// Writes each event's product.
pub(crate) fn total_weights(monolith: &Monolith, steps: &[Step], weights: &mut [f32]) {
    let level = Level::new();
    let tiles = weights.par_chunks_mut(TILE_EVENTS).enumerate();
    tiles.for_each(|(tile, weights)| {
        let mut products = [1.0_f32; TILE_EVENTS];
        // The remainder changes nothing, but spares a bounds check.
        let multiply = |event: usize, _, response| products[event % TILE_EVENTS] *= response;
        dispatch!(level, simd => evaluate(simd, monolith, tile, steps, multiply));
        for (weight, product) in weights.iter_mut().zip(products) {
            *weight = canonical(product);
        }
    });
}

/// Writes each response into a table with a row per event, and leaves the other cells alone.
pub(crate) fn dial_weights(monolith: &Monolith, steps: &[Step], table: &mut [f32]) {
    let (level, n_dials) = (Level::new(), steps.len());
    let tiles = table.par_chunks_mut(TILE_EVENTS * n_dials).enumerate();
    tiles.for_each(|(tile, table)| {
        let store = |event: usize, dial: usize, response| {
            table[event * n_dials + dial] = canonical(response);
        };
        dispatch!(level, simd => evaluate(simd, monolith, tile, steps, store));
    });
}

/// What a step reads of one run.
#[derive(Clone, Copy, Default)]
struct Stretch<'a> {
    dial: usize,
    events: &'a [u16],
    rows: &'a [Row],
}

/// Hands `take` the event, dial and value of each of a tile's responses, in the product's order.
#[inline(always)]
fn evaluate<S: Simd>(
    simd: S,
    monolith: &Monolith,
    tile: usize,
    steps: &[Step],
    mut take: impl FnMut(usize, usize, f32),
) {
    let tiles = &monolith.0.tiles;
    let stretches = |tile: usize| {
        tiles[tile].runs(monolith.axes()).map(|run| Stretch {
            dial: run.dial,
            events: run.events,
            rows: run.segment(steps[run.dial].segment as usize),
        })
    };
    let next_tile = stretches((tile + 1) % tiles.len()).next();
    let mut stretches = stretches(tile).peekable();
    while let Some(Stretch { dial, events, rows }) = stretches.next() {
        // The processor cannot foresee the jump to the next stretch, so it is fetched alongside.
        let next = stretches.peek().copied().or(next_tile).unwrap_or_default();
        let prefetch_rows = |start, end| {
            for row in (start..end).step_by(ROWS_PER_CACHE_LINE) {
                prefetch(next.rows.as_ptr().wrapping_add(row));
            }
        };
        let offset = steps[dial].offset;
        let (row_blocks, last_rows) = rows.as_chunks::<LANES>();
        let (event_blocks, last_events) = events.as_chunks::<LANES>();
        let mut done = 0;
        for (rows, events) in row_blocks.iter().zip(event_blocks) {
            if done < next.rows.len() + ROWS_PER_CACHE_LINE {
                prefetch_rows(done, done + LANES);
                prefetch(next.events.as_ptr().wrapping_add(done));
            }
            done += LANES;
            for (&event, response) in events.iter().zip(cubics(simd, rows, offset)) {
                take(event.into(), dial, response);
            }
        }
        prefetch_rows(done, next.rows.len() + ROWS_PER_CACHE_LINE - 1);
        for (&event, &[y, b, c, d]) in last_events.iter().zip(last_rows) {
            let response = d.mul_add(offset, c).mul_add(offset, b).mul_add(offset, y);
            take(event.into(), dial, response);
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
fn prefetch<T>(address: *const T) {
    #[cfg(target_arch = "x86_64")]
    // SAFETY: every x86-64 processor has SSE, and a prefetch is harmless at any address.
    unsafe {
        std::arch::x86_64::_mm_prefetch::<{ std::arch::x86_64::_MM_HINT_T1 }>(address.cast());
    }
    #[cfg(not(target_arch = "x86_64"))]
    let _ = address;
}
