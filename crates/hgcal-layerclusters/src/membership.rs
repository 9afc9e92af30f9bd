//! Labels from elsewhere, checked and renumbered without gaps.

use rayon::prelude::*;

use crate::{Error, Hits, NOISE};

/// Which hits make up which cluster.
pub(crate) struct Membership {
    /// The labels in use, rising.
    pub labels: Vec<i32>,
    /// Per hit, an index into `labels`, or [`NOISE`].
    pub cluster: Vec<i32>,
    /// Per hit; no cluster has two.
    pub is_seed: Vec<bool>,
}

impl Membership {
    pub fn new(hits: &Hits, given: &[i32], is_seed: Option<&[bool]>) -> Result<Self, Error> {
        hits.check_length("cluster", given.len())?;
        let is_seed = is_seed.map_or_else(|| vec![false; hits.len()], <[_]>::to_vec);
        hits.check_length("is_seed", is_seed.len())?;
        if let Some(row) = given.iter().position(|&label| label < NOISE) {
            return Err(Error::Label {
                row,
                label: given[row],
            });
        }

        let mut labels: Vec<_> = given
            .iter()
            .copied()
            .filter(|&label| label != NOISE)
            .collect();
        labels.par_sort_unstable();
        labels.dedup();
        let index_of = |label| {
            labels
                .binary_search(label)
                .map_or(NOISE, |index| index as i32)
        };
        let cluster: Vec<_> = given.par_iter().map(index_of).collect();

        let mut seeds = vec![None; labels.len()];
        for row in (0..hits.len()).filter(|&row| is_seed[row] && cluster[row] != NOISE) {
            if let Some(first) = seeds[cluster[row] as usize].replace(row) {
                return Err(Error::TwoSeeds {
                    row,
                    first,
                    label: given[row],
                });
            }
        }
        Ok(Self {
            labels,
            cluster,
            is_seed,
        })
    }
}
