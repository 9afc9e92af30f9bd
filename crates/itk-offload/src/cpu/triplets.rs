//! From middle hits to their best triplets. GPU twin: `kernels/itk/triplets.cu`.

use std::ops::Range;

use super::SortedHits;
use super::doublets::Doublets;
use super::lanes::{LANES, passing_lanes};
use crate::error::{Error, Result};
use crate::geometry::{self, Fit, Middle};
use crate::kernels::{Cuts, Doublet, MAX_DOUBLETS_PER_MIDDLE, Seed};

/// What the search of some middle hits gave.
#[derive(Default)]
pub(super) struct Found {
    pub seeds: Vec<Seed>,
    pub middle_hits: u32,
    pub inner_doublets: u64,
    pub outer_doublets: u64,
}

/// One thread's scratch space.
#[derive(Default)]
pub(super) struct Searcher {
    doublets: Doublets,
    outer_vectors: Vec<DoubletVector>,
    /// The outer doublets that fit the inner one in hand.
    fits: Vec<(Doublet, Fit)>,
    best: Vec<Seed>,
}

/// What the fit reads of `LANES` doublets, as columns.
#[derive(Clone, Default)]
struct DoubletVector {
    u: [f32; LANES],
    v: [f32; LANES],
    slope: [f32; LANES],
    slope_variance: [f32; LANES],
    inverse_length: [f32; LANES],
}

impl DoubletVector {
    #[inline(always)]
    fn set(&mut self, lane: usize, doublet: &Doublet) {
        self.u[lane] = doublet.u;
        self.v[lane] = doublet.v;
        self.slope[lane] = doublet.slope;
        self.slope_variance[lane] = doublet.slope_variance;
        self.inverse_length[lane] = doublet.inverse_length;
    }

    #[inline(always)]
    fn get(&self, lane: usize) -> Doublet {
        Doublet {
            u: self.u[lane],
            v: self.v[lane],
            slope: self.slope[lane],
            slope_variance: self.slope_variance[lane],
            inverse_length: self.inverse_length[lane],
            depth: 0.0,
            partner: 0,
        }
    }
}

impl Searcher {
    /// Replaces `found` by the results of the sorted hits at `places`.
    #[inline(always)]
    pub fn search(
        &mut self,
        hits: &SortedHits,
        places: Range<usize>,
        found: &mut Found,
    ) -> Result<()> {
        found.seeds.clear();
        (
            found.middle_hits,
            found.inner_doublets,
            found.outer_doublets,
        ) = (0, 0, 0);
        for place in places {
            self.seeds_of(hits, place, found)?;
        }
        Ok(())
    }

    #[inline(always)]
    fn seeds_of(&mut self, hits: &SortedHits, place: usize, found: &mut Found) -> Result<()> {
        let SortedHits {
            cells,
            plan,
            shapes,
        } = *hits;
        let tag = &cells.tags[place];
        let shape = &shapes[plan.grid.layers[usize::from(tag.layer)].shape as usize];
        let m = geometry::middle(cells.position(place), tag, shape.is_barrel != 0, &plan.cuts);
        if shape.is_middle == 0 || !self.doublets.find(&m, hits) {
            return Ok(());
        }
        let Doublets { inners, outers, .. } = &self.doublets;
        if inners.len() + outers.len() > MAX_DOUBLETS_PER_MIDDLE as usize {
            return Err(Error::TooDense {
                limit: MAX_DOUBLETS_PER_MIDDLE,
            });
        }
        found.middle_hits += 1;
        found.inner_doublets += inners.len() as u64;
        found.outer_doublets += outers.len() as u64;
        if geometry::span_layers(outers.iter()) {
            self.find_best(&m, tag.hit, &plan.cuts);
            found.seeds.append(&mut self.best);
        }
        Ok(())
    }

    #[inline(always)]
    fn find_best(&mut self, m: &Middle, middle: u32, cuts: &Cuts) {
        let Self {
            doublets,
            outer_vectors,
            fits,
            best,
        } = self;
        let Doublets { inners, outers, .. } = doublets;
        outer_vectors.resize(outers.len().div_ceil(LANES), DoubletVector::default());
        for (index, outer) in outers.iter().enumerate() {
            outer_vectors[index / LANES].set(index % LANES, outer);
        }
        for inner in inners.iter() {
            fits.clear();
            for (vector, outers) in outer_vectors.iter().zip(outers.chunks(LANES)) {
                let lanes = passing_lanes(
                    outers.len(),
                    #[inline(always)]
                    |lane| geometry::fit(m, inner, &vector.get(lane), cuts).passes,
                );
                for lane in lanes {
                    let fit = geometry::fit(m, inner, &outers[lane], cuts);
                    if geometry::is_in_region(m, &fit, cuts) {
                        fits.push((outers[lane], fit));
                    }
                }
            }
            if geometry::span_layers(fits.iter().map(|(outer, _)| outer)) {
                keep_confirmed(
                    inner.partner / 2,
                    middle,
                    fits,
                    best,
                    cuts.seeds_per_middle as usize,
                );
            }
        }
    }
}

/// Adds the confirmed triplets of one inner doublet to `best`, which stays sorted and within `limit`.
fn keep_confirmed(
    inner: u32,
    middle: u32,
    fits: &[(Doublet, Fit)],
    best: &mut Vec<Seed>,
    limit: usize,
) {
    for (outer, fit) in fits {
        let seed = Seed {
            inner,
            middle,
            outer: outer.partner / 2,
            quality: fit.quality,
            inverse_pt: fit.inverse_pt,
        };
        let confirms = |(other, its_fit): &(Doublet, Fit)| {
            geometry::agree(fit.inverse_pt, its_fit.inverse_pt)
                && !geometry::on_same_layer(outer, other)
        };
        let rank = best.partition_point(|held| geometry::is_better(held, &seed));
        if rank < limit && fits.iter().any(confirms) {
            best.truncate(limit - 1);
            best.insert(rank, seed);
        }
    }
}
