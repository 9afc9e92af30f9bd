//! Intervals of validity: which file holds each kind of conditions, from which run on.

use std::path::PathBuf;

use serde::Deserialize;

use crate::{Era, Error, Kind, Result, Unit};

/// A conditions file, which holds from `first_run` until the next entry of its kind.
#[derive(Clone, Debug, PartialEq, Eq, Hash, Deserialize)]
#[serde(deny_unknown_fields)]
#[non_exhaustive]
pub struct ManifestEntry {
    /// What the file holds.
    pub kind: Kind,
    /// The first run it holds for; 0 if the manifest does not say.
    #[serde(default)]
    pub first_run: u32,
    /// As written: the caller resolves it.
    pub file: PathBuf,
    /// For pedestals or their widths, if the file has no unit line.
    pub unit: Option<Unit>,
}

#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
struct Document {
    era: Era,
    #[serde(alias = "entries")]
    conditions: Vec<ManifestEntry>,
}

/// An `era`, and under `conditions` a list of `{kind, first_run, file, unit}` in any order.
#[derive(Clone, Debug, PartialEq)]
pub struct Manifest {
    era: Era,
    entries: Vec<ManifestEntry>,
}

impl Manifest {
    /// Parses YAML, and so also JSON.
    ///
    /// # Errors
    /// The text is malformed; a key, kind, era or unit is unknown; two entries of a kind start at
    /// one run; or a kind that has no unit is given one.
    pub fn from_yaml(text: &str) -> Result<Self> {
        Self::checked(serde_saphyr::from_str(text).map_err(malformed)?)
    }

    /// Parses TOML, where each entry is a `[[conditions]]` table.
    ///
    /// # Errors
    /// As for [`from_yaml`](Self::from_yaml).
    pub fn from_toml(text: &str) -> Result<Self> {
        Self::checked(toml::from_str(text).map_err(malformed)?)
    }

    fn checked(
        Document {
            era,
            conditions: mut entries,
        }: Document,
    ) -> Result<Self> {
        let start = |entry: &ManifestEntry| (entry.kind, entry.first_run);
        entries.sort_by_key(start);
        if let Some([first, second]) = entries.array_windows().find(|[a, b]| start(a) == start(b)) {
            let files = [first.file.clone(), second.file.clone()];
            return Err(Error::SameFirstRun {
                kind: first.kind,
                first_run: first.first_run,
                files,
            });
        }
        if let Some(entry) = entries
            .iter()
            .find(|entry| entry.unit.is_some() && !entry.kind.has_unit())
        {
            return Err(Error::UnexpectedUnit {
                kind: entry.kind,
                file: entry.file.clone(),
            });
        }
        Ok(Self { era, entries })
    }

    /// The era of every table.
    pub fn era(&self) -> Era {
        self.era
    }

    /// Every entry, by kind and then by first run.
    pub fn entries(&self) -> &[ManifestEntry] {
        &self.entries
    }

    /// The manifest with only these kinds, such as
    /// [`Reconstructor::KINDS`](crate::Reconstructor::KINDS), so that no other file is read.
    #[must_use]
    pub fn only(mut self, kinds: &[Kind]) -> Self {
        self.entries.retain(|entry| kinds.contains(&entry.kind));
        self
    }

    /// The entry that holds for `run`, for each kind listed.
    ///
    /// # Errors
    /// `run` lies before the first entry of a kind.
    pub fn select(&self, run: u32) -> Result<Vec<&ManifestEntry>> {
        let kinds = self.entries.chunk_by(|a, b| a.kind == b.kind);
        kinds
            .map(|entries| {
                let started = entries.partition_point(|entry| entry.first_run <= run);
                let ManifestEntry {
                    kind, first_run, ..
                } = entries[0];
                entries[..started].last().ok_or(Error::RunNotCovered {
                    kind,
                    run,
                    first_run,
                })
            })
            .collect()
    }
}

fn malformed(error: impl ToString) -> Error {
    // The YAML parser adds the word that a program will put in front.
    let message = error.to_string().trim_start_matches("error: ").to_owned();
    Error::MalformedManifest { message }
}
