#![doc = include_str!("../README.md")]

mod clusterer;
mod cpu;
mod cuda;
mod error;
mod falloff;
mod hits;
mod membership;
mod noise;
mod output;
mod rules;
mod settings;
pub mod simulate;

pub use clusterer::Clusterer;
pub use cuda::{DeviceClusters, DeviceHits, DeviceLabels, GpuClusterer, PinnedHits, PinnedLabels};
pub use error::{Error, Result};
pub use gpu_core::Backend;
pub use hits::Hits;
pub use noise::{NoiseLevels, NoiseModel};
pub use output::{Clusters, Labels, Links, Members, NO_TIME, NOISE, Output, Sums, Times};
pub use settings::{Kernel, Settings, TileDensity};
