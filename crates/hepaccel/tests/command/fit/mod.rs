//! `hepaccel fit`.

mod chains;
mod fit_file;
mod results;

use serde_json::Value;
use test_support::Backend;

use crate::Shell;

/// A shell with a simulated fit of so many events.
fn simulated(backend: Backend, n_events: usize) -> Shell {
    let shell = Shell::new(backend);
    shell.ok(&format!("simulate splines -o . --events {n_events}"));
    shell
}

fn json(text: &str) -> Value {
    serde_json::from_str(text).unwrap()
}

/// The numbers of a list, or of a list of lists.
fn numbers(value: &Value) -> Vec<f64> {
    match value.as_array() {
        Some(items) => items.iter().flat_map(numbers).collect(),
        None => vec![value.as_f64().unwrap()],
    }
}

#[track_caller]
fn assert_near(found: f64, expected: f64, tolerance: f64) {
    assert!(
        (found - expected).abs() <= tolerance,
        "{found} is not within {tolerance} of {expected}"
    );
}
