//! A piece of a CSV file, split into cells.

use std::ops::Range;

use super::decimal::{Decimal, WINDOW};
use super::header::{Records, content};
use crate::names::Source;
use crate::{Cell, Error, Position, Result};

pub(crate) struct Cells {
    /// Each cell is followed by one byte, and the last by a [`WINDOW`].
    text: Vec<u8>,
    /// Where each cell begins, row after row, and where another would.
    starts: Vec<u32>,
    /// The number of cells in a row.
    width: usize,
    /// The place in a row of each of the source's columns.
    fields: Vec<usize>,
    lines: Lines,
}

enum Lines {
    Consecutive(Range<u64>),
    Listed(Vec<u64>),
}

/// A bit for each byte that ends a field. The compiler turns the comparisons into vector code.
#[inline]
fn field_ends(bytes: &[u8; 64], separator: u8) -> u64 {
    let flags = bytes.map(|byte| u8::from(byte == separator) | u8::from(byte == b'\n'));
    let gather =
        |flags: &[u8; 8]| u64::from_le_bytes(*flags).wrapping_mul(0x0102_0408_1020_4080) >> 56;
    flags
        .as_chunks()
        .0
        .iter()
        .rfold(0, |mask, flags| mask << 8 | gather(flags))
}

/// Where each field begins, if every separator and line feed ends one.
fn field_starts(text: &[u8], separator: u8, expected: usize) -> Option<Vec<u32>> {
    const BATCH: usize = 4;
    let (chunks, rest) = text.as_chunks();
    let mut last = [0; 64];
    last[..rest.len()].copy_from_slice(rest);
    let mut starts = vec![0; 1 + expected + 64];
    let mut count = 1;
    for (chunk, base) in chunks.iter().chain([&last]).zip((1u32..).step_by(64)) {
        let mut mask = field_ends(chunk, separator);
        let out: &mut [u32; 64] = starts.get_mut(count..)?.first_chunk_mut()?;
        count += mask.count_ones() as usize;
        // Writing a few too many is cheaper than a branch for each.
        for batch in out.as_chunks_mut::<BATCH>().0 {
            for start in batch {
                *start = base + mask.trailing_zeros();
                mask &= mask.wrapping_sub(1);
            }
            if mask == 0 {
                break;
            }
        }
    }
    starts.truncate(count);
    (count == 1 + expected).then_some(starts)
}

impl Cells {
    /// Splits whole `lines` of the file. A bad row ends the cells, and comes as the error.
    pub fn split(
        mut text: Vec<u8>,
        lines: Range<u64>,
        separator: u8,
        source: &Source,
    ) -> (Self, Option<Error>) {
        let n_rows = (lines.end - lines.start) as usize;
        let Some(starts) = Self::split_plain(&text, n_rows, separator, source.names.len()) else {
            return Self::split_any(&text, lines.start, separator, source);
        };
        text.extend([0; WINDOW]);
        let cells = Self {
            text,
            starts,
            width: source.names.len(),
            fields: source.columns.iter().map(|&(_, field)| field).collect(),
            lines: Lines::Consecutive(lines),
        };
        if 3 * cells.fields.len() > cells.width {
            return (cells, None);
        }
        // A few columns of a wide table should not keep the rest in memory.
        let mut narrow = Self::empty(source);
        for row in 0..n_rows {
            narrow.push(
                cells
                    .fields
                    .iter()
                    .map(|&field| &cells.text[cells.span(row, field)]),
            );
        }
        (narrow.finish(cells.lines), None)
    }

    /// The quick way, for rows of `width` fields without quotes, comments or empty rows.
    fn split_plain(text: &[u8], n_rows: usize, separator: u8, width: usize) -> Option<Vec<u32>> {
        let n_fields = n_rows
            .checked_mul(width)
            .filter(|&count| count <= text.len())?;
        if separator == b' ' || memchr::memchr(b'"', text).is_some() {
            return None;
        }
        let starts = field_starts(text, separator, n_fields)?;
        let is_filled = |&byte: &u8| byte != separator && !byte.is_ascii_whitespace();
        let is_plain = |row: usize| {
            let line = &text[starts[row * width] as usize..starts[(row + 1) * width] as usize];
            line.ends_with(b"\n")
                && line
                    .iter()
                    .find(|byte| is_filled(byte))
                    .is_some_and(|&first| first != b'#')
        };
        (0..n_rows).all(is_plain).then_some(starts)
    }

    fn split_any(
        text: &[u8],
        first_line: u64,
        separator: u8,
        source: &Source,
    ) -> (Self, Option<Error>) {
        let expected = source.names.len();
        let (mut cells, mut lines, mut fault) = (Self::empty(source), Vec::new(), None);
        let mut records = Records::new(text, separator);
        while let Some(line) = records.advance() {
            let (line, record) = (first_line + line - 1, &records.record);
            let mut beyond = (expected..record.len()).map(|field| content(&record[field]));
            let fits = record.len() >= expected && beyond.all(<[u8]>::is_empty);
            // A spreadsheet's `#N/A` in the first column is a bad cell, and no comment.
            let first = content(&record[0]);
            if first.starts_with(b"#") && (!fits || matches!(first, [_] | [_, b' ', ..])) {
                continue;
            }
            if !fits {
                fault = Some(Error::FieldCount {
                    path: source.path.clone(),
                    line,
                    found: record.len(),
                    expected,
                    text: records.text(),
                });
                break;
            }
            cells.push(source.columns.iter().map(|&(_, field)| &record[field]));
            lines.push(line);
        }
        (cells.finish(Lines::Listed(lines)), fault)
    }

    fn empty(source: &Source) -> Self {
        let width = source.columns.len();
        Self {
            text: Vec::new(),
            starts: vec![0],
            width,
            fields: (0..width).collect(),
            lines: Lines::Listed(Vec::new()),
        }
    }

    fn push<'a>(&mut self, row: impl Iterator<Item = &'a [u8]>) {
        for cell in row {
            self.text.extend_from_slice(cell);
            self.text.push(b',');
            self.starts.push(self.text.len() as u32);
        }
    }

    fn finish(mut self, lines: Lines) -> Self {
        self.text.extend([0; WINDOW]);
        Self { lines, ..self }
    }

    #[inline]
    fn span(&self, row: usize, field: usize) -> Range<usize> {
        let at = row * self.width + field;
        self.starts[at] as usize..self.starts[at + 1] as usize - 1
    }

    pub fn n_rows(&self) -> usize {
        match &self.lines {
            Lines::Consecutive(lines) => (lines.end - lines.start) as usize,
            Lines::Listed(lines) => lines.len(),
        }
    }

    pub fn n_bytes(&self) -> usize {
        self.text.len() + size_of_val(&self.starts[..])
    }

    pub fn line(&self, row: usize) -> u64 {
        match &self.lines {
            Lines::Consecutive(lines) => lines.start + row as u64,
            Lines::Listed(lines) => lines[row],
        }
    }

    pub fn read<T: Cell>(
        &self,
        source: &Source,
        column: usize,
        rows: Range<usize>,
        out: &mut [T],
    ) -> Result<()> {
        let field = self.fields[column];
        for (row, out) in rows.zip(out) {
            let span = self.span(row, field);
            let window = self.text[span.start..].first_chunk();
            let decimal = window.and_then(|window| Decimal::parse(window, span.len()));
            *out = match decimal.and_then(T::from_decimal) {
                Some(value) => value,
                None => self.parse(source, column, row)?,
            };
        }
        Ok(())
    }

    #[inline(never)]
    fn parse<T: Cell>(&self, source: &Source, column: usize, row: usize) -> Result<T> {
        let text = content(&self.text[self.span(row, self.fields[column])]);
        str::from_utf8(text)
            .map_err(|_| "is not UTF-8 text".to_owned())
            .and_then(T::parse)
            .map_err(|problem| {
                source.bad_cell(Position::Line(self.line(row)), column, text, problem)
            })
    }
}
