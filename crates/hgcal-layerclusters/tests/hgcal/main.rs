//! The same tests for each back end.

mod bad_input;
mod common;
mod edges;
mod general;
mod measure;
mod noise;
mod public_data;
mod random;
mod reference;
mod stages;
mod time;
