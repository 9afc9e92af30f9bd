//! The Gaussian likeness of the posterior that moves are scaled to, and how chains improve it.

use libm::{exp, log};
use serde::{Deserialize, Serialize};

use super::descent::Descent;
use super::matrix::{Factor, Matrix, add_scaled, dot, plus_scaled};
use super::settings::{Method, MinimizeSettings, SamplerSettings};
use super::space::Space;
use super::walker::Place;
use crate::Likelihood;
use crate::error::Result;

/// In folded coordinates.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub(super) struct Shape {
    pub centre: Vec<f64>,
    /// Of the covariance.
    pub factor: Factor,
}

impl Shape {
    /// The first guess, and its centre as a place.
    pub fn first(
        likelihood: &mut Likelihood,
        space: &Space,
        settings: &SamplerSettings,
    ) -> Result<(Self, Place)> {
        let parameters = likelihood.model().parameters().clone();
        let prior = space.prior(&parameters);
        let limits = MinimizeSettings::default();
        let mut descent = Descent::new(likelihood, space, &limits)?;
        let (centre, mut curvature, slopes) = if settings.from_prior {
            (space.start(), prior.inverse(), vec![0.0; space.len()])
        } else {
            let bottom = descent.run()?;
            (bottom.spot.position, bottom.hessian, bottom.spot.gradient)
        };
        // A slope against a wall, and the width of the range, confine a parameter too.
        for (at, coordinate) in space.coordinates.iter().enumerate() {
            let width = coordinate
                .period()
                .unwrap_or(coordinate.bounds[1] - coordinate.bounds[0]);
            curvature[at][at] += slopes[at] * slopes[at] + 4.0 / (width * width);
        }
        let place = Place::fold(space, &centre);
        let sign = |at: usize| if place.is_mirrored[at] { -1.0 } else { 1.0 };
        let covariance = descent.convex(&curvature).1.inverse();
        let folded = Matrix::from_fn(space.len(), |row, column| {
            sign(row) * sign(column) * covariance[row][column]
        });
        let mut factor = folded.cholesky().unwrap_or(prior);
        if settings.from_prior && settings.method == Method::RandomWalk {
            factor = factor.with_rows_scaled(|at| {
                parameters[space.coordinates[at].index].step_scale.max(1e-9)
            });
        }
        Ok((
            Self {
                centre: place.position.clone(),
                factor,
            },
            place,
        ))
    }

    pub fn has_size(&self, n: usize) -> bool {
        self.centre.len() == n && self.factor.has_size(n)
    }

    /// The place in the units in which the shape is a standard normal.
    pub fn whiten(&self, space: &Space, place: &Place) -> Vec<f64> {
        self.factor.divide(plus_scaled(
            &place.turned_to(space, &self.centre),
            -1.0,
            &self.centre,
        ))
    }

    pub fn unwhiten(&self, white: &[f64]) -> Vec<f64> {
        plus_scaled(&self.centre, 1.0, &self.factor.times(white))
    }

    /// Moves towards the chains' mean, variances and correlations, each only as far as it differs
    /// by more than its noise (James and Stein's rule). A plain sample covariance would spoil a
    /// good first guess, since it needs many times n² independent draws.
    pub fn learn(&mut self, moments: &Moments) {
        let (n, count) = (self.centre.len(), moments.count);
        let mean: Vec<_> = moments.sums.iter().map(|sum| sum / count).collect();
        let covariance = Matrix::from_fn(n, |row, column| {
            moments.products[row][column] / count - mean[row] * mean[column]
        });
        let variances: Vec<_> = (0..n).map(|at| covariance[at][at]).collect();
        // Each estimate's variance is about one over the number of independent draws. The jumps
        // give the autocorrelation; that decays more slowly than they suggest, hence a factor 2.
        let delay = |at: usize| (4.0 * count * variances[at] / moments.jumps[at] - 1.0).max(1.0);
        let noise = 2.0 * (0..n).map(delay).sum::<f64>() / (n as f64 * count);
        let trust = |signal: f64, noise: f64| (1.0 - noise / signal).max(0.0);

        let logs: Vec<_> = variances.iter().map(|&variance| log(variance)).collect();
        let correlation = |row: usize, column: usize| {
            covariance[row][column] / (variances[row] * variances[column]).sqrt()
        };
        let pairs = (0..n).flat_map(|row| (0..row).map(move |column| correlation(row, column)));
        let in_correlations = trust(
            pairs.map(|value| value * value).sum(),
            noise * (n * (n - 1) / 2) as f64,
        );
        let in_variances = trust(dot(&logs, &logs), 2.0 * noise * n as f64);
        let in_mean = trust(dot(&mean, &mean), noise * variances.iter().sum::<f64>());

        let width = |at: usize| exp(0.5 * in_variances * logs[at]);
        let shrunk = Matrix::from_fn(n, |row, column| {
            width(row)
                * width(column)
                * if row == column {
                    1.0
                } else {
                    in_correlations * correlation(row, column)
                }
        });
        // Chains that never moved teach nothing.
        if let Some(change) = shrunk.cholesky().filter(|_| noise.is_finite()) {
            add_scaled(&mut self.centre, in_mean, &self.factor.times(&mean));
            self.factor = self.factor.times_factor(&change);
        }
    }
}

/// Sums over the whitened positions of all chains.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub(super) struct Moments {
    count: f64,
    sums: Vec<f64>,
    products: Matrix,
    /// Of the squared change from each position to the next.
    jumps: Vec<f64>,
}

impl Moments {
    pub fn new(n: usize) -> Self {
        Self {
            count: 0.0,
            sums: vec![0.0; n],
            products: Matrix::zero(n),
            jumps: vec![0.0; n],
        }
    }

    pub fn has_size(&self, n: usize) -> bool {
        self.sums.len() == n && self.jumps.len() == n && self.products.has_size(n)
    }

    pub fn add(&mut self, before: &[f64], after: &[f64]) {
        self.count += 1.0;
        add_scaled(&mut self.sums, 1.0, after);
        self.products.add_outer(1.0, after);
        for ((sum, before), after) in self.jumps.iter_mut().zip(before).zip(after) {
            *sum += (after - before) * (after - before);
        }
    }
}
