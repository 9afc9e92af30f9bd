//! Copies, fills and kernels, collected and then queued together.

use std::ops::Range;

use crate::buffer::{Array, Region};
use crate::driver::Operation;
use crate::kernel::Arguments;
use crate::memory::{Access, Lease};
use crate::stream::Queue;
use crate::{
    DeviceBox, DeviceBuffer, DevicePtr, Element, Error, HostBuffer, Kernel, Launch, PinnedBox,
    PinnedBuffer, Result, Stream,
};

/// Work for one stream, in order. Nothing runs until [`Batch::submit`] or
/// [`Graph::submit`](crate::Graph::submit).
///
/// It borrows every buffer that it names. Submitting orders the work after other streams' use of
/// them, and tells each buffer to stay allocated, and closed to the host, until the work is over.
#[must_use = "nothing runs until the batch is submitted"]
pub struct Batch<'a> {
    stream: Stream,
    operations: Vec<Operation>,
    uses: Vec<(&'a Lease, Access)>,
}

impl<'a> Batch<'a> {
    pub(crate) fn new(stream: Stream) -> Self {
        Self {
            stream,
            operations: Vec::new(),
            uses: Vec::new(),
        }
    }

    /// The stream that the work is for.
    pub fn stream(&self) -> &Stream {
        &self.stream
    }

    /// The address of a buffer that this batch's kernels only read.
    pub fn input<T: Element>(&mut self, buffer: &'a DeviceBuffer<T>) -> DevicePtr<T> {
        self.pointer(&buffer.0, Access::Read)
    }

    /// The address of a buffer that this batch's kernels write, and may read.
    pub fn output<T: Element>(&mut self, buffer: &'a DeviceBuffer<T>) -> DevicePtr<T> {
        self.pointer(&buffer.0, Access::Write)
    }

    /// The address of host memory that this batch's kernels only read, in place.
    pub fn host_input<T: Element, const MANAGED: bool>(
        &mut self,
        buffer: &'a HostBuffer<T, MANAGED>,
    ) -> DevicePtr<T> {
        self.pointer(&buffer.0, Access::Read)
    }

    /// The address of host memory that this batch's kernels write, in place.
    pub fn host_output<T: Element, const MANAGED: bool>(
        &mut self,
        buffer: &'a mut HostBuffer<T, MANAGED>,
    ) -> DevicePtr<T> {
        self.pointer(&buffer.0, Access::Write)
    }

    /// Copies a whole buffer to the device.
    ///
    /// # Errors
    /// If the lengths differ.
    pub fn upload<T: Element>(
        &mut self,
        from: &'a PinnedBuffer<T>,
        to: &'a DeviceBuffer<T>,
    ) -> Result<()> {
        same_length(from.len(), to.len())?;
        self.upload_range(from, 0..from.len(), to, 0)
    }

    /// Copies the elements in `range` to the device, where they begin at `start`.
    ///
    /// # Errors
    /// If either end is outside its buffer.
    pub fn upload_range<T: Element>(
        &mut self,
        from: &'a PinnedBuffer<T>,
        range: Range<usize>,
        to: &'a DeviceBuffer<T>,
        start: usize,
    ) -> Result<()> {
        self.copy(&from.0, range, &to.0, start)
    }

    /// Copies a whole buffer to the host.
    ///
    /// # Errors
    /// If the lengths differ.
    pub fn download<T: Element>(
        &mut self,
        from: &'a DeviceBuffer<T>,
        to: &'a mut PinnedBuffer<T>,
    ) -> Result<()> {
        same_length(from.len(), to.len())?;
        self.download_range(from, 0..from.len(), to, 0)
    }

    /// Copies the elements in `range` to the host, where they begin at `start`.
    ///
    /// # Errors
    /// If either end is outside its buffer.
    pub fn download_range<T: Element>(
        &mut self,
        from: &'a DeviceBuffer<T>,
        range: Range<usize>,
        to: &'a mut PinnedBuffer<T>,
        start: usize,
    ) -> Result<()> {
        self.copy(&from.0, range, &to.0, start)
    }

    /// Copies one value to the host.
    ///
    /// # Errors
    /// As [`Self::download`], which cannot fail for two boxes.
    pub fn download_value<T: Element>(
        &mut self,
        from: &'a DeviceBox<T>,
        to: &'a mut PinnedBox<T>,
    ) -> Result<()> {
        self.download(from, &mut to.0)
    }

    /// Copies the elements in `range` within the device, to begin at `start`.
    ///
    /// # Errors
    /// If either end is outside its buffer, or they overlap.
    pub fn copy_range<T: Element>(
        &mut self,
        from: &'a DeviceBuffer<T>,
        range: Range<usize>,
        to: &'a DeviceBuffer<T>,
        start: usize,
    ) -> Result<()> {
        self.copy(&from.0, range, &to.0, start)
    }

    /// Sets every byte of the elements in `range`.
    ///
    /// # Errors
    /// If the range is outside the buffer.
    pub fn fill_range<T: Element>(
        &mut self,
        buffer: &'a DeviceBuffer<T>,
        range: Range<usize>,
        byte: u8,
    ) -> Result<()> {
        let Region {
            lease,
            address,
            bytes,
        } = buffer.0.region(range)?;
        if bytes > 0 {
            self.uses.push((lease, Access::Write));
            self.operations.push(Operation::Fill {
                to: address,
                byte,
                bytes,
            });
        }
        Ok(())
    }

    /// Runs a kernel.
    ///
    /// # Errors
    /// If the kernel cannot be loaded.
    ///
    /// # Safety
    /// The shape and arguments must meet what the kernel's header assumes. It may touch only memory
    /// whose address this batch gave, within its length, and write only what was named as output.
    pub unsafe fn launch<K: Kernel>(&mut self, shape: Launch, kernel: K) -> Result<()> {
        if !shape.grid.contains(&0) {
            let function = self.stream.queue().driver().function(K::image(), K::NAME)?;
            let mut arguments = Arguments::default();
            kernel.arguments(&mut arguments);
            self.operations.push(Operation::Kernel {
                name: K::NAME,
                function,
                shape,
                arguments,
            });
        }
        Ok(())
    }

    /// Queues the work step by step, and returns without waiting for it.
    ///
    /// # Errors
    /// If a buffer belongs to another device, or the driver refuses a step. Earlier steps still run.
    pub fn submit(self) -> Result<()> {
        self.submit_with(|queue, operations| {
            // SAFETY: ranges were checked, launches vouched for, and `submit_with` guards the buffers.
            let enqueue = |step| unsafe { queue.driver().enqueue(queue.handle, step) };
            operations.iter().try_for_each(enqueue)
        })
    }

    pub(crate) fn submit_with(
        self,
        enqueue: impl FnOnce(&Queue, Vec<Operation>) -> Result<()>,
    ) -> Result<()> {
        let queue = self.stream.queue();
        self.uses
            .iter()
            .try_for_each(|&(lease, access)| lease.order(queue, access))?;
        let result = enqueue(queue, self.operations);
        // Even after a failure: part of the work may be queued.
        let ticket = queue.take_ticket();
        self.uses
            .iter()
            .for_each(|&(lease, access)| lease.note_use(queue, ticket, access));
        result
    }

    fn pointer<T>(&mut self, array: &'a Array<T>, access: Access) -> DevicePtr<T> {
        self.uses.push((&array.lease, access));
        DevicePtr::at(array.lease.address())
    }

    /// The caller holds the only borrow of a destination that the host can address.
    pub(crate) fn copy<T>(
        &mut self,
        from: &'a Array<T>,
        range: Range<usize>,
        to: &'a Array<T>,
        start: usize,
    ) -> Result<()> {
        let end = start.saturating_add(range.len());
        let (from, to) = (from.region(range)?, to.region(start..end)?);
        if from.bytes == 0 {
            return Ok(());
        }
        if from.address.abs_diff(to.address) < from.bytes as u64 {
            return Err(Error::Overlap);
        }
        self.uses
            .extend([(from.lease, Access::Read), (to.lease, Access::Write)]);
        self.operations.push(Operation::Copy {
            from: from.address,
            to: to.address,
            bytes: from.bytes,
        });
        Ok(())
    }
}

fn same_length(from: usize, to: usize) -> Result<()> {
    if from == to {
        Ok(())
    } else {
        Err(Error::LengthMismatch { from, to })
    }
}
