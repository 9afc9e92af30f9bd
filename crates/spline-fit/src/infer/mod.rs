//! What stands on a [`Likelihood`](crate::Likelihood): scans, the minimiser and the samplers.
//!
//! All arithmetic here is IEEE's or the `libm` crate's, in a fixed order, so a result has the same
//! bits on every machine and back end.

mod checkpoint;
mod descent;
mod diagnostics;
mod matrix;
mod metropolis;
mod minimize;
mod nuts;
mod random;
mod sampler;
mod scan;
mod settings;
mod shape;
mod space;
mod step_size;
mod walker;

pub use checkpoint::Checkpoint;
pub use diagnostics::{Diagnostics, Marginal};
pub use minimize::{Minimum, minimize};
pub use sampler::{Draw, Sampler};
pub use scan::{Scan, ScanPoint};
pub use settings::{Method, MinimizeSettings, SamplerSettings};
