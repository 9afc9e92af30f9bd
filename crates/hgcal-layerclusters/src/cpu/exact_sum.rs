//! A sum of any finite `f32` values, rounded once. Its twin is in `kernels/hgcal/sums.cuh`.

/// Enough 32-bit digits for every `f32`, with room for carries.
const DIGITS: usize = 10;

/// A fixed-point number in units of 2^-149. Each digit has 32 spare bits, so adding never carries.
#[derive(Clone, Copy, Default)]
pub(super) struct ExactSum([i64; DIGITS]);

impl ExactSum {
    pub fn add(&mut self, value: f32) {
        let bits = value.to_bits();
        let shift = ((bits >> 23) & 0xff).max(1) - 1;
        let mantissa = (bits & 0x7fff_ffff) - (shift << 23);
        let term = i64::from(mantissa) << (shift % 32);
        let term = if value < 0.0 { -term } else { term };
        self.0[shift as usize / 32] += term & 0xffff_ffff;
        self.0[shift as usize / 32 + 1] += term >> 32;
    }

    /// The nearest `f32`, ties to even.
    pub fn round(mut self) -> f32 {
        self.carry();
        let negative = self.0[DIGITS - 1] < 0;
        if negative {
            self.0 = self.0.map(|digit| -digit);
            self.carry();
        }
        let top = (1..DIGITS).rfind(|&digit| self.0[digit] != 0).unwrap_or(1);
        // All that rounding needs of the lower digits is whether any is set.
        let sticky = self.0[..top - 1].iter().any(|&digit| digit != 0);
        let leading = (self.0[top] as u64) << 32 | self.0[top - 1] as u64 | u64::from(sticky);
        let size = (f64::from(leading as f32) * power_of_two(32 * (top as i32 - 1) - 149)) as f32;
        if negative { -size } else { size }
    }

    fn carry(&mut self) {
        for digit in 0..DIGITS - 1 {
            self.0[digit + 1] += self.0[digit] >> 32;
            self.0[digit] &= 0xffff_ffff;
        }
    }
}

pub(super) fn power_of_two(exponent: i32) -> f64 {
    f64::from_bits(((exponent + 1023) as u64) << 52)
}
