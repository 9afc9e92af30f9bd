//! The device's copy of a model, which all its likelihoods share.

use gpu_core::{Batch, DeviceBuffer, Result, Stream};
use spline_monolith::internals;

use crate::kernels::{ClassesView, Cubic, Curve, KnobStep, RunsView};
use crate::model::Storage;
use crate::spans;

pub(crate) struct DeviceModel {
    pub bases: DeviceBuffer<f64>,
    pub event_classes: Option<DeviceBuffer<u32>>,
    pub chunk_starts: DeviceBuffer<u32>,
    class_starts: DeviceBuffer<u32>,
    curves: DeviceBuffer<Curve>,
    cubics: DeviceBuffer<Cubic>,
}

impl DeviceModel {
    /// The copy on the stream's device, which the first caller uploads.
    pub fn of<'a>(model: &'a Storage, stream: &Stream) -> Result<&'a Self> {
        model.on_devices.get(stream, |stream| {
            let event_classes = model.event_classes.as_ref();
            Ok(Self {
                bases: DeviceBuffer::from_slice(&model.bases, stream)?,
                event_classes: (event_classes
                    .map(|classes| DeviceBuffer::from_slice(classes, stream)))
                .transpose()?,
                chunk_starts: DeviceBuffer::from_slice(&model.chunk_starts, stream)?,
                class_starts: DeviceBuffer::from_slice(&model.classes.starts, stream)?,
                curves: DeviceBuffer::from_slice(&model.classes.curves, stream)?,
                cubics: DeviceBuffer::from_slice(&model.classes.cubics, stream)?,
            })
        })
    }

    pub fn classes<'a>(
        &'a self,
        steps: &'a DeviceBuffer<KnobStep>,
        n_points: usize,
        batch: &mut Batch<'a>,
    ) -> ClassesView {
        ClassesView {
            starts: batch.input(&self.class_starts),
            curves: batch.input(&self.curves),
            cubics: batch.input(&self.cubics),
            steps: batch.input(steps),
            n_classes: self.class_starts.len() as u32 - 1,
            n_points: n_points as u32,
        }
    }
}

/// What only gradients need of the runs.
pub(crate) struct DeviceRuns {
    events: DeviceBuffer<u16>,
    starts: DeviceBuffer<u64>,
    places: DeviceBuffer<u32>,
}

impl DeviceRuns {
    /// The copy on the stream's device, which the first caller uploads.
    pub fn of<'a>(model: &'a Storage, stream: &Stream) -> Result<&'a Self> {
        let (layout, monolith) = (model.slope_layout(), &model.monolith);
        layout.on_devices.get(stream, |stream| {
            let tiles = || 0..model.n_tiles();
            let events: Vec<_> =
                (tiles().map(|tile| internals::tile_contents(monolith, tile).1)).collect();
            let lengths = tiles().flat_map(|tile| internals::run_lengths(monolith, tile));
            Ok(Self {
                events: DeviceBuffer::from_slice(&events.concat(), stream)?,
                starts: DeviceBuffer::from_slice(&spans::starts(lengths), stream)?,
                places: DeviceBuffer::from_slice(&layout.run_places, stream)?,
            })
        })
    }

    pub fn view<'a>(&'a self, batch: &mut Batch<'a>) -> RunsView {
        RunsView {
            events: batch.input(&self.events),
            starts: batch.input(&self.starts),
            places: batch.input(&self.places),
        }
    }
}
