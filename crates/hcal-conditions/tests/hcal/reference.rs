//! Method 0 in plain `f64`, one digi at a time. It shares no code with the crate.

use std::iter::repeat_n;
use std::sync::LazyLock;

use hcal_conditions::{Settings, Unit};

use crate::detector::{Channel, Digi, SATURATION};

/// The rounding that `f32` may add to a sample's energy, relative to the terms that form it.
const ROUNDING: f64 = 16.0 * f32::EPSILON as f64 / 2.0;

static QIE8: LazyLock<Vec<f64>> = LazyLock::new(|| {
    centres(
        -1.0,
        &[(15, 1.0), (7, 2.0), (4, 3.0), (3, 4.0), (2, 5.0)],
        5.0,
        2,
    )
});
static QIE11: LazyLock<Vec<f64>> =
    LazyLock::new(|| centres(-0.5, &[(16, 1.0), (20, 2.0), (21, 4.0), (6, 8.0)], 8.0, 3));

fn centres(mut first_edge: f64, steps: &[(usize, f64)], scale: f64, overlap: usize) -> Vec<f64> {
    let mut centres = Vec::new();
    for range in 0..4 {
        let mut edges = vec![first_edge];
        for step in steps
            .iter()
            .flat_map(|&(count, step)| repeat_n(step, count))
        {
            edges.push(edges[edges.len() - 1] + step * scale.powi(range));
        }
        let last = edges.len() - 1;
        centres.extend(edges.windows(2).map(|pair| (pair[0] + pair[1]) / 2.0));
        centres.push(edges[last] + (edges[last] - edges[last - 1]) / 2.0);
        first_edge = edges[edges.len() - overlap];
    }
    centres
}

pub fn charge(channel: &Channel, code: u8, cap: u8) -> f64 {
    let centres = if channel.chip == 0 { &QIE8 } else { &QIE11 };
    let column = 4 * usize::from(cap) + usize::from(code) / (centres.len() / 4);
    (centres[usize::from(code)] - f64::from(channel.offsets[column]))
        / f64::from(channel.slopes[column])
}

fn pedestal(channel: &Channel, means: &[f32; 4], cap: u8, unit: Unit) -> f64 {
    let mean = f64::from(means[usize::from(cap)]);
    if unit == Unit::Fc {
        return mean;
    }
    let [below, above] = [0, 1].map(|step| charge(channel, mean as u8 + step, cap));
    below + mean.fract() * (above - below)
}

#[derive(Debug)]
pub struct Hit {
    pub energy: f64,
    pub energy_tolerance: f64,
    /// The time and its tolerance; `None` if rounding could change the peak or a sign.
    pub time: Option<(f64, f64)>,
}

/// `None` if the window is empty.
pub fn method0(channel: &Channel, unit: Unit, digi: &Digi, settings: &Settings) -> Option<Hit> {
    let samples = digi.adc.len();
    let window = |shift: i8, length: usize| {
        let start = (i32::from(digi.soi) + i32::from(shift)).max(0) as usize;
        start..samples.min(start + length)
    };
    let raw = |t: usize| charge(channel, digi.adc[t], digi.capid[t]);
    let plain = |t: usize| pedestal(channel, &channel.pedestals, digi.capid[t], unit);

    let is_qie11 = channel.chip == 2;
    let signal: f64 = window(settings.saturation_shift, 3)
        .map(|t| raw(t) - plain(t))
        .sum();
    let pixels = signal / f64::from(channel.fc_per_pe);
    let [c0, c1, c2] = SATURATION[channel.sipm_type - 1].map(f64::from);
    let factor = if is_qie11 {
        c0 + c1 * pixels + c2 * pixels.powi(2)
    } else {
        1.0
    };
    let means = if is_qie11 && settings.effective_pedestals {
        &channel.effective_pedestals
    } else {
        &channel.pedestals
    };

    let (mut energies, mut errors) = (vec![0.0; samples + 1], vec![0.0; samples + 1]);
    for t in 0..samples {
        let subtracted = pedestal(channel, means, digi.capid[t], unit);
        let gain =
            f64::from(channel.gains[usize::from(digi.capid[t])]) * f64::from(channel.resp_corr);
        energies[t] = gain * ((raw(t) - plain(t)) * factor + plain(t) - subtracted);
        errors[t] = ROUNDING * gain * ((raw(t).abs() + plain(t).abs()) * factor + subtracted.abs());
    }

    let added = window(
        settings.window_shift,
        settings
            .samples_to_add
            .map_or(channel.samples_to_add, usize::from),
    );
    let peak = added.clone().reduce(|best, t| {
        if energies[t] > energies[best] {
            t
        } else {
            best
        }
    })?;
    let (height, tail) = (energies[peak], energies[peak + 1]);
    // Equal codes on one capacitor tie in any precision.
    let is_same_as_peak =
        |t: usize| (digi.adc[t], digi.capid[t]) == (digi.adc[peak], digi.capid[peak]);
    let has_rival = added
        .clone()
        .any(|t| !is_same_as_peak(t) && height - energies[t] <= errors[peak] + errors[t]);
    let has_clear_signs = height.abs() >= errors[peak] && tail.abs() >= errors[peak + 1];
    let (fraction, fraction_error) = if height > 0.0 && tail > 0.0 {
        (
            tail / (height + tail),
            (errors[peak] + errors[peak + 1]) / (height + tail),
        )
    } else {
        (0.0, 0.0)
    };
    let time = 25.0 * (peak as f64 - f64::from(digi.soi) + fraction);
    Some(Hit {
        energy: energies[added.clone()].iter().sum(),
        energy_tolerance: errors[added].iter().sum(),
        time: (has_clear_signs && !has_rival)
            .then_some((time, 25.0 * fraction_error + ROUNDING * time.abs())),
    })
}
