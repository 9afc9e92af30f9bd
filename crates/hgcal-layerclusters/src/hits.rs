//! The input columns, and what they may hold.

use rayon::prelude::*;

use crate::Error;

/// With this bound no density and no cluster energy overflows.
pub(crate) const MAX_ENERGY: f32 = 1e20;
/// Rows that one thread checks at a time.
const CHUNK: usize = 1 << 14;

/// The hits of one event, as borrowed columns of equal length, in any order.
#[derive(Clone, Copy, Debug)]
#[non_exhaustive]
pub struct Hits<'a> {
    /// The first coordinate within the layer, cm.
    pub x: &'a [f32],
    /// The second coordinate within the layer, cm.
    pub y: &'a [f32],
    /// Any number that names the layer. Layers never interact.
    pub layer: &'a [i32],
    /// The energy, GeV, or generic CLUE's weight; at most 1e20 in size.
    pub energy: &'a [f32],
    /// The position along the beam, cm; 0 if absent.
    pub z: Option<&'a [f32]>,
    /// The noise of the hit's cell, GeV; 1 if absent.
    pub sigma_noise: Option<&'a [f32]>,
    /// The cell's id, unique within its layer; the row number if absent. It breaks ties and orders
    /// the clusters, so with ids the order of the rows changes no result.
    pub detid: Option<&'a [u32]>,
}

impl<'a> Hits<'a> {
    /// The most hits that an event may have.
    pub const MAX_LEN: usize = 1 << 28;

    /// Hits with the four required columns. Assign the optional ones afterwards.
    pub fn new(x: &'a [f32], y: &'a [f32], layer: &'a [i32], energy: &'a [f32]) -> Self {
        Self {
            x,
            y,
            layer,
            energy,
            z: None,
            sigma_noise: None,
            detid: None,
        }
    }

    /// The number of hits.
    pub fn len(&self) -> usize {
        self.x.len()
    }

    /// Whether there are no hits.
    pub fn is_empty(&self) -> bool {
        self.x.is_empty()
    }

    pub(crate) fn id(&self, row: usize) -> u32 {
        self.detid.map_or(row as u32, |ids| ids[row])
    }

    pub(crate) fn sigma(&self, row: usize) -> f32 {
        self.sigma_noise.map_or(1.0, |sigmas| sigmas[row])
    }

    pub(crate) fn check_length(&self, column: &'static str, found: usize) -> Result<(), Error> {
        let expected = self.len();
        if found == expected {
            Ok(())
        } else {
            Err(Error::ColumnLength {
                column,
                found,
                expected,
            })
        }
    }

    pub(crate) fn check_lengths(&self) -> Result<(), Error> {
        let n = self.len();
        if n > Self::MAX_LEN {
            return Err(Error::TooManyHits { found: n });
        }
        self.check_length("y", self.y.len())?;
        self.check_length("layer", self.layer.len())?;
        self.check_length("energy", self.energy.len())?;
        self.check_length("z", self.z.map_or(n, <[_]>::len))?;
        self.check_length("sigma_noise", self.sigma_noise.map_or(n, <[_]>::len))?;
        self.check_length("detid", self.detid.map_or(n, <[_]>::len))
    }

    /// Names the first row with an unusable value.
    pub(crate) fn check_values(&self) -> Result<(), Error> {
        let finite = (-f32::MAX, f32::MAX, "a finite number");
        let energy = (-MAX_ENERGY, MAX_ENERGY, "a number between -1e20 and 1e20");
        let noise = (0.0, f32::MAX, "a finite number, not negative");
        let columns = [
            ("x", self.x, finite),
            ("y", self.y, finite),
            ("z", self.z.unwrap_or_default(), finite),
            ("energy", self.energy, energy),
            ("sigma_noise", self.sigma_noise.unwrap_or_default(), noise),
        ];
        let faults = columns
            .into_iter()
            .filter_map(|(column, values, (min, max, expected))| {
                let row = first_outside(values, min, max)?;
                Some(Error::Value {
                    row,
                    column,
                    value: values[row],
                    expected,
                })
            });
        faults.min_by_key(Error::row).map_or(Ok(()), Err)
    }

    /// The rows in the order of layer, then id; `None` if they are in that order already.
    pub(crate) fn order(&self) -> Result<Option<Vec<u32>>, Error> {
        let in_order = match self.detid {
            None => self.layer.is_sorted(),
            Some(ids) => self.layer.iter().zip(ids).is_sorted_by(|a, b| a < b),
        };
        if in_order {
            return Ok(None);
        }
        let mut keys: Vec<_> = (0..self.len())
            .map(|row| (self.layer[row], self.id(row), row as u32))
            .collect();
        keys.par_sort_unstable();
        let repeats = keys
            .array_windows()
            .filter(|[a, b]| (a.0, a.1) == (b.0, b.1));
        match repeats.map(|[_, second]| second).min_by_key(|key| key.2) {
            Some(&(layer, detid, row)) => Err(Error::RepeatedId {
                row: row as usize,
                layer,
                detid,
            }),
            None => Ok(Some(keys.iter().map(|key| key.2).collect())),
        }
    }
}

fn first_outside(values: &[f32], min: f32, max: f32) -> Option<usize> {
    let outside = |value: &f32| !(min..=max).contains(value);
    // A fold, unlike `any`, is vectorised.
    let spoilt = |chunk: &[f32]| {
        chunk
            .iter()
            .fold(false, |seen, value| seen | outside(value))
    };
    if values.par_chunks(CHUNK).any(spoilt) {
        values.iter().position(outside)
    } else {
        None
    }
}
