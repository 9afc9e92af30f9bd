//! From a fit file to a likelihood and a point.

use std::cell::Cell;
use std::path::{Path, PathBuf};

use serde::Serialize;
use spline_fit::{Counts, Kind, Likelihood, Parameter, Parameters, format};

use super::Point;
use super::file::{DataEntry, FitFile, Source};
use super::samples;
use crate::frame::{Run, execute};
use crate::{Error, Options, Report, Result};

/// A fit file, and the point that a job starts from.
#[derive(Clone, Debug, Serialize)]
#[non_exhaustive]
pub struct Input {
    /// The fit file.
    pub file: PathBuf,
    /// By default the prior centres.
    pub at: Point,
    /// Further parameters to hold at their prior centres.
    pub fixed: Vec<String>,
}

/// The fixed parameters that a job may move.
pub(super) enum Thaw<'a> {
    None,
    /// Those that `at` moves, and these.
    AtAnd(&'a [&'a str]),
}

pub(super) struct Fit {
    pub likelihood: Likelihood,
    pub parameters: Parameters,
    pub point: Vec<f64>,
}

impl Input {
    /// The fit as its file has it.
    pub fn new(file: impl Into<PathBuf>) -> Self {
        Self {
            file: file.into(),
            at: Point::Named(Vec::new()),
            fixed: Vec::new(),
        }
    }

    /// Reads the files into a likelihood, for a caller that fits by itself. Nothing is written.
    ///
    /// # Errors
    /// If an input or the GPU asked for cannot be used.
    pub fn read(&self, options: &Options) -> Result<(Likelihood, Report)> {
        let likelihood = Cell::new(None);
        let report = execute("fit", self, options, |run| {
            likelihood.set(Some(self.load(run, Thaw::None)?.likelihood));
            Ok(())
        })?;
        Ok((likelihood.take().expect("the work was done"), report))
    }

    /// An error of the model, as the fit file's.
    pub(super) fn blame(&self, cause: spline_fit::Error) -> Error {
        match cause {
            spline_fit::Error::Gpu(cause) => Error::Gpu(cause),
            spline_fit::Error::Setting(_) => Error::settings(cause),
            cause => Error::in_file(&self.file, cause),
        }
    }

    /// A path as the fit file means it.
    pub(super) fn beside(&self, path: &Path) -> PathBuf {
        self.file.parent().unwrap_or(Path::new("")).join(path)
    }

    pub(super) fn load(&self, run: &mut Run, thaw: Thaw) -> Result<Fit> {
        let file = FitFile::parse(&run.read_bytes(&self.file)?)
            .map_err(|cause| Error::in_file(&self.file, cause))?;
        let declared = self.read_parameters(run, &file)?;
        self.check_oscillations(&file, &declared)?;
        let point = match &self.at {
            Point::Ordered(values) => Ok(values.clone()),
            Point::Named(values) => named_point(&declared, values),
        };
        let checked = point.and_then(|point| declared.check_bounds(&point).map(|()| point));
        let point =
            checked.map_err(|cause| Error::in_file(&self.file, format!("--at: {cause}")))?;
        let parameters = self
            .hold(&file, &declared, &point, thaw)
            .map_err(|cause| self.blame(cause))?;
        let mut moved = parameters
            .iter()
            .zip(&point)
            .filter(|&(parameter, &value)| value != parameter.centre);
        if let Some((Parameter { name, centre, .. }, _)) =
            moved.find(|(parameter, _)| parameter.fixed)
        {
            return Err(Error::in_file(
                &self.file,
                format!("--at: parameter {name:?} is held at {centre:?}"),
            ));
        }
        run.report.warnings.extend_from_slice(parameters.warnings());
        warn_of_user_code(run, &parameters);

        let model = samples::build(self, &file, &parameters, run)?;
        let likelihood = Likelihood::new(&model, file.settings(), run.backend_for_long_work()?);
        let mut likelihood = likelihood.map_err(|cause| self.blame(cause))?;
        move_asimov_data(&file, &mut likelihood)
            .map_err(|cause| Error::in_file(&self.file, format!("asimov_at: {cause}")))?;
        Ok(Fit {
            likelihood,
            parameters,
            point,
        })
    }

    fn read_parameters(&self, run: &Run, file: &FitFile) -> Result<Parameters> {
        let mut list = Vec::new();
        for path in file.systematics.0.iter().map(|path| self.beside(path)) {
            let read = format::read_systematics(hep_tables::open(run.input(&path))?);
            list.extend(read.map_err(|cause| Error::in_file(&path, cause))?);
        }
        Parameters::new(list).map_err(|cause| self.blame(cause))
    }

    /// Fixes what the fit file and the flags name, and what only user code could apply.
    fn hold(
        &self,
        file: &FitFile,
        declared: &Parameters,
        point: &[f64],
        thaw: Thaw,
    ) -> std::result::Result<Parameters, spline_fit::Error> {
        let mut list = declared.to_vec();
        for name in file.fixed.0.iter().chain(&self.fixed) {
            list[declared.position(name)?].fixed = true;
        }
        for (parameter, &value) in list.iter_mut().zip(point) {
            parameter.fixed |= parameter.kind.needs_callback();
            parameter.fixed &= value == parameter.centre || matches!(thaw, Thaw::None);
        }
        if let Thaw::AtAnd(names) = thaw {
            for name in names {
                list[declared.position(name)?].fixed = false;
            }
        }
        if list[..] == declared[..] {
            Ok(declared.clone())
        } else {
            Parameters::new(list)
        }
    }

    fn check_oscillations(&self, file: &FitFile, parameters: &Parameters) -> Result<()> {
        for sample in &file.samples {
            let oscillates = |parameter: &&Parameter| {
                parameter.kind == Kind::Oscillation && parameter.applies_to(sample.handler())
            };
            let inputs = file.inputs(sample);
            let is_column = |factor: &Source| matches!(factor, Source::Column(_));
            let is_supplied = inputs
                .iter()
                .all(|input| input.factors().iter().any(is_column));
            if let Some(parameter) = parameters.iter().find(oscillates).filter(|_| !is_supplied) {
                let cause = format!(
                    "sample {:?}: the oscillation parameter {:?} applies to it, but no probability is computed here: name a column that holds it under `weight`",
                    sample.name, parameter.name
                );
                return Err(Error::in_file(&self.file, cause));
            }
        }
        Ok(())
    }
}

fn named_point(
    parameters: &Parameters,
    values: &[(String, f64)],
) -> std::result::Result<Vec<f64>, spline_fit::Error> {
    parameters.point(
        &values
            .iter()
            .map(|(name, value)| (name.as_str(), *value))
            .collect::<Vec<_>>(),
    )
}

fn warn_of_user_code(run: &mut Run, parameters: &Parameters) {
    for (kind, word, remark) in [
        (Kind::Functional, "functional", "their shifts are user code"),
        (
            Kind::Oscillation,
            "oscillation",
            "a weight column must hold the probability",
        ),
    ] {
        for (fixed, fate) in [
            (true, "are held at their prior centres"),
            (false, "change the prior alone"),
        ] {
            let of_kind = parameters
                .iter()
                .filter(|parameter| parameter.kind == kind && parameter.fixed == fixed);
            let names: Vec<_> = of_kind.map(|parameter| &parameter.name).collect();
            if !names.is_empty() {
                run.report
                    .warn(format!("the {word} parameters {names:?} {fate}: {remark}"));
            }
        }
    }
}

fn move_asimov_data(
    file: &FitFile,
    likelihood: &mut Likelihood,
) -> std::result::Result<(), Box<dyn std::error::Error>> {
    if file.asimov_at.0.is_empty() {
        return Ok(());
    }
    let is_asimov: Vec<_> = file
        .samples
        .iter()
        .map(|sample| matches!(sample.data, DataEntry::Asimov))
        .collect();
    if !is_asimov.contains(&true) {
        return Err("no sample has `data: asimov`".into());
    }
    let parameters = likelihood.model().parameters();
    let truth = named_point(parameters, &file.asimov_at.0)?;
    parameters.check_bounds(&truth)?;
    let (mut data, mut first) = (likelihood.data().to_vec(), 0);
    for (histogram, is_asimov) in likelihood.histograms(&truth)?.iter().zip(is_asimov) {
        if is_asimov {
            data[first..]
                .iter_mut()
                .zip(&histogram.mc)
                .for_each(|(count, mc)| *count = mc.max(0.0));
        }
        first += histogram.mc.len();
    }
    Ok(likelihood.set_data(&data)?)
}

/// What a warning says of each of the likelihood's counts.
const COUNTED: [&str; 3] = [
    "events with a negative weight",
    "events that were left out because their weight is not finite",
    "bins with data and almost no simulation",
];

pub(super) fn counted(counts: Counts) -> [u64; 3] {
    [counts.negative, counts.non_finite, counts.low_mc]
}

/// `place` ends the sentence.
pub(super) fn warn_of_counts(run: &mut Run, counts: [u64; 3], place: &str) {
    for (count, what) in counts
        .into_iter()
        .zip(COUNTED)
        .filter(|&(count, _)| count > 0)
    {
        run.report.warn(format!("{what}: {count} {place}"));
    }
}

/// The greater of each count.
pub(super) fn most(a: [u64; 3], b: [u64; 3]) -> [u64; 3] {
    std::array::from_fn(|at| a[at].max(b[at]))
}
