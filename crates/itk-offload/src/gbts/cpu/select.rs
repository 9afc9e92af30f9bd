//! From candidates to seeds. GPU twin: `kernels/itk/gbts_seeds.cu`.

use std::sync::atomic::{AtomicU64, Ordering::Relaxed};

use rayon::prelude::*;

use super::{Candidate, Event};
use crate::estimate::{Circle, estimate};
use crate::gbts::cuts::{self, SPLIT_TAU, TRIPLET_RANK};
use crate::geometry::Position;
use crate::seeds::{SeedCounters, Seeds};

/// The change of a circle's inverse diameter, in 1/mm, that puts a node in doubt.
const SPLIT_BEND: f32 = 7.0e-6;

/// Removes clones, splits doubtful seeds, and lists the rest by rank.
pub(super) fn select(
    event: &Event,
    candidates: Vec<Candidate>,
    owners: &[AtomicU64],
    counters: SeedCounters,
) -> Seeds {
    let survivors = candidates.into_par_iter().with_min_len(256);
    let survivors = survivors.filter(|Candidate { rank, nodes }| {
        let is_lost = |node: &&u32| owners[**node as usize].load(Relaxed) != *rank;
        let allowed = if *rank < TRIPLET_RANK { 49 } else { 0 };
        100 * nodes.iter().filter(is_lost).count() <= allowed * nodes.len()
    });
    let drafts = survivors.flat_map_iter(|Candidate { rank, nodes }| {
        let parts = split(event, &nodes).map_or([Some(nodes), None], |parts| parts.map(Some));
        (0u8..).zip(parts).filter_map(move |(part, nodes)| {
            let mut nodes = nodes?;
            let (quality, scale) = (cuts::quality_of(rank), event.cuts.pt_per_diameter);
            let parameters = estimate(landmarks(event, &nodes), quality, scale);
            nodes.iter_mut().for_each(|node| *node = event.hit(*node));
            cuts::is_in_region(&parameters, &event.cuts).then_some((
                (rank, part),
                nodes,
                parameters,
            ))
        })
    });
    let mut drafts: Vec<_> = drafts.collect();
    drafts.par_sort_unstable_by_key(|draft| draft.0);
    let (mut offsets, mut hits, mut all_parameters) = (vec![0], Vec::new(), Vec::new());
    for (_, own_hits, parameters) in &drafts {
        hits.extend_from_slice(own_hits);
        offsets.push(hits.len() as u32);
        all_parameters.push(*parameters);
    }
    Seeds::from_columns(
        &offsets,
        &hits,
        &all_parameters,
        &event.job.hits.ids,
        counters,
    )
}

/// The first, the middle and the last.
fn landmarks(event: &Event, nodes: &[u32]) -> [Position; 3] {
    [0, nodes.len() / 2, nodes.len() - 1].map(|index| event.cells.position(nodes[index] as usize))
}

/// Two shorter lists, if leaving out a node changes the curvature so much that one is in doubt.
fn split(event: &Event, nodes: &[u32]) -> Option<[Vec<u32>; 2]> {
    let n = nodes.len();
    let [inner, outer] = [n - 2, n - 1].map(|index| event.cells.position(nodes[index] as usize));
    if !(4..=5).contains(&n) || cuts::is_beyond(SPLIT_TAU, inner, outer) {
        return None;
    }
    let parts = [0, n / 2].map(|left_out| [&nodes[..left_out], &nodes[left_out + 1..]].concat());
    let [a, b, c] = [nodes, &parts[0], &parts[1]]
        .map(|nodes| Circle::through(landmarks(event, nodes)).inverse_diameter());
    let differ = [a - b, a - c, b - c].map(|change| change.abs() >= SPLIT_BEND);
    differ.contains(&true).then_some(parts)
}
