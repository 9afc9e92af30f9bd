//! From sorted hits to links. GPU twin: `kernels/itk/gbts_links.cu`.

use std::ops::Range;
use std::sync::atomic::{AtomicUsize, Ordering::Relaxed};

use fearless_simd::prelude::*;
use fearless_simd::{Level, dispatch};
use rayon::prelude::*;

use super::Event;
use super::edges::{Edges, Middle, counting_from, load, store_passing};
use crate::cpu::cells::take;
use crate::cpu::lanes::LANES;
use crate::error::{Error, Result};
use crate::estimate::Circle;
use crate::gbts::cuts::{self, ALL_BARRELS, GAP_ALLOWANCE};
use crate::kernels::{GraphCuts, MAX_LINKS, PARTNER_IS_BARREL};

const NODES_PER_TASK: usize = 128;

/// Two edges that share a node and could be one track. A node's links are in the order of their
/// outer nodes, so those of one outer edge are a run, and the run's first link stands for that edge.
#[derive(Clone, Copy, Default)]
pub(super) struct Link {
    pub inner: u32,
    pub middle: u32,
    pub outer: u32,
    /// The length of the run that it starts, or 0.
    pub run_length: u16,
    /// Bits 0, 1 and 2: whether the inner, the middle and the outer node are in barrels.
    pub barrels: u8,
}

#[derive(Default)]
pub(super) struct Links {
    /// In the order of their middle nodes.
    pub all: Vec<Link>,
    /// The first link of each node, and their number.
    ranges: Vec<[u32; 2]>,
    tasks: Vec<Vec<Link>>,
}

impl Links {
    pub fn of_node(&self, node: u32) -> Range<usize> {
        let [first, count] = self.ranges[node as usize];
        first as usize..(first + count) as usize
    }

    pub fn find(&mut self, event: &Event) -> Result<()> {
        let nodes = event.cells.tags.len();
        self.ranges.resize(nodes, [0; 2]);
        self.tasks
            .resize_with(nodes.div_ceil(NODES_PER_TASK), Vec::new);
        let (level, total) = (Level::new(), AtomicUsize::new(0));
        let tasks = (self.tasks.par_iter_mut()).zip(self.ranges.par_chunks_mut(NODES_PER_TASK));
        tasks.enumerate().with_max_len(2).try_for_each_init(
            Searcher::default,
            |searcher, (task, (links, ranges))| {
                let first = task * NODES_PER_TASK;
                dispatch!(level, simd => searcher.search(simd, event, first, ranges, links, &total))
            },
        )?;

        self.all.resize(total.into_inner(), Link::default());
        let (mut rest, mut start) = (self.all.as_mut_slice(), 0);
        let places = self.tasks.iter().map(|links| {
            start += links.len();
            (start - links.len(), take(&mut rest, links.len()))
        });
        let places: Vec<_> = places.collect();
        let tasks = (self.tasks.par_iter()).zip(self.ranges.par_chunks_mut(NODES_PER_TASK));
        (tasks.zip(places).with_min_len(16)).for_each(|((links, ranges), (start, place))| {
            place.copy_from_slice(links);
            ranges.iter_mut().for_each(|range| range[0] += start as u32);
        });
        Ok(())
    }
}

/// One thread's scratch space.
#[derive(Default)]
struct Searcher {
    edges: Edges,
    /// The edges that may be linked: the outer one's index in the high half, the inner one's in the low.
    pairs: Vec<u32>,
}

impl Searcher {
    /// Replaces `links` by those of the nodes from `first` on, and notes where each node's are.
    #[inline(always)]
    fn search<S: Simd>(
        &mut self,
        simd: S,
        event: &Event,
        first: usize,
        ranges: &mut [[u32; 2]],
        links: &mut Vec<Link>,
        total: &AtomicUsize,
    ) -> Result<()> {
        links.clear();
        for (place, range) in (first..).zip(ranges) {
            let start = links.len();
            if let Some(middle) = self.edges.find(simd, event, place)? {
                let pairs = self.find_pairs(simd, &middle, &event.cuts);
                self.link(event, &middle, pairs, links);
            }
            *range = [start as u32, (links.len() - start) as u32];
            if links.len() > MAX_LINKS as usize / NODES_PER_TASK
                && links.len() + total.load(Relaxed) > MAX_LINKS as usize
            {
                return Err(Error::GraphTooDense);
            }
        }
        if total.fetch_add(links.len(), Relaxed) + links.len() > MAX_LINKS as usize {
            return Err(Error::GraphTooDense);
        }
        Ok(())
    }

    /// Lists the pairs that pass the widest cuts, and returns their number. Few do, and at random, so
    /// it takes no branch on them.
    #[inline(always)]
    fn find_pairs<S: Simd>(&mut self, simd: S, middle: &Middle, cuts: &GraphCuts) -> usize {
        let Edges { inners, outers, .. } = &self.edges;
        let tolerance = cuts::bend_tolerance(middle.r, cuts);
        let widest = cuts.tau_ratio_max + GAP_ALLOWANCE;
        let mut count = 0;
        for outer in 0..outers.len {
            if count + inners.len + LANES > self.pairs.len() {
                self.pairs.resize(2 * (count + inners.len + LANES), 0);
            }
            let (exp_eta, bend) = (outers.exp_eta[outer], outers.bend[outer]);
            for first in (0..inners.len).step_by(LANES) {
                let exp_etas = load(simd, &inners.exp_eta, first);
                let passes = (load(simd, &inners.bend, first) - bend)
                    .abs()
                    .simd_le(tolerance)
                    & (exp_etas - exp_eta).abs().simd_le(exp_etas * widest);
                let pairs = counting_from(simd, outer << 16 | first);
                store_passing(pairs, passes, &mut self.pairs, count);
                count += passes.to_bitmask().count_ones() as usize;
            }
        }
        count
    }

    #[inline(always)]
    fn link(&self, event: &Event, middle: &Middle, pairs: usize, links: &mut Vec<Link>) {
        let (Edges { inners, outers, .. }, cuts) = (&self.edges, &event.cuts);
        let mut run = links.len();
        for &pair in &self.pairs[..pairs] {
            let (inner_edge, outer_edge) = (pair as usize & 0xffff, pair as usize >> 16);
            let (inner, inner_flags) = inners.end(inner_edge);
            let (outer, outer_flags) = outers.end(outer_edge);
            let exp_eta = inners.exp_eta[inner_edge];
            let kink = (outers.exp_eta[outer_edge] - exp_eta).abs();
            let barrels = (inner_flags & PARTNER_IS_BARREL) as u8
                + 2 * u8::from(middle.in_barrel)
                + 4 * (outer_flags & PARTNER_IS_BARREL) as u8;
            if !cuts::is_straight(
                kink,
                exp_eta,
                (inner_flags, middle.in_barrel, outer_flags),
                cuts,
            ) {
                continue;
            }
            if barrels == ALL_BARRELS {
                let at = |place| event.cells.position(place);
                let circle =
                    Circle::through([at(inner as usize), at(middle.place), at(outer as usize)]);
                if !cuts::fits_barrels(&circle, kink, exp_eta, cuts) {
                    continue;
                }
            }
            links.push(Link {
                inner,
                middle: middle.place as u32,
                outer,
                run_length: 0,
                barrels,
            });
            if links[run].outer != outer {
                run = links.len() - 1;
            }
            links[run].run_length += 1;
        }
    }
}
