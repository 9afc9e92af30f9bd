#![doc = include_str!("../README.md")]

mod conditions;
mod cpu;
mod cuda;
mod diff;
mod digis;
mod era;
mod error;
mod format;
mod hits;
mod id;
mod kind;
mod lut;
mod names;
mod pedestals;
mod qie;
mod reconstructor;
mod settings;
mod setup;
pub mod simulate;
mod sipm;
mod store;
mod summary;
mod table;

mod kernels {
    gpu_core::include_kernels!();
}

pub use conditions::Conditions;
pub use cuda::{DeviceDigis, DeviceHits};
pub use diff::Difference;
pub use digis::{DigiBuffer, Digis};
pub use era::Era;
pub use error::{Error, Result};
pub use format::{Manifest, ManifestEntry, Report, Warning, WarningKind};
pub use gpu_core::Backend;
pub use hits::{Hits, Status};
pub use id::{ChannelId, Subdetector};
pub use kind::{Kind, Unit};
pub use lut::{LutBuilder, LutSettings, Luts};
pub use reconstructor::Reconstructor;
pub use settings::Settings;
pub use sipm::SipmCharacteristics;
pub use store::ConditionsStore;
pub use summary::Summary;
pub use table::{Column, DeviceTable, Table};
