//! Writes named columns as CSV.

use std::io::Write;
use std::ops::Range;
use std::path::Path;

use rayon::prelude::*;

use crate::file::extension;
use crate::{AtomicFile, Error, Result, Values};

const ROWS_PER_TASK: usize = 1 << 13;
/// Bounds the text that is held in memory.
const TASKS_PER_ROUND: usize = 64;

/// A cell that stays one cell of text in any reader.
fn inert(text: &str) -> String {
    let guard = if text.trim_start().starts_with(['=', '+', '-', '@']) {
        "'"
    } else {
        ""
    };
    if text.contains([',', ';', '\t', '"', '\n', '\r']) {
        format!("\"{guard}{}\"", text.replace('"', "\"\""))
    } else {
        format!("{guard}{text}")
    }
}

/// A table being written. Nothing of it shows until [`Writer::commit`].
pub struct Writer {
    file: AtomicFile,
    names: Option<Vec<String>>,
    /// The key and text of each row that waits to be sorted.
    held: Vec<(u64, String)>,
}

impl Writer {
    /// Starts a `.csv` or `.csv.gz` file, or with no path standard output.
    ///
    /// # Errors
    /// If the extension names another format, or the folder cannot be written to.
    pub fn create(path: Option<&Path>) -> Result<Self> {
        let file = match path.map(|path| (path, extension(path))) {
            None => AtomicFile::stdout()?,
            Some((path, extension)) if ["csv", "txt", ""].contains(&&*extension) => {
                AtomicFile::create(path)?
            }
            Some((path, extension)) => {
                return Err(Error::Format {
                    path: path.to_owned(),
                    extension,
                });
            }
        };
        Ok(Self {
            file,
            names: None,
            held: Vec::new(),
        })
    }

    /// Appends rows. The first call, which may have none, also writes the header.
    ///
    /// # Errors
    /// If the disk is full.
    ///
    /// # Panics
    /// If the columns differ in length, or their names from the first call's.
    pub fn write(&mut self, columns: &[(impl AsRef<str> + Sync, Values)]) -> Result<()> {
        let n_rows = self.check(columns)?;
        let starts: Vec<_> = (0..n_rows).step_by(ROWS_PER_TASK).collect();
        for round in starts.chunks(TASKS_PER_ROUND) {
            let format =
                |&start: &usize| format_rows(columns, start..n_rows.min(start + ROWS_PER_TASK));
            let texts: Vec<_> = round.par_iter().map(format).collect();
            texts.iter().try_for_each(|text| self.append(text))?;
        }
        Ok(())
    }

    /// Like [`Writer::write`], but keeps the rows in memory. The commit writes them in the order of
    /// their keys, such as [`Rows::lines`](crate::Rows::lines).
    ///
    /// # Errors
    /// If the disk is full.
    ///
    /// # Panics
    /// As [`Writer::write`], or if there is not a key per row.
    pub fn write_sorted(
        &mut self,
        keys: &[u64],
        columns: &[(impl AsRef<str>, Values)],
    ) -> Result<()> {
        assert_eq!(self.check(columns)?, keys.len(), "each row needs a key");
        let rows = keys
            .iter()
            .enumerate()
            .map(|(row, &key)| (key, format_rows(columns, row..row + 1)));
        self.held.extend(rows);
        Ok(())
    }

    /// Writes the header or compares with it, and returns the number of rows.
    fn check(&mut self, columns: &[(impl AsRef<str>, Values)]) -> Result<usize> {
        let names = columns.iter().map(|(name, _)| name.as_ref());
        if let Some(first) = &self.names {
            assert!(names.eq(first), "the columns of a table changed");
        } else {
            self.append(&(names.clone().map(inert).collect::<Vec<_>>().join(",") + "\n"))?;
            self.names = Some(names.map(str::to_owned).collect());
        }
        let n_rows = columns.first().map_or(0, |(_, values)| values.len());
        assert!(
            columns.iter().all(|(_, values)| values.len() == n_rows),
            "columns differ in length"
        );
        Ok(n_rows)
    }

    fn append(&mut self, text: &str) -> Result<()> {
        self.file
            .write_all(text.as_bytes())
            .map_err(|cause| Error::write(self.file.name(), cause))
    }

    /// Makes the table visible.
    ///
    /// # Errors
    /// Those of [`AtomicFile::commit`].
    pub fn commit(mut self) -> Result<()> {
        let mut held = std::mem::take(&mut self.held);
        held.par_sort_by_key(|&(key, _)| key);
        held.iter().try_for_each(|(_, text)| self.append(text))?;
        self.file.commit()
    }
}

fn format_rows<Name>(columns: &[(Name, Values)], rows: Range<usize>) -> String {
    let mut text = Vec::new();
    for row in rows {
        for (_, values) in columns {
            match values {
                Values::Text(texts) => text.extend(inert(&texts[row]).bytes()),
                _ => values.format(row, &mut text),
            }
            text.push(b',');
        }
        text.pop();
        text.push(b'\n');
    }
    String::from_utf8(text).unwrap_or_default()
}
