//! Splits a table into events.

use std::collections::{BTreeMap, HashSet, btree_map};
use std::fmt;
use std::path::Path;

use crate::{Error, Reader, Renames, Result, Rows, Schema};

const KEYS: [&str; 2] = ["run", "event"];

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
pub enum Grouping {
    /// They are consecutive, or else [`Error::ScatteredEvent`]. One event is in memory at a time,
    /// and events come in the file's order.
    Consecutive,
    /// They may lie anywhere. The whole table is in memory, and events come in ascending order.
    Scattered,
}

/// The events of a table. Without `run` and `event` columns, all its rows are one event.
pub struct Events {
    blank_id: EventId,
    no_rows: Rows,
    state: State,
}

enum State {
    Streaming {
        reader: Box<Reader>,
        seen: HashSet<EventId>,
    },
    Gathered {
        rows: Rows,
        events: btree_map::IntoIter<EventId, Vec<usize>>,
    },
    Failed,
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
        let reader = Reader::open(path, &schema.clone().optional(keys), renames)?;
        let no_rows = reader.no_rows();
        let [run, event] = KEYS.map(|key| no_rows.has(key).then_some(0));
        let state = match grouping {
            Grouping::Consecutive => State::Streaming {
                reader: Box::new(reader),
                seen: HashSet::new(),
            },
            Grouping::Scattered => gather(reader.read_all()?)?,
        };
        Ok(Self {
            blank_id: EventId { run, event },
            no_rows,
            state,
        })
    }

    /// An id that has zero for each of the two columns that the file has.
    pub fn blank_id(&self) -> EventId {
        self.blank_id
    }

    /// The file's columns without any rows, as an event that it lacks would have them.
    pub fn no_rows(&self) -> Rows {
        self.no_rows.select(&[])
    }
}

impl Iterator for Events {
    type Item = Result<(EventId, Rows)>;

    fn next(&mut self) -> Option<Self::Item> {
        let next = match &mut self.state {
            State::Streaming { reader, seen } => read_event(reader, reader.next_line()?, seen),
            State::Gathered { rows, events } => {
                events.next().map(|(id, own)| Ok((id, rows.select(&own))))?
            }
            State::Failed => return None,
        };
        Some(next.inspect_err(|_| self.state = State::Failed))
    }
}

fn read_event(
    reader: &mut Reader,
    line: u64,
    seen: &mut HashSet<EventId>,
) -> Result<(EventId, Rows)> {
    let positions = KEYS.map(|key| reader.source().position(key));
    let next_id = |reader: &Reader| {
        let (source, line) = (reader.source(), reader.next_line().unwrap_or(line));
        let parse = |position: usize| {
            source.parse(reader.field(source.columns[position].1), position, line)
        };
        Ok(EventId {
            run: positions[0].map(parse).transpose()?,
            event: positions[1].map(parse).transpose()?,
        })
    };
    let event = next_id(reader)?;
    if !seen.insert(event) {
        return Err(Error::ScatteredEvent {
            path: reader.source().path.clone(),
            line,
            event,
        });
    }
    Ok((
        event,
        reader.read_while(|reader| Ok(next_id(reader)? == event))?,
    ))
}

fn gather(rows: Rows) -> Result<State> {
    let (runs, numbers) = (
        rows.optional::<u64>(KEYS[0])?,
        rows.optional::<u64>(KEYS[1])?,
    );
    let mut events = BTreeMap::<_, Vec<_>>::new();
    for row in 0..rows.len() {
        let [run, event] =
            [&runs, &numbers].map(|column| column.as_ref().map(|values| values[row]));
        events.entry(EventId { run, event }).or_default().push(row);
    }
    Ok(State::Gathered {
        rows,
        events: events.into_iter(),
    })
}
