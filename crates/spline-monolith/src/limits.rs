//! Sizes past which input is refused. Rows and responses are counted in 64 bits and have no limit.

pub(crate) const MAX_EVENTS: u64 = 1 << 28;
pub(crate) const MAX_DIALS: u64 = 1 << 20;
/// Events times dials, in per-dial mode.
pub(crate) const MAX_TABLE_WEIGHTS: u64 = 1 << 33;
pub(crate) const MAX_SIMULATED_KNOTS: u64 = 1 << 12;
pub(crate) const MAX_COLUMN_ROWS: u64 = u32::MAX as u64;
