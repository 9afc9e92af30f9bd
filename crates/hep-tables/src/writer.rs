//! Writes a table in the format that its name gives.

use std::io::{self, Write};
use std::path::{Path, PathBuf};

use rayon::prelude::*;

use crate::encoder::{Body, Table};
use crate::file::{extension, is_gzipped, split_tree};
use crate::typed::{Output, Sink};
use crate::{AtomicFile, Encoded, Encoder, Error, Layout, Result, Values, csv};

/// Bounds the copy of a large table that is held in memory.
const ROWS_PER_ROUND: usize = 1 << 19;
const DEFAULT_TREE: &str = "events";

/// A table being written. Nothing of it shows until [`Writer::commit`].
pub struct Writer {
    name: PathBuf,
    file: File,
    layout: Layout,
    names: Option<Vec<String>>,
    metadata: Option<String>,
    /// The rows that wait to be sorted, and their keys.
    held: Vec<Values>,
    keys: Vec<u64>,
}

enum File {
    Text(AtomicFile),
    Typed(Box<Output>),
}

impl Writer {
    /// Starts a `.csv`, `.csv.gz`, `.parquet` or `.root` file, or with no path CSV on standard
    /// output. The tree is called `events`, unless the path is `file.root:name`.
    ///
    /// # Errors
    /// If the extension names another format, or the folder cannot be written to.
    pub fn create(path: Option<&Path>) -> Result<Self> {
        let Some((path, tree)) = path.map(split_tree) else {
            let file = AtomicFile::stdout()?;
            return Ok(Self::new(file.name().to_owned(), File::Text(file)));
        };
        let typed = |sink: io::Result<Sink>| match sink {
            Ok(sink) => Ok(File::Typed(Box::new(Output::new(sink)))),
            Err(cause) => Err(Error::write(path, cause)),
        };
        let file = match (extension(path).as_str(), is_gzipped(path)) {
            ("csv" | "txt" | "", _) => File::Text(AtomicFile::create(path)?),
            ("root", false) => typed(Sink::root(
                AtomicFile::create(path)?,
                tree.unwrap_or(DEFAULT_TREE),
            ))?,
            ("parquet", false) => typed(Ok(Sink::parquet(AtomicFile::create(path)?)))?,
            (other, is_gzipped) => {
                return Err(Error::Format {
                    path: path.to_owned(),
                    extension: other.to_owned() + if is_gzipped { ".gz" } else { "" },
                });
            }
        };
        Ok(Self::new(path.to_owned(), file))
    }

    fn new(name: PathBuf, file: File) -> Self {
        Self {
            name,
            file,
            layout: Layout::Flat,
            names: None,
            metadata: None,
            held: Vec::new(),
            keys: Vec::new(),
        }
    }

    /// Chooses the layout, before any rows are encoded.
    ///
    /// # Panics
    /// If the table has been written to.
    pub fn set_layout(&mut self, layout: Layout) {
        assert!(self.names.is_none(), "the layout comes before the rows");
        self.layout = layout;
    }

    /// Whether the format can store [metadata](Self::set_metadata). CSV cannot.
    pub fn holds_metadata(&self) -> bool {
        matches!(self.file, File::Typed(_))
    }

    /// Sets a text that Parquet and ROOT files keep under the key `hepaccel`.
    pub fn set_metadata(&mut self, json_text: impl Into<String>) {
        self.metadata = Some(json_text.into());
    }

    /// What prepares rows for [`Writer::append`].
    pub fn encoder(&self) -> Encoder {
        Encoder {
            is_text: matches!(self.file, File::Text(_)),
            layout: self.layout,
        }
    }

    /// Appends rows. The first call, which may have none, names the columns.
    ///
    /// # Errors
    /// If the disk is full, or the type of a ROOT or Parquet column differs from its earlier rows'.
    ///
    /// # Panics
    /// If the names differ from the first call's, or the rows are another format's.
    pub fn append(&mut self, Encoded { names, body }: Encoded) -> Result<()> {
        let is_first = self.names.is_none();
        assert!(
            self.names.as_ref().is_none_or(|first| *first == names),
            "the columns of a table changed"
        );
        let names = self.names.insert(names);
        match (&mut self.file, body) {
            (File::Text(file), Body::Text(texts)) => {
                let header = is_first.then(|| csv::header(names));
                header
                    .iter()
                    .chain(&texts)
                    .try_for_each(|text| file.write_all(text))
            }
            (File::Typed(output), Body::Entries(columns)) => {
                output.append(names, self.layout, columns)
            }
            _ => panic!("the rows were encoded for another format"),
        }
        .map_err(|cause| Error::write(&self.name, cause))
    }

    /// Encodes rows as [`Encoder::encode`] does, on all cores, and appends them.
    ///
    /// # Errors
    /// Those of [`Writer::append`].
    ///
    /// # Panics
    /// If the columns differ in length, or their names from the first call's.
    pub fn write(&mut self, columns: &[(impl AsRef<str>, Values)]) -> Result<()> {
        self.write_table(&Table::new(columns))
    }

    fn is_jagged(&self) -> bool {
        self.layout == Layout::Jagged && matches!(self.file, File::Typed(_))
    }

    fn write_table(&mut self, table: &Table) -> Result<()> {
        let n_rows = table.n_rows;
        let step = if self.is_jagged() {
            n_rows.max(1)
        } else {
            ROWS_PER_ROUND
        };
        for start in (0..n_rows.max(1)).step_by(step) {
            self.append(
                self.encoder()
                    .encode_rows(table, start..n_rows.min(start + step)),
            )?;
        }
        Ok(())
    }

    /// Like [`Writer::write`], but keeps the rows in memory. The commit writes them in the order of
    /// their keys, such as [`Rows::lines`](crate::Rows::lines). A jagged file keeps its events whole
    /// instead.
    ///
    /// # Errors
    /// Those of [`Writer::append`].
    ///
    /// # Panics
    /// As [`Writer::write`], or if there is not a key per row, or a column changes its type.
    pub fn write_sorted(
        &mut self,
        keys: &[u64],
        columns: &[(impl AsRef<str>, Values)],
    ) -> Result<()> {
        let table = Table::new(columns);
        assert_eq!(table.n_rows, keys.len(), "each row needs a key");
        if self.is_jagged() || keys.is_empty() {
            return self.write_table(&table);
        }
        self.append(self.encoder().encode_rows(&table, 0..0))?;
        if self.keys.is_empty() {
            self.held = table.columns.iter().map(|values| values.blank()).collect();
        }
        for (held, values) in self.held.iter_mut().zip(table.columns) {
            held.extend(values, 0..keys.len());
        }
        self.keys.extend(keys);
        Ok(())
    }

    fn write_held(&mut self) -> Result<()> {
        let (held, keys) = (
            std::mem::take(&mut self.held),
            std::mem::take(&mut self.keys),
        );
        if keys.is_empty() {
            return Ok(());
        }
        let mut order: Vec<_> = (0..keys.len()).collect();
        order.par_sort_by_key(|&row| keys[row]);
        let sorted: Vec<_> = held
            .into_par_iter()
            .map(|values| values.select(&order))
            .collect();
        self.write_table(&Table {
            names: self.names.clone().unwrap_or_default(),
            columns: sorted.iter().collect(),
            n_rows: keys.len(),
        })
    }

    /// Whether the format can store [several tables](Self::next_tree). Only ROOT can.
    pub fn holds_trees(&self) -> bool {
        matches!(&self.file, File::Typed(output) if output.holds_trees())
    }

    /// Ends this table, and starts another in the same ROOT file, flat until told otherwise.
    ///
    /// # Errors
    /// If the file is of another format, the name is taken or has a `/`, or the disk is full.
    pub fn next_tree(&mut self, name: &str) -> Result<()> {
        self.write_held()?;
        (self.names, self.layout) = (None, Layout::Flat);
        match &mut self.file {
            File::Typed(output) if output.holds_trees() => output.next_tree(name),
            _ => Err(io::Error::other("only a ROOT file holds several tables")),
        }
        .map_err(|cause| Error::write(&self.name, cause))
    }

    /// Writes all that is left, and returns the file after its [`sync`](AtomicFile::sync).
    ///
    /// # Errors
    /// If the disk is full.
    pub fn finish(mut self) -> Result<AtomicFile> {
        self.write_held()?;
        let mut file = match self.file {
            File::Text(file) => file,
            File::Typed(output) => output
                .finish(self.metadata)
                .map_err(|cause| Error::write(&self.name, cause))?,
        };
        file.sync().map(|()| file)
    }

    /// Makes the table visible.
    ///
    /// # Errors
    /// Those of [`AtomicFile::commit`].
    pub fn commit(self) -> Result<()> {
        self.finish()?.commit()
    }
}
