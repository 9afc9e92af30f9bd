//! Means, split R-hat and effective sample sizes, in memory that does not grow with the chains.
//!
//! Each chain is kept as sums over blocks, which double in length when there are too many. The
//! variance of a mean is the same from blocks as from draws, and Geyer's rule estimates it.

use super::matrix::dot;

/// Blocks for all chains together, unless there are very few chains or very many.
const BLOCKS: usize = 8192;
/// Each half of a chain needs this many blocks for a variance.
const FEWEST_BLOCKS: usize = 4;

/// What the chains say of one parameter.
#[derive(Clone, Copy, Debug, PartialEq)]
#[non_exhaustive]
pub struct Marginal {
    /// The mean of the draws.
    pub mean: f64,
    /// Their standard deviation.
    pub sd: f64,
    /// Gelman and Rubin's ratio over the halves of all chains; near 1 if they agree. NaN for
    /// fewer than 8 draws a chain, or a value that never changed.
    pub r_hat: f64,
    /// How many independent draws would give as precise a mean; NaN when `r_hat` is.
    pub effective_size: f64,
}

/// Gathers chains as they are drawn.
#[derive(Clone, Debug, Default)]
pub struct Diagnostics {
    /// The first point, which is taken off all so that squares do not cancel.
    origin: Vec<f64>,
    n_chains: usize,
    n_draws: usize,
    block_length: usize,
    /// For each block, chain and parameter, the sum and the sum of squares.
    blocks: Vec<Vec<[f64; 2]>>,
}

impl Diagnostics {
    /// Adds one step: a point for each chain, in order. A step without points is passed over.
    ///
    /// # Panics
    /// If the number of chains or of values differs from the first step's.
    pub fn add(&mut self, points: &[&[f64]]) {
        let Some(first) = points.first() else { return };
        if self.n_draws == 0 {
            (self.origin, self.n_chains, self.block_length) = (first.to_vec(), points.len(), 1);
        }
        let n = self.origin.len();
        assert!(
            points.len() == self.n_chains && points.iter().all(|point| point.len() == n),
            "the chains changed their size"
        );
        if self.n_draws.is_multiple_of(self.block_length) {
            if self.blocks.len() == 2 * (BLOCKS / 2 / self.n_chains).clamp(32, 1024) {
                let merge = |pair: &[Vec<[f64; 2]>]| {
                    pair[0]
                        .iter()
                        .zip(&pair[1])
                        .map(|(&a, &b)| plus(a, b))
                        .collect()
                };
                self.blocks = self.blocks.chunks(2).map(merge).collect();
                self.block_length *= 2;
            }
            self.blocks.push(vec![[0.0; 2]; self.n_chains * n]);
        }
        let offsets = points.iter().flat_map(|point| {
            point
                .iter()
                .zip(&self.origin)
                .map(|(value, origin)| value - origin)
        });
        for (sums, offset) in self.blocks[self.n_draws / self.block_length]
            .iter_mut()
            .zip(offsets)
        {
            *sums = plus(*sums, [offset, offset * offset]);
        }
        self.n_draws += 1;
    }

    /// One for each parameter; none before the first draw.
    pub fn marginals(&self) -> Vec<Marginal> {
        (0..self.origin.len())
            .map(|index| self.marginal(index))
            .collect()
    }

    fn marginal(&self, index: usize) -> Marginal {
        let series = |chain: usize| {
            self.blocks
                .iter()
                .map(|block| block[chain * self.origin.len() + index])
                .collect()
        };
        let chains: Vec<Vec<_>> = (0..self.n_chains).map(series).collect();
        let (mean, variance) = moments(&chains.concat(), (self.n_draws * self.n_chains) as f64);
        let half = self.n_draws / self.block_length / 2;
        let (r_hat, effective_size) = if half >= FEWEST_BLOCKS && variance > 0.0 {
            let halves: Vec<_> = chains
                .iter()
                .flat_map(|chain| chain.chunks(half).take(2))
                .collect();
            compare(&halves, self.block_length as f64)
        } else {
            (f64::NAN, f64::NAN)
        };
        Marginal {
            mean: mean + self.origin[index],
            sd: variance.sqrt(),
            r_hat,
            effective_size,
        }
    }
}

fn plus(a: [f64; 2], b: [f64; 2]) -> [f64; 2] {
    [a[0] + b[0], a[1] + b[1]]
}

/// The mean and the unbiased variance of the draws that these blocks hold.
fn moments(blocks: &[[f64; 2]], n_draws: f64) -> (f64, f64) {
    let [sum, squares] = blocks.iter().copied().fold([0.0; 2], plus);
    (
        sum / n_draws,
        ((squares - sum * sum / n_draws) / (n_draws - 1.0)).max(0.0),
    )
}

/// R-hat and the effective size of chains of equal length.
fn compare(chains: &[&[[f64; 2]]], block_length: f64) -> (f64, f64) {
    let (n_chains, n_blocks) = (chains.len() as f64, chains[0].len());
    let length = n_blocks as f64 * block_length;
    let (means, variances): (Vec<_>, Vec<_>) =
        chains.iter().map(|chain| moments(chain, length)).unzip();
    let (_, between) = moments(
        &means
            .iter()
            .map(|&mean| [mean, mean * mean])
            .collect::<Vec<_>>(),
        n_chains,
    );
    let within = variances.iter().sum::<f64>() / n_chains;
    let pooled = within * (length - 1.0) / length + between;

    let centre = |(chain, mean): (&&[[f64; 2]], &f64)| {
        chain
            .iter()
            .map(|[sum, _]| sum / block_length - mean)
            .collect()
    };
    let centred: Vec<Vec<_>> = chains.iter().zip(&means).map(centre).collect();
    let n_all = n_chains * n_blocks as f64;
    let covariance = |lag: usize| {
        centred
            .iter()
            .map(|chain| dot(&chain[lag..], chain))
            .sum::<f64>()
            / n_all
    };
    let pooled_blocks = covariance(0) + between;
    // Centring each chain took the variance of its mean off every covariance.
    let bias = covariance(0) / (n_blocks as f64 - 1.0);
    let correlation = |lag: usize| {
        if lag == 0 {
            1.0
        } else {
            (covariance(lag) + between - bias) / pooled_blocks
        }
    };
    let (mut delay, mut previous) = (-1.0, f64::INFINITY);
    for lag in (0..n_blocks - 1).step_by(2) {
        previous = previous.min(correlation(lag) + correlation(lag + 1));
        if previous <= 0.0 {
            break;
        }
        delay += 2.0 * previous;
    }
    let delay = delay.max(1.0 / libm::log10(n_all));
    (
        (pooled / within).sqrt(),
        n_all * pooled / (pooled_blocks * delay),
    )
}
