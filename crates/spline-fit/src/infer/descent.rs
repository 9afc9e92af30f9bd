//! Finds a minimum by projected Newton steps.
//!
//! The Hessian is measured, kept up to date by BFGS on the way down, and measured again at the
//! bottom. L-BFGS-B would do without it, but cannot cope with real flux priors, whose condition
//! numbers pass 1e7.
//!
//! The knots of linear splines cut the space into smooth cells. A descent stays in its cell, and
//! hops over a wall if −ln L keeps falling behind it.

use super::matrix::{Factor, Matrix, dot, plus_scaled};
use super::settings::MinimizeSettings;
use super::space::Space;
use crate::error::{Error, Result};
use crate::{Evaluation, Likelihood};

const MAX_ROUNDS: usize = 40;
const MAX_HALVINGS: usize = 30;
/// The step of the Hessian's differences, in errors.
const DIFFERENCE: f64 = 0.02;
/// Weights are single precision, so a smaller relative step would measure their rounding.
const SMALLEST_DIFFERENCE: f64 = 1e-4;
/// Changes of −ln L below this may be rounding.
const NOISE: f64 = 1e-3;

#[derive(Clone)]
pub(super) struct Spot {
    pub position: Vec<f64>,
    pub evaluation: Evaluation,
    pub gradient: Vec<f64>,
}

impl Spot {
    fn value(&self) -> f64 {
        self.evaluation.total()
    }

    fn is_finite(&self) -> bool {
        (self.value() + self.gradient.iter().sum::<f64>()).is_finite()
    }
}

/// Where a descent ended.
pub(super) struct Bottom {
    pub spot: Spot,
    /// As measured; it may be indefinite.
    pub hessian: Matrix,
    /// How far −ln L is estimated to fall still.
    pub edm: f64,
    /// The coordinates that lie on a bound or a knot.
    pub on_wall: Vec<bool>,
}

pub(super) struct Descent<'a> {
    likelihood: &'a mut Likelihood,
    space: &'a Space,
    settings: &'a MinimizeSettings,
    kinks: Vec<Vec<f64>>,
    /// The inverse of the prior's covariance.
    stiffness: Matrix,
    pub n_calls: u64,
}

impl<'a> Descent<'a> {
    pub fn new(
        likelihood: &'a mut Likelihood,
        space: &'a Space,
        settings: &'a MinimizeSettings,
    ) -> Result<Self> {
        settings.check()?;
        let model = likelihood.model();
        let kinks = space
            .coordinates
            .iter()
            .map(|coordinate| model.kinks(coordinate.index))
            .collect();
        let stiffness = space.prior(model.parameters()).inverse();
        Ok(Self {
            likelihood,
            space,
            settings,
            kinks,
            stiffness,
            n_calls: 0,
        })
    }

    /// Descends from the start, then from the far side of each flip, and keeps the lowest.
    pub fn run(&mut self) -> Result<Bottom> {
        let start = self.visit(self.space.start())?;
        if !start.is_finite() {
            return Err(Error::Setting(
                "−ln L or its gradient is not finite at the start".into(),
            ));
        }
        let mut best = self.settle(start)?;
        for (at, coordinate) in self.space.coordinates.iter().enumerate() {
            let Some(flip) = coordinate.flip else {
                continue;
            };
            let ([low, high], mut position) = (coordinate.bounds, best.spot.position.clone());
            position[at] = (2.0 * flip - position[at]).clamp(low, high);
            let mirrored = self.visit(position)?;
            if mirrored.is_finite() {
                let other = self.settle(mirrored)?;
                if other.spot.value() < best.spot.value() - self.settings.tolerance {
                    best = other;
                }
            }
        }
        Ok(best)
    }

    fn visit(&mut self, position: Vec<f64>) -> Result<Spot> {
        self.n_calls += 1;
        let (evaluation, gradient) = self.space.gradient(self.likelihood, &position)?;
        Ok(Spot {
            position,
            evaluation,
            gradient,
        })
    }

    fn settle(&mut self, mut spot: Spot) -> Result<Bottom> {
        let mut errors: Vec<_> = self
            .space
            .coordinates
            .iter()
            .map(|coordinate| coordinate.sigma)
            .collect();
        let mut round = 0;
        loop {
            let hessian = self.hessian(&spot, &errors)?;
            let (convex, factor) = self.convex(&hessian);
            let covariance = factor.inverse();
            for (at, coordinate) in self.space.coordinates.iter().enumerate() {
                errors[at] = covariance[at][at].sqrt().min(coordinate.sigma);
            }
            let before = spot.value();
            round += 1;
            if round < MAX_ROUNDS {
                spot = self.descend(spot, convex.clone())?;
            }
            // The first Hessian's differences were not yet scaled to the errors.
            if round > 1 && before - spot.value() < self.settings.tolerance {
                let edm = -0.5 * dot(&self.newton_step(&spot, &convex), &spot.gradient);
                let on_wall = (spot.position.iter().enumerate())
                    .map(|(at, value)| self.cell(at, *value).contains(value))
                    .collect();
                return Ok(Bottom {
                    spot,
                    hessian,
                    edm: edm.abs(),
                    on_wall,
                });
            }
        }
    }

    /// The smooth range of a coordinate around `value`. A knot belongs to the cell above it.
    fn cell(&self, at: usize, value: f64) -> [f64; 2] {
        let ([low, high], kinks) = (self.space.coordinates[at].bounds, &self.kinks[at]);
        let (below, above) = kinks.split_at(kinks.partition_point(|&kink| kink <= value));
        let ceiling = above
            .first()
            .map_or(high, |&kink| self.just_below(at, kink).max(value).min(high));
        [below.last().map_or(low, |kink| kink.max(low)), ceiling]
    }

    /// A value that stays below the knot in single precision.
    fn just_below(&self, at: usize, kink: f64) -> f64 {
        kink - 2.5e-7 * kink.abs().max(self.space.coordinates[at].sigma)
    }

    /// Differences of the gradient, of second order and within the cell.
    fn hessian(&mut self, spot: &Spot, errors: &[f64]) -> Result<Matrix> {
        let mut rows = Matrix::zero(errors.len());
        for (at, &value) in spot.position.iter().enumerate() {
            let [low, high] = self.cell(at, value);
            let wanted =
                (DIFFERENCE * errors[at]).max((SMALLEST_DIFFERENCE * value.abs()).min(errors[at]));
            let (a, b) = if (value - low).min(high - value) >= wanted {
                (wanted, -wanted)
            } else if high - value >= value - low {
                let step = wanted.min((high - value) / 2.0);
                (step, 2.0 * step)
            } else {
                let step = wanted.min((value - low) / 2.0);
                (-step, -2.0 * step)
            };
            // The slope at 0 of the parabola through 0, a and b.
            for (offset, weight) in [(a, b / (a * (b - a))), (b, a / (b * (a - b)))] {
                let mut position = spot.position.clone();
                position[at] = (value + offset).clamp(low, high);
                let change = plus_scaled(&self.visit(position)?.gradient, -1.0, &spot.gradient);
                let row = plus_scaled(&rows[at], weight, &change);
                rows[at].copy_from_slice(&row);
            }
        }
        let finite = |value: f64| if value.is_finite() { value } else { 0.0 };
        Ok(Matrix::from_fn(errors.len(), |row, column| {
            finite(rows[row][column].midpoint(rows[column][row]))
        }))
    }

    /// The matrix plus as much of the prior's curvature as makes it positive definite.
    pub fn convex(&self, hessian: &Matrix) -> (Matrix, Factor) {
        let n = self.space.len();
        let shares = std::iter::successors(Some(1e-3), |share| Some(4.0 * share)).take(50);
        let stiffened = |share: f64| {
            Matrix::from_fn(n, |row, column| {
                hessian[row][column] + share * self.stiffness[row][column]
            })
        };
        let diagonal = || {
            Matrix::from_fn(n, |row, column| {
                f64::from(row == column) * self.stiffness[row][row]
            })
        };
        let mut candidates = [0.0]
            .into_iter()
            .chain(shares)
            .map(stiffened)
            .chain(std::iter::once_with(diagonal));
        let factorised = |matrix: Matrix| matrix.cholesky().map(|factor| (matrix, factor));
        candidates
            .find_map(factorised)
            .expect("a positive diagonal is positive definite")
    }

    /// Quasi-Newton steps, until the curvature has to be measured again.
    fn descend(&mut self, mut spot: Spot, mut curvature: Matrix) -> Result<Spot> {
        // In prior widths. Splines mean little far outside their knots.
        let mut reach = 1.0;
        for _ in 0..30 + 2 * self.space.len() {
            if self.n_calls >= self.settings.max_calls {
                break;
            }
            let step = self.newton_step(&spot, &curvature);
            let is_worthwhile = -0.5 * dot(&step, &spot.gradient) > 0.01 * self.settings.tolerance;
            let next = if is_worthwhile {
                self.search(&spot, &step, &mut reach)?
            } else {
                None
            };
            if let Some(next) = next {
                update(&mut curvature, &spot, &next);
                spot = next;
            } else if let Some(behind) = self.hop(&spot)? {
                spot = behind;
            } else {
                break;
            }
        }
        Ok(spot)
    }

    /// The step to the bottom of the quadratic, holding coordinates that press against a wall.
    fn newton_step(&self, spot: &Spot, curvature: &Matrix) -> Vec<f64> {
        let is_blocked = |at: usize, motion: f64| {
            let value = spot.position[at];
            motion != 0.0 && value == self.cell(at, value)[usize::from(motion > 0.0)]
        };
        let mut free: Vec<_> = (0..self.space.len())
            .filter(|&at| !is_blocked(at, -spot.gradient[at]))
            .collect();
        loop {
            let mut step = vec![0.0; self.space.len()];
            let Some(factor) = curvature.select(&free).cholesky() else {
                return step;
            };
            let motion = factor.solve(free.iter().map(|&at| -spot.gradient[at]).collect());
            free.iter()
                .zip(motion)
                .for_each(|(&at, motion)| step[at] = motion);
            let n_free = free.len();
            free.retain(|&at| !is_blocked(at, step[at]));
            if free.len() == n_free {
                return step;
            }
        }
    }

    /// A lower spot along the step, no further than the first wall.
    fn search(&mut self, spot: &Spot, step: &[f64], reach: &mut f64) -> Result<Option<Spot>> {
        let wall = |at: usize| self.cell(at, spot.position[at])[usize::from(step[at] > 0.0)];
        let walls: Vec<_> = (0..step.len()).map(wall).collect();
        let to_wall = |at: usize| {
            if step[at] == 0.0 {
                f64::INFINITY
            } else {
                (walls[at] - spot.position[at]) / step[at]
            }
        };
        let in_sigmas = |at: usize| step[at].abs() / self.space.coordinates[at].sigma;
        let within_reach = *reach / (0..step.len()).map(in_sigmas).fold(0.0, f64::max);
        let mut length = (0..step.len())
            .map(to_wall)
            .fold(within_reach.min(1.0), f64::min);
        let slope = dot(step, &spot.gradient);
        for _ in 0..MAX_HALVINGS {
            let moved = |at: usize| {
                if to_wall(at) <= length {
                    walls[at]
                } else {
                    spot.position[at] + length * step[at]
                }
            };
            let next = self.visit((0..step.len()).map(moved).collect())?;
            let rise = next.value() - spot.value();
            // Where rounding hides the fall, the slopes still show it.
            let has_fallen = rise <= 1e-4 * length * slope
                || (rise.max(-length * slope) < NOISE && dot(step, &next.gradient) < -0.8 * slope);
            if has_fallen && next.is_finite() {
                *reach *= if length == within_reach { 2.0 } else { 1.0 };
                return Ok(Some(next));
            }
            length *= 0.4;
        }
        Ok(None)
    }

    /// The spot just across a knot, if −ln L falls on both of its sides.
    fn hop(&mut self, spot: &Spot) -> Result<Option<Spot>> {
        for (at, (&value, &slope)) in spot.position.iter().zip(&spot.gradient).enumerate() {
            let across = |&kink: &f64| {
                let below = self.just_below(at, kink);
                (slope > 0.0 && value == kink)
                    .then_some(below)
                    .or((slope < 0.0 && (below..kink).contains(&value)).then_some(kink))
            };
            let [low, high] = self.space.coordinates[at].bounds;
            let Some(across) = self.kinks[at]
                .iter()
                .filter_map(across)
                .find(|&across| low < across && across < high)
            else {
                continue;
            };
            let mut position = spot.position.clone();
            position[at] = across;
            let behind = self.visit(position)?;
            if behind.is_finite() && behind.gradient[at] * slope > 0.0 {
                return Ok(Some(behind));
            }
        }
        Ok(None)
    }
}

/// BFGS, with Powell's damping to keep the matrix positive definite.
fn update(curvature: &mut Matrix, from: &Spot, to: &Spot) {
    let step = plus_scaled(&to.position, -1.0, &from.position);
    let (expected, found) = (
        curvature.times(&step),
        plus_scaled(&to.gradient, -1.0, &from.gradient),
    );
    let (expected_bend, found_bend) = (dot(&step, &expected), dot(&step, &found));
    // A step of a thousandth of an error measures mostly rounding.
    if expected_bend < 1e-6 {
        return;
    }
    let trust = if found_bend >= 0.2 * expected_bend {
        1.0
    } else {
        0.8 * expected_bend / (expected_bend - found_bend)
    };
    let damped = plus_scaled(&expected, trust, &plus_scaled(&found, -1.0, &expected));
    curvature.add_outer(1.0 / dot(&step, &damped), &damped);
    curvature.add_outer(-1.0 / expected_bend, &expected);
}
