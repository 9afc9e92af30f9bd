//! A fit's parameters, which Python holds as flat records.

use std::path::PathBuf;

use pyo3::prelude::*;
use serde::{Deserialize, Serialize};
use spline_fit::{Filter, Kind, Parameter, format};
use spline_monolith::{Dial, Interpolation};

use crate::calls::compute;
use crate::error::{Error, Result};
use crate::input::HostColumn;
use crate::settings::Serde;
use crate::splines::borrow_names;
use crate::tables::in_file;

#[derive(Clone, Copy, Default, Serialize, Deserialize)]
#[serde(rename_all = "lowercase")]
enum KindName {
    #[default]
    Norm,
    Spline,
    Functional,
    Oscillation,
}

/// The fields of `hepaccel.fit.Parameter`.
#[derive(Default, Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
struct Record {
    name: String,
    kind: KindName,
    centre: f64,
    sigma: f64,
    bounds: [f64; 2],
    fixed: bool,
    flat_prior: bool,
    correlations: Vec<(String, f64)>,
    samples: Vec<String>,
    group: String,
    step_scale: f64,
    circular: Option<[f64; 2]>,
    flip: Option<f64>,
    modes: Vec<i64>,
    targets: Vec<i64>,
    flavours: Vec<i64>,
    flavours_unosc: Vec<i64>,
    cuts: Vec<(String, Vec<[f64; 2]>)>,
    spline_name: Option<String>,
    interpolation: Interpolation,
    caps: Option<[f64; 2]>,
}

/// Moves fields to those of the same names.
macro_rules! pass {
    ($from:ident => $to:ident: common) => {
        pass!($from => $to: bounds, fixed, flat_prior, correlations, samples, group, step_scale, circular, flip)
    };
    ($from:ident => $to:ident: filter) => {
        pass!($from => $to: modes, targets, flavours, flavours_unosc, cuts)
    };
    ($from:ident => $to:ident: $($field:ident),+) => {{
        $($to.$field = $from.$field;)+
    }};
}

impl Record {
    fn parameter(self) -> Result<Parameter> {
        let (record, mut filter) = (self, Filter::default());
        pass!(record => filter: filter);
        let kind = match record.kind {
            KindName::Norm => Kind::Norm(filter),
            _ if filter != Filter::default() && !is_of_modes_alone(&filter, record.kind) => {
                return Err(Error::input(format!(
                    "parameter {:?} has a filter, which only a norm can have",
                    record.name
                )));
            }
            KindName::Spline => {
                let mut dial = Dial::new(
                    record.spline_name.unwrap_or_else(|| record.name.clone()),
                    record.interpolation,
                );
                dial.caps = record.caps;
                Kind::Spline {
                    dial,
                    modes: filter.modes,
                }
            }
            KindName::Functional => Kind::Functional,
            KindName::Oscillation => Kind::Oscillation,
        };
        let mut parameter = Parameter::new(record.name, kind, record.centre, record.sigma);
        pass!(record => parameter: common);
        Ok(parameter)
    }

    fn of(parameter: Parameter) -> Result<Self> {
        let mut record = Self::default();
        pass!(parameter => record: common);
        pass!(parameter => record: name, centre, sigma);
        record.kind = match parameter.kind {
            Kind::Norm(filter) => {
                pass!(filter => record: filter);
                KindName::Norm
            }
            Kind::Spline { dial, modes } => {
                (record.spline_name, record.modes) = (Some(dial.spline_name), modes);
                pass!(dial => record: interpolation, caps);
                KindName::Spline
            }
            Kind::Functional => KindName::Functional,
            Kind::Oscillation => KindName::Oscillation,
            other => return Err(Error::input(format!("{other:?} has no form in Python"))),
        };
        Ok(record)
    }
}

/// A spline parameter has modes too, for its binned splines.
fn is_of_modes_alone(filter: &Filter, kind: KindName) -> bool {
    let mut of_modes = Filter::default();
    of_modes.modes.clone_from(&filter.modes);
    matches!(kind, KindName::Spline) && *filter == of_modes
}

#[pyclass(frozen, module = "hepaccel._native")]
pub struct Parameters(pub(super) spline_fit::Parameters);

#[pymethods]
impl Parameters {
    #[new]
    fn new(py: Python<'_>, records: Serde<Vec<Record>>) -> Result<Self> {
        let list = records
            .0
            .into_iter()
            .map(Record::parameter)
            .collect::<Result<_>>()?;
        compute(py, || Ok(Self(spline_fit::Parameters::new(list)?)))
    }

    #[staticmethod]
    fn read(py: Python<'_>, files: Vec<PathBuf>) -> Result<Self> {
        compute(py, || {
            let mut list = Vec::new();
            for file in &files {
                list.extend(
                    format::read_systematics(hep_tables::open(file)?).map_err(in_file(file))?,
                );
            }
            Ok(Self(spline_fit::Parameters::new(list)?))
        })
    }

    fn records(&self) -> Result<Serde<Vec<Record>>> {
        self.0
            .iter()
            .cloned()
            .map(Record::of)
            .collect::<Result<_>>()
            .map(Serde)
    }

    fn dials(&self) -> Serde<Vec<Dial>> {
        Serde(self.0.dials())
    }

    fn variables(&self, handler: &str) -> Vec<&str> {
        self.0.variables(handler)
    }

    fn position(&self, name: &str) -> Result<usize> {
        Ok(self.0.position(name)?)
    }

    fn point(&self, named: Vec<(String, f64)>) -> Result<Vec<f64>> {
        Ok(self.0.point(&borrow_names(&named))?)
    }

    fn check_bounds(&self, point: HostColumn) -> Result<()> {
        Ok(self.0.check_bounds(point.values()?)?)
    }
}
