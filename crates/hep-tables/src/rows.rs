//! Rows that have been read, as typed columns on request.

use std::ops::Range;
use std::path::Path;
use std::sync::{Arc, OnceLock};

use rayon::prelude::*;

use crate::block::Block;
use crate::names::Source;
use crate::{Cell, Position, Result};

/// Fewer rows are not worth another thread.
const ROWS_PER_TASK: usize = 1 << 14;

/// Some rows of a table. Each remembers its place, for errors.
///
/// Numbers are parsed or converted when a column is asked for, on the thread that asks, and on all
/// cores if the rows are many.
pub struct Rows {
    source: Arc<Source>,
    parts: Vec<Part>,
    lines: OnceLock<Vec<u64>>,
}

struct Part {
    block: Arc<Block>,
    rows: Range<usize>,
    /// How many rows this part and those before it have.
    end: usize,
}

type Task<'a> = Box<dyn FnOnce() -> Result<()> + Send + 'a>;

/// The first task's error wins, whichever thread meets its own first.
fn run_all(tasks: Vec<Task>) -> Result<()> {
    let results: Vec<_> = tasks.into_par_iter().map(|task| task()).collect();
    results.into_iter().collect()
}

impl Rows {
    pub(crate) fn new(source: Arc<Source>) -> Self {
        Self {
            source,
            parts: Vec::new(),
            lines: OnceLock::new(),
        }
    }

    pub(crate) fn push(&mut self, block: Arc<Block>, rows: Range<usize>) {
        if !rows.is_empty() {
            let end = self.len() + rows.len();
            self.parts.push(Part { block, rows, end });
        }
    }

    /// The number of rows.
    pub fn len(&self) -> usize {
        self.parts.last().map_or(0, |part| part.end)
    }

    /// Whether there are no rows.
    pub fn is_empty(&self) -> bool {
        self.parts.is_empty()
    }

    /// Whether the file has that column of the schema.
    pub fn has(&self, name: &str) -> bool {
        self.source.column(name).is_some()
    }

    /// The name of the table that they came from.
    pub fn path(&self) -> &Path {
        &self.source.path
    }

    /// A number for each row that ascends through the file: in CSV, its line.
    pub fn lines(&self) -> &[u64] {
        self.lines.get_or_init(|| {
            let parts = self.parts.iter();
            parts
                .flat_map(|part| part.rows.clone().map(|row| part.block.line(row)))
                .collect()
        })
    }

    /// The file and the line or entry of a row, to begin a message with. Without a row, the file alone.
    pub fn place(&self, row: Option<usize>) -> String {
        let position = row
            .and_then(|row| self.pieces(row..row.saturating_add(1)).next())
            .map_or(Position::File, |(block, rows)| block.position(rows.start));
        format!("{}{position}", self.path().display())
    }

    /// Where a range of these rows lies in the blocks.
    fn pieces(&self, wanted: Range<usize>) -> impl Iterator<Item = (&Block, Range<usize>)> {
        let skipped = self.parts.partition_point(|part| part.end <= wanted.start);
        self.parts[skipped..].iter().map_while(move |part| {
            let start = part.end - part.rows.len();
            let in_block = |row: usize| row - start + part.rows.start;
            (start < wanted.end).then(|| {
                (
                    &*part.block,
                    in_block(wanted.start.max(start))..in_block(wanted.end.min(part.end)),
                )
            })
        })
    }

    /// A column's values.
    ///
    /// # Errors
    /// If the file lacks the column, or for its first cell that is not a `T`.
    pub fn column<T: Cell>(&self, name: &str) -> Result<Vec<T>> {
        self.optional(name)?
            .ok_or_else(|| self.source.lacks(name, name))
    }

    /// A column's values, if the file has it.
    ///
    /// # Errors
    /// For its first cell that is not a `T`.
    pub fn optional<T: Cell>(&self, name: &str) -> Result<Option<Vec<T>>> {
        let Some(column) = self.source.column(name) else {
            return Ok(None);
        };
        let fill = |start: usize, mut out: &mut [T]| {
            for (block, rows) in self.pieces(start..start + out.len()) {
                let (own, rest) = out.split_at_mut(rows.len());
                block.read(&self.source, column, rows, own)?;
                out = rest;
            }
            Ok(())
        };
        let mut values = vec![T::default(); self.len()];
        if values.len() <= ROWS_PER_TASK {
            fill(0, &mut values)?;
        } else {
            let chunks = values.chunks_mut(ROWS_PER_TASK).enumerate();
            let tasks =
                chunks.map(|(at, out)| Box::new(move || fill(at * ROWS_PER_TASK, out)) as Task);
            run_all(tasks.collect())?;
        }
        Ok(Some(values))
    }
}
