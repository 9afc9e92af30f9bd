//! The two ways between host and GPU.

use gpu_core::{DeviceBuffer, Element, Graph, HostBuffer, PinnedBuffer, Result, Stream};

use super::Event;
use super::pipeline::{Ends, Pipeline};
use crate::kernels::{EventLayer, Totals, TripletRecord};

pub(super) trait Route: Sized {
    fn new(stream: &Stream) -> Result<Self>;
    /// Sizes the buffers, and takes a copy of the event.
    fn stage(&mut self, event: &Event, stream: &Stream) -> Result<()>;
    /// Runs the kernels on the staged event, and waits for them.
    fn run(&mut self, event: &Event, pipeline: &mut Pipeline, stream: &Stream) -> Result<Totals>;
    /// The `count` seeds of that run.
    fn seeds(&mut self, count: usize, stream: &Stream) -> Result<&[TripletRecord]>;
}

/// The host's side of a route.
struct HostSide<const MANAGED: bool> {
    points: HostBuffer<u32, MANAGED>,
    layers: HostBuffer<EventLayer, MANAGED>,
    seeds: HostBuffer<TripletRecord, MANAGED>,
    totals: PinnedBuffer<Totals>,
    graph: Graph,
}

impl<const MANAGED: bool> HostSide<MANAGED> {
    fn new(stream: &Stream) -> Result<Self> {
        Ok(Self {
            points: HostBuffer::new(0, stream)?,
            layers: HostBuffer::new(0, stream)?,
            seeds: HostBuffer::new(0, stream)?,
            totals: HostBuffer::new(1, stream)?,
            graph: Graph::new(),
        })
    }
}

fn fill<T: Element, const MANAGED: bool>(
    buffer: &mut HostBuffer<T, MANAGED>,
    values: &[T],
    stream: &Stream,
) -> Result<()> {
    buffer.grow(values.len(), stream)?;
    buffer.as_mut_slice()?[..values.len()].copy_from_slice(values);
    Ok(())
}

/// Pinned staging memory and explicit copies.
pub(super) struct Copies {
    host: HostSide<false>,
    points: DeviceBuffer<u32>,
    layers: DeviceBuffer<EventLayer>,
    pub seeds: DeviceBuffer<TripletRecord>,
    /// How many seeds come back before the host knows their number, which spares it a second wait.
    expected_seeds: usize,
}

impl Route for Copies {
    fn new(stream: &Stream) -> Result<Self> {
        Ok(Self {
            host: HostSide::new(stream)?,
            points: DeviceBuffer::new(0, stream)?,
            layers: DeviceBuffer::new(0, stream)?,
            seeds: DeviceBuffer::new(0, stream)?,
            expected_seeds: 0,
        })
    }

    fn stage(&mut self, event: &Event, stream: &Stream) -> Result<()> {
        self.points.grow(event.words(), stream)?;
        self.layers.grow(event.plan.grid.layers.len(), stream)?;
        if event.most_seeds() > self.seeds.len() {
            self.seeds.grow(event.most_seeds(), stream)?;
            // The download reaches past the last seed, and must not read uninitialised memory.
            let mut batch = stream.batch();
            batch.fill_range(&self.seeds, 0..self.seeds.len(), 0)?;
            batch.submit()?;
        }
        self.expected_seeds = self.expected_seeds.min(event.most_seeds());
        self.host.seeds.grow(self.expected_seeds, stream)?;
        event.job.hits.words.stage(&mut self.host.points, stream)?;
        fill(&mut self.host.layers, &event.plan.grid.layers, stream)
    }

    fn run(&mut self, event: &Event, pipeline: &mut Pipeline, stream: &Stream) -> Result<Totals> {
        let host = &mut self.host;
        let mut batch = stream.batch();
        batch.upload_range(
            &host.layers,
            0..event.plan.grid.layers.len(),
            &self.layers,
            0,
        )?;
        let points = event.job.hits.words.pinned(&host.points);
        batch.upload_range(points, 0..event.words(), &self.points, 0)?;
        let ends = Ends {
            points: event
                .job
                .hits
                .points(batch.input(event.exported.unwrap_or(&self.points))),
            layers: batch.input(&self.layers),
            seeds: batch.output(&self.seeds),
        };
        // SAFETY: `stage` sized the three buffers for this event, and the uploads fill the inputs.
        unsafe { pipeline.enqueue(&mut batch, event, ends, &mut host.totals) }?;
        batch.download_range(&self.seeds, 0..self.expected_seeds, &mut host.seeds, 0)?;
        host.graph.submit(batch)?;
        Ok(host.totals.as_slice()?[0])
    }

    fn seeds(&mut self, count: usize, stream: &Stream) -> Result<&[TripletRecord]> {
        if count > self.expected_seeds {
            self.expected_seeds = count + count / 4;
            self.host.seeds.grow(self.expected_seeds, stream)?;
            let mut batch = stream.batch();
            batch.download_range(&self.seeds, 0..count, &mut self.host.seeds, 0)?;
            batch.submit()?;
        }
        Ok(&self.host.seeds.as_slice()?[..count])
    }
}

/// Unified memory: the inputs are prefetched, and the seeds are read in place.
pub(super) struct Managed(HostSide<true>);

impl Route for Managed {
    fn new(stream: &Stream) -> Result<Self> {
        HostSide::new(stream).map(Self)
    }

    fn stage(&mut self, event: &Event, stream: &Stream) -> Result<()> {
        let host = &mut self.0;
        host.seeds.grow(event.most_seeds(), stream)?;
        fill(&mut host.points, event.job.hits.words.as_slice(), stream)?;
        fill(&mut host.layers, &event.plan.grid.layers, stream)?;
        host.layers
            .prefetch(0..event.plan.grid.layers.len(), stream)?;
        host.points.prefetch(0..event.words(), stream)?;
        host.seeds.prefetch(0..event.most_seeds(), stream)
    }

    fn run(&mut self, event: &Event, pipeline: &mut Pipeline, stream: &Stream) -> Result<Totals> {
        let host = &mut self.0;
        let mut batch = stream.batch();
        let ends = Ends {
            points: event.job.hits.points(batch.host_input(&host.points)),
            layers: batch.host_input(&host.layers),
            seeds: batch.host_output(&mut host.seeds),
        };
        // SAFETY: `stage` sized the three buffers for this event, and filled the inputs.
        unsafe { pipeline.enqueue(&mut batch, event, ends, &mut host.totals) }?;
        host.graph.submit(batch)?;
        Ok(host.totals.as_slice()?[0])
    }

    fn seeds(&mut self, count: usize, _: &Stream) -> Result<&[TripletRecord]> {
        Ok(&self.0.seeds.as_slice()?[..count])
    }
}
