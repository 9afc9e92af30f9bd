//! The digis of a few modules as runs of adjacent strips, whichever form they came in.

use std::ops::Range;

use bytemuck::Zeroable;

use super::column::Column;
use crate::detector::{APV_STRIPS, CHANNEL_STRIPS, MODULE_PAIRS};
use crate::digis::{SortedDigis, strip_of};
use crate::dropped::{DropReason, Dropped};
use crate::format::{Channel, Groups, Samples, saturate};
use crate::kernels::Module;

/// Positions give each module this many strips, so that no allowed gap reaches the next module.
pub(super) const MODULE_STRIDE: u32 = 1024;
/// How many strips of a run are read at once. Most runs are no longer.
pub(super) const RUN_LANES: usize = 8;
/// An APV with more digis than this is a shot.
const SHOT_DIGIS: usize = 64;

/// Digis on adjacent strips of one APV.
#[derive(Clone, Copy, Debug, Zeroable)]
pub(super) struct Run {
    /// `MODULE_STRIDE * module + strip` of the first digi, modules counting from the tile's first.
    pub position: u32,
    /// The first digi's strip in the conditions.
    pub strip_index: u32,
    /// Where the ADCs begin in [`Runs::bytes`].
    pub offset: u32,
    pub count: u32,
}

pub(super) struct Runs {
    runs: Box<Column<Run>>,
    n_runs: u16,
    /// Holds the ADCs, and room for a vector load past the last.
    pub bytes: Vec<u8>,
    n_bytes: usize,
}

impl Runs {
    pub fn new() -> Self {
        Self {
            runs: bytemuck::zeroed_box(),
            n_runs: 0,
            bytes: Vec::new(),
            n_bytes: 0,
        }
    }

    /// By rising position.
    #[inline(always)]
    pub fn runs(&self) -> &[Run] {
        self.runs.range(0..self.n_runs)
    }

    fn clear(&mut self) {
        self.n_runs = 0;
        self.n_bytes = 0;
    }

    #[inline(always)]
    fn push(&mut self, run: Run) {
        self.runs.set(self.n_runs, run);
        self.n_runs += 1;
    }

    #[inline(always)]
    fn make_room(&mut self) {
        let needed = self.n_bytes + Channel::MAX_BYTES + CHANNEL_STRIPS;
        if self.bytes.len() < needed {
            self.bytes.resize(2 * needed, 0);
        }
    }

    /// Reads the channels that fill `slots`, three to a module.
    #[inline(always)]
    pub fn read_channels(
        &mut self,
        payload: &[u8],
        channels: &[Channel],
        slots: &[Option<u16>],
        modules: &[Module],
        noise: &[u16],
        drops: &mut Vec<Dropped>,
    ) {
        self.clear();
        for (m, (module, slots)) in modules
            .iter()
            .zip(slots.chunks_exact(MODULE_PAIRS))
            .enumerate()
        {
            for (pair, slot) in slots.iter().enumerate() {
                let Some(index) = slot.map(usize::from) else {
                    continue;
                };
                let strip = (pair * CHANNEL_STRIPS) as u32;
                let origin = (m as u32 * MODULE_STRIDE + strip, module.first_strip + strip);
                if self.read_channel(payload, channels[index], origin, noise) {
                    drops.push(Dropped::channel(index, DropReason::BadGroup));
                }
            }
        }
    }

    /// Returns whether a damaged group cut the channel. `origin` is the position and the strip
    /// index of its strip 0.
    #[inline(always)]
    fn read_channel(
        &mut self,
        payload: &[u8],
        channel: Channel,
        origin: (u32, u32),
        noise: &[u16],
    ) -> bool {
        self.make_room();
        let start = self.n_bytes + channel.unscramble(payload, &mut self.bytes[self.n_bytes..]);
        self.n_bytes = start + usize::from(channel.len);
        let (used, free) = self.bytes.split_at_mut(self.n_bytes);
        let body = &used[start..];
        let (runs, mut n_runs) = (&mut *self.runs, self.n_runs);
        let mut push = |strip: usize, mut count: usize, offset: usize| {
            let run = |strip: usize, count: usize, offset: usize| Run {
                position: origin.0 + strip as u32,
                strip_index: origin.1 + strip as u32,
                offset: offset as u32,
                count: count as u32,
            };
            prefetch(noise, origin.1 as usize + strip);
            prefetch(noise, origin.1 as usize + strip + RUN_LANES - 1);
            let mut skipped = 0;
            if strip ^ (strip + count - 1) >= APV_STRIPS {
                std::hint::cold_path();
                skipped = APV_STRIPS - strip;
                count -= skipped;
                runs.set(n_runs, run(strip, skipped, offset));
                n_runs += 1;
            }
            runs.set(n_runs, run(strip + skipped, count, offset + skipped));
            n_runs += 1;
        };

        // Plain bytes are used where they lie.
        if channel.samples == Samples::Byte {
            let mut groups = Groups::new(body, Samples::Byte);
            for group in &mut groups {
                push(group.first_strip, group.count, start + group.offset);
            }
            self.n_runs = n_runs;
            return groups.was_cut();
        }
        let mut groups = Groups::new(body, channel.samples);
        for group in &mut groups {
            for (i, adc) in free[group.first_strip..][..group.count]
                .iter_mut()
                .enumerate()
            {
                *adc = saturate(channel.samples.get(&body[group.offset..], i));
            }
            push(
                group.first_strip,
                group.count,
                self.n_bytes + group.first_strip,
            );
        }
        self.n_runs = n_runs;
        self.n_bytes += CHANNEL_STRIPS;
        groups.was_cut()
    }

    /// Reads the digis of the conditions' modules `tile`.
    pub fn read_digis(&mut self, digis: &SortedDigis, modules: &[Module], tile: Range<usize>) {
        self.clear();
        for (m, index) in tile.enumerate() {
            self.make_room();
            let rows = digis.module_start[index] as usize..digis.module_start[index + 1] as usize;
            for packed in &digis.packed[rows] {
                let strip = strip_of(*packed);
                self.push_digi(
                    m as u32 * MODULE_STRIDE + strip,
                    modules[index].first_strip + strip,
                    *packed as u8,
                );
            }
        }
    }

    #[inline(always)]
    fn push_digi(&mut self, position: u32, strip_index: u32, adc: u8) {
        match self.runs.range_mut(0..self.n_runs).last_mut() {
            Some(run)
                if run.position + run.count == position
                    && !position.is_multiple_of(APV_STRIPS as u32) =>
            {
                run.count += 1
            }
            _ => self.push(Run {
                position,
                strip_index,
                offset: self.n_bytes as u32,
                count: 1,
            }),
        }
        self.bytes[self.n_bytes] = adc;
        self.n_bytes += 1;
    }

    /// Subtracts the median from each APV that is a shot; the digis at or under it are removed.
    pub fn remove_shots(&mut self) {
        let old_runs = self.runs().to_vec();
        self.n_runs = 0;
        let apv = |run: &Run| run.position / APV_STRIPS as u32;
        for runs in old_runs.chunk_by(|a, b| apv(a) == apv(b)) {
            let Some(twice_median) = self.twice_shot_median(runs) else {
                runs.iter().for_each(|&run| self.push(run));
                continue;
            };
            self.make_room();
            for run in runs {
                for i in 0..run.count {
                    let adc = self.bytes[(run.offset + i) as usize];
                    let twice_adc = 2 * u16::from(adc);
                    if twice_adc > twice_median {
                        let adc = if adc >= 254 {
                            adc
                        } else {
                            ((twice_adc - twice_median) / 2) as u8
                        };
                        self.push_digi(run.position + i, run.strip_index + i, adc);
                    }
                }
            }
        }
    }

    /// The sum of the 64th and the 65th highest ADC of an APV, unless the 65th is 0 or absent.
    fn twice_shot_median(&self, runs: &[Run]) -> Option<u16> {
        if runs.iter().map(|run| run.count as usize).sum::<usize>() <= SHOT_DIGIS {
            return None;
        }
        let mut adcs = [0; APV_STRIPS];
        for run in runs {
            let count = run.count as usize;
            adcs[run.position as usize % APV_STRIPS..][..count]
                .copy_from_slice(&self.bytes[run.offset as usize..][..count]);
        }
        adcs.sort_unstable_by(|a, b| b.cmp(a));
        (adcs[SHOT_DIGIS] != 0)
            .then(|| u16::from(adcs[SHOT_DIGIS - 1]) + u16::from(adcs[SHOT_DIGIS]))
    }
}

/// Asks for an element of a table that is far larger than the caches, well before its use.
#[inline(always)]
fn prefetch<T>(table: &[T], index: usize) {
    let address = table.as_ptr().wrapping_add(index);
    #[cfg(target_arch = "x86_64")]
    // SAFETY: every x86-64 processor has SSE, and a prefetch accepts any address.
    unsafe {
        std::arch::x86_64::_mm_prefetch::<{ std::arch::x86_64::_MM_HINT_T0 }>(address.cast());
    }
    #[cfg(not(target_arch = "x86_64"))]
    let _ = address;
}
