//! Graph-based seeding on the CPU: rayon over nodes, links and heads, SIMD over a node's candidates.

mod edges;
mod extract;
mod graph;
mod links;
mod select;
mod triplets;

use std::sync::atomic::AtomicU64;

use self::graph::Graph;
use self::links::Links;
use super::GbtsJob;
use crate::cpu::cells::Cells;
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

/// The best branch of a head, or the best link of an edge.
struct Candidate {
    /// Lower is better, and no two are equal.
    rank: u64,
    /// From the inside out.
    nodes: Vec<u32>,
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
        let event = find_links(job, &mut self.cells, &mut self.links)?;
        let Self {
            links,
            graph,
            owners,
            ..
        } = self;
        let heads =
            tracing::info_span!("itk.levels").in_scope(|| graph.build(links, &event.cuts))?;
        let _span = tracing::info_span!("itk.extract").entered();
        owners.clear();
        owners.resize_with(event.cells.tags.len(), || u64::MAX.into());
        let mut candidates = extract::extract(&event, links, graph, &heads.heads, owners)?;
        if job.settings.add_triplets {
            candidates.append(&mut triplets::triplets(&event, links, owners));
        }
        let counters = SeedCounters {
            wide_hits: (job.hits.points.len() - event.cells.tags.len()) as u64,
            edges: heads.edges,
            links: links.all.len() as u64,
            candidates: candidates.len() as u64,
            ..job.counters()
        };
        Ok(select::select(&event, candidates, owners, counters))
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
    tracing::info_span!("itk.sort")
        .in_scope(|| cells.fill(&job.hits.points, &job.grid, &job.shapes, 1));
    let event = Event {
        job,
        cells,
        cuts: job.cuts(),
    };
    tracing::info_span!("itk.links").in_scope(|| links.find(&event))?;
    Ok(event)
}
