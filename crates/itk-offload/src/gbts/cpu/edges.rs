//! The edges of one node, a vector of candidates at a time. GPU twin: `span_of` and `LinkSearch::scan`
//! in `kernels/itk/gbts_links.cu`, and `Step` in `gbts_cuts.cuh`, bit for bit.

use std::f32::consts::{PI, TAU};
use std::ops::Range;

use bytemuck::cast_slice_mut;
use fearless_simd::prelude::*;
use fearless_simd::{f32x16, mask32x16, u32x16};

use super::Event;
use crate::cpu::lanes::{LANES, vector};
use crate::error::{Error, Result};
use crate::kernels::{
    FAR_RADIUS, GraphCuts, MAX_EDGES_PER_NODE, PARTNER_IS_BARREL, PARTNER_IS_OUTER, Partner,
};

const TAU_MAX: f32 = 36.0;
const DR_MIN: f32 = 2.0;

#[inline(always)]
pub(super) fn load<S: Simd>(simd: S, column: &[f32], first: usize) -> f32x16<S> {
    f32x16::simd_from(simd, *vector(column, first))
}

/// `first` and the 15 numbers after it.
#[inline(always)]
pub(super) fn counting_from<S: Simd>(simd: S, first: usize) -> u32x16<S> {
    u32x16::simd_from(simd, [0, 1, 2, 3, 4, 5, 6, 7, 8, 9, 10, 11, 12, 13, 14, 15]) + first as u32
}

/// Stores the lanes that pass side by side from `first` on, and anything in the rest of a vector's room.
#[inline(always)]
pub(super) fn store_passing<S: Simd>(
    values: u32x16<S>,
    passes: mask32x16<S>,
    column: &mut [u32],
    first: usize,
) {
    let room = &mut column[first..first + LANES];
    if size_of::<S::u32s>() == size_of::<u32x16<S>>() {
        return values.compress(passes).store_slice(room);
    }
    // Joining narrower registers would take shuffles and a branch.
    let ((low, high), (low_passes, high_passes)) =
        (values.split(), values.simd.split_mask32x16(passes));
    let n_low = (low_passes.to_bitmask() as u8).count_ones() as usize;
    low.compress(low_passes).store_slice(&mut room[..LANES / 2]);
    (high.compress(high_passes)).store_slice(&mut room[n_low..][..LANES / 2]);
}

/// The edges on one side of a node, as columns with room for a further vector.
#[derive(Default)]
pub(super) struct Side {
    pub len: usize,
    /// Eight times the other node, plus the flags of its layer.
    ends: Vec<u32>,
    /// Δz and Δφ until the side is finished.
    pub exp_eta: Vec<f32>,
    pub bend: Vec<f32>,
    dr: Vec<f32>,
}

impl Side {
    /// The other node of an edge, and the flags of its layer.
    #[inline(always)]
    pub fn end(&self, edge: usize) -> (u32, u32) {
        (self.ends[edge] / 8, self.ends[edge] % 8)
    }

    #[cold]
    fn grow(&mut self) {
        let room = 2 * (self.len + LANES);
        self.ends.resize(room, 0);
        for column in [&mut self.exp_eta, &mut self.bend, &mut self.dr] {
            column.resize(room, 0.0);
        }
    }

    #[inline(always)]
    fn push<S: Simd>(&mut self, passes: mask32x16<S>, ends: u32x16<S>, step: &Steps<S>) {
        if self.len + LANES > self.ends.len() {
            self.grow();
        }
        let first = self.len;
        store_passing(ends, passes, &mut self.ends, first);
        store_passing(
            step.dz.bitcast(),
            passes,
            cast_slice_mut(&mut self.exp_eta),
            first,
        );
        store_passing(
            step.dphi.bitcast(),
            passes,
            cast_slice_mut(&mut self.bend),
            first,
        );
        store_passing(
            step.dr.bitcast(),
            passes,
            cast_slice_mut(&mut self.dr),
            first,
        );
        self.len += passes.to_bitmask().count_ones() as usize;
    }

    /// Works out e^−η as `cuts::exp_minus_eta` does, and Δφ/Δr. The lanes past the end match nothing.
    #[inline(always)]
    fn finish<S: Simd>(&mut self, simd: S) {
        if self.len + LANES > self.ends.len() {
            self.grow();
        }
        for first in (0..self.len).step_by(LANES) {
            let (dr, dz) = (
                load(simd, &self.dr, first),
                load(simd, &self.exp_eta, first),
            );
            let (sum, is_forward) = ((dr * dr + dz * dz).sqrt() + dz.abs(), dz.simd_gt(0.0));
            let exp_eta = is_forward.select(dr, sum) / is_forward.select(sum, dr);
            let is_edge = counting_from(simd, first).simd_lt(self.len as u32);
            let bend = load(simd, &self.bend, first) / dr;
            let bend = is_edge.select(bend, f32x16::splat(simd, f32::INFINITY));
            exp_eta.store_slice(&mut self.exp_eta[first..first + LANES]);
            bend.store_slice(&mut self.bend[first..first + LANES]);
        }
    }
}

/// The steps from inner to outer nodes.
struct Steps<S: Simd> {
    dphi: f32x16<S>,
    dr: f32x16<S>,
    dz: f32x16<S>,
    /// Where the line is at r = 0, times Δr.
    z0: f32x16<S>,
}

impl<S: Simd> Steps<S> {
    /// Nodes are φ, r and z.
    #[inline(always)]
    fn new([phi, r, z]: [f32x16<S>; 3], outer: [f32x16<S>; 3]) -> Self {
        let (dphi, dr, dz) = (outer[0] - phi, outer[1] - r, outer[2] - z);
        let wrapped = dphi - f32x16::splat(dphi.simd, TAU).copysign(dphi);
        Self {
            dphi: dphi.abs().simd_gt(PI).select(wrapped, dphi),
            dr,
            dz,
            z0: z * dr - r * dz,
        }
    }

    /// Both sides of each cut are multiplied by Δr, which spares a division.
    #[inline(always)]
    fn are_edges(&self, cuts: &GraphCuts) -> mask32x16<S> {
        let Self { dphi, dr, dz, z0 } = *self;
        let far = z0 + dz * FAR_RADIUS;
        let is_central = dz.abs().simd_lt(dr * 4.0);
        let reach = is_central.select(dr * cuts.bend_central, dr * cuts.bend_forward);
        dr.simd_ge(DR_MIN)
            & dz.abs().simd_le(dr * TAU_MAX)
            & dphi.abs().simd_le(reach)
            & z0.simd_ge(dr * cuts.z_min)
            & z0.simd_le(dr * cuts.z_max)
            & far.simd_ge(dr * cuts.far_min)
            & far.simd_le(dr * cuts.far_max)
    }

    /// The bounds are those of `geometry::tau_bounds`.
    #[inline(always)]
    fn suit_widths(&self, width: f32x16<S>) -> mask32x16<S> {
        let excess = width - 0.2;
        let most = f32x16::splat(width.simd, 0.15) / (width + 0.2) + 1.6 + excess * 6.1;
        self.dz.abs().simd_ge(excess * 6.7 * self.dr) & self.dz.abs().simd_le(most * self.dr)
    }
}

/// The node in hand.
pub(super) struct Middle {
    pub place: usize,
    pub in_barrel: bool,
    phi: f32,
    pub r: f32,
    z: f32,
    /// The least and greatest τ of lines from the luminous region, with a margin for rounding.
    slopes: (f32, f32),
}

impl Middle {
    /// How far in azimuth, in turns, a partner's nodes may be: the slopes bound Δr, and that Δφ.
    #[inline(always)]
    fn reach(&self, partner: &Partner, cuts: &GraphCuts) -> Option<f32> {
        let (Self { r, z, slopes, .. }, layer) = (self, &partner.layer);
        let (least, most, near, far) = if partner.flags & PARTNER_IS_OUTER != 0 {
            (slopes.0, slopes.1, layer.r_min - r, layer.r_max - r)
        } else {
            (-slopes.1, -slopes.0, r - layer.r_max, r - layer.r_min)
        };
        let (to_top, to_bottom) = ((partner.z_max - z) / least, (partner.z_min - z) / most);
        let pick = std::hint::select_unpredictable;
        let far = pick((least > 0.0) & (to_top < far), to_top, far);
        let far = pick((most < 0.0) & (to_bottom < far), to_bottom, far) * 1.001;
        let near = pick((least < 0.0) & (to_top > near), to_top, near);
        let near = pick((most > 0.0) & (to_bottom > near), to_bottom, near);
        let is_central = (-least < 4.0) & (most < 4.0);
        let bend = pick(is_central, cuts.bend_central, cuts.bend_forward);
        ((far >= near) & (far >= 1.0)).then(|| (far * bend * (1.0 / TAU) + 1.0e-5).min(0.5))
    }

    /// Adds the edges to the nodes at `places`, which are of a partner with these flags.
    #[inline(always)]
    fn scan<S: Simd>(
        &self,
        simd: S,
        event: &Event,
        flags: u32,
        places: Range<usize>,
        side: &mut Side,
    ) {
        let Event { cells, cuts, .. } = event;
        let splat = |value| f32x16::splat(simd, value);
        let own = [splat(self.phi), splat(self.r), splat(self.z)];
        for first in places.clone().step_by(LANES) {
            let others = [
                load(simd, &cells.phi, first),
                load(simd, &cells.r, first),
                load(simd, &cells.z, first),
            ];
            let steps = if flags & PARTNER_IS_OUTER != 0 {
                Steps::new(own, others)
            } else {
                Steps::new(others, own)
            };
            let nodes = counting_from(simd, first);
            let mut passes = steps.are_edges(cuts) & nodes.simd_lt(places.end as u32);
            if cuts.has_widths != 0 {
                if self.in_barrel {
                    passes &= steps.suit_widths(splat(cells.width[self.place]));
                }
                if flags & PARTNER_IS_BARREL != 0 {
                    passes &= steps.suit_widths(load(simd, &cells.width, first));
                }
            }
            side.push(passes, (nodes << 3) + flags, &steps);
        }
    }
}

#[derive(Default)]
pub(super) struct Edges {
    pub inners: Side,
    pub outers: Side,
    /// Where on each partner to look, and its flags.
    spans: Vec<(Range<usize>, u32)>,
}

impl Edges {
    /// Returns the node if it has edges on both sides.
    #[inline(always)]
    pub fn find<S: Simd>(
        &mut self,
        simd: S,
        event: &Event,
        place: usize,
    ) -> Result<Option<Middle>> {
        let Event { job, cells, cuts } = event;
        let layer = &job.layers[usize::from(cells.tags[place].layer)];
        if layer.partners == 0 {
            return Ok(None);
        }
        let (phi, r, z) = (cells.phi[place], cells.r[place], cells.z[place]);
        let middle = Middle {
            place,
            in_barrel: layer.is_barrel != 0,
            phi,
            r,
            z,
            slopes: ((z - cuts.z_max - 1.0) / r, (z - cuts.z_min + 1.0) / r),
        };
        self.spans.clear();
        for partner in &job.partners[layer.first_partner as usize..][..layer.partners as usize] {
            if let Some(reach) = middle.reach(partner, cuts) {
                let [first, second] = cells.around(phi, reach, &partner.layer);
                self.spans.push((first, partner.flags));
                if !second.is_empty() {
                    self.spans.push((second, partner.flags));
                }
            }
        }
        (self.inners.len, self.outers.len) = (0, 0);
        for (places, flags) in &self.spans {
            let side = match flags & PARTNER_IS_OUTER {
                0 => &mut self.inners,
                _ if self.inners.len == 0 => break,
                _ => &mut self.outers,
            };
            middle.scan(simd, event, *flags, places.clone(), side);
        }
        if self.inners.len + self.outers.len > MAX_EDGES_PER_NODE as usize {
            return Err(Error::GraphTooDense);
        }
        if self.outers.len == 0 {
            return Ok(None);
        }
        self.inners.finish(simd);
        self.outers.finish(simd);
        Ok(Some(middle))
    }
}
