//! The hits sorted by layer and azimuth.

use std::ops::Range;

use bytemuck::Zeroable;
use gpu_core::math;
use rayon::prelude::*;

use super::lanes::LANES;
use crate::geometry::{self, Position};
use crate::job::Plan;
use crate::kernels::{EventLayer, HitTag, LayerShape, NO_INDEX, SpacePoint};

/// Columns of the sorted hits, padded so that a whole vector can be read from any hit on.
#[derive(Default)]
pub(super) struct Cells {
    /// The azimuth and cell of each hit, before sorting.
    tickets: Vec<(f32, u32)>,
    starts: Vec<u32>,
    pub x: Vec<f32>,
    pub y: Vec<f32>,
    pub z: Vec<f32>,
    pub r: Vec<f32>,
    pub tags: Vec<HitTag>,
}

impl Cells {
    pub fn fill(&mut self, points: &[SpacePoint], plan: &Plan, shapes: &[LayerShape]) {
        let ticket = |point: &SpacePoint| {
            let layer = &plan.layers[point.layer as usize];
            let phi = math::atan2(point.y, point.x);
            let is_left_out = geometry::is_too_wide(point.width, &shapes[layer.shape as usize]);
            (
                phi,
                if is_left_out {
                    NO_INDEX
                } else {
                    geometry::cell_of(phi, layer)
                },
            )
        };
        points
            .par_iter()
            .with_min_len(4096)
            .map(ticket)
            .collect_into_vec(&mut self.tickets);
        let kept = || {
            self.tickets
                .iter()
                .enumerate()
                .filter(|(_, ticket)| ticket.1 != NO_INDEX)
        };

        self.starts.clear();
        self.starts.resize(plan.cells + 1, 0);
        kept().for_each(|(_, &(_, cell))| self.starts[cell as usize] += 1);
        let mut total = 0;
        for start in &mut self.starts {
            total += *start;
            *start = total;
        }

        let len = total as usize;
        for column in [&mut self.x, &mut self.y, &mut self.z, &mut self.r] {
            column.resize(len + LANES, 0.0);
        }
        self.tags.resize(len, HitTag::zeroed());
        // Each cell fills from its end, which leaves `starts` at its start.
        for (hit, &(phi, cell)) in kept() {
            self.starts[cell as usize] -= 1;
            let place = self.starts[cell as usize] as usize;
            let SpacePoint {
                x,
                y,
                z,
                width,
                layer,
            } = points[hit];
            (self.x[place], self.y[place], self.z[place]) = (x, y, z);
            self.r[place] = geometry::radius(x, y);
            let slice = geometry::slice_of(phi, &plan.cuts) as u16;
            self.tags[place] = HitTag {
                hit: hit as u32,
                slice,
                layer: layer as u16,
                phi,
                width,
            };
        }
    }

    #[inline(always)]
    pub fn position(&self, place: usize) -> Position {
        Position {
            x: self.x[place],
            y: self.y[place],
            z: self.z[place],
            r: self.r[place],
        }
    }

    /// The hits of `layer` within `reach` turns of `phi`: two ranges, if they span the seam at ±π.
    #[inline(always)]
    pub fn around(&self, phi: f32, reach: f32, layer: &EventLayer) -> [Range<usize>; 2] {
        let start = |cell: i32| self.starts[layer.first_cell as usize + cell as usize] as usize;
        let cells = layer.cells as i32;
        let low = ((geometry::turns(phi) - reach) * cells as f32).floor() as i32;
        let high = ((geometry::turns(phi) + reach) * cells as f32).floor() as i32 + 1;
        if high - low >= cells {
            [start(0)..start(cells), 0..0]
        } else if low < 0 {
            [start(low + cells)..start(cells), start(0)..start(high)]
        } else if high > cells {
            [start(low)..start(cells), start(0)..start(high - cells)]
        } else {
            [start(low)..start(high), 0..0]
        }
    }
}
