//! The best branch of each head. GPU twin: `itk_walk_heads` in `kernels/itk/gbts_extract.cu`.

use std::ops::Range;
use std::sync::atomic::{AtomicU64, Ordering::Relaxed};

use super::graph::Graph;
use super::links::{Link, Links};
use super::waves::in_waves;
use super::{Candidates, Event};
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
) -> Result<Vec<Candidates>> {
    let all_steps = AtomicU64::new(0);
    let waves = (heads.iter().enumerate().rev()).map(|(level, heads)| {
        heads
            .chunks(HEADS_PER_TASK)
            .map(move |heads| (level, heads))
    });
    in_waves(waves, |&(level, heads)| {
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
        let mut found = Candidates::default();
        for &head in heads {
            walk.search(head as usize);
            if !walk.best.is_empty() {
                walk.take(head as usize, &mut found, owners);
            }
            let steps = u64::from(walk.steps);
            if walk.steps > MAX_STEPS_PER_HEAD
                || walk.steps > FEW_STEPS
                    && all_steps.fetch_add(steps, Relaxed) + steps > MAX_STEPS.into()
            {
                return Err(Error::GraphTooDense);
            }
        }
        Ok(found)
    })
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
    /// Leaves the head's best branch in `best`, which is empty if there is none.
    fn search(&mut self, head: usize) {
        let top = &self.links.all[head];
        (self.best_score, self.steps) = (0.0, 0);
        self.best.clear();
        if self.graph.joints[head].outer_removed_by.load(Relaxed) <= self.level
            && let Some(filter) = start_filter(self.event, top)
        {
            self.descend(&filter, head..head + usize::from(top.run_length));
        }
    }

    /// Makes a candidate of the best branch, and removes its edges if the head is a forward one.
    fn take(&self, head: usize, found: &mut Candidates, owners: &[AtomicU64]) {
        let (event, top) = (self.event, &self.links.all[head]);
        let [middle, outer] = [top.middle, top.outer].map(|at| event.cells.position(at as usize));
        if cuts::is_beyond(REMOVAL_TAU, middle, outer) {
            self.best
                .iter()
                .for_each(|&link| self.remove_inner_edge(link));
        }
        let hits = [top.outer, top.middle].map(|node| event.hit(node));
        let rank = cuts::rank_of(self.best_score, self.best.len() + 2, hits, &event.cuts);
        let inner_nodes = self
            .best
            .iter()
            .rev()
            .map(|&link| self.links.all[link].inner);
        found.add(rank, inner_nodes.chain([top.middle, top.outer]), owners);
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
