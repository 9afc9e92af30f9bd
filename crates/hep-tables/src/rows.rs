//! Rows that have been read, as typed columns on request.

use std::path::{Path, PathBuf};
use std::sync::Arc;

use rayon::prelude::*;

use crate::error::excerpt;
use crate::header::Header;
use crate::{Cell, Error, Result};

/// Fewer rows are not worth another thread.
const ROWS_PER_TASK: usize = 1 << 14;

/// What all the rows of a file share.
pub(crate) struct Source {
    pub path: PathBuf,
    pub header: Header,
    /// Our name and the field of each wanted column that the file has.
    pub columns: Vec<(String, usize)>,
}

impl Source {
    pub fn position(&self, name: &str) -> Option<usize> {
        self.columns.iter().position(|(known, _)| known == name)
    }

    #[inline]
    pub fn parse<T: Cell>(&self, text: &[u8], position: usize, line: u64) -> Result<T> {
        let value = str::from_utf8(text).map_err(|_| "is not UTF-8 text".to_owned());
        value.and_then(T::parse).map_err(|problem| Error::Cell {
            path: self.path.clone(),
            line,
            column: self.header.names[self.columns[position].1].clone(),
            text: excerpt(text),
            problem,
        })
    }
}

/// Some rows of a table. Each remembers its line, for errors.
pub struct Rows {
    source: Arc<Source>,
    lines: Vec<u64>,
    text: Vec<u8>,
    /// Where each cell begins in `text`, row after row, and where the last ends.
    bounds: Vec<usize>,
}

impl Rows {
    pub(crate) fn new(source: Arc<Source>) -> Self {
        Self {
            source,
            lines: Vec::new(),
            text: Vec::new(),
            bounds: vec![0],
        }
    }

    pub(crate) fn push<'a>(&mut self, line: u64, cells: impl Iterator<Item = &'a [u8]>) {
        self.lines.push(line);
        for cell in cells {
            self.text.extend_from_slice(cell);
            self.bounds.push(self.text.len());
        }
    }

    /// A copy of those rows, in that order.
    pub(crate) fn select(&self, rows: &[usize]) -> Self {
        let mut selection = Self::new(Arc::clone(&self.source));
        for &row in rows {
            let cells = (0..self.source.columns.len()).map(|position| self.cell(row, position));
            selection.push(self.lines[row], cells);
        }
        selection
    }

    fn cell(&self, row: usize, position: usize) -> &[u8] {
        let at = row * self.source.columns.len() + position;
        &self.text[self.bounds[at]..self.bounds[at + 1]]
    }

    /// The number of rows.
    pub fn len(&self) -> usize {
        self.lines.len()
    }

    /// Whether there are no rows.
    pub fn is_empty(&self) -> bool {
        self.lines.is_empty()
    }

    /// Whether the file has that column of the schema.
    pub fn has(&self, name: &str) -> bool {
        self.source.position(name).is_some()
    }

    /// The file that they came from.
    pub fn path(&self) -> &Path {
        &self.source.path
    }

    /// Each row's line in the file, from 1.
    pub fn lines(&self) -> &[u64] {
        &self.lines
    }

    /// The file and the line of a row, to begin a message with. Without a row, the file alone.
    pub fn place(&self, row: Option<usize>) -> String {
        match row.and_then(|row| self.lines.get(row)) {
            Some(line) => format!("{}, line {line}", self.path().display()),
            None => self.path().display().to_string(),
        }
    }

    /// A column's values.
    ///
    /// # Errors
    /// If the file lacks the column, or for its first cell that is not a `T`.
    pub fn column<T: Cell>(&self, name: &str) -> Result<Vec<T>> {
        self.optional(name)?
            .ok_or_else(|| self.source.header.lacks(name, name, self.path()))
    }

    /// A column's values, if the file has it.
    ///
    /// # Errors
    /// For its first cell that is not a `T`.
    pub fn optional<T: Cell>(&self, name: &str) -> Result<Option<Vec<T>>> {
        let Some(position) = self.source.position(name) else {
            return Ok(None);
        };
        let parse = |row| {
            self.source
                .parse(self.cell(row, position), position, self.lines[row])
        };
        let parse_from = |start: usize| {
            (start..self.len().min(start + ROWS_PER_TASK))
                .map(parse)
                .collect()
        };
        let parts: Vec<Result<Vec<T>>> = (0..self.len())
            .into_par_iter()
            .step_by(ROWS_PER_TASK)
            .map(parse_from)
            .collect();
        let mut values = Vec::with_capacity(self.len());
        for part in parts {
            values.extend(part?);
        }
        Ok(Some(values))
    }
}
