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
    let tiles = weights.par_chunks_mut(TILE_EVENTS).enumerate();
    tiles.for_each(|(tile, weights)| {
        for (weight, &product) in weights
            .iter_mut()
            .zip(&tile_products(monolith, tile, steps))
        {
            *weight = canonical(product);
        }
    });
}

/// The product of each of a tile's events, and ones after its last.
pub fn tile_products(monolith: &Monolith, tile: usize, steps: &[Step]) -> [f32; TILE_EVENTS] {
    let mut products = [1.0_f32; TILE_EVENTS];
    // The remainder changes nothing, but spares a bounds check.
    let multiply = |event: usize, _, response| products[event % TILE_EVENTS] *= response;
    dispatch!(Level::new(), simd => evaluate(simd, monolith, tile, steps, multiply));
    products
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
pub struct Stretch<'a> {
    /// The run's dial.
    pub dial: usize,
    /// Each response's event, counted from the tile's first.
    pub events: &'a [u16],
    /// Each response's row in the step's segment.
    pub rows: &'a [Row],
}

/// What a step reads of a tile, in the product's order.
#[inline]
pub fn stretches<'a>(
    monolith: &'a Monolith,
    tile: usize,
    steps: &'a [Step],
) -> impl Iterator<Item = Stretch<'a>> {
    monolith.0.tiles[tile]
        .runs(monolith.axes())
        .map(|run| Stretch {
            dial: run.dial,
            events: run.events,
            rows: run.segment(steps[run.dial].segment as usize),
        })
}

/// Starts fetching a stretch's responses from `first` on, as many as `count`.
#[inline(always)]
pub fn prefetch_stretch(stretch: &Stretch, first: usize, count: usize) {
    if first < stretch.rows.len() + ROWS_PER_CACHE_LINE {
        for row in (first..first + count).step_by(ROWS_PER_CACHE_LINE) {
            prefetch(stretch.rows.as_ptr().wrapping_add(row));
        }
        prefetch(stretch.events.as_ptr().wrapping_add(first));
    }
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
    let next_tile = stretches(monolith, (tile + 1) % monolith.0.tiles.len(), steps).next();
    let mut stretches = stretches(monolith, tile, steps).peekable();
    while let Some(Stretch { dial, events, rows }) = stretches.next() {
        // The processor cannot foresee the jump to the next stretch, so it is fetched alongside.
        let next = stretches.peek().copied().or(next_tile).unwrap_or_default();
        let offset = steps[dial].offset;
        let (row_blocks, last_rows) = rows.as_chunks::<LANES>();
        let (event_blocks, last_events) = events.as_chunks::<LANES>();
        let mut done = 0;
        for (rows, events) in row_blocks.iter().zip(event_blocks) {
            prefetch_stretch(&next, done, LANES);
            done += LANES;
            for (&event, response) in events.iter().zip(cubics(simd, rows, offset)) {
                take(event.into(), dial, response);
            }
        }
        let n_left = (next.rows.len() + ROWS_PER_CACHE_LINE - 1).saturating_sub(done);
        prefetch_stretch(&next, done, n_left);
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
