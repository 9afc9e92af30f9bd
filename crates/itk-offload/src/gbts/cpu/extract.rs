//! The best branch of each head. GPU twin: `itk_walk_heads` in `kernels/itk/gbts_extract.cu`.

use std::ops::Range;
use std::sync::atomic::{AtomicU64, Ordering::Relaxed};

use rayon::prelude::*;

use super::graph::Graph;
use super::links::{Link, Links};
use super::{Candidate, Event};
use crate::error::{Error, Result};
use crate::gbts::cuts::{self, REMOVAL_TAU};
use crate::gbts::filter::Filter;
use crate::kernels::{FEW_STEPS, MAX_STEPS, MAX_STEPS_PER_HEAD};

const HEADS_PER_TASK: usize = 32;

/// Takes the heads by falling level. Those of one level see the same graph.
pub(super) fn extract(
    event: &Event,
    links: &Links,
    graph: &Graph,
    heads: &[Vec<u32>],
    owners: &[AtomicU64],
) -> Result<Vec<Candidate>> {
    let all_steps = AtomicU64::new(0);
    let mut candidates = Vec::new();
    for (level, heads) in heads.iter().enumerate().rev() {
        let tasks = heads.par_chunks(HEADS_PER_TASK).map(|heads| {
            let mut walk = Walk {
                event,
                links,
                graph,
                level: level as u8,
                path: Vec::new(),
                best: Vec::new(),
                best_score: 0.0,
                steps: 0,
            };
            let mut found = Vec::new();
            for &head in heads {
                found.extend(walk.candidate(head as usize));
                let steps = u64::from(walk.steps);
                if walk.steps > MAX_STEPS_PER_HEAD
                    || walk.steps > FEW_STEPS
                        && all_steps.fetch_add(steps, Relaxed) + steps > MAX_STEPS.into()
                {
                    return Err(Error::GraphTooDense);
                }
            }
            found.iter().for_each(|candidate| candidate.bid(owners));
            Ok(found)
        });
        candidates.extend(tasks.collect::<Result<Vec<_>>>()?.into_iter().flatten());
    }
    Ok(candidates)
}

impl Candidate {
    pub(super) fn bid(&self, owners: &[AtomicU64]) {
        for &node in &self.nodes {
            owners[node as usize].fetch_min(self.rank, Relaxed);
        }
    }
}

/// The filter after the outer edge of `link`.
pub(super) fn start_filter(event: &Event, link: &Link) -> Option<Filter> {
    let [middle, outer] = [link.middle, link.outer].map(|node| event.cells.position(node as usize));
    Filter::new(outer, link.barrels & 4 != 0, middle).with(
        middle,
        link.barrels & 2 != 0,
        &event.cuts,
    )
}

/// A depth-first search below one head after another.
struct Walk<'a> {
    event: &'a Event<'a>,
    links: &'a Links,
    graph: &'a Graph,
    level: u8,
    /// The links of the branch in hand, from the head on.
    path: Vec<usize>,
    best: Vec<usize>,
    best_score: f32,
    steps: u32,
}

impl Walk<'_> {
    fn candidate(&mut self, head: usize) -> Option<Candidate> {
        let (event, top) = (self.event, &self.links.all[head]);
        (self.best_score, self.steps) = (0.0, 0);
        self.best.clear();
        if self.graph.joints[head].outer_removed_by.load(Relaxed) > self.level {
            return None;
        }
        self.descend(
            &start_filter(event, top)?,
            head..head + usize::from(top.run_length),
        );
        if self.best.is_empty() {
            return None;
        }
        let [middle, outer] = [top.middle, top.outer].map(|at| event.cells.position(at as usize));
        if cuts::is_beyond(REMOVAL_TAU, middle, outer) {
            self.best
                .iter()
                .for_each(|&link| self.remove_inner_edge(link));
        }
        let inner_nodes = self
            .best
            .iter()
            .rev()
            .map(|&link| self.links.all[link].inner);
        let nodes: Vec<u32> = inner_nodes.chain([top.middle, top.outer]).collect();
        let (outer_hit, inner_hit) = (event.hit(top.outer), event.hit(top.middle));
        Some(Candidate {
            rank: cuts::rank_of(self.best_score, nodes.len(), outer_hit, inner_hit),
            nodes,
        })
    }

    fn descend(&mut self, filter: &Filter, run: Range<usize>) {
        let wanted = self.level - 1 - self.path.len() as u8;
        let mut is_complete = true;
        for index in run {
            let (link, joint) = (&self.links.all[index], &self.graph.joints[index]);
            // What the heads of this level remove meanwhile does not count.
            if joint.level.load(Relaxed) != wanted
                || joint.inner_removed_by.load(Relaxed) > self.level
            {
                continue;
            }
            is_complete = false;
            self.steps += 1;
            if self.steps > MAX_STEPS_PER_HEAD {
                return;
            }
            let node = self.event.cells.position(link.inner as usize);
            if let Some(filter) = filter.with(node, link.barrels & 1 != 0, &self.event.cuts) {
                self.path.push(index);
                self.descend(&filter, joint.next());
                self.path.pop();
            }
        }
        if is_complete {
            self.offer(filter.score);
        }
    }

    /// Ties go to the lower hits, from the outside in.
    fn offer(&mut self, score: f32) {
        let hit = |&link: &usize| self.event.hit(self.links.all[link].inner);
        let is_better = score > self.best_score
            || score == self.best_score && self.path.iter().map(hit).lt(self.best.iter().map(hit));
        if is_better && self.path.len() + 1 >= self.event.cuts.min_level as usize {
            self.best_score = score;
            self.best.clone_from(&self.path);
        }
    }

    /// Marks it in its own run, and in every link that leads to it. No lower head can reach the
    /// head's own edge, which therefore needs no mark.
    fn remove_inner_edge(&self, index: usize) {
        let (link, joints) = (&self.links.all[index], &self.graph.joints);
        if let Some(first) = joints[index].next().next() {
            joints[first].outer_removed_by.store(self.level, Relaxed);
        }
        for other in self.links.of_node(link.middle) {
            if self.links.all[other].inner == link.inner {
                joints[other].inner_removed_by.store(self.level, Relaxed);
            }
        }
    }
}
