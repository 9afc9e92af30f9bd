//! The events of many files, as one sequence.

use std::collections::HashMap;
use std::path::{Path, PathBuf};
use std::sync::Arc;

use hep_tables::{EventId, Events, Rows, Schema, file_of};

use super::{Inputs, file_names};
use crate::{Error, Result};

/// After the last event asked for, so many rows of a table are searched for stragglers.
const ROWS_CHECKED_BEYOND: usize = 1 << 20;

/// Which event, of which file.
#[derive(Clone, Debug)]
pub(crate) struct Origin {
    pub id: EventId,
    pub file: Arc<Path>,
    /// Whether it is the first that the job processes, which pictures show.
    pub is_first: bool,
}

impl Origin {
    /// An error that names the file and the event.
    pub fn blame(&self, cause: impl Into<Box<dyn std::error::Error + Send + Sync>>) -> Error {
        Error::in_event(&self.file, self.id, cause)
    }
}

/// One file's events.
pub(crate) trait FileEvents: Send {
    type Event;

    /// Tells which of `run` and `event` the ids have.
    fn blank_id(&self) -> EventId;

    fn next_event(&mut self) -> Result<Option<(EventId, Self::Event)>>;

    /// Passes over `count` events, and returns how many there were.
    fn skip(&mut self, count: u64) -> Result<u64> {
        let mut n_skipped = 0;
        while n_skipped < count && self.next_event()?.is_some() {
            n_skipped += 1;
        }
        Ok(n_skipped)
    }

    /// Called when no more events are wanted. Whether those handed out are known to be whole.
    fn stop_early(&mut self) -> Result<bool> {
        Ok(true)
    }

    /// How much of the file has been read, from 0 to 1.
    fn fraction_read(&self) -> Option<f64> {
        None
    }
}

impl FileEvents for Events {
    type Event = Rows;

    fn blank_id(&self) -> EventId {
        self.blank_id()
    }

    fn next_event(&mut self) -> Result<Option<(EventId, Rows)>> {
        Ok(self.next().transpose()?)
    }

    fn skip(&mut self, count: u64) -> Result<u64> {
        Ok(self.skip_events(count)?)
    }

    fn fraction_read(&self) -> Option<f64> {
        self.fraction_read()
    }

    /// Reading on finds rows that are scattered.
    fn stop_early(&mut self) -> Result<bool> {
        let mut n_rows = 0;
        for event in self {
            n_rows += event?.1.len().max(1);
            if n_rows > ROWS_CHECKED_BEYOND {
                return Ok(false);
            }
        }
        Ok(true)
    }
}

type Opener<'a, F> = Box<dyn FnMut(&Path) -> Result<F> + Send + 'a>;

/// Files opened one at a time.
pub(super) struct Chain<'a, F> {
    pub inputs: Inputs,
    files: Vec<Arc<Path>>,
    open: Opener<'a, F>,
    at: usize,
    current: F,
    is_at_start_of_file: bool,
    first_ids: HashMap<EventId, usize>,
    has_warned_of_repeats: bool,
    has_begun: bool,
}

impl<'a, F: FileEvents> Chain<'a, F> {
    pub fn open(
        inputs: &Inputs,
        names: &[PathBuf],
        mut open: impl FnMut(&Path) -> Result<F> + Send + 'a,
    ) -> Result<Self> {
        let files = inputs.expand(names)?;
        let on_disk = files.iter().map(|file| file_of(file).to_owned());
        inputs.ledger().files.extend(on_disk);
        // A blank file does not tell which columns the others have.
        let is_blank = |file: &PathBuf| file.metadata().is_ok_and(|m| m.is_file() && m.len() == 0);
        let at = files.iter().position(|file| !is_blank(file)).unwrap_or(0);
        Ok(Self {
            inputs: inputs.clone(),
            current: open(&files[at])?,
            files: files.into_iter().map(Arc::from).collect(),
            open: Box::new(open),
            at,
            is_at_start_of_file: true,
            first_ids: HashMap::new(),
            has_warned_of_repeats: false,
            has_begun: false,
        })
    }

    pub fn current(&self) -> &F {
        &self.current
    }

    pub fn blank_id(&self) -> EventId {
        let mut id = self.current.blank_id();
        id.event = id.event.or((self.files.len() > 1).then_some(0));
        id
    }

    fn open_next(&mut self) -> Result<bool> {
        let Some(file) = self.files.get(self.at + 1) else {
            return Ok(false);
        };
        (self.current, self.at, self.is_at_start_of_file) = ((self.open)(file)?, self.at + 1, true);
        Ok(true)
    }

    pub fn skip(&mut self, mut count: u64) -> Result<()> {
        while count > 0 {
            count -= self.current.skip(count)?;
            self.is_at_start_of_file = false;
            if count > 0 && !self.open_next()? {
                let warning = format!("--skip reaches {count} events past the end of the input");
                self.inputs.warn(warning);
                break;
            }
        }
        Ok(())
    }

    pub fn next(&mut self) -> Result<Option<(Origin, F::Event)>> {
        let (mut id, event) = loop {
            match self.current.next_event()? {
                Some(event) => break event,
                None if self.open_next()? => {}
                None => return Ok(None),
            }
        };
        let file = Arc::clone(&self.files[self.at]);
        if self.files.len() > 1 && id.event.is_none() {
            id.event = file_names::event_number(&file).or(Some(self.at as u64));
        }
        if std::mem::take(&mut self.is_at_start_of_file)
            && let Some(earlier) = self.first_ids.insert(id, self.at)
            && !std::mem::replace(&mut self.has_warned_of_repeats, true)
        {
            let (earlier, file) = (self.files[earlier].display(), file.display());
            self.inputs.warn(format!(
                "{earlier} and {file} both start with {id}: their events are kept apart, but the output repeats their numbers"
            ));
        }
        let is_first = !std::mem::replace(&mut self.has_begun, true);
        Ok(Some((Origin { id, file, is_first }, event)))
    }

    pub fn fraction_read(&self) -> Option<f64> {
        let of_file = self.current.fraction_read();
        let of_file = of_file.or((self.files.len() > 1).then_some(0.0))?;
        Some((self.at as f64 + of_file) / self.files.len() as f64)
    }

    pub fn stop_early(&mut self) -> Result<()> {
        if !self.current.stop_early()? {
            self.inputs.warn(format!(
                "{} was not read to its end, so the rows of each event were taken to be consecutive",
                self.files[self.at].display()
            ));
        }
        Ok(())
    }
}

pub(super) fn chain_tables<'a>(
    inputs: &Inputs,
    names: &[PathBuf],
    schema: &Schema,
) -> Result<Chain<'a, Events>> {
    let (opener, schema) = (inputs.clone(), schema.clone());
    Chain::open(inputs, names, move |file| opener.open_events(file, &schema))
}
