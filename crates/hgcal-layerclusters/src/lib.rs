#![doc = include_str!("../README.md")]

mod clusterer;
mod cpu;
mod cuda;
mod error;
mod hits;
mod membership;
mod output;
mod settings;
pub mod simulate;

pub use clusterer::Clusterer;
pub use cuda::{GpuClusterer, PinnedHits, PinnedLabels};
pub use error::Error;
pub use gpu_core::Backend;
pub use hits::Hits;
pub use output::{Clusters, Labels, Links, NOISE, Output, Sums};
pub use settings::Settings;
