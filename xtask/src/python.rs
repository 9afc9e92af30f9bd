//! Tests the Python package around the extension that cargo has built, and the file formats
//! against their Python peers.

use std::fs;
use std::path::{Path, PathBuf};
use std::process::Command;

use anyhow::{Context, Result};
use kernel_build::{target_dir, workspace_dir};
use tempfile::TempDir;

use crate::shell::run;

/// ArviZ 1 needs Python 3.12, so its version follows the interpreter's.
const REQUIREMENTS: [&str; 9] = [
    "arviz>=0.23,<2",
    "awkward==2.15.1",
    "distributed==2026.11.0",
    "iminuit==2.33.0",
    "mypy==2.5.0",
    "numpy==2.4.6",
    "pyarrow==27.0.0",
    "pytest==9.2.0",
    "uproot==5.7.9",
];

/// The interpreter of a virtual environment under the target folder, which is made on first use.
pub fn interpreter() -> Result<Command> {
    let folder = target_dir().join("tools/python");
    let (python, receipt) = (folder.join("bin/python"), folder.join("requirements.txt"));
    let wanted = REQUIREMENTS.join("\n");
    if !python.exists() || !fs::read_to_string(&receipt).is_ok_and(|installed| installed == wanted)
    {
        run(Command::new("python3")
            .args(["-m", "venv", "--clear", "--without-pip"])
            .arg(&folder))?;
        run(Command::new("python3")
            .args(["-m", "pip", "--python"])
            .arg(&python)
            .args([
                "install",
                "--quiet",
                "--disable-pip-version-check",
                "--only-binary=:all:",
                "--no-compile",
            ])
            .args(REQUIREMENTS))?;
        fs::write(receipt, wanted)?;
    }
    let mut command = Command::new(python);
    command.current_dir(workspace_dir());
    Ok(command)
}

/// A folder for `PYTHONPATH`. Needs the extension built.
pub fn site() -> Result<TempDir> {
    let site = tempfile::tempdir()?;
    copy_folder(&crates().join("hepaccel-python/python"), site.path())?;
    let extension = target_dir().join("release/libhepaccel_python.so");
    fs::copy(&extension, site.path().join("hepaccel/_native.abi3.so"))
        .with_context(|| format!("cannot copy {}", extension.display()))?;
    Ok(site)
}

/// Needs the extension and the command built.
pub fn test() -> Result<()> {
    let site = site()?;
    run(interpreter()?
        .args(["-m", "pytest", "--quiet"])
        .args(["hepaccel-python/tests", "hep-tables/tests/peers"].map(|tests| crates().join(tests)))
        .env("PYTHONPATH", site.path())
        .env("HEPACCEL_COMMAND", target_dir().join("release/hepaccel")))
}

fn crates() -> PathBuf {
    workspace_dir().join("crates")
}

fn copy_folder(from: &Path, to: &Path) -> Result<()> {
    fs::create_dir_all(to)?;
    for entry in fs::read_dir(from)? {
        let entry = entry?;
        if entry.file_type()?.is_dir() {
            copy_folder(&entry.path(), &to.join(entry.file_name()))?;
        } else {
            fs::copy(entry.path(), to.join(entry.file_name()))?;
        }
    }
    Ok(())
}
