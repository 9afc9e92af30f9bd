//! Sums in an order that no back end or thread count changes.

use std::ops::Add;

use crate::kernels::STRANDS;

/// The most values that are summed in one go. Longer segments take further rounds.
const MAX_SPAN: usize = 256;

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
        let round = |values: &[f64], starts: &[u64]| -> Vec<f64> {
            let spans = starts.array_windows();
            spans
                .map(|&[start, end]| sum_span(&values[start as usize..end as usize]))
                .collect()
        };
        let first = round(values, &self.rounds[0]);
        (self.rounds[1..].iter()).fold(first, |sums, starts| round(&sums, starts))
    }
}

fn starts(lengths: impl IntoIterator<Item = usize>) -> Vec<u64> {
    let mut starts = vec![0];
    for length in lengths {
        starts.push(starts[starts.len() - 1] + length as u64);
    }
    starts
}

fn sum_span(values: &[f64]) -> f64 {
    let mut strands = [0.0; STRANDS as usize];
    for values in values.chunks(STRANDS as usize) {
        (strands.iter_mut().zip(values)).for_each(|(strand, value)| *strand += value);
    }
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
}
