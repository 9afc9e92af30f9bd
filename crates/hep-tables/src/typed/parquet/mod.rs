//! Tables in Parquet files.

mod footer;
mod guard;
mod read;
mod write;

pub(crate) use read::open;
pub(crate) use write::Sink;
