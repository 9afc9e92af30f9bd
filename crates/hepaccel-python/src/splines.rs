//! Event weights from response splines.

use std::path::PathBuf;
use std::ptr;
use std::sync::{Arc, Mutex};

use pyo3::prelude::*;
use spline_monolith::{self as splines, Dial, Dials, Interpolation, KnotColumns, Settings, format};

use crate::calls::{compute, interruptible_options, lock};
use crate::error::Result;
use crate::input::{HostColumn, HostColumns, stream_on};
use crate::output::{Array, IntoArray};
use crate::settings::Serde;

/// Beyond so many results that are alive at once, further ones are copies.
const MOST_LENT: usize = 3;

#[pyclass(frozen, module = "hepaccel._native")]
pub struct Monolith(pub splines::Monolith);

#[pymethods]
impl Monolith {
    #[staticmethod]
    fn read(
        py: Python<'_>,
        file: PathBuf,
        systematics: Vec<PathBuf>,
        interpolation: Serde<Option<Interpolation>>,
        n_events: Option<usize>,
    ) -> Result<(Self, Vec<String>)> {
        let mut input = hepaccel::splines::Input::new(file);
        (input.systematics, input.interpolation, input.n_events) =
            (systematics, interpolation.0, n_events);
        let (monolith, report) = compute(py, || Ok(input.read(&interruptible_options(None))?))?;
        Ok((Self(monolith), report.warnings))
    }

    #[staticmethod]
    fn from_knots(
        py: Python<'_>,
        columns: HostColumns,
        labels: Vec<String>,
        dials: Serde<Option<Vec<Dial>>>,
        interpolation: Serde<Interpolation>,
        n_events: Option<usize>,
    ) -> Result<(Self, Vec<String>)> {
        let knots = KnotColumns {
            event: columns.get("event")?,
            dial: columns.get("dial")?,
            x: columns.get("x")?,
            y: columns.get("y")?,
            labels: &labels,
        };
        let dials = dials
            .0
            .as_deref()
            .map_or(Dials::Found(interpolation.0), Dials::Declared);
        let monolith = compute(py, || {
            Ok(splines::Monolith::from_columns(knots, dials, n_events)?)
        })?;
        let warnings = monolith.warnings();
        Ok((Self(monolith), warnings))
    }

    #[staticmethod]
    fn from_bytes(py: Python<'_>, bytes: &[u8]) -> Result<Self> {
        compute(py, || Ok(Self(format::read_packed(bytes)?)))
    }

    fn to_bytes(&self, py: Python<'_>) -> Result<Vec<u8>> {
        let mut bytes = Vec::new();
        compute(py, || Ok(format::write_packed(&self.0, &mut bytes)?))?;
        Ok(bytes)
    }

    fn n_events(&self) -> usize {
        self.0.n_events()
    }

    fn dials(&self) -> Serde<&[Dial]> {
        Serde(self.0.dials())
    }

    fn point(&self, named: Vec<(String, f64)>) -> Result<Vec<f64>> {
        Ok(self.0.point(&borrow_names(&named))?)
    }
}

pub fn borrow_names(named: &[(String, f64)]) -> Vec<(&str, f64)> {
    named
        .iter()
        .map(|(name, value)| (name.as_str(), *value))
        .collect()
}

/// A library reweighter's weights lie in its own buffer. Rather than copy them, a result keeps that
/// reweighter, and the next call takes another. All share the monolith's memory.
#[pyclass(frozen, module = "hepaccel._native")]
pub struct Reweighter {
    monolith: splines::Monolith,
    settings: Settings,
    gpu: Option<usize>,
    /// Locked only under the GIL, and so never during a fork.
    idle: Arc<Mutex<Vec<splines::Reweighter>>>,
}

/// Gives an engine back when it is dropped.
struct Loan {
    engine: Option<splines::Reweighter>,
    idle: Arc<Mutex<Vec<splines::Reweighter>>>,
}

impl Drop for Loan {
    fn drop(&mut self) {
        lock(&self.idle).extend(self.engine.take());
    }
}

#[pymethods]
impl Reweighter {
    #[new]
    fn new(
        py: Python<'_>,
        monolith: &Monolith,
        settings: Serde<Settings>,
        gpu: Option<usize>,
    ) -> Result<Self> {
        let reweighter = Self {
            monolith: monolith.0.clone(),
            settings: settings.0,
            gpu,
            idle: Arc::default(),
        };
        reweighter.with_engine(py, |_| Ok(()))?;
        Ok(reweighter)
    }

    fn run(&self, py: Python<'_>, values: HostColumn) -> Result<Array> {
        let ((address, len), loan) = self.with_engine(py, |engine| {
            let weights = engine.run(values.values()?)?.values;
            Ok((weights.as_ptr().expose_provenance(), weights.len()))
        })?;
        let weights = ptr::slice_from_raw_parts(ptr::with_exposed_provenance::<f32>(address), len);
        if Arc::strong_count(&self.idle) - 1 <= MOST_LENT {
            // SAFETY: the weights are on the heap, and change only when their engine runs again.
            return Ok(unsafe { Array::read_only(weights, loan) });
        }
        // SAFETY: the engine is still on loan.
        let weights = unsafe { &*weights };
        let copy = py.detach(|| weights.to_vec());
        // SAFETY: nothing else has the copy.
        Ok(unsafe { Array::read_only(ptr::from_ref(&copy[..]), copy) })
    }

    fn run_on_device(&self, py: Python<'_>, values: HostColumn) -> Result<Option<Array>> {
        let (weights, _) = self.with_engine(py, |engine| {
            stream_on(self.gpu)?;
            engine.start(values.values()?, None)?;
            engine.copy_weights()?.into_array()
        })?;
        Ok(weights)
    }
}

impl Reweighter {
    fn with_engine<T: Send>(
        &self,
        py: Python<'_>,
        work: impl FnOnce(&mut splines::Reweighter) -> Result<T> + Send,
    ) -> Result<(T, Loan)> {
        let engine = lock(&self.idle).pop();
        let mut loan = Loan {
            engine,
            idle: Arc::clone(&self.idle),
        };
        let result = compute(py, || match &mut loan.engine {
            Some(engine) => work(engine),
            none => work(none.insert(splines::Reweighter::new(
                &self.monolith,
                self.settings.clone(),
                crate::backend(self.gpu),
            )?)),
        })?;
        Ok((result, loan))
    }
}
