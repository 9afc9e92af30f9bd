//! The two ends of the loop over events.

use std::path::Path;

use hep_tables::{EventId, Events, Rows};

use crate::Result;
use crate::columns::Table;

/// The events of an input.
pub(crate) struct Source<'a, T> {
    /// Tells which of `run` and `event` the ids have.
    pub blank_id: EventId,
    pub events: Box<dyn Iterator<Item = Result<(EventId, T)>> + 'a>,
    /// Where an event's rows lie, if the input is a table.
    pub lines: fn(&T) -> &[u64],
}

impl<'a, T: 'a> Source<'a, T> {
    pub fn new(blank_id: EventId, events: impl Iterator<Item = Result<(EventId, T)>> + 'a) -> Self {
        Self {
            blank_id,
            events: Box::new(events),
            lines: |_| &[],
        }
    }

    /// An input that is handled in one piece.
    pub fn whole(input: T) -> Self {
        Self::new(
            EventId::default(),
            std::iter::once(Ok((EventId::default(), input))),
        )
    }
}

impl From<Events> for Source<'_, Rows> {
    fn from(events: Events) -> Self {
        Self {
            lines: Rows::lines,
            ..Self::new(events.blank_id(), events.map(|event| Ok(event?)))
        }
    }
}

/// A table to write.
pub(crate) struct Sink<'a> {
    /// `None` is standard output.
    pub path: Option<&'a Path>,
    /// Its columns without rows, for an input without events.
    pub blank: Table,
    /// Whether it has a row for each input row, and so keeps the input's order.
    pub follows_input: bool,
}
