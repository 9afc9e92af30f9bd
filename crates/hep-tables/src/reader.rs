//! Reads a CSV file's rows in order.

use std::io::{Chain, Cursor, Read};
use std::path::Path;
use std::sync::Arc;

use crate::file::{extension, open};
use crate::header::{Header, Records, content};
use crate::line_ends::LineFeeds;
use crate::rows::Source;
use crate::{Error, Renames, Result, Rows, Schema};

/// The header must lie within this many bytes.
const HEAD_BYTES: u64 = 1 << 20;

type Text = Chain<Cursor<Vec<u8>>, LineFeeds<Chain<Box<dyn Read + Send>, &'static [u8]>>>;

/// A table, open after its header.
pub struct Reader {
    source: Arc<Source>,
    records: Records<Text>,
    /// The line of the row that `records` holds, which has not been handed out yet.
    line: Option<u64>,
}

impl Reader {
    /// Opens a file, gzipped if its name says so. A blank file is a table without rows.
    ///
    /// # Errors
    /// If it cannot be read, or lacks a required column.
    pub fn open(path: impl AsRef<Path>, schema: &Schema, renames: &Renames) -> Result<Self> {
        let path = path.as_ref();
        if let extension @ ("root" | "parquet" | "xlsx" | "xls" | "ods" | "h5") =
            extension(path).as_str()
        {
            return Err(Error::Format {
                path: path.to_owned(),
                extension: extension.to_owned(),
            });
        }
        let (mut rest, mut head) = (LineFeeds::new(open(path)?.chain(&b"\n"[..])), Vec::new());
        (&mut rest)
            .take(HEAD_BYTES)
            .read_to_end(&mut head)
            .map_err(|cause| Error::read(path, cause))?;
        let (header, fields) = match Header::find(&head, path, schema, renames)? {
            Some(header) => {
                let fields = header.locate(path, schema, renames)?;
                (header, fields)
            }
            None => {
                let names = schema.names[..schema.n_required].to_vec();
                let fields = (0..schema.names.len())
                    .map(|at| (at < names.len()).then_some(at))
                    .collect();
                (
                    Header {
                        separator: b',',
                        line: 0,
                        names,
                    },
                    fields,
                )
            }
        };
        let present = |(name, field): (&String, Option<usize>)| Some((name.clone(), field?));
        let columns = schema
            .names
            .iter()
            .zip(fields)
            .filter_map(present)
            .collect();
        let mut reader = Self {
            records: Records::new(Cursor::new(head).chain(rest), header.separator),
            source: Arc::new(Source {
                path: path.to_owned(),
                header,
                columns,
            }),
            line: None,
        };
        reader.pass_header()?;
        reader.advance().map(|()| reader)
    }

    /// All the remaining rows.
    ///
    /// # Errors
    /// If the file is damaged, or a row has the wrong number of fields.
    pub fn read_all(mut self) -> Result<Rows> {
        self.read_while(|_| Ok(true))
    }

    /// Takes rows while `wants` says so, given this reader at the row.
    pub(crate) fn read_while(
        &mut self,
        mut wants: impl FnMut(&Self) -> Result<bool>,
    ) -> Result<Rows> {
        let mut rows = self.no_rows();
        while let Some(line) = self.line
            && wants(self)?
        {
            rows.push(
                line,
                self.source
                    .columns
                    .iter()
                    .map(|&(_, field)| self.field(field)),
            );
            self.advance()?;
        }
        Ok(rows)
    }

    pub(crate) fn no_rows(&self) -> Rows {
        Rows::new(Arc::clone(&self.source))
    }

    pub(crate) fn source(&self) -> &Source {
        &self.source
    }

    pub(crate) fn next_line(&self) -> Option<u64> {
        self.line
    }

    /// A field of the next row.
    pub(crate) fn field(&self, field: usize) -> &[u8] {
        content(&self.records.record[field])
    }

    fn next_record(&mut self) -> Result<Option<u64>> {
        self.records
            .advance()
            .map_err(|cause| Error::read(&self.source.path, cause))
    }

    fn pass_header(&mut self) -> Result<()> {
        let is_number = |field: &[u8]| {
            String::from_utf8_lossy(content(field))
                .parse::<f64>()
                .is_ok()
        };
        let source = Arc::clone(&self.source);
        while source.header.line > 0
            && let Some(line) = self.next_record()?
            && line < source.header.line
        {
            let record = &self.records.record;
            if record.len() == source.header.names.len() && record.iter().all(is_number) {
                return Err(Error::RowAboveHeader {
                    path: source.path.clone(),
                    line,
                    text: self.records.text(),
                });
            }
        }
        Ok(())
    }

    fn advance(&mut self) -> Result<()> {
        let expected = self.source.header.names.len();
        loop {
            self.line = self.next_record()?;
            let (Some(line), record) = (self.line, &self.records.record) else {
                return Ok(());
            };
            let mut beyond = (expected..record.len()).map(|field| content(&record[field]));
            let fits = record.len() >= expected && beyond.all(<[u8]>::is_empty);
            // A spreadsheet's `#N/A` in the first column is a bad cell, and no comment.
            let first = content(&record[0]);
            if first.starts_with(b"#") && (!fits || matches!(first, [_] | [_, b' ', ..])) {
                continue;
            }
            if fits {
                return Ok(());
            }
            let (path, found, text) = (self.source.path.clone(), record.len(), self.records.text());
            return Err(Error::FieldCount {
                path,
                line,
                found,
                expected,
                text,
            });
        }
    }
}
