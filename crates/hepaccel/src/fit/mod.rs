//! Likelihoods, scans, best fits and posteriors, from a fit file. `docs/fit.md` describes it.

mod chain;
mod evaluate;
mod file;
mod input;
mod journal;
mod json;
mod minimize;
mod pictures;
mod sample;
mod samples;
mod scan;
pub(crate) mod simulated;

pub use evaluate::Evaluate;
pub use input::Input;
pub use minimize::Minimize;
pub use sample::Sample;
pub use scan::{Scan, ScanAxis};
pub use spline_fit::infer::{Method, MinimizeSettings, SamplerSettings};

pub use crate::splines::Point;
