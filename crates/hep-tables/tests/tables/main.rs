//! Tables as people and their programs save them, and as we write them.

mod damage;
mod formats;
mod other_writers;
mod public_data;
mod reading;
mod writing;

use std::path::{Path, PathBuf};

/// A file that `fixtures/write_fixtures.py` made.
fn fixture(name: &str) -> PathBuf {
    Path::new(env!("CARGO_MANIFEST_DIR"))
        .join("tests/fixtures")
        .join(name)
}

#[track_caller]
fn check_error<T>(result: hep_tables::Result<T>, expected: &str) {
    let message = result.err().expect("it should fail").to_string();
    assert!(message.contains(expected), "{message}");
}
