//! Tables in files of typed columns: ROOT and Parquet.

mod cells;
mod input;
mod output;
mod parquet;
mod root;

use std::ops::Range;

pub(crate) use cells::Cells;
pub(crate) use input::Input;
pub(crate) use output::{Output, Sink};
pub(crate) use parquet::open as open_parquet;
pub(crate) use root::open as open_root;

use crate::{Result, Values};

/// A jagged ROOT tree has no lists of lists. It joins the lists of an entry's rows, and keeps their
/// lengths in a column with this ending.
const SIZE_SUFFIX: &str = "_size";

/// Under this name a file keeps how it was made.
const METADATA_KEY: &str = "hepaccel";

/// A column of a file.
pub(crate) struct Field {
    pub name: String,
    /// How many levels of lists an entry has, or the name of a type that cannot be read.
    pub depth: std::result::Result<usize, String>,
}

/// A file whose columns are stored in chunks: baskets, clusters or row groups.
pub(crate) trait Store: Send + Sync {
    fn fields(&self) -> Vec<Field>;

    /// The entries of each chunk, in order from 0.
    fn chunks(&self, field: usize) -> &[Range<u64>];

    fn open(&self, field: usize, chunk: usize) -> Result<Box<dyn Chunk>>;
}

pub(crate) trait Chunk: Send {
    /// A row for each of those entries, which count from the chunk's first and follow those read before.
    fn read(&mut self, entries: Range<usize>) -> Result<Values>;
}
