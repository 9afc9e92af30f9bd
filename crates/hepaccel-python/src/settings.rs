//! Settings cross as dictionaries, through the libraries' own serde types.

use pyo3::exceptions::PyValueError;
use pyo3::prelude::*;
use pythonize::{Depythonizer, pythonize};
use serde::Serialize;
use serde::de::DeserializeOwned;
use spline_fit::infer::{MinimizeSettings, SamplerSettings};

use crate::error::Error;

/// An argument that is read by serde. An error names the field.
pub struct Serde<T>(pub T);

impl<T: DeserializeOwned> FromPyObject<'_, '_> for Serde<T> {
    type Error = PyErr;

    fn extract(value: Borrowed<'_, '_, PyAny>) -> PyResult<Self> {
        let read = serde_path_to_error::deserialize(&mut Depythonizer::from_object(&value));
        Ok(Self(read.map_err(Error::input)?))
    }
}

impl<'py, T: Serialize> IntoPyObject<'py> for Serde<T> {
    type Target = PyAny;
    type Output = Bound<'py, PyAny>;
    type Error = PyErr;

    fn into_pyobject(self, py: Python<'py>) -> PyResult<Self::Output> {
        Ok(pythonize(py, &self.0)?)
    }
}

/// The library's reading of some fields of a Python class of settings, with its defaults for the
/// others. A sampler's defaults depend on its method.
#[pyfunction]
pub fn complete_settings<'py>(
    name: &str,
    fields: &Bound<'py, PyAny>,
) -> PyResult<Bound<'py, PyAny>> {
    fn complete<'py, T: Serialize + DeserializeOwned>(
        fields: &Bound<'py, PyAny>,
    ) -> PyResult<Bound<'py, PyAny>> {
        fields.extract::<Serde<T>>()?.into_pyobject(fields.py())
    }
    match name {
        "fit.MinimizeSettings" => complete::<MinimizeSettings>(fields),
        "fit.SamplerSettings" => {
            let Serde(method) = fields.get_item("method")?.extract()?;
            let defaults = Serde(SamplerSettings::new(method)).into_pyobject(fields.py())?;
            complete::<SamplerSettings>(&defaults.bitor(fields)?)
        }
        "fit.Settings" => complete::<spline_fit::Settings>(fields),
        "hcal.LutSettings" => complete::<hcal_conditions::LutSettings>(fields),
        "hcal.Settings" => complete::<hcal_conditions::Settings>(fields),
        "hgcal.NoiseModel" => complete::<hgcal_layerclusters::NoiseModel>(fields),
        "hgcal.Settings" => complete::<hgcal_layerclusters::Settings>(fields),
        "itk.GbtsSettings" => complete::<itk_offload::GbtsSettings>(fields),
        "itk.TripletSettings" => complete::<itk_offload::TripletSettings>(fields),
        "splines.Settings" => complete::<spline_monolith::Settings>(fields),
        "strips.Settings" => complete::<sistrip_clusters::Settings>(fields),
        _ => Err(PyValueError::new_err(format!("{name} holds no settings"))),
    }
}
