//! Compiles the CUDA kernels and generates their Rust bindings.
//!
//! Build scripts and `cargo xtask build-kernels` share these routines. Nothing here uses the network.

mod bindings;
mod declarations;
mod sources;
mod toolkit;

use std::path::{Path, PathBuf};
use std::{env, fs};

use anyhow::{Context, Result};

pub use sources::{Unit, components, units};
pub use toolkit::{Toolkit, private_toolkit_dir};

/// The folder that holds `kernels/` and the workspace's manifest.
pub fn workspace_dir() -> &'static Path {
    let this_crate = Path::new(env!("CARGO_MANIFEST_DIR"));
    this_crate.ancestors().nth(2).unwrap_or(this_crate)
}

/// The workspace's target folder, which need not exist.
pub fn target_dir() -> PathBuf {
    workspace_dir().join(env::var_os("CARGO_TARGET_DIR").unwrap_or_else(|| "target".into()))
}

/// Where compiled kernels are kept for every profile of a checkout.
pub fn cache_dir() -> PathBuf {
    target_dir().join("kernels")
}

/// The whole build script of a crate whose kernels are in `kernels/<component>/`.
///
/// Always writes the bindings. Embeds compiled kernels if the crate's `cuda` feature is on and
/// nvcc is found. A failure is reported to cargo, which fails the build.
pub fn build(component: &str) {
    if let Err(error) = try_build(component) {
        for line in format!("{error:#}").lines() {
            println!("cargo::error={line}");
        }
    }
}

fn try_build(component: &str) -> Result<()> {
    let out_dir = PathBuf::from(env::var_os("OUT_DIR").context("not run as a build script")?);
    for folder in [component, "common"] {
        watch(&sources::kernels_dir().join(folder));
    }
    let units = units(component)?;
    let mut images = vec![None; units.len()];
    if env::var_os("CARGO_FEATURE_CUDA").is_some() {
        // A dependant's build has no target folder in our tree, and must not make one.
        let in_checkout = target_dir().is_dir();
        if let Some(toolkit) = find_watched_toolkit(in_checkout)? {
            let cache = if in_checkout {
                cache_dir()
            } else {
                out_dir.clone()
            };
            for (unit, image) in units.iter().zip(&mut images) {
                let embedded = out_dir.join(unit.name()).with_extension("fatbin");
                fs::copy(toolkit.compile(unit, &cache)?, &embedded)?;
                *image = Some(embedded);
            }
        }
    }
    Ok(fs::write(
        out_dir.join("kernels.rs"),
        bindings::rust(&units, &images),
    )?)
}

/// Finds nvcc, and has cargo rerun the script when the answer could change.
fn find_watched_toolkit(in_checkout: bool) -> Result<Option<Toolkit>> {
    for variable in toolkit::VARIABLES {
        println!("cargo::rerun-if-env-changed={variable}");
    }
    if in_checkout {
        // Cargo would rerun on every build if told to watch a missing folder.
        fs::create_dir_all(private_toolkit_dir())?;
        watch(&private_toolkit_dir());
    }
    let toolkit = Toolkit::find()?;
    match &toolkit {
        Some(toolkit) => watch(toolkit.nvcc()),
        None => println!("cargo::rerun-if-env-changed=PATH"),
    }
    Ok(toolkit)
}

fn watch(path: &Path) {
    println!("cargo::rerun-if-changed={}", path.display());
}
