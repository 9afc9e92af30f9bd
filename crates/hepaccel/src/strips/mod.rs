//! Silicon-strip unpacking, packing and clustering.

mod cluster;
mod conditions;
mod input;
mod pack;
mod raw;
mod unpack;

pub use cluster::Cluster;
pub use conditions::PackConditions;
pub use pack::Pack;
pub use raw::Damage;
pub use sistrip_clusters::Settings;
pub use unpack::Unpack;
