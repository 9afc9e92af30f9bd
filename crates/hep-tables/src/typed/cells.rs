//! Consecutive entries of a ROOT or Parquet file, seen as rows.

use std::ops::Range;

use crate::cell::convert;
use crate::names::Source;
use crate::{Cell, Error, EventId, Position, Result, Values};

pub(crate) struct Cells {
    pub first_entry: u64,
    pub n_entries: usize,
    /// How many rows were read before.
    pub first_row: u64,
    pub n_bytes: usize,
    pub is_entry_per_event: bool,
    /// For a jagged table, the first row of each entry, and the number of rows.
    pub(super) bounds: Option<Vec<usize>>,
    pub(super) columns: Vec<Column>,
}

pub(super) struct Column {
    pub values: Values,
    /// Whether it has a value for each row of a jagged table, and not one for each entry.
    pub is_spread: bool,
}

type Stretches = Vec<(EventId, Range<usize>)>;

impl Cells {
    pub fn n_rows(&self) -> usize {
        self.bounds
            .as_ref()
            .map_or(self.n_entries, |bounds| bounds[self.n_entries])
    }

    pub fn position(&self, row: usize) -> Position {
        match &self.bounds {
            Some(bounds) => {
                let entry = bounds.partition_point(|&start| start <= row) - 1;
                Position::Element(self.first_entry + entry as u64, row - bounds[entry])
            }
            None => Position::Entry(self.first_entry + row as u64),
        }
    }

    /// The id and the rows of each entry, if those are the events. `keys` are the ids' columns.
    pub fn entries_as_events(
        &self,
        source: &Source,
        keys: [Option<usize>; 2],
    ) -> Result<Option<Stretches>> {
        let (Some(bounds), true) = (&self.bounds, self.is_entry_per_event) else {
            return Ok(None);
        };
        let read = |column| {
            let mut ids = vec![0u64; self.n_entries];
            self.convert(source, column, 0..self.n_entries, &mut ids)
                .map(|()| ids)
        };
        let keys = [
            keys[0].map(read).transpose()?,
            keys[1].map(read).transpose()?,
        ];
        let event = |entry: usize| {
            let [run, event] = keys.each_ref().map(|ids| Some(ids.as_ref()?[entry]));
            (EventId { run, event }, bounds[entry]..bounds[entry + 1])
        };
        Ok(Some((0..self.n_entries).map(event).collect()))
    }

    pub fn read<T: Cell>(
        &self,
        source: &Source,
        column: usize,
        rows: Range<usize>,
        out: &mut [T],
    ) -> Result<()> {
        let Column { values, is_spread } = &self.columns[column];
        if T::IS_LIST && *is_spread && !matches!(values, Values::Lists { .. } | Values::Text(_)) {
            let name = source.their_name(column);
            let problem = format!(
                "the column {name:?} is read as lists, but the schema does not declare it one"
            );
            return Err(Error::content(&source.path, Position::File, problem));
        }
        let (Some(bounds), false) = (&self.bounds, is_spread) else {
            return self.convert(source, column, rows, out);
        };
        let first = bounds.partition_point(|&start| start <= rows.start) - 1;
        for entry in (first..self.n_entries).take_while(|&entry| bounds[entry] < rows.end) {
            let (start, end) = (
                bounds[entry].max(rows.start),
                bounds[entry + 1].min(rows.end),
            );
            if let Some((own, others)) = out[start - rows.start..end - rows.start].split_first_mut()
            {
                self.convert(source, column, entry..entry + 1, std::slice::from_mut(own))?;
                others.fill(own.clone());
            }
        }
        Ok(())
    }

    /// Converts a range of a column's own values.
    fn convert<T: Cell>(
        &self,
        source: &Source,
        column: usize,
        range: Range<usize>,
        out: &mut [T],
    ) -> Result<()> {
        let Column { values, is_spread } = &self.columns[column];
        convert(values, range, out).map_err(|(at, problem)| {
            let position = if *is_spread {
                self.position(at)
            } else {
                Position::Entry(self.first_entry + at as u64)
            };
            source.bad_cell(position, column, values.text(at).as_bytes(), problem)
        })
    }
}
