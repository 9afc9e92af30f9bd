//! HGCal layer clusters.

mod binary;
mod cluster;
mod display;
mod hits;
mod simulate;
mod tables;

pub use cluster::{Cluster, Noise};
pub use hgcal_layerclusters::{Kernel, NoiseModel, Settings, TileDensity};
pub(crate) use simulate::simulate;
