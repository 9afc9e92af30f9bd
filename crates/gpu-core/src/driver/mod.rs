//! The few driver calls that the rest of the crate is written over, so that tests can script them.

#[cfg(feature = "cuda")]
mod cuda;
#[cfg(feature = "cuda")]
mod cuda_graph;
#[cfg(test)]
pub mod scripted;

use std::ffi::CStr;

use crate::kernel::{Arguments, Image};
use crate::{Launch, Result};

#[cfg(feature = "cuda")]
pub use cuda::{count, open, ordinal_holding};

#[cfg(not(feature = "cuda"))]
pub fn count() -> Result<usize> {
    Err(crate::Error::NotBuilt)
}

#[cfg(not(feature = "cuda"))]
pub fn open(_ordinal: usize) -> Result<(Box<dyn Driver>, Properties)> {
    Err(crate::Error::NotBuilt)
}

#[cfg(not(feature = "cuda"))]
pub fn ordinal_holding(_address: u64) -> Result<usize> {
    Err(crate::Error::NotBuilt)
}

/// A stream, event or function of the driver.
pub type Handle = usize;

#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Memory {
    Device,
    Pinned,
    Managed,
}

impl Memory {
    pub const ALL: [Self; 3] = [Self::Device, Self::Pinned, Self::Managed];

    pub fn name(self) -> &'static str {
        ["device", "pinned", "managed"][self as usize]
    }
}

pub struct Properties {
    pub name: String,
    pub capability: (u32, u32),
    pub multiprocessors: u32,
    pub memory_bytes: usize,
}

/// One step of a stream. Addresses are unified, so a copy needs no direction.
#[derive(Clone, Debug, PartialEq)]
pub enum Operation {
    Copy {
        from: u64,
        to: u64,
        bytes: usize,
    },
    Fill {
        to: u64,
        byte: u8,
        bytes: usize,
    },
    Kernel {
        name: &'static CStr,
        function: Handle,
        shape: Launch,
        arguments: Arguments,
    },
}

/// One device. Streams and events are pooled for the life of the process, so none is destroyed.
pub trait Driver: Send + Sync {
    fn allocate(&self, memory: Memory, bytes: usize) -> Result<u64>;
    /// # Safety
    /// The block came from `allocate`, and nothing uses it any more.
    unsafe fn free(&self, memory: Memory, address: u64) -> Result<()>;
    fn free_bytes(&self) -> Result<usize>;
    fn prefetch(&self, stream: Handle, address: u64, bytes: usize) -> Result<()>;

    fn create_stream(&self) -> Result<Handle>;
    fn synchronize_stream(&self, stream: Handle) -> Result<()>;
    /// Waits for every stream, other libraries' too.
    fn synchronize_device(&self) -> Result<()>;
    fn create_event(&self) -> Result<Handle>;
    fn record_event(&self, event: Handle, stream: Handle) -> Result<()>;
    fn event_is_complete(&self, event: Handle) -> Result<bool>;
    fn synchronize_event(&self, event: Handle) -> Result<()>;
    fn wait_for_event(&self, stream: Handle, event: Handle) -> Result<()>;

    fn function(&self, image: &'static Image, name: &'static CStr) -> Result<Handle>;
    /// # Safety
    /// The operation touches only memory that stays allocated, and unused by the host, until it ends.
    unsafe fn enqueue(&self, stream: Handle, operation: &Operation) -> Result<()>;
    fn instantiate(&'static self, operations: &[Operation]) -> Result<Box<dyn Replay>>;
}

/// A chain of operations that the driver launches as one.
pub trait Replay: Send {
    /// Changes a step, for later launches, into another of the same kind.
    fn update(&mut self, step: usize, operation: &Operation) -> Result<()>;
    /// # Safety
    /// As [`Driver::enqueue`], for every step.
    unsafe fn launch(&self, stream: Handle) -> Result<()>;
}
