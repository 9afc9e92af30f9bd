//! What the settings of both seeders share: the momentum scale, the beam and the region of interest.

use std::f32::consts::TAU;
use std::ops::RangeInclusive;

use crate::error::{Result, require};
use crate::kernels::Sector;

/// pT in GeV of a track whose circle is 1 mm across, in a field of 1 T.
pub(crate) const PT_PER_DIAMETER_AND_TESLA: f32 = 0.299_97e-3 / 2.0;

/// The values that a setting may have, and the same in words.
pub(crate) type Allowed = (RangeInclusive<f32>, &'static str);

pub(crate) const MOMENTA: Allowed = (0.01..=100.0, "from 0.01 to 100 GeV");
pub(crate) const FIELDS: Allowed = (0.01..=100.0, "from 0.01 to 100 T");
pub(crate) const LENGTHS: Allowed = (0.0..=1e5, "from 0 to 100000 mm");
const PLACES: Allowed = (-1e5..=1e5, "from -100000 to 100000 mm");

pub(crate) fn check_ranges(settings: &[(&'static str, f32, Allowed)]) -> Result<()> {
    settings
        .iter()
        .try_for_each(|(name, value, (range, expected))| {
            require(range.contains(value), name, value, expected)
        })
}

/// The settings of these names.
pub(crate) struct Region {
    pub z_min: f32,
    pub z_max: f32,
    pub eta_max: f32,
    pub eta_range: Option<[f32; 2]>,
    pub phi_range: Option<[f32; 2]>,
    pub beam: [f32; 2],
}

impl Region {
    pub fn check(&self) -> Result<()> {
        let Self { z_min, z_max, .. } = *self;
        check_ranges(&[
            ("z_min", z_min, PLACES),
            ("z_max", z_max, PLACES),
            ("eta_max", self.eta_max, (0.0..=10.0, "from 0 to 10")),
        ])?;
        require(z_min <= z_max, "z_min", z_min, "at most z_max")?;
        let is_near = self.beam.iter().all(|offset| offset.abs() <= 1000.0);
        require(is_near, "beam", self.beam, "an x and a y within 1000 mm")?;
        if let Some(range @ [low, high]) = self.eta_range {
            let is_valid = low <= high && low <= self.eta_max && high >= -self.eta_max;
            let expected = "the least and the greatest η, with some of them within ±eta_max";
            require(is_valid, "eta_range", range, expected)?;
        }
        self.phi_range.map_or(Ok(()), |range| {
            let is_valid = range.iter().all(|phi| phi.abs() <= TAU);
            let expected = "two angles from -2π to 2π, in radians";
            require(is_valid, "phi_range", range, expected)
        })
    }

    /// The least and the greatest η.
    pub fn etas(&self) -> [f32; 2] {
        let whole = [-self.eta_max, self.eta_max];
        (self.eta_range.unwrap_or(whole)).map(|eta| eta.clamp(whole[0], whole[1]))
    }

    pub fn sector(&self) -> Sector {
        let [first, last] = self.phi_range.unwrap_or_default();
        let span = last - first;
        Sector {
            is_whole: self.phi_range.is_none().into(),
            first,
            span: if span < 0.0 {
                span.rem_euclid(TAU)
            } else {
                span
            },
        }
    }
}
