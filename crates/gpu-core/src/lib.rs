#![doc = include_str!("../README.md")]

// The generated bindings name this crate as every other crate does.
extern crate self as gpu_core;

mod backend;
mod batch;
mod buffer;
mod device;
mod driver;
mod error;
mod foreign;
mod graph;
mod kernel;
mod mailbox;
pub mod math;
mod memory;
mod primitives;
mod product;
pub mod soa;
mod stream;
mod sync;
#[cfg(test)]
mod tests;

#[cfg_attr(not(test), allow(dead_code))]
mod kernels {
    crate::include_kernels!();
}

pub use backend::Backend;
pub use batch::Batch;
pub use buffer::{
    DeviceBox, DeviceBuffer, DevicePtr, Element, HostBuffer, ManagedBuffer, PinnedBox, PinnedBuffer,
};
pub use device::Device;
pub use error::{Error, Result};
pub use graph::Graph;
#[doc(hidden)]
pub use kernel::{Arguments, Image};
pub use kernel::{Kernel, Launch};
pub use mailbox::Mailbox;
pub use memory::MemoryStats;
pub use primitives::{RadixSort, Scan};
pub use product::EsProduct;
pub use soa::{DeviceSoa, HostSoa};
pub use stream::{Event, Stream};
use sync::lock;
