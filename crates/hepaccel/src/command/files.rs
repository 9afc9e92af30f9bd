//! The flags that all jobs share, and what is said of a job.

use std::path::PathBuf;

use anyhow::Result;
use clap::Args;
use hepaccel::{Backend, Job, Options, Report};

use super::trace::Trace;
use super::{progress, tell, warn};

#[derive(Args)]
#[command(next_help_heading = "Files")]
pub struct Files {
    /// Write the result here, and not to standard output. Tables are .csv, .csv.gz, .parquet or .root
    #[arg(short, long, value_name = "FILE")]
    output: Option<PathBuf>,
    /// Draw the result, as .png or .svg
    #[arg(long, value_name = "FILE")]
    plot: Option<PathBuf>,
    /// Read our column from one of another name. May be repeated
    #[arg(long, value_name = "OURS=THEIRS")]
    column: Vec<String>,
    /// Write the time of every stage here, as .json for Perfetto or chrome://tracing
    #[arg(long, value_name = "FILE")]
    trace: Option<PathBuf>,
    /// Do not record the version, the settings and the inputs' checksums with the output
    #[arg(long)]
    no_provenance: bool,
}

/// The flags of a job that streams events.
#[derive(Args)]
#[command(next_help_heading = "Events")]
pub struct EventFiles {
    /// Pass over the first N events. An input may be many files, a quoted pattern or @LIST.txt
    #[arg(long, value_name = "N", default_value_t = 0)]
    skip: u64,
    /// Stop after N events
    #[arg(long, value_name = "N")]
    max_events: Option<u64>,
    /// Events worked on at once, spread over the GPUs [default: one per thread, up to 16]
    #[arg(long, value_name = "N")]
    streams: Option<usize>,
    /// Write ROOT and Parquet with an entry for each event, and not for each row
    #[arg(long)]
    jagged: bool,
    #[command(flatten)]
    files: Files,
}

impl EventFiles {
    pub fn run(self, job: &impl Job, backend: Backend) -> Result<()> {
        let mut options = Options::default();
        set!(options, from self: skip, max_events, streams, jagged);
        self.files.run_with(job, backend, Some(options))
    }
}

impl Files {
    pub fn run(self, job: &impl Job, backend: Backend) -> Result<()> {
        self.run_with(job, backend, None)
    }

    fn run_with(self, job: &dyn Job, backend: Backend, of_stream: Option<Options>) -> Result<()> {
        let (is_stream, mut options) = (of_stream.is_some(), of_stream.unwrap_or_default());
        set!(options, from self: output, plot, no_provenance);
        (options.backend, options.columns) = (backend, self.column);
        options.monitor = Some(progress::monitor());
        let trace = self.trace.as_deref().map(Trace::start).transpose()?;
        let report = job.run(&options)?;
        options.monitor = None;
        summarise(&report, is_stream);
        trace.map_or(Ok(()), |trace| {
            trace.finish(report.inputs.iter().chain(&options.output))
        })
    }
}

fn summarise(report: &Report, is_stream: bool) {
    tell(format_args!("device: {}", report.device));
    report.notes.iter().for_each(tell);
    warn(report);
    let count = |count, thing| format!("{count} {thing}{}", if count == 1 { "" } else { "s" });
    let (rows, seconds) = (count(report.n_rows, "row"), report.elapsed.as_secs_f64());
    if is_stream {
        let (events, rate) = (
            count(report.n_events, "event"),
            report.n_events as f64 / seconds,
        );
        tell(format_args!(
            "{events} gave {rows} in {seconds:.2} s: {rate:.1} events a second"
        ));
    } else {
        tell(format_args!("{rows} in {seconds:.2} s"));
    }
}
