//! −ln L on a grid.

use super::descent::Descent;
use super::settings::MinimizeSettings;
use super::space::Space;
use crate::error::{Error, Result, check_limit};
use crate::{Evaluation, Likelihood};

const MAX_POINTS: usize = 1 << 22;
const BATCH: usize = 256;

/// A grid of values of some parameters.
#[derive(Clone, Debug, PartialEq)]
#[non_exhaustive]
pub struct Scan {
    /// Each scanned parameter's position, and its values. The last runs fastest.
    pub axes: Vec<(usize, Vec<f64>)>,
    /// With this, the other parameters are minimised at each point of the grid.
    pub profile: Option<MinimizeSettings>,
}

/// One point of a [`Scan`].
#[derive(Clone, Debug, PartialEq)]
#[non_exhaustive]
pub struct ScanPoint {
    /// The value on each axis.
    pub values: Vec<f64>,
    /// −ln L there.
    pub evaluation: Evaluation,
    /// False if a profile's descent did not converge.
    pub is_valid: bool,
}

impl Scan {
    /// A scan that holds the other parameters.
    pub fn new(axes: Vec<(usize, Vec<f64>)>) -> Self {
        Self {
            axes,
            profile: None,
        }
    }

    /// Evaluates the grid. The other parameters have, or start from, their values in `base`.
    ///
    /// # Errors
    /// A parameter that is on two axes or outside its bounds, by name; more than 2²² points; or an
    /// error of the likelihood.
    ///
    /// # Panics
    /// If an axis has a position that the model lacks.
    pub fn run(&self, likelihood: &mut Likelihood, base: &[f64]) -> Result<Vec<ScanPoint>> {
        let _span = tracing::info_span!("fit.scan").entered();
        let parameters = likelihood.model().parameters().clone();
        parameters.check_bounds(base)?;
        let scanned: Vec<_> = self.axes.iter().map(|&(index, _)| index).collect();
        for (at, (index, values)) in self.axes.iter().enumerate() {
            if scanned[..at].contains(index) {
                return Err(Error::parameter(&parameters[*index].name, "is on two axes"));
            }
            values
                .iter()
                .try_for_each(|&value| parameters[*index].check_bounds(value))?;
        }
        let n_points = self
            .axes
            .iter()
            .fold(1usize, |n, (_, values)| n.saturating_mul(values.len()));
        check_limit("points of a scan", MAX_POINTS, n_points)?;

        let mut found = Vec::with_capacity(n_points);
        for first in (0..n_points).step_by(BATCH) {
            let points: Vec<_> = (first..n_points.min(first + BATCH))
                .map(|number| self.point(base, number))
                .collect();
            let outcomes: Vec<_> = match &self.profile {
                None => likelihood
                    .evaluate_batch(&points.concat())?
                    .into_iter()
                    .map(|evaluation| (evaluation, true))
                    .collect(),
                Some(settings) => {
                    let profile = |point: &Vec<f64>| {
                        let space = Space::new(&parameters, point, &scanned)?;
                        let bottom = Descent::new(likelihood, &space, settings)?.run()?;
                        Ok((bottom.spot.evaluation, bottom.edm <= settings.tolerance))
                    };
                    points.iter().map(profile).collect::<Result<_>>()?
                }
            };
            for (point, (evaluation, is_valid)) in points.iter().zip(outcomes) {
                let values = scanned.iter().map(|&index| point[index]).collect();
                found.push(ScanPoint {
                    values,
                    evaluation,
                    is_valid,
                });
            }
        }
        Ok(found)
    }

    fn point(&self, base: &[f64], mut number: usize) -> Vec<f64> {
        let mut point = base.to_vec();
        for (index, values) in self.axes.iter().rev() {
            point[*index] = values[number % values.len()];
            number /= values.len();
        }
        point
    }
}
