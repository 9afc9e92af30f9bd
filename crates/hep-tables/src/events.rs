//! Splits a table into events.

use std::collections::{BTreeMap, btree_map};
use std::fmt;
use std::ops::Range;
use std::path::Path;
use std::sync::Arc;

use crate::block::Block;
use crate::reader::Input;
use crate::{Error, Position, Reader, Renames, Result, Rows, Schema};

pub(crate) const KEYS: [&str; 2] = ["run", "event"];

/// Rows of one event in one block.
type Stretch = (EventId, Arc<Block>, Range<usize>);

/// What tells an event from the others of its file: the `run` and `event` columns, where present.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub struct EventId {
    /// The run number.
    pub run: Option<u64>,
    /// The event number.
    pub event: Option<u64>,
}

impl fmt::Display for EventId {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match (self.run, self.event) {
            (Some(run), Some(event)) => write!(f, "run {run}, event {event}"),
            (Some(run), None) => write!(f, "run {run}"),
            (None, Some(event)) => write!(f, "event {event}"),
            (None, None) => f.write_str("the event"),
        }
    }
}

/// How an event's rows are found.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub enum Grouping {
    /// They are consecutive, or else [`Error::ScatteredEvent`]. One event is in memory at a time,
    /// and events come in the file's order.
    Consecutive,
    /// They may lie anywhere. The whole table is in memory, and events come in ascending order.
    Scattered,
}

/// The events of a table.
///
/// Each entry of a jagged table is an event, even an empty one, and is numbered from 0 unless there
/// is an `event` column. A flat table without `run` and `event` columns is one event.
pub struct Events {
    reader: Reader,
    is_entry_per_event: bool,
    /// The block being handed out, and how many of its stretches are gone.
    current: Option<(Arc<Block>, usize)>,
    seen: Seen,
    gathered: Option<btree_map::IntoIter<EventId, Rows>>,
}

impl Events {
    /// Opens a table as [`Reader::open`] does.
    ///
    /// # Errors
    /// Those of [`Reader::open`], and for scattered rows those of [`Reader::read_all`].
    pub fn open(
        path: impl AsRef<Path>,
        schema: &Schema,
        renames: &Renames,
        grouping: Grouping,
    ) -> Result<Self> {
        let keys = KEYS
            .into_iter()
            .filter(|key| !schema.names.iter().any(|name| name == key));
        let reader = Reader::start(path.as_ref(), &schema.clone().optional(keys), renames, true)?;
        let mut events = Self {
            is_entry_per_event: matches!(&reader.input, Input::Typed(input) if input.is_entry_per_event),
            reader,
            current: None,
            seen: Seen::default(),
            gathered: None,
        };
        if grouping == Grouping::Scattered {
            events.gathered = Some(events.gather()?.into_iter());
        }
        Ok(events)
    }

    /// An id that has zero for each of the two columns that the file has.
    pub fn blank_id(&self) -> EventId {
        let [run, event] = KEYS.map(|key| self.reader.source.column(key).map(|_| 0));
        EventId { run, event }
    }

    /// The file's columns without any rows, as an event that it lacks would have them.
    pub fn no_rows(&self) -> Rows {
        self.reader.no_rows()
    }

    /// How much of the file has been read, from 0 to 1, which is a few megabytes ahead of the events.
    /// Unknown for CSV from a pipe, and for scattered rows.
    pub fn fraction_read(&self) -> Option<f64> {
        self.reader
            .fraction_read()
            .filter(|_| self.gathered.is_none())
    }

    /// Passes over `count` events, and returns how many there were.
    ///
    /// No numbers but the ids are parsed. If no event has been read yet, a ROOT or Parquet file
    /// unpacks only the ids of a flat table, and nothing of a jagged one.
    ///
    /// # Errors
    /// Those of reading them.
    pub fn skip_events(&mut self, count: u64) -> Result<u64> {
        if let (Input::Typed(input), None, None) =
            (&mut self.reader.input, &self.current, &self.gathered)
        {
            let (source, seen) = (&*self.reader.source, &mut self.seen);
            let skipped = input.skip_events(source, count, &mut |event, position| {
                seen.admit(event, false, &source.path, || position)
            });
            if let Some(skipped) = skipped.inspect_err(|_| self.reader.end())? {
                return Ok(skipped);
            }
        }
        let count = usize::try_from(count).unwrap_or(usize::MAX);
        self.take(count).map(|event| event.map(|_| 1)).sum()
    }

    /// The next stretch of rows, which stays the next until [`Self::advance`].
    fn peek(&mut self) -> Result<Option<Stretch>> {
        loop {
            if let Some((block, n_gone)) = &self.current
                && let Some((id, rows)) = block.stretches.get(*n_gone)
            {
                return Ok(Some((*id, Arc::clone(block), rows.clone())));
            }
            match self.reader.next_block()? {
                Some(block) => self.current = Some((block, 0)),
                None => return Ok(None),
            }
        }
    }

    fn advance(&mut self) {
        if let Some((_, n_gone)) = &mut self.current {
            *n_gone += 1;
        }
    }

    /// Notes that the next stretch begins an event.
    fn admit(&mut self, id: EventId) -> Result<()> {
        let position = || match &self.current {
            Some((block, n_gone)) => block.stretch_position(*n_gone),
            None => Position::File,
        };
        self.seen.admit(
            id,
            self.is_entry_per_event,
            &self.reader.source.path,
            position,
        )
    }

    fn read_event(&mut self) -> Result<Option<(EventId, Rows)>> {
        let Some((id, block, stretch)) = self.peek()? else {
            return Ok(None);
        };
        self.admit(id)?;
        let (mut rows, mut held) = (self.no_rows(), 0);
        rows.push(block, stretch);
        self.advance();
        while !self.is_entry_per_event
            && let Some((next_id, block, stretch)) = self.peek()?
            && next_id == id
        {
            self.reader.hold(&block, &mut held)?;
            rows.push(block, stretch);
            self.advance();
        }
        Ok(Some((id, rows)))
    }

    fn gather(&mut self) -> Result<BTreeMap<EventId, Rows>> {
        let (mut events, mut held) = (BTreeMap::new(), 0);
        while let Some((id, block, stretch)) = self.peek()? {
            if matches!(self.current, Some((_, 0))) {
                self.reader.hold(&block, &mut held)?;
            }
            if self.is_entry_per_event {
                self.admit(id)?;
            }
            events
                .entry(id)
                .or_insert_with(|| self.no_rows())
                .push(block, stretch);
            self.advance();
        }
        Ok(events)
    }
}

impl Iterator for Events {
    type Item = Result<(EventId, Rows)>;

    fn next(&mut self) -> Option<Self::Item> {
        if let Some(gathered) = &mut self.gathered {
            return gathered.next().map(Ok);
        }
        let event = self.read_event().inspect_err(|_| {
            self.reader.end();
            self.current = None;
        });
        event.transpose()
    }
}

/// The ids met so far, as the first and last of each range, so that consecutive ones take no memory.
#[derive(Default)]
struct Seen(BTreeMap<EventId, Option<u64>>);

impl Seen {
    fn insert(&mut self, id: EventId) -> bool {
        match self
            .0
            .range_mut(..=id)
            .next_back()
            .filter(|(first, _)| first.run == id.run)
        {
            Some((_, last)) if *last >= id.event => return false,
            Some((_, last)) if last.map(|last| last + 1) == id.event => *last = id.event,
            _ => drop(self.0.insert(id, id.event)),
        }
        true
    }

    fn admit(
        &mut self,
        event: EventId,
        is_entry: bool,
        path: &Path,
        position: impl Fn() -> Position,
    ) -> Result<()> {
        if self.insert(event) {
            Ok(())
        } else if is_entry {
            let problem = format!(
                "an earlier entry is {event} too\n  help: number the events by entry with --column event=entry"
            );
            Err(Error::content(path, position(), problem))
        } else {
            Err(Error::ScatteredEvent {
                path: path.to_owned(),
                position: position(),
                event,
            })
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn consecutive_ids_share_a_range() {
        let id = |run, event| EventId {
            run: Some(run),
            event: Some(event),
        };
        let mut seen = Seen::default();
        assert!((5..10_000).all(|event| seen.insert(id(1, event)) && seen.insert(id(2, event))));
        assert_eq!(seen.0.len(), 2);
        assert!(
            [4, 10_001, 10_000, u64::MAX]
                .into_iter()
                .all(|event| seen.insert(id(1, event)))
        );
        assert!(
            [4, 5, 77, 10_000, 10_001, u64::MAX]
                .into_iter()
                .all(|event| !seen.insert(id(1, event)))
        );
    }
}
