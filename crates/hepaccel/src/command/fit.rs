//! The flags of `hepaccel fit`.

use std::path::PathBuf;
use std::time::Duration;

use anyhow::Result;
use clap::{Args, Subcommand};
use hepaccel::Backend;
use hepaccel::fit::{
    Evaluate, Input, Method, Minimize, MinimizeSettings, Point, Sample, SamplerSettings, Scan,
    ScanAxis,
};

use super::Files;

#[derive(Subcommand)]
pub enum Command {
    /// Give −ln L and the predicted histograms at one point, as JSON or a table
    #[command(
        after_help = "Example: hepaccel fit evaluate fit.yaml --at dial_0=1,norm_resonant=1.15 -o point.json"
    )]
    Evaluate {
        #[command(flatten)]
        fit: Fit,
        #[command(flatten)]
        files: Files,
    },
    /// Give −ln L along parameters, one at a time or each against a second
    #[command(
        after_help = "Example: hepaccel fit scan fit.yaml --parameter dial_0=0:2 --against dial_3 --plot scan.png -o scan.csv"
    )]
    Scan {
        #[command(flatten)]
        fit: Fit,
        /// A parameter to scan, by default over three prior widths to each side. May be repeated [default: each free one]
        #[arg(long = "parameter", value_name = "NAME[=LOW:HIGH]")]
        parameters: Vec<ScanAxis>,
        /// The second axis of every scan
        #[arg(long, value_name = "NAME[=LOW:HIGH]")]
        against: Option<ScanAxis>,
        /// The points on each axis [default: 41]
        #[arg(long = "points", value_name = "N")]
        n_points: Option<usize>,
        /// Minimise the other parameters at each point
        #[arg(long)]
        profile: bool,
        #[command(flatten)]
        descent: Descent,
        #[command(flatten)]
        files: Files,
    },
    /// Find the best fit, with its errors and covariance, as JSON or a table
    #[command(
        alias = "minimise",
        after_help = "Example: hepaccel fit minimize fit.yaml -o best.json --plot spectra.png"
    )]
    Minimize {
        #[command(flatten)]
        fit: Fit,
        #[command(flatten)]
        descent: Descent,
        #[command(flatten)]
        files: Files,
    },
    /// Draw Markov chains from the posterior
    #[command(
        after_help = "Example: hepaccel fit sample fit.yaml --sampler nuts --checkpoint run.checkpoint -o chain.root --plot corner.png"
    )]
    Sample {
        #[command(flatten)]
        fit: Fit,
        #[command(flatten)]
        chains: Chains,
        #[command(flatten)]
        files: Files,
        #[command(flatten)]
        records: Records,
    },
}

#[derive(Args)]
pub struct Fit {
    /// The fit file: events, splines, systematics and samples
    #[arg(value_name = "FIT.yaml")]
    file: PathBuf,
    /// The point, or the start: values by name, the others staying at their prior centres; or a value for every parameter
    #[arg(long, value_name = "NAME=V,…|V,V,…", allow_hyphen_values = true)]
    at: Option<Point>,
    /// Hold these parameters at their prior centres
    #[arg(long = "fix", value_name = "NAME,…", value_delimiter = ',')]
    fixed: Vec<String>,
}

#[derive(Args)]
#[command(next_help_heading = "Minimiser")]
pub struct Descent {
    /// A minimum is valid if −ln L is estimated to fall by less than this [default: 0.0001]
    #[arg(long, value_name = "EDM")]
    tolerance: Option<f64>,
    /// Give up after this many gradients [default: 100000]
    #[arg(long, value_name = "N")]
    max_calls: Option<u64>,
}

#[derive(Args)]
#[command(next_help_heading = "Chains")]
pub struct Chains {
    /// metropolis (adaptive, all chains as one batch), random-walk (MaCh3's proposals alone) or nuts
    #[arg(long = "sampler", value_name = "NAME", default_value_t)]
    method: Method,
    /// The number of chains [default: 32; 4 for nuts]
    #[arg(long = "chains", value_name = "N")]
    n_chains: Option<usize>,
    /// The steps of each chain after the warm-up [default: 1000]
    #[arg(long = "steps", value_name = "N")]
    n_steps: Option<u32>,
    /// The steps that tune the moves first, and are not written [default: 1000; 300 for nuts]
    #[arg(long = "warmup", value_name = "N")]
    n_warmup: Option<u64>,
    /// Write one step in this many [default: 1]
    #[arg(long, value_name = "N")]
    thin: Option<u64>,
    /// The same seed gives the same chains on any machine [default: 1]
    #[arg(long, value_name = "N")]
    seed: Option<u64>,
    /// Scatter the chains over the prior, and not around the best fit
    #[arg(long)]
    from_prior: bool,
    /// Multiplies the step size that tuning starts from [default: 1]
    #[arg(long, value_name = "FACTOR")]
    step_scale: Option<f64>,
    /// The mean acceptance that the step size is tuned to [default: 0.25; 0.8 for nuts]
    #[arg(long, value_name = "SHARE")]
    target_acceptance: Option<f64>,
    /// How often nuts may double a trajectory [default: 10]
    #[arg(long, value_name = "N")]
    max_depth: Option<u32>,
}

#[derive(Args)]
#[command(next_help_heading = "Further files")]
pub struct Records {
    /// Record the run here. If the file exists, go on from where it ends
    #[arg(long, value_name = "FILE")]
    checkpoint: Option<PathBuf>,
    /// The time between checkpoints [default: 30]
    #[arg(long = "checkpoint-every", value_name = "SECONDS", requires = "checkpoint", value_parser = seconds)]
    checkpoint_interval: Option<Duration>,
    /// The table of the parameters' names and diagnostics [default: NAME.parameters.csv, beside the output]
    #[arg(long, value_name = "FILE")]
    summary: Option<PathBuf>,
    /// Draw the chains' traces, as .png or .svg. --plot draws a corner plot
    #[arg(long, value_name = "FILE")]
    traces: Option<PathBuf>,
    /// The parameters to draw [default: the first five that are free]
    #[arg(long = "show", value_name = "NAME,…", value_delimiter = ',')]
    shown: Vec<String>,
}

fn seconds(text: &str) -> Result<Duration> {
    Ok(Duration::try_from_secs_f64(text.parse()?)?)
}

/// Like `set!`, for the flags that were given.
macro_rules! set_given {
    ($settings:expr, from $flags:ident: $($field:ident),+) => {
        $(if let Some(value) = $flags.$field {
            $settings.$field = value;
        })+
    };
}

impl From<Fit> for Input {
    fn from(flags: Fit) -> Self {
        let mut input = Self::new(flags.file);
        set!(input, from flags: fixed);
        set_given!(input, from flags: at);
        input
    }
}

impl From<Descent> for MinimizeSettings {
    fn from(flags: Descent) -> Self {
        let mut settings = Self::default();
        set_given!(settings, from flags: tolerance, max_calls);
        settings
    }
}

impl Command {
    pub fn run(self, backend: Backend) -> Result<()> {
        match self {
            Self::Evaluate { fit, files } => files.run(&Evaluate::new(fit.into()), backend),
            Self::Scan {
                fit,
                parameters,
                against,
                n_points,
                profile,
                descent,
                files,
            } => {
                let mut job = Scan::new(fit.into());
                (job.parameters, job.against) = (parameters, against);
                job.n_points = n_points.unwrap_or(job.n_points);
                job.profile = profile.then(|| descent.into());
                files.run(&job, backend)
            }
            Self::Minimize {
                fit,
                descent,
                files,
            } => {
                let mut job = Minimize::new(fit.into());
                job.settings = descent.into();
                files.run(&job, backend)
            }
            Self::Sample {
                fit,
                chains,
                files,
                records,
            } => {
                let mut job = Sample::new(fit.into());
                job.settings = SamplerSettings::new(chains.method);
                set!(job.settings, from chains: from_prior);
                set_given!(job.settings, from chains: n_chains, n_warmup, thin, seed, step_scale, target_acceptance, max_depth);
                set_given!(job, from chains: n_steps);
                set!(job, from records: checkpoint, summary, traces, shown);
                set_given!(job, from records: checkpoint_interval);
                files.run(&job, backend)
            }
        }
    }
}
