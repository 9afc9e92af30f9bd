//! The hits sorted by layer and azimuth.

use std::ops::Range;

use bytemuck::Zeroable;
use fearless_simd::{Level, dispatch};
use gpu_core::math;
use rayon::prelude::*;

use super::lanes::LANES;
use crate::export::{Columns, ExportedHits, Grid, LayerInUse};
use crate::geometry::{self, DISC_WIDTH_MAX, Position};
use crate::kernels::{EventLayer, HitTag, LayerShape};

const HITS_PER_TASK: usize = 2048;

/// Columns of the sorted hits, padded so that a whole vector can be read from any hit on.
#[derive(Default)]
pub(crate) struct Cells {
    /// The azimuth of each hit, before sorting.
    azimuths: Vec<f32>,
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
fn find_azimuths(x: &[f32], y: &[f32], azimuths: &mut [f32]) {
    for ((&x, &y), phi) in x.iter().zip(y).zip(azimuths) {
        *phi = math::atan2(y, x);
    }
}

/// One layer's share of the sort.
struct LayerSort<'a> {
    hits: &'a LayerInUse,
    layer: &'a EventLayer,
    drops_wide_hits: bool,
    first_place: u32,
    starts: &'a mut [u32],
    order: &'a mut [u32],
}

impl LayerSort<'_> {
    fn run(self, columns: Columns, azimuths: &[f32]) {
        let is_kept = |&hit: &usize| !self.drops_wide_hits || columns.width(hit) <= DISC_WIDTH_MAX;
        let kept = || self.hits.runs.iter().cloned().flatten().filter(is_kept);
        let cell = |hit: usize| geometry::cell_of(azimuths[hit], self.layer);
        self.starts.fill(0);
        kept().for_each(|hit| self.starts[cell(hit)] += 1);
        let mut total = self.first_place;
        for start in &mut *self.starts {
            total += *start;
            *start = total;
        }
        // Each cell fills from its end, which leaves `starts` at its start.
        kept().for_each(|hit| {
            let start = &mut self.starts[cell(hit)];
            *start -= 1;
            self.order[(*start - self.first_place) as usize] = hit as u32;
        });
    }
}

/// Splits `len` items off the front of `rest`.
pub(crate) fn take<'a, T>(rest: &mut &'a mut [T], len: usize) -> &'a mut [T] {
    let (front, back) = std::mem::take(rest).split_at_mut(len);
    *rest = back;
    front
}

fn tasks<T: Send>(column: &mut [T]) -> rayon::slice::ChunksMut<'_, T> {
    column.par_chunks_mut(HITS_PER_TASK)
}

impl Cells {
    pub fn fill(&mut self, hits: &ExportedHits, grid: &Grid, shapes: &[LayerShape], slices: u32) {
        let (points, level) = (hits.columns(), Level::new());
        self.azimuths.resize(hits.len(), 0.0);
        let [x, y] = [points.x, points.y].map(|column| column.par_chunks(HITS_PER_TASK));
        (x, y, tasks(&mut self.azimuths))
            .into_par_iter()
            .for_each(|(x, y, azimuths)| dispatch!(level, _ => find_azimuths(x, y, azimuths)));

        self.starts.resize(grid.cells + 1, 0);
        self.order.resize(hits.len(), 0);
        let (mut starts, mut order, mut places) = (&mut self.starts[..], &mut self.order[..], 0);
        let sorts = hits.layers.iter().zip(&grid.layers).map(|(hits, layer)| {
            let dropped = hits.wide_hits * (1 - shapes[layer.shape as usize].is_barrel);
            let kept = hits.hits - dropped;
            places += kept;
            LayerSort {
                hits,
                layer,
                drops_wide_hits: dropped > 0,
                first_place: places - kept,
                starts: take(&mut starts, layer.cells as usize),
                order: take(&mut order, kept as usize),
            }
        });
        let sorts = Vec::from_iter(sorts).into_par_iter().with_max_len(1);
        sorts.for_each(|sort| sort.run(points, &self.azimuths));
        self.starts[grid.cells] = places;
        self.gather(points, places as usize, slices);
    }

    fn gather(&mut self, points: Columns, len: usize, slices: u32) {
        let columns = [
            &mut self.x,
            &mut self.y,
            &mut self.z,
            &mut self.r,
            &mut self.phi,
            &mut self.width,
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
        (order, tags, x, y, z, r, phi, width)
            .into_par_iter()
            .for_each(|(order, tags, x, y, z, r, phi, width)| {
                for (place, &hit) in order.iter().enumerate() {
                    let index = hit as usize;
                    let (at, azimuth) = (points.position(index), self.azimuths[index]);
                    (x[place], y[place], z[place], r[place]) = (at.x, at.y, at.z, at.r);
                    (phi[place], width[place]) = (azimuth, points.width(index));
                    tags[place] = HitTag {
                        hit,
                        slice: geometry::slice_of(azimuth, slices) as u16,
                        layer: points.layer[index],
                        phi: azimuth,
                        width: width[place],
                    };
                }
            });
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
