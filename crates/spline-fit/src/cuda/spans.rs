use gpu_core::{Batch, DeviceBuffer, DevicePtr, Launch, Result, Stream};

use crate::kernels::{FitSumFloatSpans, FitSumSpans, STRANDS, SUM_BLOCK};
use crate::spans::Spans;

/// [`Spans`] on a device, with room for the sums of all rounds but the last.
pub(super) struct DeviceSpans {
    pub early: Vec<Round>,
    pub last: DeviceBuffer<u64>,
    /// The values that the last round sums, in each row.
    pub n_last_values: u64,
}

pub(super) struct Round {
    starts: DeviceBuffer<u64>,
    sums: DeviceBuffer<f64>,
}

/// What a round sums. Only a first round can have floats.
#[derive(Clone, Copy)]
pub(super) enum Values {
    Floats(DevicePtr<f32>),
    Doubles(DevicePtr<f64>),
}

impl DeviceSpans {
    pub fn new(spans: &Spans, stream: &Stream) -> Result<Self> {
        let (early, last) = spans.rounds.split_at(spans.rounds.len() - 1);
        let round = |starts: &Vec<u64>| {
            Ok(Round {
                starts: DeviceBuffer::from_slice(starts, stream)?,
                sums: DeviceBuffer::new(0, stream)?,
            })
        };
        Ok(Self {
            early: early.iter().map(round).collect::<Result<_>>()?,
            last: DeviceBuffer::from_slice(&last[0], stream)?,
            n_last_values: last[0][last[0].len() - 1],
        })
    }

    pub fn n_sums(&self) -> usize {
        self.last.len() - 1
    }

    /// Queues the sums of one row.
    ///
    /// # Safety
    /// As for [`sum_early`]; and `sums` is an output of this batch, with one for each segment.
    pub unsafe fn sum<'a>(
        &'a mut self,
        mut values: Values,
        sums: DevicePtr<f64>,
        batch: &mut Batch<'a>,
    ) -> Result<()> {
        // SAFETY: the caller vouches for both ends.
        unsafe {
            for round in &mut self.early {
                values = Values::Doubles(round.sum(values, 1, batch)?);
            }
            sum_round(values, &self.last, 1, sums, batch)
        }
    }
}

impl Round {
    /// # Safety
    /// As for [`sum_early`].
    unsafe fn sum<'a>(
        &'a mut self,
        values: Values,
        n_rows: usize,
        batch: &mut Batch<'a>,
    ) -> Result<DevicePtr<f64>> {
        (self.sums).grow(n_rows * (self.starts.len() - 1), batch.stream())?;
        let sums = batch.output(&self.sums);
        // SAFETY: the caller vouches for the values, and the sums have just been sized.
        unsafe { sum_round(values, &self.starts, n_rows, sums, batch)? };
        Ok(sums)
    }
}

/// Queues all rounds but the last, and gives that round's values.
///
/// # Safety
/// `values` is of this batch, and holds `n_rows` rows of as many values as the spans cover.
pub(super) unsafe fn sum_early<'a>(
    rounds: &'a mut [Round],
    mut values: DevicePtr<f64>,
    n_rows: usize,
    batch: &mut Batch<'a>,
) -> Result<DevicePtr<f64>> {
    for round in rounds {
        // SAFETY: the caller vouches for the first values, and each round sized the next's.
        values = unsafe { round.sum(Values::Doubles(values), n_rows, batch)? };
    }
    Ok(values)
}

unsafe fn sum_round<'a>(
    values: Values,
    starts: &'a DeviceBuffer<u64>,
    n_rows: usize,
    sums: DevicePtr<f64>,
    batch: &mut Batch<'a>,
) -> Result<()> {
    let n_spans = starts.len() - 1;
    let shape = Launch::covering(n_spans * STRANDS as usize, SUM_BLOCK).rows(n_rows);
    let (starts, n_spans) = (batch.input(starts), n_spans as u32);
    // SAFETY: the caller vouches for the values and sums.
    unsafe {
        match values {
            Values::Floats(values) => batch.launch(
                shape,
                FitSumFloatSpans {
                    values,
                    starts,
                    n_spans,
                    sums,
                },
            ),
            Values::Doubles(values) => batch.launch(
                shape,
                FitSumSpans {
                    values,
                    starts,
                    n_spans,
                    sums,
                },
            ),
        }
    }
}
