//! FRD files as a job's input, and the account of what is dropped from them.

use std::io::{BufReader, Read};
use std::path::PathBuf;

use hep_tables::{EventId, Values};
use sistrip_clusters::{DropSummary, Dropped, FrdReader, RawEvent};

use crate::columns::{Table, table};
use crate::frame::{FileEvents, Inputs, Run, Sink, Source};
use crate::{Error, Result};

/// What a job does about damage in raw data. A damaged fragment or channel is always left out and
/// counted in a warning.
#[derive(Clone, Debug, Default, serde::Serialize)]
#[non_exhaustive]
pub struct Damage {
    /// Where to write `fed_id,fed_ch,reason` of each fragment and channel that was left out.
    pub dropped: Option<PathBuf>,
    /// Whether an event that fails its file's CRC-32C is left out with a warning, and is no error.
    pub skip_damaged_events: bool,
}

impl Damage {
    pub(super) fn open<'a>(&self, run: &Run, names: &[PathBuf]) -> Result<Source<'a, RawEvent>> {
        let (inputs, skips_damaged) = (run.inputs.clone(), self.skip_damaged_events);
        Source::of_files(&run.inputs, run.options, names, move |path| {
            Ok(RawFile {
                path: path.to_owned(),
                reader: FrdReader::new(BufReader::new(hep_tables::open(inputs.note(path))?)),
                inputs: inputs.clone(),
                skips_damaged,
                skipped: None,
            })
        })
    }

    /// The job's main output, and the list of drops if one is wanted.
    pub(super) fn sinks<'a>(&'a self, main: Sink<'a>) -> Vec<Sink<'a>> {
        let list = self.dropped.as_deref().map(|path| Sink {
            path: Some(path),
            blank: columns(&[]),
            follows_input: false,
        });
        [main].into_iter().chain(list).collect()
    }

    /// An event's rows for each of [`Self::sinks`].
    pub(super) fn tables(&self, main: Table, dropped: &[Dropped]) -> Vec<Table> {
        let list = self.dropped.as_ref().map(|_| columns(dropped));
        [main].into_iter().chain(list).collect()
    }

    pub(super) fn warn(&self, run: &mut Run, drops: &DropSummary) {
        let lines = drops.to_string();
        run.report.warnings.extend(lines.lines().map(str::to_owned));
        if self.dropped.is_none() && !drops.is_empty() {
            let note = "--dropped FILE lists each drop by event, FED and channel";
            run.report.notes.push(note.to_owned());
        }
    }
}

/// -1 stands for an unknown FED, and for all of a FED's channels.
fn columns(dropped: &[Dropped]) -> Table {
    table! {
        "fed_id": dropped.iter().map(|drop| drop.fed_id.map_or(-1, i32::from)).collect::<Values>(),
        "fed_ch": dropped.iter().map(|drop| drop.fed_ch.map_or(-1, i32::from)).collect::<Values>(),
        "reason": dropped.iter().map(|drop| drop.reason.name()).collect::<Vec<_>>(),
    }
}

struct RawFile {
    path: PathBuf,
    reader: FrdReader<BufReader<Box<dyn Read + Send>>>,
    inputs: Inputs,
    skips_damaged: bool,
    /// How many damaged events were left out and not yet told of, and the first of them.
    skipped: Option<(u64, u32)>,
}

impl RawFile {
    fn warn_of_skipped(&mut self) {
        if let Some((count, first)) = self.skipped.take() {
            self.inputs.warn(format!(
                "{count} dropped: event fails its CRC-32C ({}, first in event {first})",
                self.path.display()
            ));
        }
    }
}

impl FileEvents for RawFile {
    type Event = RawEvent;

    fn blank_id(&self) -> EventId {
        EventId {
            run: Some(0),
            event: Some(0),
        }
    }

    fn next_event(&mut self) -> Result<Option<(EventId, RawEvent)>> {
        for item in &mut self.reader {
            match item {
                Ok(event) => {
                    let (run, number) = (event.id().run.into(), event.id().event.into());
                    return Ok(Some((
                        EventId {
                            run: Some(run),
                            event: Some(number),
                        },
                        event,
                    )));
                }
                Err(sistrip_clusters::Error::DamagedEvent { event, .. }) if self.skips_damaged => {
                    self.skipped.get_or_insert((0, event)).0 += 1;
                }
                Err(cause @ sistrip_clusters::Error::DamagedEvent { .. }) => {
                    let advice =
                        format!("{cause}\n  help: --skip-damaged-events leaves such events out");
                    return Err(Error::in_file(&self.path, advice));
                }
                Err(cause) => return Err(Error::in_file(&self.path, cause)),
            }
        }
        self.warn_of_skipped();
        Ok(None)
    }

    fn stop_early(&mut self) -> Result<bool> {
        self.warn_of_skipped();
        Ok(true)
    }

    fn fraction_read(&self) -> Option<f64> {
        self.reader.fraction_read()
    }
}
