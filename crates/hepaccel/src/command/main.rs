//! The `hepaccel` command: flags in, a job of the library run, its report out.

/// Copies flags to the settings of the same names.
macro_rules! set {
    ($settings:expr, from $flags:ident: $($field:ident),+) => {
        $($settings.$field = $flags.$field;)+
    };
}

mod hcal;
mod hgcal;
mod itk;
mod splines;
mod strips;
mod tools;

use std::io::{self, Write};
use std::path::PathBuf;
use std::process::ExitCode;

use anyhow::Result;
use clap::{Args, Parser, Subcommand};
use hepaccel::{Backend, Job, Options, Report};

/// Five GPU components of particle physics, for your own files, with the same bits on CPU and GPU.
#[derive(Parser)]
#[command(version, after_help = "Start with: hepaccel demo")]
struct Cli {
    #[command(subcommand)]
    command: Command,
    /// Where to compute: auto, cpu, cuda or cuda:N. Only auto falls back to the CPU
    #[arg(
        long,
        global = true,
        default_value = "auto",
        help_heading = "Resources"
    )]
    device: Backend,
    /// CPU threads [default: one per core]
    #[arg(long, global = true, value_name = "N", help_heading = "Resources")]
    #[arg(value_parser = clap::value_parser!(u16).range(1..=4096))]
    threads: Option<u16>,
}

#[derive(Subcommand)]
enum Command {
    /// CMS HCAL: conditions tables, and energies from digis
    #[command(subcommand)]
    Hcal(hcal::Command),
    /// CMS strip tracker: digis and clusters from raw data
    #[command(subcommand)]
    Strips(strips::Command),
    /// CMS HGCal: layer clusters, by CLUE
    #[command(subcommand)]
    Hgcal(hgcal::Command),
    /// ATLAS ITk and other pixel detectors: track seeds
    #[command(subcommand)]
    Itk(itk::Command),
    /// MaCh3's response splines: event weights
    #[command(subcommand)]
    Splines(splines::Command),
    #[command(flatten)]
    Tool(tools::Command),
}

#[derive(Args)]
#[command(next_help_heading = "Files")]
struct Files {
    /// Write the result here, and not to standard output. Tables are .csv or .csv.gz
    #[arg(short, long, value_name = "FILE")]
    output: Option<PathBuf>,
    /// Draw the result, as .png or .svg
    #[arg(long, value_name = "FILE")]
    plot: Option<PathBuf>,
    /// Read our column from one of another name. May be repeated
    #[arg(long, value_name = "OURS=THEIRS")]
    column: Vec<String>,
}

impl Files {
    fn run(self, job: &impl Job, backend: Backend) -> Result<()> {
        let mut options = Options::default();
        options.backend = backend;
        (options.output, options.plot, options.columns) = (self.output, self.plot, self.column);
        let report = job.run(&options)?;
        tell(format_args!("device: {}", report.device));
        report.notes.iter().for_each(tell);
        warn(&report);
        let Report {
            n_events,
            n_rows,
            elapsed,
            ..
        } = report;
        let plural = |count| if count == 1 { "" } else { "s" };
        tell(format_args!(
            "{n_events} event{} gave {n_rows} row{} in {:.2} s",
            plural(n_events),
            plural(n_rows),
            elapsed.as_secs_f64()
        ));
        Ok(())
    }
}

/// Writes a line to standard error. If that is closed, there is nobody to tell.
fn tell(line: impl std::fmt::Display) {
    let _ = writeln!(io::stderr(), "{line}");
}

fn warn(report: &Report) {
    report
        .warnings
        .iter()
        .for_each(|warning| tell(format_args!("warning: {warning}")));
}

fn run(cli: Cli) -> Result<()> {
    if let Some(threads) = cli.threads {
        rayon::ThreadPoolBuilder::new()
            .num_threads(threads.into())
            .build_global()?;
    }
    match cli.command {
        Command::Hcal(command) => command.run(cli.device),
        Command::Strips(command) => command.run(cli.device),
        Command::Hgcal(command) => command.run(cli.device),
        Command::Itk(command) => command.run(cli.device),
        Command::Splines(command) => command.run(cli.device),
        Command::Tool(command) => command.run(cli.device),
    }
}

/// Whether the reader of the output has had enough, as `head` soon has.
fn is_closed_pipe(error: &anyhow::Error) -> bool {
    let cause = match error.downcast_ref() {
        Some(hepaccel::Error::Table(hep_tables::Error::Write { cause, .. })) => Some(cause),
        _ => error.downcast_ref::<io::Error>(),
    };
    cause.is_some_and(|cause| cause.kind() == io::ErrorKind::BrokenPipe)
}

fn main() -> ExitCode {
    match run(Cli::parse()) {
        Ok(()) => ExitCode::SUCCESS,
        // What a shell reports for a program that SIGPIPE ended.
        Err(error) if is_closed_pipe(&error) => ExitCode::from(141),
        Err(error) => {
            tell(format_args!("error: {error}"));
            ExitCode::FAILURE
        }
    }
}
