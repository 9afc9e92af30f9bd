//! Checked settings, in the form that both back ends work from.

use std::f32::consts::TAU;
use std::ops::RangeInclusive;

use crate::falloff::Falloff;
use crate::{Error, Settings};

/// Distances whose squares are ordinary `f32` values.
const DISTANCES: RangeInclusive<f32> = 1e-15..=1e15;
/// A grid's lines of cells per turn of its table. The golden fraction keeps turns from lining up.
const LINES_PER_TURN: f64 = 16.618_034;
/// With more lines in a period, the rounding of a coordinate would span a good part of one.
const MAX_LINES: u32 = 1 << 14;
/// Cells are this much wider than asked, which outweighs all rounding in distances and cells.
pub(crate) const CELL_MARGIN: f64 = 1.001;

#[derive(Clone, Debug)]
pub(crate) struct Rules {
    pub settings: Settings,
    pub falloff: Option<Falloff>,
    /// The periods of `x` and `y`.
    pub periods: [Period; 2],
    pub silicon: Plane,
    pub tiles: Plane,
}

/// The distances for one kind of hit, with each test reduced to `d2 <= limit`. Its coordinates are
/// (u, v), of which v may be periodic: (x, y) or (y, x) for silicon, (η, φ) for tiles.
#[derive(Clone, Copy, Debug)]
pub(crate) struct Plane {
    pub density_radius: f32,
    pub neighbour_d2: f32,
    pub seed_d2: f32,
    pub outlier_d2: f32,
    /// The side of a grid cell: for densities, at least `dc`. It affects speed only.
    pub cell_size: f32,
    pub period: Period,
}

/// The period of an axis and its inverse, or zeros.
#[derive(Clone, Copy, Debug, Default)]
pub(crate) struct Period {
    pub length: f32,
    pub inverse: f32,
}

impl Rules {
    pub fn new(settings: Settings) -> Result<Self, Error> {
        let s = &settings;
        for (name, distance) in [
            ("density_radius (dc)", Some(s.density_radius)),
            ("seed_distance (ds)", s.seed_distance),
            ("outlier_distance (do)", s.outlier_distance),
            (
                "scintillator_density_radius",
                Some(s.scintillator_density_radius),
            ),
            ("scintillator_seed_distance", s.scintillator_seed_distance),
            (
                "scintillator_outlier_distance",
                s.scintillator_outlier_distance,
            ),
            ("kernel_sigma", Some(s.kernel_sigma)),
            ("x_period", s.x_period),
            ("y_period", s.y_period),
        ] {
            distance.map_or(Ok(()), |distance| check(name, distance, DISTANCES))?;
        }
        for (name, value, max) in [
            ("energy_cut (ecut)", s.energy_cut.unwrap_or_default(), 1e30),
            ("kappa", s.kappa, 1e30),
            ("neighbour_factor", s.neighbour_factor, 1e6),
            ("kernel_mean", s.kernel_mean, 1e15),
            ("kernel_rate", s.kernel_rate, 1e15),
            ("threshold_w0", s.threshold_w0, 64.0),
            ("position_delta_rho2", s.position_delta_rho2, f32::INFINITY),
        ] {
            check(name, value, 0.0..=max)?;
        }
        if s.x_period.is_some() && s.y_period.is_some() {
            return Err(Error::TwoPeriods);
        }
        Ok(Self {
            falloff: Falloff::new(s),
            periods: [s.x_period, s.y_period].map(Period::new),
            silicon: Plane::new(
                s.density_radius,
                [s.seed_distance, s.outlier_distance],
                s.inclusive,
                s.x_period.or(s.y_period),
            ),
            tiles: Plane::new(
                s.scintillator_density_radius,
                [
                    s.scintillator_seed_distance,
                    s.scintillator_outlier_distance,
                ],
                s.inclusive,
                Some(TAU),
            ),
            settings,
        })
    }

    /// Whether silicon's (u, v) are (y, x).
    pub fn swaps_axes(&self) -> bool {
        self.settings.x_period.is_some()
    }

    /// No coordinate along a periodic axis is larger once unwrapped; 0 if there is no such axis.
    pub fn least_extent(&self) -> f32 {
        (Period::MAX_TURNS + 1.0) * self.silicon.period.length
    }
}

impl Plane {
    fn new(
        dc: f32,
        [ds, d_outlier]: [Option<f32>; 2],
        inclusive: bool,
        period: Option<f32>,
    ) -> Self {
        let (ds, d_outlier) = (ds.unwrap_or(dc), d_outlier.unwrap_or(2.0 * dc));
        Self {
            density_radius: dc,
            neighbour_d2: if inclusive {
                largest_square_within(dc)
            } else {
                (dc * dc).next_down()
            },
            seed_d2: largest_square_within(ds),
            outlier_d2: largest_square_within(d_outlier),
            cell_size: ds.max(d_outlier).clamp(dc, 2.0 * dc),
            period: Period::new(period),
        }
    }

    /// The squared distance beyond which no hit follows another.
    pub fn reach_d2(&self) -> f32 {
        self.seed_d2.max(self.outlier_d2)
    }

    /// How many lines of cells make up a period: a power of two, so that they can close on
    /// themselves in a grid's table.
    pub fn n_lines(&self) -> Option<u32> {
        let height = f64::from(self.cell_size) * CELL_MARGIN + f64::from(self.period.margin());
        let fitting = (f64::from(self.period.length) / height) as u32;
        self.period
            .is_some()
            .then(|| 1 << fitting.clamp(1, MAX_LINES).ilog2())
    }
}

/// The step from one line of cells to the next, in a table whose size is a power of two. If
/// `n_lines` is given, at most that size, so many steps lead back to the start.
pub(crate) fn line_step(table_size: u64, n_lines: Option<u32>) -> u64 {
    let odd_step = |size: u64| (size as f64 / LINES_PER_TURN) as u64 | 1;
    let n_places = n_lines.map_or(table_size, u64::from);
    odd_step(n_places) * (table_size / n_places)
}

impl Period {
    /// How many periods from 0 a coordinate may lie.
    pub const MAX_TURNS: f32 = crate::cuda::MAX_PERIODS;

    fn new(length: Option<f32>) -> Self {
        length.map_or_else(Self::default, |length| Self {
            length,
            inverse: length.recip(),
        })
    }

    pub fn is_some(self) -> bool {
        self.length != 0.0
    }

    /// Outweighs the rounding in a wrapped difference.
    pub fn margin(self) -> f32 {
        4e-6 * self.length
    }

    /// The image of a coordinate that lies nearest the centre.
    pub fn unwrap(self, value: f32, centre: f32) -> f32 {
        if self.is_some() {
            centre + self.wrap(value - centre)
        } else {
            value
        }
    }

    /// The shortest way round.
    fn wrap(self, difference: f32) -> f32 {
        difference - self.length * (difference * self.inverse).round_ties_even()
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
