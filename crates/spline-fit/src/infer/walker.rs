//! Where a chain stands.
//!
//! A parameter that has a flip is folded: its coordinate lies above the flip, and a flag says
//! whether the parameter is its mirror image. So one shape serves both sides, and only a flip
//! changes sides.

use serde::{Deserialize, Serialize};

use super::matrix::{Factor, add_scaled, dot};
use super::random::Random;
use super::space::Space;
use crate::error::Result;
use crate::{Evaluation, Likelihood};

/// A drift that meets more walls than this is given up.
const MAX_BOUNCES: usize = 200;

#[derive(Clone, Debug, Serialize, Deserialize)]
pub(super) struct Place {
    pub position: Vec<f64>,
    pub is_mirrored: Vec<bool>,
}

/// A place, with the likelihood there.
#[derive(Clone, Debug)]
pub(super) struct Walker {
    pub place: Place,
    pub evaluation: Evaluation,
    /// By the folded coordinates. Empty for methods that need none.
    pub gradient: Vec<f64>,
}

/// What one step did to one chain.
#[derive(Clone, Copy, Default)]
pub(super) struct Move {
    pub acceptance: f64,
    pub has_diverged: bool,
}

impl Walker {
    pub fn with_gradient(likelihood: &mut Likelihood, space: &Space, place: Place) -> Result<Self> {
        let (evaluation, mut gradient) = space.gradient(likelihood, &place.unfolded(space))?;
        for (slope, _) in gradient
            .iter_mut()
            .zip(&place.is_mirrored)
            .filter(|&(_, &is_mirrored)| is_mirrored)
        {
            *slope = -*slope;
        }
        Ok(Self {
            place,
            evaluation,
            gradient,
        })
    }

    /// Evaluates the places as one batch.
    pub fn batch(
        likelihood: &mut Likelihood,
        space: &Space,
        places: Vec<Place>,
    ) -> Result<Vec<Self>> {
        if places.is_empty() {
            return Ok(Vec::new());
        }
        let points: Vec<_> = places.iter().map(|place| place.point(space)).collect();
        let walker = |(place, evaluation)| Self {
            place,
            evaluation,
            gradient: Vec::new(),
        };
        Ok(places
            .into_iter()
            .zip(likelihood.evaluate_batch(&points.concat())?)
            .map(walker)
            .collect())
    }

    /// Metropolis and Hastings's rule; gives the probability. `bias` is the logarithm of the
    /// proposal's density for going back over that for going there.
    pub fn consider(&mut self, proposed: Self, bias: f64, random: &mut Random) -> f64 {
        let acceptance = probability(self.evaluation.total() - proposed.evaluation.total() + bias);
        if random.uniform() < acceptance {
            *self = proposed;
        }
        acceptance
    }
}

/// min(1, exp x), and 0 for NaN.
pub(super) fn probability(log_ratio: f64) -> f64 {
    if log_ratio.is_nan() {
        0.0
    } else {
        libm::exp(log_ratio.min(0.0))
    }
}

impl Place {
    pub fn fold(space: &Space, unfolded: &[f64]) -> Self {
        let folded = space
            .coordinates
            .iter()
            .zip(unfolded)
            .map(|(coordinate, &value)| {
                let Some(flip) = coordinate.flip else {
                    return (value, false);
                };
                let offset = coordinate.near(value, flip) - flip;
                // On the flip itself, take the side that has room.
                (
                    flip + offset.abs(),
                    offset < 0.0 || coordinate.bounds[1] == flip,
                )
            });
        let (position, is_mirrored) = folded.unzip();
        Self {
            position,
            is_mirrored,
        }
    }

    fn unfolded(&self, space: &Space) -> Vec<f64> {
        let unfold = |(at, &value): (usize, &f64)| match space.coordinates[at].flip {
            Some(flip) if self.is_mirrored[at] => 2.0 * flip - value,
            _ => value,
        };
        self.position.iter().enumerate().map(unfold).collect()
    }

    pub fn point(&self, space: &Space) -> Vec<f64> {
        space.point(&self.unfolded(space))
    }

    /// The range of a folded coordinate on this side of its flip.
    fn walls(&self, space: &Space, at: usize) -> [f64; 2] {
        let coordinate = &space.coordinates[at];
        let [low, high] = coordinate.bounds;
        match (coordinate.flip, coordinate.period()) {
            (None, _) => [low, high],
            (Some(flip), Some(period)) => [flip, flip + period / 2.0],
            (Some(flip), None) if self.is_mirrored[at] => {
                [flip.max(2.0 * flip - high), 2.0 * flip - low]
            }
            (Some(flip), None) => [flip.max(low), high],
        }
    }

    pub fn is_allowed(&self, space: &Space) -> bool {
        self.position.iter().enumerate().all(|(at, &value)| {
            let [low, high] = self.walls(space, at);
            // The likelihood refuses what single precision cannot hold.
            low <= value && value <= high && (value as f32).is_finite()
        })
    }

    /// The position with each unfolded circular coordinate within half a turn of the centre.
    pub fn turned_to(&self, space: &Space, centre: &[f64]) -> Vec<f64> {
        let turn = |(at, &value): (usize, &f64)| match &space.coordinates[at] {
            coordinate if coordinate.flip.is_none() => coordinate.near(value, centre[at]),
            _ => value,
        };
        self.position.iter().enumerate().map(turn).collect()
    }

    /// The place with a random choice of the flips made, at least one; `None` if it is out of
    /// bounds or there are no flips.
    pub fn flipped(&self, space: &Space, random: &mut Random) -> Option<Self> {
        let flips: Vec<_> = (0..space.len())
            .filter(|&at| space.coordinates[at].flip.is_some())
            .collect();
        flips.first()?;
        let mut place = self.clone();
        while place.is_mirrored == self.is_mirrored {
            flips
                .iter()
                .for_each(|&at| place.is_mirrored[at] ^= random.coin());
        }
        place.is_allowed(space).then_some(place)
    }

    /// Moves with the velocity `factor × momentum`, bouncing off the walls, which keeps volume and
    /// can be reversed. Mapping bounds to infinity instead would bend the narrow ridges of a
    /// correlated prior. Says whether it arrived.
    pub fn drift(
        &mut self,
        space: &Space,
        factor: &Factor,
        momentum: &mut [f64],
        mut time: f64,
    ) -> bool {
        for _ in 0..MAX_BOUNCES {
            let velocity = factor.times(momentum);
            let mut first = (time, None);
            for (at, &speed) in velocity
                .iter()
                .enumerate()
                .filter(|&(_, &speed)| speed != 0.0)
            {
                let until =
                    (self.walls(space, at)[usize::from(speed > 0.0)] - self.position[at]) / speed;
                if until < first.0 {
                    first = (until.max(0.0), Some(at));
                }
            }
            add_scaled(&mut self.position, first.0, &velocity);
            time -= first.0;
            let Some(at) = first.1 else {
                return self.is_allowed(space);
            };
            self.position[at] = self.walls(space, at)[usize::from(velocity[at] > 0.0)];
            let normal = factor.row(at);
            add_scaled(momentum, -2.0 * velocity[at] / dot(normal, normal), normal);
        }
        false
    }
}
