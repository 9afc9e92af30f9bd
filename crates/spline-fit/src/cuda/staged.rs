use gpu_core::{Batch, DeviceBuffer, Element, PinnedBuffer, Result, Stream};

/// A list that the host writes anew for each pass.
pub(super) struct Staged<T> {
    host: PinnedBuffer<T>,
    device: DeviceBuffer<T>,
}

impl<T: Element> Staged<T> {
    pub fn new(stream: &Stream) -> Result<Self> {
        Ok(Self {
            host: PinnedBuffer::new(0, stream)?,
            device: DeviceBuffer::new(0, stream)?,
        })
    }

    /// Queues the upload of `len` elements, which `write` provides.
    pub fn send<'a>(
        &'a mut self,
        len: usize,
        write: impl FnOnce(&mut [T]),
        batch: &mut Batch<'a>,
    ) -> Result<&'a DeviceBuffer<T>> {
        self.host.grow(len, batch.stream())?;
        self.device.grow(len, batch.stream())?;
        write(&mut self.host.as_mut_slice()?[..len]);
        batch.upload_range(&self.host, 0..len, &self.device, 0)?;
        Ok(&self.device)
    }
}
