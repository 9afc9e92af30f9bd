//! Typed kernels and their launch shapes.

use std::ffi::CStr;

use crate::Element;

/// Declares the kernels, shared structs and constants that the build script read from the crate's
/// CUDA sources.
#[macro_export]
macro_rules! include_kernels {
    () => {
        include!(concat!(env!("OUT_DIR"), "/kernels.rs"));
    };
}

/// The arguments of one kernel. The build generates each implementation from the kernel's source.
pub trait Kernel {
    /// The kernel's name in its source.
    const NAME: &'static CStr;
    #[doc(hidden)]
    fn image() -> &'static Image;
    #[doc(hidden)]
    fn arguments(&self, list: &mut Arguments);
}

/// A fatbin, aligned as the driver needs; empty in a build without kernels.
#[repr(C, align(16))]
pub struct Image<Bytes: ?Sized = [u8]>(pub Bytes);

/// A kernel's argument values, each aligned for any type.
#[derive(Clone, Debug, Default, PartialEq)]
pub struct Arguments {
    words: Vec<u128>,
    starts: Vec<usize>,
}

impl Arguments {
    /// Appends the next argument.
    pub fn push<T: Element>(&mut self, value: &T) {
        let (start, bytes) = (self.words.len(), bytemuck::bytes_of(value));
        self.starts.push(start);
        self.words
            .resize(start + bytes.len().div_ceil(size_of::<u128>()), 0);
        bytemuck::cast_slice_mut(&mut self.words[start..])[..bytes.len()].copy_from_slice(bytes);
    }

    /// The list that the driver takes. It only reads through the pointers.
    #[cfg(feature = "cuda")]
    pub(crate) fn pointers(&self) -> Vec<*mut std::ffi::c_void> {
        self.starts
            .iter()
            .map(|&start| self.words[start..].as_ptr().cast_mut().cast())
            .collect()
    }
}

/// A grid of one-dimensional blocks. An empty grid launches nothing.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Launch {
    pub(crate) grid: [u32; 2],
    pub(crate) block: u32,
    pub(crate) shared_bytes: u32,
}

/// Too large a count becomes one that the driver refuses, never a smaller grid.
fn saturated(count: usize) -> u32 {
    u32::try_from(count).unwrap_or(u32::MAX)
}

impl Launch {
    /// `n_blocks` blocks of `block` threads.
    pub fn blocks(n_blocks: usize, block: u32) -> Self {
        Self {
            grid: [saturated(n_blocks), 1],
            block,
            shared_bytes: 0,
        }
    }

    /// The fewest blocks of `block` threads that hold `n_threads` threads.
    pub fn covering(n_threads: usize, block: u32) -> Self {
        Self::blocks(n_threads.div_ceil(block.max(1) as usize), block)
    }

    /// Repeats the grid along y, at most 65,535 times.
    pub fn rows(self, n_rows: usize) -> Self {
        Self {
            grid: [self.grid[0], saturated(n_rows)],
            ..self
        }
    }

    /// Gives each block dynamic shared memory. Every supported card has 64 KiB in all.
    pub fn shared_bytes(self, bytes: usize) -> Self {
        Self {
            shared_bytes: saturated(bytes),
            ..self
        }
    }
}
