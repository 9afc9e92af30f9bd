//! A second table whose events are matched to those of the main input.

use std::collections::BTreeMap;
use std::path::Path;

use hep_tables::{EventId, Events, Rows, Schema};

use crate::run::Run;
use crate::{Error, Result};

/// Reads ahead only as far as it must, so tables in the same order take one event's memory.
pub(crate) struct Companion {
    events: Events,
    passed: BTreeMap<EventId, Rows>,
}

impl Companion {
    pub fn open(run: &mut Run, path: &Path, schema: &Schema) -> Result<Self> {
        let events = run.open_events(path, schema)?;
        run.joins_tables |= events.blank_id() != EventId::default();
        Ok(Self {
            events,
            passed: BTreeMap::new(),
        })
    }

    /// The rows of an event; none if the table lacks it.
    pub fn take(&mut self, wanted: EventId) -> Result<Rows> {
        if let Some(rows) = self.passed.remove(&wanted) {
            return Ok(rows);
        }
        let keys = |id: EventId| (id.run.is_some(), id.event.is_some());
        for event in &mut self.events {
            let (id, rows) = event?;
            if keys(id) != keys(wanted) {
                let cause = "this table and the hits must both have, or both lack, each of the columns run and event";
                return Err(Error::in_file(rows.path(), cause));
            }
            if id == wanted {
                return Ok(rows);
            }
            self.passed.insert(id, rows);
        }
        Ok(self.events.no_rows())
    }

    /// Reads to the end, and warns of the events that nothing asked for.
    pub fn finish(mut self, run: &mut Run) -> Result<()> {
        let mut unused: Vec<_> = self.passed.into_keys().collect();
        for event in &mut self.events {
            unused.push(event?.0);
        }
        if let Some(first) = unused.first() {
            let (file, count) = (self.events.no_rows().place(None), unused.len());
            run.report.warn(format!(
                "{file}: {count} of its events have no hits and were not used, first {first}"
            ));
        }
        Ok(())
    }
}
