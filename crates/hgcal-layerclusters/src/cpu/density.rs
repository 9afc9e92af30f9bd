//! The search for each point's neighbours, and the sum of their energies.

use std::ops::Range;

use fearless_simd::prelude::*;
use fearless_simd::{Level, dispatch, f32x8, f64x4};
use rayon::prelude::*;

use super::exact_sum::ExactSum;
use super::grid::{Grid, LANES};
use super::lanes::{CHUNK, Lanes};
use crate::falloff::Falloff;
use crate::hits::SECTORS;

/// An `f64` sum of `f32` terms is exact while it stays below this multiple of the smallest term.
const EXACT_RANGE: f64 = (1 << 28) as f64;

/// Which neighbours count, and how much.
#[derive(Clone, Copy)]
pub(super) enum Neighbourhood<'a> {
    /// All, in full or by their distance.
    Disc(Option<Falloff>),
    /// Those of the quadrant with the most energy. The columns have a row per hit.
    BestQuadrant { ieta: &'a [i32], iphi: &'a [i32] },
}

struct Search<'a> {
    grid: &'a Grid,
    neighbourhood: Neighbourhood<'a>,
    neighbour_factor: f32,
    /// An `f64` sum of up to this many of the grid's energies is exact.
    exact_terms: f64,
}

/// The density of each point.
pub(super) fn densities(
    grid: &Grid,
    neighbourhood: Neighbourhood,
    neighbour_factor: f32,
) -> Vec<f32> {
    // Sizes order as their bits do. Subtracting 1 moves zeros, which round nothing, to the end.
    let sizes = || grid.energy.iter().map(|energy| energy.abs().to_bits());
    let largest = f32::from_bits(sizes().fold(0, u32::max));
    let smallest = sizes()
        .map(|bits| bits.wrapping_sub(1))
        .fold(f32::MAX.to_bits(), u32::min);
    let search = Search {
        grid,
        neighbourhood,
        neighbour_factor,
        exact_terms: EXACT_RANGE * f64::from(f32::from_bits(smallest)) / f64::from(largest),
    };

    let mut rho = vec![0.0; grid.u.len()];
    rho.par_chunks_mut(CHUNK)
        .enumerate()
        .for_each(|(chunk, rho)| {
            dispatch!(Level::new(), simd => {
                if grid.plane.period.is_some() {
                    search.fill::<_, true>(simd, chunk * CHUNK, rho);
                } else {
                    search.fill::<_, false>(simd, chunk * CHUNK, rho);
                }
            });
        });
    rho
}

impl Search<'_> {
    #[inline(always)]
    fn fill<S: Simd, const PERIODIC: bool>(&self, simd: S, start: usize, rho: &mut [f32]) {
        let mut ranges = Vec::new();
        for (first, rho) in (start..).step_by(LANES).zip(rho.chunks_exact_mut(LANES)) {
            self.grid.candidates(first, 1, &mut ranges);
            let lanes = Lanes::<S, PERIODIC>::new(simd, self.grid, first);
            let own = f32x8::from_slice(simd, &self.grid.energy[first..first + LANES]);
            let n_terms = 1 + ranges.iter().map(Range::len).sum::<usize>();
            let quick = match self.neighbourhood {
                Neighbourhood::Disc(None) if n_terms as f64 <= self.exact_terms => {
                    Some(self.flat_sums(&lanes, own, &ranges))
                }
                Neighbourhood::Disc(Some(falloff)) => {
                    self.weighted_sums(&lanes, own, &ranges, falloff)
                }
                _ => None,
            };
            let neighbours = match quick {
                Some(sums) => sums,
                None => f32x8::from_slice(simd, &self.exact_sums(&lanes, first, &ranges)),
            };
            (own + neighbours * self.neighbour_factor).store_slice(rho);
        }
    }

    /// Each candidate's (u, v) and energy.
    #[inline(always)]
    fn points(&self, range: &Range<usize>) -> impl Iterator<Item = ((&f32, &f32), &f32)> {
        let places = self.grid.u[range.clone()]
            .iter()
            .zip(&self.grid.v[range.clone()]);
        places.zip(&self.grid.energy[range.clone()])
    }

    #[inline(always)]
    fn flat_sums<S: Simd, const PERIODIC: bool>(
        &self,
        lanes: &Lanes<S, PERIODIC>,
        own: f32x8<S>,
        ranges: &[Range<usize>],
    ) -> f32x8<S> {
        let (simd, limit) = (own.simd, self.grid.plane.neighbour_d2);
        let mut sums = WideSums::new(simd);
        for range in ranges {
            for ((&u, &v), &energy) in self.points(range) {
                let near = lanes.distance2(u, v).simd_le(limit);
                sums.add(near.select(f32x8::splat(simd, energy), f32x8::splat(simd, 0.0)));
            }
        }
        // Each lane has met itself among the candidates.
        sums.without(own)
    }

    /// `None` if the terms differ too much in size for these sums to be exact.
    #[inline(always)]
    fn weighted_sums<S: Simd, const PERIODIC: bool>(
        &self,
        lanes: &Lanes<S, PERIODIC>,
        own: f32x8<S>,
        ranges: &[Range<usize>],
        falloff: Falloff,
    ) -> Option<f32x8<S>> {
        let (simd, limit) = (own.simd, self.grid.plane.neighbour_d2);
        let zero = f32x8::splat(simd, 0.0);
        let (mut sums, mut sizes, mut smallest) = (WideSums::new(simd), zero, zero + f32::MAX);
        for range in ranges {
            for ((&u, &v), &energy) in self.points(range) {
                let d2 = lanes.distance2(u, v);
                let near = d2.simd_le(limit);
                if near.any_true() {
                    let terms = near.select(weights(falloff, d2) * energy, zero);
                    sums.add(terms);
                    sizes += terms.abs();
                    smallest = smallest.min(terms.simd_eq(zero).select(smallest, terms.abs()));
                }
            }
        }
        let is_exact = sizes.simd_le(smallest * EXACT_RANGE as f32).all_true();
        is_exact.then_some(sums.without(own * falloff.weight(0.0)))
    }

    /// The sums of any terms, a pair of points at a time.
    #[inline(always)]
    fn exact_sums<S: Simd, const PERIODIC: bool>(
        &self,
        lanes: &Lanes<S, PERIODIC>,
        first: usize,
        ranges: &[Range<usize>],
    ) -> [f32; LANES] {
        let grid = self.grid;
        let mut sums = [[ExactSum::default(); 4]; LANES];
        for point in ranges.iter().cloned().flatten() {
            let d2 = lanes.distance2(grid.u[point], grid.v[point]);
            let mut near = d2.simd_le(grid.plane.neighbour_d2).to_bitmask();
            while near != 0 {
                let lane = near.trailing_zeros() as usize;
                if first + lane != point {
                    self.add_pair(&mut sums[lane], first + lane, point, d2[lane]);
                }
                near &= near - 1;
            }
        }
        sums.map(|sums| match self.neighbourhood {
            Neighbourhood::Disc(_) => sums[0].round(),
            Neighbourhood::BestQuadrant { .. } => sums
                .map(ExactSum::round)
                .into_iter()
                .fold(f32::MIN, f32::max),
        })
    }

    fn add_pair(&self, sums: &mut [ExactSum; 4], own: usize, other: usize, d2: f32) {
        let energy = self.grid.energy[other];
        match self.neighbourhood {
            Neighbourhood::Disc(None) => sums[0].add(energy),
            Neighbourhood::Disc(Some(falloff)) => sums[0].add(energy * falloff.weight(d2)),
            Neighbourhood::BestQuadrant { ieta, iphi } => {
                let [own, other] = [own, other].map(|point| self.grid.row[point] as usize);
                let held = quadrants((ieta[own], iphi[own]), (ieta[other], iphi[other]));
                for (sum, _) in sums.iter_mut().zip(held).filter(|&(_, holds)| holds) {
                    sum.add(energy);
                }
            }
        }
    }
}

#[inline(always)]
fn weights<S: Simd>(falloff: Falloff, d2: f32x8<S>) -> f32x8<S> {
    let mut weights = d2;
    for lane in 0..LANES {
        weights[lane] = falloff.weight(d2[lane]);
    }
    weights
}

/// Which of the four closed quadrants around a tile hold another. Each is given as (ring, sector).
fn quadrants(own: (i32, i32), other: (i32, i32)) -> [bool; 4] {
    let ahead = (other.1 - own.1).rem_euclid(SECTORS);
    let (forward, backward) = (ahead <= SECTORS / 2, ahead == 0 || ahead > SECTORS / 2);
    let (outward, inward) = (other.0 >= own.0, other.0 <= own.0);
    [
        forward & outward,
        backward & outward,
        forward & inward,
        backward & inward,
    ]
}

/// A sum in `f64` for each lane.
struct WideSums<S: Simd>(f64x4<S>, f64x4<S>);

impl<S: Simd> WideSums<S> {
    #[inline(always)]
    fn new(simd: S) -> Self {
        Self(f64x4::splat(simd, 0.0), f64x4::splat(simd, 0.0))
    }

    #[inline(always)]
    fn add(&mut self, terms: f32x8<S>) {
        let (low, high) = terms.widen();
        (self.0, self.1) = (self.0 + low, self.1 + high);
    }

    #[inline(always)]
    fn without(self, terms: f32x8<S>) -> f32x8<S> {
        let (low, high) = terms.widen();
        (self.0 - low).narrow(self.1 - high)
    }
}
