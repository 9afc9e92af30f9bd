//! The input of reconstruction.

use std::ops::Range;

use crate::{Error, Result};

/// Keeps every position on the device within 32 bits.
const MAX_DIGIS: usize = 1 << 28;

/// Digitised pulses, one per channel and event. Each is reconstructed alone, so a call may hold any
/// number of events, in any order.
#[derive(Clone, Copy, Debug)]
pub struct Digis<'a> {
    pub(crate) samples: usize,
    pub(crate) raw_id: &'a [u32],
    pub(crate) soi: &'a [u8],
    pub(crate) adc: &'a [u8],
    pub(crate) capid: &'a [u8],
}

impl<'a> Digis<'a> {
    /// A value of `soi` for a digi in which no sample is flagged.
    pub const NO_SOI: u8 = u8::MAX;

    /// Borrows the columns of digis of `samples` samples each, 25 ns apart.
    ///
    /// `raw_id` (in either layout) and `soi` (the position of the triggered sample, from 0) have
    /// one element per digi. `adc` and `capid` have `samples` per digi, one digi after another.
    ///
    /// # Errors
    /// `samples` is neither 8 nor 10, the lengths disagree, or there are more than 2²⁸ digis.
    pub fn new(
        samples: usize,
        raw_id: &'a [u32],
        soi: &'a [u8],
        adc: &'a [u8],
        capid: &'a [u8],
    ) -> Result<Self> {
        check_lengths(samples, raw_id.len(), [soi, adc, capid].map(<[u8]>::len))?;
        Ok(Self {
            samples,
            raw_id,
            soi,
            adc,
            capid,
        })
    }

    /// The number of digis.
    pub fn len(&self) -> usize {
        self.raw_id.len()
    }

    /// Whether there are none.
    pub fn is_empty(&self) -> bool {
        self.raw_id.is_empty()
    }

    /// The digis in `range`, such as those of one run.
    ///
    /// # Panics
    /// The range is out of bounds.
    pub fn slice(self, range: Range<usize>) -> Self {
        let frames = range.start * self.samples..range.end * self.samples;
        Self {
            samples: self.samples,
            raw_id: &self.raw_id[range.clone()],
            soi: &self.soi[range],
            adc: &self.adc[frames.clone()],
            capid: &self.capid[frames],
        }
    }
}

/// Digis gathered from a table that has a column per sample.
#[derive(Clone, Debug, PartialEq)]
pub struct DigiBuffer {
    samples: usize,
    raw_id: Vec<u32>,
    soi: Vec<u8>,
    adc: Vec<u8>,
    capid: Vec<u8>,
}

impl DigiBuffer {
    /// Takes the columns `raw_id`, `soi`, `adc0…` and `capid0…`, of any integer types. An `soi` of
    /// -1 says that no sample is flagged.
    ///
    /// # Errors
    /// Those of [`Digis::new`], or a value does not fit its 32 or 8 bits; the error names its row.
    /// A value that fits but is wrong, such as capacitor 4, shows in its hit's status instead.
    pub fn from_columns<Id: Copy + Into<i64>, Soi: Copy + Into<i64>, Sample: Copy + Into<i64>>(
        raw_id: &[Id],
        soi: &[Soi],
        adc: &[impl AsRef<[Sample]>],
        capid: &[impl AsRef<[Sample]>],
    ) -> Result<Self> {
        let (samples, count) = (adc.len(), raw_id.len());
        if capid.len() != samples {
            return Err(Error::UnpairedColumns {
                n_adc: samples,
                n_capid: capid.len(),
            });
        }
        check_size(samples, count)?;
        Ok(Self {
            samples,
            raw_id: within("raw_id", raw_id, count, 0, u32::MAX.into())?
                .map(|id| id as u32)
                .collect(),
            // The cast turns -1 into `NO_SOI`.
            soi: within("soi", soi, count, -1, u8::MAX.into())?
                .map(|soi| soi as u8)
                .collect(),
            adc: interleave("adc", adc, count)?,
            capid: interleave("capid", capid, count)?,
        })
    }

    /// The input of reconstruction.
    pub fn digis(&self) -> Digis<'_> {
        let Self {
            samples,
            raw_id,
            soi,
            adc,
            capid,
        } = self;
        Digis {
            samples: *samples,
            raw_id,
            soi,
            adc,
            capid,
        }
    }
}

/// Checks the lengths of the columns `soi`, `adc` and `capid` of `count` digis.
pub(crate) fn check_lengths(
    samples: usize,
    count: usize,
    [soi, adc, capid]: [usize; 3],
) -> Result<()> {
    check_size(samples, count)?;
    check_length("soi", soi, count)?;
    check_length("adc", adc, count * samples)?;
    check_length("capid", capid, count * samples)
}

fn check_size(samples: usize, count: usize) -> Result<()> {
    if samples != 8 && samples != 10 {
        return Err(Error::SampleCount { samples });
    }
    if count > MAX_DIGIS {
        return Err(Error::TooManyDigis {
            found: count,
            limit: MAX_DIGIS,
        });
    }
    Ok(())
}

fn check_length(column: &str, len: usize, expected: usize) -> Result<()> {
    if len != expected {
        return Err(Error::ColumnLength {
            column: column.to_owned(),
            found: len,
            expected,
        });
    }
    Ok(())
}

/// The `count` values of a column, all from `least` to `most`.
fn within<T: Copy + Into<i64>>(
    column: &str,
    values: &[T],
    count: usize,
    least: i64,
    most: i64,
) -> Result<impl Iterator<Item = i64>> {
    check_length(column, values.len(), count)?;
    let values = values.iter().map(|&value| value.into());
    match values
        .clone()
        .enumerate()
        .find(|(_, value)| !(least..=most).contains(value))
    {
        Some((row, value)) => Err(Error::Value {
            row,
            column: column.to_owned(),
            value,
            least,
            most,
        }),
        None => Ok(values),
    }
}

/// From a column per sample to one frame after another.
fn interleave<T: Copy + Into<i64>>(
    stem: &str,
    columns: &[impl AsRef<[T]>],
    count: usize,
) -> Result<Vec<u8>> {
    let mut frames = vec![0; count * columns.len()];
    for (sample, column) in columns.iter().enumerate() {
        let name = format!("{stem}{sample}");
        let values = within(&name, column.as_ref(), count, 0, u8::MAX.into())?;
        for (frame, value) in frames.chunks_exact_mut(columns.len()).zip(values) {
            frame[sample] = value as u8;
        }
    }
    Ok(frames)
}
