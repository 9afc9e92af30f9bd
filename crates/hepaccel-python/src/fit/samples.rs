//! A fit's samples, from arrays.

use pyo3::prelude::*;
use spline_fit::{Axis, Column, Cut, Data, EventWeights, Events, Input, Sample};

use crate::error::{Error, Result};
use crate::input::{HostColumn, HostColumns};
use crate::output::Array;
use crate::splines::Monolith;

#[derive(FromPyObject)]
#[pyo3(from_item_all)]
pub struct SampleArrays {
    name: String,
    handler: String,
    bins: Vec<(String, Vec<f64>)>,
    cuts: Vec<(String, [f64; 2])>,
    inputs: Vec<InputArrays>,
    data: Option<HostColumn>,
}

#[derive(FromPyObject)]
#[pyo3(from_item_all)]
struct InputArrays {
    variables: HostColumns,
    weight: HostColumn,
    splines: Option<Py<Monolith>>,
}

impl SampleArrays {
    pub fn sample(&self) -> Result<Sample<'_>> {
        let axes = self
            .bins
            .iter()
            .map(|(variable, edges)| Axis::new(variable, edges.clone()));
        let inputs = self.inputs.iter().map(InputArrays::input);
        let mut sample = Sample::new(&self.name, axes.collect(), inputs.collect::<Result<_>>()?);
        sample.handler.clone_from(&self.handler);
        sample.cuts = self
            .cuts
            .iter()
            .map(|(variable, range)| Cut::new(variable, *range))
            .collect();
        if let Some(counts) = &self.data {
            sample.data = Data::Counts(counts.values()?.to_vec());
        }
        Ok(sample)
    }
}

impl InputArrays {
    fn input(&self) -> Result<Input<'_>> {
        let weight = self.weight.values()?;
        let mut events = Events::new(weight.len());
        events.weight = Column::Values(weight);
        for (variable, column) in &self.variables.0 {
            events = events.with(variable, column.values()?);
        }
        let mut input = Input::new(events);
        input.splines = self
            .splines
            .as_ref()
            .map(|monolith| monolith.get().0.clone());
        Ok(input)
    }
}

/// `function(point, sample, input)` returns the weights.
pub fn event_weights(function: Py<PyAny>) -> EventWeights {
    Box::new(move |point, sample, input, weights| {
        let called = Python::attach(|py| {
            let returned = function.call1(py, (Array::from(point.to_vec()), sample, input))?;
            let returned: HostColumn = returned.extract(py)?;
            let (returned, n_events) = (returned.values()?, weights.len());
            if returned.len() != n_events {
                let found = returned.len();
                return Err(Error::input(format!(
                    "event_weights gave {found} weights for input {input} of sample {sample}, which has {n_events} events"
                )));
            }
            weights.copy_from_slice(returned);
            Ok(())
        });
        called.map_err(|error| PyErr::from(error).into())
    })
}
