//! The kernels in their order, and the device memory between them.

use std::mem::offset_of;

use bytemuck::Zeroable;
use gpu_core::{Batch, DeviceBuffer, DevicePtr, Launch, PinnedBuffer, Stream};

use super::input::Event;
use super::most_seeds;
use crate::cuda::{CellSort, Unsorted};
use crate::error::{Error, Result};
use crate::gbts::{CHAIN_TOO_LONG, GbtsJob};
use crate::kernels::{
    Candidate, Draft, DraftKey, GraphMemory, GraphRoom, GraphTotals, HIT_BLOCK, InnerEdge,
    ItkAddTriplets, ItkFindLevels, ItkFindLinks, ItkJoinLinks, ItkRemoveClones, ItkWalkHeads,
    ItkWriteSeeds, LINK_BLOCK, LINK_BLOCKS_PER_MULTIPROCESSOR, Link, MAX_LEVEL, MAX_LINKS,
    MAX_STEPS, SeedColumns, SortedHits, WALK_BLOCK, WALK_BLOCKS_PER_MULTIPROCESSOR,
};

const WARP: usize = 32;
/// For the kernels that need few registers and no shared memory.
const HIT_BLOCKS_PER_MULTIPROCESSOR: u32 = 4;

/// How far the kernels go, and where they leave the result.
pub(super) enum Goal<'a> {
    Links(&'a mut PinnedBuffer<GraphTotals>),
    Seeds(SeedColumns),
}

pub(super) struct Pipeline {
    room: GraphRoom,
    sort: CellSort,
    memory: Memory,
}

/// Every buffer only grows, so that events like those before allocate nothing.
struct Memory {
    totals: DeviceBuffer<GraphTotals>,
    node_links: DeviceBuffer<[u32; 2]>,
    owners: DeviceBuffer<u64>,
    spill: DeviceBuffer<InnerEdge>,
    links: DeviceBuffer<Link>,
    heads: DeviceBuffer<u32>,
    candidates: DeviceBuffer<Candidate>,
    candidate_nodes: DeviceBuffer<u32>,
    drafts: DeviceBuffer<Draft>,
    draft_keys: DeviceBuffer<DraftKey>,
}

impl Memory {
    fn grow(&mut self, hits: usize, room: &GraphRoom, stream: &Stream) -> gpu_core::Result<()> {
        self.node_links.grow(hits, stream)?;
        self.owners.grow(hits, stream)?;
        self.spill.grow(room.spill as usize, stream)?;
        self.links.grow(room.links as usize, stream)?;
        let heads = room.levels as usize * room.heads_per_level as usize;
        self.heads.grow(heads, stream)?;
        self.candidates.grow(room.candidates as usize, stream)?;
        (self.candidate_nodes).grow(room.candidate_nodes as usize, stream)?;
        self.drafts.grow(most_seeds(room).0, stream)?;
        self.draft_keys.grow(most_seeds(room).0, stream)
    }
}

/// Makes `room` ample for `needed` if it was too small, and tells whether it was.
fn widen(room: &mut u32, needed: u64) -> bool {
    let is_short = needed > u64::from(*room);
    if is_short {
        *room = u32::try_from(needed + needed / 4).unwrap_or(u32::MAX);
    }
    is_short
}

impl Pipeline {
    pub fn new(stream: &Stream) -> gpu_core::Result<Self> {
        Ok(Self {
            room: GraphRoom::zeroed(),
            sort: CellSort::new(stream)?,
            memory: Memory {
                totals: DeviceBuffer::new(1, stream)?,
                node_links: DeviceBuffer::new(0, stream)?,
                owners: DeviceBuffer::new(0, stream)?,
                spill: DeviceBuffer::new(0, stream)?,
                links: DeviceBuffer::new(0, stream)?,
                heads: DeviceBuffer::new(0, stream)?,
                candidates: DeviceBuffer::new(0, stream)?,
                candidate_nodes: DeviceBuffer::new(0, stream)?,
                drafts: DeviceBuffer::new(0, stream)?,
                draft_keys: DeviceBuffer::new(0, stream)?,
            },
        })
    }

    pub fn room(&self) -> &GraphRoom {
        &self.room
    }

    /// Makes room for what events of this size usually need.
    pub fn expect(&mut self, job: &GbtsJob) {
        let (room, hits) = (&mut self.room, job.hits.len() as u64);
        widen(&mut room.links, 2 * hits);
        widen(&mut room.heads_per_level, hits / 4);
        widen(&mut room.candidates, hits / 8);
        widen(&mut room.candidate_nodes, hits / 2);
    }

    /// Tells whether the run that gave `totals` lacked room, and if so makes room for the next. The
    /// counts of a stage mean nothing unless the stages before it had room.
    pub fn grow_if_short(&mut self, totals: &GraphTotals) -> Result<bool> {
        let room = &mut self.room;
        if totals.too_dense != 0 || totals.links > MAX_LINKS.into() {
            return Err(Error::GraphTooDense);
        }
        let lacks_spill = totals.spill > room.spill;
        if lacks_spill {
            room.spill = totals.spill + totals.spill / 4;
        }
        if widen(&mut room.links, totals.links) | lacks_spill {
            return Ok(true);
        }
        if totals.levels > MAX_LEVEL {
            return Err(CHAIN_TOO_LONG);
        }
        let lacks_levels = totals.levels > room.levels;
        room.levels = room.levels.max(totals.levels);
        let heads = totals.heads.into_iter().max().unwrap_or_default();
        if widen(&mut room.heads_per_level, heads.into()) | lacks_levels {
            return Ok(true);
        }
        if totals.steps > MAX_STEPS.into() {
            return Err(Error::GraphTooDense);
        }
        Ok(
            widen(&mut room.candidates, (totals.candidates as u32).into())
                | widen(&mut room.candidate_nodes, totals.candidates >> 32),
        )
    }

    /// Adds the kernels to `batch`.
    ///
    /// # Safety
    /// The job must have hits, and be the one that `batch` brings to `event`. The goal's columns must
    /// come from `batch`, and hold the most seeds of the present room.
    pub unsafe fn enqueue<'a>(
        &'a mut self,
        batch: &mut Batch<'a>,
        job: &GbtsJob,
        event: &Event,
        goal: Goal<'a>,
    ) -> gpu_core::Result<()> {
        let n = job.hits.len();
        self.memory.grow(n, &self.room, batch.stream())?;
        let (memory, cuts) = (&self.memory, job.cuts());
        let graph = GraphMemory {
            layers: event.graph_layers,
            partners: event.partners,
            node_links: batch.output(&memory.node_links),
            links: batch.output(&memory.links),
            spill: batch.output(&memory.spill),
            heads: batch.output(&memory.heads),
            candidates: batch.output(&memory.candidates),
            candidate_nodes: batch.output(&memory.candidate_nodes),
            owners: batch.output(&memory.owners),
            drafts: batch.output(&memory.drafts),
            draft_keys: batch.output(&memory.draft_keys),
            totals: batch.output(&memory.totals),
            room: self.room,
        };
        batch.fill_range(&memory.totals, 0..1, 0)?;
        batch.fill_range(&memory.node_links, 0..n, 0)?;
        let wide_hits: DevicePtr<u8> = graph.totals.cast();
        let unsorted = Unsorted {
            points: event.points,
            layers: event.layers,
            shapes: event.shapes,
            wide_hits: wide_hits.offset(offset_of!(GraphTotals, wide_hits)).cast(),
            n,
            slices: 1,
        };
        // SAFETY: the pointers are to the job's parts, and the totals are zeroed.
        let hits = unsafe { self.sort.enqueue(batch, &unsorted, &job.grid) }?;
        let shape = striding(batch, n * WARP, LINK_BLOCK, LINK_BLOCKS_PER_MULTIPROCESSOR);
        // SAFETY: the memory has the room that `graph` states, and `node_links` is zeroed.
        unsafe { batch.launch(shape, ItkFindLinks { hits, graph, cuts }) }?;
        match goal {
            Goal::Links(totals) => batch.download(&memory.totals, totals),
            // SAFETY: the links are found, and the caller vouches for the columns.
            Goal::Seeds(out) => unsafe { extract(batch, job, hits, graph, out) },
        }
    }

    /// The hits of each link of the last run, which gave `totals`.
    pub fn read_links(
        &self,
        job: &GbtsJob,
        totals: &GraphTotals,
        stream: &Stream,
    ) -> gpu_core::Result<Vec<[u32; 3]>> {
        let nodes = job.hits.len() - totals.wide_hits as usize;
        let tags = self.sort.tags.read(0..nodes, stream)?;
        let links = self.memory.links.read(0..totals.links as usize, stream)?;
        let hits =
            |link: &Link| [link.inner, link.middle, link.outer].map(|at| tags[at as usize].hit);
        Ok(links.iter().map(hits).collect())
    }
}

/// The grid of a kernel that strides over at most `threads` items: no more than the card can hold.
fn striding(batch: &Batch, threads: usize, block: u32, per_multiprocessor: u32) -> Launch {
    let resident = batch.stream().device().multiprocessors() * per_multiprocessor * block;
    Launch::covering(threads.clamp(1, resident as usize), block)
}

/// Adds the kernels that make seeds of the links.
///
/// # Safety
/// `itk_find_links` must be in the batch with the same `hits` and `graph`, and `out` must hold the
/// most seeds of that room.
unsafe fn extract(
    batch: &mut Batch,
    job: &GbtsJob,
    hits: SortedHits,
    graph: GraphMemory,
    out: SeedColumns,
) -> gpu_core::Result<()> {
    let (room, cuts, n) = (graph.room, job.cuts(), job.hits.len() as u32);
    let plain = |threads| striding(batch, threads, HIT_BLOCK, HIT_BLOCKS_PER_MULTIPROCESSOR);
    let (per_link, per_candidate) = (plain(room.links as usize), plain(room.candidates as usize));
    let per_seed = plain(room.candidates as usize * WARP);
    let heads = room.heads_per_level as usize * WARP;
    let per_head = striding(batch, heads, WALK_BLOCK, WALK_BLOCKS_PER_MULTIPROCESSOR);
    let min_level = cuts.min_level;
    // SAFETY: each kernel follows those that it assumes, and stays within the room.
    unsafe {
        batch.launch(per_link, ItkJoinLinks { graph, n })?;
        batch.launch(per_link, ItkFindLevels { graph, min_level })?;
        for level in (min_level..=room.levels).rev() {
            let walk = ItkWalkHeads {
                hits,
                graph,
                cuts,
                level,
            };
            batch.launch(per_head, walk)?;
        }
        if job.settings.add_triplets {
            batch.launch(per_link, ItkAddTriplets { hits, graph, cuts })?;
        }
        batch.launch(per_candidate, ItkRemoveClones { hits, graph, cuts })?;
        batch.launch(per_seed, ItkWriteSeeds { hits, graph, out })
    }
}
