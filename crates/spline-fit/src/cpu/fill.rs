use bytemuck::Zeroable;
use fearless_simd::{Level, dispatch};
use spline_monolith::internals::{self, Step, TILE_EVENTS};

use super::Scales;
use crate::kernels::Oddities;
use crate::model::{GROUP, Storage, TILE_GROUPS};
use crate::spans::fold_halves;

/// What each group of a tile adds to its bin.
#[derive(Zeroable)]
pub(super) struct TileSums {
    pub mc: [f64; TILE_GROUPS],
    pub w2: [f64; TILE_GROUPS],
    pub oddities: Oddities,
}

/// A tile's sums at one point, and the product of each of its events' responses.
pub(super) fn fill(
    model: &Storage,
    tile: usize,
    steps: &[Step],
    scales: &Scales,
) -> (TileSums, [f32; TILE_EVENTS]) {
    let products = internals::tile_products(&model.monolith, tile, steps);
    let groups = tile * TILE_GROUPS..model.group_bins.len();
    let sums = dispatch!(Level::new(), _simd => sum_groups(groups, &products, scales));
    (sums, products)
}

#[inline(always)]
fn sum_groups(
    groups: std::ops::Range<usize>,
    products: &[f32; TILE_EVENTS],
    scales: &Scales,
) -> TileSums {
    let mut sums = TileSums::zeroed();
    for (group, products) in groups.zip(products.as_chunks::<GROUP>().0) {
        let (mut weights, mut squares) = (scales.of_group(group), [0.0; GROUP]);
        let mut is_plain = true;
        for (weight, &product) in weights.iter_mut().zip(products) {
            *weight *= f64::from(product);
            is_plain &= (*weight >= 0.0) & (*weight < f64::INFINITY);
        }
        if !is_plain {
            for weight in &mut weights {
                sums.oddities.negative += u32::from(weight.is_finite() && *weight < 0.0);
                sums.oddities.non_finite += u32::from(!weight.is_finite());
                *weight = if scales.is_filled(*weight) {
                    *weight
                } else {
                    0.0
                };
            }
        }
        for (square, weight) in squares.iter_mut().zip(weights) {
            *square = weight * weight;
        }
        sums.mc[group % TILE_GROUPS] = fold_halves(weights);
        sums.w2[group % TILE_GROUPS] = fold_halves(squares);
    }
    sums
}
