//! The frame of every job: open the inputs, work, publish all outputs or none.

use std::fmt::Debug;
use std::io::Write;
use std::path::{Path, PathBuf};
use std::time::Instant;

use gpu_core::Backend;
use hep_tables::{AtomicFile, Grouping, Rows, Schema, Writer};
use serde::Serialize;
use tracing::info_span;

use super::outputs::Outputs;
use super::{Devices, Inputs, Source, provenance};
use crate::columns::{Table, n_rows};
use crate::plot::{Format, Plot};
use crate::{Error, Options, Progress, Report, Result};

/// One attempt at a job.
pub(crate) struct Run<'a> {
    pub options: &'a Options,
    pub inputs: Inputs,
    pub report: Report,
    /// Set by a job that has no kernels, so that no GPU is started for it.
    pub is_cpu_only: bool,
    pub(super) outputs: Outputs,
    pub(super) has_streamed: bool,
}

/// Runs a job and publishes its outputs, with a record of `command` and `job`.
///
/// Events are streamed. If their rows prove to be scattered, the job starts again on whole tables.
pub(crate) fn execute(
    command: &str,
    job: &(impl Serialize + Debug),
    options: &Options,
    work: impl Fn(&mut Run) -> Result<()>,
) -> Result<Report> {
    let start = Instant::now();
    options.check()?;
    let mut run = Run::new(options, Grouping::Consecutive)?;
    if let Err(error) = work(&mut run) {
        if !run.may_be_scattered(&error) {
            return Err(error);
        }
        run = Run::new(options, Grouping::Scattered)?;
        work(&mut run)?;
    }
    let checksums = run.inputs.ledger().checksums.take();
    let record = checksums.map(|checksums| provenance::record(command, job, options, checksums));
    let report = run.publish(record.as_deref())?;
    Ok(Report {
        elapsed: start.elapsed(),
        ..report
    })
}

impl<'a> Run<'a> {
    fn new(options: &'a Options, grouping: Grouping) -> Result<Self> {
        options.plot.as_deref().map(Format::of).transpose()?;
        let mut outputs = Outputs::default();
        options.plot.iter().for_each(|plot| outputs.claim(plot));
        let is_recorded = !options.no_provenance && options.output.is_some();
        // A GPU that was asked for and is missing is told of before any long reading.
        let asked = (options.backend != Backend::Auto).then(|| Devices::all(options.backend));
        Ok(Self {
            options,
            inputs: Inputs::new(options, grouping, is_recorded)?,
            report: Report {
                device: asked
                    .transpose()?
                    .map_or("cpu".to_owned(), |devices| devices.description),
                ..Report::default()
            },
            outputs,
            is_cpu_only: false,
            has_streamed: false,
        })
    }

    fn may_be_scattered(&self, error: &Error) -> bool {
        let ledger = self.inputs.ledger();
        let is_suspect = match error {
            Error::Table(hep_tables::Error::ScatteredEvent { .. }) => true,
            // Part of an event may fail to match the other tables before its next part is met.
            Error::Input { .. } => ledger.joins_tables,
            _ => false,
        };
        // A pipe cannot be read again.
        is_suspect && ledger.files.iter().all(|input| input.is_file())
    }

    fn publish(mut self, provenance: Option<&str>) -> Result<Report> {
        let _span = info_span!("publish").entered();
        if !self.has_streamed && (self.options.skip > 0 || self.options.max_events.is_some()) {
            return Err(Error::settings(
                "this job takes its input whole, so --skip and --max-events cannot apply",
            ));
        }
        provenance
            .map(|text| self.outputs.record(text, self.options.output.as_deref()))
            .transpose()?;
        self.check()?;
        self.outputs.publish()?;
        let mut ledger = self.inputs.ledger();
        self.report.warnings.append(&mut ledger.warnings);
        self.report.inputs = std::mem::take(&mut ledger.files);
        self.report.inputs.sort();
        self.report.inputs.dedup();
        Ok(self.report)
    }

    pub(super) fn check(&self) -> Result<()> {
        self.outputs.check(&self.inputs.ledger().files)?;
        self.inputs.check_renames()
    }

    /// Where to do one pass over the inputs opened so far. Never `Auto`.
    pub fn backend(&mut self) -> Result<Backend> {
        let devices = Devices::for_input(self.options.backend, &self.inputs.ledger().files);
        Ok(self.take(devices?.first()?)[0])
    }

    /// Where to do work that takes less time than its upload, however large. Never `Auto`.
    pub fn backend_for_brief_work(&mut self) -> Result<Backend> {
        Ok(self.take(Devices::for_brief_work(self.options.backend)?.first()?)[0])
    }

    /// Where to do work that is long however small its input is. Never `Auto`.
    pub fn backend_for_long_work(&mut self) -> Result<Backend> {
        Ok(self.take(Devices::all(self.options.backend)?.first()?)[0])
    }

    pub(super) fn take(&mut self, devices: Devices) -> Vec<Backend> {
        self.report.device = devices.description;
        devices.backends
    }

    /// Notes a file as an input, which no output may replace.
    pub fn input<'p>(&self, path: &'p Path) -> &'p Path {
        self.inputs.note(path)
    }

    pub fn read_bytes(&self, path: &Path) -> Result<Vec<u8>> {
        self.inputs.read_bytes(path)
    }

    pub fn read_table(&self, path: &Path, schema: &Schema) -> Result<Rows> {
        self.inputs.read_table(path, schema)
    }

    /// The first table's columns without rows, and the events of all. A name may be a pattern or a list.
    pub fn open_events<'s>(
        &self,
        names: &[PathBuf],
        schema: &Schema,
    ) -> Result<(Rows, Source<'s, Rows>)> {
        Source::of_tables(&self.inputs, self.options, names, schema)
    }

    /// Starts a table, or with no path standard output. Open the inputs first, and [keep](Self::keep) it.
    pub fn create_table(&mut self, path: Option<&Path>) -> Result<Writer> {
        path.iter().for_each(|path| self.outputs.claim(path));
        self.check()?;
        Ok(Writer::create(path)?)
    }

    /// Takes a written table, to publish it with the other outputs.
    pub fn keep(&mut self, path: Option<&Path>, table: Writer) {
        self.outputs.tables.push((path.map(Path::to_owned), table));
    }

    /// Writes the main output in one piece.
    pub fn write_result(&mut self, table: &Table) -> Result<()> {
        let _span = info_span!("write").entered();
        let path = self.options.output.as_deref();
        let mut writer = self.create_table(path)?;
        writer.write(table)?;
        self.report.n_rows = n_rows(table) as u64;
        self.keep(path, writer);
        Ok(())
    }

    /// Starts an output that is no table. It is published with the others.
    pub fn create(&mut self, path: &Path) -> Result<&mut AtomicFile> {
        let file = self.create_file(path)?;
        Ok(self.outputs.files.push_mut(file))
    }

    /// The same, for a job that holds the file for a while, and then [keeps](Self::keep_file) it.
    pub fn create_file(&mut self, path: &Path) -> Result<AtomicFile> {
        self.outputs.claim(path);
        self.check()?;
        Ok(AtomicFile::create(path)?)
    }

    pub fn keep_file(&mut self, file: AtomicFile) {
        self.outputs.files.push(file);
    }

    /// Notes a file that the job writes by itself, so that it is no input and no other output.
    pub fn claim(&mut self, path: &Path) {
        self.outputs.claim(path);
    }

    /// Tells the caller how far the job is. Call it often: it is cheap, and the caller's chance to stop.
    pub fn progress(
        &self,
        done: u64,
        unit: &'static str,
        fraction: Option<f64>,
        detail: &str,
    ) -> Result<()> {
        let progress = Progress {
            done,
            unit,
            fraction,
            detail,
        };
        self.options
            .monitor
            .as_ref()
            .map_or(Ok(()), |monitor| monitor.tell(&progress))
    }

    pub fn wants_plot(&self) -> bool {
        self.options.plot.is_some()
    }

    /// Draws the job's picture, if one was asked for.
    pub fn plot(&mut self, plot: impl FnOnce() -> Plot) -> Result<()> {
        let Some(path) = &self.options.plot else {
            return Ok(());
        };
        let _span = info_span!("plot").entered();
        let bytes = plot()
            .render(Format::of(path)?)
            .map_err(|cause| Error::output(path, cause))?;
        let file = self.outputs.files.push_mut(AtomicFile::create(path)?);
        file.write_all(&bytes)
            .map_err(|cause| Error::output(path, cause))
    }
}
