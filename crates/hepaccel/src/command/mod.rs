//! The `hepaccel` command: flags in, a job of the library run, its report out.

/// Copies flags to the settings of the same names.
macro_rules! set {
    ($settings:expr, from $flags:ident: $($field:ident),+) => {
        $($settings.$field = $flags.$field;)+
    };
}

mod files;
mod fit;
mod hcal;
mod hgcal;
mod itk;
mod progress;
mod splines;
mod strips;
mod tools;
mod trace;

use std::ffi::OsString;
use std::io::{self, Write};

use anyhow::Result;
use clap::{Parser, Subcommand};
use files::{EventFiles, Files};
use hepaccel::{Backend, Report};

/// Five GPU components of particle physics, for your own files, with the same bits on CPU and GPU.
#[derive(Parser)]
#[command(
    name = "hepaccel",
    bin_name = "hepaccel",
    version,
    after_help = "Start with: hepaccel demo"
)]
struct Cli {
    #[command(subcommand)]
    command: Command,
    /// Where to compute: auto, cpu, cuda (all GPUs) or cuda:N. Only auto falls back to the CPU
    #[arg(
        long,
        global = true,
        default_value = "auto",
        help_heading = "Resources"
    )]
    device: Backend,
    /// CPU threads [default: the cores that Slurm or HTCondor granted, or else all]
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
    /// Fits with spline weights: likelihoods, scans, best fits and posteriors
    #[command(subcommand)]
    Fit(fit::Command),
    #[command(flatten)]
    Tool(tools::Command),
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
    let threads = cli
        .threads
        .map_or_else(hepaccel::granted_cores, usize::from);
    rayon::ThreadPoolBuilder::new()
        .num_threads(threads)
        .thread_name(|number| format!("core {number}"))
        .build_global()?;
    match cli.command {
        Command::Hcal(command) => command.run(cli.device),
        Command::Strips(command) => command.run(cli.device),
        Command::Hgcal(command) => command.run(cli.device),
        Command::Itk(command) => command.run(cli.device),
        Command::Splines(command) => command.run(cli.device),
        Command::Fit(command) => command.run(cli.device),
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

/// Runs a command line, whose first word is the program's name, and returns the exit status.
///
/// It sets up rayon's global pool, so call it once, and before anything else uses that.
pub fn main(arguments: impl IntoIterator<Item: Into<OsString>>) -> u8 {
    let arguments: Vec<OsString> = arguments.into_iter().map(Into::into).collect();
    let status = match Cli::try_parse_from(arguments).map(run) {
        Ok(Ok(())) => 0,
        // What a shell reports for a program that SIGPIPE ended.
        Ok(Err(error)) if is_closed_pipe(&error) => 141,
        Ok(Err(error)) => {
            tell(format_args!("error: {error}"));
            1
        }
        Err(usage) => {
            let _ = usage.print();
            if usage.use_stderr() { 2 } else { 0 }
        }
    };
    // Another language's runtime would not flush it.
    let _ = io::stdout().flush();
    status
}
