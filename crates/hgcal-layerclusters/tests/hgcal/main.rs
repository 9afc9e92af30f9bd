//! The same tests for each back end.

mod bad_input;
mod common;
mod edges;
mod measure;
mod public_data;
mod random;
mod reference;
mod stages;
