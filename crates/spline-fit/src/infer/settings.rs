//! The settings of the minimiser and the samplers.

use std::fmt;
use std::str::FromStr;

use serde::{Deserialize, Serialize};

use crate::error::{Error, Result};

const MAX_CHAINS: usize = 1 << 14;
const DEEPEST: u32 = 20;

/// When [`minimize`](super::minimize) stops.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(default, deny_unknown_fields)]
#[non_exhaustive]
pub struct MinimizeSettings {
    /// A minimum is valid if −ln L is estimated to fall by less than this: Minuit's EDM. By
    /// default 1e-4, as there.
    pub tolerance: f64,
    /// The descent gives up after this many gradients; by default 100,000.
    pub max_calls: u64,
}

impl Default for MinimizeSettings {
    fn default() -> Self {
        Self {
            tolerance: 1e-4,
            max_calls: 100_000,
        }
    }
}

impl MinimizeSettings {
    pub(super) fn check(&self) -> Result<()> {
        require(
            self.tolerance > 0.0 && self.tolerance <= 1.0,
            "the tolerance",
            "above 0 and at most 1",
            self.tolerance,
        )
    }
}

/// How chains move.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "kebab-case")]
#[non_exhaustive]
pub enum Method {
    /// Adaptive Metropolis-Hastings, with all chains as one batch. Most proposals lean towards
    /// the posterior's centre, which lets them go much further than a random walk's.
    #[default]
    Metropolis,
    /// Adaptive Metropolis with random-walk proposals alone, which is MaCh3's method.
    RandomWalk,
    /// The No-U-Turn sampler, which follows the gradient.
    Nuts,
}

impl Method {
    /// Every method.
    pub const ALL: &[Self] = &[Self::Metropolis, Self::RandomWalk, Self::Nuts];
}

impl fmt::Display for Method {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        formatter.pad(["metropolis", "random-walk", "nuts"][*self as usize])
    }
}

impl FromStr for Method {
    type Err = Error;

    fn from_str(text: &str) -> Result<Self> {
        let is_named = |method: &&Self| method.to_string().eq_ignore_ascii_case(text.trim());
        Self::ALL.iter().find(is_named).copied().ok_or_else(|| {
            Error::Setting(format!(
                "unknown sampler {text:?}; the samplers are metropolis, random-walk and nuts"
            ))
        })
    }
}

/// All that decides a [`Sampler`](super::Sampler)'s chains, besides the likelihood and the start.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
#[non_exhaustive]
pub struct SamplerSettings {
    /// How chains move.
    pub method: Method,
    /// The seed of every random number; by default 1.
    pub seed: u64,
    /// The number of chains, up to 16,384; by default 32, or 4 for NUTS.
    pub n_chains: usize,
    /// The steps in which each chain tunes the moves, and gives no draws; by default 1,000, or 300
    /// for NUTS.
    pub n_warmup: u64,
    /// One step in this many gives draws; by default 1.
    pub thin: u64,
    /// Start from the prior's shape around the start, and not from the best fit and its Hessian.
    /// A random walk then takes each parameter's `step_scale` into its first shape.
    pub from_prior: bool,
    /// Multiplies the step size that tuning starts from; by default 1.
    pub step_scale: f64,
    /// The mean acceptance that tunes the step size; by default 0.25, or 0.8 for NUTS.
    pub target_acceptance: f64,
    /// A NUTS trajectory is doubled at most this often, up to 20; by default 10.
    pub max_depth: u32,
}

impl Default for SamplerSettings {
    fn default() -> Self {
        Self::new(Method::default())
    }
}

impl SamplerSettings {
    /// The defaults for a method.
    pub fn new(method: Method) -> Self {
        let (n_chains, n_warmup, target_acceptance) = match method {
            Method::Metropolis | Method::RandomWalk => (32, 1000, 0.25),
            Method::Nuts => (4, 300, 0.8),
        };
        Self {
            method,
            seed: 1,
            n_chains,
            n_warmup,
            thin: 1,
            from_prior: false,
            step_scale: 1.0,
            target_acceptance,
            max_depth: 10,
        }
    }

    pub(super) fn check(&self) -> Result<()> {
        let Self {
            n_chains,
            thin,
            step_scale,
            target_acceptance: target,
            max_depth,
            ..
        } = *self;
        require(
            (1..=MAX_CHAINS).contains(&n_chains),
            "the number of chains",
            &format!("from 1 to {MAX_CHAINS}"),
            n_chains,
        )?;
        require(thin > 0, "the thinning", "1 or more", thin)?;
        require(
            (1e-9..=1e3).contains(&step_scale),
            "the step scale",
            "from 1e-9 to 1000",
            step_scale,
        )?;
        require(
            target > 0.0 && target < 1.0,
            "the target acceptance",
            "between 0 and 1",
            target,
        )?;
        require(
            (1..=DEEPEST).contains(&max_depth),
            "the greatest depth",
            &format!("from 1 to {DEEPEST}"),
            max_depth,
        )
    }
}

fn require(holds: bool, what: &str, rule: &str, found: impl fmt::Debug) -> Result<()> {
    if !holds {
        return Err(Error::Setting(format!(
            "{what} must be {rule}, not {found:?}"
        )));
    }
    Ok(())
}
