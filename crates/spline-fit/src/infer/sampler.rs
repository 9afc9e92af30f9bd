//! Runs chains: their start, their warm-up and their draws.

use serde::{Deserialize, Serialize};

use super::checkpoint::{Checkpoint, Origin};
use super::metropolis::Proposal;
use super::nuts::Nuts;
use super::random::Random;
use super::settings::{Method, SamplerSettings};
use super::shape::{Moments, Shape};
use super::space::Space;
use super::step_size::StepSize;
use super::walker::{Move, Place, Walker};
use crate::Likelihood;
use crate::error::{Error, Result};

/// The step number of the random numbers that place the chains, and the chain number of those
/// that all chains share.
const APART: u64 = u64::MAX;
/// The shortest run of steps that a shape is learnt from.
const SHORTEST_WINDOW: u64 = 20;
const SHARE_OF_FLIPS: f64 = 0.2;
/// Walks bring a chain back from where the shape is a poor likeness.
const SHARE_OF_WALKS: f64 = 0.25;

/// Where one chain stood after one step.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[non_exhaustive]
pub struct Draw {
    /// The chain, from 0.
    pub chain: usize,
    /// The step, from 0 at the end of the warm-up.
    pub step: u64,
    /// A value for every parameter.
    pub point: Vec<f64>,
    /// −ln L there, prior included.
    pub total: f64,
    /// The prior's part.
    pub prior: f64,
    /// Each sample's part.
    pub samples: Vec<f64>,
    /// The probability with which the step was accepted; for NUTS, its mean along the trajectory.
    pub acceptance: f64,
    /// The NUTS trajectories that diverged since the chain's last draw.
    pub n_divergences: u64,
    /// The events whose weight is negative there.
    pub n_negative: u64,
    /// The events whose weight is not finite there.
    pub n_non_finite: u64,
    /// The bins that have too little simulation there.
    pub n_low_mc: u64,
}

/// All that changes from step to step, besides the walkers.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub(super) struct Progress {
    n_steps: u64,
    shape: Shape,
    /// Those of the present window of the warm-up; empty after the last.
    moments: Moments,
    /// Of a random walk or of NUTS, and of a lean.
    sizes: [StepSize; 2],
    n_divergences: Vec<u64>,
}

/// Markov chains on a likelihood, which advance together.
///
/// The warm-up tunes the moves on all chains at once; after it they no longer change. The draws
/// depend on the likelihood, the start and the settings, and on nothing else.
pub struct Sampler<'a> {
    likelihood: &'a mut Likelihood,
    origin: Origin,
    space: Space,
    walkers: Vec<Walker>,
    progress: Progress,
    acceptance: f64,
}

impl<'a> Sampler<'a> {
    /// Scatters the chains around the best fit that is nearest to `start` or, with
    /// [`from_prior`](SamplerSettings::from_prior), around `start` itself.
    ///
    /// # Errors
    /// Those of [`minimize`](super::minimize), or that no parameter is free.
    pub fn new(
        likelihood: &'a mut Likelihood,
        start: &[f64],
        settings: SamplerSettings,
    ) -> Result<Self> {
        let _span = tracing::info_span!("fit.start_chains").entered();
        let space = checked_space(likelihood, start, &settings)?;
        let (shape, centre) = Shape::first(likelihood, &space, &settings)?;
        let scatter = |chain: usize| {
            let (mut place, mut random) = (
                centre.clone(),
                Random::new(settings.seed, APART, chain as u64),
            );
            let has_arrived =
                place.drift(&space, &shape.factor, &mut random.normals(space.len()), 1.0);
            if has_arrived { place } else { centre.clone() }
        };
        let places = (0..settings.n_chains).map(scatter).collect();
        let walkers = evaluate(likelihood, &space, &settings, places)?;
        if let Some(chain) = walkers
            .iter()
            .position(|walker| !walker.evaluation.total().is_finite())
        {
            return Err(Error::Setting(format!(
                "−ln L is not finite where chain {chain} starts"
            )));
        }
        let progress = Progress {
            n_steps: 0,
            shape,
            moments: Moments::new(if window_end(settings.n_warmup, 0).is_some() {
                space.len()
            } else {
                0
            }),
            sizes: first_sizes(&settings, space.len()),
            n_divergences: vec![0; settings.n_chains],
        };
        let origin = Origin {
            fingerprint: likelihood.fingerprint(),
            start: start.to_vec(),
            settings,
        };
        Ok(Self {
            likelihood,
            origin,
            space,
            walkers,
            progress,
            acceptance: 0.0,
        })
    }

    /// Goes on from a checkpoint, with the draws that an unbroken run would have given.
    ///
    /// # Errors
    /// Those of [`Sampler::new`], or that the checkpoint was made with another likelihood, start
    /// or settings.
    pub fn resume(
        likelihood: &'a mut Likelihood,
        start: &[f64],
        settings: SamplerSettings,
        checkpoint: Checkpoint,
    ) -> Result<Self> {
        let space = checked_space(likelihood, start, &settings)?;
        let origin = Origin {
            fingerprint: likelihood.fingerprint(),
            start: start.to_vec(),
            settings,
        };
        checkpoint.origin.require(&origin)?;
        let (progress, settings, n) = (checkpoint.progress, &origin.settings, space.len());
        let (places, totals): (Vec<Place>, Vec<f64>) = checkpoint.chains.into_iter().unzip();
        let fits = |place: &Place| {
            place.position.len() == n && place.is_mirrored.len() == n && place.is_allowed(&space)
        };
        let is_whole = progress.shape.has_size(n)
            && (progress.moments.has_size(n)
                || window_end(settings.n_warmup, progress.n_steps).is_none())
            && [places.len(), progress.n_divergences.len()] == [settings.n_chains; 2]
            && places.iter().all(fits);
        if !is_whole {
            return Err(Error::Checkpoint("its chains do not suit the model".into()));
        }
        let walkers = evaluate(likelihood, &space, settings, places)?;
        // The fingerprint cannot see into a callback.
        if !walkers
            .iter()
            .map(|walker| walker.evaluation.total())
            .eq(totals)
        {
            return Err(Error::Checkpoint(
                "it was made with another model: −ln L differs where its chains stand".into(),
            ));
        }
        Ok(Self {
            likelihood,
            origin,
            space,
            walkers,
            progress,
            acceptance: 0.0,
        })
    }

    /// The present state, to be stored with the `draws` made since the last checkpoint.
    pub fn checkpoint(&self, draws: Vec<Draw>) -> Checkpoint {
        let chains = self
            .walkers
            .iter()
            .map(|walker| (walker.place.clone(), walker.evaluation.total()))
            .collect();
        Checkpoint {
            origin: self.origin.clone(),
            progress: self.progress.clone(),
            chains,
            draws,
        }
    }

    /// The steps that each chain has made, warm-up included.
    pub fn n_steps(&self) -> u64 {
        self.progress.n_steps
    }

    /// The chains' mean acceptance in the last step.
    pub fn acceptance(&self) -> f64 {
        self.acceptance
    }

    /// Advances every chain by a step. It gives a draw for each, in order; or none, during the
    /// warm-up and for a step that is thinned out.
    ///
    /// # Errors
    /// An error of the likelihood. Go on only from a checkpoint.
    pub fn step(&mut self) -> Result<Vec<Draw>> {
        let SamplerSettings {
            n_warmup,
            thin,
            target_acceptance,
            ..
        } = self.origin.settings;
        let number = self.progress.n_steps;
        let learning_until = window_end(n_warmup, number);
        let before = learning_until.map(|_| self.whitened());

        let (moves, tuned) = self.advance(number < n_warmup)?;
        self.progress.n_steps += 1;
        self.acceptance =
            moves.iter().map(|step| step.acceptance).sum::<f64>() / moves.len() as f64;
        if let Some(before) = before {
            for (before, after) in before.iter().zip(self.whitened()) {
                self.progress.moments.add(before, &after);
            }
        }
        let Some(step) = number.checked_sub(n_warmup) else {
            if let Some(tuned) = tuned {
                self.progress.sizes[tuned].update(target_acceptance - self.acceptance);
            }
            if learning_until == Some(number + 1) {
                self.learn();
            }
            return Ok(Vec::new());
        };
        for (count, step) in self.progress.n_divergences.iter_mut().zip(&moves) {
            *count += u64::from(step.has_diverged);
        }
        let kept = if step % thin == 0 { &moves[..] } else { &[] };
        Ok(kept
            .iter()
            .enumerate()
            .map(|(chain, made)| self.draw(chain, step, made.acceptance))
            .collect())
    }

    /// Moves the walkers, and says which step size that used.
    fn advance(&mut self, is_tuning: bool) -> Result<(Vec<Move>, Option<usize>)> {
        let Self {
            likelihood,
            space,
            walkers,
            progress:
                Progress {
                    n_steps,
                    shape,
                    sizes,
                    ..
                },
            ..
        } = self;
        let SamplerSettings {
            method,
            seed,
            max_depth,
            ..
        } = self.origin.settings;
        let mut randoms: Vec<_> = (0..walkers.len() as u64)
            .map(|chain| Random::new(seed, *n_steps, chain))
            .collect();
        let [size, lean] = sizes.each_ref().map(|size| size.get(is_tuning));
        let mut shared = Random::new(seed, *n_steps, APART);
        let has_flips = space
            .coordinates
            .iter()
            .any(|coordinate| coordinate.flip.is_some());
        let (moves, tuned) = if method == Method::Nuts {
            let mut nuts = Nuts {
                likelihood,
                space,
                factor: &shape.factor,
                step_size: size,
                max_depth,
            };
            let moves = walkers
                .iter_mut()
                .zip(&mut randoms)
                .map(|(walker, random)| nuts.step(walker, random));
            (moves.collect::<Result<_>>()?, Some(0))
        } else {
            let (proposal, tuned) = if has_flips && shared.uniform() < SHARE_OF_FLIPS {
                (Proposal::Flip, None)
            } else if method == Method::RandomWalk || shared.uniform() < SHARE_OF_WALKS {
                (Proposal::Walk(size), Some(0))
            } else {
                (Proposal::Lean(lean), Some(1))
            };
            (
                proposal.apply(likelihood, space, shape, walkers, &mut randoms)?,
                tuned,
            )
        };
        Ok((moves, tuned))
    }

    fn whitened(&self) -> Vec<Vec<f64>> {
        let whiten = |walker: &Walker| self.progress.shape.whiten(&self.space, &walker.place);
        self.walkers.iter().map(whiten).collect()
    }

    fn learn(&mut self) {
        let (settings, progress, n) = (&self.origin.settings, &mut self.progress, self.space.len());
        progress.shape.learn(&progress.moments);
        progress.moments =
            Moments::new(window_end(settings.n_warmup, progress.n_steps).map_or(0, |_| n));
        progress.sizes = first_sizes(settings, n);
    }

    fn draw(&mut self, chain: usize, step: u64, acceptance: f64) -> Draw {
        let Walker {
            place, evaluation, ..
        } = &self.walkers[chain];
        Draw {
            chain,
            step,
            point: place.point(&self.space),
            total: evaluation.total(),
            prior: evaluation.prior,
            samples: evaluation.samples.clone(),
            acceptance,
            n_divergences: std::mem::take(&mut self.progress.n_divergences[chain]),
            n_negative: evaluation.counts.negative,
            n_non_finite: evaluation.counts.non_finite,
            n_low_mc: evaluation.counts.low_mc,
        }
    }
}

fn checked_space(
    likelihood: &Likelihood,
    start: &[f64],
    settings: &SamplerSettings,
) -> Result<Space> {
    settings.check()?;
    let space = Space::new(likelihood.model().parameters(), start, &[])?;
    if space.len() == 0 {
        return Err(Error::Setting(
            "no parameter is free, so there is nothing to sample".into(),
        ));
    }
    Ok(space)
}

fn evaluate(
    likelihood: &mut Likelihood,
    space: &Space,
    settings: &SamplerSettings,
    places: Vec<Place>,
) -> Result<Vec<Walker>> {
    match settings.method {
        Method::Nuts => places
            .into_iter()
            .map(|place| Walker::with_gradient(likelihood, space, place))
            .collect(),
        _ => Walker::batch(likelihood, space, places),
    }
}

/// The sizes that suit a Gaussian of the shape.
fn first_sizes(settings: &SamplerSettings, n: usize) -> [StepSize; 2] {
    let root = (n as f64).sqrt();
    let size = if settings.method == Method::Nuts {
        1.3 / root.sqrt()
    } else {
        2.38 / root
    };
    [size, 1.0].map(|size| StepSize::new(size * settings.step_scale))
}

/// The end of the window that holds this step. Each window is half as long as all before it;
/// the last fifth of the warm-up is in none, and tunes the step sizes alone.
fn window_end(n_warmup: u64, step: u64) -> Option<u64> {
    let ends = std::iter::successors(Some(n_warmup / 5 * 4), |end| Some(end / 3 * 2));
    ends.take_while(|&end| end > step && end >= SHORTEST_WINDOW)
        .last()
}
