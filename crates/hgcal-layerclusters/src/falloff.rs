//! The Gaussian and exponential kernels. Their twins are in `kernels/hgcal/search.cu`.

use std::f32::consts::LOG2_E;

use crate::{Kernel, Settings};

/// The weight `exp(-rate (d - mean)^power)`.
#[derive(Clone, Copy, Debug, Default)]
pub(crate) struct Falloff {
    /// 1 or 2.
    pub power: u32,
    pub mean: f32,
    pub rate: f32,
}

impl Falloff {
    /// `None` for the flat kernel.
    pub fn new(settings: &Settings) -> Option<Self> {
        let (power, mean, rate) = match settings.kernel {
            Kernel::Flat => return None,
            Kernel::Exponential => (1, 0.0, settings.kernel_rate),
            Kernel::Gaussian => (
                2,
                settings.kernel_mean,
                0.5 / (settings.kernel_sigma * settings.kernel_sigma),
            ),
        };
        Some(Self { power, mean, rate })
    }

    #[inline(always)]
    pub fn weight(&self, d2: f32) -> f32 {
        let offset = d2.sqrt() - self.mean;
        decay(
            self.rate
                * if self.power == 2 {
                    offset * offset
                } else {
                    offset
                },
        )
    }
}

/// e to the power of -t, for t from 0; 0 where that would be no ordinary number. It has no branch,
/// so a loop over it vectorises.
#[inline(always)]
fn decay(t: f32) -> f32 {
    // ln 2 in two parts, the first short enough for an exact product.
    const LN_2_HIGH: f32 = 355.0 / 512.0;
    const LN_2_EXCESS: f32 = 2.121_944_4e-4;
    /// Adding this leaves the nearest integer in the low bits.
    const ROUNDER: f32 = (1 << 23) as f32;
    let rounded = t * LOG2_E + ROUNDER;
    let halvings = rounded - ROUNDER;
    let r = (halvings * LN_2_HIGH - t) - halvings * LN_2_EXCESS;
    let high = 1.0 / 24.0 + r * (1.0 / 120.0 + r * (1.0 / 720.0 + r * (1.0 / 5040.0)));
    let series = 1.0 + r * (1.0 + r * (0.5 + r * (1.0 / 6.0 + r * high)));
    let value = series * f32::from_bits(127u32.wrapping_sub(rounded.to_bits()) << 23);
    if t > 87.0 { 0.0 } else { value }
}
