//! The flags of `hepaccel strips`.

use std::path::PathBuf;

use anyhow::Result;
use clap::{Args, Subcommand};
use hepaccel::Backend;
use hepaccel::strips::{Cluster, Settings, Unpack};

use super::EventFiles;

#[derive(Subcommand)]
pub enum Command {
    /// Find clusters in raw data or digis, by the three-threshold algorithm
    #[command(
        after_help = "Example: hepaccel strips cluster events.raw --conditions conditions.csv --cabling cabling.csv -o clusters.csv"
    )]
    Cluster {
        /// An FRD file named .raw, or a table of det_id,strip,adc
        #[arg(required = true)]
        input: Vec<PathBuf>,
        /// A table of det_id,strip,noise,gain,bad, with noise in ADC counts
        #[arg(long, value_name = "FILE")]
        conditions: PathBuf,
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
        /// An FRD file
        #[arg(value_name = "RAW", required = true)]
        input: Vec<PathBuf>,
        #[command(flatten)]
        raw: RawData,
        #[command(flatten)]
        files: EventFiles,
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
    fn apply(self, cabling: &mut Option<PathBuf>, settings: &mut Settings) {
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
                raw,
                thresholds,
                files,
            } => {
                let mut job = Cluster::new("", conditions);
                job.input = input;
                raw.apply(&mut job.cabling, &mut job.settings);
                set!(job.settings, from thresholds: channel_threshold, seed_threshold, cluster_threshold, max_holes, max_bad,
                    max_adjacent_bad, max_size, min_charge, remove_shots);
                files.run(&job, backend)
            }
            Self::Unpack { input, raw, files } => {
                let mut job = Unpack::new("");
                job.raw = input;
                raw.apply(&mut job.cabling, &mut job.settings);
                files.run(&job, backend)
            }
        }
    }
}
