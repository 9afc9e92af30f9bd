//! The entries of the planned tables, on either back end.

use gpu_core::{DeviceBuffer, Launch, Stream};
use rayon::prelude::*;

use super::LutSettings;
use crate::kernels::{
    self, IS_QIE8, LUT_DEEP, LUT_FINE_GRAIN, LUT_MAX, LUT_ZEROED, LutChannel, LutFactors,
    QIE11_CODES, SATURATES,
};
use crate::qie::Coder;
use crate::{Conditions, Kind, Result};

impl From<&LutSettings> for LutFactors {
    fn from(settings: &LutSettings) -> Self {
        Self {
            containment: settings.containment,
            one_sample_containment: settings.one_sample_containment,
        }
    }
}

pub(super) fn on_gpu(
    stream: &Stream,
    conditions: &Conditions,
    channels: &[LutChannel],
    factors: LutFactors,
    n_entries: usize,
) -> Result<Vec<u16>> {
    let shape = Launch::covering(channels.len() * QIE11_CODES as usize, QIE11_CODES);
    let channels = DeviceBuffer::from_slice(channels, stream)?;
    let entries = DeviceBuffer::new(n_entries, stream)?;
    let mut batch = stream.batch();
    let arguments = kernels::HcalLut {
        channels: batch.input(&channels),
        conditions: conditions.view(&mut batch)?,
        lut_corrs: match conditions.table(Kind::LutCorrs) {
            Some(table) => batch.input(table.on_device(stream)?.values()),
            None => bytemuck::Zeroable::zeroed(),
        },
        factors,
        entries: batch.output(&entries),
    };
    // SAFETY: there is a block per channel. The plan gave each its own stretch of the `n_entries`,
    // and a slot that every table has.
    unsafe { batch.launch(shape, arguments)? };
    batch.submit()?;
    Ok(entries.to_vec(stream)?)
}

/// Twin: `hcal_lut` in `lut.cu`, operation for operation.
pub(super) fn on_cpu(
    conditions: &Conditions,
    channels: &[LutChannel],
    factors: LutFactors,
) -> Vec<u16> {
    let [qie_data, _, pedestals, gains] = conditions.per_capacitor().map(|table| table.values());
    let lut_corrs = conditions.table(Kind::LutCorrs);
    let table_of = |channel: &LutChannel| {
        let mut entries = vec![0; channel.n_entries as usize];
        if channel.flags & LUT_ZEROED != 0 {
            return entries;
        }
        let slot = channel.slot as usize;
        let coder = Coder::new(channel.flags & IS_QIE8 != 0, &qie_data[32 * slot..][..32]);
        let lut_corr = lut_corrs.map_or(1.0, |table| table.values()[slot]);
        let pedestal = mean(CAPS.map(|cap| pedestals[8 * slot + cap]));
        let gain = mean(CAPS.map(|cap| lut_corr * (gains[4 * slot + cap] * channel.resp_corr)));
        for (code, entry) in entries.iter_mut().enumerate() {
            let charge = mean(CAPS.map(|cap| coder.charge(code, cap)));
            *entry = with_flags(channel, level(channel, factors, charge, pedestal, gain));
        }
        entries
    };
    let tables: Vec<_> = channels.par_iter().map(table_of).collect();
    tables.concat()
}

const CAPS: [usize; 4] = [0, 1, 2, 3];

pub(super) fn mean([a, b, c, d]: [f32; 4]) -> f32 {
    (a + b + c + d) * 0.25
}

fn level(channel: &LutChannel, factors: LutFactors, charge: f32, pedestal: f32, gain: f32) -> u16 {
    let pixels = factors.one_sample_containment * charge / channel.fc_per_photoelectron;
    let [c0, c1, c2] = channel.saturation;
    let saturation = match channel.flags & SATURATES {
        0 => 1.0,
        _ => c0 + c1 * pixels + c2 * pixels * pixels,
    };
    let energy = (charge - pedestal) * gain * channel.rcalib * saturation * factors.containment;
    let steps = energy / channel.divisors[0] / channel.divisors[1];
    if charge > pedestal + channel.margin && steps > 0.0 {
        steps.min(LUT_MAX as f32) as u16
    } else {
        0
    }
}

fn with_flags(channel: &LutChannel, level: u16) -> u16 {
    if channel.flags & LUT_FINE_GRAIN == 0 {
        return level;
    }
    let is_deep = channel.flags & LUT_DEEP != 0;
    level
        | u16::from(is_deep || level < 16) << 12
        | u16::from(is_deep && level >= 80) << 13
        | if level >= 64 { 3 << 14 } else { 0 }
}
