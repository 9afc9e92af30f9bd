//! Device memory that is shared with other CUDA libraries, such as CuPy and PyTorch.

use crate::buffer::{Array, byte_count};
use crate::memory::{Access, Lease};
use crate::{Device, DeviceBuffer, Element, Result, Stream};

/// Kernels read up to this many bytes at once.
const ALIGNMENT: u64 = 16;

impl Device {
    /// The GPU whose memory has this address.
    ///
    /// # Errors
    /// If there is none, or it cannot be opened.
    pub fn holding(address: u64) -> Result<Self> {
        Self::open(crate::driver::ordinal_holding(address)?)
    }
}

impl<T: Element> DeviceBuffer<T> {
    /// A buffer on `len` elements of another library's memory, on the stream's device.
    ///
    /// Work on it follows what is queued on the `producer`, a `CUstream` (1 is the legacy default
    /// stream, and 2 the thread's own). Dropping it waits for that work, and frees nothing. Memory
    /// that is not aligned to 16 bytes is copied at once, so only read from such a buffer.
    ///
    /// # Errors
    /// If the driver fails.
    ///
    /// # Safety
    /// The memory is that device's, and stays allocated while the buffer lives. Nothing else writes
    /// it meanwhile, except what the producer, a live stream of the primary context, has queued.
    pub unsafe fn borrowed(
        address: u64,
        len: usize,
        producer: Option<usize>,
        stream: &Stream,
    ) -> Result<Self> {
        if len == 0 {
            return Self::new(0, stream);
        }
        let (bytes, queue) = (byte_count(len, size_of::<T>())?, stream.queue());
        let lease = Lease::foreign(address, bytes, queue);
        if let Some(producer) = producer {
            queue.follow_foreign(producer)?;
            lease.note_use(queue, queue.take_ticket(), Access::Write);
        }
        let view = Self(Array::on(lease, len));
        if address.is_multiple_of(ALIGNMENT) {
            return Ok(view);
        }
        let (copy, mut batch) = (Self::new(len, stream)?, stream.batch());
        batch.copy_range(&view, 0..len, &copy, 0)?;
        batch.submit().map(|()| copy)
    }

    /// The address, for another library to use on any stream, after waiting for queued writes.
    ///
    /// From now on, dropping the buffer waits for all the device's work, since some may read it.
    ///
    /// # Errors
    /// If queued work failed.
    pub fn export(&self) -> Result<u64> {
        self.0.lease.export()
    }
}
