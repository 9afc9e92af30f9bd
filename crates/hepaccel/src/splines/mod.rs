//! Event weights from response splines.

mod input;
mod pack;
mod reweight;

pub use input::Input;
pub(crate) use input::open_root;
pub use pack::Pack;
pub use reweight::{Point, Reweight};
pub use spline_monolith::{Interpolation, Settings};
