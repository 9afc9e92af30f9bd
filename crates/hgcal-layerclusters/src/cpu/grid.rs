//! One layer's hits, sorted into cells that cover the whole plane.
//!
//! Cell (column, line) lives in slot `column + line * stride`, modulo the number of slots. So the
//! table's size follows the number of hits rather than their extent, and cells side by side are
//! one range of points. Distant cells that share a slot fail the distance test. Lines are
//! stacked along v; if v is periodic, lines a period apart live in the same slots.

use std::ops::Range;

use crate::rules::{CELL_MARGIN, Plane, line_step};

/// Points that share a vector, and so a list of candidates.
pub(super) const LANES: usize = 8;
/// Makes cell numbers positive, so that truncation rounds down.
const CELL_BIAS: f64 = (1u64 << 40) as f64;

/// Points in the order of their slots. The columns repeat the last point to fill a whole vector.
pub(super) struct Grid {
    pub len: usize,
    pub plane: Plane,
    /// How many others a point shares its slot with, on average.
    pub crowding: usize,
    pub u: Vec<f32>,
    pub v: Vec<f32>,
    pub energy: Vec<f32>,
    pub row: Vec<i32>,
    slot: Vec<u32>,
    /// The first point of each slot, then `len`.
    starts: Vec<u32>,
    stride: usize,
    /// The lines in a period, or the largest integer.
    n_lines: usize,
}

impl Grid {
    pub fn new(
        [u, v]: [&[f32]; 2],
        energy: &[f32],
        rows: impl Iterator<Item = usize>,
        plane: Plane,
    ) -> Self {
        let mut entries: Vec<(u32, u32)> = rows.map(|row| (row as u32, 0)).collect();
        let len = entries.len();
        let n_slots = (2 * len).next_power_of_two();
        let n_lines = plane.n_lines().map(|n_lines| n_lines.min(n_slots as u32));
        let stride = line_step(n_slots as u64, n_lines) as usize;
        let scale = 1.0 / (f64::from(plane.cell_size) * CELL_MARGIN);
        let line_scale = n_lines.map_or(scale, |n| f64::from(n) / f64::from(plane.period.length));
        let cell = |coordinate: f32, scale: f64| {
            (f64::from(coordinate) * scale + CELL_BIAS) as i64 as usize
        };

        let (mut starts, mut n_pairs) = (vec![0u32; n_slots + 1], 0);
        for (row, slot) in &mut entries {
            let (column, line) = (
                cell(u[*row as usize], scale),
                cell(v[*row as usize], line_scale),
            );
            *slot = (line.wrapping_mul(stride).wrapping_add(column) & (n_slots - 1)) as u32;
            n_pairs += starts[*slot as usize] as usize;
            starts[*slot as usize] += 1;
        }
        let mut end = 0;
        for start in &mut starts {
            end += *start;
            *start = end;
        }

        let padded = len.next_multiple_of(LANES);
        let (mut row, mut slot) = (vec![0; padded], vec![0; padded]);
        for &(entry_row, entry_slot) in &entries {
            let point = &mut starts[entry_slot as usize];
            *point -= 1;
            (row[*point as usize], slot[*point as usize]) = (entry_row as i32, entry_slot);
        }
        for point in len..padded {
            (row[point], slot[point]) = (row[len - 1], slot[len - 1]);
        }
        let [u, v, energy] =
            [u, v, energy].map(|column| row.iter().map(|&row| column[row as usize]).collect());
        Self {
            len,
            plane,
            crowding: 2 * n_pairs / len.max(1),
            u,
            v,
            energy,
            row,
            slot,
            starts,
            stride,
            n_lines: n_lines.map_or(usize::MAX, |n_lines| n_lines as usize),
        }
    }

    /// The same points in cells of another size. The columns are those that made this grid.
    pub fn with_cells(&self, axes: [&[f32]; 2], energy: &[f32], cell_size: f32) -> Self {
        let rows = self.row[..self.len].iter().map(|&row| row as usize);
        Self::new(
            axes,
            energy,
            rows,
            Plane {
                cell_size,
                ..self.plane
            },
        )
    }

    /// Lists ranges that hold every point within `cells` cells of any of the `LANES` points from
    /// `first`. With `cells` = 1 no point is listed twice. Returns whether that is all points.
    #[inline(always)]
    pub fn candidates(&self, first: usize, cells: usize, ranges: &mut Vec<Range<usize>>) -> bool {
        let n_slots = self.starts.len() - 1;
        let (low, high) = (
            self.slot[first] as usize,
            self.slot[first + LANES - 1] as usize,
        );
        let (mut lines, mut width) = (self.n_lines.min(2 * cells + 1), high - low + 2 * cells + 1);
        if width >= self.stride {
            // The lines' ranges touch, so they are one.
            (lines, width) = (1, width + 2 * cells * self.stride);
        }
        ranges.clear();
        if lines * width >= n_slots {
            ranges.push(0..self.len);
            return true;
        }
        let corner = low.wrapping_sub(cells * (self.stride + 1));
        for line in 0..lines {
            let begin = corner.wrapping_add(line * self.stride) & (n_slots - 1);
            let end = begin + width;
            ranges.push(self.starts[begin] as usize..self.starts[end.min(n_slots)] as usize);
            if end > n_slots {
                ranges.push(0..self.starts[end - n_slots] as usize);
            }
        }
        false
    }
}
