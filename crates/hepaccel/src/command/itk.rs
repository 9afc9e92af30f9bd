//! The flags of `hepaccel itk`.

mod cuts;
mod simulation;

use std::path::PathBuf;

use anyhow::Result;
use clap::{Args, Subcommand};
use hepaccel::Backend;
use hepaccel::itk::{Learn, LearnSettings, Score, Seed};

use super::EventFiles;
use cuts::Cuts;
pub use simulation::Simulated;

#[derive(Subcommand)]
pub enum Command {
    /// Find track seeds
    #[command(after_help = "Example: hepaccel itk seed hits.csv --algorithm gbts \
        --layers layers.csv --connections connections.txt -o seeds.csv")]
    Seed {
        /// TrackML's hits, ACTS's space points or measurements, or tables of x,y,z,layer and
        /// optionally hit_id,width, in mm
        #[arg(required = true)]
        hits: Vec<PathBuf>,
        /// A table of layer,type,ref,min,max [default: TrackML's, or estimated from a plain table's hits]
        #[arg(long, value_name = "FILE")]
        layers: Option<PathBuf>,
        /// For gbts, which layers follow which, as text, JSON or CSV [default: the preset for
        /// TrackML's pixels, or else as straight tracks cross the layers]
        #[arg(long, value_name = "FILE")]
        connections: Option<PathBuf>,
        /// A table of hit_id,ch1, for cluster widths, which remove many fakes
        #[arg(long, value_name = "FILE")]
        cells: Vec<PathBuf>,
        /// The cells' pitch along ch1 [default: TrackML's]
        #[arg(long, value_name = "MM", requires = "cells")]
        cell_pitch: Option<f32>,
        /// For gbts, also write the graph here, as edge,inner,outer,neighbours
        #[arg(long, value_name = "FILE")]
        graph: Option<PathBuf>,
        #[command(flatten)]
        choice: Volumes,
        #[command(flatten)]
        cuts: Box<Cuts>,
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
        #[command(flatten)]
        known: Known,
        /// Also write a row per target particle here: particle_id,pt,eta,is_long,is_matched
        #[arg(long, value_name = "FILE")]
        targets: Option<PathBuf>,
        #[command(flatten)]
        choice: Volumes,
        #[command(flatten)]
        files: EventFiles,
    },
    /// Derive a detector's layers and connections from events with truth
    ///
    /// The result is the connection table: -o FILE.txt in ATLAS's form, .json in ACTS's, or CSV.
    #[command(after_help = "Example: hepaccel itk learn hits.csv --truth truth.csv \
        --particles particles.csv --write-layers my-layers.csv -o my-connections.txt")]
    Learn {
        /// The hits, as for `itk seed`
        #[arg(required = true)]
        hits: Vec<PathBuf>,
        #[command(flatten)]
        known: Known,
        /// Also write the layers here, as layer,type,ref,min,max
        #[arg(long, value_name = "FILE")]
        write_layers: Option<PathBuf>,
        #[command(flatten)]
        choice: Volumes,
        #[command(flatten)]
        learning: Learning,
        #[command(flatten)]
        files: EventFiles,
    },
}

#[derive(Args)]
pub struct Volumes {
    /// Use the hits of these volumes [default: 7,8,9 in TrackML's and ACTS's files, their pixels]
    #[arg(long, value_name = "N,N,…", value_delimiter = ',')]
    volumes: Vec<u32>,
    /// Use the hits of every volume
    #[arg(long)]
    all_layers: bool,
}

#[derive(Args)]
pub struct Known {
    /// A table of hit_id,particle_id, or ACTS's simulated hits
    #[arg(long, value_name = "FILE", required = true)]
    truth: Vec<PathBuf>,
    /// A table of particle_id,vx,vy,vz,px,py,pz, in mm and GeV
    #[arg(long, value_name = "FILE", required = true)]
    particles: Vec<PathBuf>,
    /// ACTS's measurement-simhit-map [default: the one beside its simulated hits]
    #[arg(long, value_name = "FILE")]
    hit_map: Vec<PathBuf>,
}

#[derive(Args)]
#[command(next_help_heading = "Learning", allow_negative_numbers = true)]
pub struct Learning {
    /// The least transverse momentum of a particle to learn from
    #[arg(long, value_name = "GEV", default_value_t = LearnSettings::default().pt_min)]
    pt_min: f32,
    /// The greatest distance of its vertex from the z axis
    #[arg(long, value_name = "MM", default_value_t = LearnSettings::default().vertex_radius_max)]
    vertex_radius_max: f32,
    /// The least share, from 0 to 1, that a step must have of those from its inner layer
    #[arg(long, value_name = "SHARE", default_value_t = LearnSettings::default().share_min)]
    share_min: f32,
    /// Do not count each step for its mirror image in z too
    #[arg(long)]
    no_mirror: bool,
}

impl Command {
    pub fn run(self, backend: Backend) -> Result<()> {
        match self {
            Self::Seed {
                hits,
                layers,
                connections,
                cells,
                cell_pitch,
                graph,
                choice,
                cuts,
                files,
            } => {
                let mut job = Seed::new("", cuts.algorithm()?);
                (job.hits, job.layers, job.connections) = (hits, layers, connections);
                (job.cells, job.graph) = (cells, graph);
                job.cell_pitch = cell_pitch.unwrap_or(job.cell_pitch);
                set!(job, from choice: volumes, all_layers);
                files.run(&job, backend)
            }
            Self::Score {
                seeds,
                hits,
                known,
                targets,
                choice,
                files,
            } => {
                let mut job = Score::new("", "", "", "");
                (job.seeds, job.hits, job.targets) = (seeds, hits, targets);
                set!(job, from known: truth, particles, hit_map);
                set!(job, from choice: volumes, all_layers);
                files.run(&job, backend)
            }
            Self::Learn {
                hits,
                known,
                write_layers,
                choice,
                learning,
                files,
            } => {
                let mut job = Learn::new("", "", "");
                (job.hits, job.write_layers) = (hits, write_layers);
                set!(job, from known: truth, particles, hit_map);
                set!(job, from choice: volumes, all_layers);
                set!(job.settings, from learning: pt_min, vertex_radius_max, share_min);
                job.settings.mirror = !learning.no_mirror;
                files.run(&job, backend)
            }
        }
    }
}
