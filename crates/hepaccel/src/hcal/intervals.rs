//! A manifest's files, read as runs come to need them.

use std::path::Path;
use std::sync::Arc;

use hcal_conditions::{Conditions, ConditionsStore, Era, Kind, Manifest};

use super::relay;
use crate::frame::Inputs;
use crate::{Error, Report, Result};

pub(super) struct Intervals<'a> {
    pub era: Era,
    /// The first run of the last interval.
    pub latest_run: u32,
    manifest: &'a Path,
    store: ConditionsStore,
    inputs: Inputs,
}

impl<'a> Intervals<'a> {
    /// Files of other kinds than these are never read.
    pub fn open(inputs: &Inputs, path: &'a Path, kinds: &[Kind]) -> Result<Self> {
        let bytes = inputs.read_bytes(path)?;
        let text = str::from_utf8(&bytes).map_err(|cause| Error::in_file(path, cause))?;
        let manifest = match hep_tables::extension(path).as_str() {
            "toml" => Manifest::from_toml(text),
            _ => Manifest::from_yaml(text),
        };
        let manifest = manifest
            .map_err(|cause| Error::in_file(path, cause))?
            .only(kinds);
        let starts = manifest.entries().iter().map(|entry| entry.first_run);
        Ok(Self {
            era: manifest.era(),
            latest_run: starts.max().unwrap_or(0),
            manifest: path,
            store: ConditionsStore::new(manifest),
            inputs: inputs.clone(),
        })
    }

    /// What there is to say of files read for the first time goes into `report`.
    pub fn of_run(&mut self, number: u32, report: &mut Report) -> Result<Arc<Conditions>> {
        let folder = self.manifest.parent().unwrap_or(Path::new(""));
        let load = |file: &Path| self.inputs.read_bytes(&folder.join(file));
        let conditions = self.store.for_run(number, load);
        let conditions = conditions.map_err(|cause| Error::in_file(self.manifest, cause))?;
        for (file, read) in self.store.take_reports() {
            // A dozen files that are whole and plain are not worth a line each.
            if read.missing > 0 || !read.skipped.is_empty() || !read.warnings.is_empty() {
                relay(&file, &read, report);
            }
        }
        Ok(conditions)
    }
}
