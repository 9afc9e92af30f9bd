//! The flags of `hepaccel splines`.

use std::path::PathBuf;

use anyhow::Result;
use clap::{Args, Subcommand};
use hepaccel::Backend;
use hepaccel::splines::{Input, Interpolation, Pack, Point, Reweight};

use super::Files;

#[derive(Subcommand)]
pub enum Command {
    /// Give each event the product of its splines at some dial values
    #[command(
        after_help = "Example: hepaccel splines reweight knots.csv --systematics systematics.yaml --at dial_0=0.5,dial_3=-1"
    )]
    Reweight {
        #[command(flatten)]
        splines: Splines,
        /// A value for every dial; or values by name, the other dials staying at their prior centres
        #[arg(long, value_name = "V,V,…|NAME=V,…", allow_hyphen_values = true)]
        at: Point,
        /// Write a column per dial, and not their product
        #[arg(long)]
        per_dial: bool,
        #[command(flatten)]
        files: Files,
    },
    /// Write a monolith that loads at the speed of the disk
    #[command(
        after_help = "Example: hepaccel splines pack knots.csv --systematics systematics.yaml -o sample.splines"
    )]
    Pack {
        #[command(flatten)]
        splines: Splines,
        #[command(flatten)]
        files: Files,
    },
}

#[derive(Args)]
pub struct Splines {
    /// MaCh3's graphs (FILE.root[:TREE]) or saved monolith, a packed monolith, or a table of event,dial,x,y
    splines: PathBuf,
    /// MaCh3's systematics file, which declares the dials with their types and caps. May be repeated
    #[arg(long, value_name = "YAML")]
    systematics: Vec<PathBuf>,
    /// The type of every dial: TSpline3 (the default), Linear, Monotonic, Akima, KochanekBartels or LinearFunc
    #[arg(long, value_name = "TYPE")]
    interpolation: Option<Interpolation>,
    /// The total number of events, if a table lacks the last ones
    #[arg(long = "events", value_name = "N")]
    n_events: Option<usize>,
}

impl From<Splines> for Input {
    fn from(flags: Splines) -> Self {
        let mut input = Self::new(flags.splines);
        set!(input, from flags: systematics, interpolation, n_events);
        input
    }
}

impl Command {
    pub fn run(self, backend: Backend) -> Result<()> {
        match self {
            Self::Reweight {
                splines,
                at,
                per_dial,
                files,
            } => {
                let mut job = Reweight::new(splines.into(), at);
                job.settings.per_dial = per_dial;
                files.run(&job, backend)
            }
            Self::Pack { splines, files } => files.run(&Pack::new(splines.into()), backend),
        }
    }
}
