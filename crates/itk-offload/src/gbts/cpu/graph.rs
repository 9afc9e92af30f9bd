//! Joins the links into a graph, and finds the levels. GPU twin: `kernels/itk/gbts_levels.cu`.

use std::ops::Range;
use std::sync::atomic::{AtomicU8, Ordering::Relaxed};

use rayon::prelude::*;

use super::links::{Link, Links};
use crate::error::Result;
use crate::gbts::CHAIN_TOO_LONG;
use crate::kernels::{GraphCuts, MAX_LEVEL};

pub(super) const LINKS_PER_TASK: usize = 1024;
const TOO_HIGH: u8 = MAX_LEVEL as u8 + 1;

/// What the graph knows of one link.
pub(super) struct Joint {
    next: u32,
    next_length: u16,
    /// The level of its inner edge, or 0 until that is known.
    pub level: AtomicU8,
    /// The level of the head that removed its inner edge, or 0.
    pub inner_removed_by: AtomicU8,
    /// The same for its outer edge, if it stands for that.
    pub outer_removed_by: AtomicU8,
}

impl Joint {
    /// The run of its inner edge, which is empty if that edge has no neighbour.
    pub fn next(&self) -> Range<usize> {
        self.next as usize..self.next as usize + usize::from(self.next_length)
    }
}

#[derive(Default)]
pub(super) struct Graph {
    pub joints: Vec<Joint>,
}

pub(super) struct Heads {
    /// The heads of each level, from 0 on.
    pub heads: Vec<Vec<u32>>,
    /// The number of edges that have a neighbour.
    pub edges: u64,
}

impl Graph {
    pub fn build(&mut self, links: &Links, cuts: &GraphCuts) -> Result<Heads> {
        (links.all.par_iter().with_min_len(LINKS_PER_TASK))
            .map(|link| Self::join(links, link))
            .collect_into_vec(&mut self.joints);
        self.find_levels(links, cuts.min_level as u8)
    }

    fn join(links: &Links, link: &Link) -> Joint {
        let range = links.of_node(link.inner);
        let own = &links.all[range.clone()];
        let at = own.partition_point(|other| other.outer < link.middle);
        let run = own.get(at).filter(|other| other.outer == link.middle);
        Joint {
            next: (range.start + at) as u32,
            next_length: run.map_or(0, |first| first.run_length),
            level: u8::from(run.is_none()).into(),
            inner_removed_by: 0.into(),
            outer_removed_by: 0.into(),
        }
    }

    fn find_levels(&self, links: &Links, min_level: u8) -> Result<Heads> {
        let tasks = links
            .all
            .par_chunks(LINKS_PER_TASK)
            .with_max_len(1)
            .enumerate();
        let tasks = tasks.map(|(task, links)| {
            let (mut heads, mut edges) = (Vec::new(), 0);
            for (index, link) in (task * LINKS_PER_TASK..).zip(links) {
                let level = self.level_above(index..index + usize::from(link.run_length), 0);
                edges += u64::from(link.run_length > 0);
                if level >= min_level {
                    heads.push((level, index as u32));
                }
            }
            (heads, edges)
        });
        let mut all = Heads {
            heads: vec![Vec::new(); usize::from(TOO_HIGH)],
            edges: 0,
        };
        for (heads, edges) in tasks.collect::<Vec<_>>() {
            all.edges += edges;
            for (level, head) in heads {
                let of_level = all.heads.get_mut(usize::from(level));
                of_level.ok_or(CHAIN_TOO_LONG)?.push(head);
            }
        }
        Ok(all)
    }

    /// The level of the edge that has this run of links, found `depth` calls deep.
    fn level_above(&self, run: Range<usize>, depth: u8) -> u8 {
        let mut level = 1;
        for joint in &self.joints[run] {
            let mut below = joint.level.load(Relaxed);
            if below == 0 && depth < TOO_HIGH {
                below = self.level_above(joint.next(), depth + 1);
                joint.level.store(below, Relaxed);
            }
            if below == 0 || below == TOO_HIGH {
                return TOO_HIGH;
            }
            level = level.max(below + 1);
        }
        level
    }
}
