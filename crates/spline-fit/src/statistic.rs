//! The five test statistics and their derivatives, in forms that do not cancel.
//!
//! `n` is a bin's data, `m` its prediction and `s` its sum of squared weights. The twin is
//! `kernels/fit/statistic.cuh`, operation for operation: change both together.

use std::f64::consts::LN_2;

use crate::kernels::{self, LOW_MC, Term};
use crate::settings::Statistic;

/// A relative variance `s / m²` below this counts as none, and so does a prediction below it.
const NEGLIGIBLE: f64 = 1e-100;

impl Statistic {
    /// One bin's part of −ln L, from its data, its prediction and its sum of squared weights.
    pub fn value(self, data: f64, mc: f64, w2: f64) -> f64 {
        self.term(data, mc, w2).value
    }

    /// What the kernels call it.
    pub(crate) fn code(self) -> u32 {
        match self {
            Self::Poisson => kernels::POISSON,
            Self::BarlowBeeston => kernels::BARLOW_BEESTON,
            Self::IceCube => kernels::ICE_CUBE,
            Self::Pearson => kernels::PEARSON,
            Self::DembinskiAbdelmotteleb => kernels::DEMBINSKI_ABDELMOTTELEB,
        }
    }

    pub(crate) fn term(self, n: f64, mc: f64, s: f64) -> Term {
        let m = if mc < 0.0 { 0.0 } else { mc };
        // MaCh3's guard against a logarithm of 0.
        let is_raised = m < LOW_MC && n > LOW_MC;
        let guarded = if is_raised { LOW_MC } else { m };
        let is_ice_cube = self == Self::IceCube && s > NEGLIGIBLE * m * m;
        let mut result = match self {
            _ if is_ice_cube => ice_cube(n, m, s),
            Self::Pearson if n == 0.0 => term(0.5 * m, 0.5, 0.0),
            _ if m < LOW_MC && !is_raised && (n >= m || m < NEGLIGIBLE) => empty(n),
            Self::Pearson => pearson(n, guarded),
            Self::BarlowBeeston => barlow_beeston(n, guarded, s),
            Self::DembinskiAbdelmotteleb => dembinski_abdelmotteleb(n, guarded, s),
            Self::Poisson | Self::IceCube => poisson(n, guarded),
        };
        if mc < 0.0 || (is_raised && !is_ice_cube) {
            result.by_mc = 0.0;
        }
        result
    }
}

fn term(value: f64, by_mc: f64, by_w2: f64) -> Term {
    Term {
        value,
        by_mc,
        by_w2,
    }
}

/// A bin with next to nothing in it. Without data, any prediction would cost its own size.
fn empty(n: f64) -> Term {
    term(0.0, f64::from(n == 0.0), 0.0)
}

/// The logarithm of a positive, normal `x`. Near 1 it is taken from `excess`, which is `x − 1`
/// without that subtraction's rounding.
fn ln(x: f64, excess: f64) -> f64 {
    const SQRT_HALF: u64 = 0x3fe6_a09e_667f_3bcd;
    let shifted = x.to_bits().wrapping_sub(SQRT_HALF);
    let exponent = (shifted as i64 >> 52) as f64;
    let mantissa = f64::from_bits((shifted & 0x000f_ffff_ffff_ffff) + SQRT_HALF);
    // With 1 + f in [√½, √2), ln(1 + f) = 2 atanh s.
    let f = if exponent == 0.0 {
        excess
    } else {
        mantissa - 1.0
    };
    let s = f / (2.0 + f);
    let z = s * s;
    let z2 = z * z;
    let odd =
        2.0 / 3.0 + z2 * (2.0 / 7.0 + z2 * (2.0 / 11.0 + z2 * (2.0 / 15.0 + z2 * (2.0 / 19.0))));
    let even =
        2.0 / 5.0 + z2 * (2.0 / 9.0 + z2 * (2.0 / 13.0 + z2 * (2.0 / 17.0 + z2 * (2.0 / 21.0))));
    let tail = z * odd + z2 * even;
    exponent * LN_2 + (f - s * (f - tail))
}

fn ln_1p(x: f64) -> f64 {
    ln(1.0 + x, x)
}

/// m − n + n ln(n / m).
fn deviance(n: f64, m: f64) -> f64 {
    if n < NEGLIGIBLE {
        return m;
    }
    (m - n) - n * ln(m / n, (m - n) / n)
}

fn poisson(n: f64, m: f64) -> Term {
    term(
        deviance(n, m),
        if n == 0.0 { 1.0 } else { (m - n) / m },
        0.0,
    )
}

fn pearson(n: f64, m: f64) -> Term {
    let ratio = n / m;
    term(
        0.5 * (n - m) * ((n - m) / m),
        0.5 * (1.0 - ratio * ratio),
        0.0,
    )
}

/// `beta` scales the prediction, and is at its best value, so it drops out of the derivatives.
fn barlow_beeston(n: f64, m: f64, s: f64) -> Term {
    let mf = s / m;
    let (f, q) = (mf / m, mf - 1.0);
    let root = (q * q + 4.0 * n * f).sqrt();
    let beta = if q > 0.0 {
        2.0 * n * f / (root + q)
    } else {
        0.5 * (root - q)
    };
    // (beta − 1) / f, which stays exact as f goes to 0.
    let t = 2.0 * (n - m) / (1.0 + mf + root);
    let by_mc = -t / m;
    term(
        deviance(n, beta * m) + 0.5 * t * t * f,
        by_mc,
        -0.5 * by_mc * by_mc,
    )
}

fn dembinski_abdelmotteleb(n: f64, m: f64, s: f64) -> Term {
    if s <= NEGLIGIBLE * m * m {
        return poisson(n, m);
    }
    let k = m / s * m;
    let (beta, excess) = ((n + k) / (m + k), (n - m) / (m + k));
    let penalty = k * (excess - ln(beta, excess));
    term(
        deviance(n, beta * m) + penalty,
        (2.0 * penalty - k * excess) / m,
        -penalty / s,
    )
}

/// Stirling's series for ln Γ(x), and for its derivative less ln x. Exact from x = 16 on.
fn stirling(x: f64) -> (f64, f64) {
    let r = 1.0 / x;
    let z = r * r;
    let value = r
        * (1.0 / 12.0
            - z * (1.0 / 360.0 - z * (1.0 / 1260.0 - z * (1.0 / 1680.0 - z * (1.0 / 1188.0)))));
    let slope = z
        * (1.0 / 12.0
            - z * (1.0 / 120.0 - z * (1.0 / 252.0 - z * (1.0 / 240.0 - z * (1.0 / 132.0)))));
    (value, -0.5 * r - slope)
}

/// ln Γ(a + n) − ln Γ(a) and its derivative by `a`, without forming either logarithm. a ≥ 1.
fn ln_rising(mut a: f64, n: f64) -> (f64, f64) {
    let (mut ratio, mut slope) = (1.0, 0.0);
    while a < 16.0 {
        ratio *= (a + n) / a;
        slope += n / (a * (a + n));
        a += 1.0;
    }
    let growth = ln_1p(n / a);
    let (high, low) = (stirling(a + n), stirling(a));
    let leading = (a - 0.5) * growth + n * (ln(a + n, a + n - 1.0) - 1.0);
    (
        leading + (high.0 - low.0) - ln(ratio, ratio - 1.0),
        growth + (high.1 - low.1) + slope,
    )
}

/// The prediction is taken as a gamma distribution of shape `a` and rate `b`.
fn ice_cube(n: f64, m: f64, s: f64) -> Term {
    if m <= n && n <= LOW_MC {
        return empty(n);
    }
    let ceiling = term(deviance(n, LOW_MC), 0.0, 0.0);
    if m == 0.0 {
        return ceiling;
    }
    let b = m / s;
    let a = m * b + 1.0;
    let spread = ln_1p(s / m);
    let rising = ln_rising(a, n);
    let value = a * spread + (n * ln_1p(b) - rising.0) + ln_rising(1.0, n).0;
    if m <= n && value > ceiling.value {
        return ceiling;
    }
    let (by_a, by_ln_b) = (spread - rising.1, (n * b - a) / (1.0 + b));
    term(
        value,
        2.0 * b * by_a + by_ln_b / m,
        -(m * b * by_a + by_ln_b) / s,
    )
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn logarithms_agree_with_the_systems() {
        for x in (-3000..3000).map(|step| 1.07_f64.powi(step)) {
            assert!(
                (ln(x, x - 1.0) - x.ln()).abs() <= 4e-16 * x.ln().abs(),
                "{x}"
            );
            assert!((ln_1p(x) - x.ln_1p()).abs() <= 6e-16 * x.ln_1p(), "{x}");
        }
    }

    #[test]
    fn derivatives_agree_with_differences() {
        let cases = [0.0, 0.5, 3.0, 40.0, 1e4].into_iter().flat_map(|n| {
            [
                (0.3, 0.02),
                (0.3, 2.0),
                (7.0, 1.5),
                (55.0, 300.0),
                (9e3, 1e3),
            ]
            .map(|(m, s)| (n, m, s))
        });
        for (n, m, s) in cases {
            for statistic in Statistic::ALL {
                const STEP: f64 = 1e-5;
                let at =
                    |by_m: f64, by_s: f64| statistic.value(n, m * (1.0 + by_m), s * (1.0 + by_s));
                let found = statistic.term(n, m, s);
                for (slope, difference) in [
                    (found.by_mc * m, at(STEP, 0.0) - at(-STEP, 0.0)),
                    (found.by_w2 * s, at(0.0, STEP) - at(0.0, -STEP)),
                ] {
                    let error = (slope - difference / (2.0 * STEP)).abs();
                    assert!(
                        error < 1e-6 * (1.0 + slope.abs() + found.value),
                        "{statistic} {n} {m} {s}"
                    );
                }
            }
        }
    }
}
