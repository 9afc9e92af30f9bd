//! The factors that a class of events shares: its norms and binned splines, in double precision.
//!
//! The twin is `kernels/fit/classes.cu`.

use std::ops::Range;

use crate::kernels::{Cubic, Curve, KnobStep};

/// A parameter together with one set of knots.
#[derive(Clone, PartialEq)]
pub(crate) struct Knob {
    pub parameter: usize,
    /// Empty for a norm, whose one curve is its value.
    pub knots: Vec<f64>,
}

impl Knob {
    pub fn step(&self, value: f64) -> KnobStep {
        let inner = self.knots.get(1..self.knots.len().saturating_sub(1));
        let segment = inner.map_or(0, |inner| inner.partition_point(|&knot| knot <= value));
        KnobStep {
            offset: value - self.knots.get(segment).unwrap_or(&0.0),
            segment: segment as u32,
            is_clamped: inner.is_some().into(),
        }
    }
}

/// Class 0 has no curves.
pub(crate) struct Classes {
    pub knobs: Vec<Knob>,
    /// Each class's first curve, then their total.
    pub starts: Vec<u32>,
    pub curves: Vec<Curve>,
    pub cubics: Vec<Cubic>,
}

/// The value and slope of the curve whose segments start at `cubics`.
#[inline]
pub(crate) fn evaluate(cubics: &[Cubic], step: KnobStep) -> (f64, f64) {
    let ([y, b, c, d], u) = (cubics[step.segment as usize].terms, step.offset);
    let value = y + u * (b + u * (c + u * d));
    if step.is_clamped != 0 && value < 0.0 {
        return (0.0, 0.0);
    }
    (value, b + u * (2.0 * c + u * (3.0 * d)))
}

impl Classes {
    pub fn len(&self) -> usize {
        self.starts.len() - 1
    }

    fn curves_of(&self, class: usize) -> Range<usize> {
        self.starts[class] as usize..self.starts[class + 1] as usize
    }

    fn evaluate(&self, curve: usize, steps: &[KnobStep]) -> (f64, f64) {
        let Curve { first_cubic, knob } = self.curves[curve];
        evaluate(&self.cubics[first_cubic as usize..], steps[knob as usize])
    }

    pub fn factor(&self, class: usize, steps: &[KnobStep]) -> f64 {
        (self.curves_of(class)).fold(1.0, |factor, curve| factor * self.evaluate(curve, steps).0)
    }

    /// From the derivative by each class's factor, that by each curve's knob, put at its place.
    pub fn curve_slopes(&self, by_factor: &[f64], steps: &[KnobStep], places: &[u32]) -> Vec<f64> {
        let mut slopes = vec![0.0; self.curves.len()];
        for (class, &by_factor) in by_factor.iter().enumerate() {
            let (mut before, mut after) = (by_factor, 1.0);
            for curve in self.curves_of(class) {
                let (value, slope) = self.evaluate(curve, steps);
                slopes[places[curve] as usize] = before * slope;
                before *= value;
            }
            for curve in self.curves_of(class).rev() {
                slopes[places[curve] as usize] *= after;
                after *= self.evaluate(curve, steps).0;
            }
        }
        slopes
    }
}
