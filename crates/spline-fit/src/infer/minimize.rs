//! The best fit and its covariance.

use super::descent::{Bottom, Descent};
use super::settings::MinimizeSettings;
use super::space::Space;
use crate::error::Result;
use crate::parameters::listed;
use crate::{Evaluation, Likelihood};

/// Curvature below this, in units of the prior's width, is none.
const FLAT: f64 = 1e-9;

/// A best fit. Each list has an entry for every parameter.
#[derive(Clone, Debug, PartialEq)]
#[non_exhaustive]
pub struct Minimum {
    /// The point.
    pub values: Vec<f64>,
    /// The roots of the covariance's diagonal: 0 if fixed, infinite if −ln L does not depend on
    /// the parameter.
    pub errors: Vec<f64>,
    /// The inverse Hessian, row by row. A parameter on a bound is held there: it is uncorrelated,
    /// and its error is the distance in which −ln L rises by ½.
    pub covariance: Vec<f64>,
    /// Whether a bound is within half an error, which makes the error doubtful.
    pub at_limit: Vec<bool>,
    /// −ln L there.
    pub evaluation: Evaluation,
    /// How far −ln L is estimated to fall still.
    pub edm: f64,
    /// The number of gradients that were evaluated.
    pub n_calls: u64,
    /// Why the minimum is not valid, in words.
    pub problems: Vec<String>,
}

impl Minimum {
    /// Whether the descent converged, at a positive definite Hessian.
    pub fn is_valid(&self) -> bool {
        self.problems.is_empty()
    }
}

/// Finds the nearest minimum of −ln L within the bounds. A parameter that has a flip is tried on
/// both sides of it. A fit that fails is no error: see [`Minimum::problems`].
///
/// # Errors
/// A start outside the bounds, by name, or at which −ln L is not finite; an unusable setting; more
/// than 4,096 free parameters; or an error of the likelihood.
pub fn minimize(
    likelihood: &mut Likelihood,
    start: &[f64],
    settings: &MinimizeSettings,
) -> Result<Minimum> {
    let _span = tracing::info_span!("fit.minimize").entered();
    let parameters = likelihood.model().parameters().clone();
    let space = Space::new(&parameters, start, &[])?;
    let mut descent = Descent::new(likelihood, &space, settings)?;
    let Bottom {
        spot,
        hessian,
        edm,
        on_wall,
    } = descent.run()?;

    let mut problems = Vec::new();
    if edm > settings.tolerance {
        let n_calls = descent.n_calls;
        problems.push(format!(
            "after {n_calls} gradients, −ln L is estimated to fall by another {edm:.2e}"
        ));
    }
    let (coordinates, all) = (&space.coordinates, 0..space.len());
    let on_bound = |at: usize| coordinates[at].bounds.contains(&spot.position[at]);
    let is_flat = |at: usize| {
        let sigma = coordinates[at].sigma;
        (hessian[at][at] * sigma * sigma).abs() < FLAT && (spot.gradient[at] * sigma).abs() < FLAT
    };
    let flat = all
        .clone()
        .filter(|&at| is_flat(at))
        .map(|at| &parameters[coordinates[at].index]);
    problems.extend(
        listed(flat).map(|names| {
            format!("−ln L does not depend on {names}: fix them, or give them a prior")
        }),
    );

    // On a knot the slope need not vanish, so a true minimum may curve downwards there.
    let off_bounds: Vec<_> = all
        .clone()
        .filter(|&at| !is_flat(at) && !on_bound(at))
        .collect();
    let off_walls = off_bounds
        .iter()
        .copied()
        .filter(|&at| !on_wall[at])
        .collect();
    let invert = |free: Vec<usize>| Some((hessian.select(&free).cholesky()?.inverse(), free));
    let (inverse, free) = invert(off_bounds.clone())
        .or_else(|| invert(off_walls))
        .unwrap_or_else(|| {
            problems.push("the Hessian is not positive definite, so the errors mean little".into());
            (
                descent.convex(&hessian).1.inverse().select(&off_bounds),
                off_bounds,
            )
        });

    let n = parameters.len();
    let mut covariance = vec![0.0; n * n];
    for (at, coordinate) in coordinates.iter().enumerate() {
        let (slope, bend) = (spot.gradient[at].abs(), hessian[at][at].max(0.0));
        let error = if is_flat(at) {
            f64::INFINITY
        } else {
            1.0 / (slope + (slope * slope + bend).sqrt())
        };
        covariance[coordinate.index * (n + 1)] = error * error;
    }
    for (row, &first) in free.iter().enumerate() {
        for (&second, &element) in free.iter().zip(&inverse[row]) {
            covariance[coordinates[first].index * n + coordinates[second].index] = element;
        }
    }
    let errors: Vec<_> = covariance
        .iter()
        .step_by(n + 1)
        .map(|variance| variance.sqrt())
        .collect();
    let mut at_limit = vec![false; n];
    for at in all.filter(|&at| !is_flat(at)) {
        let (value, index, [low, high]) = (
            spot.position[at],
            coordinates[at].index,
            coordinates[at].bounds,
        );
        at_limit[index] = (value - low).min(high - value) < 0.5 * errors[index];
    }
    Ok(Minimum {
        values: space.point(&spot.position),
        errors,
        covariance,
        at_limit,
        evaluation: spot.evaluation,
        edm,
        n_calls: descent.n_calls,
        problems,
    })
}
