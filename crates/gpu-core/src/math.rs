//! Functions that give the same bits as their twins in `kernels/common/math.cuh`.
//!
//! The system's and CUDA's own versions differ in the last bit. These use only `+ − × ÷` and
//! `sqrt`, which both sides round alike, and have no branch that stops a loop from vectorising.
//! Each is within 4 units in the last place of the true value. Change a pair together.

use std::f32::consts::{FRAC_PI_2, FRAC_PI_4, LN_2, PI};

const NAN: f32 = f32::from_bits(0x7fc0_0000);

/// The value, with any NaN replaced by the one NaN that results may hold.
#[inline(always)]
pub fn canonical(x: f32) -> f32 {
    if x.is_nan() { NAN } else { x }
}

/// The natural logarithm.
#[inline(always)]
pub fn ln(x: f32) -> f32 {
    const SQRT_HALF: u32 = 0x3f35_04f3;
    // ln 2 in two parts, the first short enough for an exact product with the exponent.
    const LN_2_HIGH: f32 = 355.0 / 512.0;
    const LN_2_EXCESS: f32 = 2.121_944_4e-4;
    let is_subnormal = x < f32::MIN_POSITIVE;
    let shifted = (if is_subnormal { x * 8_388_608.0 } else { x })
        .to_bits()
        .wrapping_sub(SQRT_HALF);
    let exponent = ((shifted as i32 >> 23) - if is_subnormal { 23 } else { 0 }) as f32;
    // With 1 + f in [√½, √2), ln(1 + f) = 2 atanh s.
    let f = f32::from_bits((shifted & 0x007f_ffff) + SQRT_HALF) - 1.0;
    let s = f / (2.0 + f);
    let z = s * s;
    let tail = z * (2.0 / 3.0 + z * (2.0 / 5.0 + z * (2.0 / 7.0 + z * (2.0 / 9.0))));
    let result = exponent * LN_2_HIGH + (f - (s * (f - tail) + exponent * LN_2_EXCESS));
    let positive = if x == f32::INFINITY { x } else { result };
    let other = if x == 0.0 { f32::NEG_INFINITY } else { NAN };
    if x > 0.0 { positive } else { other }
}

/// The angle of the point (x, y) in radians, from −π to π.
#[inline(always)]
pub fn atan2(y: f32, x: f32) -> f32 {
    const TAN_PI_8: f32 = 0.414_213_57;
    let is_steep = y.abs() > x.abs();
    let (small, large) = if is_steep {
        (x.abs(), y.abs())
    } else {
        (y.abs(), x.abs())
    };
    let quotient = if small == large { 1.0 } else { small / large };
    let ratio = if large == 0.0 { small } else { quotient };
    let is_folded = ratio > TAN_PI_8;
    let t = if is_folded {
        (ratio - 1.0) / (ratio + 1.0)
    } else {
        ratio
    };
    let z = t * t;
    let high = 1.0 / 11.0 - z * (1.0 / 13.0 - z * (1.0 / 15.0 - z * (1.0 / 17.0)));
    let tail = z * (1.0 / 3.0 - z * (1.0 / 5.0 - z * (1.0 / 7.0 - z * (1.0 / 9.0 - z * high))));
    let angle = (if is_folded { FRAC_PI_4 } else { 0.0 }) + (t - t * tail);
    let angle = if is_steep { FRAC_PI_2 - angle } else { angle };
    let angle = if x.is_sign_negative() {
        PI - angle
    } else {
        angle
    };
    canonical(angle.copysign(y))
}

/// The inverse hyperbolic sine.
#[inline(always)]
pub fn asinh(x: f32) -> f32 {
    let a = x.abs();
    // ln(1 + excess), corrected for the rounding of that sum.
    let excess = a + a * a / (1.0 + (1.0 + a * a).sqrt());
    let sum = 1.0 + excess;
    let is_large = a > 4096.0;
    let log = ln(if is_large { a } else { sum });
    let near = if sum == 1.0 {
        a
    } else {
        log * (excess / (sum - 1.0))
    };
    canonical((if is_large { log + LN_2 } else { near }).copysign(x))
}
