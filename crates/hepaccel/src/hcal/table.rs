//! `hcal table`.

use std::fmt::Display;
use std::io::Write;
use std::path::PathBuf;

use hcal_conditions::{Column, Era, Kind, SipmCharacteristics, Unit};

use super::payload::Payloads;
use super::{Conversion, by_channel, maps, relay};
use crate::columns::{self, n_rows};
use crate::frame::{Run, execute};
use crate::plot::{Fill, Plot};
use crate::{Error, Job, Options, Report, Result};

/// Lists a conditions file's barrel and endcap channels by dense index, as the device holds them.
/// An output named `.txt` gets CMS's text form.
#[derive(Clone, Debug, serde::Serialize)]
#[non_exhaustive]
pub struct Table {
    /// CMS conditions text.
    pub file: PathBuf,
    /// What the file holds.
    pub kind: Kind,
    /// The segmentation of its channels.
    pub era: Era,
    /// The unit of pedestals or widths whose file states none.
    pub unit: Option<Unit>,
    /// Converts pedestals or widths to fC.
    pub conversion: Option<Conversion>,
}

impl Table {
    /// The job for one file.
    pub fn new(file: impl Into<PathBuf>, kind: Kind, era: Era) -> Self {
        Self {
            file: file.into(),
            kind,
            era,
            unit: None,
            conversion: None,
        }
    }

    fn list_sipm_types(&self, run: &mut Run) -> Result<()> {
        if run.wants_plot() || self.conversion.is_some() {
            let cause = format!("{} have no channels to plot or convert", self.kind);
            return Err(Error::settings(cause));
        }
        let read = SipmCharacteristics::read(run.read_bytes(&self.file)?);
        let (types, report) = read.map_err(|cause| Error::in_file(&self.file, cause))?;
        relay(&self.file, &report, &mut run.report);
        write(run, &types, values(types.columns()))
    }
}

impl Job for Table {
    fn run(&self, options: &Options) -> Result<Report> {
        execute("hcal table", self, options, |run| {
            if self.kind == Kind::SipmCharacteristics {
                return self.list_sipm_types(run);
            }
            let (era, unit) = (self.era, self.unit);
            let conversion = self.conversion.as_ref();
            let [table] = Payloads { era, unit }.load(run, [&self.file], self.kind, conversion)?;
            if let (Some(given), Some(stated), None) = (unit, table.unit(), conversion)
                && given != stated
            {
                let cause =
                    format!("the file's unit is {stated}, not {given}; --qie-data converts to fC");
                return Err(Error::in_file(&self.file, cause));
            }
            let ids: Vec<_> = table.channels().map(|(_, id)| id).collect();
            write(run, &table, by_channel(era, &ids, values(table.columns())))?;
            run.plot(|| plot(&table))
        })
    }
}

fn write(run: &mut Run, text: &impl Display, columns: columns::Table) -> Result<()> {
    match run.options.output.as_deref() {
        Some(path)
            if path
                .extension()
                .is_some_and(|end| end.eq_ignore_ascii_case("txt")) =>
        {
            run.report.n_rows = n_rows(&columns) as u64;
            let written = run.create(path)?.write_all(text.to_string().as_bytes());
            written.map_err(|cause| Error::output(path, cause))
        }
        _ => run.write_result(&columns),
    }
}

fn values(columns: Vec<(String, Column)>) -> columns::Table {
    let named = |(name, column)| match column {
        Column::Float(values) => (name, values.into()),
        Column::Integer(values) => (name, values.into()),
    };
    columns.into_iter().map(named).collect()
}

fn plot(table: &hcal_conditions::Table) -> Plot {
    let (name, column) = table.columns().swap_remove(0);
    let value = |(row, (_, id)): (usize, _)| match &column {
        Column::Float(values) => (id, Fill::Value(f64::from(values[row]))),
        Column::Integer(values) => (id, Fill::Value(values[row] as f64)),
    };
    let missing = table.missing().map(|id| (id, Fill::Alert));
    let unit = table
        .unit()
        .map_or(String::new(), |unit| format!(" ({unit})"));
    maps::by_depth(
        format!("HCAL {}{unit}: {name}", table.kind()),
        "Red: no row",
        None,
        table.channels().enumerate().map(value).chain(missing),
    )
}
