//! Runs other programs.

use std::path::Path;
use std::process::{Command, Stdio};
use std::{env, fs};

use anyhow::{Context, Result, ensure};

pub fn cargo<const N: usize>(arguments: [&str; N]) -> Command {
    let mut command = Command::new(env::var_os("CARGO").unwrap_or_else(|| "cargo".into()));
    command
        .args(arguments)
        .current_dir(kernel_build::workspace_dir());
    // Cargo set these for xtask. Build scripts that watch them would run again.
    for (name, _) in env::vars_os() {
        if name.to_str().is_some_and(|name| {
            name.starts_with("CARGO_PKG_") || name.starts_with("CARGO_MANIFEST_")
        }) {
            command.env_remove(name);
        }
    }
    command
}

pub fn run(command: &mut Command) -> Result<()> {
    let program = Path::new(command.get_program())
        .file_name()
        .unwrap_or_default()
        .to_owned();
    let words = std::iter::once(&*program).chain(command.get_args().take(8));
    let line = words
        .map(|word| word.to_string_lossy())
        .collect::<Vec<_>>()
        .join(" ");
    eprintln!("+ {line}");
    let status = command
        .status()
        .with_context(|| format!("cannot start {}", program.display()))?;
    ensure!(status.success(), "`{line}` failed ({status})");
    Ok(())
}

/// What a program that must succeed prints.
pub fn output(command: &mut Command) -> Result<String> {
    let result = command.stderr(Stdio::inherit()).output();
    let result = result.with_context(|| format!("cannot start {command:?}"))?;
    ensure!(result.status.success(), "{command:?} failed");
    Ok(String::from_utf8(result.stdout)?)
}

/// Makes `folder` hold these wheels and nothing else. A failed download leaves it as it was.
pub fn install_wheels(folder: &Path, requirements: &[&str]) -> Result<()> {
    let draft = folder.with_added_extension("partial");
    remove_folder(&draft)?;
    let mut pip = Command::new("python3");
    pip.args(["-m", "pip", "install"]).args(requirements);
    pip.args([
        "--quiet",
        "--disable-pip-version-check",
        "--only-binary=:all:",
        "--target",
    ]);
    run(pip.arg(&draft).env("PIP_ROOT_USER_ACTION", "ignore"))?;
    remove_folder(folder)?;
    Ok(fs::rename(draft, folder)?)
}

fn remove_folder(folder: &Path) -> Result<()> {
    if folder.exists() {
        fs::remove_dir_all(folder)
            .with_context(|| format!("cannot remove {}", folder.display()))?;
    }
    Ok(())
}
