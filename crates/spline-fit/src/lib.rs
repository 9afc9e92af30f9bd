#![doc = include_str!("../README.md")]

mod binned;
mod classes;
mod cpu;
mod cuda;
mod engine;
mod error;
pub mod format;
pub mod infer;
mod likelihood;
mod limits;
mod model;
mod modes;
mod parameter;
mod parameters;
mod prior;
mod sample;
mod settings;
mod spans;
mod statistic;

#[allow(unused_parens)]
mod kernels {
    gpu_core::include_kernels!();
}

pub use binned::BinnedSplines;
pub use error::{Error, Result};
pub use gpu_core::Backend;
pub use likelihood::{Counts, Evaluation, EventWeights, Histogram, Likelihood};
pub use model::{Model, SampleOutline};
pub use modes::{Mode, Modes};
pub use parameter::{Filter, Kind, Parameter};
pub use parameters::Parameters;
pub use sample::{Axis, Column, Cut, Data, Events, Input, Sample};
pub use settings::{NegativeWeights, Settings, Statistic};
