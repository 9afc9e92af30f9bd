//! A GPU, and what the process keeps for it.

use std::fmt;

use crate::driver::{self, Driver, Handle, Memory, Properties};
use crate::memory::{Allocator, CacheMode};
use crate::stream::Queue;
use crate::sync::Mutex;
use crate::{Error, Kernel, MemoryStats, Result, kernels, lock};

/// More GPUs than one process can see.
pub(crate) const MAX_DEVICES: usize = 64;
const OLDEST_CAPABILITY: (u32, u32) = (7, 5);

/// A usable GPU. It stays open until the process ends, so nothing outlives its context.
#[derive(Clone, Copy)]
pub struct Device(pub(crate) &'static DeviceState);

pub(crate) struct DeviceState {
    pub ordinal: usize,
    pub driver: Box<dyn Driver>,
    pub allocator: Allocator,
    pub all_queues: Mutex<Vec<&'static Queue>>,
    pub idle_queues: Mutex<Vec<&'static Queue>>,
    pub idle_events: Mutex<Vec<Handle>>,
    properties: Properties,
}

impl Device {
    /// The number of visible GPUs.
    ///
    /// # Errors
    /// If the build has no CUDA support, or the driver is missing, too old or does not start.
    pub fn count() -> Result<usize> {
        Ok(driver::count()?.min(MAX_DEVICES))
    }

    /// Opens a GPU, or returns it if it is open already.
    ///
    /// # Errors
    /// Those of [`Device::count`]; or the card is absent or too old, or the build has no kernels.
    pub fn open(ordinal: usize) -> Result<Self> {
        static OPEN: Mutex<[Option<Device>; MAX_DEVICES]> = Mutex::new([None; MAX_DEVICES]);
        let count = Self::count()?;
        if ordinal >= count {
            return Err(Error::NoDevice { ordinal, count });
        }
        if kernels::CoreScan::image().0.is_empty() {
            return Err(Error::NoKernels);
        }
        let mut open = lock(&OPEN);
        if let Some(device) = open[ordinal] {
            return Ok(device);
        }
        let (driver, properties) = driver::open(ordinal)?;
        if properties.capability < OLDEST_CAPABILITY {
            let Properties {
                name,
                capability: (major, minor),
                ..
            } = properties;
            return Err(Error::OldDevice { name, major, minor });
        }
        // A driver that is too old for the toolkit shows here, while `Auto` can still fall back.
        driver.function(kernels::CoreScan::image(), kernels::CoreScan::NAME)?;
        let device = Self::over(ordinal, driver, properties, CacheMode::from_environment()?);
        Ok(*open[ordinal].insert(device))
    }

    pub(crate) fn over(
        ordinal: usize,
        driver: Box<dyn Driver>,
        properties: Properties,
        mode: CacheMode,
    ) -> Self {
        Self(Box::leak(Box::new(DeviceState {
            ordinal,
            driver,
            allocator: Allocator::new(mode),
            all_queues: Mutex::default(),
            idle_queues: Mutex::default(),
            idle_events: Mutex::default(),
            properties,
        })))
    }

    /// Its number among the visible GPUs.
    pub fn ordinal(self) -> usize {
        self.0.ordinal
    }

    /// The card's name.
    pub fn name(self) -> &'static str {
        &self.0.properties.name
    }

    /// The compute capability, as (major, minor).
    pub fn capability(self) -> (u32, u32) {
        self.0.properties.capability
    }

    /// The number of streaming multiprocessors.
    pub fn multiprocessors(self) -> u32 {
        self.0.properties.multiprocessors
    }

    /// The size of the card's memory in bytes.
    pub fn memory_bytes(self) -> usize {
        self.0.properties.memory_bytes
    }

    /// The device memory that this process's buffers and caches hold.
    pub fn memory_stats(self) -> MemoryStats {
        self.stats_of(Memory::Device)
    }

    /// The pinned host memory that was allocated through this device's streams.
    pub fn pinned_stats(self) -> MemoryStats {
        self.stats_of(Memory::Pinned)
    }
}

impl PartialEq for Device {
    fn eq(&self, other: &Self) -> bool {
        std::ptr::eq(self.0, other.0)
    }
}

impl Eq for Device {}

impl fmt::Debug for Device {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "cuda:{} ({})", self.ordinal(), self.name())
    }
}
