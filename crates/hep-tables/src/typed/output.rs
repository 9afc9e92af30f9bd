//! Gathers entries into groups, which all cores compress as baskets or row groups.

use std::io;

use super::{parquet, root};
use crate::{AtomicFile, Layout, Values};

/// A group ends once it holds this much, so that the file does not depend on the number of threads.
const GROUP_BYTES: usize = 4 << 20;
/// A group gives a task for each of its columns, and one group more is held for so many threads.
const THREADS_PER_GROUP: usize = 2;

/// Columns with a row for each entry.
pub(super) type Group = Vec<Values>;

pub(crate) enum Sink {
    Root(root::Sink),
    Parquet(parquet::Sink),
}

impl Sink {
    pub fn root(file: AtomicFile, tree: &str) -> io::Result<Self> {
        root::Sink::new(file, tree).map(Self::Root)
    }

    pub fn parquet(file: AtomicFile) -> Self {
        Self::Parquet(parquet::Sink::new(file))
    }
}

/// The columns of a table.
#[derive(Default)]
pub(super) struct Shape {
    pub names: Vec<String>,
    pub layout: Layout,
    /// Their types, as columns without rows.
    pub blanks: Group,
}

pub(crate) struct Output {
    sink: Sink,
    shape: Shape,
    has_entries: bool,
    full: Vec<Group>,
    /// The group being filled, and its size.
    open: Option<(Group, usize)>,
}

impl Output {
    pub fn new(sink: Sink) -> Self {
        Self {
            sink,
            shape: Shape::default(),
            has_entries: false,
            full: Vec::new(),
            open: None,
        }
    }

    pub fn append(&mut self, names: &[String], layout: Layout, columns: Group) -> io::Result<()> {
        let n_entries = columns.first().map_or(0, Values::len);
        if !self.has_entries {
            self.has_entries = n_entries > 0;
            let blanks = columns.iter().map(Values::blank).collect();
            self.shape = Shape {
                names: names.to_vec(),
                layout,
                blanks,
            };
        }
        if n_entries == 0 {
            return Ok(());
        }
        if let Some(column) =
            (0..names.len()).find(|&at| !columns[at].has_type_of(&self.shape.blanks[at]))
        {
            return Err(io::Error::other(format!(
                "the type of the column {:?} changed",
                names[column]
            )));
        }
        let entry_bytes = columns
            .iter()
            .map(Values::n_bytes)
            .sum::<usize>()
            .div_ceil(n_entries);
        let mut start = 0;
        while start < n_entries {
            let (mut group, held) = self
                .open
                .take()
                .unwrap_or_else(|| (self.shape.blanks.clone(), 0));
            let end = n_entries.min(start + (GROUP_BYTES - held).div_ceil(entry_bytes));
            if held == 0 && end - start == n_entries {
                return self.keep(columns, n_entries * entry_bytes);
            }
            for (own, values) in group.iter_mut().zip(&columns) {
                own.extend(values, start..end);
            }
            self.keep(group, held + (end - start) * entry_bytes)?;
            start = end;
        }
        Ok(())
    }

    fn keep(&mut self, group: Group, n_bytes: usize) -> io::Result<()> {
        if n_bytes < GROUP_BYTES {
            self.open = Some((group, n_bytes));
            return Ok(());
        }
        self.full.push(group);
        if self.full.len() * THREADS_PER_GROUP >= rayon::current_num_threads() {
            self.write_groups()?;
        }
        Ok(())
    }

    fn write_groups(&mut self) -> io::Result<()> {
        let mut groups = std::mem::take(&mut self.full);
        groups.extend(self.open.take().map(|(group, _)| group));
        match &mut self.sink {
            Sink::Root(sink) => sink.write(&self.shape, groups),
            Sink::Parquet(sink) => sink.write(&self.shape, groups),
        }
    }

    pub fn holds_trees(&self) -> bool {
        matches!(self.sink, Sink::Root(_))
    }

    pub fn next_tree(&mut self, name: &str) -> io::Result<()> {
        self.write_groups()?;
        (self.shape, self.has_entries) = (Shape::default(), false);
        match &mut self.sink {
            Sink::Root(sink) => sink.next_tree(name),
            Sink::Parquet(_) => Err(io::ErrorKind::Unsupported.into()),
        }
    }

    pub fn finish(mut self, metadata: Option<String>) -> io::Result<AtomicFile> {
        self.write_groups()?;
        match self.sink {
            Sink::Root(sink) => sink.finish(metadata),
            Sink::Parquet(sink) => sink.finish(metadata),
        }
    }
}
