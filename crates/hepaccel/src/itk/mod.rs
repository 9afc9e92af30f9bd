//! Track seeding in a layered pixel detector, and its scoring.

mod hits;
mod score;
mod seed;

pub use itk_offload::TripletSettings;
pub use score::Score;
pub use seed::{Algorithm, Seed};
