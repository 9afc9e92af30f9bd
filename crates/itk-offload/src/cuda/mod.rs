//! Triplet seeding on a GPU: one graph launch and one wait per event.

mod pipeline;
mod resident;
mod sort;
mod transfer;

use gpu_core::{Device, DeviceBuffer, Stream};

use self::pipeline::Pipeline;
pub(crate) use self::resident::{DeviceExport, Packed, SeedLists};
pub(crate) use self::sort::{CellSort, Unsorted};
use self::transfer::{Copies, Managed, Route};
use crate::context::SharedModel;
use crate::error::{Error, Result};
use crate::job::{Job, Plan};
use crate::kernels::{LayerShape, MAX_DOUBLETS_PER_MIDDLE, Totals};
use crate::resident::{DeviceHits, DeviceSeeds};
use crate::seeds::{SeedCounters, Seeds};

/// How hits reach a GPU and seeds leave it.
#[derive(Clone, Copy, Debug)]
pub(crate) enum Transfer {
    Copies,
    Managed,
}

/// The stream and memory that one event after another reuses.
pub(crate) struct Workspace {
    stream: Stream,
    pipeline: Pipeline,
    copies: Option<Copies>,
    managed: Option<Managed>,
    export: Option<DeviceExport>,
}

impl Workspace {
    pub fn new(device: Device) -> Result<Self> {
        let stream = Stream::new(device)?;
        Ok(Self {
            pipeline: Pipeline::new(&stream)?,
            copies: None,
            managed: None,
            export: None,
            stream,
        })
    }

    pub fn stream(&self) -> &Stream {
        &self.stream
    }

    /// The job must have hits.
    pub fn run(
        &mut self,
        job: &Job,
        plan: &Plan,
        shapes: &DeviceBuffer<LayerShape>,
        transfer: Transfer,
    ) -> Result<Seeds> {
        let Self {
            stream,
            pipeline,
            copies,
            managed,
            ..
        } = self;
        let event = Event {
            job,
            plan,
            shapes,
            exported: None,
        };
        match transfer {
            Transfer::Copies => run_by(copies, &event, pipeline, stream),
            Transfer::Managed => run_by(managed, &event, pipeline, stream),
        }
    }

    /// Returns `None` if the hits must pass through the host. The model is always the same.
    pub fn run_on_device(
        &mut self,
        job: &mut Job,
        shared: &SharedModel,
        hits: &DeviceHits,
    ) -> Result<Option<DeviceSeeds>> {
        let stream = &self.stream;
        let (beam, exported) = (job.settings.beam, &mut job.hits);
        if !DeviceExport::run(
            &mut self.export,
            hits,
            beam,
            exported,
            &shared.model,
            stream,
        )? {
            return Ok(None);
        }
        let event = Event {
            job,
            plan: &job.plan(&shared.model)?,
            shapes: shared.on_device(stream)?,
            exported: self.export.as_ref().map(|export| &export.words),
        };
        let (route, totals) = search(&mut self.copies, &event, &mut self.pipeline, stream)?;
        let (records, counts) = (
            Packed::Triplets(&route.seeds),
            (totals.seeds, 3 * totals.seeds),
        );
        // SAFETY: the counts are those of the run that filled the records.
        unsafe { records.publish(counts, SeedCounters::of_triplets(&totals), hits.id, stream) }
            .map(Some)
    }
}

/// An event, and the detector model on the device.
struct Event<'a> {
    job: &'a Job,
    plan: &'a Plan,
    shapes: &'a DeviceBuffer<LayerShape>,
    /// The words of hits that were on the device already. Only `Copies` takes these.
    exported: Option<&'a DeviceBuffer<u32>>,
}

impl Event<'_> {
    fn hits(&self) -> usize {
        self.job.hits.len()
    }

    fn words(&self) -> usize {
        self.job.hits.words.len()
    }

    fn most_seeds(&self) -> usize {
        self.hits() * self.plan.cuts.seeds_per_middle as usize
    }
}

fn run_by<R: Route>(
    route: &mut Option<R>,
    event: &Event,
    pipeline: &mut Pipeline,
    stream: &Stream,
) -> Result<Seeds> {
    let (route, totals) = search(route, event, pipeline, stream)?;
    let _span = tracing::info_span!("itk.collect").entered();
    let seeds = route.seeds(totals.seeds as usize, stream)?;
    Ok(Seeds::from_triplets(seeds, &totals, &event.job.hits.ids))
}

/// Runs the event again, with more room, until nothing was short.
fn search<'a, R: Route>(
    route: &'a mut Option<R>,
    event: &Event,
    pipeline: &mut Pipeline,
    stream: &Stream,
) -> Result<(&'a mut R, Totals)> {
    let route = match route {
        Some(route) => route,
        None => route.insert(R::new(stream)?),
    };
    tracing::info_span!("itk.stage").in_scope(|| route.stage(event, stream))?;
    loop {
        let _span = tracing::info_span!("itk.triplets").entered();
        let totals = route.run(event, pipeline, stream)?;
        if totals.too_dense != 0 {
            return Err(Error::TooDense {
                limit: MAX_DOUBLETS_PER_MIDDLE,
            });
        }
        if !pipeline.grow_if_short(&totals, stream)? {
            return Ok((route, totals));
        }
    }
}
