//! The second pass of a gradient. The twins are `pulls.cu` and `slopes.cu` in `kernels/fit`.

use fearless_simd::{Level, dispatch};
use rayon::prelude::*;
use spline_monolith::Row;
use spline_monolith::internals::{self, Step, TILE_EVENTS};

use super::{Scales, task_length};
use crate::engine::Point;
use crate::kernels::Bin;
use crate::model::{GROUP, Storage, TILE_GROUPS};
use crate::spans::fold_halves;

/// Responses that are evaluated together, while as many of the next run are fetched.
const BLOCK: usize = 64;

/// What one tile adds to the statistic's derivatives.
#[derive(Default)]
pub(super) struct TileSlopes {
    /// For each run and group, by the run's dial.
    parts: Vec<[f32; TILE_GROUPS]>,
    /// For each event, by the factor of its class. Empty if there are no classes.
    events: Vec<f64>,
}

/// The statistic's derivatives by each dial and each knob. `tiles` is room that is used again.
pub(super) fn slopes(
    model: &Storage,
    point: &Point,
    scales: &Scales,
    products: &[[f32; TILE_EVENTS]],
    bins: &[Bin],
    tiles: &mut Vec<TileSlopes>,
) -> (Vec<f64>, Vec<f64>) {
    let cost = 2 * (model.n_responses + model.bases.len());
    tiles.resize_with(products.len(), TileSlopes::default);
    (tiles.par_iter_mut().zip(products).enumerate())
        .with_min_len(task_length(products.len(), cost))
        .for_each(|(tile, (slopes, products))| {
            dispatch!(Level::new(), _simd => backward(model, tile, &point.dials, scales, products, bins, slopes));
        });

    let layout = model.slope_layout();
    let by_dial = layout.dial_spans.sum_pieces(|place| {
        let [tile, run] = layout.placed_runs[place];
        &tiles[tile as usize].parts[run as usize]
    });
    let mut by_event = vec![0.0; layout.event_places.len()];
    for (&slope, &place) in tiles
        .iter()
        .flat_map(|tile| &tile.events)
        .zip(&layout.event_places)
    {
        by_event[place as usize] = slope;
    }
    let by_factor = layout.class_spans.sum(&by_event);
    let by_curve = (model.classes).curve_slopes(&by_factor, &point.knobs, &layout.curve_places);
    (by_dial, layout.knob_spans.sum(&by_curve))
}

#[inline(always)]
fn backward(
    model: &Storage,
    tile: usize,
    steps: &[Step],
    scales: &Scales,
    products: &[f32; TILE_EVENTS],
    bins: &[Bin],
    TileSlopes { parts, events }: &mut TileSlopes,
) {
    parts.clear();
    events.clear();
    // The derivative by the logarithm of an event's weight or, where a response is 0, by that.
    let mut pulls = [0.0_f32; TILE_EVENTS];
    // An event that is not filled may have responses that are not finite, and must add nothing.
    let mut is_zero = [false; TILE_EVENTS];
    let beside_zero = (products.contains(&0.0)).then(|| products_beside_zero(model, tile, steps));
    let nonzero = |event: usize| match &beside_zero {
        Some(others) if products[event] == 0.0 => others[event],
        _ => products[event],
    };
    for (group, &bin) in
        (model.group_bins.iter().enumerate().skip(tile * TILE_GROUPS)).take(TILE_GROUPS)
    {
        let (bin, mut by_factor) = (bins[bin as usize], [0.0; GROUP]);
        let bases = &scales.bases.as_chunks::<GROUP>().0[group];
        for (lane, scale) in scales.of_group(group).into_iter().enumerate() {
            let event = group % TILE_GROUPS * GROUP + lane;
            let product = f64::from(products[event]);
            let weight = scale * product;
            let by_weight = bin.by_mc + 2.0 * weight * bin.by_w2;
            is_zero[event] = !scales.is_filled(weight) | (product == 0.0);
            if scales.is_filled(weight) {
                by_factor[lane] = by_weight * bases[lane] * product;
                pulls[event] = finite((by_weight * scale * f64::from(nonzero(event))) as f32);
            }
        }
        if scales.classes.is_some() {
            events.extend(by_factor);
        }
    }

    let any_zero = is_zero.contains(&true);
    let mut sheet = Sheet::default();
    let mut stretches = internals::stretches(&model.monolith, tile, steps).peekable();
    while let Some(stretch) = stretches.next() {
        let next = stretches.peek().copied().unwrap_or_default();
        let offset = steps[stretch.dial].offset;
        let blocks = stretch.rows.chunks(BLOCK).zip(stretch.events.chunks(BLOCK));
        for (block, (rows, events)) in blocks.enumerate() {
            internals::prefetch_stretch(&next, block * BLOCK, BLOCK);
            let (mut inverses, mut gradients) = ([0.0; BLOCK], [0.0; BLOCK]);
            for ((inverse, gradient), &row) in inverses.iter_mut().zip(&mut gradients).zip(rows) {
                *inverse = 1.0 / cubic(row, offset);
                *gradient = (3.0 * row[3])
                    .mul_add(offset, 2.0 * row[2])
                    .mul_add(offset, row[1]);
            }
            for (((&event, inverse), gradient), &row) in
                events.iter().zip(inverses).zip(gradients).zip(rows)
            {
                // The remainder changes nothing, but spares a bounds check.
                let event = usize::from(event) % TILE_EVENTS;
                let slope = pulls[event] * gradient;
                *sheet.slope_of(event) = match any_zero && is_zero[event] {
                    false => slope * inverse,
                    true if cubic(row, offset) == 0.0 => slope,
                    true => 0.0,
                };
            }
        }
        parts.push(sheet.sum_groups());
        sheet.wipe(stretch.events);
    }
}

/// The slopes of one run, by lane and then group, so that all groups are summed side by side.
#[derive(Default)]
#[repr(align(64))]
struct Sheet([[f32; TILE_GROUPS]; GROUP]);

impl Sheet {
    #[inline(always)]
    fn slope_of(&mut self, event: usize) -> &mut f32 {
        &mut self.0[event % GROUP][event / GROUP % TILE_GROUPS]
    }

    #[inline(always)]
    fn sum_groups(&self) -> [f32; TILE_GROUPS] {
        let mut sums = [0.0; TILE_GROUPS];
        for (group, sum) in sums.iter_mut().enumerate() {
            let mut slopes = [0.0; GROUP];
            for (slope, lane) in slopes.iter_mut().zip(&self.0) {
                *slope = lane[group];
            }
            *sum = fold_halves(slopes);
        }
        sums
    }

    /// Leaves zeros, where only these events had slopes.
    #[inline(always)]
    fn wipe(&mut self, events: &[u16]) {
        if events.len() > BLOCK {
            *self = Self::default();
        } else {
            events
                .iter()
                .for_each(|&event| *self.slope_of(event.into()) = 0.0);
        }
    }
}

#[inline(always)]
fn cubic([y, b, c, d]: Row, offset: f32) -> f32 {
    d.mul_add(offset, c).mul_add(offset, b).mul_add(offset, y)
}

/// As the kernel's `fmaxf(fminf(…))`, so that a flat response adds exactly 0.
#[inline(always)]
fn finite(pull: f32) -> f32 {
    if pull < f32::MAX {
        pull.max(f32::MIN)
    } else {
        f32::MAX
    }
}

/// For each event, the product of its other responses if exactly one is 0, and otherwise 0.
#[inline(always)]
fn products_beside_zero(model: &Storage, tile: usize, steps: &[Step]) -> [f32; TILE_EVENTS] {
    let (mut others, mut n_zeros) = ([1.0_f32; TILE_EVENTS], [0_u32; TILE_EVENTS]);
    for stretch in internals::stretches(&model.monolith, tile, steps) {
        for (&event, &row) in stretch.events.iter().zip(stretch.rows) {
            match cubic(row, steps[stretch.dial].offset) {
                0.0 => n_zeros[usize::from(event)] += 1,
                response => others[usize::from(event)] *= response,
            }
        }
    }
    std::array::from_fn(|event| {
        if n_zeros[event] == 1 {
            others[event]
        } else {
            0.0
        }
    })
}
