//! Seeded samples of smooth, slightly noisy responses.

use std::ops::Range;

use rand::{Rng, SeedableRng};
use rand_chacha::ChaCha8Rng;
use rayon::prelude::*;

use crate::arena::Arena;
use crate::builder::check_knots;
use crate::columns::KnotColumns;
use crate::dial::Dial;
use crate::error::{Error, Result, check_limit};
use crate::interpolation::Interpolation;
use crate::limits::{MAX_DIALS, MAX_EVENTS, MAX_SIMULATED_KNOTS};
use crate::monolith::{LeftOut, Monolith, Outline};
use crate::tile::{Axes, Draft, TILE_EVENTS};

/// A simulated sample. Its dials are `dial_0`, `dial_1` and so on, with knots spread evenly from
/// −3 to 3. Every response is 1 at the prior centre, 0, and moves by up to about 10 % per unit.
#[derive(Clone, Debug, PartialEq)]
#[non_exhaustive]
pub struct Simulation {
    /// The number of events.
    pub n_events: usize,
    /// The number of dials.
    pub n_dials: usize,
    /// The number of knots of each dial: from 2 to 4096.
    pub n_knots: usize,
    /// The probability that an event responds to a dial.
    pub presence: f64,
    /// The interpolation of every dial.
    pub interpolation: Interpolation,
    /// The same seed gives the same sample, on any number of threads.
    pub seed: u64,
}

impl Default for Simulation {
    fn default() -> Self {
        let interpolation = Interpolation::TSpline3;
        Self {
            n_events: 10_000,
            n_dials: 8,
            n_knots: 7,
            presence: 0.4,
            interpolation,
            seed: 0,
        }
    }
}

/// The points of a simulated sample, ordered by event, dial and `x`.
#[derive(Clone, Debug, Default, PartialEq)]
pub struct KnotTable {
    event: Vec<u64>,
    dial: Vec<u32>,
    x: Vec<f64>,
    y: Vec<f64>,
    labels: Vec<String>,
}

impl KnotTable {
    /// The table's columns.
    pub fn columns(&self) -> KnotColumns<'_> {
        let Self {
            event,
            dial,
            x,
            y,
            labels,
        } = self;
        KnotColumns {
            event,
            dial,
            x,
            y,
            labels,
        }
    }
}

impl Simulation {
    /// The sample's dials.
    pub fn dials(&self) -> Vec<Dial> {
        let dial = |index| Dial::new(format!("dial_{index}"), self.interpolation);
        (0..self.n_dials)
            .map(|index| Dial {
                centre: Some(0.0),
                ..dial(index)
            })
            .collect()
    }

    /// The sample as a table of points.
    ///
    /// # Errors
    /// More events or dials than a monolith holds, a number of knots that the interpolation cannot
    /// use, or a presence that is no probability.
    pub fn table(&self) -> Result<KnotTable> {
        let knots = self.knots()?;
        let labels = self
            .dials()
            .into_iter()
            .map(|dial| dial.spline_name)
            .collect();
        let mut table = KnotTable {
            labels,
            ..KnotTable::default()
        };
        for tile in self.tiles() {
            self.draw_tile(tile, &knots, |event, dial, weights| {
                table.event.extend(weights.iter().map(|_| event as u64));
                table.dial.extend(weights.iter().map(|_| dial as u32));
                table.x.extend(&knots);
                table.y.extend(weights);
            });
        }
        Ok(table)
    }

    /// The monolith of [`table`](Self::table), built in parallel and without the table.
    ///
    /// # Errors
    /// As for [`table`](Self::table).
    pub fn monolith(&self) -> Result<Monolith> {
        let _span = tracing::info_span!("splines.simulate").entered();
        let knots = self.knots()?;
        let axes = Axes {
            dials: self.dials(),
            knots: vec![knots.clone(); self.n_dials],
        };
        let arena = Arena::default();
        let tiles = self.tiles().into_par_iter().map(|tile| {
            let mut draft = Draft::default();
            self.draw_tile(tile, &knots, |event, dial, weights| {
                draft.push_values(event, dial, weights.iter().copied());
            });
            draft.pack(&axes, &arena)
        });
        let tiles = tiles.collect();
        let outline = Outline {
            n_events: self.n_events,
            axes,
            left_out: LeftOut::default(),
        };
        Ok(Monolith::new(outline, tiles))
    }

    fn tiles(&self) -> Range<usize> {
        0..self.n_events.div_ceil(TILE_EVENTS)
    }

    fn knots(&self) -> Result<Vec<f64>> {
        check_limit("events", MAX_EVENTS, self.n_events)?;
        check_limit("dials", MAX_DIALS, self.n_dials)?;
        check_limit("simulated knots", MAX_SIMULATED_KNOTS, self.n_knots)?;
        if !(0.0..=1.0).contains(&self.presence) {
            let cause = format!("its presence must be from 0 to 1, not {}", self.presence);
            return Err(Error::dial("dial_0", cause));
        }
        if self.n_knots < 2 {
            return Err(Error::Length {
                what: "knots or more",
                expected: 2,
                found: self.n_knots,
            });
        }
        let last = (self.n_knots - 1) as f64;
        let knots: Vec<_> = (0..self.n_knots)
            .map(|knot| 6.0 * knot as f64 / last - 3.0)
            .collect();
        check_knots(&knots, self.interpolation).map_err(|cause| Error::dial("dial_0", cause))?;
        Ok(knots)
    }

    /// Hands `take` the event, dial and weights of each response. Each tile has its own stream.
    fn draw_tile(&self, tile: usize, knots: &[f64], mut take: impl FnMut(usize, usize, &[f64])) {
        let mut random = ChaCha8Rng::seed_from_u64(self.seed);
        random.set_stream(tile as u64);
        let mut weights = Vec::new();
        for event in tile * TILE_EVENTS..self.n_events.min((tile + 1) * TILE_EVENTS) {
            for dial in 0..self.n_dials {
                if f64::from(random.random::<f32>()) >= self.presence {
                    continue;
                }
                let mut within = |size: f64| size * f64::from(2.0 * random.random::<f32>() - 1.0);
                let (slope, bend) = (within(0.1), within(0.01));
                weights.clear();
                weights.extend(
                    knots
                        .iter()
                        .map(|x| 1.0 + x * (slope + x * bend + within(0.005))),
                );
                take(event, dial, &weights);
            }
        }
    }
}
