//! What a user sets, and the checked form that both back ends work from.

use std::ops::RangeInclusive;

use serde::{Deserialize, Serialize};

use crate::Error;

/// Distances whose squares are ordinary `f32` values.
const DISTANCES: RangeInclusive<f32> = 1e-15..=1e15;
/// Grid cells grow until a search crosses no more than this many in each direction.
const MAX_CELLS_SEARCHED: f32 = 16.0;

/// The parameters of CLUE and of the position estimate. The defaults are CMSSW's, for silicon.
///
/// Distances are in the unit of the hits' `x` and `y` (cm in CMS), between 1e-15 and 1e15.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(default, deny_unknown_fields)]
#[non_exhaustive]
pub struct Settings {
    /// `dc`: hits within this distance add to each other's density. Default 1.3.
    pub density_radius: f32,
    /// `ds`: a dense hit with no higher hit this close is a seed. `None`, the default, means `dc`.
    pub seed_distance: Option<f32>,
    /// `do`: a hit that is not dense, with no higher hit this close, is an outlier.
    /// `None`, the default, means twice `dc`.
    pub outlier_distance: Option<f32>,
    /// A hit is dense if its density is at least `kappa` times its noise. Default 9.
    ///
    /// Without a noise column the noise is 1, which makes this generic CLUE's `rho_c`.
    pub kappa: f32,
    /// The share of a neighbour's energy that counts towards a density, from 0 to 1e6.
    /// Default 0.5; the CLUE paper has 1.
    pub neighbour_factor: f32,
    /// Whether a hit at exactly `dc` is a neighbour. Default `false`, as in CMSSW; standalone CLUE
    /// and CLUEstering have `true`.
    pub inclusive: bool,
    /// `ecut`: hits with less energy than this many times their noise take no part.
    /// Default `None`, no cut; CMSSW has 3.
    pub energy_cut: Option<f32>,
    /// `thresholdW0`: a hit with a share `f` of its cluster's energy weighs
    /// `max(threshold_w0 + ln f, 0)` in the position. From 0 to 64; default 2.9.
    pub threshold_w0: f32,
    /// `positionDeltaRho2`: only hits within this squared distance of the most energetic one count
    /// towards the position. Default 1.69; infinity takes all.
    pub position_delta_rho2: f32,
    /// Whether to fill [`Labels::links`](crate::Labels::links). Default `false`.
    pub report_links: bool,
    /// Whether to fill [`Clusters::sums`](crate::Clusters::sums). Default `false`.
    pub report_sums: bool,
}

impl Default for Settings {
    fn default() -> Self {
        Self {
            density_radius: 1.3,
            seed_distance: None,
            outlier_distance: None,
            kappa: 9.0,
            neighbour_factor: 0.5,
            inclusive: false,
            energy_cut: None,
            threshold_w0: 2.9,
            position_delta_rho2: 1.69,
            report_links: false,
            report_sums: false,
        }
    }
}

/// Checked settings, with each distance test reduced to `d2 <= limit`.
#[derive(Clone, Debug)]
pub(crate) struct Rules {
    pub settings: Settings,
    pub neighbour_d2: f32,
    pub seed_d2: f32,
    pub outlier_d2: f32,
    /// The side of a grid cell: at least `dc`. It affects speed only.
    pub cell_size: f32,
}

impl Rules {
    pub fn new(settings: Settings) -> Result<Self, Error> {
        let dc = settings.density_radius;
        check("density_radius (dc)", dc, DISTANCES)?;
        if let Some(distance) = settings.seed_distance {
            check("seed_distance (ds)", distance, DISTANCES)?;
        }
        if let Some(distance) = settings.outlier_distance {
            check("outlier_distance (do)", distance, DISTANCES)?;
        }
        if let Some(cut) = settings.energy_cut {
            check("energy_cut (ecut)", cut, 0.0..=1e30)?;
        }
        check("kappa", settings.kappa, 0.0..=1e30)?;
        check("neighbour_factor", settings.neighbour_factor, 0.0..=1e6)?;
        check("threshold_w0", settings.threshold_w0, 0.0..=64.0)?;
        let any_size = 0.0..=f32::INFINITY;
        check(
            "position_delta_rho2",
            settings.position_delta_rho2,
            any_size,
        )?;

        let seed_distance = settings.seed_distance.unwrap_or(dc);
        let outlier_distance = settings.outlier_distance.unwrap_or(2.0 * dc);
        let reach = seed_distance.max(outlier_distance);
        Ok(Self {
            neighbour_d2: if settings.inclusive {
                largest_square_within(dc)
            } else {
                (dc * dc).next_down()
            },
            seed_d2: largest_square_within(seed_distance),
            outlier_d2: largest_square_within(outlier_distance),
            cell_size: reach.clamp(dc, 2.0 * dc).max(reach / MAX_CELLS_SEARCHED),
            settings,
        })
    }

    /// The squared distance beyond which no hit follows another.
    pub fn reach_d2(&self) -> f32 {
        self.seed_d2.max(self.outlier_d2)
    }
}

fn check(name: &'static str, value: f32, range: RangeInclusive<f32>) -> Result<(), Error> {
    if range.contains(&value) {
        return Ok(());
    }
    let (min, max) = range.into_inner();
    Err(Error::Setting {
        name,
        value,
        min,
        max,
    })
}

/// The largest `d2` whose rounded root is at most `distance`.
fn largest_square_within(distance: f32) -> f32 {
    let mut square = (distance * distance).next_down();
    while square.next_up().sqrt() <= distance {
        square = square.next_up();
    }
    square
}
