//! How a caller follows a job, and stops it.

use std::fmt;
use std::ops::ControlFlow;
use std::sync::Arc;

use crate::{Error, Result};

/// How far a job is.
#[derive(Clone, Copy, Debug)]
#[non_exhaustive]
pub struct Progress<'a> {
    /// How many units are done.
    pub done: u64,
    /// What is counted, such as `events`.
    pub unit: &'static str,
    /// The share of the whole, from 0 to 1, if that is known.
    pub fraction: Option<f64>,
    /// Anything else worth showing.
    pub detail: &'a str,
}

type Callback = dyn Fn(&Progress) -> ControlFlow<()> + Send + Sync;

/// A function that a job calls often, on the thread that started the job.
#[derive(Clone)]
pub struct Monitor(Arc<Callback>);

impl Monitor {
    /// If `callback` breaks, the job ends with [`Error::Interrupted`].
    pub fn new(callback: impl Fn(&Progress) -> ControlFlow<()> + Send + Sync + 'static) -> Self {
        Self(Arc::new(callback))
    }

    pub(crate) fn tell(&self, progress: &Progress) -> Result<()> {
        (self.0)(progress)
            .continue_value()
            .ok_or(Error::Interrupted)
    }
}

impl fmt::Debug for Monitor {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str("Monitor")
    }
}
