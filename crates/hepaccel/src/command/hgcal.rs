//! The flags of `hepaccel hgcal`.

use std::path::PathBuf;

use anyhow::Result;
use clap::{Args, Subcommand};
use hepaccel::Backend;
use hepaccel::hgcal::{Cluster, Settings};

use super::EventFiles;

#[derive(Subcommand)]
pub enum Command {
    /// Cluster each layer's hits, and give every cluster its energy and position
    #[command(
        after_help = "Example: hepaccel hgcal cluster hits.csv -o clusters.csv --labels labels.csv"
    )]
    Cluster {
        /// A table of x,y,layer,energy and optionally detid,z,sigma_noise, in cm and GeV
        #[arg(required = true)]
        hits: Vec<PathBuf>,
        /// Write each hit's rho,cluster,is_seed here
        #[arg(long, value_name = "FILE")]
        labels: Option<PathBuf>,
        /// Skip CLUE, and measure the clusters of the hits' own cluster[,is_seed] columns
        #[arg(long)]
        measure_only: bool,
        #[command(flatten)]
        clue: Clue,
        #[command(flatten)]
        files: EventFiles,
    },
}

#[derive(Args)]
#[command(next_help_heading = "Clustering", allow_negative_numbers = true)]
pub struct Clue {
    /// Hits within this distance add to each other's density
    #[arg(long = "dc", visible_alias = "density-radius", value_name = "CM")]
    #[arg(default_value_t = Settings::default().density_radius)]
    density_radius: f32,
    /// A dense hit with no higher hit this close is a seed [default: dc]
    #[arg(long = "ds", visible_alias = "seed-distance", value_name = "CM")]
    seed_distance: Option<f32>,
    /// Any other hit with no higher hit this close is an outlier [default: 2 dc]
    #[arg(long = "do", visible_alias = "outlier-distance", value_name = "CM")]
    outlier_distance: Option<f32>,
    /// A hit is dense if its density reaches this many times its noise, which is 1 if not given
    #[arg(long, default_value_t = Settings::default().kappa)]
    kappa: f32,
    /// The share of a neighbour's energy that counts towards a density
    #[arg(long, value_name = "K", default_value_t = Settings::default().neighbour_factor)]
    neighbour_factor: f32,
    /// Count a hit at exactly dc as a neighbour, as standalone CLUE does
    #[arg(long)]
    inclusive: bool,
    /// Leave out hits below this many times their noise. CMSSW has 3 [default: no cut]
    #[arg(long = "ecut", visible_alias = "energy-cut", value_name = "S/N")]
    energy_cut: Option<f32>,
    /// A hit with a share f of its cluster's energy weighs max(W0 + ln f, 0) in the position
    #[arg(long, value_name = "W0", default_value_t = Settings::default().threshold_w0)]
    threshold_w0: f32,
    /// Only hits within this squared distance of the leading one count towards the position
    #[arg(long, value_name = "CM2", default_value_t = Settings::default().position_delta_rho2)]
    position_delta_rho2: f32,
    /// Add each hit's nearest higher hit and its distance to the labels
    #[arg(long, requires = "labels")]
    report_links: bool,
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
            clue,
            files,
        } = self;
        let mut job = Cluster::new("");
        job.hits = hits;
        (job.labels, job.measure_only) = (labels, measure_only);
        set!(job.settings, from clue: density_radius, seed_distance, outlier_distance, kappa, neighbour_factor, inclusive,
            energy_cut, threshold_w0, position_delta_rho2, report_links, report_sums);
        files.run(&job, backend)
    }
}
