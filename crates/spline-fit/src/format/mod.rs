//! MaCh3's files: systematics and modes in YAML, and binned splines in ROOT.

mod binned;
mod modes;
mod systematics;

pub use binned::read_binned_splines;
pub use modes::read_modes;
pub use systematics::read_systematics;
