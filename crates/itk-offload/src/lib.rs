#![doc = include_str!("../README.md")]

pub mod acts;
mod buffer;
mod connections;
mod context;
mod cpu;
mod cuda;
mod detector;
mod error;
mod estimate;
mod export;
mod extents;
mod factory;
mod gbts;
mod geometry;
mod hits;
mod job;
mod learn;
mod region;
mod resident;
mod score;
mod seeder;
mod seeds;
mod selection;
mod settings;
pub mod simulate;
mod timeline;
pub mod trackml;
mod truth;
mod words;
mod work;
mod workshop;

mod kernels {
    gpu_core::include_kernels!();
}

pub use buffer::{BufferKind, OffloadBuffer};
pub use connections::{Connection, ConnectionTable};
pub use detector::{DetectorModel, Layer, LayerKind};
pub use error::{Error, InputTable, Result};
pub use factory::{Created, JobCode, WorkFactory};
pub use gbts::{GbtsSeeder, GbtsSettings, HitGraph};
pub use gpu_core::Backend;
pub use hits::Hits;
pub use learn::{Coverage, LearnSettings, Learned, Survey};
pub use resident::{DeviceHits, DeviceSeeds};
pub use score::{Score, Target, score, score_targets};
pub use seeder::TripletSeeder;
pub use seeds::{SeedCounters, Seeds};
pub use selection::Selection;
pub use settings::TripletSettings;
pub use timeline::{Stamp, StampKind, Timeline};
pub use truth::{Particles, Truth};
pub use work::Work;
pub use workshop::WorkCounters;
