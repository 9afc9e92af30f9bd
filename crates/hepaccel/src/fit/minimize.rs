//! `fit minimize`.

use hep_tables::Values;
use serde::Serialize;
use serde_json::{Value, json};
use spline_fit::Parameters;
use spline_fit::infer::{Minimum, minimize};

use super::input::{Fit, Thaw, counted, warn_of_counts};
use super::{Input, MinimizeSettings, json, pictures};
use crate::columns::{Table, table};
use crate::frame::execute;
use crate::{Job, Options, Report, Result};

/// Finds the best fit, with its errors and covariance.
#[derive(Clone, Debug, Serialize)]
#[non_exhaustive]
pub struct Minimize {
    /// The fit and its start.
    pub input: Input,
    /// When to stop.
    pub settings: MinimizeSettings,
}

impl Minimize {
    /// The job with the default settings.
    pub fn new(input: Input) -> Self {
        Self {
            input,
            settings: MinimizeSettings::default(),
        }
    }
}

impl Job for Minimize {
    fn run(&self, options: &Options) -> Result<Report> {
        let blame = |cause| self.input.blame(cause);
        execute("fit minimize", self, options, |run| {
            let Fit {
                mut likelihood,
                parameters,
                point,
            } = self.input.load(run, Thaw::None)?;
            let minimum = minimize(&mut likelihood, &point, &self.settings).map_err(blame)?;
            let total = minimum.evaluation.total();
            run.report.notes.push(format!(
                "−ln L = {total:.4} at the best fit, after {} gradients",
                minimum.n_calls
            ));
            for problem in &minimum.problems {
                run.report
                    .warn(format!("the minimum is not valid: {problem}"));
            }
            for (parameter, _) in parameters
                .iter()
                .zip(&minimum.at_limit)
                .filter(|&(_, &is_at_limit)| is_at_limit)
            {
                run.report.warn(format!(
                    "{:?} is at a limit, so its error is doubtful",
                    parameter.name
                ));
            }
            warn_of_counts(run, counted(minimum.evaluation.counts), "at the best fit");
            if run.wants_plot() {
                let before = likelihood
                    .histograms(&parameters.centres())
                    .map_err(blame)?;
                let after = likelihood.histograms(&minimum.values).map_err(blame)?;
                run.plot(|| {
                    pictures::spectra(
                        "Before and after the fit",
                        &likelihood,
                        &[("pre-fit", &before), ("post-fit", &after)],
                    )
                })?;
            }
            json::write_result(
                run,
                &as_json(&parameters, &minimum),
                &as_table(&parameters, &minimum),
            )
        })
    }
}

fn covariance_rows(minimum: &Minimum) -> impl Iterator<Item = &[f64]> {
    minimum.covariance.chunks(minimum.values.len().max(1))
}

fn as_json(parameters: &Parameters, minimum: &Minimum) -> Value {
    let entry = |at: usize| {
        json!({
            "name": parameters[at].name,
            "value": minimum.values[at],
            "error": minimum.errors[at],
            "at_limit": minimum.at_limit[at],
            "fixed": !parameters[at].is_free(),
        })
    };
    let result = json!({
        "valid": minimum.is_valid(),
        "problems": minimum.problems,
        "edm": minimum.edm,
        "n_calls": minimum.n_calls,
        "parameters": (0..parameters.len()).map(entry).collect::<Value>(),
        "covariance": covariance_rows(minimum).collect::<Value>(),
    });
    json::with_likelihood(result, &minimum.evaluation)
}

fn as_table(parameters: &Parameters, minimum: &Minimum) -> Table {
    let mut columns = table! {
        "name": parameters.iter().map(|parameter| parameter.name.clone()).collect::<Values>(),
        "value": &minimum.values[..],
        "error": &minimum.errors[..],
        "at_limit": &minimum.at_limit[..],
        "fixed": parameters.iter().map(|parameter| !parameter.is_free()).collect::<Values>(),
        "valid": vec![minimum.is_valid(); parameters.len()],
    };
    columns.extend(
        covariance_rows(minimum)
            .enumerate()
            .map(|(at, row)| (format!("covariance_{at}"), row.into())),
    );
    columns
}
