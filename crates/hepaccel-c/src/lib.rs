//! The C interface. `include/hepaccel.h` is generated from it, and `docs/c.md` is its manual.
//!
//! References stand for C's pointers wherever they can, so that only strings and arrays are
//! `unsafe`. For those, every function relies on the rules at the top of the header.

#![allow(
    clippy::missing_safety_doc,
    reason = "the header states the one contract"
)]

mod arguments;
mod columns;
mod hcal;
#[cfg(test)]
mod header;
mod hgcal;
mod itk;
mod plugin;
mod results;
mod splines;
mod status;
mod strips;

pub use itk::{
    HEPACCEL_FIND_SEEDS, HEPACCEL_MAKE_SEEDS, HEPACCEL_RUN_GBTS, HEPACCEL_SIL_LAYERS_EXPORT,
};
