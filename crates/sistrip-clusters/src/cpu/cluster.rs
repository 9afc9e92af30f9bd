//! The three-threshold algorithm over a tile's running sums. A candidate costs the same at any
//! width: nothing loops over its strips, but for rare cases.

use std::iter::repeat_n;
use std::ops::Range;

use bytemuck::Zeroable;
use fearless_simd::prelude::*;
use fearless_simd::{f32x16, i32x16};

use super::column::{Column, LANES};
use super::runs::MODULE_STRIDE;
use super::sums::{Kept, ONE_SEED, Sums, Totals};
use crate::conditions::{Tables, VARIANCE_SLACK};
use crate::kernels::{BAD_STRIP, Module};
use crate::settings::Settings;

/// The clusters of a tile of modules, before their last columns are computed.
#[derive(Default)]
pub(super) struct Found {
    /// Of the first strip, as in [`super::runs::Run::position`].
    pub position: Vec<u16>,
    pub size: Vec<u16>,
    pub charge: Vec<i32>,
    /// The sum of each amplitude times its distance from the first strip.
    pub moment: Vec<i32>,
    /// Of all rows, end to end.
    pub amplitudes: Vec<u8>,
}

/// Linked digis. Those that are accepted are moved to the front.
#[derive(Zeroable)]
pub(super) struct Candidates {
    /// The first [`Kept`].
    first: Column<i32>,
    /// The last [`Kept`]: from entry 1 on, and from entry 0 once accepted.
    last: Column<i32>,
    /// Entry `i` covers the candidates before candidate `i`.
    before: Totals,
    /// Of the accepted, as in [`Found`].
    charge: Column<i32>,
    moment: Column<i32>,
    amplitudes: Column<u8>,
}

impl Candidates {
    /// The digis from a candidate's first to its last.
    #[inline(always)]
    fn digis(first: i32, last: i32) -> Range<u16> {
        Kept(first).index()..Kept(last).index() + 1
    }
}

pub(super) struct Finder<'a> {
    pub settings: &'a Settings,
    pub tables: &'a Tables,
    /// The tile's modules.
    pub modules: &'a [Module],
}

impl Finder<'_> {
    #[inline(always)]
    pub fn find<S: Simd>(
        &self,
        simd: S,
        sums: &Sums,
        candidates: &mut Candidates,
        found: &mut Found,
    ) {
        let n_candidates = self.link(simd, sums, candidates);
        for next in 1..n_candidates + 1 {
            let (end, before) = (
                Kept(candidates.last.at(next)).index() + 1,
                &mut candidates.before,
            );
            before
                .adcs_and_seeds
                .set(next, sums.before.adcs_and_seeds.at(end));
            before.variance.set(next, sums.before.variance.at(end));
            before.charge.set(next, sums.before.charge.at(end));
            before.moment.set(next, sums.before.moment.at(end));
        }
        let n_rows = self.judge(simd, sums, candidates, n_candidates);

        let (firsts, lasts) = (
            candidates.first.range(0..n_rows),
            candidates.last.range(0..n_rows),
        );
        let position = |&kept: &i32| Kept(kept).position() as u16;
        let size = |(first, last)| position(last) + 1 - position(first);
        refill(&mut found.position, firsts.iter().map(position));
        refill(&mut found.size, firsts.iter().zip(lasts).map(size));
        refill(
            &mut found.charge,
            candidates.charge.range(0..n_rows).iter().copied(),
        );
        refill(
            &mut found.moment,
            candidates.moment.range(0..n_rows).iter().copied(),
        );
        let (amplitudes, mut end) = (&mut candidates.amplitudes, 0);
        for ((&first, &last), &size) in firsts.iter().zip(lasts).zip(&found.size) {
            let digis = Candidates::digis(first, last);
            amplitudes
                .lanes_mut(end)
                .copy_from_slice(sums.amplitude.lanes(digis.start));
            if size != (digis.end - digis.start).min(LANES as u16) {
                place_amplitudes(sums, digis, amplitudes.range_mut(end..end + size));
            }
            end += size;
        }
        found.amplitudes.clear();
        match self.settings.max_adjacent_bad {
            0 => found.amplitudes.extend_from_slice(amplitudes.range(0..end)),
            _ => self.add_bad_neighbours(amplitudes.range(0..end), found),
        }
    }

    /// Moves the candidates that pass every cut to the front, and counts them.
    #[inline(always)]
    fn judge<S: Simd>(
        &self,
        simd: S,
        sums: &Sums,
        candidates: &mut Candidates,
        n_candidates: u16,
    ) -> u16 {
        let Settings {
            cluster_threshold,
            max_size,
            min_charge,
            ..
        } = *self.settings;
        let threshold_squared = cluster_threshold * cluster_threshold;
        let lane = i32x16::from_fn(simd, |i| i as i32);
        let mut n_rows = 0;
        for at in (0..n_candidates).step_by(LANES) {
            let (first, last) = (
                candidates.first.load(simd, at),
                candidates.last.load(simd, at + 1),
            );
            let before = &candidates.before;
            let adcs_and_seeds = differences(simd, &before.adcs_and_seeds, at);
            let variance: f32x16<S> = differences(simd, &before.variance, at).to_float();
            let charge = differences(simd, &before.charge, at);
            let moment = differences(simd, &before.moment, at) - (first >> 16) * charge;
            let mut is_fit = lane.simd_lt(i32::from(n_candidates - at))
                & adcs_and_seeds.simd_ge(ONE_SEED)
                & ((last >> 16) - (first >> 16)).simd_lt(i32::from(max_size));
            if min_charge > 0.0 {
                let inverse_thickness = f32x16::from_fn(simd, |i| {
                    let module = self
                        .modules
                        .get((Kept(first[i]).position() / MODULE_STRIDE) as usize);
                    module.map_or(0.0, |module| module.inverse_thickness)
                });
                is_fit &= (charge.to_float::<f32x16<S>>() * inverse_thickness).simd_gt(min_charge);
            }

            // The exact variance decides as the rounded one does, unless they are near a tie.
            let adc_sum: f32x16<S> = (adcs_and_seeds & (ONE_SEED - 1)).to_float();
            let square = adc_sum * adc_sum;
            let excess = square - variance * (0.01 * threshold_squared);
            let slack = (square + 1.0) * VARIANCE_SLACK;
            let mut accepted = (is_fit & excess.simd_gt(slack)).to_bitmask();
            let mut doubts = (is_fit & excess.abs().simd_le(slack)).to_bitmask();
            while doubts != 0 {
                std::hint::cold_path();
                let i = doubts.trailing_zeros() as usize;
                let variance = rounded_variance(sums, Candidates::digis(first[i], last[i]));
                accepted |= u64::from(variance * threshold_squared <= square[i]) << i;
                doubts &= doubts - 1;
            }

            let is_accepted = SimdMask::from_bitmask(simd, accepted);
            candidates.first.store(n_rows, first.compress(is_accepted));
            candidates.last.store(n_rows, last.compress(is_accepted));
            candidates
                .charge
                .store(n_rows, charge.compress(is_accepted));
            candidates
                .moment
                .store(n_rows, moment.compress(is_accepted));
            n_rows += accepted.count_ones() as u16;
        }
        n_rows
    }

    /// Cuts the kept digis at each gap that the settings do not bridge, and counts the candidates.
    #[inline(always)]
    fn link<S: Simd>(&self, simd: S, sums: &Sums, ends: &mut Candidates) -> u16 {
        let lane = i32x16::from_fn(simd, |i| i as i32);
        let mut n_candidates = 0;
        for first in (0..sums.n_kept).step_by(LANES) {
            let previous = sums.kept.load(simd, first);
            let kept = sums.kept.load(simd, first + 1);
            let gap = (kept >> 16) - (previous >> 16) - 1;
            let is_inside = lane.simd_lt(i32::from(sums.n_kept - first));
            let is_cut = gap.simd_gt(i32::from(self.settings.max_holes)) & is_inside;
            let may_be_bad = is_cut & gap.simd_le(i32::from(self.settings.max_bad));
            let mut cuts = is_cut.to_bitmask();
            // The tile's first digi has none before it.
            let mut doubts = may_be_bad.to_bitmask() & !u64::from(first == 0);
            while doubts != 0 {
                let at = doubts.trailing_zeros();
                let [left, right] = [0, 1].map(|side| Kept(sums.kept.at(first + at as u16 + side)));
                cuts ^= u64::from(self.are_bad_between(left, right)) << at;
                doubts &= doubts - 1;
            }
            cuts |= u64::from(first == 0);
            let is_cut = SimdMask::from_bitmask(simd, cuts);
            ends.first.store(n_candidates, kept.compress(is_cut));
            ends.last.store(n_candidates, previous.compress(is_cut));
            n_candidates += cuts.count_ones() as u16;
        }
        ends.last.set(n_candidates, sums.kept.at(sums.n_kept));
        n_candidates
    }

    /// The noise words of the module at a position, and the position's strip.
    #[inline(always)]
    fn strips_around(&self, position: u32) -> (&[u16], usize) {
        let module = &self.modules[(position / MODULE_STRIDE) as usize];
        let words = &self.tables.noise()[module.first_strip as usize..][..module.n_strips as usize];
        (words, (position % MODULE_STRIDE) as usize)
    }

    #[inline(always)]
    fn are_bad_between(&self, left: Kept, right: Kept) -> bool {
        let (words, end) = self.strips_around(right.position());
        let gap = (right.position() - left.position() - 1) as usize;
        words[end - gap..end].iter().all(is_bad)
    }

    /// Widens the rows, and gives them these amplitudes with the zeros of the added strips.
    fn add_bad_neighbours(&self, mut amplitudes: &[u8], found: &mut Found) {
        let most = usize::from(self.settings.max_adjacent_bad);
        for row in 0..found.size.len() {
            let (words, first) = self.strips_around(found.position[row].into());
            let size = usize::from(found.size[row]);
            let (before, after) = (words[..first].iter().rev(), words[first + size..].iter());
            let left = before.take(most).take_while(|word| is_bad(word)).count();
            let right = after.take(most).take_while(|word| is_bad(word)).count();
            found.amplitudes.extend(repeat_n(0, left));
            found.amplitudes.extend(&amplitudes[..size]);
            found.amplitudes.extend(repeat_n(0, right));
            amplitudes = &amplitudes[size..];
            found.position[row] -= left as u16;
            found.size[row] += (left + right) as u16;
            found.moment[row] += left as i32 * found.charge[row];
        }
    }
}

#[inline(always)]
fn differences<S: Simd>(simd: S, sums: &Column<i32>, at: u16) -> i32x16<S> {
    sums.load(simd, at + 1) - sums.load(simd, at)
}

#[inline(always)]
fn refill<T>(column: &mut Vec<T>, values: impl Iterator<Item = T>) {
    column.clear();
    column.extend(values);
}

/// The variance of the kept ones among these digis, added in strip order as CMSSW rounds it.
#[cold]
fn rounded_variance(sums: &Sums, digis: Range<u16>) -> f32 {
    let counted =
        digis.filter(|&digi| sums.before.variance.at(digi + 1) != sums.before.variance.at(digi));
    let sigmas = counted.map(|digi| f32::from(sums.noise.at(digi)) * 0.1);
    sigmas.fold(0.0, |variance, sigma| variance + sigma * sigma)
}

/// Writes the amplitudes of a cluster that is long, or has strips without a digi.
#[cold]
fn place_amplitudes(sums: &Sums, digis: Range<u16>, out: &mut [u8]) {
    if digis.len() == out.len() {
        return out.copy_from_slice(sums.amplitude.range(digis));
    }
    let origin = sums.position.at(digis.start);
    out.fill(0);
    for digi in digis {
        out[usize::from(sums.position.at(digi) - origin)] = sums.amplitude.at(digi);
    }
}

fn is_bad(word: &u16) -> bool {
    word & BAD_STRIP != 0
}
