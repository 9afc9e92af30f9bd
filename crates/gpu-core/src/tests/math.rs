//! The twin functions against the system's, in double precision.

use rand::{Rng, SeedableRng};

use crate::math::{asinh, atan2, canonical, ln};

/// Every pair of special values, then pairs of any bits and of everyday size.
pub fn sample_pairs(n_random: usize) -> Vec<(f32, f32)> {
    let edges = [
        0.0,
        1e-45,
        f32::MIN_POSITIVE,
        0.5,
        1.0,
        4096.0,
        f32::MAX,
        f32::INFINITY,
        f32::NAN,
    ];
    let signed = || edges.iter().flat_map(|&x| [x, -x]);
    let mut pairs: Vec<_> = signed()
        .flat_map(|x| signed().map(move |y| (x, y)))
        .collect();
    let mut random = rand_chacha::ChaCha8Rng::seed_from_u64(1);
    for _ in 0..n_random / 2 {
        pairs.push((
            f32::from_bits(random.random()),
            f32::from_bits(random.random()),
        ));
        pairs.push((
            random.random_range(-4.0..4.0),
            random.random_range(-4.0..4.0),
        ));
    }
    pairs
}

#[track_caller]
fn check(ours: f32, exact: f64, x: f32, y: f32) {
    let rounded = canonical(exact as f32);
    let allowed = if rounded.is_finite() { 4 } else { 0 };
    let error = ours.to_bits().abs_diff(rounded.to_bits());
    assert!(
        error <= allowed,
        "at x = {x:e}, y = {y:e}: {ours:e}, not {rounded:e}"
    );
}

#[test]
fn each_is_within_four_units_in_the_last_place() {
    for (x, y) in sample_pairs(2_000_000) {
        check(ln(x), f64::from(x).ln(), x, y);
        check(atan2(y, x), f64::from(y).atan2(x.into()), x, y);
        check(asinh(x), f64::from(x).asinh(), x, y);
    }
}
