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

    /// Queues the upload of a table, row by row, whose cells come from `cell`.
    pub fn send<'a>(
        &'a mut self,
        [n_rows, n_columns]: [usize; 2],
        cell: impl Fn(usize, usize) -> T,
        batch: &mut Batch<'a>,
    ) -> Result<&'a DeviceBuffer<T>> {
        let len = n_rows * n_columns;
        self.host.grow(len, batch.stream())?;
        self.device.grow(len, batch.stream())?;
        for (row, cells) in self.host.as_mut_slice()?[..len]
            .chunks_mut(n_columns)
            .enumerate()
        {
            for (column, room) in cells.iter_mut().enumerate() {
                *room = cell(row, column);
            }
        }
        batch.upload_range(&self.host, 0..len, &self.device, 0)?;
        Ok(&self.device)
    }
}
