//! The tests of spline-monolith.

mod building;
mod columns;
mod curves;
mod flat;
mod graph_tree;
mod mach3;
mod packed;
mod reference;
mod systematics;
mod weights;

use std::fmt::Debug;

use spline_monolith::{Backend, Dial, Error, Interpolation, Monolith, Reweighter, Settings};

fn evaluate(monolith: &Monolith, values: &[f64], per_dial: bool, backend: Backend) -> Vec<f32> {
    let mut settings = Settings::default();
    settings.per_dial = per_dial;
    let mut reweighter = Reweighter::new(monolith, settings, backend).unwrap();
    reweighter.run(values).unwrap().values.to_vec()
}

fn total_weights(monolith: &Monolith, values: &[f64], backend: Backend) -> Vec<f32> {
    evaluate(monolith, values, false, backend)
}

fn dials(names: &[&str], interpolation: Interpolation) -> Vec<Dial> {
    names
        .iter()
        .map(|&name| Dial::new(name, interpolation))
        .collect()
}

/// The largest difference, relative to the expected value or to 1 if that is larger.
fn deviation(found: &[f32], expected: &[f64]) -> f64 {
    assert_eq!(found.len(), expected.len());
    let relative = |(&found, &expected): (&f32, &f64)| {
        (f64::from(found) - expected).abs() / expected.abs().max(1.0)
    };
    found
        .iter()
        .zip(expected)
        .map(relative)
        .max_by(f64::total_cmp)
        .unwrap()
}

fn json<T: serde::de::DeserializeOwned>(value: &serde_json::Value) -> T {
    T::deserialize(value).unwrap()
}

#[track_caller]
fn assert_refused<T: Debug>(result: Result<T, Error>, phrase: &str) -> Error {
    let error = result.unwrap_err();
    assert!(
        error.to_string().contains(phrase),
        "{error}\nlacks: {phrase}"
    );
    error
}
