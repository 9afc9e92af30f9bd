//! Sums in an order that no back end or thread count changes.

use std::ops::Add;

use rayon::prelude::*;

use crate::kernels::STRANDS;

/// The most values that are summed in one go. Longer segments take further rounds.
const MAX_SPAN: usize = 256;
/// The spans that are worth waking another thread for.
const TASK_SPANS: usize = 256;

/// How to sum each of some consecutive segments of a list.
///
/// Each round sums spans of the previous round's results, and holds where each span starts, then
/// their total. The last round has one span for each segment.
pub(crate) struct Spans {
    pub rounds: Vec<Vec<u64>>,
}

impl Spans {
    pub fn new(mut lengths: Vec<usize>) -> Self {
        let mut rounds = Vec::new();
        while lengths.iter().any(|&length| length > MAX_SPAN) {
            let cut = |&length: &usize| {
                (0..length)
                    .step_by(MAX_SPAN)
                    .map(move |done| MAX_SPAN.min(length - done))
            };
            rounds.push(starts(lengths.iter().flat_map(cut)));
            lengths
                .iter_mut()
                .for_each(|length| *length = length.div_ceil(MAX_SPAN));
        }
        rounds.push(starts(lengths));
        Self { rounds }
    }

    /// The spans that sum the values of each key, and where each value must lie for that.
    pub fn by_key(
        keys: impl Iterator<Item = usize> + Clone,
        n_keys: usize,
        width: usize,
    ) -> (Self, Vec<u32>) {
        let mut counts = vec![0; n_keys];
        keys.clone().for_each(|key| counts[key] += 1);
        let mut next = starts(counts.iter().copied());
        let place = |key: usize| {
            next[key] += 1;
            next[key] as u32 - 1
        };
        let places = keys.map(place).collect();
        (
            Self::new(counts.iter().map(|count| count * width).collect()),
            places,
        )
    }

    /// Each segment's sum.
    pub fn sum(&self, values: &[f64]) -> Vec<f64> {
        self.finish(round(values, &self.rounds[0]))
    }

    /// As [`sum`](Self::sum), for spans made with a width of `N`, where `piece` gives the values at
    /// a place. They need not lie together.
    pub fn sum_pieces<'a, const N: usize>(
        &self,
        piece: impl Fn(usize) -> &'a [f32; N] + Sync,
    ) -> Vec<f64> {
        const { assert!(MAX_SPAN.is_multiple_of(N) && N.is_multiple_of(STRANDS as usize)) };
        let spans = self.rounds[0].par_windows(2).with_min_len(TASK_SPANS);
        let sums = spans.map(|span| {
            let pieces = (span[0] as usize / N..span[1] as usize / N).map(&piece);
            sum_span(pieces.flat_map(|piece| piece.chunks_exact(STRANDS as usize)))
        });
        self.finish(sums.collect())
    }

    fn finish(&self, first_sums: Vec<f64>) -> Vec<f64> {
        (self.rounds[1..].iter()).fold(first_sums, |sums, starts| round(&sums, starts))
    }
}

fn round(values: &[f64], starts: &[u64]) -> Vec<f64> {
    let sum = |&[start, end]: &[u64; 2]| {
        sum_span(values[start as usize..end as usize].chunks(STRANDS as usize))
    };
    starts.array_windows().map(sum).collect()
}

/// Where each of some consecutive segments starts, then their total.
pub(crate) fn starts(lengths: impl IntoIterator<Item = usize>) -> Vec<u64> {
    let mut starts = vec![0];
    for length in lengths {
        starts.push(starts[starts.len() - 1] + length as u64);
    }
    starts
}

/// Each of `turns` has a value for each strand, but the last may have fewer.
#[inline(always)]
fn sum_span<'a, T: Copy + Into<f64> + 'a>(turns: impl Iterator<Item = &'a [T]>) -> f64 {
    let mut strands = [0.0; STRANDS as usize];
    turns.for_each(|values| {
        (strands.iter_mut().zip(values)).for_each(|(strand, &value)| *strand += value.into());
    });
    fold_halves(strands)
}

/// Adds the upper half to the lower until one value is left, as a warp's shuffles do.
#[inline(always)]
pub(crate) fn fold_halves<T: Copy + Add<Output = T>, const N: usize>(mut values: [T; N]) -> T {
    // A fixed list unrolls, where a halving loop would not.
    for half in [16, 8, 4, 2, 1] {
        if half < N {
            for index in 0..half {
                values[index] = values[index] + values[index + half];
            }
        }
    }
    const { assert!(N.is_power_of_two() && N <= 32) };
    values[0]
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn segments_of_any_length_get_their_own_sums() {
        let lengths = [0, 1, MAX_SPAN, MAX_SPAN + 1, 0, MAX_SPAN * MAX_SPAN + 1, 7];
        let values: Vec<_> = (1..)
            .zip(lengths)
            .flat_map(|(value, length)| vec![f64::from(value); length])
            .collect();
        let spans = Spans::new(lengths.to_vec());
        assert_eq!(spans.rounds.len(), 3);
        let expected: Vec<_> = (1..)
            .zip(lengths)
            .map(|(value, n)| (value * n) as f64)
            .collect();
        assert_eq!(spans.sum(&values), expected);
    }

    #[test]
    fn pieces_have_the_bits_of_values_that_lie_together() {
        let keys = (0..3000).map(|index| [0, 2, 2, 3][index % 7 % 4]);
        let (spans, _) = Spans::by_key(keys, 4, 32);
        let values: Vec<_> = (0..3000 * 32)
            .map(|index| (index as f32).sin().powi(41))
            .collect();
        let doubles: Vec<_> = values.iter().copied().map(f64::from).collect();
        let pieces = values.as_chunks::<32>().0;
        assert_eq!(
            spans.sum_pieces(|place| &pieces[place]),
            spans.sum(&doubles)
        );
    }
}
