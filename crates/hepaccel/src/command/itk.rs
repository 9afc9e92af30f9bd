//! The flags of `hepaccel itk`.

use std::path::PathBuf;

use anyhow::Result;
use clap::{Args, Subcommand, ValueEnum};
use hepaccel::Backend;
use hepaccel::itk::{Algorithm, Score, Seed, TripletSettings};

use super::EventFiles;

#[derive(Subcommand)]
pub enum Command {
    /// Find track seeds
    #[command(
        after_help = "Example: hepaccel itk seed hits.csv --algorithm triplets --layers layers.csv -o seeds.csv"
    )]
    Seed {
        /// A TrackML hits file, or a table of x,y,z,layer and optionally hit_id,width, in mm
        #[arg(required = true)]
        hits: Vec<PathBuf>,
        /// The seeder
        #[arg(long)]
        algorithm: Seeder,
        /// A table of layer,type,ref,min,max [default: TrackML's, or estimated from other hits]
        #[arg(long, value_name = "FILE")]
        layers: Option<PathBuf>,
        /// A table of hit_id,ch1, for cluster widths, which remove many fakes
        #[arg(long, value_name = "FILE")]
        cells: Vec<PathBuf>,
        /// The cells' pitch along ch1 [default: TrackML's]
        #[arg(long, value_name = "MM", requires = "cells")]
        cell_pitch: Option<f32>,
        /// Use TrackML hits outside the pixel volumes too
        #[arg(long)]
        all_layers: bool,
        #[command(flatten)]
        cuts: Cuts,
        #[command(flatten)]
        files: EventFiles,
    },
    /// Give the efficiency, fake rate and duplicate rate of seeds
    #[command(
        after_help = "Example: hepaccel itk score seeds.csv --hits hits.csv --truth truth.csv --particles particles.csv"
    )]
    Score {
        /// A table with a blank-separated list of hit_ids per seed
        #[arg(required = true)]
        seeds: Vec<PathBuf>,
        /// The hits that were seeded
        #[arg(long, value_name = "FILE", required = true)]
        hits: Vec<PathBuf>,
        /// A table of hit_id,particle_id
        #[arg(long, value_name = "FILE", required = true)]
        truth: Vec<PathBuf>,
        /// A table of particle_id,vx,vy,vz,px,py,pz, in mm and GeV
        #[arg(long, value_name = "FILE", required = true)]
        particles: Vec<PathBuf>,
        /// TrackML hits outside the pixel volumes were seeded too
        #[arg(long)]
        all_layers: bool,
        #[command(flatten)]
        files: EventFiles,
    },
}

#[derive(Clone, ValueEnum)]
pub enum Seeder {
    /// ATLAS's triplets of hits around a middle one
    Triplets,
}

#[derive(Args)]
#[command(next_help_heading = "Triplets", allow_negative_numbers = true)]
pub struct Cuts {
    /// The least transverse momentum of a seed
    #[arg(long, value_name = "GEV", default_value_t = TripletSettings::default().pt_min)]
    pt_min: f32,
    /// The solenoid's field
    #[arg(long, value_name = "T", default_value_t = TripletSettings::default().b_field)]
    b_field: f32,
    /// The greatest distance of a seed's circle from the beam line
    #[arg(long, value_name = "MM", default_value_t = TripletSettings::default().d0_max)]
    d0_max: f32,
    /// Slices in azimuth. A hit pairs within its own and the two beside it
    #[arg(long, value_name = "N", default_value_t = TripletSettings::default().phi_slices)]
    phi_slices: u32,
    /// The least length of a doublet in the r-z plane
    #[arg(long, value_name = "MM", default_value_t = TripletSettings::default().doublet_length_min)]
    doublet_length_min: f32,
    /// The greatest radial distance from a middle hit to a barrel layer that it pairs with
    #[arg(long, value_name = "MM", default_value_t = TripletSettings::default().doublet_dr_max)]
    doublet_dr_max: f32,
    /// How many seeds a middle hit may have
    #[arg(long, value_name = "N", default_value_t = TripletSettings::default().seeds_per_middle)]
    seeds_per_middle: u32,
    /// Whether a seed with a hit on a disc must share two hits with two seeds of like pT
    #[arg(long, value_name = "BOOL", action = clap::ArgAction::Set)]
    #[arg(default_value_t = TripletSettings::default().second_confirmation)]
    second_confirmation: bool,
    /// The low end of the region along the beam line
    #[arg(long, value_name = "MM", default_value_t = TripletSettings::default().z_min)]
    z_min: f32,
    /// The high end of that region
    #[arg(long, value_name = "MM", default_value_t = TripletSettings::default().z_max)]
    z_max: f32,
    /// The greatest |eta| of a doublet
    #[arg(long, value_name = "ETA", default_value_t = TripletSettings::default().eta_max)]
    eta_max: f32,
    /// The region's azimuths in radians, anticlockwise [default: the full circle]
    #[arg(long, num_args = 2, value_names = ["FROM", "TO"], action = clap::ArgAction::Set)]
    phi_range: Option<Vec<f32>>,
}

impl Command {
    pub fn run(self, backend: Backend) -> Result<()> {
        match self {
            Self::Seed {
                hits,
                algorithm: Seeder::Triplets,
                layers,
                cells,
                cell_pitch,
                all_layers,
                cuts,
                files,
            } => {
                let mut settings = TripletSettings::default();
                set!(settings, from cuts: pt_min, b_field, d0_max, phi_slices, doublet_length_min, doublet_dr_max,
                    seeds_per_middle, second_confirmation, z_min, z_max, eta_max);
                settings.phi_range = cuts.phi_range.map(|ends| [ends[0], ends[1]]);
                let mut job = Seed::new("", Algorithm::Triplets(settings));
                job.hits = hits;
                (job.layers, job.cells, job.all_layers) = (layers, cells, all_layers);
                job.cell_pitch = cell_pitch.unwrap_or(job.cell_pitch);
                files.run(&job, backend)
            }
            Self::Score {
                seeds,
                hits,
                truth,
                particles,
                all_layers,
                files,
            } => {
                let mut job = Score::new("", "", "", "");
                (job.seeds, job.hits, job.truth, job.particles) = (seeds, hits, truth, particles);
                job.all_layers = all_layers;
                files.run(&job, backend)
            }
        }
    }
}
