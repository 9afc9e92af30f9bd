//! The hits sorted by layer and azimuth.

use std::ops::Range;

use bytemuck::Zeroable;
use fearless_simd::{Level, dispatch};
use gpu_core::math;
use rayon::prelude::*;

use super::lanes::LANES;
use crate::export::Grid;
use crate::geometry::{self, Position};
use crate::kernels::{EventLayer, HitTag, LayerShape, SpacePoint};

const HITS_PER_TASK: usize = 2048;

/// Columns of the sorted hits, padded so that a whole vector can be read from any hit on.
#[derive(Default)]
pub(crate) struct Cells {
    /// The azimuth and the cell of each hit, before sorting. Hits that are left out get a last cell.
    azimuths: Vec<f32>,
    tickets: Vec<u32>,
    /// The hit at each place.
    order: Vec<u32>,
    starts: Vec<u32>,
    pub x: Vec<f32>,
    pub y: Vec<f32>,
    pub z: Vec<f32>,
    pub r: Vec<f32>,
    pub phi: Vec<f32>,
    pub width: Vec<f32>,
    pub tags: Vec<HitTag>,
}

#[inline(always)]
fn find_azimuths(points: &[SpacePoint], azimuths: &mut [f32]) {
    for (point, phi) in points.iter().zip(azimuths) {
        *phi = math::atan2(point.y, point.x);
    }
}

fn tasks<T: Send>(column: &mut [T]) -> rayon::slice::ChunksMut<'_, T> {
    column.par_chunks_mut(HITS_PER_TASK)
}

impl Cells {
    pub fn fill(&mut self, points: &[SpacePoint], grid: &Grid, shapes: &[LayerShape], slices: u32) {
        self.find_cells(points, grid, shapes);
        self.starts.clear();
        self.starts.resize(grid.cells + 1, 0);
        for &cell in &self.tickets {
            self.starts[cell as usize] += 1;
        }
        let mut total = 0;
        for start in &mut self.starts {
            total += *start;
            *start = total;
        }
        self.order.resize(points.len(), 0);
        // Each cell fills from its end, which leaves `starts` at its start.
        for (hit, &cell) in (0..).zip(&self.tickets) {
            self.starts[cell as usize] -= 1;
            self.order[self.starts[cell as usize] as usize] = hit;
        }
        self.gather(points, self.starts[grid.cells] as usize, slices);
    }

    fn find_cells(&mut self, points: &[SpacePoint], grid: &Grid, shapes: &[LayerShape]) {
        self.azimuths.resize(points.len(), 0.0);
        self.tickets.resize(points.len(), 0);
        let level = Level::new();
        let columns = (tasks(&mut self.azimuths), tasks(&mut self.tickets));
        (points.par_chunks(HITS_PER_TASK).zip(columns)).for_each(
            |(points, (azimuths, tickets))| {
                dispatch!(level, _ => find_azimuths(points, azimuths));
                for ((point, &phi), ticket) in points.iter().zip(&*azimuths).zip(tickets) {
                    let layer = &grid.layers[point.layer as usize];
                    *ticket = if geometry::is_too_wide(point.width, &shapes[layer.shape as usize]) {
                        grid.cells as u32
                    } else {
                        geometry::cell_of(phi, layer)
                    };
                }
            },
        );
    }

    fn gather(&mut self, points: &[SpacePoint], len: usize, slices: u32) {
        let columns = [
            &mut self.x,
            &mut self.y,
            &mut self.z,
            &mut self.r,
            &mut self.phi, &mut self.width,
        ];
        let [x, y, z, r, phi, width] = columns.map(|column| {
            column.resize(len + LANES, 0.0);
            tasks(column)
        });
        self.tags.resize(len, HitTag::zeroed());
        let (order, tags) = (
            self.order[..len].par_chunks(HITS_PER_TASK),
            tasks(&mut self.tags),
        );
        (order, tags, x, y, z, r, phi, width).into_par_iter().for_each(
            |(order, tags, x, y, z, r, phi, width)| {
                for (place, &hit) in order.iter().enumerate() {
                    let (point, azimuth) = (&points[hit as usize], self.azimuths[hit as usize]);
                    let at = Position::of(point);
                    (x[place], y[place], z[place], r[place]) = (at.x, at.y, at.z, at.r);
                    (phi[place], width[place]) = (azimuth, point.width);
                    tags[place] = HitTag {
                        hit,
                        slice: geometry::slice_of(azimuth, slices) as u16,
                        layer: point.layer as u16,
                        phi: azimuth,
                        width: point.width,
                    };
                }
            },
        );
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

    /// The hits of `layer` within `reach` turns of `phi`, ascending: two ranges if they span ±π.
    #[inline(always)]
    pub fn around(&self, phi: f32, reach: f32, layer: &EventLayer) -> [Range<usize>; 2] {
        let start = |cell: i32| self.starts[layer.first_cell as usize + cell as usize] as usize;
        let cells = layer.cells as i32;
        let low = ((geometry::turns(phi) - reach) * cells as f32).floor() as i32;
        let high = ((geometry::turns(phi) + reach) * cells as f32).floor() as i32 + 1;
        if high - low >= cells {
            [start(0)..start(cells), 0..0]
        } else if low < 0 {
            [start(0)..start(high), start(low + cells)..start(cells)]
        } else if high > cells {
            [start(0)..start(high - cells), start(low)..start(cells)]
        } else {
            [start(low)..start(high), 0..0]
        }
    }
}
