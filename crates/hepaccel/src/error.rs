//! Why a job failed.

use std::path::{Path, PathBuf};

use hep_tables::{EventId, Rows};

/// A result whose error is this crate's.
pub type Result<T, E = Error> = std::result::Result<T, E>;

/// A component's own error, which `downcast_ref` recovers, or a plain message.
type Cause = Box<dyn std::error::Error + Send + Sync>;

/// Why a job failed. A job that fails leaves its outputs as they were.
#[derive(Debug, thiserror::Error)]
#[non_exhaustive]
pub enum Error {
    /// A file cannot be read or written, or is not the table that it should be.
    #[error(transparent)]
    Table(#[from] hep_tables::Error),
    /// A component refused what a file holds.
    #[error("{place}: {cause}")]
    #[non_exhaustive]
    Input {
        /// The file, with the line or the event where known.
        place: String,
        /// What is wrong there.
        cause: Cause,
    },
    /// The settings cannot be used, alone or together.
    #[error("{0}")]
    Settings(Cause),
    /// The GPU that was asked for cannot be used.
    #[error(transparent)]
    Gpu(#[from] gpu_core::Error),
    /// The caller's [`Monitor`](crate::Monitor) stopped the job.
    #[error("the job was interrupted")]
    Interrupted,
    /// An output cannot be made.
    #[error("cannot write {}: {cause}", path.display())]
    #[non_exhaustive]
    Output {
        /// The output.
        path: PathBuf,
        /// Why not.
        cause: Cause,
    },
}

impl Error {
    pub(crate) fn settings(cause: impl Into<Cause>) -> Self {
        Self::Settings(cause.into())
    }

    pub(crate) fn output(path: &Path, cause: impl Into<Cause>) -> Self {
        Self::Output {
            path: path.to_owned(),
            cause: cause.into(),
        }
    }

    pub(crate) fn in_file(path: &Path, cause: impl Into<Cause>) -> Self {
        Self::in_event(path, EventId::default(), cause)
    }

    pub(crate) fn in_event(path: &Path, id: EventId, cause: impl Into<Cause>) -> Self {
        let event = if id == EventId::default() {
            String::new()
        } else {
            format!(", {id}")
        };
        Self::Input {
            place: format!("{}{event}", path.display()),
            cause: cause.into(),
        }
    }

    /// Names the line of `row`, or without one the event.
    pub(crate) fn in_rows(
        rows: &Rows,
        row: Option<usize>,
        id: EventId,
        cause: impl Into<Cause>,
    ) -> Self {
        match row {
            Some(_) => Self::Input {
                place: rows.place(row),
                cause: cause.into(),
            },
            None => Self::in_event(rows.path(), id, cause),
        }
    }
}
