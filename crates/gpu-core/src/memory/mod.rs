//! The caching allocator, and the record of which streams use a block.

mod allocator;
mod bins;
mod lease;

pub(crate) use allocator::{Allocator, CacheMode};
pub(crate) use bins::FreeLists;
pub use bins::MemoryStats;
pub(crate) use lease::{Access, Lease};
