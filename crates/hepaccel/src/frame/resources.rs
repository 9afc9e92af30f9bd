//! Which cores and GPUs a job takes.

use std::num::NonZero;
use std::path::PathBuf;
use std::{env, thread};

use gpu_core::{Backend, Device};

use crate::Result;

/// A thread is through with less input than this in about the time that a GPU takes to start.
const SMALL_INPUT_BYTES: u64 = 16 << 20;
/// About how much a gzipped table grows.
const GZIP_RATIO: u64 = 3;

/// The number of threads to use: what `RAYON_NUM_THREADS` says, or else what Slurm
/// (`SLURM_CPUS_PER_TASK`) or HTCondor (`OMP_NUM_THREADS`) granted, or else a thread per core.
pub fn granted_cores() -> usize {
    let count = |name| env::var(name).ok()?.trim().parse::<NonZero<usize>>().ok();
    let available = thread::available_parallelism().unwrap_or(NonZero::<usize>::MIN);
    let granted = count("SLURM_CPUS_PER_TASK").or_else(|| count("OMP_NUM_THREADS"));
    count("RAYON_NUM_THREADS")
        .unwrap_or(granted.map_or(available, |granted| granted.min(available)))
        .get()
}

/// Where a job computes.
pub(crate) struct Devices {
    /// The CPU alone, or one GPU each.
    pub backends: Vec<Backend>,
    /// Their names and, for `Auto`, the reason.
    pub description: String,
}

impl Devices {
    /// All that `backend` allows.
    pub fn all(backend: Backend) -> Result<Self> {
        let devices = backend.devices()?;
        if devices.is_empty() {
            let reason = (backend == Backend::Auto).then(|| Device::open(0).err());
            return Ok(Self::cpu(reason.flatten().map(|error| error.to_string())));
        }
        let names: Vec<_> = devices.iter().map(|device| format!("{device:?}")).collect();
        Ok(Self {
            backends: devices
                .iter()
                .map(|device| Backend::Cuda(device.ordinal()))
                .collect(),
            description: names.join(" and "),
        })
    }

    /// For work that is one pass over `files`.
    pub(super) fn for_input(backend: Backend, files: &[PathBuf]) -> Result<Self> {
        if backend == Backend::Auto && is_small(files) {
            let reason = "a GPU would take longer to start than so small an input does";
            return Ok(Self::cpu(Some(reason.to_owned())));
        }
        Self::all(backend)
    }

    pub(super) fn for_brief_work(backend: Backend) -> Result<Self> {
        let reason = "one evaluation takes less time than an upload to a GPU";
        match backend {
            Backend::Auto => Ok(Self::cpu(Some(reason.to_owned()))),
            _ => Self::all(backend),
        }
    }

    /// The first alone, for work that cannot be spread.
    pub(super) fn first(self) -> Result<Self> {
        match self.backends[..] {
            [first, _, ..] => Self::all(first),
            _ => Ok(self),
        }
    }

    fn cpu(reason: Option<String>) -> Self {
        Self {
            backends: vec![Backend::Cpu],
            description: reason.map_or("cpu".to_owned(), |why| format!("cpu, because {why}")),
        }
    }
}

/// A pipe may bring any amount.
fn is_small(files: &[PathBuf]) -> bool {
    let size = |file: &PathBuf| {
        let is_gzipped = file.extension().is_some_and(|extension| extension == "gz");
        let metadata = file.metadata().ok().filter(|metadata| metadata.is_file())?;
        Some(metadata.len() * if is_gzipped { GZIP_RATIO } else { 1 })
    };
    let distinct: std::collections::BTreeSet<_> = files.iter().collect();
    let total: Option<u64> = distinct.into_iter().map(size).sum();
    total.is_some_and(|total| total < SMALL_INPUT_BYTES * rayon::current_num_threads() as u64)
}
