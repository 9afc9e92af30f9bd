//! The graph as an output of its own.

use rayon::prelude::*;
use serde::{Deserialize, Serialize};

/// The graph from which graph-based seeding would extract its seeds, for those who extract their own.
///
/// An edge joins two hits. Its neighbours are the edges that end where it starts and could be the
/// same track. Only edges that have a neighbour or are one are listed, by their inner and then their
/// outer hit id.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[non_exhaustive]
pub struct HitGraph {
    /// The id of each edge's inner hit.
    pub inner: Vec<u64>,
    /// The id of each edge's outer hit.
    pub outer: Vec<u64>,
    /// Edge `i` has the neighbours `neighbours[neighbour_offsets[i]..neighbour_offsets[i + 1]]`.
    pub neighbour_offsets: Vec<u32>,
    /// The indices of every edge's neighbours, ascending.
    pub neighbours: Vec<u32>,
}

impl Default for HitGraph {
    fn default() -> Self {
        Self::from_links(Vec::new(), &[])
    }
}

impl HitGraph {
    /// The number of edges.
    pub fn len(&self) -> usize {
        self.inner.len()
    }

    /// Whether there are no edges.
    pub fn is_empty(&self) -> bool {
        self.inner.is_empty()
    }

    /// The neighbours of each edge.
    pub fn iter(&self) -> impl ExactSizeIterator<Item = &[u32]> {
        self.neighbour_offsets
            .windows(2)
            .map(|ends| &self.neighbours[ends[0] as usize..ends[1] as usize])
    }

    /// A link is three indices into `ids`, from the inside out.
    pub(super) fn from_links(mut links: Vec<[u32; 3]>, ids: &[u64]) -> Self {
        let key = |inner: u32, outer: u32| u64::from(inner) << 32 | u64::from(outer);
        links.par_sort_unstable_by_key(|&[inner, middle, outer]| (key(middle, outer), inner));
        let mut edges: Vec<u64> = (links.iter())
            .flat_map(|&[inner, middle, outer]| [key(inner, middle), key(middle, outer)])
            .collect();
        edges.par_sort_unstable();
        edges.dedup();
        let mut passed = 0;
        let ends = edges.iter().map(|&edge| {
            let own = links[passed..].iter();
            passed += own.take_while(|link| key(link[1], link[2]) == edge).count();
            passed as u32
        });
        let index = |link: &[u32; 3]| edges.partition_point(|&edge| edge < key(link[0], link[1]));
        Self {
            inner: edges
                .iter()
                .map(|edge| ids[(edge >> 32) as usize])
                .collect(),
            outer: edges
                .iter()
                .map(|&edge| ids[edge as u32 as usize])
                .collect(),
            neighbour_offsets: std::iter::once(0).chain(ends).collect(),
            neighbours: links.par_iter().map(|link| index(link) as u32).collect(),
        }
    }

    /// Whether the columns fit together, as those of a stored graph may not.
    pub(crate) fn is_consistent(&self) -> bool {
        self.outer.len() == self.len()
            && crate::seeds::are_offsets(&self.neighbour_offsets, self.len(), self.neighbours.len())
            && (self.neighbours.iter()).all(|&edge| (edge as usize) < self.len())
    }
}
