//! Evaluation on a GPU. The steps go in with the launch, and the last kernel writes the results
//! straight to the host.

mod backward;
mod fill;
mod model;
mod spans;
mod staged;

use bytemuck::Zeroable;
use gpu_core::{Device, DeviceBuffer, DevicePtr, Launch, Mailbox, Stream};
use spline_monolith::internals::DeviceMonolith;

use crate::engine::{self, Extra, Point, Results, Target};
use crate::error::Result;
use crate::kernels::{
    Bin, CLASS_BLOCK, ChunkResult, ClassesView, Comparison, EventsView, FitClassFactors,
    FitCompare, KnobStep, MonolithView, Oddities, SUM_BLOCK, StepList,
};
use crate::model::Storage;
use crate::settings::{NegativeWeights, Settings};
use backward::Backward;
use fill::{FEW_POINTS, Filler, MAX_POINTS, Outputs, Pass};
pub(crate) use model::{DeviceModel, DeviceRuns};
use spans::{DeviceSpans, sum_early};
use staged::Staged;

/// The stream and buffers of one likelihood.
pub(crate) struct Engine {
    stream: Stream,
    settings: Settings,
    data: DeviceBuffer<f64>,
    frozen_w2: Option<DeviceBuffer<f64>>,
    /// In place of the model's.
    bases: Option<DeviceBuffer<f64>>,
    knob_steps: Staged<KnobStep>,
    factors: DeviceBuffer<f64>,
    filler: Filler,
    sums: DeviceBuffer<f64>,
    /// In place of `sums` when the fill also compares. All bits are set between passes.
    awaited_sums: DeviceBuffer<f64>,
    bin_spans: DeviceSpans,
    /// Zeros between passes.
    oddities: DeviceBuffer<Oddities>,
    bins: DeviceBuffer<Bin>,
    chunks: Mailbox<ChunkResult>,
    /// Empty until the first gradient.
    products: DeviceBuffer<f32>,
    backward: Option<Backward>,
}

/// The arguments that the kernels of a pass share.
struct Shared {
    monolith: MonolithView,
    steps: StepList,
    events: EventsView,
    classes: Option<ClassesView>,
}

impl Engine {
    pub fn new(model: &Storage, target: &Target, device: Device) -> Result<Self> {
        let stream = Stream::new(device)?;
        let awaited_sums = DeviceBuffer::new(FEW_POINTS * 2 * model.group_bins.len(), &stream)?;
        let mut batch = stream.batch();
        batch.fill_range(&awaited_sums, 0..awaited_sums.len(), 0xff)?;
        batch.submit()?;
        Ok(Self {
            settings: target.settings.clone(),
            data: DeviceBuffer::from_slice(&target.data, &stream)?,
            frozen_w2: None,
            bases: None,
            knob_steps: Staged::new(&stream)?,
            factors: DeviceBuffer::new(0, &stream)?,
            filler: Filler::new(&stream)?,
            sums: DeviceBuffer::new(0, &stream)?,
            awaited_sums,
            bin_spans: DeviceSpans::new(&model.bin_spans, &stream)?,
            oddities: DeviceBuffer::from_slice(&[Oddities::zeroed(); MAX_POINTS], &stream)?,
            bins: DeviceBuffer::new(model.n_bins(), &stream)?,
            chunks: Mailbox::new(&stream)?,
            products: DeviceBuffer::new(0, &stream)?,
            backward: None,
            stream,
        })
    }

    fn queue(&mut self, model: &Storage, pass: &Pass, extra: Extra) -> gpu_core::Result<()> {
        let (stream, n_points) = (&self.stream, pass.points.len());
        self.factors.grow(n_points * model.classes.len(), stream)?;
        let is_fused = n_points <= FEW_POINTS && self.bin_spans.early.is_empty();
        if !is_fused {
            (self.sums).grow(n_points * 2 * model.group_bins.len(), stream)?;
        }
        if extra == Extra::Slopes && self.backward.is_none() {
            self.products.grow(model.bases.len(), stream)?;
            self.backward = Some(Backward::new(model, stream)?);
        }
        let backward = self.backward.as_mut().filter(|_| extra == Extra::Slopes);
        let on_device = DeviceModel::of(model, stream)?;
        let monolith = DeviceMonolith::of(&model.monolith, stream)?;

        let mut batch = stream.batch();
        let mut shared = Shared {
            monolith: bytemuck::cast(monolith.view(&mut batch)),
            steps: StepList::zeroed(),
            events: EventsView {
                bases: batch.input(self.bases.as_ref().unwrap_or(&on_device.bases)),
                classes: DevicePtr::null(),
                factors: batch.output(&self.factors),
                n_points: n_points as u32,
                keeps_negative: (self.settings.negative_weights == NegativeWeights::Keep).into(),
            },
            classes: None,
        };
        if let Some(event_classes) = &on_device.event_classes {
            let write = |steps: &mut [KnobStep]| pass.write_knobs(steps);
            let len = model.classes.knobs.len() * n_points;
            let steps = self.knob_steps.send(len, write, &mut batch)?;
            let classes = on_device.classes(steps, n_points, &mut batch);
            let shape = Launch::covering(n_points * model.classes.len(), CLASS_BLOCK);
            let factors = shared.events.factors;
            // SAFETY: each knob has a step in one of its segments at each point, `factors` has just
            // been sized, and a pass keeps it below 2^32.
            unsafe { batch.launch(shape, FitClassFactors { classes, factors })? };
            shared.events.classes = batch.input(event_classes);
            shared.classes = Some(classes);
        }

        let sums = batch.output(if is_fused {
            &self.awaited_sums
        } else {
            &self.sums
        });
        let oddities = batch.output(&self.oddities);
        let bins = match extra {
            Extra::Nothing => DevicePtr::null(),
            _ => batch.output(&self.bins),
        };
        let comparison = Comparison {
            starts: batch.input(&self.bin_spans.last),
            chunk_starts: batch.input(&on_device.chunk_starts),
            data: batch.input(&self.data),
            frozen_w2: (self.frozen_w2.as_ref()).map_or(DevicePtr::null(), |w2| batch.input(w2)),
            bins,
            results: self.chunks.open(n_points * model.n_chunks(), &mut batch)?,
            n_values: self.bin_spans.n_last_values,
            n_chunks: model.n_chunks() as u32,
            statistic: self.settings.statistic.code(),
        };
        let products = match extra {
            Extra::Slopes => batch.output(&self.products),
            _ => DevicePtr::null(),
        };
        // SAFETY: all buffers are of this model, and have just been sized for the pass, which has
        // one point if anything extra is wanted.
        unsafe {
            (self.filler).launch(
                pass,
                &mut shared,
                Outputs {
                    products,
                    sums,
                    oddities,
                    comparison: is_fused.then_some(comparison),
                },
                &mut batch,
            )?;
            if !is_fused {
                let values = sum_early(&mut self.bin_spans.early, sums, 2 * n_points, &mut batch)?;
                let kernel = FitCompare {
                    values,
                    comparison,
                    oddities,
                };
                batch.launch(
                    Launch::blocks(model.n_chunks(), SUM_BLOCK).rows(n_points),
                    kernel,
                )?;
            }
            if let Some(backward) = backward {
                backward.launch(model, &shared, products, bins, &mut batch)?;
            }
        }
        batch.submit()
    }
}

impl engine::Engine for Engine {
    fn set_target(&mut self, target: &Target) -> Result<()> {
        self.data.write(0, &target.data, &self.stream)?;
        if let (None, Some(w2)) = (&self.frozen_w2, &target.frozen_w2) {
            self.frozen_w2 = Some(DeviceBuffer::from_slice(w2, &self.stream)?);
        }
        Ok(())
    }

    fn set_bases(&mut self, bases: &[f64]) -> Result<()> {
        self.bases = Some(DeviceBuffer::from_slice(bases, &self.stream)?);
        Ok(())
    }

    fn start(&mut self, model: &Storage, points: &[Point], extra: Extra) -> Result<usize> {
        let pass = Pass::new(model, points);
        self.queue(model, &pass, extra)?;
        Ok(pass.points.len())
    }

    fn results(&mut self) -> Result<Results<'_>> {
        let (by_dial, by_knob) = match &mut self.backward {
            Some(backward) => (backward.by_dial.read()?, backward.by_knob.read()?),
            None => Default::default(),
        };
        Ok(Results {
            chunks: self.chunks.read()?,
            by_dial,
            by_knob,
        })
    }

    fn bins(&mut self) -> Result<Vec<Bin>> {
        Ok(self.bins.to_vec(&self.stream)?)
    }
}
