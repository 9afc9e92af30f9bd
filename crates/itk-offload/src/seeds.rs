//! The output of seeding.

use bytemuck::Zeroable;
use serde::Serialize;

use crate::kernels::{Seed, Totals};

/// The seeds of one event. Triplets are listed by the id of their middle hit, then best first.
#[derive(Clone, Debug, PartialEq)]
#[non_exhaustive]
pub struct Seeds {
    /// Seed `i` has the hits `hit_ids[offsets[i]..offsets[i + 1]]`.
    pub offsets: Vec<u32>,
    /// The hits of every seed, from the inside out.
    pub hit_ids: Vec<u64>,
    /// Smaller is better. For a triplet, the squared distance of its circle from the beam line, mm².
    pub quality: Vec<f32>,
    /// The transverse momentum in GeV. It is positive for a track that turns anticlockwise, as a
    /// negative charge does in a field along +z, and +∞ for a straight one.
    pub pt: Vec<f32>,
    /// What the search met on its way.
    pub counters: SeedCounters,
}

/// Counts from the search of one event.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize)]
#[non_exhaustive]
pub struct SeedCounters {
    /// End-cap hits left out because their clusters are wider than 0.2 mm.
    pub wide_hits: u64,
    /// Hits of middle layers that have both an inner and an outer doublet.
    pub middle_hits: u64,
    /// The inner doublets of those hits.
    pub inner_doublets: u64,
    /// The outer doublets of those hits.
    pub outer_doublets: u64,
}

impl Default for Seeds {
    fn default() -> Self {
        Self::from_triplets(&[], &Totals::zeroed(), &[])
    }
}

impl Seeds {
    /// The number of seeds.
    pub fn len(&self) -> usize {
        self.quality.len()
    }

    /// Whether there are no seeds.
    pub fn is_empty(&self) -> bool {
        self.quality.is_empty()
    }

    /// The hit ids of each seed.
    pub fn iter(&self) -> impl ExactSizeIterator<Item = &[u64]> {
        self.offsets
            .windows(2)
            .map(|ends| &self.hit_ids[ends[0] as usize..ends[1] as usize])
    }

    pub(crate) fn from_triplets(seeds: &[Seed], totals: &Totals, ids: &[u64]) -> Self {
        let hit_ids = seeds
            .iter()
            .flat_map(|seed| [seed.inner, seed.middle, seed.outer].map(|hit| ids[hit as usize]));
        Self {
            offsets: (0..seeds.len() as u32 + 1).map(|seed| 3 * seed).collect(),
            hit_ids: hit_ids.collect(),
            quality: seeds.iter().map(|seed| seed.quality).collect(),
            // Adding zero turns -0 into +0.
            pt: seeds
                .iter()
                .map(|seed| 1.0 / (seed.inverse_pt + 0.0))
                .collect(),
            counters: SeedCounters {
                wide_hits: totals.wide_hits.into(),
                middle_hits: totals.middle_hits.into(),
                inner_doublets: totals.inner_doublets,
                outer_doublets: totals.outer_doublets,
            },
        }
    }
}
