//! The input columns, and what they may hold.

use bytemuck::cast_slice;
use rayon::prelude::*;

use crate::Error;
use crate::rules::{Period, Rules};

/// With this bound no density and no cluster energy overflows.
pub(crate) const MAX_ENERGY: f32 = 1e20;
/// Scintillator tiles in a ring, numbered from 1.
pub(crate) const SECTORS: i32 = crate::cuda::SECTORS as i32;
/// The columns, in the order of [`Hits::columns`].
pub(crate) const COLUMNS: [&str; 14] = [
    "x",
    "y",
    "layer",
    "energy",
    "z",
    "sigma_noise",
    "detid",
    "cut_noise",
    "time",
    "time_error",
    "eta",
    "phi",
    "ieta",
    "iphi",
];
/// Columns that come all together or not at all: the times, and the tiles' places.
const GROUPS: [std::ops::Range<usize>; 2] = [8..10, 10..14];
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
    /// The noise that the energy cut goes by, GeV; `sigma_noise` if absent.
    pub cut_noise: Option<&'a [f32]>,
    /// The hit's time, ns. It comes with `time_error`, and gives the clusters times.
    pub time: Option<&'a [f32]>,
    /// The time's uncertainty, ns; 0 or less if the hit has no time.
    pub time_error: Option<&'a [f32]>,
    /// A scintillator tile's pseudorapidity. It comes with `phi`, `ieta` and `iphi`.
    pub eta: Option<&'a [f32]>,
    /// A tile's azimuth, radians; at most 4π in size.
    pub phi: Option<&'a [f32]>,
    /// A tile's ring; 0 for a silicon hit.
    pub ieta: Option<&'a [i32]>,
    /// A tile's sector, from 1 to 288; 0 marks a silicon hit, whose `eta` and `phi` are not read.
    pub iphi: Option<&'a [i32]>,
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
            cut_noise: None,
            time: None,
            time_error: None,
            eta: None,
            phi: None,
            ieta: None,
            iphi: None,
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

    pub(crate) fn is_tile(&self, row: usize) -> bool {
        self.iphi.is_some_and(|iphi| iphi[row] != 0)
    }

    pub(crate) fn is_below(&self, cut: f32, row: usize) -> bool {
        self.energy[row]
            < cut
                * self
                    .cut_noise
                    .map_or_else(|| self.sigma(row), |noise| noise[row])
    }

    /// The columns as words, in the order of [`COLUMNS`].
    pub(crate) fn columns(&self) -> [Option<&'a [u32]>; COLUMNS.len()] {
        [
            Some(cast_slice(self.x)),
            Some(cast_slice(self.y)),
            Some(cast_slice(self.layer)),
            Some(cast_slice(self.energy)),
            self.z.map(cast_slice),
            self.sigma_noise.map(cast_slice),
            self.detid,
            self.cut_noise.map(cast_slice),
            self.time.map(cast_slice),
            self.time_error.map(cast_slice),
            self.eta.map(cast_slice),
            self.phi.map(cast_slice),
            self.ieta.map(cast_slice),
            self.iphi.map(cast_slice),
        ]
    }

    /// The inverse of [`Self::columns`].
    pub(crate) fn from_columns(columns: [Option<&'a [u32]>; COLUMNS.len()]) -> Self {
        let [
            x,
            y,
            layer,
            energy,
            z,
            sigma_noise,
            detid,
            cut_noise,
            time,
            time_error,
            eta,
            phi,
            ieta,
            iphi,
        ] = columns;
        Self {
            x: cast_slice(x.unwrap_or_default()),
            y: cast_slice(y.unwrap_or_default()),
            layer: cast_slice(layer.unwrap_or_default()),
            energy: cast_slice(energy.unwrap_or_default()),
            z: z.map(cast_slice),
            sigma_noise: sigma_noise.map(cast_slice),
            detid,
            cut_noise: cut_noise.map(cast_slice),
            time: time.map(cast_slice),
            time_error: time_error.map(cast_slice),
            eta: eta.map(cast_slice),
            phi: phi.map(cast_slice),
            ieta: ieta.map(cast_slice),
            iphi: iphi.map(cast_slice),
        }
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
        check_lengths(self.columns().map(|column| column.map(<[_]>::len)))
    }

    /// Names the first row with an unusable value.
    pub(crate) fn check_values(&self, rules: &Rules) -> Result<(), Error> {
        let energy = (-MAX_ENERGY, MAX_ENERGY, "a number between -1e20 and 1e20");
        let noise = (0.0, f32::MAX, "a finite number, not negative");
        let [x, y] = rules.periods.map(coordinate_limits);
        let columns = [
            ("x", Some(self.x), x),
            ("y", Some(self.y), y),
            ("z", self.z, FINITE),
            ("energy", Some(self.energy), energy),
            ("sigma_noise", self.sigma_noise, noise),
            ("cut_noise", self.cut_noise, noise),
            ("time", self.time, FINITE),
            ("time_error", self.time_error, FINITE),
        ];
        let faults = columns
            .into_iter()
            .filter_map(|(column, values, (min, max, expected))| {
                let row = first_outside(values?, min, max)?;
                Some(Error::Value {
                    row,
                    column,
                    value: values?[row],
                    expected,
                })
            });
        faults
            .chain(self.first_bad_tile(rules))
            .min_by_key(Error::row)
            .map_or(Ok(()), Err)
    }

    fn first_bad_tile(&self, rules: &Rules) -> Option<Error> {
        let (rings, sectors) = (self.ieta?, self.iphi?);
        let columns = [
            ("eta", self.eta?, FINITE),
            ("phi", self.phi?, coordinate_limits(rules.tiles.period)),
        ];
        (0..self.len()).find_map(|row| match (rings[row], sectors[row]) {
            (0, 0) => None,
            (_, 1..=SECTORS) => {
                columns
                    .iter()
                    .find_map(|&(column, values, (min, max, expected))| {
                        let value = values[row];
                        (!(min..=max).contains(&value)).then_some(Error::Value {
                            row,
                            column,
                            value,
                            expected,
                        })
                    })
            }
            (ieta, iphi) => Some(Error::Tile { row, ieta, iphi }),
        })
    }

    /// The rows in the order of layer, then id; `None` if they are in that order already.
    pub(crate) fn order(&self) -> Result<Option<Vec<u32>>, Error> {
        let is_in_order = |start: usize| {
            let rows = start..self.len().min(start + CHUNK + 1);
            let layers = &self.layer[rows.clone()];
            match self.detid {
                None => layers.is_sorted(),
                Some(ids) => layers.iter().zip(&ids[rows]).is_sorted_by(|a, b| a < b),
            }
        };
        if (0..self.len())
            .into_par_iter()
            .step_by(CHUNK)
            .all(is_in_order)
        {
            return Ok(None);
        }
        let mut keys: Vec<_> = (0..self.len())
            .into_par_iter()
            .map(|row| (self.layer[row], self.id(row), row as u32))
            .collect();
        // A merge sort is quick on CMSSW's order, by id, which has long runs of rising keys.
        keys.par_sort();
        let repeats = keys
            .array_windows()
            .filter(|[a, b]| (a.0, a.1) == (b.0, b.1));
        match repeats.map(|[_, second]| second).min_by_key(|key| key.2) {
            Some(&(layer, detid, row)) => Err(Error::RepeatedId {
                row: row as usize,
                layer,
                detid,
            }),
            None => Ok(Some(keys.par_iter().map(|key| key.2).collect())),
        }
    }
}

/// Checks the lengths of the columns that are present, in the order of [`COLUMNS`].
pub(crate) fn check_lengths(lengths: [Option<usize>; COLUMNS.len()]) -> Result<(), Error> {
    let expected = lengths[0].unwrap_or_default();
    if expected > Hits::MAX_LEN {
        return Err(Error::TooManyHits { found: expected });
    }
    for group in GROUPS {
        let first = |present| {
            group
                .clone()
                .find(|&column| lengths[column].is_some() == present)
        };
        if let (Some(present), Some(missing)) = (first(true), first(false)) {
            return Err(Error::MissingColumn {
                present: COLUMNS[present],
                missing: COLUMNS[missing],
            });
        }
    }
    for (column, length) in COLUMNS.into_iter().zip(lengths) {
        if let Some(found) = length.filter(|&found| found != expected) {
            return Err(Error::ColumnLength {
                column,
                found,
                expected,
            });
        }
    }
    Ok(())
}

/// The least and the most that a column may hold, and the same in words.
type Limits = (f32, f32, &'static str);

const FINITE: Limits = (-f32::MAX, f32::MAX, "a finite number");

fn coordinate_limits(period: Period) -> Limits {
    let max = Period::MAX_TURNS * period.length;
    if period.is_some() {
        (-max, max, "within two periods of 0")
    } else {
        FINITE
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
