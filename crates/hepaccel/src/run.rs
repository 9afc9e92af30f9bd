//! The frame of every job: open the inputs, loop over events, publish all outputs or none.

use std::io::{Read, Write};
use std::path::{Path, PathBuf};
use std::time::Instant;

use gpu_core::Backend;
use hep_tables::{AtomicFile, EventId, Events, Grouping, Reader, Renames, Rows, Schema, Writer};
use tracing::info_span;

use crate::columns::{Table, n_rows, with_id};
use crate::flow::{Sink, Source};
use crate::plot::{Format, Plot};
use crate::{Error, Options, Report, Result, options};

/// One attempt at a job.
pub(crate) struct Run<'a> {
    pub options: &'a Options,
    /// Never `Auto`.
    pub backend: Backend,
    pub report: Report,
    /// Whether rows of several tables are matched by event.
    pub joins_tables: bool,
    grouping: Grouping,
    renames: Renames,
    inputs: Vec<PathBuf>,
    outputs: Vec<PathBuf>,
    tables: Vec<Writer>,
    files: Vec<AtomicFile>,
}

/// Runs a job and publishes its outputs.
///
/// Events are streamed. If their rows prove to be scattered, the job starts again on whole tables.
pub(crate) fn execute(options: &Options, job: impl Fn(&mut Run) -> Result<()>) -> Result<Report> {
    let start = Instant::now();
    options.plot.as_deref().map(Format::of).transpose()?;
    let mut run = Run::new(options, Grouping::Consecutive)?;
    if let Err(error) = job(&mut run) {
        let may_be_scattered = match error {
            Error::Table(hep_tables::Error::ScatteredEvent { .. }) => true,
            // Part of an event may fail to match the other tables before its next part is met.
            Error::Input { .. } => run.joins_tables,
            _ => false,
        };
        // A pipe cannot be read again.
        if !may_be_scattered || !run.inputs.iter().all(|input| input.is_file()) {
            return Err(error);
        }
        run = Run::new(options, Grouping::Scattered)?;
        job(&mut run)?;
    }
    run.check()?;
    run.files.into_iter().try_for_each(AtomicFile::commit)?;
    run.tables.into_iter().rev().try_for_each(Writer::commit)?;
    Ok(Report {
        elapsed: start.elapsed(),
        ..run.report
    })
}

impl<'a> Run<'a> {
    fn new(options: &'a Options, grouping: Grouping) -> Result<Self> {
        let (backend, device) = options::choose(options.backend)?;
        Ok(Self {
            options,
            backend,
            report: Report {
                device,
                ..Report::default()
            },
            joins_tables: false,
            grouping,
            renames: Renames::parse(&options.columns)?,
            inputs: Vec::new(),
            outputs: options.plot.iter().cloned().collect(),
            tables: Vec::new(),
            files: Vec::new(),
        })
    }

    /// Notes a file as an input, which no output may replace.
    pub fn input<'p>(&mut self, path: &'p Path) -> &'p Path {
        self.inputs.push(path.to_owned());
        path
    }

    pub fn read_bytes(&mut self, path: &Path) -> Result<Vec<u8>> {
        read_bytes(self.input(path))
    }

    pub fn read_table(&mut self, path: &Path, schema: &Schema) -> Result<Rows> {
        let _span = info_span!("read").entered();
        Ok(Reader::open(self.input(path), schema, &self.renames)?.read_all()?)
    }

    pub fn open_events(&mut self, path: &Path, schema: &Schema) -> Result<Events> {
        Ok(Events::open(
            self.input(path),
            schema,
            &self.renames,
            self.grouping,
        )?)
    }

    /// The job's main output.
    pub fn sink(&self, blank: Table) -> Sink<'a> {
        Sink {
            path: self.options.output.as_deref(),
            blank,
            follows_input: false,
        }
    }

    /// The loop of every job. `process` gives an event's rows for each sink, in the sinks' order.
    pub fn each_event<T>(
        &mut self,
        mut source: Source<T>,
        sinks: Vec<Sink>,
        mut process: impl FnMut(&mut Self, EventId, T) -> Result<Vec<Table>>,
    ) -> Result<()> {
        self.outputs
            .extend(sinks.iter().filter_map(|sink| Some(sink.path?.to_owned())));
        self.check()?;
        let mut writers = Vec::new();
        for sink in sinks {
            let mut writer = Writer::create(sink.path)?;
            writer.write(&with_id(source.blank_id, sink.blank))?;
            writers.push((
                writer,
                sink.follows_input && self.grouping == Grouping::Scattered,
            ));
        }
        while let Some((id, input)) = info_span!("read")
            .in_scope(|| source.events.next())
            .transpose()?
        {
            let is_any_sorted = writers.iter().any(|&(_, is_sorted)| is_sorted);
            let lines = is_any_sorted.then(|| (source.lines)(&input).to_vec());
            let tables = info_span!("process", %id).in_scope(|| process(self, id, input))?;
            self.report.n_events += 1;
            self.report.n_rows += tables.first().map_or(0, n_rows) as u64;
            let _span = info_span!("write").entered();
            for ((writer, is_sorted), table) in writers.iter_mut().zip(tables) {
                match &lines {
                    Some(lines) if *is_sorted => writer.write_sorted(lines, &with_id(id, table)),
                    _ => writer.write(&with_id(id, table)),
                }?;
            }
        }
        self.tables
            .extend(writers.into_iter().map(|(writer, _)| writer));
        Ok(())
    }

    /// Starts an output that is no table. It is published with the others.
    pub fn create(&mut self, path: &Path) -> Result<&mut AtomicFile> {
        self.outputs.push(path.to_owned());
        self.check()?;
        Ok(self.files.push_mut(AtomicFile::create(path)?))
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
        let file = self.files.push_mut(AtomicFile::create(path)?);
        file.write_all(&bytes)
            .map_err(|cause| Error::output(path, cause))
    }

    fn check(&self) -> Result<()> {
        let identity = |path: &PathBuf| {
            path.canonicalize()
                .or_else(|_| std::path::absolute(path))
                .ok()
        };
        for (at, output) in self.outputs.iter().enumerate() {
            let is_same = |other| identity(other) == identity(output);
            if output.is_file() && self.inputs.iter().any(is_same) {
                return Err(Error::output(output, "it is also an input"));
            }
            if (output.is_file() || !output.exists()) && self.outputs[..at].iter().any(is_same) {
                return Err(Error::output(output, "it is named for two outputs"));
            }
        }
        Ok(self.renames.check_all_used()?)
    }
}

/// A whole file, unpacked if its name ends in `.gz`.
pub(crate) fn read_bytes(path: &Path) -> Result<Vec<u8>> {
    let mut bytes = Vec::new();
    hep_tables::open(path)?
        .read_to_end(&mut bytes)
        .map_err(|cause| Error::in_file(path, cause))?;
    Ok(bytes)
}
