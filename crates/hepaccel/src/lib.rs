#![doc = include_str!("../README.md")]

// The command names the library as any other program would.
extern crate self as hepaccel;

mod columns;
pub mod command;
mod demo;
mod error;
pub mod fit;
mod frame;
pub mod hcal;
pub mod hgcal;
pub mod itk;
mod options;
mod plot;
mod progress;
mod simulate;
pub mod splines;
pub mod strips;

pub use demo::{Comparison, Step, demo, validate};
pub use error::{Error, Result};
pub use frame::granted_cores;
pub use gpu_core::Backend;
pub use options::{Options, Report};
pub use progress::{Monitor, Progress};
pub use simulate::{Component, Simulation};

/// A component's work, from files to files.
pub trait Job {
    /// Does the work. Its outputs appear only if all of it succeeds.
    ///
    /// # Errors
    /// If an input, a setting, an output or the GPU asked for cannot be used.
    fn run(&self, options: &Options) -> Result<Report>;
}
