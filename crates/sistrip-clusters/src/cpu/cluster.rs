//! The three-threshold algorithm over runs of digis, eight strips at a time.
//!
//! Nearly every run is a whole cluster of at most eight strips, so a cluster usually costs one
//! vector step with no loop over its strips.

use fearless_simd::prelude::*;
use fearless_simd::{f32x8, i32x8};

use super::runs::{MODULE_STRIDE, Run, Runs};
use crate::conditions::Tables;
use crate::detector::{APV_STRIPS, MODULE_STRIPS};
use crate::kernels::{BAD_STRIP, Module};
use crate::settings::Settings;

const LANES: usize = 8;
/// How many runs ahead the noise is fetched: the table is far larger than the caches.
const PREFETCH_RUNS: usize = 24;

/// A cluster before its columns are computed.
#[derive(Clone, Copy, Debug)]
pub(super) struct Row {
    /// Of its first strip, as in [`Run::position`].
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

/// Linked strips over threshold. Its amplitudes are written after those of the accepted rows.
#[derive(Clone, Copy)]
struct Candidate {
    start: u32,
    end: u32,
    adc_sum: u32,
    variance: f32,
    has_seed: bool,
    charge: u32,
    moment: u32,
}

impl Candidate {
    fn empty_at(position: u32) -> Self {
        Self {
            start: position,
            end: position,
            adc_sum: 0,
            variance: 0.0,
            has_seed: false,
            charge: 0,
            moment: 0,
        }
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
    pub fn find<S: Simd>(&self, simd: S, input: &Runs, found: &mut Found) {
        let (noise, inverse_gain) = (
            self.tables.noise.as_slice(),
            self.tables.inverse_gain.as_slice(),
        );
        let (runs, bytes) = (input.runs.as_slice(), input.bytes.as_slice());
        let Settings {
            channel_threshold,
            seed_threshold,
            max_holes,
            max_bad,
            ..
        } = *self.settings;
        let reach = u32::from(max_holes.max(max_bad));
        let lane = i32x8::from_fn(simd, |i| i as i32);
        let zero = i32x8::splat(simd, 0);
        found.rows.clear();
        found.n_amplitudes = 0;
        make_room(found);

        let mut candidate = Candidate::empty_at(u32::MAX / 2);
        for (i, run) in runs.iter().enumerate() {
            if let Some(ahead) = runs.get(i + PREFETCH_RUNS) {
                prefetch(noise, ahead.strip_index as usize);
            }
            let Run {
                mut position,
                mut strip_index,
                mut offset,
                mut count,
            } = *run;
            let inverse_gain = inverse_gain[strip_index as usize / APV_STRIPS];
            loop {
                let words = &noise[strip_index as usize..][..LANES];
                let adcs = &bytes[offset as usize..][..LANES];
                let word = i32x8::from_fn(simd, |i| i32::from(words[i]));
                let adc = i32x8::from_fn(simd, |i| i32::from(adcs[i]));
                let adc_real: f32x8<S> = adc.to_float();
                let sigma = word.to_float::<f32x8<S>>() * 0.1;
                // `adc >= trunc(x)` is `adc + 1 > x`, at any size of x.
                let over = |threshold: f32| (adc_real + 1.0).simd_gt(sigma * threshold);
                let kept = (over(channel_threshold) & word.simd_lt(i32::from(BAD_STRIP)))
                    .to_bitmask() as u32;

                // The step takes the leading strips that are kept, or else skips one.
                let mut step = count.min(LANES as u32);
                let n_kept = kept.trailing_ones();
                if n_kept < step {
                    std::hint::cold_path();
                    step = n_kept;
                }
                if step == 0 {
                    std::hint::cold_path();
                    step = 1;
                } else {
                    let gap = position.wrapping_sub(candidate.end);
                    if gap > reach || (gap > 0 && !self.bridge(&candidate, gap, strip_index, found))
                    {
                        self.close(&candidate, found);
                        candidate = Candidate::empty_at(position);
                    }
                    let taken = lane.simd_lt(step as i32);
                    let amplitude =
                        taken.select(apply_gain(simd, adc, adc_real, inverse_gain), zero);
                    let distance = position - candidate.start;
                    let out =
                        &mut found.amplitudes[found.n_amplitudes + distance as usize..][..LANES];
                    out.copy_from_slice(&low_bytes(amplitude));

                    let sums = (taken.select(adc, zero) | amplitude << 16).reduce_sum() as u32;
                    candidate.adc_sum += sums & 0xFFFF;
                    candidate.charge += sums >> 16;
                    candidate.moment +=
                        (amplitude * lane).reduce_sum() as u32 + distance * (sums >> 16);
                    candidate.has_seed |= (over(seed_threshold) & taken).any_true();
                    // In strip order, as rounding requires; adding 0 for the other lanes is exact.
                    for variance in taken
                        .select(sigma * sigma, f32x8::splat(simd, 0.0))
                        .to_array()
                    {
                        candidate.variance += variance;
                    }
                    candidate.end = position + step;
                }
                count -= step;
                if count == 0 {
                    break;
                }
                position += step;
                strip_index += step;
                offset += step;
            }
        }
        self.close(&candidate, found);
    }

    /// Extends the candidate over the `gap` strips before `strip_index`, if the settings allow it.
    #[inline(always)]
    fn bridge(&self, candidate: &Candidate, gap: u32, strip_index: u32, found: &mut Found) -> bool {
        let between = &self.tables.noise[(strip_index - gap) as usize..strip_index as usize];
        let linked = gap <= u32::from(self.settings.max_holes) || between.iter().all(is_bad);
        if linked {
            let end = found.n_amplitudes + (candidate.end - candidate.start) as usize;
            found.amplitudes[end..][..gap as usize].fill(0);
        }
        linked
    }

    /// Makes the candidate a row if it passes every cut.
    #[inline(always)]
    fn close(&self, candidate: &Candidate, found: &mut Found) {
        let settings = self.settings;
        let size = candidate.end - candidate.start;
        let adc_sum = candidate.adc_sum as f32;
        let threshold_squared = settings.cluster_threshold * settings.cluster_threshold;
        let accepted = candidate.has_seed
            & (size <= u32::from(settings.max_size))
            & (candidate.variance * threshold_squared <= adc_sum * adc_sum);
        let mut row = Row {
            position: candidate.start,
            size,
            charge: candidate.charge,
            moment: candidate.moment,
        };
        if settings.min_charge > 0.0 || settings.max_adjacent_bad > 0 {
            if !accepted {
                return;
            }
            let module = &self.modules[(row.position / MODULE_STRIDE) as usize];
            if settings.min_charge > 0.0
                && row.charge as f32 * module.inverse_thickness <= settings.min_charge
            {
                return;
            }
            row = self.add_bad_neighbours(row, module, found);
        }
        // The verdict is too random to predict: write the row, then take it back.
        found.rows.push(row);
        found
            .rows
            .truncate(found.rows.len() - usize::from(!accepted));
        found.n_amplitudes += row.size as usize * usize::from(accepted);
        make_room(found);
    }

    #[inline(always)]
    fn add_bad_neighbours(&self, row: Row, module: &Module, found: &mut Found) -> Row {
        let words = &self.tables.noise[module.first_strip as usize..][..module.n_strips as usize];
        let (first, size) = ((row.position % MODULE_STRIDE) as usize, row.size as usize);
        let most = usize::from(self.settings.max_adjacent_bad);
        let left = words[..first]
            .iter()
            .rev()
            .take(most)
            .take_while(|word| is_bad(word))
            .count();
        let right = words[first + size..]
            .iter()
            .take(most)
            .take_while(|word| is_bad(word))
            .count();
        if left + right > 0 {
            let amplitudes = &mut found.amplitudes[found.n_amplitudes..][..left + size + right];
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

/// Leaves room for the widest candidate, and a vector store at its end.
#[inline(always)]
fn make_room(found: &mut Found) {
    let needed = found.n_amplitudes + MODULE_STRIPS + LANES;
    if found.amplitudes.len() < needed {
        std::hint::cold_path();
        found.amplitudes.resize(2 * needed, 0);
    }
}

fn is_bad(word: &u16) -> bool {
    word & BAD_STRIP != 0
}

/// The saturation codes 254 and 255 stay; other amplitudes are scaled, rounded and saturated.
#[inline(always)]
fn apply_gain<S: Simd>(simd: S, adc: i32x8<S>, adc_real: f32x8<S>, inverse_gain: f32) -> i32x8<S> {
    let scaled = adc_real * inverse_gain + 0.5;
    let saturated = scaled
        .simd_ge(1023.0)
        .select(i32x8::splat(simd, 255), scaled.min(254.0).to_int());
    adc.simd_gt(253).select(adc, saturated)
}

#[inline(always)]
fn low_bytes<S: Simd>(values: i32x8<S>) -> [u8; LANES] {
    let (low, high) = values.split();
    let halves = low.saturating_narrow(high).cast_unsigned();
    let bytes = halves.relaxed_narrow(halves).to_array();
    std::array::from_fn(|i| bytes[i])
}

#[inline(always)]
fn prefetch(words: &[u16], index: usize) {
    let address = words.as_ptr().wrapping_add(index);
    #[cfg(target_arch = "x86_64")]
    // SAFETY: every x86-64 processor has SSE, and a prefetch accepts any address.
    unsafe {
        std::arch::x86_64::_mm_prefetch::<{ std::arch::x86_64::_MM_HINT_T0 }>(address.cast());
    }
    #[cfg(not(target_arch = "x86_64"))]
    let _ = address;
}
