//! The output of seeding.

use serde::{Deserialize, Serialize};

use crate::kernels::{SeedParameters, Totals, TripletRecord};

/// The seeds of one event.
///
/// Triplet seeding lists them by the id of their middle hit, then best first. Graph-based seeding
/// lists them best first, with those of [`add_triplets`](crate::GbtsSettings::add_triplets) last.
///
/// The estimates are those of the helix through a seed's first, middle and last hit, where it is
/// nearest to the beam line.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[non_exhaustive]
pub struct Seeds {
    /// Seed `i` has the hits `hit_ids[offsets[i]..offsets[i + 1]]`.
    pub offsets: Vec<u32>,
    /// The hits of every seed, from the inside out.
    pub hit_ids: Vec<u64>,
    /// Smaller is better. In triplet seeding, d0² in mm². In graph-based seeding, minus the filter's
    /// score per hit: each step scores 14 less half its χ².
    pub quality: Vec<f32>,
    /// The transverse momentum in GeV. It is positive for a track that turns anticlockwise, as a
    /// negative charge does in a field along +z, and +∞ for a straight one.
    pub pt: Vec<f32>,
    /// The pseudorapidity.
    pub eta: Vec<f32>,
    /// The azimuth of the direction, from −π to π.
    pub phi: Vec<f32>,
    /// The place along the beam line, in mm.
    pub z0: Vec<f32>,
    /// The distance from the beam line in mm. As in ATLAS, the track passes (−d0 sin φ, d0 cos φ).
    pub d0: Vec<f32>,
    /// What the search met on its way.
    pub counters: SeedCounters,
}

/// Counts from the search of one event. Those of the other algorithm are 0.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
#[non_exhaustive]
pub struct SeedCounters {
    /// End-cap hits left out because their clusters are wider than 0.2 mm.
    pub wide_hits: u64,
    /// Triplets: hits of middle layers that have both an inner and an outer doublet.
    pub middle_hits: u64,
    /// Triplets: the inner doublets of those hits.
    pub inner_doublets: u64,
    /// Triplets: the outer doublets of those hits.
    pub outer_doublets: u64,
    /// Graph: hits on layers that have no connection, which no seed can have.
    pub unconnected_hits: u64,
    /// Graph: edges that continue another.
    pub edges: u64,
    /// Graph: pairs of edges that could be one track.
    pub links: u64,
    /// Graph: candidates, before clones are removed.
    pub candidates: u64,
}

impl SeedCounters {
    pub(crate) fn of_triplets(totals: &Totals) -> Self {
        Self {
            wide_hits: totals.wide_hits.into(),
            middle_hits: totals.middle_hits.into(),
            inner_doublets: totals.inner_doublets,
            outer_doublets: totals.outer_doublets,
            ..Self::default()
        }
    }
}

impl Default for Seeds {
    fn default() -> Self {
        Self::from_columns(&[], &[], &[], &[], SeedCounters::default())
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

    /// `hits` are indices into `ids`. Without seeds, `offsets` may be empty.
    pub(crate) fn from_columns(
        offsets: &[u32],
        hits: &[u32],
        parameters: &[SeedParameters],
        ids: &[u64],
        counters: SeedCounters,
    ) -> Self {
        let offsets = if offsets.is_empty() { &[0] } else { offsets };
        let hit_ids = hits.iter().copied().map(id_finder(ids)).collect();
        Self::new(offsets.to_vec(), hit_ids, parameters.iter(), counters)
    }

    pub(crate) fn from_triplets(seeds: &[TripletRecord], totals: &Totals, ids: &[u64]) -> Self {
        let id_of = id_finder(ids);
        let hit_ids = seeds.iter().map(|seed| seed.hits.map(id_of));
        Self::new(
            (0..seeds.len() as u32 + 1).map(|seed| 3 * seed).collect(),
            hit_ids.collect::<Vec<_>>().into_flattened(),
            seeds.iter().map(|seed| &seed.parameters),
            SeedCounters::of_triplets(totals),
        )
    }

    fn new<'a>(
        offsets: Vec<u32>,
        hit_ids: Vec<u64>,
        parameters: impl Iterator<Item = &'a SeedParameters> + Clone,
        counters: SeedCounters,
    ) -> Self {
        Self {
            offsets,
            hit_ids,
            quality: parameters.clone().map(|seed| seed.quality).collect(),
            pt: parameters.clone().map(|seed| seed.pt).collect(),
            eta: parameters.clone().map(|seed| seed.eta).collect(),
            phi: parameters.clone().map(|seed| seed.phi).collect(),
            z0: parameters.clone().map(|seed| seed.z0).collect(),
            d0: parameters.map(|seed| seed.d0).collect(),
            counters,
        }
    }

    /// Whether the columns fit together, as those of stored seeds may not.
    pub(crate) fn is_consistent(&self) -> bool {
        let columns = [&self.pt, &self.eta, &self.phi, &self.z0, &self.d0];
        columns.iter().all(|column| column.len() == self.len())
            && are_offsets(&self.offsets, self.len(), self.hit_ids.len())
    }
}

/// Finds a hit's id among `ids`, which ascend. They often have no gaps, and then need not be fetched.
fn id_finder(ids: &[u64]) -> impl Fn(u32) -> u64 + Copy {
    let first = ids.first().copied();
    let gapless = first.filter(|first| ids[ids.len() - 1] - first == ids.len() as u64 - 1);
    move |hit| gapless.map_or_else(|| ids[hit as usize], |first| first + u64::from(hit))
}

/// Whether `offsets` cut `values` values into `lists` lists.
pub(crate) fn are_offsets(offsets: &[u32], lists: usize, values: usize) -> bool {
    offsets.len() == lists + 1
        && offsets.is_sorted()
        && offsets[0] == 0
        && offsets[lists] as usize == values
}
