use std::fmt;
use std::str::FromStr;

use serde::{Deserialize, Serialize};

use crate::error::Error;

/// One segment of a response, `[y, b, c, d]`: at a distance `u` past the segment's first knot the
/// weight is `y + u (b + u (c + u d))`.
pub type Row = [f32; 4];

/// How a curve is drawn through a response's points. With two points every type is a straight line.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
#[non_exhaustive]
pub enum Interpolation {
    /// ROOT's cubic spline: two continuous derivatives, not-a-knot ends.
    #[default]
    TSpline3,
    /// Straight lines from knot to knot.
    Linear,
    /// Fritsch and Carlson's cubic, which stays between the values at each segment's ends.
    Monotonic,
    /// Akima's cubic, taking the right-hand secant where his weights vanish.
    Akima,
    /// The Kochanek-Bartels cubic with tension, continuity and bias at 0.
    KochanekBartels,
    /// One straight line through exactly two points, stored as its value at 0 and its slope.
    LinearFunc,
}

impl Interpolation {
    /// Every type.
    pub const ALL: &[Self] = &[
        Self::TSpline3,
        Self::Linear,
        Self::Monotonic,
        Self::Akima,
        Self::KochanekBartels,
        Self::LinearFunc,
    ];
}

impl fmt::Display for Interpolation {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        fmt::Debug::fmt(self, formatter)
    }
}

/// Reads MaCh3's names, in any letter case and with or without `-` or `_` between words.
impl FromStr for Interpolation {
    type Err = Error;

    fn from_str(text: &str) -> Result<Self, Error> {
        let name = text.trim().replace(['-', '_'], "");
        let found = Self::ALL
            .iter()
            .find(|kind| kind.to_string().eq_ignore_ascii_case(&name));
        found
            .copied()
            .ok_or_else(|| Error::Interpolation(text.to_owned()))
    }
}

/// Turns points into rows, in f64, reusing its working space from one response to the next.
#[derive(Default)]
pub struct Interpolator {
    widths: Vec<f64>,
    secants: Vec<f64>,
    slopes: Vec<f64>,
    uppers: Vec<f64>,
}

impl Interpolator {
    /// Hands `store` each segment's number and row. `x` rises and has two knots or more.
    pub fn rows(
        &mut self,
        kind: Interpolation,
        x: &[f64],
        y: &[f64],
        mut store: impl FnMut(usize, [f64; 4]),
    ) {
        self.widths.clear();
        self.widths
            .extend(x.windows(2).map(|pair| pair[1] - pair[0]));
        self.secants.clear();
        self.secants.extend(
            y.windows(2)
                .zip(&self.widths)
                .map(|(y, h)| (y[1] - y[0]) / h),
        );
        self.slopes.clear();

        match kind {
            Interpolation::LinearFunc => {
                let slope = self.secants[0];
                return store(0, [y[0] - slope * x[0], slope, 0.0, 0.0]);
            }
            _ if kind == Interpolation::Linear || x.len() == 2 => {
                for (i, &secant) in self.secants.iter().enumerate() {
                    store(i, [y[i], secant, 0.0, 0.0]);
                }
                return;
            }
            Interpolation::Monotonic => self.monotonic_slopes(),
            Interpolation::Akima => self.akima_slopes(),
            Interpolation::KochanekBartels => self.mean_slopes(),
            _ if x.len() == 3 => self.parabola_slopes(),
            _ => self.not_a_knot_slopes(),
        }
        for (i, ends) in self.slopes.windows(2).enumerate() {
            let (h, m) = (self.widths[i], self.secants[i]);
            let c = (3.0 * m - 2.0 * ends[0] - ends[1]) / h;
            let d = (ends[0] + ends[1] - 2.0 * m) / (h * h);
            store(i, [y[i], ends[0], c, d]);
        }
    }

    fn mean_slopes(&mut self) {
        let m = &self.secants;
        self.slopes.push(m[0]);
        self.slopes
            .extend(m.windows(2).map(|pair| (pair[0] + pair[1]) / 2.0));
        self.slopes.push(m[m.len() - 1]);
    }

    fn monotonic_slopes(&mut self) {
        self.mean_slopes();
        let t = &mut self.slopes;
        for (i, pair) in self.secants.windows(2).enumerate() {
            if (pair[0] < 0.0) != (pair[1] < 0.0) {
                t[i + 1] = 0.0;
            }
        }
        for (i, &m) in self.secants.iter().enumerate() {
            if m == 0.0 {
                (t[i], t[i + 1]) = (0.0, 0.0);
                continue;
            }
            let radius = (t[i] * t[i] + t[i + 1] * t[i + 1]).sqrt() / m.abs();
            if radius > 3.0 {
                t[i] *= 3.0 / radius;
                t[i + 1] *= 3.0 / radius;
            }
        }
    }

    fn akima_slopes(&mut self) {
        let m = &self.secants;
        let (last, before_last) = (m[m.len() - 1], m[m.len() - 2]);
        let extended = &mut self.uppers;
        extended.clear();
        extended.extend([3.0 * m[0] - 2.0 * m[1], 2.0 * m[0] - m[1]]);
        extended.extend(m);
        extended.extend([2.0 * last - before_last, 3.0 * last - 2.0 * before_last]);
        self.slopes.extend(extended.windows(4).map(|m| {
            let (p, q) = ((m[3] - m[2]).abs(), (m[1] - m[0]).abs());
            if p + q == 0.0 {
                m[2]
            } else {
                (p * m[1] + q * m[2]) / (p + q)
            }
        }));
    }

    fn parabola_slopes(&mut self) {
        let (h, m) = (&self.widths, &self.secants);
        let curvature = (m[1] - m[0]) / (h[0] + h[1]);
        let (left, right) = (curvature * h[0], curvature * h[1]);
        self.slopes.extend([m[0] - left, m[0] + left, m[1] + right]);
    }

    /// Solves the tridiagonal system by elimination; its pivots are all positive.
    fn not_a_knot_slopes(&mut self) {
        let (h, m, t) = (&self.widths, &self.secants, &mut self.slopes);
        let n = h.len();
        let end_condition = |end: usize, next: usize| {
            ((3.0 * h[end] + 2.0 * h[next]) * h[next] * m[end] + h[end] * h[end] * m[next])
                / (h[end] + h[next])
        };
        let uppers = &mut self.uppers;
        uppers.clear();
        uppers.push((h[0] + h[1]) / h[1]);
        t.push(end_condition(0, 1) / h[1]);
        for i in 1..n {
            let pivot = 2.0 * (h[i - 1] + h[i]) - h[i] * uppers[i - 1];
            uppers.push(h[i - 1] / pivot);
            t.push((3.0 * (h[i] * m[i - 1] + h[i - 1] * m[i]) - h[i] * t[i - 1]) / pivot);
        }
        let lower = h[n - 1] + h[n - 2];
        let pivot = h[n - 2] - lower * uppers[n - 1];
        t.push((end_condition(n - 1, n - 2) - lower * t[n - 1]) / pivot);
        for i in (0..n).rev() {
            t[i] -= uppers[i] * t[i + 1];
        }
    }
}
