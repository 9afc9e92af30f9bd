//! From a manifest to the conditions of each run.

use std::collections::HashSet;
use std::path::{Path, PathBuf};
use std::sync::Arc;

use rayon::prelude::*;

use crate::{
    Conditions, Era, Error, Kind, Manifest, ManifestEntry, Report, Result, SipmCharacteristics,
    Table,
};

/// How many intervals of validity stay loaded, for inputs that go back and forth between runs.
const INTERVALS_KEPT: usize = 8;

type Cause = Box<dyn std::error::Error + Send + Sync>;

/// Serves the conditions of each run of a [`Manifest`].
///
/// A file is read when a run first needs it. Runs share the tables they have in common, so at a run
/// boundary only what changed is read and uploaded.
#[derive(Debug)]
pub struct ConditionsStore {
    manifest: Manifest,
    /// The most recently used comes last.
    intervals: Vec<Interval>,
    reported: HashSet<ManifestEntry>,
    reports: Vec<(PathBuf, Report)>,
}

#[derive(Debug)]
struct Interval {
    entries: Vec<ManifestEntry>,
    conditions: Arc<Conditions>,
}

impl ConditionsStore {
    /// A store that has read nothing yet.
    pub fn new(manifest: Manifest) -> Self {
        Self {
            manifest,
            intervals: Vec::new(),
            reported: HashSet::new(),
            reports: Vec::new(),
        }
    }

    /// The conditions of `run`. `load` returns the text of a file, named as in the manifest.
    ///
    /// # Errors
    /// The manifest does not cover the run or lacks a required kind, or a file cannot be loaded or
    /// read; the error then names it.
    pub fn for_run<Text: AsRef<[u8]>, E: Into<Cause>>(
        &mut self,
        run: u32,
        mut load: impl FnMut(&Path) -> std::result::Result<Text, E>,
    ) -> Result<Arc<Conditions>> {
        let selected = self.manifest.select(run)?;
        let kept = self
            .intervals
            .iter()
            .position(|interval| interval.entries.iter().eq(selected.iter().copied()));
        let interval = match kept {
            Some(position) => self.intervals.remove(position),
            None => {
                let entries = selected.into_iter().cloned().collect();
                self.assemble(entries, |file| load(file).map_err(E::into))?
            }
        };
        let conditions = interval.conditions.clone();
        if self.intervals.len() == INTERVALS_KEPT {
            self.intervals.remove(0);
        }
        self.intervals.push(interval);
        Ok(conditions)
    }

    /// What was skipped or doubtful in each file first read since the last call.
    pub fn take_reports(&mut self) -> Vec<(PathBuf, Report)> {
        std::mem::take(&mut self.reports)
    }

    fn assemble<Text: AsRef<[u8]>>(
        &mut self,
        entries: Vec<ManifestEntry>,
        mut load: impl FnMut(&Path) -> std::result::Result<Text, Cause>,
    ) -> Result<Interval> {
        let (mut tables, mut characteristics, mut texts) = (Vec::new(), None, Vec::new());
        for entry in &entries {
            let ManifestEntry {
                kind, file, unit, ..
            } = entry;
            let is_same = |other: &ManifestEntry| {
                (&other.kind, &other.file, &other.unit) == (kind, file, unit)
            };
            let mut intervals = self.intervals.iter();
            match intervals.find(|interval| interval.entries.iter().any(is_same)) {
                Some(holder) => match holder.conditions.given(*kind) {
                    Some(table) => tables.push(table.clone()),
                    None => characteristics = holder.conditions.sipm_characteristics().cloned(),
                },
                None => texts.push((entry, load(file).map_err(|cause| in_file(entry, cause))?)),
            }
        }
        let texts: Vec<_> = texts
            .iter()
            .map(|(entry, text)| (*entry, text.as_ref()))
            .collect();
        let payloads = read_all(&texts, self.manifest.era());
        for (&(entry, _), payload) in texts.iter().zip(payloads) {
            let (payload, report) = payload.map_err(|cause| in_file(entry, cause.into()))?;
            match payload {
                Payload::Table(table) => tables.push(table),
                Payload::Characteristics(types) => characteristics = Some(types),
            }
            if self.reported.insert(entry.clone()) {
                self.reports.push((entry.file.clone(), report));
            }
        }
        let earlier: Vec<_> = self
            .intervals
            .iter()
            .map(|interval| &*interval.conditions)
            .collect();
        let conditions = Arc::new(Conditions::reusing(tables, characteristics, &earlier)?);
        Ok(Interval {
            entries,
            conditions,
        })
    }
}

enum Payload {
    Table(Arc<Table>),
    Characteristics(Arc<SipmCharacteristics>),
}

fn read_all(texts: &[(&ManifestEntry, &[u8])], era: Era) -> Vec<Result<(Payload, Report)>> {
    let read = |&(entry, text): &(&ManifestEntry, &[u8])| match entry.kind {
        Kind::SipmCharacteristics => SipmCharacteristics::read(text)
            .map(|(types, report)| (Payload::Characteristics(Arc::new(types)), report)),
        kind => Table::read(text, kind, era, entry.unit)
            .map(|(table, report)| (Payload::Table(Arc::new(table)), report)),
    };
    texts.par_iter().map(read).collect()
}

fn in_file(entry: &ManifestEntry, cause: Cause) -> Error {
    let file = entry.file.clone();
    Error::File { file, cause }
}
