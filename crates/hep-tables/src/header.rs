//! Finds a table's separator and header by the names that the reader wants.

use std::io::Read;
use std::path::Path;

use csv::ByteRecord;

use crate::error::excerpt;
use crate::schema::plain_name;
use crate::{Error, Renames, Result, Schema};

const SEPARATORS: [u8; 5] = *b",;\t| ";
/// How far down a header may lie, below titles and comments.
const MOST_ROWS_ABOVE: usize = 200;

/// The rows of a text that ends in a line feed, and has no other line ends.
pub(crate) struct Records<R> {
    csv: csv::Reader<R>,
    separator: u8,
    pub record: ByteRecord,
}

impl<R: Read> Records<R> {
    pub fn new(text: R, separator: u8) -> Self {
        let mut builder = csv::ReaderBuilder::new();
        builder
            .has_headers(false)
            .flexible(true)
            .delimiter(separator)
            .buffer_capacity(1 << 16);
        Self {
            csv: builder.from_reader(text),
            separator,
            record: ByteRecord::new(),
        }
    }

    /// Moves to the next row that is not empty, and returns its line.
    pub fn advance(&mut self) -> csv::Result<Option<u64>> {
        while self.csv.read_byte_record(&mut self.record)? {
            if self.record.as_slice().trim_ascii().is_empty() {
                continue;
            }
            if self.separator == b' ' {
                // Columns are aligned with any number of blanks.
                self.record = self
                    .record
                    .iter()
                    .filter(|field| !field.is_empty())
                    .collect();
            }
            return Ok(Some((self.csv.position().line() - 1).max(1)));
        }
        Ok(None)
    }

    pub fn text(&self) -> String {
        excerpt(&self.record.iter().collect::<Vec<_>>().join(&self.separator))
    }
}

/// A field without its surrounding blanks, or the quotes that such blanks hide from the CSV parser.
#[inline]
pub(crate) fn content(field: &[u8]) -> &[u8] {
    match field.trim_ascii() {
        [b'"', inside @ .., b'"'] => inside.trim_ascii(),
        plain => plain,
    }
}

pub(crate) struct Header {
    pub separator: u8,
    pub line: u64,
    /// As the file spells them, up to the last that is not empty.
    pub names: Vec<String>,
}

impl Header {
    /// The earliest of the rows that name the most wanted columns. `None` for a blank file.
    pub fn find(
        head: &[u8],
        path: &Path,
        schema: &Schema,
        renames: &Renames,
    ) -> Result<Option<Self>> {
        if head
            .strip_prefix("\u{feff}".as_bytes())
            .unwrap_or(head)
            .trim_ascii()
            .is_empty()
        {
            return Ok(None);
        }
        let theirs = schema.names.iter().flat_map(|name| renames.of(name));
        let wanted: Vec<_> = theirs
            .map(|r| plain_name(&r.theirs))
            .chain(schema.names.clone())
            .collect();
        let (mut best, mut best_score) = (None, 0);
        for separator in SEPARATORS {
            let mut records = Records::new(head, separator);
            for _ in 0..MOST_ROWS_ABOVE {
                let Ok(Some(line)) = records.advance() else {
                    break;
                };
                let header = Self::new(&records.record, separator, line);
                let names: Vec<_> = header.names.iter().map(|name| plain_name(name)).collect();
                let score = wanted.iter().filter(|name| names.contains(name)).count();
                if score > best_score {
                    (best, best_score) = (Some(header), score);
                }
            }
        }
        best.map(Some).ok_or_else(|| Error::NoHeader {
            path: path.to_owned(),
            wanted: schema.names[..schema.n_required].to_vec(),
            start: excerpt(
                head.trim_ascii()
                    .split(|&byte| byte == b'\n')
                    .next()
                    .unwrap_or_default(),
            ),
        })
    }

    fn new(record: &ByteRecord, separator: u8, line: u64) -> Self {
        let name = |field| String::from_utf8_lossy(content(field)).into_owned();
        let mut names: Vec<_> = record.iter().map(name).collect();
        while names.pop_if(|name| name.is_empty()).is_some() {}
        if separator == b' ' && names.first().is_some_and(|name| name == "#") {
            names.remove(0);
        }
        Self {
            separator,
            line,
            names,
        }
    }

    /// The field that holds each of the schema's columns.
    pub fn locate(
        &self,
        path: &Path,
        schema: &Schema,
        renames: &Renames,
    ) -> Result<Vec<Option<usize>>> {
        let locate = |(at, ours): (usize, &String)| {
            for rename in renames.of(ours) {
                if let Some(field) = self.field(&rename.theirs, path)? {
                    rename.note_use();
                    return Ok(Some(field));
                }
            }
            match self.field(ours, path)? {
                None if at < schema.n_required => {
                    let name = renames
                        .of(ours)
                        .next()
                        .map_or(ours, |rename| &rename.theirs);
                    Err(self.lacks(name, ours, path))
                }
                field => Ok(field),
            }
        };
        schema.names.iter().enumerate().map(locate).collect()
    }

    /// An exact spelling wins, so that a file may have both `x` and `X`.
    fn field(&self, name: &str, path: &Path) -> Result<Option<usize>> {
        let plain = plain_name(name);
        let is_spelled = self.names.iter().any(|known| known == name);
        let fits = |known: &String| {
            if is_spelled {
                known == name
            } else {
                plain_name(known) == plain
            }
        };
        let mut fields = (0..self.names.len()).filter(|&field| fits(&self.names[field]));
        match (fields.next(), fields.next()) {
            (field, None) => Ok(field),
            _ => Err(Error::RepeatedColumn {
                path: path.to_owned(),
                line: self.line,
                name: name.to_owned(),
            }),
        }
    }

    pub fn lacks(&self, name: &str, ours: &str, path: &Path) -> Error {
        let mut closest: Vec<_> = self
            .names
            .iter()
            .map(|known| excerpt(known.as_bytes()))
            .collect();
        let plain = plain_name(name);
        let likeness =
            |known: &str| strsim::normalized_damerau_levenshtein(&plain_name(known), &plain);
        closest.sort_by(|a, b| likeness(b).total_cmp(&likeness(a)));
        closest.truncate(3);
        let (path, name, ours) = (path.to_owned(), name.to_owned(), ours.to_owned());
        Error::MissingColumn {
            path,
            line: self.line,
            name,
            ours,
            closest,
        }
    }
}
