//! One step of the No-U-Turn sampler, in Betancourt's multinomial form, with the shape as its
//! metric.

use super::matrix::{Factor, add_scaled, dot, plus_scaled};
use super::random::Random;
use super::space::Space;
use super::walker::{Move, Walker, probability};
use crate::Likelihood;
use crate::error::Result;

/// A trajectory whose energy rises by this has diverged.
const DIVERGENCE: f64 = 1000.0;

/// A walker in motion. Its momentum is whitened, and points along the trajectory.
#[derive(Clone)]
struct Phase {
    walker: Walker,
    momentum: Vec<f64>,
}

impl Phase {
    fn energy(&self) -> f64 {
        self.walker.evaluation.total() + 0.5 * dot(&self.momentum, &self.momentum)
    }
}

/// A stretch of trajectory.
struct Stretch {
    first: Phase,
    last: Phase,
    momentum_sum: Vec<f64>,
    /// Of the sum of exp(−energy) over its phases, relative to the start.
    log_weight: f64,
    chosen: Walker,
}

impl Stretch {
    fn single(phase: Phase, log_weight: f64) -> Self {
        Self {
            momentum_sum: phase.momentum.clone(),
            log_weight,
            chosen: phase.walker.clone(),
            first: phase.clone(),
            last: phase,
        }
    }

    fn reverse(&mut self) {
        std::mem::swap(&mut self.first, &mut self.last);
        let momenta = [
            &mut self.first.momentum,
            &mut self.last.momentum,
            &mut self.momentum_sum,
        ];
        momenta
            .into_iter()
            .flatten()
            .for_each(|value| *value = -*value);
    }

    /// Appends the next stretch, and says whether the whole has turned back. Each half is also
    /// tested with one phase of the other, which finds turns that a full period would hide.
    fn join(&mut self, next: Self, take_next: bool) -> bool {
        let turns = |sum: &[f64], first: &Phase, last: &Phase| {
            dot(sum, &first.momentum) <= 0.0 || dot(sum, &last.momentum) <= 0.0
        };
        let at_seam = turns(
            &plus_scaled(&self.momentum_sum, 1.0, &next.first.momentum),
            &self.first,
            &next.first,
        ) || turns(
            &plus_scaled(&next.momentum_sum, 1.0, &self.last.momentum),
            &self.last,
            &next.last,
        );
        add_scaled(&mut self.momentum_sum, 1.0, &next.momentum_sum);
        self.log_weight = log_sum(self.log_weight, next.log_weight);
        self.last = next.last;
        if take_next {
            self.chosen = next.chosen;
        }
        at_seam || turns(&self.momentum_sum, &self.first, &self.last)
    }
}

fn log_sum(a: f64, b: f64) -> f64 {
    a.max(b) + libm::log1p(libm::exp(-(a - b).abs()))
}

pub(super) struct Nuts<'a> {
    pub likelihood: &'a mut Likelihood,
    pub space: &'a Space,
    pub factor: &'a Factor,
    pub step_size: f64,
    pub max_depth: u32,
}

/// What a trajectory has met so far.
struct Log {
    first_energy: f64,
    acceptance_sum: f64,
    n_leaps: f64,
    has_diverged: bool,
}

impl Nuts<'_> {
    /// Moves the walker along a trajectory, then offers it a flip.
    pub fn step(&mut self, walker: &mut Walker, random: &mut Random) -> Result<Move> {
        let start = Phase {
            walker: walker.clone(),
            momentum: random.normals(self.space.len()),
        };
        let mut log = Log {
            first_energy: start.energy(),
            acceptance_sum: 0.0,
            n_leaps: 0.0,
            has_diverged: false,
        };
        let mut whole = Stretch::single(start, 0.0);
        for depth in 0..self.max_depth {
            if random.coin() {
                whole.reverse();
            }
            let Some(next) = self.grow(&whole.last, depth, &mut log, random)? else {
                break;
            };
            // Favouring the new half carries the walker further.
            let take_next = random.uniform() < probability(next.log_weight - whole.log_weight);
            if whole.join(next, take_next) {
                break;
            }
        }
        *walker = whole.chosen;
        // Were it always offered, a chain between two equal sides would alternate.
        if let Some(place) = walker
            .place
            .flipped(self.space, random)
            .filter(|_| random.coin())
        {
            walker.consider(
                Walker::with_gradient(self.likelihood, self.space, place)?,
                0.0,
                random,
            );
        }
        Ok(Move {
            acceptance: log.acceptance_sum / log.n_leaps,
            has_diverged: log.has_diverged,
        })
    }

    /// The next 2^depth phases; `None` if they diverge or turn back among themselves.
    fn grow(
        &mut self,
        from: &Phase,
        depth: u32,
        log: &mut Log,
        random: &mut Random,
    ) -> Result<Option<Stretch>> {
        if depth == 0 {
            let phase = self.leap(from)?;
            let log_weight = phase
                .as_ref()
                .map_or(f64::NAN, |phase| log.first_energy - phase.energy());
            log.n_leaps += 1.0;
            log.acceptance_sum += probability(log_weight);
            let phase = phase.filter(|_| log_weight > -DIVERGENCE);
            log.has_diverged |= phase.is_none();
            return Ok(phase.map(|phase| Stretch::single(phase, log_weight)));
        }
        let Some(mut stretch) = self.grow(from, depth - 1, log, random)? else {
            return Ok(None);
        };
        let Some(next) = self.grow(&stretch.last, depth - 1, log, random)? else {
            return Ok(None);
        };
        let share = next.log_weight - log_sum(stretch.log_weight, next.log_weight);
        let has_turned = stretch.join(next, random.uniform() < probability(share));
        Ok((!has_turned).then_some(stretch))
    }

    /// One leapfrog step.
    fn leap(&mut self, from: &Phase) -> Result<Option<Phase>> {
        let kick = |momentum: &[f64], walker: &Walker| {
            plus_scaled(
                momentum,
                -0.5 * self.step_size,
                &self.factor.transposed_times(&walker.gradient),
            )
        };
        let (mut place, mut momentum) = (
            from.walker.place.clone(),
            kick(&from.momentum, &from.walker),
        );
        if !place.drift(self.space, self.factor, &mut momentum, self.step_size) {
            return Ok(None);
        }
        let walker = Walker::with_gradient(self.likelihood, self.space, place)?;
        Ok(Some(Phase {
            momentum: kick(&momentum, &walker),
            walker,
        }))
    }
}
