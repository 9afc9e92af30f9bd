//! The flags of `hepaccel hgcal`.

use std::path::PathBuf;

use anyhow::{Result, ensure};
use clap::{Args, Subcommand, ValueEnum};
use hepaccel::Backend;
use hepaccel::hgcal::{Cluster, Kernel, Noise, Settings, TileDensity};

use super::EventFiles;

/// dc, ds and do, as far as they were given.
type Distances = [Option<f32>; 3];

#[derive(Subcommand)]
pub enum Command {
    /// Cluster each layer's hits, and give every cluster its energy, position and time
    #[command(
        after_help = "Example: hepaccel hgcal cluster hits.csv -o clusters.csv --labels labels.csv --plot event.png"
    )]
    Cluster {
        /// Tables of x,y,layer,energy in cm and GeV; optionally detid,z,sigma_noise, time,time_error
        /// in ns, and eta,phi,ieta,iphi for scintillator. Or standalone CLUE's or CLUEstering's files
        #[arg(required = true)]
        hits: Vec<PathBuf>,
        /// Write each hit's rho,cluster,is_seed here
        #[arg(long, value_name = "FILE")]
        labels: Option<PathBuf>,
        /// Skip CLUE, and measure the clusters of the hits' own cluster[,is_seed] columns
        #[arg(long)]
        measure_only: bool,
        /// The layer that --plot shows [default: that of the most energetic cluster]
        #[arg(
            long,
            value_name = "LAYER",
            requires = "plot",
            allow_negative_numbers = true
        )]
        plot_layer: Option<i32>,
        #[command(flatten)]
        clue: Clue,
        #[command(flatten)]
        tiles: Tiles,
        #[command(flatten)]
        measuring: Measuring,
        #[command(flatten)]
        files: EventFiles,
    },
}

#[derive(Clone, Copy, ValueEnum)]
enum KernelName {
    Flat,
    #[value(alias = "gauss")]
    Gaussian,
    #[value(alias = "exp")]
    Exponential,
}

#[derive(Clone, Copy, ValueEnum)]
enum DensityName {
    #[value(name = "2x2")]
    TwoByTwo,
    Flat,
}

#[derive(Args)]
#[command(next_help_heading = "Clustering", allow_negative_numbers = true)]
pub struct Clue {
    /// Hits within this distance add to each other's density [default: 1.3]
    #[arg(long = "dc", visible_alias = "density-radius", value_name = "CM")]
    density_radius: Option<f32>,
    /// A dense hit with no higher hit this close is a seed [default: dc]
    #[arg(long = "ds", visible_alias = "seed-distance", value_name = "CM")]
    seed_distance: Option<f32>,
    /// Any other hit with no higher hit this close is an outlier [default: 2 dc]
    #[arg(long = "do", visible_alias = "outlier-distance", value_name = "CM")]
    outlier_distance: Option<f32>,
    /// A hit is dense if its density reaches this many times its noise, which is 1 if not given
    #[arg(long, visible_aliases = ["rhoc", "min-density"], default_value_t = Settings::default().kappa)]
    kappa: f32,
    /// The share of a neighbour's energy that counts towards a density; a kernel's amplitude
    #[arg(long, value_name = "K", default_value_t = Settings::default().neighbour_factor)]
    neighbour_factor: f32,
    /// Count a hit at exactly dc as a neighbour, as standalone CLUE and CLUEstering do
    #[arg(long)]
    inclusive: bool,
    /// How that share falls with the distance d; not for scintillator
    #[arg(long, value_enum, ignore_case = true, default_value_t = KernelName::Flat)]
    kernel: KernelName,
    /// The Gaussian kernel is exp(-(d - mean)^2 / (2 sigma^2))
    #[arg(long, value_name = "CM", required_if_eq_any = [("kernel", "gaussian"), ("kernel", "gauss")])]
    kernel_sigma: Option<f32>,
    /// Where the Gaussian kernel peaks [default: 0]
    #[arg(long, value_name = "CM", requires = "kernel_sigma")]
    kernel_mean: Option<f32>,
    /// The exponential kernel is exp(-rate d)
    #[arg(long, value_name = "1/CM", required_if_eq_any = [("kernel", "exponential"), ("kernel", "exp")])]
    kernel_rate: Option<f32>,
    /// Make x periodic, with this period in its own unit
    #[arg(long, value_name = "PERIOD")]
    x_period: Option<f32>,
    /// Make y periodic; 6.2831853 for an angle
    #[arg(long, value_name = "PERIOD")]
    y_period: Option<f32>,
    /// Compute each hit's noise from its layer and sensor columns: "cmssw", or a YAML file of constants
    #[arg(long, value_name = "cmssw|FILE")]
    noise_model: Option<PathBuf>,
    /// Leave out hits below this many times their noise. CMSSW has 3 [default: no cut]
    #[arg(long = "ecut", visible_alias = "energy-cut", value_name = "S/N")]
    energy_cut: Option<f32>,
    /// Add each hit's nearest higher hit and its distance to the labels
    #[arg(long, requires = "labels")]
    report_links: bool,
}

#[derive(Args)]
#[command(
    next_help_heading = "Scintillator (distances in eta and phi; --dc, --ds and --do apply if there is no silicon)"
)]
pub struct Tiles {
    /// A tile's density: that of its best 2x2 block, or of all its neighbours
    #[arg(long, value_enum, ignore_case = true, default_value_t = DensityName::TwoByTwo)]
    scintillator: DensityName,
    /// dc for scintillator [default: 0.0315]
    #[arg(long = "scintillator-dc", value_name = "DISTANCE")]
    scintillator_density_radius: Option<f32>,
    /// ds for scintillator [default: its dc]
    #[arg(long = "scintillator-ds", value_name = "DISTANCE")]
    scintillator_seed_distance: Option<f32>,
    /// do for scintillator [default: twice its dc]
    #[arg(long = "scintillator-do", value_name = "DISTANCE")]
    scintillator_outlier_distance: Option<f32>,
}

#[derive(Args)]
#[command(next_help_heading = "Clusters")]
pub struct Measuring {
    /// A hit with a share f of its cluster's energy weighs max(W0 + ln f, 0) in the position
    #[arg(long, value_name = "W0", default_value_t = Settings::default().threshold_w0)]
    threshold_w0: f32,
    /// Only hits within this squared distance of the leading one count towards the position
    #[arg(long, value_name = "CM2", default_value_t = Settings::default().position_delta_rho2)]
    position_delta_rho2: f32,
    /// Take the energy-weighted mean of all hits as the position, as for scintillator
    #[arg(long)]
    centroid: bool,
    /// A cluster needs this many hits with a time to get one
    #[arg(long, value_name = "N", default_value_t = Settings::default().min_timed_hits)]
    min_timed_hits: u32,
    /// Give no time, as CMSSW does, if the hits of the densest window all have the same
    #[arg(long)]
    strict_time_window: bool,
    /// Add each cluster's list of hits: their detids, or without those their rows in the event
    #[arg(long, visible_alias = "members")]
    report_members: bool,
    /// Add each cluster's eta and phi
    #[arg(long)]
    report_angles: bool,
    /// Add each cluster's leading hit and the sums behind its position
    #[arg(long)]
    report_sums: bool,
}

impl Command {
    pub fn run(self, backend: Backend) -> Result<()> {
        let Self::Cluster {
            hits,
            labels,
            measure_only,
            plot_layer,
            clue,
            tiles,
            measuring,
            files,
        } = self;
        let mut job = Cluster::new("");
        (job.hits, job.labels, job.plot_layer) = (hits, labels, plot_layer);
        (job.measure_only, job.report_angles) = (measure_only, measuring.report_angles);
        job.noise = match &clue.noise_model {
            None => Noise::Column,
            Some(name) if name.as_os_str().eq_ignore_ascii_case("cmssw") => Noise::Cmssw,
            Some(path) => Noise::File(path.clone()),
        };
        clue.set(&mut job.settings)?;
        tiles.set(&mut job.settings);
        set!(job.settings, from measuring: threshold_w0, position_delta_rho2, centroid, min_timed_hits,
            strict_time_window, report_members, report_sums);
        if clue.distances() != [None; 3] && tiles.distances() == [None; 3] {
            give_to_tiles(
                clue.distances(),
                job.scintillator_alone.insert(job.settings.clone()),
            );
        }
        files.run(&job, backend)
    }
}

impl Clue {
    fn distances(&self) -> Distances {
        [
            self.density_radius,
            self.seed_distance,
            self.outlier_distance,
        ]
    }

    fn set(&self, settings: &mut Settings) -> Result<()> {
        settings.kernel = match self.kernel {
            KernelName::Flat => Kernel::Flat,
            KernelName::Gaussian => Kernel::Gaussian,
            KernelName::Exponential => Kernel::Exponential,
        };
        ensure!(
            self.kernel_sigma.is_none() || settings.kernel == Kernel::Gaussian,
            "--kernel-sigma needs --kernel gaussian"
        );
        ensure!(
            self.kernel_rate.is_none() || settings.kernel == Kernel::Exponential,
            "--kernel-rate needs --kernel exponential"
        );
        settings.density_radius = self.density_radius.unwrap_or(settings.density_radius);
        settings.kernel_sigma = self.kernel_sigma.unwrap_or(settings.kernel_sigma);
        settings.kernel_mean = self.kernel_mean.unwrap_or(settings.kernel_mean);
        settings.kernel_rate = self.kernel_rate.unwrap_or(settings.kernel_rate);
        set!(settings, from self: seed_distance, outlier_distance, kappa, neighbour_factor, inclusive, x_period, y_period,
            energy_cut, report_links);
        Ok(())
    }
}

impl Tiles {
    fn distances(&self) -> Distances {
        [
            self.scintillator_density_radius,
            self.scintillator_seed_distance,
            self.scintillator_outlier_distance,
        ]
    }

    fn set(&self, settings: &mut Settings) {
        settings.scintillator = match self.scintillator {
            DensityName::TwoByTwo => TileDensity::TwoByTwo,
            DensityName::Flat => TileDensity::Flat,
        };
        give_to_tiles(self.distances(), settings);
    }
}

fn give_to_tiles([dc, ds, d_outlier]: Distances, settings: &mut Settings) {
    settings.scintillator_density_radius = dc.unwrap_or(settings.scintillator_density_radius);
    settings.scintillator_seed_distance = ds;
    settings.scintillator_outlier_distance = d_outlier;
}
