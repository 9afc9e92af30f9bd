use std::fmt;
use std::str::FromStr;

use serde::{Deserialize, Serialize};

use crate::error::Error;

/// How a [`Likelihood`](crate::Likelihood) compares its prediction with the data.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(default, deny_unknown_fields)]
#[non_exhaustive]
pub struct Settings {
    /// The test statistic of each bin.
    pub statistic: Statistic,
    /// Sum the squared weights at every point. Otherwise their sums at the prior centres are kept.
    pub update_w2: bool,
    /// What becomes of an event whose whole weight is negative.
    pub negative_weights: NegativeWeights,
}

/// What becomes of an event whose whole weight is negative. It is counted in either case.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "lowercase")]
#[non_exhaustive]
pub enum NegativeWeights {
    /// It is left out of its bin, as in MaCh3.
    #[default]
    Skip,
    /// It lowers its bin. The statistic takes a bin whose sum is negative as empty.
    Keep,
}

/// A bin's contribution to −ln L.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
#[serde(try_from = "String", into = "String")]
#[non_exhaustive]
pub enum Statistic {
    /// The Poisson likelihood ratio.
    #[default]
    Poisson,
    /// Conway's one-factor form of Barlow and Beeston's treatment of finite simulation.
    BarlowBeeston,
    /// The effective likelihood of Argüelles, Schneider and Yuan. It is not 0 at a perfect fit.
    IceCube,
    /// Half of Pearson's χ².
    Pearson,
    /// Dembinski and Abdelmotteleb's approximation to Barlow-Beeston.
    DembinskiAbdelmotteleb,
}

impl Statistic {
    /// Every statistic.
    pub const ALL: &[Self] = &[
        Self::Poisson,
        Self::BarlowBeeston,
        Self::IceCube,
        Self::Pearson,
        Self::DembinskiAbdelmotteleb,
    ];
}

/// Writes MaCh3's names.
impl fmt::Display for Statistic {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        formatter.pad(match self {
            Self::Poisson => "Poisson",
            Self::BarlowBeeston => "Barlow-Beeston",
            Self::IceCube => "IceCube",
            Self::Pearson => "Pearson",
            Self::DembinskiAbdelmotteleb => "Dembinski-Abdelmotteleb",
        })
    }
}

/// Reads MaCh3's names, in any letter case and with or without a mark between words.
impl FromStr for Statistic {
    type Err = Error;

    fn from_str(text: &str) -> Result<Self, Error> {
        let plain = |name: &str| name.replace(['-', '_', ' '], "").to_lowercase();
        let names: Vec<_> = Self::ALL.iter().map(Self::to_string).collect();
        match names.iter().position(|name| plain(name) == plain(text)) {
            Some(index) => Ok(Self::ALL[index]),
            None => Err(Error::Format(format!(
                "unknown statistic {text:?}; the statistics are {}",
                names.join(", ")
            ))),
        }
    }
}

impl TryFrom<String> for Statistic {
    type Error = Error;

    fn try_from(text: String) -> Result<Self, Error> {
        text.parse()
    }
}

impl From<Statistic> for String {
    fn from(statistic: Statistic) -> Self {
        statistic.to_string()
    }
}
