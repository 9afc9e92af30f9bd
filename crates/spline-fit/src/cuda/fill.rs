//! Chooses the points of a pass, and the kernel that fills their groups.

use bytemuck::Zeroable;
use gpu_core::{Batch, DevicePtr, Launch, Result, Stream};
use spline_monolith::internals::{Step, StepCarrier};

use super::Shared;
use super::staged::Staged;
use crate::engine::Point;
use crate::kernels::{
    BATCH_BLOCK, BatchSteps, Comparison, FitFill, FitFill32, FitFill64, FitFill128, KnobStep,
    MAX_WINDOW, Oddities, SUM_BLOCK, Window,
};
use crate::model::{GROUP, Storage};

/// Up to this many points, it is quicker to stream the rows once for each.
pub(super) const FEW_POINTS: usize = 3;
pub(super) const MAX_POINTS: usize = 128;
const LANES: usize = 32;
/// The points of a lane, which takes every 32nd.
const TURNS: usize = MAX_POINTS / LANES;
/// The most doubles that the class factors of several points may take, or a small model's sums.
const MAX_SCRATCH: usize = 1 << 27;

/// The leading points that make one pass, and the segments that they span.
pub(super) struct Pass<'a> {
    pub points: &'a [Point],
    /// Empty for few points.
    windows: Vec<Window>,
}

impl<'a> Pass<'a> {
    pub fn new(model: &Storage, points: &'a [Point]) -> Self {
        // A second pass reads the rows again, so the sums may always take a double for each response.
        let by_sums = MAX_SCRATCH.max(model.n_responses) / (2 * model.group_bins.len());
        let by_factors = MAX_SCRATCH / model.classes.len().max(1);
        let most = by_sums.min(by_factors).clamp(1, MAX_POINTS);
        let mut points = &points[..points.len().min(most)];
        while points.len() > FEW_POINTS {
            let windows = windows(points);
            if windows.iter().all(|window| window.length <= MAX_WINDOW) {
                return Self { points, windows };
            }
            points = &points[..points.len() / 2];
        }
        Self {
            points,
            windows: Vec::new(),
        }
    }

    /// Writes the knobs' steps by knob, then point.
    pub fn write_knobs(&self, steps: &mut [KnobStep]) {
        for (knob, steps) in steps.chunks_mut(self.points.len()).enumerate() {
            for (step, point) in steps.iter_mut().zip(self.points) {
                *step = point.knobs[knob];
            }
        }
    }

    /// The words that the lists of a `BatchSteps` take. One copy brings them all, end to end.
    fn list_lengths(&self) -> [usize; 3] {
        [MAX_POINTS, LANES, size_of::<Window>() / 4].map(|words| words * self.windows.len())
    }

    fn write_lists(&self, words: &mut [u32]) {
        let [n_offsets, n_segments, _] = self.list_lengths();
        let (offsets, words) = words.split_at_mut(n_offsets);
        let (segments, windows) = words.split_at_mut(n_segments);
        let offsets: &mut [[[f32; TURNS]; LANES]] = bytemuck::cast_slice_mut(offsets);
        let segments: &mut [[[u8; TURNS]; LANES]] = bytemuck::cast_slice_mut(segments);
        // Absent points repeat the last.
        let points: [&[Step]; MAX_POINTS] =
            std::array::from_fn(|point| &self.points[point.min(self.points.len() - 1)].dials[..]);
        for (dial, (window, (offsets, segments))) in
            (self.windows.iter().zip(offsets.iter_mut().zip(segments))).enumerate()
        {
            for (point, steps) in points.iter().enumerate() {
                let (lane, turn, step) = (point % LANES, point / LANES, steps[dial]);
                offsets[lane][turn] = step.offset;
                segments[lane][turn] = (step.segment - window.first) as u8;
            }
        }
        for (words, window) in windows.as_chunks_mut().0.iter_mut().zip(&self.windows) {
            *words = [window.first, window.length];
        }
    }
}

fn windows(points: &[Point]) -> Vec<Window> {
    let mut ranges = vec![[u32::MAX, 0]; points[0].dials.len()];
    for point in points {
        for ([low, high], step) in ranges.iter_mut().zip(&point.dials) {
            (*low, *high) = (step.segment.min(*low), step.segment.max(*high));
        }
    }
    let window = |[first, last]: [u32; 2]| Window {
        first,
        length: last - first + 1,
    };
    ranges.into_iter().map(window).collect()
}

/// Where a fill writes, as outputs of its batch.
pub(super) struct Outputs {
    /// Null unless there is one point.
    pub products: DevicePtr<f32>,
    pub sums: DevicePtr<f64>,
    pub oddities: DevicePtr<Oddities>,
    /// For few points whose bins take one round of sums, the fill can do this too.
    pub comparison: Option<Comparison>,
}

pub(super) struct Filler {
    few_steps: StepCarrier,
    many_steps: Staged<u32>,
}

impl Filler {
    pub fn new(stream: &Stream) -> Result<Self> {
        Ok(Self {
            few_steps: StepCarrier::new(stream)?,
            many_steps: Staged::new(stream)?,
        })
    }

    /// Queues the fill. For few points it leaves their steps in `shared`.
    ///
    /// # Safety
    /// The views and the points are of one model, and the outputs have room for the pass.
    pub unsafe fn launch<'a>(
        &'a mut self,
        pass: &Pass,
        shared: &mut Shared,
        outputs: Outputs,
        batch: &mut Batch<'a>,
    ) -> Result<()> {
        let Outputs {
            products,
            sums,
            oddities,
            comparison,
        } = outputs;
        let (points, monolith, events) = (pass.points, shared.monolith, shared.events);
        let n_events = monolith.n_events as usize;
        if points.len() <= FEW_POINTS {
            let steps: Vec<_> = points.iter().map(|point| &point.dials[..]).collect();
            shared.steps = bytemuck::cast(self.few_steps.send(&steps.concat(), batch)?);
            let comparison = comparison.unwrap_or_else(Comparison::zeroed);
            let kernel = FitFill {
                monolith,
                steps: shared.steps,
                events,
                products,
                sums,
                oddities,
                comparison,
            };
            let n_blocks = n_events.div_ceil(SUM_BLOCK as usize) + comparison.n_chunks as usize;
            let shape = Launch::blocks(n_blocks, SUM_BLOCK).rows(points.len());
            // SAFETY: the caller vouches for the rest, and each point has a valid step for each dial.
            return unsafe { batch.launch(shape, kernel) };
        }

        let lengths = pass.list_lengths();
        let write = |words: &mut [u32]| pass.write_lists(words);
        let words = self.many_steps.send(lengths.iter().sum(), write, batch)?;
        let words = batch.input(words);
        let steps = BatchSteps {
            offsets: words.cast(),
            segments: words.offset(lengths[0]),
            windows: words.offset(lengths[0] + lengths[1]).cast(),
        };
        let shape = Launch::blocks(n_events / GROUP, BATCH_BLOCK);
        macro_rules! launch {
            ($kernel:ident) => {
                batch.launch(
                    shape,
                    $kernel {
                        monolith,
                        steps,
                        events,
                        sums,
                        oddities,
                    },
                )
            };
        }
        // SAFETY: the caller vouches for the rest; the steps are padded to the kernel's points, and
        // lie in windows that `Pass::new` found short enough.
        unsafe {
            match points.len().div_ceil(LANES) {
                1 => launch!(FitFill32),
                2 => launch!(FitFill64),
                _ => launch!(FitFill128),
            }
        }
    }
}
