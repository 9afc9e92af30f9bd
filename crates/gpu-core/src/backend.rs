//! The choice between CPU and GPU.

use std::fmt;
use std::str::FromStr;

use crate::{Device, Error, Result};

/// Where a component runs. Results are the same, bit for bit, on each.
///
/// Its text form is `auto`, `cpu`, `cuda` or `cuda:N`.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
#[non_exhaustive]
pub enum Backend {
    /// The first GPU if it is usable, or else the CPU.
    #[default]
    Auto,
    /// The CPU, on rayon's thread pool.
    Cpu,
    /// The GPU with this ordinal. Never falls back.
    Cuda(usize),
    /// Every visible GPU for work that can be spread, and the first for any other. Never falls back.
    Gpus,
}

impl Backend {
    /// The GPU to use, or `None` for the CPU. `Device::open(0)` tells why `Auto` chose the CPU.
    ///
    /// # Errors
    /// For `Cuda` and `Gpus` alone, those of [`Device::open`].
    pub fn device(self) -> Result<Option<Device>> {
        match self {
            Self::Auto => Ok(Device::open(0).ok()),
            Self::Cpu => Ok(None),
            Self::Cuda(ordinal) => Device::open(ordinal).map(Some),
            Self::Gpus => Device::open(0).map(Some),
        }
    }

    /// The GPUs over which to spread work; none for the CPU. `Auto` passes over unusable ones.
    ///
    /// # Errors
    /// As for [`Backend::device`].
    pub fn devices(self) -> Result<Vec<Device>> {
        let visible = || (0..Device::count().unwrap_or(0).max(1)).map(Device::open);
        match self {
            Self::Auto => Ok(visible().flatten().collect()),
            Self::Gpus => visible().collect(),
            Self::Cpu | Self::Cuda(_) => Ok(self.device()?.into_iter().collect()),
        }
    }
}

impl FromStr for Backend {
    type Err = Error;

    fn from_str(text: &str) -> Result<Self> {
        match text.trim().to_lowercase().as_str() {
            "auto" => Some(Self::Auto),
            "cpu" => Some(Self::Cpu),
            "cuda" => Some(Self::Gpus),
            other => other
                .strip_prefix("cuda:")
                .and_then(|n| n.parse().ok())
                .map(Self::Cuda),
        }
        .ok_or_else(|| Error::UnknownBackend {
            text: text.to_owned(),
        })
    }
}

impl fmt::Display for Backend {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::Auto => f.write_str("auto"),
            Self::Cpu => f.write_str("cpu"),
            Self::Gpus => f.write_str("cuda"),
            Self::Cuda(ordinal) => write!(f, "cuda:{ordinal}"),
        }
    }
}
