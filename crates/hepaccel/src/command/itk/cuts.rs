//! The settings of both seeders. A flag that is left out keeps its seeder's own default.

use std::fmt::Display;

use anyhow::{Result, ensure};
use clap::{ArgAction, Args, ValueEnum};
use hepaccel::itk::{Algorithm, GbtsSettings, TripletSettings};

/// Copies the flags that were given to the settings of the same names.
macro_rules! set_given {
    ($settings:expr, from $flags:ident: $($field:ident),+) => {
        $($settings.$field = $flags.$field.unwrap_or($settings.$field);)+
    };
}
pub(super) use set_given;

/// A flag's help, with its default.
pub(super) fn or(help: &str, default: impl Display) -> String {
    format!("{help} [default: {default}]")
}

/// The same for a setting of both seeders.
macro_rules! both {
    ($help:literal, $field:ident) => {
        match (gbts().$field, triplets().$field) {
            (same, other) if same == other => or($help, same),
            (one, other) => or($help, format_args!("{one} for gbts, {other} for triplets")),
        }
    };
}

fn gbts() -> GbtsSettings {
    GbtsSettings::default()
}

fn triplets() -> TripletSettings {
    TripletSettings::default()
}

/// The two values of a flag that takes two.
pub(super) fn pair(values: &Option<Vec<f32>>) -> Option<[f32; 2]> {
    values.as_deref()?.try_into().ok()
}

#[derive(Clone, Copy, ValueEnum)]
enum Seeder {
    /// Graph-based track seeding: chains of four or more hits
    Gbts,
    /// ATLAS's triplets of hits around a middle one
    Triplets,
}

#[derive(Args)]
#[command(next_help_heading = "Both seeders", allow_negative_numbers = true)]
pub struct Cuts {
    /// The seeder
    #[arg(long, default_value = "gbts")]
    algorithm: Seeder,
    #[arg(long, value_name = "GEV", help = both!("The least transverse momentum sought", pt_min))]
    pt_min: Option<f32>,
    #[arg(long, value_name = "T", help = both!("The solenoid's field", b_field))]
    b_field: Option<f32>,
    #[arg(long, value_name = "MM", help = both!("The greatest distance of a seed's circle from the beam line", d0_max))]
    d0_max: Option<f32>,
    #[arg(long, value_name = "MM", help = both!("The low end of the region along the beam line", z_min))]
    z_min: Option<f32>,
    #[arg(long, value_name = "MM", help = both!("The high end of that region", z_max))]
    z_max: Option<f32>,
    #[arg(long, value_name = "ETA", help = both!("The greatest |eta|", eta_max))]
    eta_max: Option<f32>,
    /// The region's least and greatest eta [default: all that --eta-max allows]
    #[arg(long, num_args = 2, value_names = ["FROM", "TO"], action = ArgAction::Set)]
    eta_range: Option<Vec<f32>>,
    /// The region's azimuths in radians, anticlockwise [default: the full circle]
    #[arg(long, num_args = 2, value_names = ["FROM", "TO"], action = ArgAction::Set)]
    phi_range: Option<Vec<f32>>,
    /// The position of the beam line, in mm [default: 0 0]
    #[arg(long, num_args = 2, value_names = ["X", "Y"], action = ArgAction::Set)]
    beam: Option<Vec<f32>>,
    #[command(flatten)]
    graph: GbtsCuts,
    #[command(flatten)]
    triplets: TripletCuts,
}

#[derive(Args, Clone, Copy, Default, PartialEq)]
#[command(next_help_heading = "GBTS")]
struct GbtsCuts {
    /// Add seeds of three hits, for tracks that cross only three layers
    #[arg(long)]
    add_triplets: bool,
    #[arg(long, value_name = "MM", requires = "add_triplets", help = or("The greatest |d0| of such a seed", gbts().triplet_d0_max))]
    triplet_d0_max: Option<f32>,
    #[arg(long, value_name = "N", help = or("The fewest hits of a chain that makes a seed", gbts().min_hits))]
    min_hits: Option<u32>,
    #[arg(long, value_name = "SHARE", help = or("The greatest relative change of exp(-eta) from one edge to the next", gbts().tau_ratio_max))]
    tau_ratio_max: Option<f32>,
    #[arg(long, value_name = "RAD", help = or("The greatest change of direction in azimuth from one edge to the next", gbts().dphi_max))]
    dphi_max: Option<f32>,
    #[arg(long, value_name = "RAD/MM", help = or("The greatest change of dphi/dr from one edge to the next", gbts().dcurvature_max))]
    dcurvature_max: Option<f32>,
}

#[derive(Args, Clone, Copy, Default, PartialEq)]
#[command(next_help_heading = "Triplets")]
struct TripletCuts {
    #[arg(long, value_name = "N", help = or("Slices in azimuth. A hit pairs within its own and the two beside it", triplets().phi_slices))]
    phi_slices: Option<u32>,
    #[arg(long, value_name = "MM", help = or("The least length of a doublet in the r-z plane", triplets().doublet_length_min))]
    doublet_length_min: Option<f32>,
    #[arg(long, value_name = "MM", help = or("The greatest radial distance from a middle hit to a barrel that it pairs with", triplets().doublet_dr_max))]
    doublet_dr_max: Option<f32>,
    #[arg(long, value_name = "N", help = or("How many seeds a middle hit may have", triplets().seeds_per_middle))]
    seeds_per_middle: Option<u32>,
    /// A seed with a hit on a disc must share two hits with two seeds of like pT
    #[arg(long)]
    second_confirmation: bool,
}

impl Cuts {
    pub fn algorithm(self) -> Result<Algorithm> {
        macro_rules! with_shared {
            ($defaults:expr) => {{
                let mut settings = $defaults;
                set_given!(settings, from self: pt_min, b_field, d0_max, z_min, z_max, eta_max);
                (settings.eta_range, settings.phi_range) = (pair(&self.eta_range), pair(&self.phi_range));
                settings.beam = pair(&self.beam).unwrap_or(settings.beam);
                settings
            }};
        }
        let (graph, around_middle) = (self.graph, self.triplets);
        Ok(match self.algorithm {
            Seeder::Gbts => {
                ensure!(
                    around_middle == TripletCuts::default(),
                    "the flags under \"Triplets\" in --help need --algorithm triplets"
                );
                let mut settings = with_shared!(gbts());
                set_given!(settings, from graph: triplet_d0_max, min_hits, tau_ratio_max, dphi_max, dcurvature_max);
                settings.add_triplets = graph.add_triplets;
                Algorithm::Gbts(settings)
            }
            Seeder::Triplets => {
                ensure!(
                    graph == GbtsCuts::default(),
                    "--add-triplets and the other flags under \"GBTS\" in --help need --algorithm gbts"
                );
                let mut settings = with_shared!(triplets());
                set_given!(settings, from around_middle: phi_slices, doublet_length_min, doublet_dr_max,
                    seeds_per_middle);
                settings.second_confirmation = around_middle.second_confirmation;
                Algorithm::Triplets(settings)
            }
        })
    }
}
