//! The three-threshold algorithm over a tile's running sums. A candidate costs the same at any
//! width: nothing loops over its strips, but for rare cases.

use fearless_simd::i32x16;
use fearless_simd::prelude::*;

use super::runs::MODULE_STRIDE;
use super::sums::{Column, Kept, LANES, ONE_SEED, Sums};
use crate::conditions::Tables;
use crate::detector::MODULE_STRIPS;
use crate::kernels::{BAD_STRIP, Module};
use crate::settings::Settings;

/// Four times what rounding can change in the variance of a whole module.
const VARIANCE_SLACK: f32 = 2e-4;

/// A cluster before its columns are computed.
#[derive(Clone, Copy, Debug, Default)]
pub(super) struct Row {
    /// Of its first strip, as in [`super::runs::Run::position`].
    pub position: u32,
    pub size: u32,
    pub charge: u32,
    /// The sum of each amplitude times its distance from the first strip.
    pub moment: u32,
}

/// The clusters of a tile of modules.
#[derive(Default)]
pub(super) struct Found {
    pub rows: Vec<Row>,
    /// The rows' amplitudes end to end, and then scratch.
    amplitudes: Vec<u8>,
    n_amplitudes: usize,
}

impl Found {
    pub fn amplitudes(&self) -> &[u8] {
        &self.amplitudes[..self.n_amplitudes]
    }
}

/// The first and the last [`Kept`] of each candidate.
#[derive(Default)]
pub(super) struct Candidates {
    first: Column<i32>,
    /// From entry 1 on.
    last: Column<i32>,
}

pub(super) struct Finder<'a> {
    pub settings: &'a Settings,
    pub tables: &'a Tables,
    /// The tile's modules.
    pub modules: &'a [Module],
}

impl Finder<'_> {
    #[inline(always)]
    pub fn find<S: Simd>(&self, simd: S, sums: &Sums, ends: &mut Candidates, found: &mut Found) {
        let settings = self.settings;
        let n_candidates = self.link(simd, sums, ends);
        let threshold_squared = settings.cluster_threshold * settings.cluster_threshold;
        let max_size = u32::from(settings.max_size);
        let has_further_steps = settings.min_charge > 0.0 || settings.max_adjacent_bad > 0;
        found.rows.resize(n_candidates.into(), Row::default());
        let (rows, amplitudes) = (found.rows.as_mut_slice(), &mut found.amplitudes);
        let (mut n_rows, mut n_amplitudes) = (0, 0);
        for candidate in 0..n_candidates {
            let (first, last) = (
                Kept(ends.first.at(candidate)),
                Kept(ends.last.at(candidate + 1)),
            );
            let digis = first.index()..last.index() + 1;
            let total = |sum: &Column<i32>| sum.at(digis.end).wrapping_sub(sum.at(digis.start));
            let charge = total(&sums.charge) as u32;
            let mut row = Row {
                position: first.position(),
                size: last.position() + 1 - first.position(),
                charge,
                moment: (total(&sums.moment) as u32)
                    .wrapping_sub(first.position().wrapping_mul(charge)),
            };

            // The exact variance decides as the rounded one does, unless they are near a tie.
            let adcs_and_seeds = total(&sums.adcs_and_seeds);
            let adc_sum = (adcs_and_seeds & (ONE_SEED - 1)) as f32;
            let square = adc_sum * adc_sum;
            let mut least_square = total(&sums.variance) as f32 * (0.01 * threshold_squared);
            if (least_square - square).abs() <= VARIANCE_SLACK * (square + 1.0) {
                least_square = rounded_variance(sums, digis.clone()) * threshold_squared;
            }
            let is_accepted =
                (adcs_and_seeds >= ONE_SEED) & (row.size <= max_size) & (least_square <= square);

            if amplitudes.len() < n_amplitudes + MODULE_STRIPS {
                std::hint::cold_path();
                amplitudes.resize(2 * n_amplitudes + 2 * MODULE_STRIPS, 0);
            }
            let out = &mut amplitudes[n_amplitudes..][..MODULE_STRIPS];
            out[..LANES].copy_from_slice(sums.amplitude.lanes(digis.start));
            let n_digis = u32::from(digis.end - digis.start);
            if row.size != n_digis.min(LANES as u32) && is_accepted {
                place_amplitudes(sums, digis, &mut out[..row.size as usize]);
            }
            if has_further_steps {
                let module = self.module(row.position);
                let density = charge as f32 * module.inverse_thickness;
                if !is_accepted || (settings.min_charge > 0.0 && density <= settings.min_charge) {
                    continue;
                }
                row = self.add_bad_neighbours(row, out);
            }
            // The verdict is too random to predict: write the row, and count it or not.
            rows[n_rows] = row;
            n_rows += usize::from(is_accepted);
            n_amplitudes += row.size as usize * usize::from(is_accepted);
        }
        found.rows.truncate(n_rows);
        found.n_amplitudes = n_amplitudes;
    }

    /// Cuts the kept digis at each gap that the settings do not bridge, and counts the candidates.
    #[inline(always)]
    fn link<S: Simd>(&self, simd: S, sums: &Sums, ends: &mut Candidates) -> u16 {
        let lane = i32x16::from_fn(simd, |i| i as i32);
        let mut n_candidates = 0;
        for first in (0..sums.n_kept).step_by(LANES) {
            let previous = i32x16::from_slice(simd, sums.kept.lanes(first));
            let kept = i32x16::from_slice(simd, sums.kept.lanes(first + 1));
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
            (kept.compress(is_cut)).store_slice(ends.first.lanes_mut(n_candidates));
            (previous.compress(is_cut)).store_slice(ends.last.lanes_mut(n_candidates));
            n_candidates += cuts.count_ones() as u16;
        }
        ends.last.lanes_mut(n_candidates)[0] = sums.kept.at(sums.n_kept);
        n_candidates
    }

    #[inline(always)]
    fn module(&self, position: u32) -> &Module {
        &self.modules[(position / MODULE_STRIDE) as usize]
    }

    /// The noise words of the module at a position, and the position's strip.
    #[inline(always)]
    fn strips_around(&self, position: u32) -> (&[u16], usize) {
        let module = self.module(position);
        let words = &self.tables.noise[module.first_strip as usize..][..module.n_strips as usize];
        (words, (position % MODULE_STRIDE) as usize)
    }

    #[inline(always)]
    fn are_bad_between(&self, left: Kept, right: Kept) -> bool {
        let (words, end) = self.strips_around(right.position());
        let gap = (right.position() - left.position() - 1) as usize;
        words[end - gap..end].iter().all(is_bad)
    }

    #[inline(always)]
    fn add_bad_neighbours(&self, row: Row, amplitudes: &mut [u8]) -> Row {
        let ((words, first), size) = (self.strips_around(row.position), row.size as usize);
        let most = usize::from(self.settings.max_adjacent_bad);
        let (before, after) = (words[..first].iter().rev(), words[first + size..].iter());
        let left = before.take(most).take_while(|word| is_bad(word)).count();
        let right = after.take(most).take_while(|word| is_bad(word)).count();
        if left + right > 0 {
            let amplitudes = &mut amplitudes[..left + size + right];
            amplitudes[size..].fill(0);
            amplitudes.rotate_right(left);
        }
        Row {
            position: row.position - left as u32,
            size: (left + size + right) as u32,
            charge: row.charge,
            moment: row.moment + left as u32 * row.charge,
        }
    }
}

/// The variance of the kept ones among these digis, added in strip order as CMSSW rounds it.
#[cold]
fn rounded_variance(sums: &Sums, digis: std::ops::Range<u16>) -> f32 {
    let counted = digis.filter(|&digi| sums.variance.at(digi + 1) != sums.variance.at(digi));
    let sigmas = counted.map(|digi| f32::from(sums.noise.at(digi)) * 0.1);
    sigmas.fold(0.0, |variance, sigma| variance + sigma * sigma)
}

/// Writes the amplitudes of a cluster that is long, or has strips without a digi.
#[cold]
fn place_amplitudes(sums: &Sums, digis: std::ops::Range<u16>, out: &mut [u8]) {
    let origin = sums.position.at(digis.start);
    out.fill(0);
    for digi in digis {
        out[usize::from(sums.position.at(digi) - origin)] = sums.amplitude.at(digi);
    }
}

fn is_bad(word: &u16) -> bool {
    word & BAD_STRIP != 0
}
