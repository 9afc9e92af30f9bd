//! Move-only buffers that know their length and are freed in stream order.

use std::fmt;
use std::marker::PhantomData;
use std::ops::{Deref, Range};

use bytemuck::{Pod, Zeroable};
use cust_core::DeviceCopy;

use crate::driver::Memory;
use crate::memory::{Access, Lease};
use crate::{Error, Result, Stream};

/// The most pinned memory that a copy from or to an ordinary slice passes through.
const STAGING_BYTES: usize = 16 << 20;

/// What a buffer can hold: plain data, with no padding, of which every bit pattern is a value.
pub trait Element: Pod + DeviceCopy + Send + Sync {}

impl<T: Pod + DeviceCopy + Send + Sync> Element for T {}

/// An address that kernels can use. The host can only pass it on.
#[repr(transparent)]
#[derive(Clone, Copy, Debug, PartialEq, Pod, Zeroable)]
pub struct DevicePtr<T>(u64, PhantomData<T>);

// SAFETY: it is a device address, laid out as a pointer in a kernel is.
unsafe impl<T: Copy> DeviceCopy for DevicePtr<T> {}

impl<T> DevicePtr<T> {
    pub(crate) fn at(address: u64) -> Self {
        Self(address, PhantomData)
    }

    /// The null pointer, for a kernel's optional argument.
    pub fn null() -> Self {
        Self::at(0)
    }

    /// The address `count` elements further on.
    pub fn offset(self, count: usize) -> Self {
        Self::at(
            self.0
                .wrapping_add((count as u64).wrapping_mul(size_of::<T>() as u64)),
        )
    }

    /// The same address, as one of another type.
    pub fn cast<U>(self) -> DevicePtr<U> {
        DevicePtr::at(self.0)
    }
}

/// What the buffers of every kind of memory share.
pub(crate) struct Array<T> {
    pub lease: Lease,
    len: usize,
    element: PhantomData<T>,
}

/// Checked elements of an [`Array`], in bytes.
pub(crate) struct Region<'a> {
    pub lease: &'a Lease,
    pub address: u64,
    pub bytes: usize,
}

pub(crate) fn byte_count(len: usize, element_bytes: usize) -> Result<usize> {
    let limit = isize::MAX as usize / element_bytes.max(1);
    if len > limit {
        Err(Error::TooLarge { len, limit })
    } else {
        Ok(len * element_bytes)
    }
}

impl<T> Array<T> {
    fn new(memory: Memory, len: usize, stream: &Stream) -> Result<Self> {
        let lease = Lease::new(memory, byte_count(len, size_of::<T>())?, stream.queue())?;
        Ok(Self::on(lease, len))
    }

    pub fn on(lease: Lease, len: usize) -> Self {
        Self {
            lease,
            len,
            element: PhantomData,
        }
    }

    fn grow(&mut self, len: usize, stream: &Stream) -> Result<()> {
        if len > self.len {
            self.lease
                .enlarge(byte_count(len, size_of::<T>())?, stream.queue())?;
            self.len = len;
        }
        Ok(())
    }

    pub fn region(&self, range: Range<usize>) -> Result<Region<'_>> {
        if range.start > range.end || range.end > self.len {
            return Err(Error::OutOfRange {
                range,
                len: self.len,
            });
        }
        let address = self.lease.address() + (range.start * size_of::<T>()) as u64;
        Ok(Region {
            lease: &self.lease,
            address,
            bytes: range.len() * size_of::<T>(),
        })
    }
}

/// An array in a GPU's memory.
///
/// It may be used on any stream of its device: each submission is ordered after the conflicting
/// work of other streams. Dropping it never waits, and queued work may go on using it.
///
/// ```compile_fail
/// fn twice(buffer: gpu_core::DeviceBuffer<u8>) {
///     drop(buffer);
///     drop(buffer); // It has one owner, so it is freed once.
/// }
/// ```
pub struct DeviceBuffer<T>(pub(crate) Array<T>);

impl<T: Element> DeviceBuffer<T> {
    /// Allocates `len` elements with unspecified contents.
    ///
    /// # Errors
    /// If the size overflows, or memory is short even after the cache is emptied.
    pub fn new(len: usize, stream: &Stream) -> Result<Self> {
        Array::new(Memory::Device, len, stream).map(Self)
    }

    /// Allocates a copy of `values`, which is complete in stream order.
    ///
    /// # Errors
    /// As [`Self::new`], or if the driver fails.
    pub fn from_slice(values: &[T], stream: &Stream) -> Result<Self> {
        let buffer = Self::new(values.len(), stream)?;
        buffer.write(0, values, stream).map(|()| buffer)
    }

    /// The number of elements.
    pub fn len(&self) -> usize {
        self.0.len
    }

    /// Whether there are no elements.
    pub fn is_empty(&self) -> bool {
        self.len() == 0
    }

    /// Makes the buffer at least `len` long. If it was shorter, its contents become unspecified.
    ///
    /// # Errors
    /// As [`Self::new`]. The buffer is then unchanged.
    pub fn grow(&mut self, len: usize, stream: &Stream) -> Result<()> {
        self.0.grow(len, stream)
    }

    /// Queues a copy of `values` to the elements from `start` on, through pinned memory.
    ///
    /// # Errors
    /// If they do not fit, or the driver fails.
    pub fn write(&self, start: usize, values: &[T], stream: &Stream) -> Result<()> {
        self.0.region(start..start.saturating_add(values.len()))?;
        let mut staging = Self::staging(values.len(), stream)?;
        let step = staging.len();
        for (chunk, at) in values.chunks(step).zip((start..).step_by(step)) {
            staging.as_mut_slice()?[..chunk.len()].copy_from_slice(chunk);
            let mut batch = stream.batch();
            batch.upload_range(&staging, 0..chunk.len(), self, at)?;
            batch.submit()?;
        }
        Ok(())
    }

    /// Waits for the stream, and returns the elements in `range`.
    ///
    /// # Errors
    /// If the range is outside the buffer, or queued work failed.
    pub fn read(&self, range: Range<usize>, stream: &Stream) -> Result<Vec<T>> {
        self.0.region(range.clone())?;
        let mut staging = Self::staging(range.len(), stream)?;
        let mut values = Vec::with_capacity(range.len());
        for at in range.clone().step_by(staging.len()) {
            let count = staging.len().min(range.end - at);
            let mut batch = stream.batch();
            batch.download_range(self, at..at + count, &mut staging, 0)?;
            batch.submit()?;
            values.extend_from_slice(&staging.as_slice()?[..count]);
        }
        Ok(values)
    }

    /// Waits for the stream, and returns all the elements.
    ///
    /// # Errors
    /// If queued work failed.
    pub fn to_vec(&self, stream: &Stream) -> Result<Vec<T>> {
        self.read(0..self.len(), stream)
    }

    fn staging(len: usize, stream: &Stream) -> Result<PinnedBuffer<T>> {
        PinnedBuffer::new(
            len.min(STAGING_BYTES / size_of::<T>().max(1)).max(1),
            stream,
        )
    }
}

/// An array that both the host and kernels can address: [`PinnedBuffer`] or [`ManagedBuffer`].
///
/// The host reaches the elements only through methods that first wait for the conflicting queued
/// work, and work is queued only while no such slice is alive. So a copy's ends stay untouched
/// until it is done, with no guard to forget.
///
/// ```compile_fail
/// # fn race(stream: gpu_core::Stream, device: gpu_core::DeviceBuffer<u8>,
/// #         mut host: gpu_core::PinnedBuffer<u8>) -> gpu_core::Result<()> {
/// let values = host.as_mut_slice()?;
/// let mut batch = stream.batch();
/// batch.upload(&host, &device)?;
/// batch.submit()?;
/// values[0] = 1; // The copy may be reading it.
/// # Ok(()) }
/// ```
pub struct HostBuffer<T, const MANAGED: bool>(pub(crate) Array<T>);

/// Page-locked host memory, which copies reach without the CPU.
pub type PinnedBuffer<T> = HostBuffer<T, false>;
/// Unified memory, whose pages move to whichever side touches them.
pub type ManagedBuffer<T> = HostBuffer<T, true>;

impl<T: Element, const MANAGED: bool> HostBuffer<T, MANAGED> {
    /// Allocates `len` elements with unspecified contents.
    ///
    /// # Errors
    /// If the size overflows, or memory is short even after the cache is emptied.
    pub fn new(len: usize, stream: &Stream) -> Result<Self> {
        Array::new(
            if MANAGED {
                Memory::Managed
            } else {
                Memory::Pinned
            },
            len,
            stream,
        )
        .map(Self)
    }

    /// Allocates a copy of `values`.
    ///
    /// # Errors
    /// As [`Self::new`].
    pub fn from_slice(values: &[T], stream: &Stream) -> Result<Self> {
        let mut buffer = Self::new(values.len(), stream)?;
        buffer.as_mut_slice()?.copy_from_slice(values);
        Ok(buffer)
    }

    /// The number of elements.
    pub fn len(&self) -> usize {
        self.0.len
    }

    /// Whether there are no elements.
    pub fn is_empty(&self) -> bool {
        self.len() == 0
    }

    /// Makes the buffer at least `len` long. If it was shorter, its contents become unspecified.
    ///
    /// # Errors
    /// As [`Self::new`]. The buffer is then unchanged.
    pub fn grow(&mut self, len: usize, stream: &Stream) -> Result<()> {
        self.0.grow(len, stream)
    }

    /// The elements, after waiting for any queued work that writes them.
    ///
    /// # Errors
    /// If that work failed.
    pub fn as_slice(&self) -> Result<&[T]> {
        self.0.lease.settle(Access::Read)?;
        // SAFETY: the block is aligned host memory of that length, any bits are a `T`, no write is
        // queued, and queueing one needs `&mut self`.
        Ok(unsafe { std::slice::from_raw_parts(self.0.lease.address() as *const T, self.len()) })
    }

    /// The elements, after waiting for any queued work that uses them.
    ///
    /// # Errors
    /// If that work failed.
    pub fn as_mut_slice(&mut self) -> Result<&mut [T]> {
        self.0.lease.settle(Access::Write)?;
        // SAFETY: as in `as_slice`; no use at all is queued, and queueing one needs a borrow.
        Ok(unsafe { std::slice::from_raw_parts_mut(self.0.lease.address() as *mut T, self.len()) })
    }
}

impl<T: Element> ManagedBuffer<T> {
    /// Queues a move of the pages of `range` to the stream's GPU, which saves faults there.
    ///
    /// # Errors
    /// If the range is outside the buffer, or the driver fails.
    pub fn prefetch(&self, range: Range<usize>, stream: &Stream) -> Result<()> {
        let (region, queue) = (self.0.region(range)?, stream.queue());
        if region.bytes > 0 {
            queue
                .driver()
                .prefetch(queue.handle, region.address, region.bytes)?;
            region
                .lease
                .note_use(queue, queue.take_ticket(), Access::Read);
        }
        Ok(())
    }
}

/// One value in a GPU's memory. It can be used as a buffer of length 1.
#[derive(Debug)]
pub struct DeviceBox<T>(DeviceBuffer<T>);

impl<T: Element> DeviceBox<T> {
    /// Allocates a copy of `value`, which is complete in stream order.
    ///
    /// # Errors
    /// As [`DeviceBuffer::from_slice`].
    pub fn new(value: T, stream: &Stream) -> Result<Self> {
        DeviceBuffer::from_slice(&[value], stream).map(Self)
    }

    /// Waits for the stream, and returns the value.
    ///
    /// # Errors
    /// If queued work failed.
    pub fn get(&self, stream: &Stream) -> Result<T> {
        Ok(self.0.to_vec(stream)?[0])
    }
}

impl<T> Deref for DeviceBox<T> {
    type Target = DeviceBuffer<T>;

    fn deref(&self) -> &DeviceBuffer<T> {
        &self.0
    }
}

/// One value in pinned host memory. It can be used as a buffer of length 1.
#[derive(Debug)]
pub struct PinnedBox<T>(pub(crate) PinnedBuffer<T>);

impl<T: Element> PinnedBox<T> {
    /// Allocates a copy of `value`.
    ///
    /// # Errors
    /// As [`HostBuffer::new`].
    pub fn new(value: T, stream: &Stream) -> Result<Self> {
        PinnedBuffer::from_slice(&[value], stream).map(Self)
    }

    /// The value, after waiting for any queued work that writes it.
    ///
    /// # Errors
    /// If that work failed.
    pub fn get(&self) -> Result<T> {
        Ok(self.0.as_slice()?[0])
    }

    /// Replaces the value, after waiting for any queued work that uses it.
    ///
    /// # Errors
    /// If that work failed.
    pub fn set(&mut self, value: T) -> Result<()> {
        self.0.as_mut_slice()?[0] = value;
        Ok(())
    }
}

impl<T> Deref for PinnedBox<T> {
    type Target = PinnedBuffer<T>;

    fn deref(&self) -> &PinnedBuffer<T> {
        &self.0
    }
}

impl<T> fmt::Debug for DeviceBuffer<T> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("DeviceBuffer")
            .field("len", &self.0.len)
            .finish()
    }
}

impl<T, const MANAGED: bool> fmt::Debug for HostBuffer<T, MANAGED> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("HostBuffer")
            .field("len", &self.0.len)
            .finish()
    }
}
