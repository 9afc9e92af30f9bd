//! The second confirmation.

use crate::geometry;
use crate::kernels::Seed;

/// Keeps the seeds that lie in barrels alone, or share two hits with two seeds of like pT.
pub(super) fn confirm(seeds: &mut Vec<Seed>, is_in_barrel: impl Fn(u32) -> bool) {
    // Hits are ordered by radius, so a shared pair has the same order in both seeds; and two
    // different seeds share at most one pair.
    let pairs_of = |seed: &Seed| {
        [
            (seed.inner, seed.middle),
            (seed.inner, seed.outer),
            (seed.middle, seed.outer),
        ]
    };
    let mut pairs: Vec<_> = seeds
        .iter()
        .flat_map(|seed| pairs_of(seed).map(|pair| (pair, seed.inverse_pt)))
        .collect();
    pairs.sort_unstable_by_key(|&(pair, _)| pair);
    seeds.retain(|seed| {
        let sharing = pairs_of(seed).into_iter().flat_map(|pair| {
            let first = pairs.partition_point(|other| other.0 < pair);
            pairs[first..]
                .iter()
                .take_while(move |other| other.0 == pair)
        });
        // The seed meets itself once for each of its three pairs.
        let agreeing = sharing.filter(|other| geometry::agree(seed.inverse_pt, other.1));
        [seed.inner, seed.middle, seed.outer]
            .into_iter()
            .all(&is_in_barrel)
            || agreeing.take(5).count() == 5
    });
}
