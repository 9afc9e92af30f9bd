//! The counting sort by layer and azimuth, with which both seeders begin.

use gpu_core::{Batch, DeviceBuffer, DevicePtr, Launch, Result, Scan, Stream};

use crate::export::Grid;
use crate::kernels::{
    EventLayer, HIT_BLOCK, HitTag, ItkCountCells, ItkPlaceHits, LayerShape, Points, SortedHits,
};

/// An event on the device.
pub(crate) struct Unsorted {
    pub points: Points,
    pub layers: DevicePtr<EventLayer>,
    pub shapes: DevicePtr<LayerShape>,
    /// Counts the hits that are left out.
    pub wide_hits: DevicePtr<u32>,
    pub n: usize,
    pub slices: u32,
}

pub(crate) struct CellSort {
    scan: Scan,
    cell_starts: DeviceBuffer<u32>,
    tickets: DeviceBuffer<[u32; 2]>,
    positions: DeviceBuffer<[f32; 4]>,
    pub tags: DeviceBuffer<HitTag>,
}

impl CellSort {
    pub fn new(stream: &Stream) -> Result<Self> {
        Ok(Self {
            scan: Scan::new(stream)?,
            cell_starts: DeviceBuffer::new(0, stream)?,
            tickets: DeviceBuffer::new(0, stream)?,
            positions: DeviceBuffer::new(0, stream)?,
            tags: DeviceBuffer::new(0, stream)?,
        })
    }

    /// Adds the sort to `batch`.
    ///
    /// # Safety
    /// The pointers must come from `batch`, and hold `n` points, the layers of their `grid` and the
    /// shapes that those name.
    pub unsafe fn enqueue<'a>(
        &'a mut self,
        batch: &mut Batch<'a>,
        event: &Unsorted,
        grid: &Grid,
    ) -> Result<SortedHits> {
        let Unsorted {
            points,
            layers,
            shapes,
            wide_hits,
            n,
            slices,
        } = *event;
        self.cell_starts.grow(grid.cells + 1, batch.stream())?;
        self.tickets.grow(n, batch.stream())?;
        self.positions.grow(n, batch.stream())?;
        self.tags.grow(n, batch.stream())?;
        let (cell_starts, tickets) = (batch.output(&self.cell_starts), batch.output(&self.tickets));
        let (positions, tags) = (batch.output(&self.positions), batch.output(&self.tags));
        let (per_hit, n) = (Launch::covering(n, HIT_BLOCK), n as u32);
        batch.fill_range(&self.cell_starts, 0..grid.cells + 1, 0)?;
        let count = ItkCountCells {
            points,
            layers,
            shapes,
            cell_counts: cell_starts,
            tickets,
            wide_hits,
            n,
        };
        // SAFETY: the counts are zeroed, and the grid puts every hit in one of its cells.
        unsafe { batch.launch(per_hit, count) }?;
        (self.scan).exclusive_sum(batch, &self.cell_starts, grid.cells + 1)?;
        let place = ItkPlaceHits {
            points,
            tickets,
            cell_starts,
            positions,
            tags,
            slices,
            n,
        };
        // SAFETY: the summed counts of these same hits give each a place below `n`.
        unsafe { batch.launch(per_hit, place) }?;
        Ok(SortedHits {
            layers,
            shapes,
            cell_starts,
            positions,
            tags,
            n_layers: grid.layers.len() as u32,
            n_cells: grid.cells as u32,
        })
    }
}
