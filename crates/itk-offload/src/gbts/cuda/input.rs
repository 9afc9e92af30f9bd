//! A job's way to the device.

use bytemuck::cast_slice;
use gpu_core::{Batch, DeviceBuffer, DevicePtr, PinnedBuffer, Result, Stream};

use crate::gbts::GbtsJob;
use crate::kernels::{EventLayer, GraphLayer, LayerShape, Partner, Points};

/// A job on the device.
pub(super) struct Event {
    pub points: Points,
    pub layers: DevicePtr<EventLayer>,
    pub shapes: DevicePtr<LayerShape>,
    pub graph_layers: DevicePtr<GraphLayer>,
    pub partners: DevicePtr<Partner>,
}

/// The small tables travel end to end, in one copy.
fn tables(job: &GbtsJob) -> [&[u32]; 4] {
    [
        cast_slice(&job.grid.layers),
        cast_slice(&job.shapes),
        cast_slice(&job.layers),
        cast_slice(&job.partners),
    ]
}

pub(super) struct Input {
    staged_hits: PinnedBuffer<u32>,
    hits: DeviceBuffer<u32>,
    staged_tables: PinnedBuffer<u32>,
    tables: DeviceBuffer<u32>,
    table_words: usize,
}

impl Input {
    pub fn new(stream: &Stream) -> Result<Self> {
        Ok(Self {
            staged_hits: PinnedBuffer::new(0, stream)?,
            hits: DeviceBuffer::new(0, stream)?,
            staged_tables: PinnedBuffer::new(0, stream)?,
            tables: DeviceBuffer::new(0, stream)?,
            table_words: 0,
        })
    }

    /// Copies to pinned memory what is not there already.
    pub fn stage(&mut self, job: &GbtsJob, stream: &Stream) -> Result<()> {
        let _span = tracing::info_span!("itk.stage").entered();
        self.hits.grow(job.hits.words.len(), stream)?;
        job.hits.words.stage(&mut self.staged_hits, stream)?;
        let words = tables(job).concat();
        self.table_words = words.len();
        self.tables.grow(words.len(), stream)?;
        self.staged_tables.grow(words.len(), stream)?;
        self.staged_tables.as_mut_slice()?[..words.len()].copy_from_slice(&words);
        Ok(())
    }

    /// Adds the copies of the staged job to `batch`. Hits that were `exported` there need none.
    pub fn upload<'a>(
        &'a self,
        batch: &mut Batch<'a>,
        job: &'a GbtsJob,
        exported: Option<&'a DeviceBuffer<u32>>,
    ) -> Result<Event> {
        let words = &job.hits.words;
        batch.upload_range(
            words.pinned(&self.staged_hits),
            0..words.len(),
            &self.hits,
            0,
        )?;
        batch.upload_range(&self.staged_tables, 0..self.table_words, &self.tables, 0)?;
        let mut next = batch.input(&self.tables);
        let [layers, shapes, graph_layers, partners] = tables(job).map(|table| {
            let start = next;
            next = next.offset(table.len());
            start
        });
        Ok(Event {
            points: (job.hits).points(batch.input(exported.unwrap_or(&self.hits))),
            layers: layers.cast(),
            shapes: shapes.cast(),
            graph_layers: graph_layers.cast(),
            partners: partners.cast(),
        })
    }
}
