//! From candidates to seeds. GPU twin: `kernels/itk/gbts_seeds.cu`.

use std::sync::atomic::{AtomicU64, Ordering::Relaxed};

use rayon::prelude::*;

use super::{Candidates, Event};
use crate::estimate::{Circle, estimate};
use crate::gbts::cuts::{self, SPLIT_TAU, TRIPLET_RANK};
use crate::geometry::Position;
use crate::kernels::SeedParameters;
use crate::seeds::{SeedCounters, Seeds};

/// The change of a circle's inverse diameter, in 1/mm, that puts a node in doubt.
const SPLIT_BEND: f32 = 7.0e-6;

/// A candidate's nodes, less the one at `left_out`, which may be past their end.
#[derive(Clone, Copy)]
struct NodeList<'a> {
    nodes: &'a [u32],
    left_out: usize,
}

impl NodeList<'_> {
    fn len(self) -> usize {
        self.nodes.len() - usize::from(self.left_out < self.nodes.len())
    }

    fn get(self, index: usize) -> u32 {
        self.nodes[index + usize::from(index >= self.left_out)]
    }

    /// The first, the middle and the last.
    fn landmarks(self, event: &Event) -> [Position; 3] {
        [0, self.len() / 2, self.len() - 1]
            .map(|index| event.cells.position(self.get(index) as usize))
    }
}

/// A seed before it has its place in the output.
struct Draft<'a> {
    rank: u64,
    list: NodeList<'a>,
    parameters: SeedParameters,
}

/// Removes clones, splits doubtful seeds, and lists the rest by rank.
pub(super) fn select(
    event: &Event,
    candidates: &[Candidates],
    owners: &[AtomicU64],
    counters: SeedCounters,
) -> Seeds {
    let tasks = candidates.par_iter().with_min_len(8);
    let mut drafts: Vec<_> = tasks
        .flat_map_iter(|task| drafts_of(event, task, owners))
        .collect();
    drafts.par_sort_unstable_by_key(|draft| (draft.rank, draft.list.left_out));
    let (mut offsets, mut hits) = (vec![0], Vec::new());
    for Draft { list, .. } in &drafts {
        hits.extend((0..list.len()).map(|index| event.hit(list.get(index))));
        offsets.push(hits.len() as u32);
    }
    let parameters: Vec<_> = drafts.iter().map(|draft| draft.parameters).collect();
    Seeds::from_columns(&offsets, &hits, &parameters, &event.job.hits.ids, counters)
}

fn drafts_of<'a>(event: &Event, task: &'a Candidates, owners: &[AtomicU64]) -> Vec<Draft<'a>> {
    let (cuts, mut drafts) = (&event.cuts, Vec::new());
    for &(rank, ref places) in &task.ranks {
        let nodes = &task.nodes[places.clone()];
        let is_lost = |node: &&u32| owners[**node as usize].load(Relaxed) != rank;
        let allowed_percent = if rank < TRIPLET_RANK { 49 } else { 0 };
        if 100 * nodes.iter().filter(is_lost).count() > allowed_percent * nodes.len() {
            continue;
        }
        let lists = [nodes.len(), 0, nodes.len() / 2].map(|left_out| NodeList { nodes, left_out });
        for &list in &lists[if is_split(event, lists) { 1..3 } else { 0..1 }] {
            let quality = cuts::quality_of(rank, cuts);
            let parameters = estimate(list.landmarks(event), quality, cuts.pt_per_diameter);
            if cuts::is_in_region(&parameters, cuts) {
                drafts.push(Draft {
                    rank,
                    list,
                    parameters,
                });
            }
        }
    }
    drafts
}

/// Whether the whole list and the two shorter ones differ so much in curvature that a node is in doubt.
fn is_split(event: &Event, lists: [NodeList; 3]) -> bool {
    let (nodes, n) = (lists[0].nodes, lists[0].len());
    let [inner, outer] = [n - 2, n - 1].map(|index| event.cells.position(nodes[index] as usize));
    if !(4..=5).contains(&n) || cuts::is_beyond(SPLIT_TAU, inner, outer) {
        return false;
    }
    let [a, b, c] = lists.map(|list| Circle::through(list.landmarks(event)).inverse_diameter());
    [a - b, a - c, b - c]
        .iter()
        .any(|change| change.abs() >= SPLIT_BEND)
}
