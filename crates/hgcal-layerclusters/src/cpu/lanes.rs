//! Eight points in a vector. In both searches each lane is a hit, and all lanes meet the same
//! candidates in turn, so the inner loops have no branch and no gather.

use fearless_simd::f32x8;
use fearless_simd::prelude::*;

use super::grid::{Grid, LANES};
use crate::rules::Period;

/// Points that one thread takes at a time, which lets a single large layer use every core.
pub(super) const CHUNK: usize = 256 * LANES;

/// The squared distance. On a regular grid its last bit picks the nearest higher hit.
pub(super) fn distance2(du: f32, dv: f32) -> f32 {
    du.mul_add(du, dv * dv)
}

/// The positions of `LANES` consecutive points.
pub(super) struct Lanes<S: Simd, const PERIODIC: bool> {
    u: f32x8<S>,
    v: f32x8<S>,
    period: Period,
}

impl<S: Simd, const PERIODIC: bool> Lanes<S, PERIODIC> {
    #[inline(always)]
    pub fn new(simd: S, grid: &Grid, first: usize) -> Self {
        Self {
            u: f32x8::from_slice(simd, &grid.u[first..first + LANES]),
            v: f32x8::from_slice(simd, &grid.v[first..first + LANES]),
            period: grid.plane.period,
        }
    }

    #[inline(always)]
    pub fn distance2(&self, u: f32, v: f32) -> f32x8<S> {
        let (du, mut dv) = (self.u - u, self.v - v);
        if PERIODIC {
            dv -= (dv * self.period.inverse).round_ties_even() * self.period.length;
        }
        du.mul_add_precise(du, dv * dv)
    }
}
