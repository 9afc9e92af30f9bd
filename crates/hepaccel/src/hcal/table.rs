//! `hcal table`.

use std::path::PathBuf;

use hcal_conditions::{ChannelId, Column, Era, Kind, Unit};

use super::{TowerMap, relay};
use crate::columns::{self, table};
use crate::frame::{as_text, execute};
use crate::plot::Plot;
use crate::{Error, Job, Options, Report, Result};

/// Lists a conditions file's barrel and endcap channels by dense index, as the device holds them.
#[derive(Clone, Debug, serde::Serialize)]
#[non_exhaustive]
pub struct Table {
    /// CMS conditions text.
    pub file: PathBuf,
    /// What the file holds.
    #[serde(serialize_with = "as_text")]
    pub kind: Kind,
    /// The segmentation of its channels.
    #[serde(serialize_with = "as_text")]
    pub era: Era,
    /// The unit of pedestals whose file states none.
    #[serde(serialize_with = "unit_as_text")]
    pub unit: Option<Unit>,
}

fn unit_as_text<S: serde::Serializer>(
    unit: &Option<Unit>,
    to: S,
) -> std::result::Result<S::Ok, S::Error> {
    serde::Serialize::serialize(&unit.map(|unit| unit.to_string()), to)
}

impl Table {
    /// The job for one file.
    pub fn new(file: impl Into<PathBuf>, kind: Kind, era: Era) -> Self {
        Self {
            file: file.into(),
            kind,
            era,
            unit: None,
        }
    }
}

impl Job for Table {
    fn run(&self, options: &Options) -> Result<Report> {
        execute("hcal table", self, options, |run| {
            let read = hcal_conditions::Table::read(
                run.read_bytes(&self.file)?,
                self.kind,
                self.era,
                self.unit,
            );
            let (table, report) = read.map_err(|cause| Error::in_file(&self.file, cause))?;
            relay(&self.file, &report, &mut run.report);
            let held = table
                .read_back(run.backend()?)
                .map_err(|cause| Error::in_file(&self.file, cause))?;
            run.report.n_events = 1;
            run.write_result(&columns(&held))?;
            run.plot(|| plot(&table))
        })
    }
}

fn columns(table: &hcal_conditions::Table) -> columns::Table {
    let (indices, ids): (Vec<_>, Vec<_>) = table
        .channels()
        .map(|(index, id)| (index as u64, id))
        .unzip();
    let field = |field: fn(ChannelId) -> i32| ids.iter().copied().map(field).collect::<Vec<_>>();
    let mut columns = table! {
        "dense_index": indices,
        "subdet": ids.iter().map(|id| id.subdetector().to_string()).collect::<Vec<_>>(),
        "ieta": field(ChannelId::ieta),
        "iphi": field(ChannelId::iphi),
        "depth": field(ChannelId::depth),
        "raw_id": ids.iter().map(|id| id.raw()).collect::<Vec<_>>(),
    };
    columns.extend(
        table
            .columns()
            .into_iter()
            .map(|(name, column)| match column {
                Column::Float(values) => (name, values[..ids.len()].into()),
                Column::Integer(values) => (name, values[..ids.len()].into()),
            }),
    );
    columns
}

fn plot(table: &hcal_conditions::Table) -> Plot {
    let (name, column) = table.columns().swap_remove(0);
    let mut map = TowerMap::default();
    for (row, (_, channel)) in table.channels().enumerate() {
        map.add(
            channel,
            match &column {
                Column::Float(values) => values[row].into(),
                Column::Integer(values) => values[row] as f64,
            },
        );
    }
    map.plot(format!("HCAL {}: {name}, mean over depth", table.kind()))
}
