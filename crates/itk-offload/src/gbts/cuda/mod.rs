//! Graph-based seeding on a GPU: one graph launch and one wait per event.

mod input;
mod pipeline;

use bytemuck::Zeroable;
use gpu_core::{Device, DeviceBuffer, Graph, PinnedBuffer, Stream};

use self::input::Input;
use self::pipeline::{Goal, Pipeline};
use super::GbtsJob;
use crate::cuda::{DeviceExport, Packed, SeedLists};
use crate::error::Result;
use crate::kernels::{GraphRoom, GraphTotals, SeedColumns, SeedParameters};
use crate::resident::{DeviceHits, DeviceSeeds};
use crate::seeds::{SeedCounters, Seeds};

fn counters(job: &GbtsJob, totals: &GraphTotals) -> SeedCounters {
    SeedCounters {
        wide_hits: totals.wide_hits.into(),
        edges: totals.edges.into(),
        links: totals.links,
        candidates: (totals.candidates as u32).into(),
        ..job.counters()
    }
}

/// The most seeds, and the most hits of all seeds, when each candidate is split in two.
fn most_seeds(room: &GraphRoom) -> (usize, usize) {
    (
        2 * room.candidates as usize,
        2 * room.candidate_nodes as usize,
    )
}

/// The last kernel writes here directly, so that only the seeds that exist cross the bus.
struct HostColumns {
    offsets: PinnedBuffer<u32>,
    hits: PinnedBuffer<u32>,
    parameters: PinnedBuffer<SeedParameters>,
}

/// The stream and memory that one event after another reuses.
pub(crate) struct Workspace {
    stream: Stream,
    pipeline: Pipeline,
    input: Input,
    totals: PinnedBuffer<GraphTotals>,
    on_host: HostColumns,
    on_device: SeedLists,
    export: Option<DeviceExport>,
    seeds_graph: Graph,
    resident_graph: Graph,
    links_graph: Graph,
}

impl Workspace {
    pub fn new(device: Device) -> Result<Self> {
        let stream = Stream::new(device)?;
        Ok(Self {
            pipeline: Pipeline::new(&stream)?,
            input: Input::new(&stream)?,
            totals: PinnedBuffer::new(1, &stream)?,
            on_host: HostColumns {
                offsets: PinnedBuffer::new(0, &stream)?,
                hits: PinnedBuffer::new(0, &stream)?,
                parameters: PinnedBuffer::new(0, &stream)?,
            },
            on_device: SeedLists {
                offsets: DeviceBuffer::new(0, &stream)?,
                hits: DeviceBuffer::new(0, &stream)?,
                parameters: DeviceBuffer::new(0, &stream)?,
            },
            export: None,
            seeds_graph: Graph::new(),
            resident_graph: Graph::new(),
            links_graph: Graph::new(),
            stream,
        })
    }

    pub fn seeds(&mut self, job: &GbtsJob) -> Result<Seeds> {
        let totals = self.until_complete(job, |this| {
            let (stream, out) = (&this.stream, &mut this.on_host);
            let (seeds, hits) = most_seeds(this.pipeline.room());
            out.offsets.grow(seeds + 1, stream)?;
            out.hits.grow(hits, stream)?;
            out.parameters.grow(seeds, stream)?;
            let mut batch = stream.batch();
            let event = this.input.upload(&mut batch, job, None)?;
            let goal = Goal::Seeds(SeedColumns {
                offsets: batch.host_output(&mut out.offsets),
                hits: batch.host_output(&mut out.hits),
                parameters: batch.host_output(&mut out.parameters),
                totals: batch.host_output(&mut this.totals),
            });
            // SAFETY: the upload brings the job, and the columns were sized for the room just now.
            unsafe { this.pipeline.enqueue(&mut batch, job, &event, goal) }?;
            this.seeds_graph.submit(batch)
        })?;
        let _span = tracing::info_span!("itk.collect").entered();
        let (out, seeds) = (&self.on_host, totals.seeds as usize);
        Ok(Seeds::from_columns(
            &out.offsets.as_slice()?[..seeds + usize::from(seeds > 0)],
            &out.hits.as_slice()?[..totals.seed_hits as usize],
            &out.parameters.as_slice()?[..seeds],
            &job.hits.ids,
            counters(job, &totals),
        ))
    }

    /// The hits of each link.
    pub fn links(&mut self, job: &GbtsJob) -> Result<Vec<[u32; 3]>> {
        let totals = self.until_complete(job, |this| {
            let mut batch = this.stream.batch();
            let event = this.input.upload(&mut batch, job, None)?;
            let goal = Goal::Links(&mut this.totals);
            // SAFETY: the upload brings the job.
            unsafe { this.pipeline.enqueue(&mut batch, job, &event, goal) }?;
            this.links_graph.submit(batch)
        })?;
        Ok(self.pipeline.read_links(job, &totals, &self.stream)?)
    }

    pub fn stream(&self) -> &Stream {
        &self.stream
    }

    /// Returns `None` if the hits must pass through the host. The job is always for one model.
    pub fn run_on_device(
        &mut self,
        job: &mut GbtsJob,
        hits: &DeviceHits,
    ) -> Result<Option<DeviceSeeds>> {
        let (beam, exported) = (job.settings.beam, &mut job.hits);
        if !DeviceExport::run(
            &mut self.export,
            hits,
            beam,
            exported,
            &job.model,
            &self.stream,
        )? {
            return Ok(None);
        }
        job.plan()?;
        let totals = self.until_complete(job, |this| {
            let (stream, out) = (&this.stream, &mut this.on_device);
            let (seeds, seed_hits) = most_seeds(this.pipeline.room());
            out.offsets.grow(seeds + 1, stream)?;
            out.hits.grow(seed_hits, stream)?;
            out.parameters.grow(seeds, stream)?;
            let mut batch = stream.batch();
            let exported = this.export.as_ref().map(|export| &export.words);
            let event = this.input.upload(&mut batch, job, exported)?;
            let goal = Goal::Seeds(SeedColumns {
                offsets: batch.output(&out.offsets),
                hits: batch.output(&out.hits),
                parameters: batch.output(&out.parameters),
                totals: batch.host_output(&mut this.totals),
            });
            // SAFETY: the export and the upload bring the job, and the columns fit the room.
            unsafe { this.pipeline.enqueue(&mut batch, job, &event, goal) }?;
            this.resident_graph.submit(batch)
        })?;
        let (lists, counts) = (
            Packed::Lists(&self.on_device),
            (totals.seeds, totals.seed_hits),
        );
        // SAFETY: the counts are those of the run that filled the lists.
        unsafe { lists.publish(counts, counters(job, &totals), hits.id, &self.stream) }.map(Some)
    }

    /// Submits the event again, with more room, until nothing was short.
    fn until_complete(
        &mut self,
        job: &GbtsJob,
        mut submit: impl FnMut(&mut Self) -> gpu_core::Result<()>,
    ) -> Result<GraphTotals> {
        if job.hits.len() == 0 {
            return Ok(GraphTotals::zeroed());
        }
        self.input.stage(job, &self.stream)?;
        self.pipeline.expect(job);
        loop {
            let _span = tracing::info_span!("itk.gbts").entered();
            submit(self)?;
            let totals = self.totals.as_slice()?[0];
            if !self.pipeline.grow_if_short(&totals)? {
                return Ok(totals);
            }
        }
    }
}
