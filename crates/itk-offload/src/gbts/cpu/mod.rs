//! Graph-based seeding on the CPU: rayon over nodes, links and heads, SIMD over a node's candidates.

mod edges;
mod extract;
mod graph;
mod links;
mod select;
mod triplets;
mod waves;

use std::ops::Range;
use std::sync::atomic::{AtomicU64, Ordering::Relaxed};

use rayon::prelude::*;

use self::graph::Graph;
use self::links::Links;
use super::GbtsJob;
use crate::cpu::cells::Cells;
use crate::cpu::in_pool;
use crate::error::Result;
use crate::kernels::GraphCuts;
use crate::seeds::{SeedCounters, Seeds};

/// The sorted event.
struct Event<'a> {
    job: &'a GbtsJob,
    cells: &'a Cells,
    cuts: GraphCuts,
}

impl Event<'_> {
    fn hit(&self, node: u32) -> u32 {
        self.cells.tags[node as usize].hit
    }
}

/// What one task found: the best branches of some heads, or the best links of some edges.
#[derive(Default)]
struct Candidates {
    /// Of each, its rank and where its nodes are. A lower rank is better, and no two are equal.
    ranks: Vec<(u64, Range<usize>)>,
    /// From the inside out.
    nodes: Vec<u32>,
}

impl Candidates {
    /// Lists a candidate, and bids for its nodes.
    fn add(&mut self, rank: u64, nodes: impl IntoIterator<Item = u32>, owners: &[AtomicU64]) {
        let first = self.nodes.len();
        self.nodes.extend(nodes);
        self.ranks.push((rank, first..self.nodes.len()));
        for &node in &self.nodes[first..] {
            // Most bids lose, and a load is cheaper than a swap.
            if owners[node as usize].load(Relaxed) > rank {
                owners[node as usize].fetch_min(rank, Relaxed);
            }
        }
    }
}

#[derive(Default)]
pub(crate) struct Workspace {
    cells: Cells,
    links: Links,
    graph: Graph,
    /// The rank of the best candidate that has each node.
    owners: Vec<AtomicU64>,
}

impl Workspace {
    pub fn seeds(&mut self, job: &GbtsJob) -> Result<Seeds> {
        in_pool(|| self.run_stages(job))
    }

    fn run_stages(&mut self, job: &GbtsJob) -> Result<Seeds> {
        let event = find_links(job, &mut self.cells, &mut self.links)?;
        let Self {
            links,
            graph,
            owners,
            ..
        } = self;
        let heads =
            tracing::info_span!("itk.levels").in_scope(|| graph.build(links, &event.cuts))?;
        let span = tracing::info_span!("itk.extract").entered();
        let nodes = (0..event.cells.tags.len())
            .into_par_iter()
            .with_min_len(8192);
        nodes.map(|_| u64::MAX.into()).collect_into_vec(owners);
        let mut candidates = extract::extract(&event, links, graph, &heads.heads, owners)?;
        if job.settings.add_triplets {
            candidates.append(&mut triplets::triplets(&event, links, owners));
        }
        let counters = SeedCounters {
            wide_hits: (job.hits.len() - event.cells.tags.len()) as u64,
            edges: heads.edges,
            links: links.all.len() as u64,
            candidates: candidates.iter().map(|task| task.ranks.len() as u64).sum(),
            ..job.counters()
        };
        drop(span);
        let _span = tracing::info_span!("itk.select").entered();
        Ok(select::select(&event, &candidates, owners, counters))
    }

    /// The hits of each link.
    pub fn links(&mut self, job: &GbtsJob) -> Result<Vec<[u32; 3]>> {
        let event = find_links(job, &mut self.cells, &mut self.links)?;
        let nodes = (self.links.all.iter()).map(|link| [link.inner, link.middle, link.outer]);
        Ok(nodes
            .map(|nodes| nodes.map(|node| event.hit(node)))
            .collect())
    }
}

fn find_links<'a>(job: &'a GbtsJob, cells: &'a mut Cells, links: &mut Links) -> Result<Event<'a>> {
    tracing::info_span!("itk.sort").in_scope(|| cells.fill(&job.hits, &job.grid, &job.shapes, 1));
    let event = Event {
        job,
        cells,
        cuts: job.cuts(),
    };
    tracing::info_span!("itk.links").in_scope(|| links.find(&event))?;
    Ok(event)
}
