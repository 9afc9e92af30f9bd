//! CMS's text form of conditions, and the manifest that says which file holds for which runs.

mod lines;
mod manifest;
mod read;
mod report;
mod write;

pub use manifest::{Manifest, ManifestEntry};
pub use report::{Report, Warning, WarningKind};
