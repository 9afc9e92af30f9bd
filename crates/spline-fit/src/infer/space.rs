//! The parameters that a fit moves, as coordinates.

use super::matrix::{Factor, Matrix};
use crate::error::{Error, Result, check_limit};
use crate::{Evaluation, Likelihood, Parameter, Parameters};

/// The matrices are dense: at this size each takes 128 MiB, and seconds to factorise.
const MAX_FREE: usize = 1 << 12;

/// A free parameter.
pub(super) struct Coordinate {
    /// Its place in a point.
    pub index: usize,
    pub sigma: f64,
    /// Infinite if it is circular.
    pub bounds: [f64; 2],
    pub circle: Option<[f64; 2]>,
    pub flip: Option<f64>,
}

impl Coordinate {
    fn new(index: usize, parameter: &Parameter) -> Result<Self> {
        let [low, high] = parameter.bounds;
        let bounds = match parameter.circular {
            None => parameter.bounds,
            Some([start, end]) if low <= start && end <= high => [f64::NEG_INFINITY, f64::INFINITY],
            Some(circle) => {
                let cause = format!(
                    "its circular bounds {circle:?} reach beyond its bounds {:?}",
                    parameter.bounds
                );
                return Err(Error::parameter(&parameter.name, cause));
            }
        };
        Ok(Self {
            index,
            sigma: parameter.sigma,
            bounds,
            circle: parameter.circular,
            flip: parameter.flip,
        })
    }

    pub fn period(&self) -> Option<f64> {
        self.circle.map(|[start, end]| end - start)
    }

    /// The turn of `value` that is nearest to `centre`.
    pub fn near(&self, value: f64, centre: f64) -> f64 {
        self.period().map_or(value, |period| {
            value - period * ((value - centre) / period).round()
        })
    }

    /// The parameter's value, which rounding cannot push out of its range.
    fn wrap(&self, value: f64) -> f64 {
        match self.circle {
            Some([start, end]) => self.near(value, start.midpoint(end)).clamp(start, end),
            None => value.clamp(self.bounds[0], self.bounds[1]),
        }
    }
}

/// The free parameters, and the values of the others.
pub(super) struct Space {
    pub coordinates: Vec<Coordinate>,
    start: Vec<f64>,
}

impl Space {
    /// Frees every parameter that is neither fixed, nor `held`, nor pinned by its bounds.
    pub fn new(parameters: &Parameters, start: &[f64], held: &[usize]) -> Result<Self> {
        parameters.check_bounds(start)?;
        let is_free =
            |(index, parameter): &(usize, &Parameter)| parameter.is_free() && !held.contains(index);
        let free = parameters.iter().enumerate().filter(is_free);
        let coordinates: Vec<_> = free
            .map(|(index, parameter)| Coordinate::new(index, parameter))
            .collect::<Result<_>>()?;
        check_limit("free parameters", MAX_FREE, coordinates.len())?;
        Ok(Self {
            coordinates,
            start: start.to_vec(),
        })
    }

    pub fn len(&self) -> usize {
        self.coordinates.len()
    }

    pub fn start(&self) -> Vec<f64> {
        self.select(&self.start)
    }

    fn select(&self, point: &[f64]) -> Vec<f64> {
        self.coordinates
            .iter()
            .map(|coordinate| point[coordinate.index])
            .collect()
    }

    /// The whole point at these coordinates.
    pub fn point(&self, position: &[f64]) -> Vec<f64> {
        let mut point = self.start.clone();
        for (coordinate, &value) in self.coordinates.iter().zip(position) {
            point[coordinate.index] = coordinate.wrap(value);
        }
        point
    }

    /// −ln L and its derivatives by the coordinates.
    pub fn gradient(
        &self,
        likelihood: &mut Likelihood,
        position: &[f64],
    ) -> Result<(Evaluation, Vec<f64>)> {
        let mut gradient = vec![0.0; self.start.len()];
        let evaluation = likelihood.gradient(&self.point(position), &mut gradient)?;
        Ok((evaluation, self.select(&gradient)))
    }

    /// The prior's covariance among the coordinates.
    pub fn prior(&self, parameters: &Parameters) -> Factor {
        let (all, n) = (parameters.covariance(), parameters.len());
        let index = |at: usize| self.coordinates[at].index;
        let covariance = Matrix::from_fn(self.len(), |row, column| {
            all[index(row) * n + index(column)]
        });
        covariance
            .cholesky()
            .expect("part of a positive definite matrix is positive definite")
    }
}

impl Parameter {
    /// Whether a fit moves it: it is not fixed, and its bounds leave room.
    pub fn is_free(&self) -> bool {
        !self.fixed && self.bounds[0] < self.bounds[1]
    }
}
