//! What `fit sample` makes of its draws: MaCh3's table, a summary, and a share for the plots.

use hep_tables::{Values, Writer};
use spline_fit::infer::{Diagnostics, Draw, Marginal, SamplerSettings};
use spline_fit::{Kind, Parameters};

use super::input::{most, warn_of_counts};
use crate::Result;
use crate::columns::{Table, table};
use crate::frame::Run;

/// Rows go to the file in runs that depend on the draws alone, so that a resumed chain has the
/// bytes of an unbroken one.
const ROWS_PER_WRITE: usize = 4096;
const MOST_PLOTTED_DRAWS: u64 = 40_000;
/// The chains are doubted above this R-hat, and below this effective size.
const HIGHEST_R_HAT: f64 = 1.05;
const FEWEST_EFFECTIVE: f64 = 100.0;
const MOST_NOTED_PARAMETERS: usize = 20;

pub(super) struct Chain {
    parameters: Parameters,
    n_samples: usize,
    writer: Writer,
    unwritten: Vec<Draw>,
    diagnostics: Diagnostics,
    /// A draw of each step that is a multiple of this is plotted.
    plot_stride: Option<u64>,
    pub plotted: Vec<Draw>,
    pub n_rows: u64,
    acceptance_sum: f64,
    n_divergences: u64,
    worst_counts: [u64; 3],
}

impl Chain {
    pub fn new(parameters: &Parameters, n_samples: usize, writer: Writer) -> Self {
        Self {
            parameters: parameters.clone(),
            n_samples,
            writer,
            unwritten: Vec::new(),
            diagnostics: Diagnostics::default(),
            plot_stride: None,
            plotted: Vec::new(),
            n_rows: 0,
            acceptance_sum: 0.0,
            n_divergences: 0,
            worst_counts: [0; 3],
        }
    }

    pub fn keep_for_plots(&mut self, settings: &SamplerSettings, n_steps: u64) {
        let n_draws = n_steps
            .div_ceil(settings.thin.max(1))
            .saturating_mul(settings.n_chains as u64);
        self.plot_stride = Some(
            n_draws
                .div_ceil(MOST_PLOTTED_DRAWS)
                .saturating_mul(settings.thin),
        );
    }

    /// Takes the draws of one step.
    pub fn add(&mut self, draws: &[Draw]) -> Result<()> {
        self.diagnostics
            .add(&draws.iter().map(|draw| &draw.point[..]).collect::<Vec<_>>());
        for draw in draws {
            self.n_rows += 1;
            self.acceptance_sum += draw.acceptance;
            self.n_divergences += draw.n_divergences;
            self.worst_counts = most(
                self.worst_counts,
                [draw.n_negative, draw.n_non_finite, draw.n_low_mc],
            );
            if self
                .plot_stride
                .is_some_and(|stride| draw.step.is_multiple_of(stride))
            {
                self.plotted.push(draw.clone());
            }
        }
        self.unwritten.extend_from_slice(draws);
        if self.unwritten.len() >= ROWS_PER_WRITE {
            self.write()?;
        }
        Ok(())
    }

    fn column_name(&self, index: usize) -> String {
        match &self.parameters[index] {
            parameter if parameter.kind == Kind::Oscillation => parameter.name.clone(),
            _ => format!("param_{index}"),
        }
    }

    fn write(&mut self) -> Result<()> {
        let draws = std::mem::take(&mut self.unwritten);
        let column = |value: &dyn Fn(&Draw) -> f64| draws.iter().map(value).collect::<Values>();
        let parameter = |index: usize| (self.column_name(index), column(&|draw| draw.point[index]));
        let mut columns: Table = (0..self.parameters.len()).map(parameter).collect();
        columns.extend(table! {
            "LogL": column(&|draw| draw.total),
            "accProb": column(&|draw| draw.acceptance),
            "step": draws.iter().map(|draw| draw.step as u32).collect::<Values>(),
            // MaCh3's tools look for it; a real time would make every run's bytes differ.
            "stepTime": column(&|_| 0.0),
        });
        columns.extend((0..self.n_samples).map(|at| {
            (
                format!("LogL_sample_{at}"),
                column(&|draw| draw.samples[at]),
            )
        }));
        columns.extend(table! {
            "LogL_systematic_xsec_cov": column(&|draw| draw.prior),
            "chain": draws.iter().map(|draw| draw.chain as u32).collect::<Values>(),
        });
        Ok(self.writer.write(&columns)?)
    }

    /// The acceptance and the worst diagnostics so far; `None` before the first draw.
    pub fn status(&self) -> Option<String> {
        let acceptance = self.acceptance_sum / self.n_rows as f64;
        let (r_hat, effective_size) = self.worst(&self.diagnostics.marginals())?;
        Some(format!(
            "acceptance {acceptance:.2}, highest R-hat {r_hat:.3}, lowest effective sample size {effective_size:.0}"
        ))
    }

    /// NaN is worse than any number.
    fn worst(&self, marginals: &[Marginal]) -> Option<(f64, f64)> {
        let free = marginals
            .iter()
            .zip(self.parameters.iter())
            .filter(|(_, parameter)| parameter.is_free());
        let pairs = free.map(|(marginal, _)| (marginal.r_hat, marginal.effective_size));
        pairs.reduce(|a, b| {
            if (a.0 + b.0).is_nan() {
                (f64::NAN, f64::NAN)
            } else {
                (a.0.max(b.0), a.1.min(b.1))
            }
        })
    }

    /// Says how the chains did, and gives the written table with the summary of each parameter.
    pub fn finish(mut self, run: &mut Run) -> Result<(Writer, Table)> {
        self.write()?;
        let (marginals, parameters) = (self.diagnostics.marginals(), &self.parameters);
        let free = parameters
            .iter()
            .zip(&marginals)
            .enumerate()
            .filter(|(_, (parameter, _))| parameter.is_free());
        for (index, (parameter, marginal)) in free.take(MOST_NOTED_PARAMETERS) {
            let Marginal {
                mean,
                sd,
                r_hat,
                effective_size,
                ..
            } = marginal;
            let digits = (2.0 - sd.log10()).clamp(0.0, 12.0) as usize;
            run.report.notes.push(format!(
                "{} is {:?}: {mean:.digits$} ± {sd:.digits$}, R-hat {r_hat:.3}, effective sample size {effective_size:.0}",
                self.column_name(index),
                parameter.name,
            ));
        }
        run.report.notes.extend(self.status());
        if !self
            .worst(&marginals)
            .is_some_and(|(r_hat, size)| r_hat <= HIGHEST_R_HAT && size >= FEWEST_EFFECTIVE)
        {
            run.report.warn(format!(
                "the chains may not have converged: R-hat should be at most {HIGHEST_R_HAT}, and the effective sample size at least {FEWEST_EFFECTIVE}; raise --steps or --warmup"
            ));
        }
        if self.n_divergences > 0 {
            run.report.warn(format!(
                "{} trajectories diverged, which may bias the posterior; raise --target-acceptance",
                self.n_divergences
            ));
        }
        warn_of_counts(run, self.worst_counts, "at the worst draw");
        run.report.n_rows = self.n_rows;

        let column = |value: fn(&Marginal) -> f64| marginals.iter().map(value).collect::<Values>();
        let summary = table! {
            "column": (0..parameters.len()).map(|index| self.column_name(index)).collect::<Values>(),
            "name": parameters.iter().map(|parameter| parameter.name.clone()).collect::<Values>(),
            "fixed": parameters.iter().map(|parameter| !parameter.is_free()).collect::<Values>(),
            "mean": column(|marginal| marginal.mean),
            "sd": column(|marginal| marginal.sd),
            "r_hat": column(|marginal| marginal.r_hat),
            "effective_size": column(|marginal| marginal.effective_size),
        };
        Ok((self.writer, summary))
    }
}
