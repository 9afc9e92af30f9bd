//! The kernels in their order, and the device memory between them.

use std::mem::offset_of;

use gpu_core::{Batch, DeviceBuffer, DevicePtr, Launch, PinnedBuffer, Result, Stream};

use super::{CellSort, Event, Unsorted};
use crate::kernels::{
    Doublet, EventLayer, HIT_BLOCK, ItkChainSeeds, ItkConfirmSeeds, ItkFindSeeds, ItkPackSeeds,
    LayerShape, Points, SEED_BLOCK, SEED_BLOCKS_PER_MULTIPROCESSOR, Seed, SortedHits, Spill,
    Totals, Triplet, TripletRecord,
};

const WARP: usize = 32;

/// Where the kernels find the event and leave the seeds.
#[derive(Clone, Copy)]
pub(super) struct Ends {
    pub points: Points,
    pub layers: DevicePtr<EventLayer>,
    pub seeds: DevicePtr<TripletRecord>,
}

pub(super) struct Pipeline {
    sort: CellSort,
    memory: Memory,
}

/// Every buffer only grows, so that events like those before allocate nothing.
struct Memory {
    totals: DeviceBuffer<Totals>,
    spill_doublets: DeviceBuffer<Doublet>,
    spill_triplets: DeviceBuffer<Triplet>,
    found: Slots,
    confirmed: Slots,
    heads: DeviceBuffer<u32>,
    next: DeviceBuffer<u32>,
    pack_state: DeviceBuffer<u64>,
}

/// Room for the most seeds of each hit, and how many it has.
struct Slots {
    seeds: DeviceBuffer<Seed>,
    counts: DeviceBuffer<u32>,
}

impl Slots {
    fn new(stream: &Stream) -> Result<Self> {
        Ok(Self {
            seeds: DeviceBuffer::new(0, stream)?,
            counts: DeviceBuffer::new(0, stream)?,
        })
    }

    fn grow(&mut self, event: &Event, stream: &Stream) -> Result<()> {
        self.seeds.grow(event.most_seeds(), stream)?;
        self.counts.grow(event.hits(), stream)
    }
}

impl Pipeline {
    pub fn new(stream: &Stream) -> Result<Self> {
        let memory = Memory {
            totals: DeviceBuffer::new(1, stream)?,
            spill_doublets: DeviceBuffer::new(0, stream)?,
            spill_triplets: DeviceBuffer::new(0, stream)?,
            found: Slots::new(stream)?,
            confirmed: Slots::new(stream)?,
            heads: DeviceBuffer::new(0, stream)?,
            next: DeviceBuffer::new(0, stream)?,
            pack_state: DeviceBuffer::new(0, stream)?,
        };
        Ok(Self {
            sort: CellSort::new(stream)?,
            memory,
        })
    }

    /// Tells whether the run that gave `totals` lacked memory, and if so makes room for the next.
    pub fn grow_if_short(&mut self, totals: &Totals, stream: &Stream) -> Result<bool> {
        let needed = totals.spill_needed as usize;
        let is_short = needed > self.memory.spill_doublets.len();
        if is_short {
            // The doublets' length is the capacity, so they grow last in case of a failure.
            self.memory
                .spill_triplets
                .grow(needed + needed / 2, stream)?;
            self.memory
                .spill_doublets
                .grow(needed + needed / 2, stream)?;
        }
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
        totals: &'a mut PinnedBuffer<Totals>,
    ) -> Result<()> {
        self.memory.grow(event, batch.stream())?;
        let memory = &self.memory;
        let mut stages = Stages {
            shapes: batch.input(event.shapes),
            totals: batch.output(&memory.totals),
            memory,
            batch,
            event,
            ends,
        };
        let hits = stages.sort(&mut self.sort)?;
        let mut slots = stages.find_seeds(hits)?;
        if event.job.settings.second_confirmation {
            slots = stages.confirm(slots)?;
        }
        stages.pack(slots)?;
        batch.download(&memory.totals, totals)
    }
}

impl Memory {
    fn grow(&mut self, event: &Event, stream: &Stream) -> Result<()> {
        self.found.grow(event, stream)?;
        if event.job.settings.second_confirmation {
            self.confirmed.grow(event, stream)?;
            self.heads.grow(event.hits(), stream)?;
            self.next.grow(event.most_seeds(), stream)?;
        }
        self.pack_state.grow(pack_state_len(event), stream)
    }
}

fn pack_state_len(event: &Event) -> usize {
    1 + event.hits().div_ceil(HIT_BLOCK as usize)
}

/// One event's launches. It exists only where `memory` and `ends` are sized for that event.
struct Stages<'a, 'b> {
    memory: &'a Memory,
    batch: &'b mut Batch<'a>,
    event: &'b Event<'a>,
    ends: Ends,
    shapes: DevicePtr<LayerShape>,
    totals: DevicePtr<Totals>,
}

impl<'a> Stages<'a, '_> {
    fn per_hit(&self) -> Launch {
        Launch::covering(self.event.hits(), HIT_BLOCK)
    }

    fn sort(&mut self, sort: &'a mut CellSort) -> Result<SortedHits> {
        let (event, totals) = (self.event, self.totals.cast::<u8>());
        self.batch.fill_range(&self.memory.totals, 0..1, 0)?;
        let unsorted = Unsorted {
            points: self.ends.points,
            layers: self.ends.layers,
            shapes: self.shapes,
            wide_hits: totals.offset(offset_of!(Totals, wide_hits)).cast(),
            n: event.hits(),
            slices: event.plan.cuts.slices,
        };
        // SAFETY: the ends hold this event, and the shapes are those that it was planned with.
        unsafe { sort.enqueue(self.batch, &unsorted, &event.plan.grid) }
    }

    fn find_seeds(&mut self, hits: SortedHits) -> Result<&'a Slots> {
        let Self {
            memory,
            event,
            totals,
            ..
        } = *self;
        (self.batch).fill_range(&memory.found.counts, 0..event.hits(), 0)?;
        let find = ItkFindSeeds {
            hits,
            cuts: event.plan.cuts,
            spill: Spill {
                doublets: self.batch.output(&memory.spill_doublets),
                triplets: self.batch.output(&memory.spill_triplets),
                capacity: memory.spill_doublets.len() as u64,
            },
            slots: self.batch.output(&memory.found.seeds),
            seed_counts: self.batch.output(&memory.found.counts),
            totals,
        };
        let resident = self.batch.stream().device().multiprocessors()
            * SEED_BLOCKS_PER_MULTIPROCESSOR
            * SEED_BLOCK;
        let shape = Launch::covering((event.hits() * WARP).min(resident as usize), SEED_BLOCK);
        // SAFETY: the counts are zeroed, and the settings' check bounds the seeds per hit.
        unsafe { self.batch.launch(shape, find) }.map(|()| &memory.found)
    }

    fn confirm(&mut self, found: &'a Slots) -> Result<&'a Slots> {
        let Self {
            memory,
            event,
            shapes,
            ends: Ends { points, layers, .. },
            ..
        } = *self;
        let (n, seeds_per_middle) = (event.hits() as u32, event.plan.cuts.seeds_per_middle);
        let (slots, seed_counts) = (
            self.batch.input(&found.seeds),
            self.batch.input(&found.counts),
        );
        let (heads, next) = (
            self.batch.output(&memory.heads),
            self.batch.output(&memory.next),
        );
        self.batch
            .fill_range(&memory.heads, 0..event.hits(), 0xff)?;
        let chain = ItkChainSeeds {
            slots,
            seed_counts,
            heads,
            next,
            seeds_per_middle,
            n,
        };
        // SAFETY: the heads are NO_INDEX, and a used slot names hits below `n`.
        unsafe { self.batch.launch(self.per_hit(), chain) }?;
        let confirm = ItkConfirmSeeds {
            points,
            layers,
            shapes,
            slots,
            seed_counts,
            heads,
            next,
            kept_slots: self.batch.output(&memory.confirmed.seeds),
            kept_counts: self.batch.output(&memory.confirmed.counts),
            seeds_per_middle,
            n,
        };
        // SAFETY: the chains are complete, and name only used slots.
        unsafe { self.batch.launch(self.per_hit(), confirm) }.map(|()| &memory.confirmed)
    }

    fn pack(&mut self, slots: &'a Slots) -> Result<()> {
        let Self {
            memory,
            event,
            totals,
            ends,
            ..
        } = *self;
        self.batch
            .fill_range(&memory.pack_state, 0..pack_state_len(event), 0)?;
        let pack = ItkPackSeeds {
            points: ends.points,
            pt_per_diameter: event.plan.cuts.pt_per_diameter,
            slots: self.batch.input(&slots.seeds),
            seed_counts: self.batch.input(&slots.counts),
            scan_state: self.batch.output(&memory.pack_state),
            seeds: ends.seeds,
            totals,
            seeds_per_middle: event.plan.cuts.seeds_per_middle,
            n: event.hits() as u32,
        };
        // SAFETY: the state is zeroed, and there is room for every slot to be used.
        unsafe { self.batch.launch(self.per_hit(), pack) }
    }
}
