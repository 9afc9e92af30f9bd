//! Consecutive rows of a file, which the events that lie in them share.

use std::ops::Range;

use crate::events::KEYS;
use crate::names::Source;
use crate::{Cell, EventId, Position, Result, csv, typed};

pub(crate) enum Cells {
    Text(csv::Cells),
    Typed(typed::Cells),
}

pub(crate) struct Block {
    pub cells: Cells,
    /// Each stretch of rows of one event, if events were asked for.
    pub stretches: Vec<(EventId, Range<usize>)>,
}

impl Block {
    pub fn new(cells: Cells, source: &Source, finds_events: bool) -> Result<Self> {
        let mut block = Self {
            cells,
            stretches: Vec::new(),
        };
        if finds_events {
            block.stretches = block.find_stretches(source)?;
        }
        Ok(block)
    }

    fn find_stretches(&self, source: &Source) -> Result<Vec<(EventId, Range<usize>)>> {
        let keys = KEYS.map(|key| source.column(key));
        if let Cells::Typed(cells) = &self.cells
            && let Some(events) = cells.entries_as_events(source, keys)?
        {
            return Ok(events);
        }
        let n_rows = self.n_rows();
        let read = |column| {
            let mut values = vec![0u64; n_rows];
            self.read(source, column, 0..n_rows, &mut values)
                .map(|()| values)
        };
        let (runs, events) = (
            keys[0].map(read).transpose()?,
            keys[1].map(read).transpose()?,
        );
        let mut stretches = Vec::new();
        let mut start = 0;
        while start < n_rows {
            let mut end = n_rows;
            let [event, run] = [&events, &runs].map(|values| {
                let values = &values.as_ref()?[start..end];
                end = start
                    + values
                        .iter()
                        .take_while(|&&value| value == values[0])
                        .count();
                Some(values[0])
            });
            stretches.push((EventId { run, event }, start..end));
            start = end;
        }
        Ok(stretches)
    }

    pub fn n_rows(&self) -> usize {
        match &self.cells {
            Cells::Text(cells) => cells.n_rows(),
            Cells::Typed(cells) => cells.n_rows(),
        }
    }

    pub fn n_bytes(&self) -> usize {
        match &self.cells {
            Cells::Text(cells) => cells.n_bytes(),
            Cells::Typed(cells) => cells.n_bytes,
        }
    }

    /// See [`Rows::lines`](crate::Rows::lines).
    pub fn line(&self, row: usize) -> u64 {
        match &self.cells {
            Cells::Text(cells) => cells.line(row),
            Cells::Typed(cells) => cells.first_row + row as u64,
        }
    }

    pub fn position(&self, row: usize) -> Position {
        match &self.cells {
            Cells::Text(cells) => Position::Line(cells.line(row)),
            Cells::Typed(cells) => cells.position(row),
        }
    }

    /// Where one of the `stretches` begins.
    pub fn stretch_position(&self, stretch: usize) -> Position {
        match &self.cells {
            Cells::Typed(cells) if cells.is_entry_per_event => {
                Position::Entry(cells.first_entry + stretch as u64)
            }
            _ => self.position(self.stretches[stretch].1.start),
        }
    }

    /// Fills `out` from some rows of one of the source's columns.
    pub fn read<T: Cell>(
        &self,
        source: &Source,
        column: usize,
        rows: Range<usize>,
        out: &mut [T],
    ) -> Result<()> {
        match &self.cells {
            Cells::Text(cells) => cells.read(source, column, rows, out),
            Cells::Typed(cells) => cells.read(source, column, rows, out),
        }
    }
}
