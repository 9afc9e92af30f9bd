use bytemuck::Zeroable;
use gpu_core::{Batch, DeviceBuffer, PinnedBuffer, Result, Stream};

use crate::kernels::{Step, StepList};

/// Gets steps to a kernel: with the launch if they are few, and by a copy otherwise.
pub struct StepCarrier {
    host: PinnedBuffer<Step>,
    device: DeviceBuffer<Step>,
}

impl StepCarrier {
    /// A carrier that holds no memory yet.
    pub fn new(stream: &Stream) -> Result<Self> {
        Ok(Self {
            host: PinnedBuffer::new(0, stream)?,
            device: DeviceBuffer::new(0, stream)?,
        })
    }

    /// The argument that gives `steps` to the batch's later kernels.
    pub fn send<'a>(&'a mut self, steps: &[Step], batch: &mut Batch<'a>) -> Result<StepList> {
        let mut list = StepList::zeroed();
        if let Some(room) = list.carried.get_mut(..steps.len()) {
            room.copy_from_slice(steps);
            return Ok(list);
        }
        self.host.grow(steps.len(), batch.stream())?;
        self.device.grow(steps.len(), batch.stream())?;
        self.host.as_mut_slice()?[..steps.len()].copy_from_slice(steps);
        batch.upload_range(&self.host, 0..steps.len(), &self.device, 0)?;
        list.stored = batch.input(&self.device);
        Ok(list)
    }
}
