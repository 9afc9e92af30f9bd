//! A second table whose events are matched to those of the main input.

use std::collections::BTreeMap;
use std::path::PathBuf;

use hep_tables::{EventId, Events, Grouping, Rows, Schema};

use super::Run;
use super::chain::{Chain, chain_tables};
use crate::{Error, Result};

/// Reads ahead only as far as it must, so tables in the same order take one event's memory.
pub(crate) struct Companion<'a> {
    chain: Chain<'a, Events>,
    passed: BTreeMap<EventId, Rows>,
    /// How many of the events before the first one wanted may be those that the job skips.
    n_to_forget: u64,
    has_forgotten: bool,
    takes_all_events: bool,
}

impl Companion<'_> {
    pub fn open(run: &Run, names: &[PathBuf], schema: &Schema) -> Result<Self> {
        let chain = chain_tables(&run.inputs, names, schema)?;
        run.inputs.ledger().joins_tables |= chain.blank_id() != EventId::default();
        let is_streamed = run.inputs.grouping() == Grouping::Consecutive;
        Ok(Self {
            chain,
            passed: BTreeMap::new(),
            n_to_forget: if is_streamed { run.options.skip } else { 0 },
            has_forgotten: false,
            takes_all_events: run.options.skip == 0 && run.options.max_events.is_none(),
        })
    }

    /// The table's columns without rows.
    pub fn no_rows(&self) -> Rows {
        self.chain.current().no_rows()
    }

    /// The rows of an event; none if the table lacks it.
    pub(super) fn take(&mut self, wanted: EventId) -> Result<Rows> {
        if let Some(rows) = self.passed.remove(&wanted) {
            return Ok(rows);
        }
        let keys = |id: EventId| (id.run.is_some(), id.event.is_some());
        let mut n_to_forget = std::mem::take(&mut self.n_to_forget);
        while let Some((origin, rows)) = self.chain.next()? {
            if keys(origin.id) != keys(wanted) {
                let cause = "this table and the hits must both have, or both lack, each of the columns run and event";
                return Err(Error::in_file(rows.path(), cause));
            }
            if origin.id == wanted {
                return Ok(rows);
            } else if n_to_forget > 0 {
                (n_to_forget, self.has_forgotten) = (n_to_forget - 1, true);
            } else if self.passed.insert(origin.id, rows).is_some() {
                return Err(origin.blame("an earlier file has this event too"));
            }
        }
        if self.has_forgotten {
            // It may have been among the forgotten: the job starts again, and keeps them.
            let cause = format!("with --skip, {wanted} must come in the order of the hits");
            return Err(Error::in_file(self.no_rows().path(), cause));
        }
        Ok(self.no_rows())
    }

    /// Reads to the end, and warns of the events that nothing asked for.
    pub(super) fn finish(mut self) -> Result<()> {
        if !self.takes_all_events {
            return self.chain.stop_early();
        }
        let (mut first, mut count) = (self.passed.keys().next().copied(), self.passed.len());
        while let Some((origin, _)) = self.chain.next()? {
            (first, count) = (first.or(Some(origin.id)), count + 1);
        }
        if let Some(first) = first {
            let file = self.no_rows().place(None);
            self.chain.inputs.warn(format!(
                "{file}: {count} of its events have no hits and were not used, first {first}"
            ));
        }
        Ok(())
    }
}
