//! The helix through three hits. GPU twin: `kernels/itk/estimate.cuh`, bit for bit.

use gpu_core::math;

use crate::geometry::{Position, radius};
use crate::kernels::SeedParameters;

/// y = a x + b (x² + y²), from the middle hit, with x along that hit's radius `r`.
pub(crate) struct Circle {
    a: f32,
    b: f32,
    r: f32,
}

impl Circle {
    #[inline(always)]
    pub fn through([inner, middle, outer]: [Position; 3]) -> Self {
        let invert = |hit: Position| {
            let (dx, dy) = (hit.x - middle.x, hit.y - middle.y);
            let scale = 1.0 / ((dx * dx + dy * dy) * middle.r);
            (
                (dx * middle.x + dy * middle.y) * scale,
                (dy * middle.x - dx * middle.y) * scale,
            )
        };
        let (first, last) = (invert(inner), invert(outer));
        let a = (last.1 - first.1) / (last.0 - first.0);
        Self {
            a,
            b: first.1 - a * first.0,
            r: middle.r,
        }
    }

    #[inline(always)]
    pub fn inverse_diameter(&self) -> f32 {
        self.b / (1.0 + self.a * self.a).sqrt()
    }

    /// The distance from the beam line, to first order.
    #[inline(always)]
    pub fn impact(&self) -> f32 {
        self.r * (self.b * self.r - self.a)
    }
}

/// Adding zero turns -0 into +0.
pub(crate) fn signed_pt(inverse_pt: f32) -> f32 {
    math::canonical(1.0 / (inverse_pt + 0.0))
}

/// By the series of the arc sine.
fn arc_length(chord: f32, inverse_diameter: f32) -> f32 {
    let sine = chord * inverse_diameter;
    let square = (sine * sine).min(1.0);
    chord * (1.0 + square * (1.0 / 6.0 + square * (3.0 / 40.0 + square * (15.0 / 336.0))))
}

pub(crate) fn estimate(hits: [Position; 3], quality: f32, pt_per_diameter: f32) -> SeedParameters {
    let [inner, middle, outer] = hits;
    let circle = Circle::through(hits);
    let bend = circle.inverse_diameter();
    // The tangent of the angle from the middle hit's radius to the direction at the beam line.
    let turn = circle.a - 2.0 * circle.b * circle.r;
    let d0 =
        2.0 * circle.impact() / ((1.0 + turn * turn).sqrt() + (1.0 + circle.a * circle.a).sqrt());
    let tau = (outer.z - inner.z) / arc_length(radius(outer.x - inner.x, outer.y - inner.y), bend);
    let to_inner = arc_length((inner.r * inner.r - d0 * d0).max(0.0).sqrt(), bend);
    SeedParameters {
        quality,
        pt: signed_pt(bend / pt_per_diameter),
        eta: math::asinh(tau),
        phi: math::atan2(middle.y + turn * middle.x, middle.x - turn * middle.y),
        z0: math::canonical(inner.z - tau * to_inner),
        d0: math::canonical(d0),
    }
}
