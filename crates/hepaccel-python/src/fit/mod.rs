//! Likelihoods, and what stands on them.

mod parameters;
mod samples;

use std::path::PathBuf;

use pyo3::exceptions::PyMemoryError;
use pyo3::prelude::*;
use spline_fit::infer::{MinimizeSettings, Sampler, SamplerSettings, Scan, minimize};
use spline_fit::{Evaluation, Model, Settings};

pub use self::parameters::Parameters;
use self::samples::{SampleArrays, event_weights};
use crate::calls::{Exclusive, compute, interruptible_options, is_interrupted};
use crate::error::Result;
use crate::input::HostColumn;
use crate::output::{Array, Columns};
use crate::settings::Serde;

/// A sample's name, and each axis's variable and edges.
type Outline = (String, Vec<(String, Vec<f64>)>);
/// The statistic, the prior penalty, the samples' parts, and the three counts.
type Evaluated = (f64, f64, Vec<f64>, u64, u64, u64);
/// The arrays, −ln L, the EDM, the number of calls, and the problems.
type Minimum = (Columns, Evaluated, f64, u64, Vec<String>);

#[pyclass(frozen, module = "hepaccel._native")]
pub struct Likelihood {
    model: Model,
    settings: Settings,
    engine: Exclusive<spline_fit::Likelihood>,
}

#[pymethods]
impl Likelihood {
    #[staticmethod]
    fn build(
        py: Python<'_>,
        parameters: &Parameters,
        samples: Vec<SampleArrays>,
        settings: Serde<Settings>,
        callback: Option<Py<PyAny>>,
        gpu: Option<usize>,
    ) -> Result<(Self, Vec<String>)> {
        compute(py, || {
            let samples = samples
                .iter()
                .map(SampleArrays::sample)
                .collect::<Result<Vec<_>>>()?;
            let (model, backend) = (Model::new(&parameters.0, &samples)?, crate::backend(gpu));
            let engine = match callback.map(event_weights) {
                Some(callback) => spline_fit::Likelihood::with_event_weights(
                    &model, settings.0, backend, callback,
                ),
                None => spline_fit::Likelihood::new(&model, settings.0, backend),
            };
            Ok((
                Self::new(engine?),
                [parameters.0.warnings(), model.warnings()].concat(),
            ))
        })
    }

    #[staticmethod]
    fn read(
        py: Python<'_>,
        file: PathBuf,
        fixed: Vec<String>,
        gpu: Option<usize>,
    ) -> Result<(Self, Vec<String>)> {
        let mut input = hepaccel::fit::Input::new(file);
        input.fixed = fixed;
        let (engine, report) = compute(py, || Ok(input.read(&interruptible_options(gpu))?))?;
        Ok((Self::new(engine), report.warnings))
    }

    fn parameters(&self) -> Parameters {
        Parameters(self.model.parameters().clone())
    }

    fn settings(&self) -> Serde<&Settings> {
        Serde(&self.settings)
    }

    fn samples(&self) -> Vec<Outline> {
        let outlines = self.model.samples().iter().map(|sample| {
            let axes = sample
                .axes
                .iter()
                .map(|axis| (axis.variable.clone(), axis.edges.clone()));
            (sample.name.clone(), axes.collect())
        });
        outlines.collect()
    }

    fn fingerprint(&self, py: Python<'_>) -> Result<u64> {
        self.engine.compute(py, |engine| Ok(engine.fingerprint()))
    }

    fn data(&self, py: Python<'_>) -> Result<Array> {
        self.engine
            .compute(py, |engine| Ok(engine.data().to_vec().into()))
    }

    fn set_data(&self, py: Python<'_>, counts: HostColumn) -> Result<()> {
        self.engine
            .compute(py, |engine| Ok(engine.set_data(counts.values()?)?))
    }

    fn total(&self, py: Python<'_>, point: HostColumn) -> Result<f64> {
        self.engine
            .compute(py, |engine| Ok(engine.evaluate(point.values()?)?.total()))
    }

    fn totals(&self, py: Python<'_>, points: HostColumn) -> Result<Array> {
        let evaluations = self
            .engine
            .compute(py, |engine| Ok(engine.evaluate_batch(points.values()?)?))?;
        Ok(evaluations
            .iter()
            .map(Evaluation::total)
            .collect::<Vec<_>>()
            .into())
    }

    fn evaluate(&self, py: Python<'_>, point: HostColumn) -> Result<Evaluated> {
        self.engine.compute(py, |engine| {
            Ok(evaluated(engine.evaluate(point.values()?)?))
        })
    }

    fn gradient(&self, py: Python<'_>, point: HostColumn) -> Result<(f64, Array)> {
        let mut gradient = vec![0.0; self.model.parameters().len()];
        let evaluation = self.engine.compute(py, |engine| {
            Ok(engine.gradient(point.values()?, &mut gradient)?)
        })?;
        Ok((evaluation.total(), gradient.into()))
    }

    fn histograms(&self, py: Python<'_>, point: HostColumn) -> Result<Vec<(Array, Array)>> {
        let histograms = self
            .engine
            .compute(py, |engine| Ok(engine.histograms(point.values()?)?))?;
        Ok(histograms
            .into_iter()
            .map(|bins| (bins.mc.into(), bins.w2.into()))
            .collect())
    }

    /// With `data`, the likelihood has those counts for this fit alone.
    fn minimize(
        &self,
        py: Python<'_>,
        start: HostColumn,
        settings: Serde<MinimizeSettings>,
        data: Option<HostColumn>,
    ) -> Result<Minimum> {
        let found = self.engine.compute(py, |engine| {
            let start = start.values()?;
            let Some(data) = &data else {
                return Ok(minimize(engine, start, &settings.0)?);
            };
            let own_data = engine.data().to_vec();
            engine.set_data(data.values()?)?;
            let found = minimize(engine, start, &settings.0);
            engine.set_data(&own_data)?;
            Ok(found?)
        })?;
        let arrays = columns!(found => values, errors, covariance, at_limit);
        Ok((
            arrays,
            evaluated(found.evaluation),
            found.edm,
            found.n_calls,
            found.problems,
        ))
    }

    fn scan(
        &self,
        py: Python<'_>,
        axes: Vec<(usize, Vec<f64>)>,
        base: HostColumn,
        profile: Serde<Option<MinimizeSettings>>,
    ) -> Result<(Array, Array)> {
        let mut scan = Scan::new(axes);
        scan.profile = profile.0;
        let points = self
            .engine
            .compute(py, |engine| Ok(scan.run(engine, base.values()?)?))?;
        let (totals, are_valid): (Vec<_>, Vec<_>) = points
            .iter()
            .map(|point| (point.evaluation.total(), point.is_valid))
            .unzip();
        Ok((totals.into(), are_valid.into()))
    }

    /// Each array is ordered by draw, then by chain.
    fn sample(
        &self,
        py: Python<'_>,
        start: HostColumn,
        settings: Serde<SamplerSettings>,
        n_draws: usize,
    ) -> Result<Columns> {
        let n_rows = n_draws.saturating_mul(settings.0.n_chains);
        let (mut points, mut total, mut acceptance, mut n_divergences) =
            (Vec::new(), Vec::new(), Vec::new(), Vec::new());
        points
            .try_reserve_exact(n_rows.saturating_mul(self.model.parameters().len()))
            .map_err(|_| PyMemoryError::new_err(format!("there is no room for {n_rows} draws")))?;
        self.engine.compute(py, |engine| {
            let mut sampler = Sampler::new(engine, start.values()?, settings.0)?;
            while total.len() < n_rows {
                for draw in sampler.step()? {
                    points.extend(draw.point);
                    total.push(draw.total);
                    acceptance.push(draw.acceptance);
                    n_divergences.push(draw.n_divergences);
                }
            }
            Ok(())
        })?;
        Ok(
            columns!(() => ; points: points, total: total, acceptance: acceptance, n_divergences: n_divergences),
        )
    }
}

impl Likelihood {
    fn new(mut engine: spline_fit::Likelihood) -> Self {
        engine.set_interrupt(Some(Box::new(is_interrupted)));
        Self {
            model: engine.model().clone(),
            settings: engine.settings().clone(),
            engine: Exclusive::new(engine),
        }
    }
}

fn evaluated(
    Evaluation {
        statistic,
        prior,
        samples,
        counts,
        ..
    }: Evaluation,
) -> Evaluated {
    (
        statistic,
        prior,
        samples,
        counts.negative,
        counts.non_finite,
        counts.low_mc,
    )
}
