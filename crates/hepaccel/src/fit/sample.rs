//! `fit sample`.

use std::io::Write;
use std::path::{Path, PathBuf};
use std::time::{Duration, Instant};

use serde::Serialize;
use spline_fit::infer::{Checkpoint, Sampler};
use spline_fit::{Likelihood, Parameters};

use super::chain::Chain;
use super::input::{Fit, Thaw};
use super::journal::Journal;
use super::{Input, SamplerSettings, pictures};
use crate::frame::{Run, execute};
use crate::plot::Format;
use crate::{Error, Job, Options, Report, Result};

/// MaCh3's name for the tree of a chain.
const TREE: &str = "posteriors";
const SHOWN_BY_DEFAULT: usize = 5;
const MOST_SHOWN: usize = 16;

/// Draws Markov chains from the posterior.
#[derive(Clone, Debug, Serialize)]
#[non_exhaustive]
pub struct Sample {
    /// The fit and its start.
    pub input: Input,
    /// How the chains move.
    pub settings: SamplerSettings,
    /// The steps of each chain after the warm-up; by default 1,000.
    pub n_steps: u32,
    /// A file that records the run. If it exists, the run goes on from where it ends.
    #[serde(skip)]
    pub checkpoint: Option<PathBuf>,
    /// The time between checkpoints; by default 30 s.
    #[serde(skip)]
    pub checkpoint_interval: Duration,
    /// The table of the parameters' names and diagnostics. By default it lies beside the output,
    /// as `NAME.parameters.csv`.
    #[serde(skip)]
    pub summary: Option<PathBuf>,
    /// A `.png` or `.svg` file for the chains' traces. The job's own plot is a corner plot.
    #[serde(skip)]
    pub traces: Option<PathBuf>,
    /// The parameters that are plotted, up to 16; by default the first five that are free.
    #[serde(skip)]
    pub shown: Vec<String>,
}

impl Sample {
    /// The job with the default settings.
    pub fn new(input: Input) -> Self {
        Self {
            input,
            settings: SamplerSettings::default(),
            n_steps: 1000,
            checkpoint: None,
            checkpoint_interval: Duration::from_secs(30),
            summary: None,
            traces: None,
            shown: Vec::new(),
        }
    }

    fn shown(&self, parameters: &Parameters) -> Result<Vec<usize>> {
        if self.shown.is_empty() {
            return Ok((0..parameters.len())
                .filter(|&index| parameters[index].is_free())
                .take(SHOWN_BY_DEFAULT)
                .collect());
        }
        if self.shown.len() > MOST_SHOWN {
            return Err(Error::settings(format!(
                "--show takes up to {MOST_SHOWN} parameters, not {}",
                self.shown.len()
            )));
        }
        let positions = self.shown.iter().map(|name| parameters.position(name));
        positions
            .collect::<std::result::Result<_, _>>()
            .map_err(|cause| self.input.blame(cause))
    }

    /// Starts the chains, or takes them and their draws so far from the journal.
    fn start<'a>(
        &self,
        likelihood: &'a mut Likelihood,
        point: &[f64],
        journal: Option<&mut Journal>,
        chain: &mut Chain,
    ) -> Result<Sampler<'a>> {
        let settings = self.settings.clone();
        let found = journal
            .map(|journal| Ok::<_, Error>(journal.read(|_| Ok(()))?.map(|last| (journal, last))));
        let Some((journal, last)) = found.transpose()?.flatten() else {
            return Sampler::new(likelihood, point, settings)
                .map_err(|cause| self.input.blame(cause));
        };
        let (path, n_samples) = (journal.path, likelihood.model().samples().len());
        let sampler =
            Sampler::resume(likelihood, point, settings, last).map_err(|cause| match cause {
                spline_fit::Error::Checkpoint(_) => Error::in_file(path, cause),
                cause => self.input.blame(cause),
            })?;
        let mut next_step = 0;
        journal.read(|checkpoint: &Checkpoint| {
            for draws in checkpoint
                .draws()
                .chunk_by(|one, next| one.step == next.step)
            {
                let found = (
                    draws[0].step,
                    draws.len(),
                    draws[0].point.len(),
                    draws[0].samples.len(),
                );
                if found != (next_step, self.settings.n_chains, point.len(), n_samples) {
                    return Err(Error::in_file(path, "its records are not those of one run"));
                }
                if next_step < self.n_steps.into() {
                    chain.add(draws)?;
                }
                next_step += self.settings.thin;
            }
            Ok(())
        })?;
        Ok(sampler)
    }

    fn advance(
        &self,
        run: &Run,
        sampler: &mut Sampler,
        mut journal: Option<&mut Journal>,
        chain: &mut Chain,
    ) -> Result<()> {
        let n_warmup = self.settings.n_warmup;
        let n_steps = n_warmup.saturating_add(self.n_steps.into());
        let (mut status, mut next_status, mut is_wanted) = (String::new(), Instant::now(), Ok(()));
        while sampler.n_steps() < n_steps && is_wanted.is_ok() {
            let draws = sampler.step().map_err(|cause| self.input.blame(cause))?;
            chain.add(&draws)?;
            if let Some(journal) = &mut journal {
                journal.add(sampler, draws, self.checkpoint_interval)?;
            }
            let now = Instant::now();
            if now >= next_status {
                status = chain.status().unwrap_or_else(|| {
                    format!("warming up, acceptance {:.2}", sampler.acceptance())
                });
                // The diagnostics may take a fiftieth of the time.
                next_status = now + Duration::from_secs(1).max(50 * now.elapsed());
            }
            let done = sampler.n_steps();
            is_wanted = run.progress(done, "steps", Some(done as f64 / n_steps as f64), &status);
        }
        journal
            .map_or(Ok(()), |journal| journal.save(sampler))
            .and(is_wanted)
    }

    fn work(&self, run: &mut Run) -> Result<()> {
        let traces = self
            .traces
            .as_deref()
            .map(|path| Format::of(path).map(|format| (path, format)))
            .transpose()?;
        let Fit {
            mut likelihood,
            parameters,
            point,
        } = self.input.load(run, Thaw::None)?;
        let shown = self.shown(&parameters)?;
        let output = run.options.output.as_deref().map(with_tree);
        let summary_path = self
            .summary
            .clone()
            .or_else(|| summary_beside(output.as_deref()?));
        self.checkpoint.iter().for_each(|path| run.claim(path));
        let writer = run.create_table(output.as_deref())?;
        let summary_writer = summary_path
            .as_deref()
            .map(|path| run.create_table(Some(path)))
            .transpose()?;
        // A long run must not end by finding that a plot has nowhere to go.
        for path in run.options.plot.iter().chain(&self.traces) {
            hep_tables::AtomicFile::create(path)?;
        }

        let mut chain = Chain::new(&parameters, likelihood.model().samples().len(), writer);
        if run.wants_plot() || traces.is_some() {
            chain.keep_for_plots(&self.settings, self.n_steps.into());
        }
        let mut journal = self.checkpoint.as_deref().map(Journal::open).transpose()?;
        let mut sampler = self.start(&mut likelihood, &point, journal.as_mut(), &mut chain)?;
        if sampler.n_steps() > 0 {
            run.report.notes.push(format!(
                "resumed after {} steps, warm-up included",
                sampler.n_steps()
            ));
        }
        self.advance(run, &mut sampler, journal.as_mut(), &mut chain)?;

        run.plot(|| pictures::corner(&parameters, &shown, &chain.plotted))?;
        if let Some((path, format)) = traces {
            let bytes = pictures::traces(&parameters, &shown, &chain.plotted).render(format);
            let bytes = bytes.map_err(|cause| Error::output(path, cause))?;
            run.create(path)?
                .write_all(&bytes)
                .map_err(|cause| Error::output(path, cause))?;
        }
        let (writer, summary) = chain.finish(run)?;
        run.keep(output.as_deref(), writer);
        if let Some(mut writer) = summary_writer {
            writer.write(&summary)?;
            run.keep(summary_path.as_deref(), writer);
        }
        Ok(())
    }
}

impl Job for Sample {
    fn run(&self, options: &Options) -> Result<Report> {
        if self.n_steps == 0 {
            return Err(Error::settings("--steps must be 1 or more"));
        }
        execute("fit sample", self, options, |run| self.work(run))
    }
}

fn with_tree(output: &Path) -> PathBuf {
    let mut path = output.as_os_str().to_owned();
    if hep_tables::split_tree(output).1.is_none() && hep_tables::extension(output) == "root" {
        path.push(format!(":{TREE}"));
    }
    path.into()
}

/// `None` for a pipe or a device.
fn summary_beside(output: &Path) -> Option<PathBuf> {
    let file = hep_tables::file_of(output);
    let is_gzipped = file
        .extension()
        .is_some_and(|extension| extension.eq_ignore_ascii_case("gz"));
    let unpacked = if is_gzipped {
        &file.with_extension("")
    } else {
        file
    };
    (!file.starts_with("/dev") || file.starts_with("/dev/shm"))
        .then(|| unpacked.with_extension("parameters.csv"))
}
