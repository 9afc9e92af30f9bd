//! Tests of spline-fit through its public API.

mod engine;
mod formats;
mod infer;
mod mach3;
mod model;
mod reference;

/// The tolerance is relative for numbers above 1, and absolute below.
#[track_caller]
fn assert_close(found: f64, expected: f64, tolerance: f64) {
    assert!(
        (found - expected).abs() <= tolerance * expected.abs().max(1.0),
        "found {found:e}, expected {expected:e}"
    );
}

#[track_caller]
fn assert_refused<T: std::fmt::Debug>(result: Result<T, spline_fit::Error>, phrase: &str) {
    let error = result.unwrap_err().to_string();
    assert!(error.contains(phrase), "{error}\nlacks: {phrase}");
}
