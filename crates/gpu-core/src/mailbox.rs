//! Small results that the host takes as they arrive.

use std::sync::atomic::{AtomicU32, Ordering};
use std::time::{Duration, Instant};

use crate::memory::Access;
use crate::{Batch, DevicePtr, Element, PinnedBuffer, Result, Stream};

/// A word that has not arrived. One that really has these bits only costs the wait for the stream.
const EMPTY: u32 = u32::MAX;
/// After this long the stream is waited for, which also tells of a failed kernel.
const PATIENCE: Duration = Duration::from_millis(1);

/// Pinned memory that kernels write and the host watches. That spares the microseconds from a
/// kernel's last store until the driver reports its end.
pub struct Mailbox<T> {
    buffer: PinnedBuffer<T>,
    len: usize,
    is_awaited: bool,
}

impl<T: Element> Mailbox<T> {
    /// An empty one. `T` must be made of whole 32-bit words.
    ///
    /// # Errors
    /// If no memory can be pinned.
    pub fn new(stream: &Stream) -> Result<Self> {
        const { assert!(align_of::<T>() >= align_of::<u32>()) };
        Ok(Self {
            buffer: PinnedBuffer::new(0, stream)?,
            len: 0,
            is_awaited: false,
        })
    }

    /// Makes empty room for `len` elements, and gives their address. The batch's kernels must write
    /// each of them exactly once.
    ///
    /// # Errors
    /// If no memory can be pinned, or the work that was last awaited failed.
    pub fn open<'a>(&'a mut self, len: usize, batch: &mut Batch<'a>) -> Result<DevicePtr<T>> {
        self.read()?;
        self.buffer.grow(len, batch.stream())?;
        (self.len, self.is_awaited) = (len, true);
        (self.words().iter()).for_each(|word| word.store(EMPTY, Ordering::Relaxed));
        Ok(batch.host_output(&mut self.buffer))
    }

    /// The elements, once all have arrived. The kernels that wrote them may still be running.
    ///
    /// # Errors
    /// If the work failed before it had written them.
    pub fn read(&mut self) -> Result<&[T]> {
        let lease = &self.buffer.0.lease;
        if self.is_awaited && !self.watch() {
            lease.settle(Access::Write)?;
        }
        self.is_awaited = false;
        // SAFETY: the block holds `len` aligned elements, of which any bits are a value. Each has had
        // its one write, or the work is over.
        Ok(unsafe { std::slice::from_raw_parts(lease.address() as *const T, self.len) })
    }

    /// Whether every word arrives in time.
    fn watch(&self) -> bool {
        let start = Instant::now();
        self.words().iter().all(|word| {
            while word.load(Ordering::Acquire) == EMPTY {
                if start.elapsed() > PATIENCE {
                    return false;
                }
            }
            true
        })
    }

    fn words(&self) -> &[AtomicU32] {
        let address = self.buffer.0.lease.address() as *const AtomicU32;
        // SAFETY: the block is aligned host memory of that length, and a kernel stores whole words.
        unsafe { std::slice::from_raw_parts(address, self.len * size_of::<T>() / size_of::<u32>()) }
    }
}

impl<T> std::fmt::Debug for Mailbox<T> {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        f.debug_struct("Mailbox").field("len", &self.len).finish()
    }
}
