//! `fit scan`.

use std::str::FromStr;

use hep_tables::Values;
use serde::Serialize;
use spline_fit::Parameter;
use spline_fit::infer::{self, ScanPoint};

use super::input::{Fit, Thaw, counted, most, warn_of_counts};
use super::pictures::{self, Scanned};
use super::{Input, MinimizeSettings};
use crate::columns::{Table, table};
use crate::frame::execute;
use crate::{Error, Job, Options, Report, Result};

/// The default range, in prior widths to each side.
const REACH: f64 = 3.0;
const MOST_POINTS: usize = 100_000;

/// A parameter to scan. Its text form is `NAME` or `NAME=LOW:HIGH`.
#[derive(Clone, Debug, PartialEq, Serialize)]
#[non_exhaustive]
pub struct ScanAxis {
    /// The parameter's name.
    pub name: String,
    /// By default three prior widths to each side of the point, within the bounds.
    pub range: Option<[f64; 2]>,
}

impl ScanAxis {
    /// A parameter over its default range.
    pub fn new(name: impl Into<String>) -> Self {
        Self {
            name: name.into(),
            range: None,
        }
    }

    fn values(&self, parameter: &Parameter, centre: f64, n_points: usize) -> Result<Vec<f64>> {
        let ([floor, ceiling], reach) = (parameter.bounds, REACH * parameter.sigma);
        let [low, high] = self
            .range
            .unwrap_or([floor.max(centre - reach), ceiling.min(centre + reach)]);
        if !(low < high && (high - low).is_finite()) {
            return Err(Error::settings(format!(
                "the range of {:?} must rise and be finite, not {low:?} to {high:?}",
                self.name
            )));
        }
        let last = (n_points - 1) as f64;
        let value =
            |at: usize| ((low * (last - at as f64) + high * at as f64) / last).clamp(low, high);
        Ok((0..n_points).map(value).collect())
    }
}

impl FromStr for ScanAxis {
    type Err = Error;

    fn from_str(text: &str) -> Result<Self> {
        let Some((name, range)) = text.rsplit_once('=') else {
            return Ok(Self::new(text.trim()));
        };
        let ends = range
            .split_once(':')
            .and_then(|(low, high)| Some([low.trim().parse().ok()?, high.trim().parse().ok()?]));
        let range = ends.ok_or_else(|| {
            Error::settings(format!("{range:?} is no range of the form LOW:HIGH"))
        })?;
        Ok(Self {
            range: Some(range),
            ..Self::new(name.trim())
        })
    }
}

/// Gives −ln L along parameters, one at a time or each against a second.
#[derive(Clone, Debug, Serialize)]
#[non_exhaustive]
pub struct Scan {
    /// The fit, and the values of the parameters that are not scanned.
    pub input: Input,
    /// Each gets a scan. Without any, every free parameter does.
    pub parameters: Vec<ScanAxis>,
    /// The second axis of every scan.
    pub against: Option<ScanAxis>,
    /// The points on each axis, from 2 to 100,000; by default 41.
    pub n_points: usize,
    /// With this, the other parameters are minimised at each point.
    pub profile: Option<MinimizeSettings>,
}

impl Scan {
    /// A scan of each free parameter.
    pub fn new(input: Input) -> Self {
        Self {
            input,
            parameters: Vec::new(),
            against: None,
            n_points: 41,
            profile: None,
        }
    }

    /// A parameter's position and values.
    fn axis(&self, axis: &ScanAxis, fit: &Fit) -> Result<(usize, Vec<f64>)> {
        let index = fit
            .parameters
            .position(&axis.name)
            .map_err(|cause| self.input.blame(cause))?;
        if fit.parameters[index].fixed {
            return Err(Error::settings(format!(
                "{:?} is held at its prior centre, so it has no profile",
                axis.name
            )));
        }
        Ok((
            index,
            axis.values(&fit.parameters[index], fit.point[index], self.n_points)?,
        ))
    }

    fn plan(&self, fit: &Fit) -> Result<Vec<infer::Scan>> {
        let second = self
            .against
            .as_ref()
            .map(|axis| self.axis(axis, fit))
            .transpose()?;
        let is_scanned = |&(index, parameter): &(usize, &Parameter)| {
            parameter.is_free() && second.as_ref().is_none_or(|(other, _)| index != *other)
        };
        let free = fit.parameters.iter().enumerate().filter(is_scanned);
        let firsts = match &self.parameters[..] {
            [] => free
                .map(|(_, parameter)| ScanAxis::new(&parameter.name))
                .collect(),
            named => named.to_vec(),
        };
        if firsts.is_empty() {
            return Err(Error::settings(
                "no parameter is free: name one with --parameter",
            ));
        }
        let scan = |first: &ScanAxis| {
            let mut scan = infer::Scan::new(
                [self.axis(first, fit)?]
                    .into_iter()
                    .chain(second.clone())
                    .collect(),
            );
            scan.profile.clone_from(&self.profile);
            Ok(scan)
        };
        firsts.iter().map(scan).collect()
    }

    fn table(&self, scans: &[Scanned]) -> Table {
        let rows = || {
            scans
                .iter()
                .flat_map(|scan| scan.points.iter().map(move |point| (&scan.names, point)))
        };
        let name = |axis: usize| {
            rows()
                .map(|(names, _)| names[axis].to_owned())
                .collect::<Values>()
        };
        let column = |value: fn(&ScanPoint) -> f64| {
            rows().map(|(_, point)| value(point)).collect::<Values>()
        };
        let mut columns = table! { "parameter": name(0), "value": column(|point| point.values[0]) };
        if self.against.is_some() {
            columns.extend(
                table! { "against": name(1), "against_value": column(|point| point.values[1]) },
            );
        }
        columns.extend(table! {
            "total": column(|point| point.evaluation.total()),
            "statistic": column(|point| point.evaluation.statistic),
            "prior": column(|point| point.evaluation.prior),
        });
        if self.profile.is_some() {
            columns.extend(
                table! { "valid": rows().map(|(_, point)| point.is_valid).collect::<Values>() },
            );
        }
        columns
    }
}

impl Job for Scan {
    fn run(&self, options: &Options) -> Result<Report> {
        if !(2..=MOST_POINTS).contains(&self.n_points) {
            return Err(Error::settings(format!(
                "--points must be from 2 to {MOST_POINTS}, and is {}",
                self.n_points
            )));
        }
        let named: Vec<_> = self
            .parameters
            .iter()
            .chain(&self.against)
            .map(|axis| axis.name.as_str())
            .collect();
        execute("fit scan", self, options, |run| {
            // A profile would move a thawed parameter in the others' scans.
            let mut fit = self.input.load(
                run,
                if self.profile.is_some() {
                    Thaw::None
                } else {
                    Thaw::AtAnd(&named)
                },
            )?;
            let (plan, mut scans) = (self.plan(&fit)?, Vec::new());
            for (done, scan) in plan.iter().enumerate() {
                let names: Vec<_> = scan
                    .axes
                    .iter()
                    .map(|&(index, _)| fit.parameters[index].name.as_str())
                    .collect();
                run.progress(
                    done as u64,
                    "scans",
                    Some(done as f64 / plan.len() as f64),
                    names[0],
                )?;
                let points = scan
                    .run(&mut fit.likelihood, &fit.point)
                    .map_err(|cause| self.input.blame(cause))?;
                scans.push(Scanned { names, points });
            }
            let points = || scans.iter().flat_map(|scan| &scan.points);
            warn_of_counts(
                run,
                points()
                    .map(|point| counted(point.evaluation.counts))
                    .fold([0; 3], most),
                "at the worst point",
            );
            let n_invalid = points().filter(|point| !point.is_valid).count();
            if n_invalid > 0 {
                run.report.warn(format!(
                    "the profile did not converge at {n_invalid} points"
                ));
            }
            let title = if self.profile.is_some() {
                "Profiles"
            } else {
                "Scans, with the other parameters held"
            };
            run.plot(|| pictures::scans(title, &scans))?;
            run.write_result(&self.table(&scans))
        })
    }
}
