//! The columns that a reader wants, and what a file calls them.

use std::sync::atomic::{AtomicBool, Ordering};

use crate::{Error, Result};

/// The names of the columns to read. A file's other columns are passed over.
#[derive(Clone, Debug)]
pub struct Schema {
    pub(crate) names: Vec<String>,
    pub(crate) n_required: usize,
    pub(crate) aliases: Vec<(String, String)>,
    pub(crate) lists: Vec<String>,
    pub(crate) headerless: Vec<String>,
}

impl Schema {
    /// The columns that a file must have.
    pub fn new(required: impl IntoIterator<Item: Into<String>>) -> Self {
        let names: Vec<String> = required.into_iter().map(Into::into).collect();
        Self {
            n_required: names.len(),
            names,
            aliases: Vec::new(),
            lists: Vec::new(),
            headerless: Vec::new(),
        }
    }

    /// Adds columns that a file may have.
    pub fn optional(mut self, names: impl IntoIterator<Item: Into<String>>) -> Self {
        self.names.extend(names.into_iter().map(Into::into));
        self
    }

    /// Adds another name for a column. It counts only if the file has neither the name that
    /// [`Renames`] gives nor ours.
    pub fn alias(mut self, ours: impl Into<String>, theirs: impl Into<String>) -> Self {
        self.aliases.push((ours.into(), theirs.into()));
        self
    }

    /// Says which of the columns hold a list in each cell. In ROOT and Parquet files, any other
    /// jagged column is spread over the rows of an event.
    pub fn lists(mut self, names: impl IntoIterator<Item: Into<String>>) -> Self {
        self.lists.extend(names.into_iter().map(Into::into));
        self
    }

    /// Names the fields of a CSV file that has no header and begins with a row of numbers. It may
    /// lack the last of them, if those are optional.
    pub fn headerless(mut self, names: impl IntoIterator<Item: Into<String>>) -> Self {
        self.headerless = names.into_iter().map(Into::into).collect();
        self
    }
}

/// The files' names for our columns. Each applies to every table that has a column of that name.
#[derive(Debug, Default)]
pub struct Renames(Vec<Rename>);

#[derive(Debug)]
pub(crate) struct Rename {
    ours: String,
    pub theirs: String,
    is_used: AtomicBool,
}

impl Rename {
    pub fn note_use(&self) {
        self.is_used.store(true, Ordering::Relaxed);
    }
}

impl Renames {
    /// Reads pairs of the form `ours=theirs`.
    ///
    /// # Errors
    /// If one has another form.
    pub fn parse(pairs: impl IntoIterator<Item: AsRef<str>>) -> Result<Self> {
        let parse = |text: &str| match text.split_once('=') {
            Some((ours, theirs)) if !ours.trim().is_empty() && !theirs.trim().is_empty() => {
                Ok(Rename {
                    ours: plain_name(ours),
                    theirs: theirs.trim().to_owned(),
                    is_used: AtomicBool::new(false),
                })
            }
            _ => Err(Error::Rename {
                text: text.to_owned(),
            }),
        };
        pairs
            .into_iter()
            .map(|pair| parse(pair.as_ref()))
            .collect::<Result<_>>()
            .map(Self)
    }

    /// Call this once every table is open, so that a misspelt pair cannot pass unnoticed.
    ///
    /// # Errors
    /// If a pair has applied to no table.
    pub fn check_all_used(&self) -> Result<()> {
        match self
            .0
            .iter()
            .find(|rename| !rename.is_used.load(Ordering::Relaxed))
        {
            Some(Rename { ours, theirs, .. }) => Err(Error::UnusedRename {
                ours: ours.clone(),
                theirs: theirs.clone(),
            }),
            None => Ok(()),
        }
    }

    pub(crate) fn of(&self, ours: &str) -> impl Iterator<Item = &Rename> {
        let ours = plain_name(ours);
        self.0.iter().filter(move |rename| rename.ours == ours)
    }
}

/// A name without the differences that do not count: case, blanks, and NumPy's leading `#`.
pub(crate) fn plain_name(name: &str) -> String {
    let words = name.trim().trim_start_matches('#').split_whitespace();
    words.collect::<Vec<_>>().join("_").to_lowercase()
}
