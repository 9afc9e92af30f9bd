//! Scans, the minimiser and the samplers, on models whose answers are known.

mod checkpoints;
mod diagnostics;
mod minimize;
mod samplers;

use std::f64::consts::PI;

use spline_fit::{
    Axis, Backend, Column, Data, Events, Filter, Input, Kind, Likelihood, Model, Parameter,
    Parameters, Sample, Settings,
};
use spline_monolith::{Builder, Interpolation};

fn likelihood(parameters: &Parameters, sample: Sample, backend: Backend) -> Likelihood {
    Likelihood::new(
        &Model::new(parameters, &[sample]).unwrap(),
        Settings::default(),
        backend,
    )
    .unwrap()
}

/// A parameter that only its prior or a callback knows.
fn abstract_parameter(name: &str, centre: f64, sigma: f64) -> Parameter {
    Parameter::new(name, Kind::Functional, centre, sigma)
}

fn flat(mut parameter: Parameter, bounds: [f64; 2]) -> Parameter {
    (parameter.flat_prior, parameter.bounds) = (true, bounds);
    parameter
}

fn correlate(parameters: &mut [Parameter], [first, second]: [usize; 2], correlation: f64) {
    for (one, other) in [(first, second), (second, first)] {
        let name = parameters[other].name.clone();
        parameters[one].correlations.push((name, correlation));
    }
}

/// A flat norm for each bin, with one event of weight 1. The posterior of a bin that saw n is
/// Gamma(n + 1). The `others` have their priors alone.
fn counting(counts: &[f64], others: Vec<Parameter>) -> Likelihood {
    let norm = |bin: usize| {
        let mut filter = Filter::default();
        filter.modes = vec![bin as i64];
        flat(
            Parameter::new(format!("norm_{bin}"), Kind::Norm(filter), 1.0, 1.0),
            [0.0, 999.0],
        )
    };
    let parameters = Parameters::new((0..counts.len()).map(norm).chain(others).collect()).unwrap();
    let edges: Vec<_> = (0..=counts.len()).map(|edge| edge as f64).collect();
    let events = Events::new(counts.len()).with("mode", &edges[..counts.len()]);
    let mut sample = Sample::new(
        "counts",
        vec![Axis::new("mode", edges.clone())],
        vec![Input::new(events)],
    );
    sample.data = Data::Counts(counts.to_vec());
    likelihood(&parameters, sample, Backend::Cpu)
}

/// A likelihood whose statistic is `formula`, which must be above 0: an empty bin's Poisson term
/// is its prediction.
fn formula(parameters: Vec<Parameter>, formula: fn(&[f64]) -> f64) -> Likelihood {
    let mut sample = Sample::new("formula", Vec::new(), vec![Input::new(Events::new(1))]);
    sample.data = Data::Counts(vec![0.0]);
    let model = Model::new(&Parameters::new(parameters).unwrap(), &[sample]).unwrap();
    let callback = Box::new(move |point: &[f64], _, _, weights: &mut [f64]| {
        weights.fill(formula(point));
        Ok(())
    });
    Likelihood::with_event_weights(&model, Settings::default(), Backend::Cpu, callback).unwrap()
}

/// A spectrum of 20 bins and 10,000 entries, with a norm and three dials that each ripple it.
fn spectrum(backend: Backend) -> Likelihood {
    const N_EVENTS: usize = 200;
    const KNOTS: [f64; 5] = [-3.0, -1.5, 0.0, 1.5, 3.0];
    let dial =
        |name: &str| Parameter::new(name, Kind::spline(name, Interpolation::TSpline3), 0.0, 1.0);
    let mut list = vec![
        dial("a"),
        dial("b"),
        dial("c"),
        Parameter::new("norm", Kind::Norm(Filter::default()), 1.0, 0.05),
    ];
    list[3].bounds = [0.0, 3.0];
    correlate(&mut list, [0, 3], 0.5);
    let parameters = Parameters::new(list).unwrap();
    let x: Vec<_> = (0..N_EVENTS)
        .map(|event| (event as f64 + 0.5) / N_EVENTS as f64)
        .collect();
    let mut splines = Builder::new(parameters.dials(), N_EVENTS).unwrap();
    for (event, x) in x.iter().enumerate() {
        for dial in 0..3 {
            let slope = 0.03 + 0.06 * libm::cos((dial + 1) as f64 * PI * x);
            splines
                .add_graph(
                    event,
                    dial,
                    &KNOTS,
                    &KNOTS.map(|knot| libm::exp(slope * knot)),
                )
                .unwrap();
        }
    }
    let mut input = Input::new(Events::new(N_EVENTS).with("x", &x));
    (input.events.weight, input.splines) = (Column::Constant(50.0), Some(splines.finish()));
    let axis = Axis::new("x", (0..=20).map(|edge| f64::from(edge) / 20.0).collect());
    likelihood(
        &parameters,
        Sample::new("spectrum", vec![axis], vec![input]),
        backend,
    )
}

fn centres(likelihood: &Likelihood) -> Vec<f64> {
    likelihood.model().parameters().centres()
}

fn mean_and_sd(values: &[f64]) -> (f64, f64) {
    let n = values.len() as f64;
    let mean = values.iter().sum::<f64>() / n;
    (
        mean,
        (values
            .iter()
            .map(|value| (value - mean).powi(2))
            .sum::<f64>()
            / (n - 1.0))
            .sqrt(),
    )
}

#[track_caller]
fn assert_near(found: f64, expected: f64, tolerance: f64) {
    assert!(
        (found - expected).abs() <= tolerance,
        "{found} is not within {tolerance} of {expected}"
    );
}
