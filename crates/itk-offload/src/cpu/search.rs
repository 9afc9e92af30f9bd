//! From one middle hit to its best triplets.

use std::ops::Range;

use super::LANES;
use super::cells::Cells;
use crate::error::{Error, Result};
use crate::geometry::{self, Middle, Position, Window};
use crate::job::Plan;
use crate::kernels::{
    Cuts, Doublet, LayerShape, MAX_DOUBLETS_PER_MIDDLE, Seed, SpacePoint, Triplet,
};

/// The sorted event.
pub(super) struct SortedHits<'a> {
    pub points: &'a [SpacePoint],
    pub cells: &'a Cells,
    pub plan: &'a Plan,
    pub shapes: &'a [LayerShape],
}

/// One task's scratch space and results.
#[derive(Default)]
pub(super) struct Searcher {
    inners: Vec<Doublet>,
    outers: Vec<Doublet>,
    outer_vectors: Vec<DoubletVector>,
    triplets: Vec<Triplet>,
    best: Vec<Seed>,
    pub seeds: Vec<Seed>,
    pub middle_hits: u32,
    pub inner_doublets: u64,
    pub outer_doublets: u64,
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

/// The lanes below `len` that pass `test`, which is run on all lanes as one vector.
#[inline(always)]
fn passing_lanes(len: usize, test: impl Fn(usize) -> bool) -> impl Iterator<Item = usize> {
    let mut flags = [0; LANES];
    for (lane, flag) in flags.iter_mut().enumerate() {
        *flag = u32::from(test(lane)) << lane;
    }
    let mut mask = flags.iter().fold(0, |mask, flag| mask | flag) & ((1 << len.min(LANES)) - 1);
    std::iter::from_fn(move || {
        let lane = (mask != 0).then_some(mask.trailing_zeros() as usize);
        mask &= mask.wrapping_sub(1);
        lane
    })
}

#[inline(always)]
fn vector<T>(column: &[T], first: usize) -> &[T; LANES] {
    column[first..]
        .first_chunk()
        .expect("columns are padded by one vector")
}

impl Searcher {
    /// Replaces the results by those of the sorted hits at `places`.
    #[inline(always)]
    pub fn search(&mut self, hits: &SortedHits, places: Range<usize>) -> Result<()> {
        self.seeds.clear();
        (self.middle_hits, self.inner_doublets, self.outer_doublets) = (0, 0, 0);
        for place in places {
            self.seeds_of(hits, place)?;
        }
        Ok(())
    }

    #[inline(always)]
    fn seeds_of(&mut self, hits: &SortedHits, place: usize) -> Result<()> {
        let SortedHits {
            cells,
            plan,
            shapes,
            ..
        } = *hits;
        let hit = cells.hit[place];
        let point = &hits.points[hit as usize];
        let own_shape = &shapes[plan.layers[point.layer as usize].shape as usize];
        if own_shape.is_middle == 0 {
            return Ok(());
        }
        let m = Middle {
            at: cells.position(place),
            phi: cells.phi(hit),
            width: point.width,
            slice: cells.slice[place],
            is_barrel: own_shape.is_barrel != 0,
        };

        self.inners.clear();
        self.outers.clear();
        for (index, layer) in plan.layers.iter().enumerate() {
            if index != point.layer as usize
                && let Some(window) =
                    geometry::window(&m, layer, &shapes[layer.shape as usize], &plan.cuts)
            {
                for places in cells.around(m.phi, window.reach, layer) {
                    self.find_doublets(&m, &window, cells, places, &plan.cuts);
                }
            }
        }
        if self.inners.is_empty() || self.outers.is_empty() {
            return Ok(());
        }
        self.middle_hits += 1;
        self.inner_doublets += self.inners.len() as u64;
        self.outer_doublets += self.outers.len() as u64;
        if self.outers.len() < 2 {
            return Ok(());
        }
        if self.inners.len() + self.outers.len() > MAX_DOUBLETS_PER_MIDDLE as usize {
            return Err(Error::TooDense {
                limit: MAX_DOUBLETS_PER_MIDDLE,
            });
        }
        self.find_triplets(&m, hit, &plan.cuts);
        Ok(())
    }

    #[inline(always)]
    fn find_doublets(
        &mut self,
        m: &Middle,
        window: &Window,
        cells: &Cells,
        places: Range<usize>,
        cuts: &Cuts,
    ) {
        for first in places.clone().step_by(LANES) {
            let (x, y) = (vector(&cells.x, first), vector(&cells.y, first));
            let (z, r) = (vector(&cells.z, first), vector(&cells.r, first));
            let slice = vector(&cells.slice, first);
            let lanes = passing_lanes(
                places.end - first,
                #[inline(always)]
                |lane| {
                    let s = Position {
                        x: x[lane],
                        y: y[lane],
                        z: z[lane],
                        r: r[lane],
                    };
                    geometry::is_compatible(m, s, slice[lane], window, cuts)
                },
            );
            for lane in lanes {
                let s = cells.position(first + lane);
                if geometry::is_short_enough(s.r - m.at.r, s.z - m.at.z) {
                    let side = if s.r > m.at.r {
                        &mut self.outers
                    } else {
                        &mut self.inners
                    };
                    side.push(geometry::doublet(
                        m,
                        s,
                        cells.hit[first + lane],
                        window.in_barrel,
                    ));
                }
            }
        }
    }

    #[inline(always)]
    fn find_triplets(&mut self, m: &Middle, middle: u32, cuts: &Cuts) {
        let Self {
            inners,
            outers,
            outer_vectors,
            triplets,
            best,
            ..
        } = self;
        outer_vectors.resize(outers.len().div_ceil(LANES), DoubletVector::default());
        for (index, outer) in outers.iter().enumerate() {
            outer_vectors[index / LANES].set(index % LANES, outer);
        }
        let limit = cuts.seeds_per_middle as usize;
        for inner in inners.iter() {
            triplets.clear();
            for (first, vector) in (0..).step_by(LANES).zip(outer_vectors.iter()) {
                let lanes = passing_lanes(
                    outers.len() - first,
                    #[inline(always)]
                    |lane| geometry::fit(m, inner, &vector.get(lane), cuts).passes,
                );
                for lane in lanes {
                    let fit = geometry::fit(m, inner, &outers[first + lane], cuts);
                    if geometry::is_in_region(m, &fit, cuts) {
                        let outer_doublet = (first + lane) as u32;
                        triplets.push(Triplet {
                            inverse_pt: fit.inverse_pt,
                            quality: fit.quality,
                            outer_doublet,
                        });
                    }
                }
            }
            for &Triplet {
                inverse_pt,
                quality,
                outer_doublet,
            } in triplets.iter()
            {
                let outer = &outers[outer_doublet as usize];
                let seed = Seed {
                    inner: inner.partner / 2,
                    middle,
                    outer: outer.partner / 2,
                    quality,
                    inverse_pt,
                };
                let confirms = |rival: &Triplet| {
                    geometry::agree(inverse_pt, rival.inverse_pt)
                        && !geometry::on_same_layer(outer, &outers[rival.outer_doublet as usize])
                };
                let rank = best.partition_point(|held| geometry::is_better(held, &seed));
                if rank < limit && triplets.iter().any(confirms) {
                    best.truncate(limit - 1);
                    best.insert(rank, seed);
                }
            }
        }
        self.seeds.append(best);
    }
}
