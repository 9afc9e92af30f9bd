//! The second pass of a gradient, and the sums of its pieces.

use gpu_core::{Batch, DeviceBuffer, DevicePtr, Launch, Mailbox, Result, Stream};

use super::Shared;
use super::spans::DeviceSpans;
use crate::kernels::{BACKWARD_BLOCK, Bin, CLASS_BLOCK, FitBackward, FitCurveSlopes, Places};
use crate::model::{Storage, TILE_GROUPS};

/// The buffers that only gradients need.
pub(super) struct Backward {
    group_bins: DeviceBuffer<u32>,
    parts: Pieces,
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
        let pieces = |places: &[u32], width: usize, spans| -> Result<Pieces> {
            let slopes = DeviceBuffer::new(places.len() * width, stream)?;
            let mut batch = stream.batch();
            batch.fill_range(&slopes, 0..slopes.len(), 0)?;
            batch.submit()?;
            Ok(Pieces {
                places: DeviceBuffer::from_slice(places, stream)?,
                slopes,
                spans: DeviceSpans::new(spans, stream)?,
            })
        };
        Ok(Self {
            group_bins: DeviceBuffer::from_slice(&model.group_bins, stream)?,
            parts: pieces(&layout.run_places, TILE_GROUPS, &layout.dial_spans)?,
            events: pieces(&layout.event_places, 1, &layout.class_spans)?,
            curves: pieces(&layout.curve_places, 1, &layout.knob_spans)?,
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
        shared: &Shared,
        products: DevicePtr<f32>,
        bins: DevicePtr<Bin>,
        batch: &mut Batch<'a>,
    ) -> Result<()> {
        let part_slopes = batch.output(&self.parts.slopes);
        let event_slopes = batch.output(&self.events.slopes);
        let kernel = FitBackward {
            monolith: shared.monolith,
            steps: shared.steps,
            events: shared.events,
            places: Places {
                bins: batch.input(&self.group_bins),
                runs: batch.input(&self.parts.places),
                events: (shared.classes)
                    .map_or(DevicePtr::null(), |_| batch.input(&self.events.places)),
            },
            products,
            bins,
            part_slopes,
            event_slopes,
        };
        let shape = Launch::covering(shared.monolith.n_events as usize, BACKWARD_BLOCK);
        let by_dial = self.by_dial.open(self.parts.spans.n_sums(), batch)?;
        // SAFETY: the model's layout sized these buffers, and the part slopes started as zeros.
        unsafe {
            batch.launch(shape, kernel)?;
            self.parts.spans.sum(part_slopes, by_dial, batch)?;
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
            self.events.spans.sum(event_slopes, by_factor, batch)?;
            batch.launch(
                shape,
                FitCurveSlopes {
                    classes,
                    by_factor,
                    places,
                    slopes,
                },
            )?;
            self.curves.spans.sum(slopes, by_knob, batch)
        }
    }
}
