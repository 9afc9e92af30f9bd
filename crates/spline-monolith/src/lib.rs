#![doc = include_str!("../README.md")]

mod arena;
mod builder;
mod columns;
mod cpu;
mod cuda;
mod dial;
mod error;
mod flat;
pub mod format;
mod gather;
#[doc(hidden)]
pub mod internals;
mod interpolation;
mod limits;
mod monolith;
mod reweighter;
mod settings;
pub mod simulate;
mod step;
mod tile;

#[allow(unused_parens)]
mod kernels {
    gpu_core::include_kernels!();
}

pub use builder::Builder;
pub use columns::KnotColumns;
pub use dial::{Dial, Dials};
pub use error::{Error, Result};
pub use flat::FlatArrays;
pub use gpu_core::Backend;
pub use interpolation::{Interpolation, Row};
pub use monolith::{LeftOut, Monolith};
pub use reweighter::{Reweighter, Weights};
pub use settings::Settings;
