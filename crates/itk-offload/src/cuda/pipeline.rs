//! The kernels in their order, and the device memory between them.

use gpu_core::{Batch, DeviceBuffer, DevicePtr, Launch, PinnedBuffer, Result, Scan, Stream};

use super::Event;
use crate::kernels::{
    Doublet, EventLayer, ItkChainSeeds, ItkConfirmSeeds, ItkCountCells, ItkFindSeeds, ItkPackSeeds,
    ItkPlaceHits, SEED_BLOCK, SEED_BLOCKS_PER_MULTIPROCESSOR, Seed, SortedHits, SpacePoint, Totals,
    Triplet,
};

const BLOCK: u32 = 256;

/// Where the kernels find the event and leave the seeds.
#[derive(Clone, Copy)]
pub(super) struct Ends {
    pub points: DevicePtr<SpacePoint>,
    pub layers: DevicePtr<EventLayer>,
    pub seeds: DevicePtr<Seed>,
}

pub(super) struct Pipeline {
    totals: DeviceBuffer<Totals>,
    cell_starts: DeviceBuffer<u32>,
    tickets: DeviceBuffer<[u32; 2]>,
    positions: DeviceBuffer<[f32; 4]>,
    tags: DeviceBuffer<[u32; 2]>,
    spill_doublets: DeviceBuffer<Doublet>,
    spill_triplets: DeviceBuffer<Triplet>,
    slots: DeviceBuffer<Seed>,
    seed_counts: DeviceBuffer<u32>,
    kept_slots: DeviceBuffer<Seed>,
    kept_counts: DeviceBuffer<u32>,
    heads: DeviceBuffer<u32>,
    next: DeviceBuffer<u32>,
    starts: DeviceBuffer<u32>,
    scans: [Scan; 2],
}

impl Pipeline {
    pub fn new(stream: &Stream) -> Result<Self> {
        Ok(Self {
            totals: DeviceBuffer::new(1, stream)?,
            cell_starts: DeviceBuffer::new(0, stream)?,
            tickets: DeviceBuffer::new(0, stream)?,
            positions: DeviceBuffer::new(0, stream)?,
            tags: DeviceBuffer::new(0, stream)?,
            spill_doublets: DeviceBuffer::new(0, stream)?,
            spill_triplets: DeviceBuffer::new(0, stream)?,
            slots: DeviceBuffer::new(0, stream)?,
            seed_counts: DeviceBuffer::new(0, stream)?,
            kept_slots: DeviceBuffer::new(0, stream)?,
            kept_counts: DeviceBuffer::new(0, stream)?,
            heads: DeviceBuffer::new(0, stream)?,
            next: DeviceBuffer::new(0, stream)?,
            starts: DeviceBuffer::new(0, stream)?,
            scans: [Scan::new(stream)?, Scan::new(stream)?],
        })
    }

    /// Tells whether the run that gave `totals` lacked memory, and if so makes room for the next.
    pub fn grow_if_short(&mut self, totals: &Totals, stream: &Stream) -> Result<bool> {
        let needed = totals.spill_needed as usize;
        let is_short = needed > self.spill_doublets.len();
        self.spill_triplets.grow(needed, stream)?;
        self.spill_doublets.grow(needed, stream)?;
        Ok(is_short)
    }

    /// Adds the kernels to `batch`, and the download of their totals.
    ///
    /// # Safety
    /// `ends` must come from `batch`, hold the event's points and layers, and have room for its
    /// most seeds.
    pub unsafe fn enqueue<'a>(
        &'a mut self,
        batch: &mut Batch<'a>,
        event: &Event<'a>,
        ends: Ends,
        host_totals: &'a mut PinnedBuffer<Totals>,
    ) -> Result<()> {
        let (len, cells, cuts) = (event.job.points.len(), event.plan.cells, event.plan.cuts);
        let stream = batch.stream().clone();
        self.cell_starts.grow(cells + 1, &stream)?;
        self.tickets.grow(len, &stream)?;
        self.positions.grow(len, &stream)?;
        self.tags.grow(len, &stream)?;
        self.slots.grow(event.most_seeds(), &stream)?;
        self.seed_counts.grow(len, &stream)?;
        self.starts.grow(len, &stream)?;
        let confirms = event.job.settings.second_confirmation;
        if confirms {
            self.kept_slots.grow(event.most_seeds(), &stream)?;
            self.kept_counts.grow(len, &stream)?;
            self.heads.grow(len, &stream)?;
            self.next.grow(event.most_seeds(), &stream)?;
        }
        let [cell_scan, seed_scan] = &mut self.scans;
        let Ends {
            points,
            layers,
            seeds,
        } = ends;
        let (n, seeds_per_middle, per_hit) = (
            len as u32,
            cuts.seeds_per_middle,
            Launch::covering(len, BLOCK),
        );
        let (shapes, totals) = (batch.input(event.shapes), batch.output(&self.totals));
        let (cell_starts, tickets) = (batch.output(&self.cell_starts), batch.output(&self.tickets));
        let (positions, tags) = (batch.output(&self.positions), batch.output(&self.tags));
        let (mut slots, mut seed_counts) =
            (batch.output(&self.slots), batch.output(&self.seed_counts));
        batch.fill_range(&self.totals, 0..1, 0)?;
        batch.fill_range(&self.cell_starts, 0..cells + 1, 0)?;
        // SAFETY: every buffer was sized above, and the kernels run in the order that they assume.
        unsafe {
            batch.launch(
                per_hit,
                ItkCountCells {
                    points,
                    layers,
                    shapes,
                    cell_counts: cell_starts,
                    tickets,
                    seed_counts,
                    totals,
                    n,
                },
            )?;
            cell_scan.exclusive_sum(batch, &self.cell_starts, cells + 1)?;
            batch.launch(
                per_hit,
                ItkPlaceHits {
                    points,
                    tickets,
                    cell_starts,
                    positions,
                    tags,
                    cuts,
                    n,
                },
            )?;
            let hits = SortedHits {
                points,
                layers,
                shapes,
                cell_starts,
                positions,
                tags,
                n_layers: event.plan.layers.len() as u32,
                n_cells: cells as u32,
            };
            let find = ItkFindSeeds {
                hits,
                cuts,
                spill_doublets: batch.output(&self.spill_doublets),
                spill_triplets: batch.output(&self.spill_triplets),
                spill_capacity: self.spill_doublets.len() as u32,
                slots,
                seed_counts,
                totals,
            };
            let blocks = stream.device().multiprocessors() * SEED_BLOCKS_PER_MULTIPROCESSOR;
            batch.launch(Launch::blocks(blocks as usize, SEED_BLOCK), find)?;
            let mut counts = &self.seed_counts;
            if confirms {
                let (heads, next) = (batch.output(&self.heads), batch.output(&self.next));
                let (kept_slots, kept_counts) = (
                    batch.output(&self.kept_slots),
                    batch.output(&self.kept_counts),
                );
                batch.fill_range(&self.heads, 0..len, 0xff)?;
                batch.launch(
                    per_hit,
                    ItkChainSeeds {
                        slots,
                        seed_counts,
                        heads,
                        next,
                        seeds_per_middle,
                        n,
                    },
                )?;
                batch.launch(
                    per_hit,
                    ItkConfirmSeeds {
                        points,
                        layers,
                        shapes,
                        slots,
                        seed_counts,
                        heads,
                        next,
                        kept_slots,
                        kept_counts,
                        seeds_per_middle,
                        n,
                    },
                )?;
                (slots, seed_counts, counts) = (kept_slots, kept_counts, &self.kept_counts);
            }
            batch.copy_range(counts, 0..len, &self.starts, 0)?;
            seed_scan.exclusive_sum(batch, &self.starts, len)?;
            let seed_starts = batch.input(&self.starts);
            batch.launch(
                per_hit,
                ItkPackSeeds {
                    slots,
                    seed_counts,
                    seed_starts,
                    seeds,
                    totals,
                    seeds_per_middle,
                    n,
                },
            )?;
        }
        batch.download(&self.totals, host_totals)
    }
}
