//! Gets nvcc, and fills the cache from which the build scripts embed the kernels.

use std::{env, thread};

use anyhow::{Context, Result, ensure};
use kernel_build::Toolkit;

use crate::shell::install_wheels;

/// NVIDIA's own wheels. Drivers of the 580 series refuse what a later release builds.
const NVCC_WHEELS: [&str; 5] = [
    "nvidia-cuda-nvcc==13.0.88",
    "nvidia-cuda-crt==13.0.88",
    "nvidia-nvvm==13.0.88",
    "nvidia-cuda-runtime==13.0.*",
    "nvidia-cuda-cccl==13.0.*",
];

fn is_declined() -> bool {
    env::var_os("NVCC").is_some_and(|nvcc| nvcc.is_empty())
}

pub fn toolkit() -> Result<Toolkit> {
    ensure!(!is_declined(), "NVCC is set to nothing");
    if let Some(toolkit) = Toolkit::find()? {
        return Ok(toolkit);
    }
    install_wheels(&kernel_build::private_toolkit_dir(), &NVCC_WHEELS)?;
    Toolkit::find()?.context("NVIDIA's wheels were installed, but hold no nvcc")
}

pub fn compile(toolkit: &Toolkit) -> Result<()> {
    eprintln!("+ compiling the kernels with {}", toolkit.nvcc().display());
    let compile = |component: &str| {
        let units = kernel_build::units(component)?;
        units
            .iter()
            .try_for_each(|unit| toolkit.compile(unit, &kernel_build::cache_dir()).map(drop))
    };
    let components = kernel_build::components()?;
    thread::scope(|scope| {
        let threads: Vec<_> = components
            .iter()
            .map(|component| scope.spawn(|| compile(component)))
            .collect();
        threads
            .into_iter()
            .try_for_each(|thread| thread.join().expect("compiling does not panic"))
    })
}

pub fn build() -> Result<()> {
    compile(&toolkit().context("nvcc could not be had")?)
}

pub fn build_unless_declined() -> Result<()> {
    if is_declined() {
        eprintln!("SKIPPED compiling the kernels: NVCC is set to nothing");
        return Ok(());
    }
    compile(&toolkit().context("nvcc could not be had; `NVCC=` goes on without the kernels")?)
}
