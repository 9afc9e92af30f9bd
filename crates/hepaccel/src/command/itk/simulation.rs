//! The flags of `hepaccel simulate itk`.

use anyhow::{Result, ensure};
use clap::{ArgAction, Args};
use hepaccel::itk::SimulationSettings;
use hepaccel::{Component, Simulation};

use super::cuts::{or, pair, set_given};

fn usual() -> SimulationSettings {
    SimulationSettings::default()
}

#[derive(Args, Default, PartialEq)]
#[command(next_help_heading = "ITk", allow_negative_numbers = true)]
pub struct Simulated {
    /// About this many hits in each event, from tracks and noise; ITk expects 200000
    #[arg(long, value_name = "N", conflicts_with = "tracks")]
    hits: Option<usize>,
    #[arg(long, value_name = "N", help = or("Charged particles in each event, outside jets", usual().tracks))]
    tracks: Option<usize>,
    /// Hits that belong to no particle [default: half as many as --tracks]
    #[arg(long, value_name = "N")]
    noise_hits: Option<usize>,
    #[arg(long, value_name = "N", help = or("Jets in each event", usual().jets))]
    jets: Option<usize>,
    #[arg(long, value_name = "N", requires = "jets", help = or("Particles in each jet", usual().jet_tracks))]
    jet_tracks: Option<usize>,
    #[arg(long, value_name = "DR", requires = "jets", help = or("Their greatest distance from its axis", usual().jet_radius))]
    jet_radius: Option<f32>,
    /// The least and greatest pT in GeV; the spectrum is flat in 1/pT [default: 0.4 20]
    #[arg(long, num_args = 2, value_names = ["FROM", "TO"], action = ArgAction::Set)]
    pt_range: Option<Vec<f32>>,
    /// The least and greatest eta [default: -4 4]
    #[arg(long, num_args = 2, value_names = ["FROM", "TO"], action = ArgAction::Set)]
    eta_range: Option<Vec<f32>>,
    /// The least and greatest azimuth, in radians [default: the full circle]
    #[arg(long, num_args = 2, value_names = ["FROM", "TO"], action = ArgAction::Set)]
    phi_range: Option<Vec<f32>>,
    #[arg(long, value_name = "T", help = or("The solenoid's field", usual().b_field))]
    b_field: Option<f32>,
    #[arg(long, value_name = "X0", help = or("Each layer's thickness in radiation lengths", usual().material))]
    material: Option<f32>,
    #[arg(long, value_name = "SHARE", help = or("The chance of a hit where a track crosses a layer", usual().hit_efficiency))]
    hit_efficiency: Option<f32>,
}

impl Simulated {
    pub fn apply(self, simulation: &mut Simulation) -> Result<()> {
        ensure!(
            simulation.component == Component::Itk || self == Self::default(),
            "the flags under \"ITk\" in --help are for `simulate itk`"
        );
        let mut settings = self.hits.map_or_else(usual, SimulationSettings::with_hits);
        set_given!(settings, from self: tracks, jets, jet_tracks, jet_radius, b_field, material, hit_efficiency);
        settings.noise_hits = self.noise_hits.unwrap_or(settings.tracks / 2);
        settings.pt_range = pair(&self.pt_range).unwrap_or(settings.pt_range);
        settings.eta_range = pair(&self.eta_range).unwrap_or(settings.eta_range);
        settings.phi_range = pair(&self.phi_range).unwrap_or(settings.phi_range);
        simulation.itk = settings;
        Ok(())
    }
}
