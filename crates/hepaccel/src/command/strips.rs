//! The flags of `hepaccel strips`.

use std::path::PathBuf;

use anyhow::Result;
use clap::{Args, Subcommand};
use hepaccel::Backend;
use hepaccel::strips::{Cluster, Damage, Pack, PackConditions, Settings, Unpack};

use super::{EventFiles, Files};

#[derive(Subcommand)]
pub enum Command {
    /// Find clusters in raw data or digis, by the three-threshold algorithm
    #[command(
        after_help = "Example: hepaccel strips cluster events.raw --conditions conditions.csv --cabling cabling.csv -o clusters.csv"
    )]
    Cluster {
        /// FRD files named .raw, or tables of det_id,strip,adc
        #[arg(required = true)]
        input: Vec<PathBuf>,
        /// A table of det_id,strip,noise,gain,bad, with noise in ADC counts; or a packed FILE.strips
        #[arg(long, value_name = "FILE")]
        conditions: Option<PathBuf>,
        /// For a first look without --conditions: the noise of every strip, in ADC counts
        #[arg(long, value_name = "ADC", allow_negative_numbers = true)]
        noise: Option<f32>,
        /// With --noise: the gain of every strip [default: 1]
        #[arg(long, value_name = "FACTOR", allow_negative_numbers = true)]
        gain: Option<f32>,
        #[command(flatten)]
        raw: RawData,
        #[command(flatten)]
        thresholds: Thresholds,
        #[command(flatten)]
        files: EventFiles,
    },
    /// Unpack raw data to digis
    #[command(
        after_help = "Example: hepaccel strips unpack events.raw --cabling cabling.csv -o digis.csv"
    )]
    Unpack {
        /// FRD files
        #[arg(value_name = "RAW", required = true)]
        input: Vec<PathBuf>,
        #[command(flatten)]
        raw: RawData,
        #[command(flatten)]
        files: EventFiles,
    },
    /// Pack digis into raw data, as CMSSW's packer does
    #[command(
        after_help = "Example: hepaccel strips pack digis.csv --cabling cabling.csv -o events.raw"
    )]
    Pack {
        /// Tables of det_id,strip,adc, with ADC counts from 0 to 255
        #[arg(required = true)]
        digis: Vec<PathBuf>,
        /// A table of det_id,apv_pair,fed_id,fed_ch
        #[arg(long, value_name = "FILE")]
        cabling: PathBuf,
        /// The run, if the digis have no run column
        #[arg(long, value_name = "N", default_value_t = 1)]
        run: u32,
        /// The luminosity section
        #[arg(long, value_name = "N", default_value_t = 1)]
        lumi: u32,
        /// The event number and level-1 id, if the one table has no event column
        #[arg(long, value_name = "N", default_value_t = 1)]
        event: u32,
        #[command(flatten)]
        files: EventFiles,
    },
    /// Check a table of conditions, and pack it into a file that loads at once
    #[command(after_help = "Example: hepaccel strips conditions conditions.csv -o tracker.strips")]
    Conditions {
        /// A table of det_id,strip,noise,gain,bad, with noise in ADC counts
        table: PathBuf,
        #[command(flatten)]
        files: Files,
    },
}

#[derive(Args)]
#[command(next_help_heading = "Raw data")]
pub struct RawData {
    /// A table of det_id,apv_pair,fed_id,fed_ch
    #[arg(long, value_name = "FILE")]
    cabling: Option<PathBuf>,
    /// Drop fragments whose CRC-16 is wrong, or flagged by the link
    #[arg(long)]
    check_crc: bool,
    /// Keep channels whose unit disagrees with the APV emulator's address
    #[arg(long)]
    no_check_apv_address: bool,
    /// Write fed_id,fed_ch,reason of every fragment and channel that is left out
    #[arg(long, value_name = "FILE")]
    dropped: Option<PathBuf>,
    /// Leave out an event that fails the file's CRC-32C, with a warning, and go on
    #[arg(long)]
    skip_damaged_events: bool,
}

#[derive(Args)]
#[command(next_help_heading = "Clustering", allow_negative_numbers = true)]
pub struct Thresholds {
    /// A strip counts if its ADC reaches this many times its noise
    #[arg(long, value_name = "S/N", default_value_t = Settings::default().channel_threshold)]
    channel_threshold: f32,
    /// A cluster needs a strip that reaches this many times its noise
    #[arg(long, value_name = "S/N", default_value_t = Settings::default().seed_threshold)]
    seed_threshold: f32,
    /// A cluster's ADC sum must reach this many times its noise, added in quadrature
    #[arg(long, value_name = "S/N", default_value_t = Settings::default().cluster_threshold)]
    cluster_threshold: f32,
    /// The longest gap of any strips that a cluster bridges
    #[arg(long, value_name = "N", default_value_t = Settings::default().max_holes)]
    max_holes: u8,
    /// The longest gap of only bad strips that a cluster bridges
    #[arg(long, value_name = "N", default_value_t = Settings::default().max_bad)]
    max_bad: u8,
    /// How many adjoining bad strips are added at each end of a cluster
    #[arg(long, value_name = "N", default_value_t = Settings::default().max_adjacent_bad)]
    max_adjacent_bad: u8,
    /// Reject clusters of more strips than this
    #[arg(long, value_name = "N", default_value_t = Settings::default().max_size)]
    max_size: u16,
    /// The charge per sensor thickness to exceed. CMS uses 800, 1620 and 1945; 0 makes no cut
    #[arg(long, value_name = "ADC/CM", default_value_t = Settings::default().min_charge)]
    min_charge: f32,
    /// Subtract the median from every APV that has more than 64 digis
    #[arg(long)]
    remove_shots: bool,
}

impl RawData {
    fn apply(self, cabling: &mut Option<PathBuf>, settings: &mut Settings, damage: &mut Damage) {
        set!(damage, from self: dropped, skip_damaged_events);
        *cabling = self.cabling;
        settings.check_crc = self.check_crc;
        settings.check_apv_address = !self.no_check_apv_address;
    }
}

impl Command {
    pub fn run(self, backend: Backend) -> Result<()> {
        match self {
            Self::Cluster {
                input,
                conditions,
                noise,
                gain,
                raw,
                thresholds,
                files,
            } => {
                let mut job = Cluster::new("", "");
                (job.input, job.conditions, job.noise, job.gain) = (input, conditions, noise, gain);
                raw.apply(&mut job.cabling, &mut job.settings, &mut job.damage);
                set!(job.settings, from thresholds: channel_threshold, seed_threshold, cluster_threshold, max_holes, max_bad,
                    max_adjacent_bad, max_size, min_charge, remove_shots);
                files.run(&job, backend)
            }
            Self::Unpack { input, raw, files } => {
                let mut job = Unpack::new("");
                job.raw = input;
                raw.apply(&mut job.cabling, &mut job.settings, &mut job.damage);
                files.run(&job, backend)
            }
            Self::Pack {
                digis,
                cabling,
                run,
                lumi,
                event,
                files,
            } => {
                let mut job = Pack::new("", cabling);
                (job.digis, job.run, job.lumi, job.event) = (digis, run, lumi, event);
                files.run(&job, backend)
            }
            Self::Conditions { table, files } => files.run(&PackConditions::new(table), backend),
        }
    }
}
