//! What every job takes and gives back.

use std::path::PathBuf;
use std::time::Duration;

use gpu_core::Backend;

use crate::{Error, Monitor, Result};

const MOST_STREAMS: usize = 256;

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
    /// How many events to pass over, counted through all the input files.
    pub skip: u64,
    /// How many events to take at most, after those.
    pub max_events: Option<u64>,
    /// How many events are worked on at once, from 1 to 256. By default one for each of rayon's
    /// threads, up to 16. A job that is started on one of those threads takes one at a time.
    pub streams: Option<usize>,
    /// Gives ROOT and Parquet outputs an entry for each event, and not for each row.
    pub jagged: bool,
    /// Leaves out the record of the version, the settings and the inputs' checksums.
    pub no_provenance: bool,
    /// Who is told of the progress.
    pub monitor: Option<Monitor>,
}

impl Options {
    pub(crate) fn check(&self) -> Result<()> {
        match self.streams {
            None | Some(1..=MOST_STREAMS) => Ok(()),
            Some(count) => Err(Error::settings(format!(
                "--streams must be from 1 to {MOST_STREAMS}, and is {count}"
            ))),
        }
    }
}

/// What a finished job has to say.
#[derive(Clone, Debug, Default)]
#[non_exhaustive]
pub struct Report {
    /// Where it ran and, for [`Backend::Auto`], why.
    pub device: String,
    /// The files that it read, or was given and did not reach.
    pub inputs: Vec<PathBuf>,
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
