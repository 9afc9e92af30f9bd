//! The project's chores: `cargo xtask --help`.

mod api;
mod bundle;
mod c;
mod dependant;
mod kernels;
mod lint;
mod python;
mod shell;

use std::path::PathBuf;

use anyhow::Result;
use clap::Parser;

use shell::{cargo, run};

/// One profile and one set of features for every chore, so that nothing is built twice.
const WHOLE_WORKSPACE: [&str; 3] = ["--release", "--workspace", "--locked"];

/// The benchmarks that have a target on the CPU.
const CPU_TARGETS: &str =
    "^(baseline|cpu)/(splines/weights-200k|hgcal/clue-1m|strips/ttbar|itk/gbts)$";

/// Unlike `--all-targets`, it builds no library as a test or a benchmark that has none.
const EVERYTHING: [&str; 7] = [
    "build",
    "--lib",
    "--bins",
    "--tests",
    "--examples",
    "--bench",
    "*",
];

#[derive(Parser)]
#[command(bin_name = "cargo xtask")]
enum Chore {
    /// Compile the CUDA kernels, installing nvcc under the target folder if there is none
    BuildKernels,
    /// Build everything and run `hepaccel demo`; on the CPU if there is no nvcc or no GPU
    Demo {
        /// Passed on to `hepaccel demo`
        #[arg(trailing_var_arg = true, allow_hyphen_values = true)]
        arguments: Vec<String>,
    },
    /// Compile the kernels, lint, and run every test, and once each benchmark that has a CPU target
    Test,
    /// Run rustfmt, clippy, rustdoc, clang-format, ruff and mypy, installing the last three
    Lint,
    /// Compare the public surfaces with the lists in `api/`; HEPACCEL_UPDATE=1 rewrites those
    Api,
    /// Run the criterion benchmarks
    Bench {
        /// Passed on to criterion: a filter, `--save-baseline NAME` and so on
        #[arg(trailing_var_arg = true, allow_hyphen_values = true)]
        arguments: Vec<String>,
    },
    /// Build the C library, and install it with its header and its pkg-config and CMake files
    InstallC {
        /// The folder that gets `include` and `lib`
        prefix: PathBuf,
    },
    /// Write a folder that tests and benchmarks a GPU node that has no Rust and no network
    GpuBundle {
        /// The folder; start its `run.sh` there
        folder: PathBuf,
    },
}

fn main() -> Result<()> {
    match Chore::parse() {
        Chore::BuildKernels => kernels::build(),
        Chore::Demo { arguments } => {
            match kernels::toolkit() {
                Ok(toolkit) => kernels::compile(&toolkit)?,
                Err(error) => eprintln!(
                    "warning: nvcc could not be had, so the demo runs on the CPU: {error:#}"
                ),
            }
            run(cargo([
                "run",
                "--release",
                "--locked",
                "--package",
                "hepaccel",
                "--",
                "demo",
            ])
            .args(arguments))
        }
        Chore::Test => {
            kernels::build_unless_declined()?;
            lint::all()?;
            run(cargo(EVERYTHING).args(WHOLE_WORKSPACE))?;
            run(cargo(["test", "--tests", "--no-fail-fast"]).args(WHOLE_WORKSPACE))?;
            run(cargo(["test", "--bench", "*"])
                .args(WHOLE_WORKSPACE)
                .args(["--", CPU_TARGETS]))?;
            run(cargo(["test", "--doc"]).args(WHOLE_WORKSPACE))?;
            run(&mut cargo([
                "test",
                "--locked",
                "--package=gpu-core",
                "--features=model-check",
                "--lib",
                "interleavings",
            ]))?;
            api::check()?;
            dependant::test()?;
            c::test()?;
            python::test()
        }
        Chore::InstallC { prefix } => {
            kernels::build_unless_declined()?;
            run(&mut cargo([
                "build",
                "--release",
                "--locked",
                "--package",
                "hepaccel-c",
            ]))?;
            c::install(&prefix)
        }
        Chore::Lint => lint::all(),
        Chore::Api => {
            run(cargo(EVERYTHING).args(WHOLE_WORKSPACE))?;
            api::check()
        }
        Chore::Bench { arguments } => {
            kernels::build_unless_declined()?;
            run(cargo(["bench", "--workspace", "--locked", "--bench", "*", "--"]).args(arguments))
        }
        Chore::GpuBundle { folder } => {
            kernels::build()?;
            bundle::write(&folder)
        }
    }
}
