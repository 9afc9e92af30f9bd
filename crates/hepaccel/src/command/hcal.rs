//! The flags of `hepaccel hcal`.

use std::num::ParseIntError;
use std::path::PathBuf;

use anyhow::Result;
use clap::{Args, Subcommand};
use hepaccel::Backend;
use hepaccel::hcal::{Conversion, Diff, Era, Kind, Lut, LutSettings, Reco, Settings, Table, Unit};

use super::{EventFiles, Files};

#[derive(Subcommand)]
pub enum Command {
    /// List a conditions file by dense index, as read back from the device
    ///
    /// With -o FILE.txt, the table is written back in CMS's text form.
    #[command(
        after_help = "Example: hepaccel hcal table lut-corrs.txt --kind lut-corrs --era run3"
    )]
    Table {
        /// CMS conditions text
        file: PathBuf,
        #[command(flatten)]
        payload: Payload,
        #[command(flatten)]
        files: Files,
    },
    /// List the values that differ between two conditions files, and map them by depth
    #[command(
        after_help = "Example: hepaccel hcal diff old.txt new.txt --kind gains --era run3 --plot change.png"
    )]
    Diff {
        /// CMS conditions text
        old: PathBuf,
        /// The text to compare it with
        new: PathBuf,
        /// The share of its old size by which a value may move and count as the same, such as 0.01
        #[arg(
            long,
            value_name = "SHARE",
            default_value_t = 0.0,
            allow_negative_numbers = true
        )]
        tolerance: f64,
        /// Compare only the values whose names begin so, such as width or value0
        #[arg(long, value_name = "NAME")]
        field: Option<String>,
        #[command(flatten)]
        payload: Payload,
        #[command(flatten)]
        files: Files,
    },
    /// Reconstruct an energy (GeV) and a time (ns) for each digi, by method 0
    ///
    /// No pulse-containment factor is applied, so the energies are lower than production ones.
    #[command(
        after_help = "Example: hepaccel hcal reco digis.csv --conditions manifest.yaml -o hits.csv"
    )]
    Reco {
        /// Tables of run,event,raw_id,soi,adc0…,capid0… with 8 or 10 samples, or HcalNano files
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
    /// Build the trigger's linearisation table of each channel, in which LUT corrections act
    #[command(after_help = "Example: hepaccel hcal lut --conditions manifest.yaml -o luts.csv")]
    Lut {
        /// A YAML or TOML manifest of the era and the conditions files
        #[arg(long, value_name = "MANIFEST")]
        conditions: PathBuf,
        /// The run whose conditions apply [default: the manifest's latest]
        #[arg(long, value_name = "NUMBER")]
        run: Option<u32>,
        #[command(flatten)]
        tables: Tables,
        #[command(flatten)]
        files: Files,
    },
}

#[derive(Args)]
#[command(next_help_heading = "Conditions")]
pub struct Payload {
    #[arg(long, help = kinds())]
    kind: Kind,
    /// The segmentation: run1 or run3
    #[arg(long)]
    era: Era,
    /// ADC or fC, for pedestals or widths whose file does not say
    #[arg(long)]
    unit: Option<Unit>,
    /// Convert pedestals or widths to fC with these QIE data
    #[arg(long, value_name = "FILE")]
    qie_data: Option<PathBuf>,
    /// Each channel's chip, for that conversion [default: QIE8 in run1, QIE11 in run3]
    #[arg(long, value_name = "FILE", requires = "qie_data")]
    qie_types: Option<PathBuf>,
    /// The pedestals, for the conversion of widths
    #[arg(long, value_name = "FILE", requires = "qie_data")]
    pedestals: Option<PathBuf>,
}

fn kinds() -> String {
    let names: Vec<_> = Kind::ALL.iter().map(|kind| kind.name()).collect();
    format!("What the text holds: {}", names.join(", "))
}

impl Payload {
    fn conversion(self) -> Option<Conversion> {
        let mut conversion = Conversion::new(self.qie_data?);
        set!(conversion, from self: qie_types, pedestals);
        Some(conversion)
    }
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
    /// The bits of the quality word that mask a channel [default: 0x23, which is off, masked and dead]
    #[arg(long, value_name = "BITS", value_parser = bits, hide_default_value = true)]
    #[arg(default_value_t = Settings::default().quality_mask)]
    quality_mask: u32,
}

#[derive(Args)]
#[command(next_help_heading = "Trigger tables", allow_negative_numbers = true)]
pub struct Tables {
    /// The pulse-containment factor on the energy
    #[arg(long, value_name = "FACTOR", default_value_t = LutSettings::default().containment)]
    containment: f32,
    /// The factor from one sample's charge to the pulse's, which measures SiPM saturation
    #[arg(long, value_name = "FACTOR")]
    #[arg(default_value_t = LutSettings::default().one_sample_containment)]
    one_sample_containment: f32,
    /// Entries are 0 up to this many pedestal widths above the pedestal
    #[arg(long, value_name = "N", default_value_t = LutSettings::default().pedestal_widths)]
    pedestal_widths: f32,
    /// The bits of the quality word that zero a table [default: 0x8000, masked in the trigger]
    #[arg(long, value_name = "BITS", value_parser = bits, hide_default_value = true)]
    #[arg(default_value_t = LutSettings::default().quality_mask)]
    quality_mask: u32,
    /// Give energy over the nominal gain and granularity, not transverse energy in 1/16 or 1/8 GeV
    #[arg(long)]
    non_linear: bool,
    /// Leave out the flags in bits 12 to 15 of the barrel's QIE11 entries
    #[arg(long)]
    no_fine_grain_bits: bool,
}

/// Decimal, or hexadecimal after `0x`.
fn bits(text: &str) -> Result<u32, ParseIntError> {
    match text.to_lowercase().strip_prefix("0x") {
        Some(digits) => u32::from_str_radix(digits, 16),
        None => text.parse(),
    }
}

impl Command {
    pub fn run(self, backend: Backend) -> Result<()> {
        match self {
            Self::Table {
                file,
                payload,
                files,
            } => {
                let mut job = Table::new(file, payload.kind, payload.era);
                (job.unit, job.conversion) = (payload.unit, payload.conversion());
                files.run(&job, backend)
            }
            Self::Diff {
                old,
                new,
                tolerance,
                field,
                payload,
                files,
            } => {
                let mut job = Diff::new(old, new, payload.kind, payload.era);
                (job.unit, job.conversion) = (payload.unit, payload.conversion());
                (job.tolerance, job.field) = (tolerance, field);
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
                set!(job.settings, from method: samples_to_add, window_shift, saturation_shift, quality_mask);
                job.settings.effective_pedestals = !method.no_effective_pedestals;
                files.run(&job, backend)
            }
            Self::Lut {
                conditions,
                run,
                tables,
                files,
            } => {
                let mut job = Lut::new(conditions);
                job.run = run;
                set!(job.settings, from tables: containment, one_sample_containment, pedestal_widths,
                    quality_mask, non_linear);
                job.settings.fine_grain_bits = !tables.no_fine_grain_bits;
                files.run(&job, backend)
            }
        }
    }
}
