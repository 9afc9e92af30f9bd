//! Random numbers that depend on the seed, the step and the chain alone, so that a checkpoint
//! need not hold a generator.

use rand_chacha::ChaCha8Rng;
use rand_chacha::rand_core::{RngCore, SeedableRng};

pub(super) struct Random(ChaCha8Rng);

impl Random {
    pub fn new(seed: u64, step: u64, chain: u64) -> Self {
        let key = [seed, step, chain, 0].map(u64::to_le_bytes);
        Self(ChaCha8Rng::from_seed(bytemuck::cast(key)))
    }

    /// Between 0 and 1, and never either.
    pub fn uniform(&mut self) -> f64 {
        ((self.0.next_u64() >> 12) as f64 + 0.5) / (1u64 << 52) as f64
    }

    pub fn coin(&mut self) -> bool {
        self.uniform() < 0.5
    }

    /// Marsaglia's polar method. `rand_distr` calls the system's logarithm, whose bits vary.
    pub fn normals(&mut self, n: usize) -> Vec<f64> {
        let mut normals = Vec::with_capacity(n + 1);
        while normals.len() < n {
            let (a, b) = (2.0 * self.uniform() - 1.0, 2.0 * self.uniform() - 1.0);
            let square = a * a + b * b;
            if square < 1.0 {
                let scale = (-2.0 * libm::log(square) / square).sqrt();
                normals.extend([a * scale, b * scale]);
            }
        }
        normals.truncate(n);
        normals
    }

    /// A χ² with twice `n_pairs` degrees of freedom.
    pub fn chi_squared(&mut self, n_pairs: usize) -> f64 {
        // A product of so many uniforms cannot underflow.
        const RUN: usize = 16;
        let run = |first: usize| {
            libm::log(
                (first..n_pairs.min(first + RUN))
                    .map(|_| self.uniform())
                    .product(),
            )
        };
        -2.0 * (0..n_pairs).step_by(RUN).map(run).sum::<f64>()
    }
}
