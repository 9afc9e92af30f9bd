//! The formatters and linters, on all code.

use std::fs;
use std::path::{Path, PathBuf};
use std::process::Command;

use anyhow::Result;

use crate::WHOLE_WORKSPACE;
use crate::shell::{cargo, install_wheels, run};

/// The crates whose dependants may leave the feature `cuda` off.
const WITHOUT_CUDA: [&str; 4] = [
    "--exclude",
    "benchmarks",
    "--no-default-features",
    "--all-targets",
];
const DENY_WARNINGS: [&str; 3] = ["--", "-D", "warnings"];

pub fn all() -> Result<()> {
    for component in ["rustfmt", "clippy"] {
        if !cargo([component.trim_start_matches("rust"), "--version"])
            .output()?
            .status
            .success()
        {
            run(Command::new("rustup").args(["component", "add", component]))?;
        }
    }
    run(&mut cargo(["fmt", "--all", "--check"]))?;

    let mut files = Vec::new();
    list_files(kernel_build::workspace_dir(), &mut files)?;
    let ending_in = |extensions: &[&str]| -> Vec<&PathBuf> {
        let fits = |file: &&PathBuf| {
            file.extension()
                .is_some_and(|found| extensions.iter().any(|wanted| found == *wanted))
        };
        files.iter().filter(fits).collect()
    };
    let (cpp, python) = (
        ending_in(&["cu", "cuh", "c", "h", "cpp", "C"]),
        ending_in(&["py", "pyi"]),
    );
    run(tool("clang-format", "23.1.5")?
        .args(["--dry-run", "--Werror"])
        .args(cpp))?;
    run(tool("ruff", "0.17.8")?
        .args(["check", "--no-cache"])
        .args(&python))?;
    run(tool("ruff", "0.17.8")?
        .args(["format", "--check", "--no-cache"])
        .args(&python))?;
    let is_test = |file: &&PathBuf| {
        file.strip_prefix(kernel_build::workspace_dir())
            .is_ok_and(|file| file.iter().any(|part| part == "tests"))
    };
    // In the tests' environment, which has NumPy's types.
    run(crate::python::interpreter()?
        .args(["-m", "mypy", "--strict", "--cache-dir=/dev/null"])
        .args(python.into_iter().filter(|file| !is_test(file))))?;

    run(cargo(["clippy", "--all-targets"])
        .args(WHOLE_WORKSPACE)
        .args(DENY_WARNINGS))?;
    run(cargo(["clippy"])
        .args(WHOLE_WORKSPACE)
        .args(WITHOUT_CUDA)
        .args(DENY_WARNINGS))?;
    run(cargo(["doc", "--no-deps"])
        .args(WHOLE_WORKSPACE)
        .env("RUSTDOCFLAGS", "-D warnings"))
}

/// A tool from PyPI, installed under the target folder on first use.
fn tool(name: &str, version: &str) -> Result<Command> {
    let folder = kernel_build::target_dir().join(format!("tools/{name}-{version}"));
    if !folder.is_dir() {
        install_wheels(&folder, &[&format!("{name}=={version}")])?;
    }
    let mut command = Command::new(folder.join("bin").join(name));
    command.env("PYTHONPATH", folder);
    Ok(command)
}

fn list_files(folder: &Path, files: &mut Vec<PathBuf>) -> Result<()> {
    for entry in fs::read_dir(folder)? {
        let entry = entry?;
        let is_ours =
            !entry.file_name().to_string_lossy().starts_with('.') && entry.file_name() != "target";
        if !entry.file_type()?.is_dir() {
            files.push(entry.path());
        } else if is_ours && entry.path() != kernel_build::target_dir() {
            list_files(&entry.path(), files)?;
        }
    }
    Ok(())
}
