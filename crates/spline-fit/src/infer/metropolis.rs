//! One Metropolis-Hastings step of all chains, evaluated as one batch.

use rayon::prelude::*;

use super::matrix::{add_scaled, dot};
use super::random::Random;
use super::shape::Shape;
use super::space::Space;
use super::walker::{Move, Place, Walker};
use crate::Likelihood;
use crate::error::Result;

/// The multiplications that are worth a task of their own.
const WORK_PER_TASK: usize = 1 << 16;

#[derive(Clone, Copy)]
pub(super) enum Proposal {
    /// A random walk, with this width in units of the shape.
    Walk(f64),
    /// A Crank-Nicolson step: it shrinks the position towards the centre and adds noise, so that
    /// it leaves a Student's t of the shape unchanged. Only the posterior's difference from that
    /// causes rejections, so the size need not fall with the number of parameters. At size 1 it
    /// forgets the position altogether. A Gaussian's thin tails would trap chains.
    Lean(f64),
    Flip,
}

impl Proposal {
    /// The new place, with the bias for [`Walker::consider`]; `None` if it is out of bounds.
    fn make(
        self,
        from: &Place,
        space: &Space,
        shape: &Shape,
        random: &mut Random,
    ) -> Option<(Place, f64)> {
        let (mut place, n) = (from.clone(), space.len());
        let bias = match self {
            Self::Flip => return Some((from.flipped(space, random)?, 0.0)),
            Self::Walk(size) => {
                add_scaled(
                    &mut place.position,
                    size,
                    &shape.factor.times(&random.normals(n)),
                );
                0.0
            }
            Self::Lean(size) => {
                // About 3 + n/2 degrees of freedom: as few as still let most proposals pass.
                let n_pairs = (3 * n + 6) / 4;
                let (size, freedom) = (size.min(1.0), 2 * n_pairs - n);
                let spread = |white: &[f64]| freedom as f64 + dot(white, white);
                let mut white = shape.whiten(space, from);
                let before = spread(&white);
                let noise = size * (before / random.chi_squared(n_pairs)).sqrt();
                let kept = (1.0 - size * size).sqrt();
                for (value, normal) in white.iter_mut().zip(random.normals(n)) {
                    *value = kept * *value + noise * normal;
                }
                place.position = shape.unwhiten(&white);
                // The way back would start from another turn of the circle.
                if place.turned_to(space, &shape.centre) != place.position {
                    return None;
                }
                n_pairs as f64 * libm::log(spread(&white) / before)
            }
        };
        place.is_allowed(space).then_some((place, bias))
    }

    /// Moves each walker or leaves it. Proposals that are out of bounds cost no evaluation.
    pub fn apply(
        self,
        likelihood: &mut Likelihood,
        space: &Space,
        shape: &Shape,
        walkers: &mut [Walker],
        randoms: &mut [Random],
    ) -> Result<Vec<Move>> {
        let work = space.len() * (space.len() + 100);
        let proposals: Vec<_> = (walkers.par_iter().zip(&mut *randoms))
            .with_min_len(WORK_PER_TASK.div_ceil(work))
            .map(|(walker, random)| self.make(&walker.place, space, shape, random))
            .collect();
        let allowed = |(chain, proposal): (usize, Option<_>)| {
            proposal.map(|(place, bias)| (place, (chain, bias)))
        };
        let (places, owners): (_, Vec<_>) = proposals
            .into_iter()
            .enumerate()
            .filter_map(allowed)
            .unzip();
        let mut moves = vec![Move::default(); walkers.len()];
        for (proposed, (chain, bias)) in Walker::batch(likelihood, space, places)?
            .into_iter()
            .zip(owners)
        {
            moves[chain].acceptance = walkers[chain].consider(proposed, bias, &mut randoms[chain]);
        }
        Ok(moves)
    }
}
