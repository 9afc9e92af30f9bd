//! The second pass of a gradient, and the sums of its pieces.

use gpu_core::{Batch, DeviceBuffer, DevicePtr, Launch, Mailbox, Result, Stream};

use super::Shared;
use super::model::DeviceRuns;
use super::spans::{DeviceSpans, Values};
use crate::kernels::{
    Bin, CLASS_BLOCK, FitCurveSlopes, FitPulls, FitSlopes, PULL_BLOCK, Pulls, SLOPE_BLOCK,
};
use crate::model::{Storage, TILE_GROUPS};

/// The responses for one block, about. A tile with more has several blocks.
const BLOCK_RESPONSES: usize = 4096;

/// The buffers that only gradients need.
pub(super) struct Backward {
    group_bins: DeviceBuffer<u32>,
    pulls: DeviceBuffer<f32>,
    zeros: DeviceBuffer<u32>,
    part_slopes: DeviceBuffer<f32>,
    dial_spans: DeviceSpans,
    events: Pieces,
    curves: Pieces,
    by_factor: DeviceBuffer<f64>,
    pub by_dial: Mailbox<f64>,
    pub by_knob: Mailbox<f64>,
}

/// Slopes that lie at their places, to be summed.
struct Pieces {
    places: DeviceBuffer<u32>,
    slopes: DeviceBuffer<f64>,
    spans: DeviceSpans,
}

impl Backward {
    pub fn new(model: &Storage, stream: &Stream) -> Result<Self> {
        let layout = model.slope_layout();
        let pieces = |places: &[u32], spans| -> Result<Pieces> {
            Ok(Pieces {
                places: DeviceBuffer::from_slice(places, stream)?,
                slopes: DeviceBuffer::new(places.len(), stream)?,
                spans: DeviceSpans::new(spans, stream)?,
            })
        };
        Ok(Self {
            group_bins: DeviceBuffer::from_slice(&model.group_bins, stream)?,
            pulls: DeviceBuffer::new(model.bases.len(), stream)?,
            zeros: DeviceBuffer::new(model.group_bins.len(), stream)?,
            part_slopes: DeviceBuffer::new(layout.run_places.len() * TILE_GROUPS, stream)?,
            dial_spans: DeviceSpans::new(&layout.dial_spans, stream)?,
            events: pieces(&layout.event_places, &layout.class_spans)?,
            curves: pieces(&layout.curve_places, &layout.knob_spans)?,
            by_factor: DeviceBuffer::new(model.classes.len(), stream)?,
            by_dial: Mailbox::new(stream)?,
            by_knob: Mailbox::new(stream)?,
        })
    }

    /// Queues the pass, on the stream of the fill.
    ///
    /// # Safety
    /// `shared` is of this batch, and of this model at the one point that `products` and `bins` are
    /// filled for.
    pub unsafe fn launch<'a>(
        &'a mut self,
        model: &'a Storage,
        shared: &Shared,
        products: DevicePtr<f32>,
        bins: DevicePtr<Bin>,
        batch: &mut Batch<'a>,
    ) -> Result<()> {
        let (monolith, steps) = (shared.monolith, shared.steps);
        let pulls = Pulls {
            values: batch.output(&self.pulls),
            zeros: batch.output(&self.zeros),
        };
        let event_slopes = batch.output(&self.events.slopes);
        let to_events = FitPulls {
            monolith,
            steps,
            events: shared.events,
            group_bins: batch.input(&self.group_bins),
            products,
            bins,
            event_places: batch.input(&self.events.places),
            pulls,
            event_slopes,
        };
        let part_slopes = batch.output(&self.part_slopes);
        let n_slices = (model.n_responses / model.n_tiles() / BLOCK_RESPONSES).max(1);
        let to_dials = FitSlopes {
            monolith,
            steps,
            runs: DeviceRuns::of(model, batch.stream())?.view(batch),
            pulls,
            n_slices: n_slices as u32,
            part_slopes,
        };
        let by_dial = self.by_dial.open(self.dial_spans.n_sums(), batch)?;
        // SAFETY: the model's layout sized these buffers, and each kernel writes all that the next reads.
        unsafe {
            batch.launch(Launch::covering(model.bases.len(), PULL_BLOCK), to_events)?;
            batch.launch(
                Launch::blocks(model.n_tiles() * n_slices, SLOPE_BLOCK),
                to_dials,
            )?;
            (self.dial_spans).sum(Values::Floats(part_slopes), by_dial, batch)?;
        }

        let Some(classes) = shared.classes else {
            return Ok(());
        };
        let (by_factor, slopes) = (
            batch.output(&self.by_factor),
            batch.output(&self.curves.slopes),
        );
        let places = batch.input(&self.curves.places);
        let shape = Launch::covering(self.by_factor.len(), CLASS_BLOCK);
        let by_knob = self.by_knob.open(self.curves.spans.n_sums(), batch)?;
        // SAFETY: as above; the curves' places are a permutation.
        unsafe {
            self.events
                .spans
                .sum(Values::Doubles(event_slopes), by_factor, batch)?;
            batch.launch(
                shape,
                FitCurveSlopes {
                    classes,
                    by_factor,
                    places,
                    slopes,
                },
            )?;
            self.curves
                .spans
                .sum(Values::Doubles(slopes), by_knob, batch)
        }
    }
}
