//! The doublets of one middle hit. GPU twin: `kernels/itk/doublets.cuh`.

use std::ops::Range;

use super::SortedHits;
use super::cells::Cells;
use super::lanes::{LANES, passing_lanes, vector};
use crate::geometry::{self, Middle, Position, Window};
use crate::kernels::{Cuts, Doublet};

#[derive(Default)]
pub(super) struct Doublets {
    /// Where on each layer to look.
    arcs: Vec<(Window, Range<usize>)>,
    pub inners: Vec<Doublet>,
    pub outers: Vec<Doublet>,
}

impl Doublets {
    /// Finds the doublets of `m`, unless it lacks inner or outer ones: it then returns `false`.
    #[inline(always)]
    pub fn find(&mut self, m: &Middle, hits: &SortedHits) -> bool {
        let SortedHits {
            cells,
            plan,
            shapes,
            ..
        } = *hits;
        self.arcs.clear();
        self.inners.clear();
        self.outers.clear();
        let (mut inward, mut outward) = (0, 0);
        for (index, layer) in plan.grid.layers.iter().enumerate() {
            if index != m.layer as usize
                && let Some(window) =
                    geometry::window(m, layer, &shapes[layer.shape as usize], &plan.cuts)
            {
                for places in cells.around(m.phi, window.reach, layer) {
                    if !places.is_empty() {
                        inward += places.len() * usize::from(window.reaches_inward);
                        outward += places.len() * usize::from(window.reaches_outward);
                        self.arcs.push((window, places));
                    }
                }
            }
        }
        // Most hits have no doublet on one side, so the side with fewer candidates goes first.
        let inward_first = inward < outward;
        for early in [true, false] {
            for index in 0..self.arcs.len() {
                let (window, places) = self.arcs[index].clone();
                let is_early = if inward_first {
                    window.reaches_inward
                } else {
                    window.reaches_outward
                };
                if is_early == early {
                    self.sift(m, &window, cells, places, &plan.cuts);
                }
            }
            if (if inward_first {
                &self.inners
            } else {
                &self.outers
            })
            .is_empty()
            {
                return false;
            }
        }
        !self.inners.is_empty() && !self.outers.is_empty()
    }

    #[inline(always)]
    fn sift(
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
                    geometry::is_compatible(m, s, window, cuts)
                },
            );
            for lane in lanes {
                let (s, tag) = (cells.position(first + lane), &cells.tags[first + lane]);
                if geometry::is_near_enough(m, s, tag.slice.into(), cuts) {
                    let side = if s.r > m.at.r {
                        &mut self.outers
                    } else {
                        &mut self.inners
                    };
                    side.push(geometry::doublet(m, s, tag.hit, window.in_barrel));
                }
            }
        }
    }
}
