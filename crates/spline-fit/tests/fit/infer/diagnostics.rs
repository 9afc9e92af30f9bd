use rand::{Rng, SeedableRng};
use rand_chacha::ChaCha8Rng;
use rand_distr::StandardNormal;
use spline_fit::infer::{Diagnostics, Marginal};

use super::assert_near;

/// Autoregressive chains of unit variance about these means.
fn autoregressive(means: &[f64], correlation: f64, n_steps: usize, seed: u64) -> Marginal {
    let (mut random, mut diagnostics) = (ChaCha8Rng::seed_from_u64(seed), Diagnostics::default());
    let mut normal = || random.sample::<f64, _>(StandardNormal);
    let mut offsets: Vec<_> = means.iter().map(|_| normal()).collect();
    for _ in 0..n_steps {
        offsets.iter_mut().for_each(|offset| {
            *offset = correlation * *offset + (1.0 - correlation * correlation).sqrt() * normal()
        });
        let values: Vec<_> = offsets
            .iter()
            .zip(means)
            .map(|(offset, mean)| offset + mean)
            .collect();
        diagnostics.add(&values.chunks(1).collect::<Vec<_>>());
    }
    diagnostics.marginals()[0]
}

#[test]
fn effective_sizes_are_those_of_autoregressive_chains() {
    for (n_chains, correlation, n_steps) in [
        (4, 0.0, 2000),
        (4, 0.5, 2000),
        (64, 0.9, 3001),
        (1, 0.95, 50_000),
        (4, -0.3, 9000),
    ] {
        let expected = (n_chains * n_steps) as f64 * (1.0 - correlation) / (1.0 + correlation);
        let ratio = |seed: u64| {
            let found = autoregressive(&vec![1e9; n_chains], correlation, n_steps, seed);
            assert_near(found.mean, 1e9, 4.0 / expected.sqrt());
            assert_near(found.sd, 1.0, 0.06);
            assert_near(found.r_hat, 1.0, 0.01);
            found.effective_size / expected
        };
        // One estimate scatters by up to a tenth.
        assert_near((0..10).map(ratio).sum::<f64>() / 10.0, 1.0, 0.08);
    }
}

#[test]
fn chains_that_disagree_are_shown_up() {
    let found = autoregressive(&[-1.0, 1.0], 0.0, 5000, 1);
    // The four halves' means have a variance of 4/3.
    assert_near(found.r_hat, (7.0f64 / 3.0).sqrt(), 0.03);
    assert!(found.effective_size < 50.0, "{found:?}");
    assert!(autoregressive(&[0.0; 4], 0.0, 7, 1).r_hat.is_nan());
}
