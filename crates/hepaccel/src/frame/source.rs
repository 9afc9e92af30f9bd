//! The events that a job is to process.

use std::path::{Path, PathBuf};

use hep_tables::{EventId, Rows, Schema};

use super::chain::{Chain, chain_tables};
use super::{Companion, FileEvents, Inputs, Origin};
use crate::{Options, Result};

type Next<'a, T> = Box<dyn FnMut() -> Result<Option<(Origin, T)>> + Send + 'a>;

/// The events that a job is to process: those that `--skip` and `--max-events` leave.
pub(crate) struct Source<'a, T> {
    /// Tells which of `run` and `event` the ids have.
    pub(super) blank_id: EventId,
    /// Where an event's rows lie, if the input is a table.
    pub(super) lines: fn(&T) -> &[u64],
    pub(super) next: Next<'a, T>,
}

impl<'a, T: 'a> Source<'a, T> {
    fn select(mut chain: Chain<'a, impl FileEvents<Event = T> + 'a>, options: &Options) -> Self {
        let (blank_id, mut skip, most) = (chain.blank_id(), options.skip, options.max_events);
        let mut n_taken = 0;
        let next = move || {
            chain.skip(std::mem::take(&mut skip))?;
            if most == Some(n_taken) {
                return chain.stop_early().map(|()| None);
            }
            let event = chain.next()?;
            n_taken += 1;
            let of_most = most.map(|most| n_taken as f64 / most as f64);
            let of_files = chain.fraction_read().filter(|_| most.is_none());
            chain.inputs.ledger().fraction_read = of_most.or(of_files);
            match event {
                Some((origin, _)) if origin.id.run.is_some() != blank_id.run.is_some() => {
                    Err(origin.blame("the input files must all have, or all lack, a run column"))
                }
                event => Ok(event),
            }
        };
        Self {
            blank_id,
            lines: |_| &[],
            next: Box::new(next),
        }
    }

    /// The events of files in a format of the job's own. `open` must [note](Inputs::note) each.
    pub fn of_files<F: FileEvents<Event = T> + 'a>(
        inputs: &Inputs,
        options: &Options,
        names: &[PathBuf],
        open: impl FnMut(&Path) -> Result<F> + Send + 'a,
    ) -> Result<Self> {
        Ok(Self::select(Chain::open(inputs, names, open)?, options))
    }

    /// Adds what must be done in the events' order, on the reading thread, such as finding their
    /// conditions. `lines` tells where an event's rows lie, or is `|_| &[]`.
    pub fn map<U>(
        mut self,
        lines: fn(&U) -> &[u64],
        mut prepare: impl FnMut(&Origin, T) -> Result<U> + Send + 'a,
    ) -> Source<'a, U> {
        let next = move || match (self.next)()? {
            Some((origin, event)) => prepare(&origin, event).map(|event| Some((origin, event))),
            None => Ok(None),
        };
        Source {
            blank_id: self.blank_id,
            lines,
            next: Box::new(next),
        }
    }

    /// Gives each event its rows of the other tables, in the tables' order.
    pub fn join(mut self, mut tables: Vec<Companion<'a>>) -> Source<'a, (T, Vec<Rows>)> {
        let next = move || match (self.next)()? {
            Some((origin, event)) => {
                let rows = tables.iter_mut().map(|table| table.take(origin.id));
                let rows = rows.collect::<Result<_>>()?;
                Ok(Some((origin, (event, rows))))
            }
            None => tables
                .drain(..)
                .try_for_each(Companion::finish)
                .map(|()| None),
        };
        Source {
            blank_id: self.blank_id,
            lines: |_| &[],
            next: Box::new(next),
        }
    }
}

impl<'a> Source<'a, Rows> {
    /// The first table's columns without rows, and the events of all.
    pub(super) fn of_tables(
        inputs: &Inputs,
        options: &Options,
        names: &[PathBuf],
        schema: &Schema,
    ) -> Result<(Rows, Self)> {
        let chain = chain_tables(inputs, names, schema)?;
        let columns = chain.current().no_rows();
        let source = Self {
            lines: Rows::lines,
            ..Self::select(chain, options)
        };
        Ok((columns, source))
    }
}
