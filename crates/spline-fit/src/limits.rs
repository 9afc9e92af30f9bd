//! Sizes past which input is refused.

pub(crate) const MAX_PARAMETERS: usize = 1 << 16;
/// In one block of the covariance.
pub(crate) const MAX_CORRELATED: usize = 1 << 12;
/// In all samples together.
pub(crate) const MAX_BINS: usize = 1 << 22;
/// In one input, and selected in all of them once each bin is padded to whole groups.
pub(crate) const MAX_EVENTS: usize = 1 << 28;
/// Norms and binned splines summed over the classes, and the segments of those splines.
pub(crate) const MAX_CURVES: usize = 1 << 30;
/// Pairs of a tile and a dial that some of its events respond to.
pub(crate) const MAX_RUNS: usize = u32::MAX as usize;
/// The data in one bin.
pub(crate) const MAX_COUNT: f64 = 1e18;
