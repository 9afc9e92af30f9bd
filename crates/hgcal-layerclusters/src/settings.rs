//! What a user sets.

use serde::{Deserialize, Serialize};

/// How a neighbour's share in a density falls with its distance `d`. Each is multiplied by
/// [`Settings::neighbour_factor`], which CLUEstering calls the amplitude.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "lowercase")]
#[non_exhaustive]
pub enum Kernel {
    /// 1, as in CMSSW and standalone CLUE.
    #[default]
    Flat,
    /// `exp(-(d - kernel_mean)² / (2 kernel_sigma²))`.
    Gaussian,
    /// `exp(-kernel_rate d)`.
    Exponential,
}

/// Which neighbours make a scintillator tile's density.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
#[non_exhaustive]
pub enum TileDensity {
    /// Those in the best of its four quadrants: CMSSW's `use2x2`.
    #[default]
    #[serde(rename = "2x2")]
    TwoByTwo,
    /// All of them.
    #[serde(rename = "flat")]
    Flat,
}

/// The parameters of CLUE, and of the clusters' positions and times. The defaults are CMSSW's.
///
/// Distances are in the unit of the hits' `x` and `y` (cm in CMS), or for scintillator in η and φ,
/// and lie between 1e-15 and 1e15.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(default, deny_unknown_fields)]
#[non_exhaustive]
pub struct Settings {
    /// `dc`: hits within this distance add to each other's density. Default 1.3.
    pub density_radius: f32,
    /// `ds`: a dense hit with no higher hit this close is a seed. `None`, the default, means `dc`.
    pub seed_distance: Option<f32>,
    /// `do`: a hit that is not dense, with no higher hit this close, is an outlier.
    /// `None`, the default, means twice `dc`.
    pub outlier_distance: Option<f32>,
    /// A hit is dense if its density is at least `kappa` times its noise. Default 9.
    ///
    /// Without a noise column the noise is 1, which makes this generic CLUE's `rho_c`.
    pub kappa: f32,
    /// The share of a neighbour's energy that counts towards a density, from 0 to 1e6.
    /// Default 0.5; the CLUE paper has 1.
    pub neighbour_factor: f32,
    /// Whether a hit at exactly `dc` is a neighbour. Default `false`, as in CMSSW; standalone CLUE
    /// and CLUEstering have `true`.
    pub inclusive: bool,
    /// How a neighbour's share falls with its distance; not for scintillator. Default flat.
    pub kernel: Kernel,
    /// The width of the Gaussian kernel, a distance. Default 1.
    pub kernel_sigma: f32,
    /// The distance at which the Gaussian kernel peaks, from 0. Default 0.
    pub kernel_mean: f32,
    /// The exponential kernel's fall per unit of distance, from 0 to 1e15. Default 1.
    pub kernel_rate: f32,
    /// The period of `x`, if it has one. Hits must lie within two periods of 0. Default `None`.
    pub x_period: Option<f32>,
    /// The period of `y`, likewise. Only one axis can be periodic.
    pub y_period: Option<f32>,
    /// The density of scintillator tiles. Default 2×2.
    pub scintillator: TileDensity,
    /// `dc` for scintillator. Default 0.0315, which reaches the eight tiles around.
    pub scintillator_density_radius: f32,
    /// `ds` for scintillator. `None`, the default, means its `dc`.
    pub scintillator_seed_distance: Option<f32>,
    /// `do` for scintillator. `None`, the default, means twice its `dc`.
    pub scintillator_outlier_distance: Option<f32>,
    /// `ecut`: hits with less energy than this many times their noise take no part.
    /// Default `None`, no cut; CMSSW has 3.
    pub energy_cut: Option<f32>,
    /// `thresholdW0`: a hit with a share `f` of its cluster's energy weighs
    /// `max(threshold_w0 + ln f, 0)` in the position. From 0 to 64; default 2.9.
    pub threshold_w0: f32,
    /// `positionDeltaRho2`: only hits within this squared distance of the most energetic one count
    /// towards the position. Default 1.69; infinity takes all.
    pub position_delta_rho2: f32,
    /// Whether every position is the energy-weighted mean of all the cluster's hits, as it always
    /// is for scintillator. Default `false`: log weights.
    pub centroid: bool,
    /// `nHitsTime`: a cluster needs this many hits with a time to get one. Default 3.
    pub min_timed_hits: u32,
    /// Whether to give no time, as CMSSW does, if the densest window's hits all have the same.
    /// Default `false`: that is the cluster's time.
    pub strict_time_window: bool,
    /// Whether to fill [`Labels::links`](crate::Labels::links). Default `false`.
    pub report_links: bool,
    /// Whether to fill [`Clusters::sums`](crate::Clusters::sums). Default `false`.
    pub report_sums: bool,
    /// Whether to fill [`Clusters::members`](crate::Clusters::members). Default `false`.
    pub report_members: bool,
}

impl Default for Settings {
    fn default() -> Self {
        Self {
            density_radius: 1.3,
            seed_distance: None,
            outlier_distance: None,
            kappa: 9.0,
            neighbour_factor: 0.5,
            inclusive: false,
            kernel: Kernel::Flat,
            kernel_sigma: 1.0,
            kernel_mean: 0.0,
            kernel_rate: 1.0,
            x_period: None,
            y_period: None,
            scintillator: TileDensity::TwoByTwo,
            scintillator_density_radius: 0.0315,
            scintillator_seed_distance: None,
            scintillator_outlier_distance: None,
            energy_cut: None,
            threshold_w0: 2.9,
            position_delta_rho2: 1.69,
            centroid: false,
            min_timed_hits: 3,
            strict_time_window: false,
            report_links: false,
            report_sums: false,
            report_members: false,
        }
    }
}
