//! Spline files: MaCh3's two ROOT layouts and its systematics YAML, and our packed monolith.

mod graph_entry;
mod graph_tree;
mod outline;
mod packed;
mod saved_monolith;
pub(crate) mod systematics;
pub(crate) mod yaml;

pub use graph_tree::read_graph_tree;
pub use packed::{PACKED_MAGIC, read_packed, write_packed};
pub use saved_monolith::{is_saved_monolith, read_saved_monolith};
pub use systematics::{read_systematics, write_systematics};
