//! Finds a table's separator and header by the names that the reader wants.

use std::collections::HashSet;
use std::path::Path;

use ::csv::ByteRecord;

use crate::error::excerpt;
use crate::schema::plain_name;
use crate::{Error, Renames, Result, Schema};

const SEPARATORS: [u8; 5] = *b",;\t| ";
/// How far down a header may lie, below titles and comments.
const MOST_ROWS_ABOVE: usize = 200;

/// The rows of a text that ends in a line feed, and has no other line ends.
pub(crate) struct Records<'a> {
    csv: ::csv::Reader<&'a [u8]>,
    separator: u8,
    pub record: ByteRecord,
}

impl<'a> Records<'a> {
    pub fn new(text: &'a [u8], separator: u8) -> Self {
        let mut builder = ::csv::ReaderBuilder::new();
        builder
            .has_headers(false)
            .flexible(true)
            .delimiter(separator)
            .buffer_capacity(1 << 12);
        Self {
            csv: builder.from_reader(text),
            separator,
            record: ByteRecord::new(),
        }
    }

    /// Moves to the next row that is not empty, and returns its line.
    pub fn advance(&mut self) -> Option<u64> {
        // Bytes in memory, in rows of any length, give no errors.
        while self.csv.read_byte_record(&mut self.record).ok()? {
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
            return Some((self.csv.position().line() - 1).max(1));
        }
        None
    }

    /// How many bytes the rows so far take.
    pub fn n_bytes(&self) -> usize {
        self.csv.position().byte() as usize
    }

    /// The number of fields, without empty ones at the end.
    fn width(&self) -> usize {
        let last = (0..self.record.len()).rfind(|&field| !content(&self.record[field]).is_empty());
        last.map_or(0, |last| last + 1)
    }

    fn is_numbers(&self, count: usize) -> bool {
        self.width() == count && self.record.iter().take(count).all(is_number)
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

fn is_number(field: &[u8]) -> bool {
    str::from_utf8(content(field)).is_ok_and(|text| text.parse::<f64>().is_ok())
}

#[derive(Clone)]
pub(crate) struct Header {
    pub separator: u8,
    /// 0 if the file has no header.
    pub line: u64,
    /// Where the rows begin.
    pub end: usize,
    /// As the file spells them, up to the last that is not empty.
    pub names: Vec<String>,
}

impl Header {
    fn new(records: &Records, line: u64) -> Self {
        let name = |field| String::from_utf8_lossy(content(field)).into_owned();
        let mut names: Vec<_> = records
            .record
            .iter()
            .take(records.width())
            .map(name)
            .collect();
        if records.separator == b' ' && names.first().is_some_and(|name| name == "#") {
            names.remove(0);
        }
        Self {
            separator: records.separator,
            line,
            end: records.n_bytes(),
            names,
        }
    }

    /// Shows `visit` each of the first rows, as each separator would split it.
    fn each_row(head: &[u8], mut visit: impl FnMut(&Records, u64)) {
        for separator in SEPARATORS {
            let mut records = Records::new(head, separator);
            for _ in 0..MOST_ROWS_ABOVE {
                let Some(line) = records.advance() else {
                    break;
                };
                visit(&records, line);
            }
        }
    }

    /// The earliest of the rows that name the most wanted columns.
    pub fn find(head: &[u8], path: &Path, schema: &Schema, renames: &Renames) -> Result<Self> {
        let required = schema.names[..schema.n_required].to_vec();
        if head.trim_ascii().is_empty() {
            return Ok(Self::absent(b',', required));
        }
        let theirs = schema.names.iter().flat_map(|name| renames.of(name));
        let wanted = theirs
            .map(|rename| &rename.theirs)
            .chain(&schema.names)
            .chain(schema.aliases.iter().map(|(_, theirs)| theirs));
        let wanted: Vec<_> = wanted.map(|name| plain_name(name)).collect();
        let (mut best, mut best_score) = (None, 0);
        Self::each_row(head, |records, line| {
            let words = records.record.iter().filter(|field| !is_number(field));
            let names: HashSet<_> = words
                .map(|field| plain_name(&String::from_utf8_lossy(content(field))))
                .collect();
            let score = wanted.iter().filter(|&name| names.contains(name)).count();
            if score > best_score {
                (best, best_score) = (Some(Self::new(records, line)), score);
            }
        });
        if let Some(header) = best {
            return header.check_rows_above(head, path).map(|()| header);
        }
        let headerless = |separator| {
            let mut records = Records::new(head, separator);
            while records.advance().is_some() && records.record[0].starts_with(b"#") {}
            let names = schema.headerless.get(..records.width())?;
            let fits = names.len() >= required.len().max(1) && records.is_numbers(names.len());
            fits.then(|| Self::absent(separator, names.to_vec()))
        };
        match SEPARATORS.into_iter().find_map(headerless) {
            Some(header) => Ok(header),
            None => {
                let first_line = head.trim_ascii().split(|&byte| byte == b'\n').next();
                Err(Error::NoHeader {
                    path: path.to_owned(),
                    wanted: required,
                    start: excerpt(first_line.unwrap_or_default()),
                })
            }
        }
    }

    fn absent(separator: u8, names: Vec<String>) -> Self {
        Self {
            separator,
            line: 0,
            end: 0,
            names,
        }
    }

    fn check_rows_above(&self, head: &[u8], path: &Path) -> Result<()> {
        let mut records = Records::new(head, self.separator);
        while let Some(line) = records.advance()
            && line < self.line
        {
            if records.is_numbers(self.names.len()) {
                return Err(Error::RowAboveHeader {
                    path: path.to_owned(),
                    line,
                    text: records.text(),
                });
            }
        }
        Ok(())
    }

    /// The header when no names are known: the widest row without numbers that lies on a row with
    /// some and as many fields, or failing that on any row of as many, or on none.
    pub fn guess(head: &[u8]) -> Option<Self> {
        let (mut best, mut best_score) = (None, (false, 0));
        let mut offer = |header: Self, is_on_numbers: bool| {
            let score = (is_on_numbers, header.names.len());
            if score > best_score {
                (best, best_score) = (Some(header), score);
            }
        };
        for separator in SEPARATORS {
            let (mut records, mut above) = (Records::new(head, separator), None::<Self>);
            for _ in 0..MOST_ROWS_ABOVE {
                let Some(line) = records.advance() else {
                    above.into_iter().for_each(|header| offer(header, false));
                    break;
                };
                let has_numbers = records.record.iter().any(is_number);
                let widths = records.width()..=records.record.len();
                if let Some(header) = above
                    .take()
                    .filter(|header| widths.contains(&header.names.len()))
                {
                    offer(header, has_numbers);
                }
                if line == 1 && records.is_numbers(records.width()) {
                    return None;
                }
                above = (!has_numbers).then(|| Self::new(&records, line));
            }
        }
        best
    }
}
