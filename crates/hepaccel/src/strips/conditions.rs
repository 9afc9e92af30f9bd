//! `strips conditions`, and the reading of conditions in either form.

use std::path::{Path, PathBuf};

use hep_tables::{EventId, Rows, Schema};
use sistrip_clusters::{Conditions, StripColumns};

use super::input::side_by_side;
use crate::frame::{Run, execute};
use crate::plot::Histogram;
use crate::{Error, Job, Options, Report, Result};

const PACKED_EXTENSION: &str = "strips";

/// Checks a table of conditions, and writes it as a `.strips` file, which loads far sooner.
#[derive(Clone, Debug, serde::Serialize)]
#[non_exhaustive]
pub struct PackConditions {
    /// A table of `det_id,strip,noise,gain,bad`.
    pub table: PathBuf,
}

impl PackConditions {
    /// The job for this table.
    pub fn new(table: impl Into<PathBuf>) -> Self {
        Self {
            table: table.into(),
        }
    }
}

impl Job for PackConditions {
    fn run(&self, options: &Options) -> Result<Report> {
        let path = options.output.as_deref().filter(|path| is_packed(path));
        let path = path
            .ok_or_else(|| Error::settings("packed conditions need a file: give -o FILE.strips"))?;
        if is_packed(&self.table) {
            return Err(Error::in_file(
                &self.table,
                "these conditions are packed already",
            ));
        }
        execute("strips conditions", self, options, |run| {
            let (conditions, rows) = read_table(run, &self.table)?;
            let written = conditions.write_packed(run.create(path)?);
            written.map_err(|cause| Error::output(path, cause))?;
            let n_bad = rows
                .column("bad")?
                .into_iter()
                .filter(|&bad: &bool| bad)
                .count();
            run.report.n_rows = rows.len() as u64;
            run.report.notes.push(format!(
                "{} modules with {} strips, of which {n_bad} are bad",
                conditions.n_modules(),
                rows.len()
            ));
            if !run.wants_plot() {
                return Ok(());
            }
            let (noise, gain) = (rows.column::<f32>("noise")?, rows.column("gain")?);
            // A bin for each tenth that can be stored.
            let n_bins = (10.0 * noise.iter().copied().fold(1.0, f32::max)) as usize + 5;
            let mut noises = Histogram::new(-0.05..n_bins as f64 / 10.0 - 0.05, n_bins);
            noises.fill(noise);
            let histograms = [
                (["Noise", "noise, ADC counts", "strips"], noises),
                (["Gain", "gain", "strips"], Histogram::of(&gain)),
            ];
            run.plot(|| side_by_side("Strip conditions", histograms))
        })
    }
}

fn is_packed(path: &Path) -> bool {
    hep_tables::extension(path) == PACKED_EXTENSION
}

pub(super) fn read_conditions(run: &Run, path: &Path) -> Result<Conditions> {
    if !is_packed(path) {
        return Ok(read_table(run, path)?.0);
    }
    Conditions::read_packed(hep_tables::open(run.input(path))?)
        .map_err(|cause| Error::in_file(path, cause))
}

fn read_table(run: &Run, path: &Path) -> Result<(Conditions, Rows)> {
    let rows = run.read_table(
        path,
        &Schema::new(["det_id", "strip", "noise", "gain", "bad"]),
    )?;
    let conditions = Conditions::from_strips(StripColumns {
        det_id: &rows.column("det_id")?,
        strip: &rows.column("strip")?,
        noise: &rows.column("noise")?,
        gain: &rows.column("gain")?,
        bad: &rows.column("bad")?,
    });
    match conditions {
        Ok(conditions) => Ok((conditions, rows)),
        Err(cause) => Err(Error::in_rows(
            &rows,
            cause.row(),
            EventId::default(),
            cause,
        )),
    }
}
