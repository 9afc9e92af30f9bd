//! `fit evaluate`.

use hep_tables::Values;
use serde::Serialize;
use serde_json::json;

use super::input::{Fit, Thaw, counted, warn_of_counts};
use super::{Input, json, pictures};
use crate::columns::table;
use crate::frame::execute;
use crate::{Job, Options, Report, Result};

/// Gives −ln L and the predicted histograms at one point.
#[derive(Clone, Debug, Serialize)]
#[non_exhaustive]
pub struct Evaluate {
    /// The fit and the point.
    pub input: Input,
}

impl Evaluate {
    /// The job for that input.
    pub fn new(input: Input) -> Self {
        Self { input }
    }
}

impl Job for Evaluate {
    fn run(&self, options: &Options) -> Result<Report> {
        let blame = |cause| self.input.blame(cause);
        execute("fit evaluate", self, options, |run| {
            let Fit {
                mut likelihood,
                point,
                ..
            } = self.input.load(run, Thaw::AtAnd(&[]))?;
            let evaluation = likelihood.evaluate(&point).map_err(blame)?;
            let histograms = likelihood.histograms(&point).map_err(blame)?;
            warn_of_counts(run, counted(evaluation.counts), "at this point");
            run.plot(|| {
                pictures::spectra(
                    "Data and prediction",
                    &likelihood,
                    &[("prediction", &histograms)],
                )
            })?;

            let (outlines, mut data) = (likelihood.model().samples(), likelihood.data());
            let sample = |at: usize| {
                json!({
                    "name": outlines[at].name,
                    "statistic": evaluation.samples[at],
                    "mc": histograms[at].mc,
                    "w2": histograms[at].w2,
                    "data": data.split_off(..outlines[at].n_bins),
                })
            };
            let samples: Vec<_> = (0..outlines.len()).map(sample).collect();
            let bins = || {
                outlines
                    .iter()
                    .zip(&histograms)
                    .flat_map(|(outline, sums)| {
                        (0..outline.n_bins).map(move |bin| (outline, sums, bin))
                    })
            };
            let table = table! {
                "sample": bins().map(|(outline, ..)| outline.name.clone()).collect::<Values>(),
                "bin": bins().map(|(.., bin)| bin as u32).collect::<Values>(),
                "mc": bins().map(|(_, sums, bin)| sums.mc[bin]).collect::<Values>(),
                "w2": bins().map(|(_, sums, bin)| sums.w2[bin]).collect::<Values>(),
                "data": likelihood.data(),
            };
            run.report.notes.push(format!(
                "−ln L = {:.4}, of which the prior {:.4}",
                evaluation.total(),
                evaluation.prior
            ));
            json::write_result(
                run,
                &json::with_likelihood(json!({ "samples": samples }), &evaluation),
                &table,
            )
        })
    }
}
