//! The flags of `hepaccel hcal`.

use std::path::PathBuf;

use anyhow::Result;
use clap::{Args, Subcommand};
use hepaccel::Backend;
use hepaccel::hcal::{Era, Kind, Reco, Settings, Table, Unit};

use super::{EventFiles, Files};

#[derive(Subcommand)]
pub enum Command {
    /// List a conditions file by dense index, as read back from the device
    #[command(
        after_help = "Example: hepaccel hcal table lut-corrs.txt --kind lut-corrs --era run3"
    )]
    Table {
        /// CMS conditions text
        file: PathBuf,
        /// What it holds: lut-corrs, resp-corrs, gains, pedestals, effective-pedestals, qie-data,
        /// qie-types, sipm-parameters or reco-params
        #[arg(long)]
        kind: Kind,
        /// The segmentation: run1 or run3
        #[arg(long)]
        era: Era,
        /// ADC or fC, for pedestals whose file does not say
        #[arg(long)]
        unit: Option<Unit>,
        #[command(flatten)]
        files: Files,
    },
    /// Reconstruct an energy (GeV) and a time (ns) for each digi, by method 0
    #[command(
        after_help = "Example: hepaccel hcal reco digis.csv --conditions manifest.yaml -o hits.csv"
    )]
    Reco {
        /// A table of run,event,raw_id,soi,adc0…,capid0…, with 8 or 10 samples
        #[arg(required = true)]
        digis: Vec<PathBuf>,
        /// A YAML or TOML manifest of the era and the conditions files
        #[arg(long, value_name = "MANIFEST")]
        conditions: PathBuf,
        #[command(flatten)]
        method: Method0,
        #[command(flatten)]
        files: EventFiles,
    },
}

#[derive(Args)]
#[command(next_help_heading = "Method 0", allow_negative_numbers = true)]
pub struct Method0 {
    /// The length of the energy window in samples [default: from the reco-params, or else 2]
    #[arg(long, value_name = "N")]
    samples_to_add: Option<u8>,
    /// Where the energy window starts, in samples after the sample of interest
    #[arg(long, value_name = "N", default_value_t = Settings::default().window_shift)]
    window_shift: i8,
    /// The same for the three samples that measure SiPM saturation
    #[arg(long, value_name = "N", default_value_t = Settings::default().saturation_shift)]
    saturation_shift: i8,
    /// Subtract the plain pedestal from QIE11 channels, and not the effective one
    #[arg(long)]
    no_effective_pedestals: bool,
}

impl Command {
    pub fn run(self, backend: Backend) -> Result<()> {
        match self {
            Self::Table {
                file,
                kind,
                era,
                unit,
                files,
            } => {
                let mut job = Table::new(file, kind, era);
                job.unit = unit;
                files.run(&job, backend)
            }
            Self::Reco {
                digis,
                conditions,
                method,
                files,
            } => {
                let mut job = Reco::new("", conditions);
                job.digis = digis;
                set!(job.settings, from method: samples_to_add, window_shift, saturation_shift);
                job.settings.effective_pedestals = !method.no_effective_pedestals;
                files.run(&job, backend)
            }
        }
    }
}
