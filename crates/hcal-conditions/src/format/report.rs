use std::collections::BTreeMap;
use std::fmt;

use crate::ChannelId;

/// What reading a conditions file left out or found doubtful.
#[derive(Clone, Debug, Default, PartialEq)]
#[non_exhaustive]
pub struct Report {
    /// The number of rows taken, repeated ones included.
    pub rows: usize,
    /// The number of rows left out for each part of HCAL other than HB and HE, such as `HO`.
    pub skipped: BTreeMap<String, usize>,
    /// The number of channels of the era that have no row;
    /// [`Table::missing`](crate::Table::missing) lists them.
    pub missing: usize,
    pub(super) first_missing: Option<ChannelId>,
    /// At most one per kind of warning, in order of first appearance.
    pub warnings: Vec<Warning>,
}

/// Something doubtful about lines that were nonetheless read.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub enum WarningKind {
    /// The raw id names another channel than the first four fields, which are trusted.
    IdMismatch,
    /// A channel or SiPM type was listed before. The later row holds.
    Duplicate,
    /// A row has more fields than its kind uses: the file may be of another kind.
    ExtraFields,
    /// A title above the first row is not marked as a comment.
    Heading,
    /// A quality word of several digits has no `(hex)` or `(dec)` before it, and is read as decimal.
    AssumedDecimal,
}

/// All the lines of a file that raised one kind of warning.
#[derive(Clone, Debug, PartialEq)]
#[non_exhaustive]
pub struct Warning {
    /// What was doubtful.
    pub kind: WarningKind,
    /// On how many lines.
    pub count: usize,
    /// The first of them, counted from 1.
    pub first_line: usize,
    /// What was found on that line.
    pub example: String,
}

impl Report {
    pub(super) fn warn(
        &mut self,
        kind: WarningKind,
        line: usize,
        example: impl FnOnce() -> String,
    ) {
        match self
            .warnings
            .iter_mut()
            .find(|warning| warning.kind == kind)
        {
            Some(warning) => warning.count += 1,
            None => self.warnings.push(Warning {
                kind,
                count: 1,
                first_line: line,
                example: example(),
            }),
        }
    }
}

/// One line: the rows taken and skipped, and the channels missing. Warnings print themselves.
impl fmt::Display for Report {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{} rows read", self.rows)?;
        if !self.skipped.is_empty() {
            let parts: Vec<_> = self
                .skipped
                .iter()
                .map(|(name, rows)| format!("{name} {rows}"))
                .collect();
            let total: usize = self.skipped.values().sum();
            write!(
                f,
                ", {total} outside HB and HE skipped ({})",
                parts.join(", ")
            )?;
        }
        if let Some(first) = self.first_missing {
            write!(
                f,
                "; no row for {} of the era's channels, such as {first}",
                self.missing
            )?;
        }
        Ok(())
    }
}

impl fmt::Display for Warning {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "line {}: {}", self.first_line, self.example)?;
        if self.count > 1 {
            write!(f, " ({} lines like this)", self.count)?;
        }
        Ok(())
    }
}
