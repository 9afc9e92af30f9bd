//! The Kalman filter that follows a branch inwards. GPU twin: `kernels/itk/gbts_filter.cuh`, bit for
//! bit.

use crate::geometry::{Position, radius};
use crate::kernels::GraphCuts;

/// A value and its first two derivatives. The covariance is L D Lᵀ with a unit lower triangle L, a
/// form that single precision can keep positive.
#[derive(Clone, Copy)]
struct Parabola {
    x: [f32; 3],
    l10: f32,
    l20: f32,
    l21: f32,
    d: [f32; 3],
}

impl Parabola {
    const START: Self = Self {
        x: [0.0; 3],
        l10: 0.0,
        l20: 0.0,
        l21: 0.0,
        d: [0.25, 0.001, 0.001],
    };

    /// Adds `noise` to the slope's variance, and moves on by `h`. Weighted Gram–Schmidt makes the
    /// moved L triangular again (Thornton and Bierman, 1975).
    #[inline(always)]
    fn predict(&mut self, h: f32, noise: f32) {
        let Self {
            x,
            l10,
            l20,
            l21,
            d,
        } = *self;
        let g = 0.5 * h * h;
        self.x = [x[0] + h * x[1] + g * x[2], x[1] + h * x[2], x[2]];
        let dot = |a: [f32; 4], b: [f32; 4]| {
            (d[0] * a[0] * b[0] + d[1] * a[1] * b[1]) + (d[2] * a[2] * b[2] + noise * a[3] * b[3])
        };
        let less = |a: [f32; 4], factor: f32, b: [f32; 4]| -> [f32; 4] {
            std::array::from_fn(|i| a[i] - factor * b[i])
        };
        let row0 = [1.0 + h * l10 + g * l20, h + g * l21, g, h];
        let row1 = [l10 + h * l20, 1.0 + h * l21, h, 1.0];
        let row2 = [l20, l21, 1.0, 0.0];
        let d0 = dot(row0, row0);
        let inverse = 1.0 / d0;
        (self.l10, self.l20) = (dot(row0, row1) * inverse, dot(row0, row2) * inverse);
        let (row1, row2) = (less(row1, self.l10, row0), less(row2, self.l20, row0));
        let d1 = dot(row1, row1);
        self.l21 = dot(row1, row2) / d1;
        let row2 = less(row2, self.l21, row1);
        self.d = [d0, d1, dot(row2, row2)];
    }

    /// Takes in a measurement of the value, and returns its χ².
    #[inline(always)]
    fn measure(&mut self, value: f32, variance: f32) -> f32 {
        let residual = value - self.x[0];
        let inverse = 1.0 / (self.d[0] + variance);
        let shift = self.d[0] * inverse * residual;
        self.x[0] += shift;
        self.x[1] += self.l10 * shift;
        self.x[2] += self.l20 * shift;
        self.d[0] = self.d[0] * inverse * variance;
        residual * residual * inverse
    }
}

/// The same without a second derivative.
#[derive(Clone, Copy)]
struct Line {
    x: [f32; 2],
    l10: f32,
    d: [f32; 2],
}

impl Line {
    /// Predicts and measures, and returns χ². A step keeps the covariance's determinant.
    #[inline(always)]
    fn advance(&mut self, h: f32, noise: f32, value: f32, variance: f32) -> f32 {
        let Self { x, l10, d } = *self;
        let (lever, spread) = (1.0 + h * l10, d[1] + noise);
        let d0 = d[0] * lever * lever + spread * h * h;
        let (inverse, weight) = (1.0 / d0, 1.0 / (d0 + variance));
        let predicted = x[0] + h * x[1];
        let residual = value - predicted;
        let shift = d0 * weight * residual;
        self.l10 = (d[0] * lever * l10 + spread * h) * inverse;
        self.x = [predicted + shift, x[1] + self.l10 * shift];
        self.d = [d0 * weight * variance, d[0] * spread * inverse];
        residual * residual * weight
    }
}

#[derive(Clone, Copy)]
pub(super) struct Filter {
    /// The head's outer node, and the direction from it to the inner one.
    origin: (f32, f32),
    direction: (f32, f32),
    /// Of the last node: how far along that direction it is, its radius, and its kind.
    along: f32,
    r: f32,
    in_barrel: bool,
    /// The offset across that direction, against `along`.
    bend: Parabola,
    /// z against r.
    slope: Line,
    pub score: f32,
}

impl Filter {
    /// The filter of a head, which has taken in neither node.
    #[inline(always)]
    pub fn new(outer: Position, in_barrel: bool, inner: Position) -> Self {
        let (dx, dy) = (inner.x - outer.x, inner.y - outer.y);
        let length = radius(dx, dy);
        let tau = (outer.z - inner.z) / (outer.r - inner.r);
        Self {
            origin: (outer.x, outer.y),
            direction: (dx / length, dy / length),
            along: 0.0,
            r: outer.r,
            in_barrel,
            bend: Parabola::START,
            slope: Line {
                x: [outer.z, tau],
                l10: 0.0,
                d: [1.5, 0.001],
            },
            score: 0.0,
        }
    }

    /// The filter with the next node inwards, if that fits.
    #[inline(always)]
    pub fn with(mut self, node: Position, in_barrel: bool, cuts: &GraphCuts) -> Option<Self> {
        let tau_squared = self.slope.x[1] * self.slope.x[1];
        let path = (1.0 + tau_squared) / if self.in_barrel { 1.0 } else { tau_squared };
        let angle = cuts.scattering * self.bend.x[2];
        let noise = 0.025 * path * angle * angle;
        let (dx, dy) = (node.x - self.origin.0, node.y - self.origin.1);
        let (cosine, sine) = self.direction;
        let along = dx * cosine + dy * sine;
        self.bend.predict(along - self.along, noise);
        let z_variance = 0.0625 * if in_barrel { 1.0 } else { tau_squared };
        let chi2_bend = self.bend.measure(dy * cosine - dx * sine, 0.0064);
        let chi2_slope = self
            .slope
            .advance(node.r - self.r, noise, node.z, z_variance);
        (self.along, self.r, self.in_barrel) = (along, node.r, in_barrel);
        self.score += 14.0 - 0.5 * (chi2_bend + chi2_slope);
        let z0 = self.slope.x[0] - node.r * self.slope.x[1];
        let fits = (chi2_bend <= 5.0)
            & (chi2_slope <= 6.0)
            & (self.bend.x[2].abs() <= cuts.curvature_max)
            & (z0 >= cuts.z_min - 20.0)
            & (z0 <= cuts.z_max + 20.0);
        fits.then_some(self)
    }
}
