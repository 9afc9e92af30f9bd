//! The commands that belong to no one component.

use std::io::{Write, stdout};
use std::path::{Path, PathBuf};

use anyhow::{Result, anyhow, ensure};
use clap::builder::{PossibleValuesParser, TypedValueParser};
use clap::{CommandFactory, Subcommand};
use gpu_core::Device;
use hepaccel::{Backend, Component, Simulation};

use super::{tell, warn};

#[derive(Subcommand)]
pub enum Command {
    /// Simulate input for all five components, run them and plot the results
    #[command(after_help = "Example: hepaccel demo -o demo")]
    Demo {
        /// The folder for inputs, results and plots
        #[arg(short, long, value_name = "DIR", default_value = "hepaccel-demo")]
        output: PathBuf,
    },
    /// Write simulated files that a component's commands accept
    #[command(after_help = "Example: hepaccel simulate hgcal -o toy --events 10")]
    Simulate {
        /// Whose input to make
        #[arg(value_parser = components())]
        component: Component,
        /// The folder for the files
        #[arg(short, long, value_name = "DIR")]
        output: PathBuf,
        /// The number of events [default: 3, and 10000 for splines]
        #[arg(long, value_name = "N", value_parser = clap::value_parser!(u32).range(1..))]
        events: Option<u32>,
        /// The same seed gives the same files
        #[arg(long, default_value_t = 1)]
        seed: u64,
        #[command(flatten)]
        itk: Box<super::itk::Simulated>,
    },
    /// List what is usable for --device
    #[command(after_help = "Example: hepaccel devices")]
    Devices,
    /// Check on simulated events that the GPU gives the CPU's results, bit for bit
    ///
    /// With --device cpu, it compares one thread with all of them.
    #[command(after_help = "Example: hepaccel validate --device cuda:1 --seed 7")]
    Validate {
        /// The seed of the simulation
        #[arg(long, default_value_t = 1)]
        seed: u64,
    },
    /// Print a shell's completion script
    #[command(after_help = "Example: source <(hepaccel completions bash)")]
    Completions {
        /// The shell
        shell: clap_complete::Shell,
    },
}

fn components() -> impl TypedValueParser<Value = Component> {
    let all = || Component::ALL.iter().copied();
    PossibleValuesParser::new(all().map(Component::name)).try_map(move |name| {
        all()
            .find(|component| component.name() == name)
            .ok_or("unknown component")
    })
}

impl Command {
    pub fn run(self, backend: Backend) -> Result<()> {
        match self {
            Self::Demo { output } => demo(&output, backend),
            Self::Simulate {
                component,
                output,
                events,
                seed,
                itk,
            } => {
                let mut simulation = Simulation::new(component);
                (simulation.n_events, simulation.seed) =
                    (events.unwrap_or(simulation.n_events), seed);
                itk.apply(&mut simulation)?;
                let files = simulation.write(output)?;
                Ok(files
                    .iter()
                    .try_for_each(|file| writeln!(stdout(), "{}", file.display()))?)
            }
            Self::Completions { shell } => {
                // The generator would panic on a closed pipe.
                let mut script = Vec::new();
                clap_complete::generate(shell, &mut super::Cli::command(), "hepaccel", &mut script);
                Ok(stdout().write_all(&script)?)
            }
            Self::Devices => devices(),
            Self::Validate { seed } => validate(backend, seed),
        }
    }
}

fn demo(folder: &Path, backend: Backend) -> Result<()> {
    tell(format_args!(
        "simulating and running all five components in {}",
        folder.display()
    ));
    let steps = hepaccel::demo(folder, backend)?;
    steps
        .iter()
        .take(1)
        .for_each(|step| tell(format_args!("device: {}", step.report.device)));
    steps.iter().for_each(|step| warn(&step.report));
    let mut out = stdout().lock();
    writeln!(
        out,
        "{:<24}{:>7}{:>8}{:>9}  result (with a .png beside it)",
        "command", "events", "rows", "seconds"
    )?;
    for step in &steps {
        let (report, result) = (&step.report, step.result.display());
        let seconds = report.elapsed.as_secs_f64();
        writeln!(
            out,
            "{:<24}{:>7}{:>8}{seconds:>9.2}  {result}",
            step.name, report.n_events, report.n_rows
        )?;
    }
    Ok(())
}

fn devices() -> Result<()> {
    let mut out = stdout().lock();
    writeln!(out, "cpu     {} threads", rayon::current_num_threads())?;
    for ordinal in 0..Device::count().unwrap_or(0).max(1) {
        match Device::open(ordinal) {
            Ok(device) => {
                let ((major, minor), gib) = (device.capability(), device.memory_bytes() >> 30);
                writeln!(
                    out,
                    "cuda:{ordinal}  {}, compute capability {major}.{minor}, {gib} GiB",
                    device.name()
                )?;
            }
            Err(error) => writeln!(out, "cuda:{ordinal}  not usable: {error}")?,
        }
    }
    Ok(())
}

fn validate(backend: Backend, seed: u64) -> Result<()> {
    let comparisons = hepaccel::validate(backend, seed).map_err(|error| match error {
        hepaccel::Error::Gpu(cause) => anyhow!("nothing was compared: {cause}\n  help: --device cpu compares one thread with all of them"),
        error => error.into(),
    })?;
    let mut out = stdout().lock();
    for comparison in &comparisons {
        let (name, report) = (comparison.step.name, &comparison.step.report);
        let verdict = comparison
            .first_difference
            .map_or("identical".to_owned(), |line| {
                format!("DIFFERENT from line {line}")
            });
        writeln!(
            out,
            "{name:<24}{:>7} rows, one CPU thread against {}: {verdict}",
            report.n_rows, report.device
        )?;
    }
    let n_different = comparisons
        .iter()
        .filter(|comparison| comparison.first_difference.is_some())
        .count();
    ensure!(
        n_different == 0,
        "{n_different} results differ between the back ends"
    );
    Ok(())
}
