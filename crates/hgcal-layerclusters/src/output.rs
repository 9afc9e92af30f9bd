//! The output columns.

/// The label of a hit that belongs to no cluster.
pub const NOISE: i32 = -1;

/// The time and time error of a cluster that has no time, as in CMSSW.
pub const NO_TIME: (f32, f32) = (-99.0, -1.0);

/// Everything found in one event.
#[derive(Clone, Debug, Default, PartialEq)]
#[non_exhaustive]
pub struct Output {
    /// One row per hit.
    pub labels: Labels,
    /// One row per cluster.
    pub clusters: Clusters,
}

/// What CLUE says of each hit, in the order of the input.
#[derive(Clone, Debug, Default, PartialEq)]
#[non_exhaustive]
pub struct Labels {
    /// The number of clusters. They count from 0, by layer and then by the seed's id.
    pub n_clusters: usize,
    /// The number of hits that [`Settings::energy_cut`](crate::Settings::energy_cut) made noise.
    pub n_below_cut: usize,
    /// The hit's cluster, or [`NOISE`].
    pub cluster: Vec<i32>,
    /// Whether the hit is its cluster's seed.
    pub is_seed: Vec<bool>,
    /// The local density, GeV; 0 for a hit below the energy cut.
    pub rho: Vec<f32>,
    /// Present if [`Settings::report_links`](crate::Settings::report_links) is set.
    pub links: Option<Links>,
}

/// Each hit's nearest higher hit, looked for as far as the larger of `ds` and `do`.
#[derive(Clone, Debug, Default, PartialEq)]
#[non_exhaustive]
pub struct Links {
    /// Its row, or -1 if there is none.
    pub nearest_higher: Vec<i32>,
    /// Its distance, cm, or infinity if there is none.
    pub delta: Vec<f32>,
}

/// The clusters of one event, in the order of their labels.
#[derive(Clone, Debug, Default, PartialEq)]
#[non_exhaustive]
pub struct Clusters {
    /// The cluster's label. This is its row, unless labels from elsewhere have gaps.
    pub label: Vec<i32>,
    /// The seed's layer.
    pub layer: Vec<i32>,
    /// The seed's id, or its row if the hits have no ids.
    pub seed_detid: Vec<u32>,
    /// The number of hits.
    pub cells: Vec<u32>,
    /// The sum of their energies, GeV.
    pub energy: Vec<f32>,
    /// The weighted position, cm; that of the leading hit if no hit has any weight.
    pub x: Vec<f32>,
    /// The other coordinate of that position, cm.
    pub y: Vec<f32>,
    /// The leading hit's z, cm.
    pub z: Vec<f32>,
    /// Present if the hits have times.
    pub times: Option<Times>,
    /// Present if [`Settings::report_members`](crate::Settings::report_members) is set.
    pub members: Option<Members>,
    /// Present if [`Settings::report_sums`](crate::Settings::report_sums) is set.
    pub sums: Option<Sums>,
}

impl Clusters {
    /// The number of clusters.
    pub fn len(&self) -> usize {
        self.label.len()
    }

    /// Whether there are no clusters.
    pub fn is_empty(&self) -> bool {
        self.label.is_empty()
    }
}

/// Each cluster's time, or [`NO_TIME`].
#[derive(Clone, Debug, Default, PartialEq)]
#[non_exhaustive]
pub struct Times {
    /// The time, ns.
    pub time: Vec<f32>,
    /// Its uncertainty, ns.
    pub time_error: Vec<f32>,
}

/// The hits of each cluster.
#[derive(Clone, Debug, PartialEq)]
#[non_exhaustive]
pub struct Members {
    /// Where each cluster's hits begin in `rows`, and then their total.
    pub offsets: Vec<u32>,
    /// The rows of each cluster's hits in turn, in the order of layer and id.
    pub rows: Vec<u32>,
}

impl Default for Members {
    fn default() -> Self {
        Self {
            offsets: vec![0],
            rows: Vec::new(),
        }
    }
}

impl Members {
    /// The rows of each cluster's hits, cluster by cluster.
    pub fn iter(&self) -> impl ExactSizeIterator<Item = &[u32]> {
        self.offsets
            .windows(2)
            .map(|span| &self.rows[span[0] as usize..span[1] as usize])
    }
}

/// The steps on the way to each cluster's position. Log weights divide energies by
/// [`Clusters::energy`]; a centroid's weights are energies over that of the leading hit.
#[derive(Clone, Debug, Default, PartialEq)]
#[non_exhaustive]
pub struct Sums {
    /// The row of the most energetic hit; among equals, the one with the smallest id.
    pub leading_hit: Vec<u32>,
    /// The sum of the weights; 0 where the position is the leading hit's.
    pub weight: Vec<f32>,
    /// The sum of weight times x, cm.
    pub weighted_x: Vec<f32>,
    /// The sum of weight times y, cm.
    pub weighted_y: Vec<f32>,
}
