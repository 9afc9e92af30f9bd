//! The files that both strip jobs read.

use std::io::BufReader;
use std::path::Path;

use hep_tables::{EventId, Schema};
use sistrip_clusters::{Cabling, CablingColumns, DropSummary, FrdReader, RawEvent};

use crate::flow::Source;
use crate::run::Run;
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

pub(super) fn open_raw<'a>(run: &mut Run, path: &'a Path) -> Result<Source<'a, RawEvent>> {
    let id = |run: u32, event: u32| EventId {
        run: Some(run.into()),
        event: Some(event.into()),
    };
    let reader = FrdReader::new(BufReader::new(hep_tables::open(run.input(path))?));
    let events = reader.map(move |event| match event {
        Ok(event) => Ok((id(event.id().run, event.id().event), event)),
        Err(cause) => Err(Error::in_file(path, cause)),
    });
    Ok(Source::new(id(0, 0), events))
}

pub(super) fn warn_of_drops(run: &mut Run, drops: &DropSummary) {
    run.report
        .warnings
        .extend(drops.to_string().lines().map(str::to_owned));
}
