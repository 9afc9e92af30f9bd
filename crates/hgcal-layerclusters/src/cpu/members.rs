//! Each cluster's list of hits. The twin of the lists in `kernels/hgcal/lists.cu`.

use std::ops::Range;

use rayon::prelude::*;

use super::MIN_TASK;
use crate::Members;

/// Lists the hits of each cluster, in the order that [`Hits::order`](crate::Hits::order) gave.
///
/// Each thread takes a range of clusters. CLUE's labels rise with the layer, so it can pass over
/// most of the hits, a chunk at a time.
pub(crate) fn group(cluster: &[i32], n_clusters: usize, order: Option<&[u32]>) -> Members {
    let row_of = |rank: usize| order.map_or(rank as u32, |order| order[rank]);
    // Noise becomes a label above all others.
    let label_of = |rank: usize| cluster[row_of(rank) as usize] as u32 as usize;
    let chunk = |start: usize| {
        let ranks = start..cluster.len().min(start + MIN_TASK);
        let labels = ranks
            .clone()
            .map(label_of)
            .filter(|&label| label < n_clusters);
        let (low, end) = labels.fold((n_clusters, 0), |(low, end), label| {
            (low.min(label), end.max(label + 1))
        });
        (ranks, low..end)
    };
    let chunks: Vec<_> = (0..cluster.len())
        .into_par_iter()
        .step_by(MIN_TASK)
        .map(chunk)
        .collect();

    let group_some = |labels: Range<usize>| {
        let overlaps = |held: &Range<usize>| held.start < labels.end && labels.start < held.end;
        let ranks = chunks
            .iter()
            .filter(|(_, held)| overlaps(held))
            .flat_map(|(ranks, _)| ranks.clone());
        let hits = ranks.map(|rank| (label_of(rank).wrapping_sub(labels.start), row_of(rank)));
        sort_into_lists(hits.filter(|&(list, _)| list < labels.len()), labels.len())
    };
    let share = n_clusters
        .div_ceil(rayon::current_num_threads().min(chunks.len()).max(1))
        .max(1);
    let firsts = (0..n_clusters).into_par_iter().step_by(share);
    let parts: Vec<_> = firsts
        .map(|first| group_some(first..n_clusters.min(first + share)))
        .collect();

    let mut all = Members::default();
    all.rows.reserve(cluster.len());
    for part in parts {
        let before = all.rows.len() as u32;
        all.offsets
            .extend(part.offsets[1..].iter().map(|offset| before + offset));
        all.rows.extend(part.rows);
    }
    all
}

/// A stable counting sort of (list, row) pairs.
fn sort_into_lists(
    hits: impl DoubleEndedIterator<Item = (usize, u32)> + Clone,
    n_lists: usize,
) -> Members {
    let mut offsets = vec![0u32; n_lists + 1];
    hits.clone().for_each(|(list, _)| offsets[list] += 1);
    for list in 0..n_lists {
        offsets[list + 1] += offsets[list];
    }
    let mut rows = vec![0; offsets[n_lists] as usize];
    hits.rev().for_each(|(list, row)| {
        offsets[list] -= 1;
        rows[offsets[list] as usize] = row;
    });
    Members { offsets, rows }
}

impl Members {
    pub(super) fn par_iter(&self) -> impl IndexedParallelIterator<Item = &[u32]> {
        self.offsets
            .par_windows(2)
            .map(|span| &self.rows[span[0] as usize..span[1] as usize])
    }
}
