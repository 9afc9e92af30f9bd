//! Branch-free tests on a vector of candidates at once.

/// Candidates tested at once.
pub(crate) const LANES: usize = 16;

/// The lanes below `len` that pass `test`, which is run on all lanes as one vector.
#[inline(always)]
pub(crate) fn passing_lanes(
    len: usize,
    test: impl Fn(usize) -> bool,
) -> impl Iterator<Item = usize> {
    let mut flags = [0; LANES];
    for (lane, flag) in flags.iter_mut().enumerate() {
        *flag = u32::from(test(lane)) << lane;
    }
    let mut mask = flags.iter().fold(0, |mask, flag| mask | flag) & ((1 << len.min(LANES)) - 1);
    std::iter::from_fn(move || {
        let lane = (mask != 0).then_some(mask.trailing_zeros() as usize);
        mask &= mask.wrapping_sub(1);
        lane
    })
}

#[inline(always)]
pub(crate) fn vector<T>(column: &[T], first: usize) -> &[T; LANES] {
    column[first..]
        .first_chunk()
        .expect("columns are padded by one vector")
}
