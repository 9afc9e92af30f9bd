//! Method 0 for sixteen digis at a time: their constants are gathered, then all is arithmetic.
//!
//! Twin: `reconstruct` in `method0.cu`, operation for operation.

use std::hint::black_box;

use bytemuck::{Pod, Zeroable};
use fearless_simd::prelude::*;
use fearless_simd::{f32x16, mask32x16};

use crate::kernels::{
    ChannelSetup, IS_QIE8, SAMPLE_NS, SATURATES, SATURATION_SAMPLES, WANTS_EFFECTIVE_PEDESTAL,
    Windows,
};
use crate::qie::Coder;
use crate::{Conditions, Status};

pub(super) const LANES: usize = 16;

type PerLane = [f32; LANES];

/// One sample of each lane.
#[repr(C, align(64))]
#[derive(Clone, Copy, Pod, Zeroable)]
struct Row {
    centre: PerLane,
    offset: PerLane,
    slope: PerLane,
    pedestal: PerLane,
    subtracted: PerLane,
    gain: PerLane,
}

/// What holds for a whole digi. Positions are row numbers: row 0 is the first sample it needs.
#[repr(C, align(64))]
#[derive(Clone, Copy, Pod, Zeroable)]
struct Headers {
    soi: PerLane,
    start: PerLane,
    end: PerLane,
    saturation_start: PerLane,
    frame_end: PerLane,
    saturates: PerLane,
    fc_per_photoelectron: PerLane,
    saturation: [PerLane; 3],
    resp_corr: PerLane,
}

pub(super) struct Lanes<'a, const SAMPLES: usize> {
    conditions: &'a Conditions,
    windows: Windows,
    qie_data: &'a [[f32; 32]],
    pedestals: &'a [[f32; 8]],
    effective_pedestals: &'a [[f32; 8]],
    gains: &'a [[f32; 4]],
    setups: [ChannelSetup; LANES],
    headers: Headers,
    /// What a lane does not need is left over from earlier digis, and masked out.
    rows: [Row; SAMPLES],
    n_rows: usize,
}

impl<'a, const SAMPLES: usize> Lanes<'a, SAMPLES> {
    #[inline(always)]
    pub fn new(conditions: &'a Conditions, windows: &Windows) -> Self {
        let [qie_data, pedestals, effective, gains] =
            conditions.per_capacitor().map(|table| table.values());
        Self {
            conditions,
            windows: *windows,
            qie_data: qie_data.as_chunks().0,
            pedestals: pedestals.as_chunks().0,
            effective_pedestals: effective.as_chunks().0,
            gains: gains.as_chunks().0,
            setups: Zeroable::zeroed(),
            headers: Headers::zeroed(),
            rows: [Row::zeroed(); SAMPLES],
            n_rows: 0,
        }
    }

    /// Finds the channels of the next digis, and draws their constants into the cache. The tables
    /// are larger than it, and in a loop this short the misses overlap.
    #[inline(always)]
    pub fn look_up(&mut self, raw_ids: &[u32]) {
        for (setup, &raw_id) in self.setups.iter_mut().zip(raw_ids) {
            *setup = self.conditions.setup(raw_id);
        }
        let touch = |setup: &ChannelSetup| {
            let slot = setup.slot as usize;
            let [first, .., last] = self.qie_data[slot];
            let middle = self.qie_data[slot][16];
            first
                + middle
                + last
                + self.pedestals[slot][0]
                + self.effective_pedestals[slot][0]
                + self.gains[slot][0]
        };
        black_box(self.setups.iter().map(touch).sum::<f32>());
    }

    /// Checks a digi and puts it into a lane. After an `Err` that lane's results mean nothing.
    #[inline(always)]
    pub fn gather(
        &mut self,
        lane: usize,
        soi: u8,
        codes: &[u8; SAMPLES],
        caps: &[u8; SAMPLES],
    ) -> Result<Status, Status> {
        let setup = self.setups[lane].under(&self.windows)?;
        let shifted = |shift: i32| ((i32::from(soi) + shift).max(0) as usize).min(SAMPLES);
        let (start, saturation_start) = (
            shifted(self.windows.energy_shift),
            shifted(self.windows.saturation_shift),
        );
        let end = (start + usize::from(setup.samples_to_add)).min(SAMPLES);
        let status = check(
            usize::from(soi),
            setup.has(IS_QIE8),
            pack(codes),
            pack(caps),
            SAMPLES,
        )?;
        if start == end {
            return Err(Status::EmptyWindow);
        }

        let first = start.min(saturation_start);
        let n_rows = (end + 1)
            .max(saturation_start + SATURATION_SAMPLES as usize)
            .min(SAMPLES)
            - first;
        self.n_rows = self.n_rows.max(n_rows);
        let row_of = |sample: usize| (sample as i32 - first as i32) as f32;
        let (headers, lane) = (&mut self.headers, lane % LANES);
        headers.soi[lane] = row_of(soi.into());
        headers.start[lane] = row_of(start);
        headers.end[lane] = row_of(end);
        headers.saturation_start[lane] = row_of(saturation_start);
        headers.frame_end[lane] = row_of(SAMPLES);
        headers.saturates[lane] = f32::from(setup.has(SATURATES));
        headers.fc_per_photoelectron[lane] = setup.fc_per_photoelectron;
        for (coefficient, value) in headers.saturation.iter_mut().zip(setup.saturation) {
            coefficient[lane] = value;
        }
        headers.resp_corr[lane] = setup.resp_corr;

        let slot = setup.slot as usize;
        let coder = Coder::new(setup.has(IS_QIE8), &self.qie_data[slot]);
        let (plain, gains) = (&self.pedestals[slot], &self.gains[slot]);
        let subtracted = if setup.has(WANTS_EFFECTIVE_PEDESTAL) {
            &self.effective_pedestals[slot]
        } else {
            plain
        };
        let samples = codes[first..].iter().zip(&caps[first..]);
        for (row, (&code, &cap)) in self.rows[..n_rows].iter_mut().zip(samples) {
            let cap = usize::from(cap % 4);
            [row.centre[lane], row.offset[lane], row.slope[lane]] = coder.terms(code.into(), cap);
            row.pedestal[lane] = plain[cap];
            row.subtracted[lane] = subtracted[cap];
            row.gain[lane] = gains[cap];
        }
        Ok(status)
    }

    /// The energies and times of the digis gathered since the last call.
    #[inline(always)]
    pub fn evaluate<S: Simd>(&mut self, simd: S) -> (PerLane, PerLane) {
        let rows = &self.rows[..std::mem::take(&mut self.n_rows)];
        let headers = &self.headers;
        let zero = f32x16::splat(simd, 0.0);
        let frame_end = load(simd, &headers.frame_end);

        let saturation_start = load(simd, &headers.saturation_start);
        let mut charges = [zero; SAMPLES];
        let mut signal = zero;
        for (t, (row, charge)) in rows.iter().zip(&mut charges).enumerate() {
            let t = f32x16::splat(simd, t as f32);
            *charge = (load(simd, &row.centre) - load(simd, &row.offset)) / load(simd, &row.slope);
            let counts = is_within(
                t,
                saturation_start,
                saturation_start + SATURATION_SAMPLES as f32,
            ) & t.simd_lt(frame_end);
            signal = counts.select(signal + (*charge - load(simd, &row.pedestal)), signal);
        }
        let pixels = signal / load(simd, &headers.fc_per_photoelectron);
        let [c0, c1, c2] = &headers.saturation;
        let factor = load(simd, c0) + load(simd, c1) * pixels + load(simd, c2) * pixels * pixels;

        let saturates = load(simd, &headers.saturates).simd_gt(zero);
        let (start, end) = (load(simd, &headers.start), load(simd, &headers.end));
        let (mut sum, mut peak, mut after_peak, mut peak_at) = (zero, zero, zero, start);
        for (t, (row, &charge)) in rows.iter().zip(&charges).enumerate() {
            let t = f32x16::splat(simd, t as f32);
            let pedestal = load(simd, &row.pedestal);
            let charge = saturates.select((charge - pedestal) * factor + pedestal, charge);
            let energy = load(simd, &row.gain)
                * ((charge - load(simd, &row.subtracted)) * load(simd, &headers.resp_corr));
            after_peak =
                (t.simd_eq(peak_at + 1.0) & t.simd_lt(frame_end)).select(energy, after_peak);
            let is_in_window = is_within(t, start, end);
            sum = is_in_window.select(sum + energy, sum);
            let is_peak = is_in_window & (t.simd_eq(start) | energy.simd_gt(peak));
            peak = is_peak.select(energy, peak);
            after_peak = is_peak.select(zero, after_peak);
            peak_at = is_peak.select(t, peak_at);
        }
        let has_tail = peak.simd_gt(zero) & after_peak.simd_gt(zero);
        let fraction = has_tail.select(after_peak / (peak + after_peak), zero);
        let time = (peak_at - load(simd, &headers.soi) + fraction) * SAMPLE_NS;
        (sum.to_array(), time.to_array())
    }
}

#[inline(always)]
fn load<S: Simd>(simd: S, values: &PerLane) -> f32x16<S> {
    f32x16::from_slice(simd, values)
}

#[inline(always)]
fn is_within<S: Simd>(t: f32x16<S>, start: f32x16<S>, end: f32x16<S>) -> mask32x16<S> {
    t.simd_ge(start) & t.simd_lt(end)
}

/// A byte per sample, the first lowest.
#[inline(always)]
fn pack<const SAMPLES: usize>(frame: &[u8; SAMPLES]) -> u128 {
    let mut bytes = [0; 16];
    bytes[..SAMPLES].copy_from_slice(frame);
    u128::from_le_bytes(bytes)
}

/// The status that a digi's own contents earn; an `Err` if it cannot be reconstructed.
#[inline(always)]
fn check(
    soi: usize,
    is_qie8: bool,
    codes: u128,
    caps: u128,
    samples: usize,
) -> Result<Status, Status> {
    let each_byte = (u128::MAX / 255) >> (8 * (16 - samples));
    let turn = ((caps as u32 & 3) * 0x0101_0101 + 0x0302_0100) & 0x0303_0303;
    let rotating = (u128::from(turn) * (1 << 64 | 1 << 32 | 1)) & (each_byte * 3);
    if soi >= samples {
        Err(Status::NoSampleOfInterest)
    } else if caps & (each_byte * 0xfc) != 0 {
        Err(Status::BadCapId)
    } else if is_qie8 && codes & (each_byte * 0x80) != 0 {
        Err(Status::BadAdcCode)
    } else {
        Ok(if caps == rotating {
            Status::Ok
        } else {
            Status::BrokenCapRotation
        })
    }
}
