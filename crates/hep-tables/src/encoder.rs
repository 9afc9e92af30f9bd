//! Prepares rows for a writer, on any thread.

use std::ops::Range;

use crate::events::KEYS;
use crate::{EventId, Values, csv};

/// How a ROOT or Parquet file holds rows. CSV is always flat.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
#[non_exhaustive]
pub enum Layout {
    /// An entry for each row.
    #[default]
    Flat,
    /// An entry for each event, with one `run` and `event`, and a list in every other column.
    Jagged,
}

/// Does the part of writing that needs no order, so that many threads can share it.
#[derive(Clone, Debug)]
pub struct Encoder {
    pub(crate) is_text: bool,
    pub(crate) layout: Layout,
}

/// Rows that are ready for [`Writer::append`](crate::Writer::append).
#[derive(Debug)]
pub struct Encoded {
    pub(crate) names: Vec<String>,
    pub(crate) body: Body,
}

#[derive(Debug)]
pub(crate) enum Body {
    Text(Vec<Vec<u8>>),
    /// Columns with a row for each entry.
    Entries(Vec<Values>),
}

/// Named columns of equal length.
pub(crate) struct Table<'a> {
    pub names: Vec<String>,
    pub columns: Vec<&'a Values>,
    pub n_rows: usize,
}

impl<'a> Table<'a> {
    pub fn new(columns: &'a [(impl AsRef<str>, Values)]) -> Self {
        let n_rows = columns.first().map_or(0, |(_, values)| values.len());
        assert!(
            columns.iter().all(|(_, values)| values.len() == n_rows),
            "columns differ in length"
        );
        Self {
            names: columns
                .iter()
                .map(|(name, _)| name.as_ref().to_owned())
                .collect(),
            columns: columns.iter().map(|(_, values)| values).collect(),
            n_rows,
        }
    }

    fn is_key(&self, column: usize) -> bool {
        KEYS.contains(&&*self.names[column])
    }

    /// Where each stretch of rows with the same `run` and `event` begins, and where the last ends.
    fn event_bounds(&self) -> Vec<usize> {
        let keys: Vec<_> = (0..self.columns.len())
            .filter(|&column| self.is_key(column))
            .collect();
        let begins =
            |&row: &usize| row == 0 || keys.iter().any(|&key| self.columns[key].changes_at(row));
        (0..self.n_rows)
            .filter(begins)
            .chain([self.n_rows])
            .collect()
    }
}

impl Encoder {
    /// Prepares rows. For a jagged file they must be whole events, told apart by their `run` and
    /// `event` columns; without those they are one entry.
    ///
    /// # Panics
    /// If the columns differ in length.
    pub fn encode(&self, columns: &[(impl AsRef<str>, Values)]) -> Encoded {
        let table = Table::new(columns);
        self.encode_rows(&table, 0..table.n_rows)
    }

    /// Prepares one event, with the columns of its id in front. A jagged file gets an entry for it
    /// even if it has no rows.
    ///
    /// # Panics
    /// If the columns differ in length.
    pub fn encode_event(&self, id: EventId, columns: &[(impl AsRef<str>, Values)]) -> Encoded {
        self.encode_with_id(id, Table::new(columns))
    }

    fn encode_with_id(&self, id: EventId, table: Table) -> Encoded {
        let keys = KEYS.into_iter().zip([id.run, id.event]);
        let (mut names, keys): (Vec<_>, Vec<_>) = keys
            .filter_map(|(name, key)| Some((name.to_owned(), key?)))
            .unzip();
        let body = if self.is_text {
            Body::Text(csv::format_rows(&keys, &table.columns, 0..table.n_rows))
        } else {
            let is_jagged = self.layout == Layout::Jagged;
            let keys = keys
                .iter()
                .map(|&key| vec![key; if is_jagged { 1 } else { table.n_rows }].into());
            let entries = |&values: &&Values| match is_jagged {
                true => values.clone().nest(vec![0, table.n_rows]),
                false => values.clone(),
            };
            Body::Entries(keys.chain(table.columns.iter().map(entries)).collect())
        };
        names.extend(table.names);
        Encoded { names, body }
    }

    /// `rows` are all the table's if the file is jagged.
    pub(crate) fn encode_rows(&self, table: &Table, rows: Range<usize>) -> Encoded {
        let body = if self.is_text {
            Body::Text(csv::format_rows(&[], &table.columns, rows))
        } else if self.layout == Layout::Flat {
            Body::Entries(
                table
                    .columns
                    .iter()
                    .map(|values| values.slice(rows.clone()))
                    .collect(),
            )
        } else {
            let bounds = table.event_bounds();
            let entries = |(column, &values): (usize, &&Values)| match table.is_key(column) {
                true => values.select(&bounds[..bounds.len() - 1]),
                false => values.clone().nest(bounds.clone()),
            };
            Body::Entries(table.columns.iter().enumerate().map(entries).collect())
        };
        Encoded {
            names: table.names.clone(),
            body,
        }
    }
}
