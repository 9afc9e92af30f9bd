//! Silicon-strip unpacking and clustering.

mod cluster;
mod input;
mod unpack;

pub use cluster::Cluster;
pub use sistrip_clusters::Settings;
pub use unpack::Unpack;
