//! Triplet seeding on a GPU: one graph launch and one wait per event.

mod pipeline;
mod sort;
mod transfer;

use gpu_core::{Device, DeviceBuffer, Stream};

use self::pipeline::Pipeline;
pub(crate) use self::sort::{CellSort, Unsorted};
use self::transfer::{Copies, Managed, Route};
use crate::error::{Error, Result};
use crate::job::{Job, Plan};
use crate::kernels::{LayerShape, MAX_DOUBLETS_PER_MIDDLE};
use crate::seeds::Seeds;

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
}

impl Workspace {
    pub fn new(device: Device) -> Result<Self> {
        let stream = Stream::new(device)?;
        Ok(Self {
            pipeline: Pipeline::new(&stream)?,
            copies: None,
            managed: None,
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
        } = self;
        let event = Event { job, plan, shapes };
        match transfer {
            Transfer::Copies => run_by(copies, &event, pipeline, stream),
            Transfer::Managed => run_by(managed, &event, pipeline, stream),
        }
    }
}

/// An event, and the detector model on the device.
struct Event<'a> {
    job: &'a Job,
    plan: &'a Plan,
    shapes: &'a DeviceBuffer<LayerShape>,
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
    let route = match route {
        Some(route) => route,
        None => route.insert(R::new(stream)?),
    };
    tracing::info_span!("itk.stage").in_scope(|| route.stage(event, stream))?;
    let totals = loop {
        let _span = tracing::info_span!("itk.triplets").entered();
        let totals = route.run(event, pipeline, stream)?;
        if totals.too_dense != 0 {
            return Err(Error::TooDense {
                limit: MAX_DOUBLETS_PER_MIDDLE,
            });
        }
        if !pipeline.grow_if_short(&totals, stream)? {
            break totals;
        }
    };
    let _span = tracing::info_span!("itk.collect").entered();
    let seeds = route.seeds(totals.seeds as usize, stream)?;
    Ok(Seeds::from_triplets(seeds, &totals, &event.job.hits.ids))
}
