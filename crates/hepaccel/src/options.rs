//! What every job takes and gives back.

use std::path::PathBuf;
use std::time::Duration;

use gpu_core::{Backend, Device};

use crate::Result;

/// The options that all jobs share.
#[derive(Clone, Debug, Default)]
#[non_exhaustive]
pub struct Options {
    /// Where to compute.
    pub backend: Backend,
    /// The inputs' names for our columns, each as `ours=theirs`.
    pub columns: Vec<String>,
    /// The result's file, whose extension picks the format. `None` is standard output.
    pub output: Option<PathBuf>,
    /// A `.png` or `.svg` file for a picture of the result.
    pub plot: Option<PathBuf>,
}

/// What a finished job has to say.
#[derive(Clone, Debug, Default)]
#[non_exhaustive]
pub struct Report {
    /// Where it ran and, for [`Backend::Auto`], why.
    pub device: String,
    /// The number of events.
    pub n_events: u64,
    /// The number of rows in the result.
    pub n_rows: u64,
    /// The time from files to files.
    pub elapsed: Duration,
    /// Facts about the input and the result.
    pub notes: Vec<String>,
    /// Everything that was left out, assumed or doubtful.
    pub warnings: Vec<String>,
}

impl Report {
    /// Adds a warning, unless it is there already.
    pub(crate) fn warn(&mut self, warning: impl Into<String>) {
        let warning = warning.into();
        if !self.warnings.contains(&warning) {
            self.warnings.push(warning);
        }
    }
}

/// Settles `Auto`, and words the choice.
pub(crate) fn choose(backend: Backend) -> Result<(Backend, String)> {
    Ok(match (backend, backend.device()?) {
        (Backend::Auto, Some(device)) => (
            Backend::Cuda(device.ordinal()),
            format!("{device:?}, the first GPU"),
        ),
        (_, Some(device)) => (backend, format!("{device:?}")),
        (Backend::Auto, None) => {
            let reason = Device::open(0)
                .err()
                .map(|error| format!(", because {error}"));
            (Backend::Cpu, format!("cpu{}", reason.unwrap_or_default()))
        }
        (_, None) => (backend, backend.to_string()),
    })
}
