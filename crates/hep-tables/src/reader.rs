//! Reads a table's rows in order, whatever its format.

use std::collections::VecDeque;
use std::path::Path;
use std::sync::Arc;

use crate::block::Block;
use crate::file::{extension, file_of};
use crate::names::Source;
use crate::{Error, Position, Renames, Result, Rows, Schema, csv, typed};

/// The rows that are held at once may take this much memory, and [`MAX_RATIO`] times the file's size.
const ALWAYS_ALLOWED_BYTES: u64 = 128 << 20;
const MAX_RATIO: u64 = 100;

/// A table, open after its header.
pub struct Reader {
    pub(crate) source: Arc<Source>,
    pub(crate) input: Input,
    finds_events: bool,
    ready: VecDeque<Result<Block>>,
    /// Unknown for a pipe.
    file_size: Option<u64>,
}

pub(crate) enum Input {
    Text(Box<csv::Input>),
    Typed(typed::Input),
    Ended,
}

/// The file as a store of typed columns, or `None` for CSV.
fn open_store(path: &Path) -> Result<Option<Box<dyn typed::Store>>> {
    match extension(path).as_str() {
        "root" => typed::open_root(path).map(Some),
        "parquet" => typed::open_parquet(path).map(Some),
        extension @ ("xlsx" | "xls" | "ods" | "h5") => Err(Error::Format {
            path: path.to_owned(),
            extension: extension.to_owned(),
        }),
        _ => Ok(None),
    }
}

/// A table's column names as it spells them; none for a CSV file without a header.
///
/// This reads the start of the file, so a pipe cannot be opened afterwards.
///
/// # Errors
/// If it cannot be read.
pub fn column_names(path: impl AsRef<Path>) -> Result<Vec<String>> {
    let path = path.as_ref();
    match open_store(path)? {
        Some(store) => Ok(store.fields().into_iter().map(|field| field.name).collect()),
        None => csv::column_names(path),
    }
}

impl Reader {
    /// Opens a CSV, Parquet or ROOT file, gzipped if its name says so. `file.root:name` picks one of
    /// several trees. A blank CSV file is a table without rows.
    ///
    /// # Errors
    /// If it cannot be read, or lacks a required column.
    pub fn open(path: impl AsRef<Path>, schema: &Schema, renames: &Renames) -> Result<Self> {
        Self::start(path.as_ref(), schema, renames, false)
    }

    pub(crate) fn start(
        path: &Path,
        schema: &Schema,
        renames: &Renames,
        finds_events: bool,
    ) -> Result<Self> {
        let (source, input) = match open_store(path)? {
            Some(store) => {
                let (source, input) = typed::Input::open(store, path, schema, renames)?;
                (source, Input::Typed(input))
            }
            None => {
                let (source, input) = csv::Input::open(path, schema, renames)?;
                (source, Input::Text(Box::new(input)))
            }
        };
        let metadata = file_of(path).metadata().ok();
        Ok(Self {
            source: Arc::new(source),
            input,
            finds_events,
            ready: VecDeque::new(),
            file_size: metadata
                .filter(|file| file.is_file())
                .map(|file| file.len()),
        })
    }

    /// All the remaining rows.
    ///
    /// # Errors
    /// Those of [`Reader::read_chunk`], or if a small file unpacks to an absurd size.
    pub fn read_all(mut self) -> Result<Rows> {
        let (mut rows, mut held) = (self.no_rows(), 0);
        while let Some(block) = self.next_block()? {
            self.hold(&block, &mut held)?;
            let all = 0..block.n_rows();
            rows.push(block, all);
        }
        Ok(rows)
    }

    /// The next rows, a few megabytes at most unless one entry is larger; `None` at the end.
    ///
    /// # Errors
    /// If the file is damaged, or a row has the wrong number of fields.
    pub fn read_chunk(&mut self) -> Result<Option<Rows>> {
        let mut rows = self.no_rows();
        while rows.is_empty() {
            let Some(block) = self.next_block()? else {
                return Ok(None);
            };
            let all = 0..block.n_rows();
            rows.push(block, all);
        }
        Ok(Some(rows))
    }

    pub(crate) fn fraction_read(&self) -> Option<f64> {
        match &self.input {
            Input::Text(input) => {
                Some((input.n_bytes_read()? as f64 / self.file_size?.max(1) as f64).min(1.0))
            }
            Input::Typed(input) => Some(input.fraction_read()),
            Input::Ended => None,
        }
    }

    pub(crate) fn no_rows(&self) -> Rows {
        Rows::new(Arc::clone(&self.source))
    }

    pub(crate) fn next_block(&mut self) -> Result<Option<Arc<Block>>> {
        if self.ready.is_empty() {
            self.ready = match &mut self.input {
                Input::Text(input) => input.read(&self.source, self.finds_events).into(),
                Input::Typed(input) => {
                    let block = input.read(&self.source, self.finds_events);
                    block.transpose().into_iter().collect()
                }
                Input::Ended => VecDeque::new(),
            };
        }
        let block = self
            .ready
            .pop_front()
            .transpose()
            .inspect_err(|_| self.end())?;
        Ok(block.map(Arc::new))
    }

    pub(crate) fn end(&mut self) {
        self.input = Input::Ended;
        self.ready.clear();
    }

    /// Adds a block to the bytes `held` at once, and refuses a decompression bomb.
    pub(crate) fn hold(&self, block: &Block, held: &mut u64) -> Result<()> {
        *held += block.n_bytes() as u64;
        match self.file_size {
            Some(size) if *held > ALWAYS_ALLOWED_BYTES + size.saturating_mul(MAX_RATIO) => {
                let problem = format!(
                    "the rows that are needed at once unpack to over {MAX_RATIO} times the file's \
                     {size} bytes; if that is right, store the table uncompressed"
                );
                Err(Error::content(&self.source.path, Position::File, problem))
            }
            _ => Ok(()),
        }
    }
}
