//! `splines reweight`.

use std::str::FromStr;

use hep_tables::Values;
use spline_monolith::{Monolith, Reweighter, Settings};

use super::Input;
use crate::columns::{Table, table};
use crate::frame::execute;
use crate::plot::{Histogram, Marks, Plot};
use crate::{Error, Job, Options, Report, Result};

/// The dials' values. Its text form is `V,V,…` or `NAME=V,…`.
#[derive(Clone, Debug, PartialEq, serde::Serialize)]
#[non_exhaustive]
pub enum Point {
    /// A value for every dial, in order.
    Ordered(Vec<f64>),
    /// Values by name. The other dials stay at the centres of their priors.
    Named(Vec<(String, f64)>),
}

impl FromStr for Point {
    type Err = Error;

    fn from_str(text: &str) -> Result<Self> {
        let number = |text: &str| {
            text.trim()
                .parse()
                .map_err(|_| Error::settings(format!("{text:?} is not a number")))
        };
        let named = |item: &str| match item.rsplit_once('=') {
            Some((name, value)) => Ok((name.trim().to_owned(), number(value)?)),
            None => Err(Error::settings(format!(
                "{item:?} has no name: name every value or none"
            ))),
        };
        let items = text.trim().split_terminator(',');
        if text.contains('=') {
            items.map(named).collect::<Result<_>>().map(Self::Named)
        } else {
            items.map(number).collect::<Result<_>>().map(Self::Ordered)
        }
    }
}

/// Gives each event the product of its splines' weights, or each of them.
#[derive(Clone, Debug, serde::Serialize)]
#[non_exhaustive]
pub struct Reweight {
    /// The splines.
    pub input: Input,
    /// Where to evaluate them.
    pub at: Point,
    /// Whether each dial gets a column.
    pub settings: Settings,
}

impl Reweight {
    /// The job for total weights.
    pub fn new(input: Input, at: Point) -> Self {
        Self {
            input,
            at,
            settings: Settings::default(),
        }
    }

    fn dial_values(
        &self,
        monolith: &Monolith,
    ) -> std::result::Result<Vec<f64>, spline_monolith::Error> {
        match &self.at {
            // An empty file has no dials to give the values to.
            _ if monolith.dials().is_empty() && monolith.n_events() == 0 => Ok(Vec::new()),
            Point::Ordered(values) => Ok(values.clone()),
            Point::Named(values) => monolith.point(
                &values
                    .iter()
                    .map(|(name, value)| (name.as_str(), *value))
                    .collect::<Vec<_>>(),
            ),
        }
    }

    fn columns(&self, monolith: &Monolith, n_events: usize, weights: &[f32]) -> Table {
        let mut columns = table! { "event": (0..n_events as u64).collect::<Values>() };
        if self.settings.per_dial {
            let dials = monolith.dials();
            let column = |at: usize| {
                weights
                    .iter()
                    .skip(at)
                    .step_by(dials.len())
                    .copied()
                    .collect()
            };
            columns.extend(
                dials
                    .iter()
                    .enumerate()
                    .map(|(at, dial)| (dial.name.clone(), column(at))),
            );
        } else {
            columns.extend(table! { "weight": weights });
        }
        columns
    }
}

impl Job for Reweight {
    fn run(&self, options: &Options) -> Result<Report> {
        let blame_point = |cause| Error::in_file(&self.input.file, format!("--at: {cause}"));
        execute("splines reweight", self, options, |run| {
            let monolith = self.input.load(run)?;
            let values = self.dial_values(&monolith).map_err(blame_point)?;
            let mut reweighter = Reweighter::new(
                &monolith,
                self.settings.clone(),
                run.backend_for_brief_work()?,
            )
            .map_err(Error::settings)?;
            let weights = reweighter.run(&values).map_err(|cause| match cause {
                spline_monolith::Error::Gpu(cause) => Error::Gpu(cause),
                cause => blame_point(cause),
            })?;
            for (count, kind) in [
                (weights.count_negative(), "negative"),
                (weights.count_non_finite(), "not finite"),
            ] {
                if count > 0 {
                    run.report
                        .warn(format!("{count} weights are {kind}, and were kept"));
                }
            }
            run.plot(|| Plot {
                title: "Spline weights".to_owned(),
                labels: ["weight", "entries"],
                marks: Marks::Histogram(Histogram::of(weights.values)),
            })?;
            run.write_result(&self.columns(&monolith, monolith.n_events(), weights.values))?;
            run.report.n_events = monolith.n_events() as u64;
            Ok(())
        })
    }
}
