//! HCAL conditions, method-0 reconstruction and trigger tables.

mod diff;
mod digis;
mod intervals;
mod lut;
mod maps;
mod payload;
mod reco;
mod table;

use std::path::Path;

pub use diff::Diff;
use hcal_conditions::ChannelId;
pub use hcal_conditions::{Era, Kind, LutSettings, Settings, Unit};
pub use lut::Lut;
pub use payload::Conversion;
pub use reco::Reco;
pub use table::Table;

use crate::Report;
use crate::columns::{self, table};

/// Passes on what the reader of a conditions file skipped or doubted.
fn relay(file: &Path, read: &hcal_conditions::Report, report: &mut Report) {
    let line = format!("{}: {read}", file.display());
    if read.missing > 0 {
        report.warn(line);
    } else {
        report.notes.push(line);
    }
    for warning in &read.warnings {
        report.warn(format!("{}: {warning}", file.display()));
    }
}

/// The columns that name a channel of `era`, then `others`.
fn by_channel(era: Era, ids: &[ChannelId], others: columns::Table) -> columns::Table {
    let field = |field: fn(ChannelId) -> i32| ids.iter().copied().map(field).collect::<Vec<_>>();
    let indices = ids.iter().filter_map(|&id| era.dense_index(id));
    let mut columns = table! {
        "dense_index": indices.map(|index| index as u32).collect::<Vec<_>>(),
        "subdet": ids.iter().map(|id| id.subdetector().name()).collect::<Vec<_>>(),
        "ieta": field(ChannelId::ieta),
        "iphi": field(ChannelId::iphi),
        "depth": field(ChannelId::depth),
        "raw_id": ids.iter().map(|id| id.raw()).collect::<Vec<_>>(),
    };
    columns.extend(others);
    columns
}
