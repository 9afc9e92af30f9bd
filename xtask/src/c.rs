//! Installs the C library, and tests it as its users would build against it.

use std::path::Path;
use std::process::Command;
use std::{env, fs};

use anyhow::{Context, Result};
use kernel_build::{target_dir, workspace_dir};

use crate::shell::{install_wheels, run};

/// Copies the library that cargo has built, with its header and the files for pkg-config and CMake.
pub fn install(prefix: &Path) -> Result<()> {
    let put = |name: &str, bytes: &[u8]| {
        let path = prefix.join(name);
        // A program that has the old library loaded keeps it.
        let draft = path.with_added_extension("partial");
        fs::create_dir_all(path.parent().unwrap_or(prefix))
            .and_then(|()| fs::write(&draft, bytes))
            .and_then(|()| fs::rename(draft, &path))
            .with_context(|| format!("cannot write {}", path.display()))
    };
    let source = workspace_dir().join("crates/hepaccel-c");
    put(
        "lib/libhepaccel.so",
        &fs::read(target_dir().join("release/libhepaccel_c.so"))?,
    )?;
    put(
        "include/hepaccel.h",
        &fs::read(source.join("include/hepaccel.h"))?,
    )?;
    for (folder, name) in [
        ("pkgconfig", "hepaccel.pc"),
        ("cmake/hepaccel", "hepaccelConfig.cmake"),
        ("cmake/hepaccel", "hepaccelConfigVersion.cmake"),
    ] {
        let text = fs::read_to_string(source.join("install").join(name))?;
        let text = text.replace("@VERSION@", env!("CARGO_PKG_VERSION"));
        put(&format!("lib/{folder}/{name}"), text.as_bytes())?;
    }
    eprintln!("installed the C library in {}", prefix.display());
    Ok(())
}

/// Needs the library and the command built.
pub fn test() -> Result<()> {
    let (prefix, tools) = (tempfile::tempdir()?, target_dir().join("tools/c"));
    install(prefix.path())?;
    if !tools.is_dir() {
        install_wheels(
            &tools,
            &["cmake==4.5.1", "ninja==1.13.2", "pkgconf==3.0.7.post0"],
        )?;
    }
    let own = ["cmake/data/bin", "pkgconf/.bin", "bin"].map(|folder| tools.join(folder));
    let inherited = env::var_os("PATH").unwrap_or_default();
    let path = env::join_paths(own.into_iter().chain(env::split_paths(&inherited)))?;
    run(Command::new("sh")
        .arg(workspace_dir().join("crates/hepaccel-c/tests/run.sh"))
        .args([prefix.path(), &target_dir().join("release/hepaccel")])
        .arg("auto")
        .envs([("PKG_CONFIG", "pkgconf"), ("CMAKE_GENERATOR", "Ninja")])
        .env("PATH", path))
}
