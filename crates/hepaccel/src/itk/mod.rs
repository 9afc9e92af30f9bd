//! Track seeding in a layered pixel detector, its scoring, and learning a new detector.

mod display;
mod geometry;
mod hits;
mod learn;
mod score;
mod seed;
mod truth;

pub(crate) use geometry::layer_table;
pub use itk_offload::simulate::Simulation as SimulationSettings;
pub use itk_offload::{GbtsSettings, LearnSettings, TripletSettings};
pub use learn::Learn;
pub use score::Score;
pub use seed::{Algorithm, Seed};
