//! A job's outputs, which appear together or not at all.

use std::collections::HashSet;
use std::io::Write;
use std::path::{Path, PathBuf};

use hep_tables::{AtomicFile, Writer, file_of};

use crate::{Error, Result};

#[derive(Default)]
pub(super) struct Outputs {
    paths: Vec<PathBuf>,
    pub tables: Vec<(Option<PathBuf>, Writer)>,
    pub files: Vec<AtomicFile>,
}

impl Outputs {
    pub fn claim(&mut self, path: &Path) {
        self.paths.push(file_of(path).to_owned());
    }

    /// Refuses an output that would replace an input or another output.
    pub fn check(&self, inputs: &[PathBuf]) -> Result<()> {
        let identity = |path: &PathBuf| {
            path.canonicalize()
                .or_else(|_| std::path::absolute(path))
                .ok()
        };
        let mut earlier = HashSet::new();
        for output in self.paths.iter().filter(|path| is_plain_file(path)) {
            let own = identity(output);
            if output.exists() && inputs.iter().any(|input| identity(input) == own) {
                return Err(Error::output(output, "it is also an input"));
            }
            if !earlier.insert(own) {
                return Err(Error::output(output, "it is named for two outputs"));
            }
        }
        Ok(())
    }

    /// Puts the record of how they were made in the tables, or beside the files that have no room for it.
    pub fn record(&mut self, provenance: &str, main: Option<&Path>) -> Result<()> {
        let is_table = self.tables.iter().any(|(path, _)| path.as_deref() == main);
        let is_file = self.files.iter().any(|file| Some(file.name()) == main);
        let mut bare: Vec<_> = main.filter(|_| is_file && !is_table).into_iter().collect();
        for (path, writer) in &mut self.tables {
            if writer.holds_metadata() {
                writer.set_metadata(provenance);
            } else {
                bare.extend(path.as_deref());
            }
        }
        for path in bare.into_iter().filter(|path| is_plain_file(path)) {
            let sidecar = path.with_added_extension("provenance.json");
            let file = self.files.push_mut(AtomicFile::create(&sidecar)?);
            file.write_all(provenance.as_bytes())
                .map_err(|cause| Error::output(&sidecar, cause))?;
            self.paths.push(sidecar);
        }
        Ok(())
    }

    /// All are on the disk before the first shows. The main table comes last, so that whoever waits
    /// for it finds the rest.
    pub fn publish(mut self) -> Result<()> {
        self.files.iter_mut().try_for_each(AtomicFile::sync)?;
        for (_, writer) in self.tables.into_iter().rev() {
            self.files.push(writer.finish()?);
        }
        Ok(self.files.into_iter().try_for_each(AtomicFile::commit)?)
    }
}

/// Whether it is or will be a file, and no pipe or device.
fn is_plain_file(path: &Path) -> bool {
    let path = file_of(path);
    !path.starts_with("/dev/stdout") && (path.is_file() || !path.exists())
}
