//! The files that both strip jobs read.

use std::io::{BufReader, Read};
use std::path::{Path, PathBuf};

use hep_tables::{EventId, Schema};
use sistrip_clusters::{Cabling, CablingColumns, DropSummary, FrdReader, RawEvent};

use crate::frame::{FileEvents, Run, Source};
use crate::{Error, Result};

pub(super) fn read_cabling(run: &mut Run, path: Option<&Path>) -> Result<Option<Cabling>> {
    let Some(path) = path else { return Ok(None) };
    let rows = run.read_table(
        path,
        &Schema::new(["det_id", "apv_pair", "fed_id", "fed_ch"]),
    )?;
    let cabling = Cabling::new(CablingColumns {
        det_id: &rows.column("det_id")?,
        apv_pair: &rows.column("apv_pair")?,
        fed_id: &rows.column("fed_id")?,
        fed_ch: &rows.column("fed_ch")?,
    });
    cabling
        .map(Some)
        .map_err(|cause| Error::in_rows(&rows, cause.row(), EventId::default(), cause))
}

struct RawFile {
    path: PathBuf,
    reader: FrdReader<BufReader<Box<dyn Read + Send>>>,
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
        let event = self.reader.next().transpose();
        let event = event.map_err(|cause| Error::in_file(&self.path, cause))?;
        Ok(event.map(|event| {
            let (run, number) = (event.id().run.into(), event.id().event.into());
            (
                EventId {
                    run: Some(run),
                    event: Some(number),
                },
                event,
            )
        }))
    }
}

pub(super) fn open_raw<'a>(run: &Run, names: &[PathBuf]) -> Result<Source<'a, RawEvent>> {
    let inputs = run.inputs.clone();
    Source::of_files(&run.inputs, run.options, names, move |path| {
        let reader = FrdReader::new(BufReader::new(hep_tables::open(inputs.note(path))?));
        Ok(RawFile {
            path: path.to_owned(),
            reader,
        })
    })
}

pub(super) fn warn_of_drops(run: &mut Run, drops: &DropSummary) {
    run.report
        .warnings
        .extend(drops.to_string().lines().map(str::to_owned));
}
