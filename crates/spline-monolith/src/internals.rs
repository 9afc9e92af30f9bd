//! What spline-fit and hepaccel build on. It is no part of the public API, and may change in any release.

pub use crate::cpu::{Stretch, prefetch_stretch, stretches, tile_products};
pub use crate::cuda::{DeviceMonolith, StepCarrier};
pub use crate::dial::check_dials;
pub use crate::format::systematics::{
    Names, ParameterValues, SplineInformation, SystematicsFile, parameter_type,
};
pub use crate::format::yaml::{Number, check_spelling, read_yaml, yaml_message};
pub use crate::gather::{LEFT_OUT, Source, gather};
pub use crate::interpolation::Interpolator;
pub use crate::kernels::Step;
pub use crate::step::step;
pub use crate::tile::TILE_EVENTS;
use crate::{Monolith, Row};

/// The dial of each run of a tile, in the order of the product.
pub fn run_dials(monolith: &Monolith, tile: usize) -> impl Iterator<Item = usize> {
    monolith.0.tiles[tile]
        .runs
        .iter()
        .map(|run| run.dial as usize)
}

/// The number of responses in each of those runs.
pub fn run_lengths(monolith: &Monolith, tile: usize) -> impl Iterator<Item = usize> {
    (monolith.0.tiles[tile].runs.iter()).map(|run| run.n_responses as usize)
}

/// All that a tile stores: its runs as bytes, its responses' events, and their rows.
pub fn tile_contents(monolith: &Monolith, tile: usize) -> (&[u8], &[u16], &[Row]) {
    let tile = &monolith.0.tiles[tile];
    (bytemuck::cast_slice(&tile.runs), &tile.events, &tile.rows)
}
