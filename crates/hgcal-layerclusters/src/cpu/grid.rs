//! One layer's hits, sorted into square cells that cover the whole plane.
//!
//! Cell (column, line) lives in slot `column + line * stride`, modulo the number of slots. So the
//! table's size follows the number of hits rather than their extent, and cells side by side are
//! one range of points. Distant cells that share a slot fail the distance test.

use std::ops::Range;

use crate::Hits;

/// Points that share a vector, and so a list of candidates.
pub(super) const LANES: usize = 8;
/// Lines per turn of the table. The golden fraction keeps later turns from lining up.
const LINES_PER_TURN: f64 = 16.618_034;
/// Cells are this much wider than asked, which outweighs all rounding in distances and cells.
const CELL_MARGIN: f64 = 1.001;
/// Makes cell numbers positive, so that truncation rounds down.
const CELL_BIAS: f64 = (1u64 << 40) as f64;

/// Points in the order of their slots. The columns repeat the last point to fill a whole vector.
pub(super) struct Grid {
    pub len: usize,
    pub x: Vec<f32>,
    pub y: Vec<f32>,
    pub energy: Vec<f32>,
    pub row: Vec<i32>,
    slot: Vec<u32>,
    /// The first point of each slot, then `len`.
    starts: Vec<u32>,
    stride: usize,
}

impl Grid {
    pub fn new(hits: &Hits, rows: impl Iterator<Item = usize>, cell_size: f32) -> Self {
        let mut entries: Vec<(u32, u32)> = rows.map(|row| (row as u32, 0)).collect();
        let len = entries.len();
        let n_slots = (2 * len).next_power_of_two();
        let stride = (n_slots as f64 / LINES_PER_TURN) as usize | 1;
        let scale = 1.0 / (f64::from(cell_size) * CELL_MARGIN);
        let cell = |coordinate: f32| (f64::from(coordinate) * scale + CELL_BIAS) as i64 as usize;

        let mut starts = vec![0u32; n_slots + 1];
        for (row, slot) in &mut entries {
            let (column, line) = (cell(hits.x[*row as usize]), cell(hits.y[*row as usize]));
            *slot = (line.wrapping_mul(stride).wrapping_add(column) & (n_slots - 1)) as u32;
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
        let [x, y, energy] = [hits.x, hits.y, hits.energy]
            .map(|column| row.iter().map(|&row| column[row as usize]).collect());
        Self {
            len,
            x,
            y,
            energy,
            row,
            slot,
            starts,
            stride,
        }
    }

    /// Lists ranges that hold every point within `cells` cells of any of the `LANES` points from
    /// `first`. With `cells` = 1 no point is listed twice.
    #[inline(always)]
    pub fn candidates(&self, first: usize, cells: usize, ranges: &mut Vec<Range<usize>>) {
        let n_slots = self.starts.len() - 1;
        let (low, high) = (
            self.slot[first] as usize,
            self.slot[first + LANES - 1] as usize,
        );
        let (mut lines, mut width) = (2 * cells + 1, high - low + 2 * cells + 1);
        if width >= self.stride {
            // The lines' ranges touch, so they are one.
            (lines, width) = (1, (width + 2 * cells * self.stride).min(n_slots));
        }
        let corner = low.wrapping_sub(cells * (self.stride + 1));
        ranges.clear();
        for line in 0..lines {
            let begin = corner.wrapping_add(line * self.stride) & (n_slots - 1);
            let end = begin + width;
            ranges.push(self.starts[begin] as usize..self.starts[end.min(n_slots)] as usize);
            if end > n_slots {
                ranges.push(0..self.starts[end - n_slots] as usize);
            }
        }
    }
}
