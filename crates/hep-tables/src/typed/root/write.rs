//! Writes TTrees of plain branches, which ROOT reads without a dictionary.

use std::io;

use rayon::prelude::*;
use root_io::{Entries, FileWriter, Numbers, TreeWriter};

use crate::typed::output::{Group, Shape};
use crate::typed::{METADATA_KEY, SIZE_SUFFIX};
use crate::{AtomicFile, Layout, Values};

pub(crate) struct Sink {
    file: FileWriter<AtomicFile>,
    tree_name: String,
    /// `None` until its columns are final.
    tree: Option<TreeWriter>,
}

impl Sink {
    pub fn new(file: AtomicFile, tree: &str) -> io::Result<Self> {
        // A bad name is better refused before the job than after it.
        TreeWriter::new(tree, &[])?;
        Ok(Self {
            file: FileWriter::new(file)?,
            tree_name: tree.to_owned(),
            tree: None,
        })
    }

    pub(in crate::typed) fn write(&mut self, shape: &Shape, groups: Vec<Group>) -> io::Result<()> {
        let tree = match &mut self.tree {
            Some(tree) => tree,
            none => none.insert(TreeWriter::new(
                &self.tree_name,
                &Branches::of(shape, shape.blanks.clone())?,
            )?),
        };
        let pack = |group| {
            let branches = Branches::of(shape, group)?.into_par_iter().enumerate();
            branches
                .map(|(at, (_, entries))| tree.pack(at, &entries))
                .collect()
        };
        let packed: Vec<io::Result<Vec<_>>> = groups.into_par_iter().map(pack).collect();
        packed
            .into_iter()
            .try_for_each(|baskets| self.file.write_baskets(tree, &baskets?))
    }

    fn end_tree(&mut self) -> io::Result<()> {
        self.tree
            .take()
            .map_or(Ok(()), |tree| self.file.write_tree(tree))
    }

    pub fn next_tree(&mut self, name: &str) -> io::Result<()> {
        TreeWriter::new(name, &[])?;
        self.tree_name = name.to_owned();
        self.end_tree()
    }

    pub fn finish(mut self, metadata: Option<String>) -> io::Result<AtomicFile> {
        self.end_tree()?;
        if let Some(text) = metadata {
            self.file.write_text(METADATA_KEY, &text)?;
        }
        self.file.finish()
    }
}

/// A group's columns as branches, with the counters that ROOT needs among them.
struct Branches<'a> {
    shape: &'a Shape,
    all: Vec<(String, Entries)>,
    /// The counter that the columns of a jagged tree share.
    row_counter: Option<usize>,
}

fn lengths(bounds: &[usize]) -> Numbers {
    // A list too long for an `i32` is far too long for a record, and is refused there.
    Numbers::I32(
        bounds
            .windows(2)
            .map(|ends| (ends[1] - ends[0]) as i32)
            .collect(),
    )
}

/// The numbers of a column, or else its texts.
fn items(values: Values) -> io::Result<Result<Numbers, Vec<String>>> {
    Ok(Ok(match values {
        Values::Bool(values) => Numbers::Bool(values),
        Values::U8(values) => Numbers::U8(values),
        Values::U16(values) => Numbers::U16(values),
        Values::U32(values) => Numbers::U32(values),
        Values::Unsigned(values) => Numbers::U64(values),
        Values::I32(values) => Numbers::I32(values),
        Values::Signed(values) => Numbers::I64(values),
        Values::F32(values) => Numbers::F32(values),
        Values::F64(values) => Numbers::F64(values),
        Values::Text(texts) => return Ok(Err(texts)),
        Values::Labels(labels) => return Ok(Err(labels.into_iter().map(str::to_owned).collect())),
        Values::Lists { .. } => return Err(io::Error::other("a cell holds lists of lists")),
    }))
}

impl<'a> Branches<'a> {
    fn of(shape: &'a Shape, group: Group) -> io::Result<Vec<(String, Entries)>> {
        let mut branches = Self {
            shape,
            all: Vec::new(),
            row_counter: None,
        };
        for (name, values) in shape.names.iter().zip(group) {
            match values {
                Values::Lists { bounds, items } if shape.layout == Layout::Jagged => {
                    branches.add_rows(name, bounds, *items)?;
                }
                Values::Lists { bounds, items } => {
                    branches.add_lists(name, bounds, *items, None)?
                }
                values => {
                    let entries = items(values)?.map_or_else(Entries::Text, Entries::Scalars);
                    branches.all.push((name.clone(), entries));
                }
            }
        }
        Ok(branches.all)
    }

    fn add_rows(&mut self, name: &str, rows: Vec<usize>, values: Values) -> io::Result<()> {
        let counter = self
            .row_counter
            .unwrap_or_else(|| self.add_counter("rows", &rows));
        self.row_counter = Some(counter);
        let Values::Lists { bounds, items } = values else {
            return self.add_lists(name, rows, values, Some(counter));
        };
        let size_name = format!("{name}{SIZE_SUFFIX}");
        if self.shape.names.contains(&size_name) {
            return Err(io::Error::other(format!(
                "the lists of {name:?} need the name {size_name:?}, which a column has"
            )));
        }
        self.add_lists(
            name,
            rows.iter().map(|&row| bounds[row]).collect(),
            *items,
            None,
        )?;
        self.all.push((
            size_name,
            Entries::Lists {
                numbers: lengths(&bounds),
                bounds: rows,
                counter,
            },
        ));
        Ok(())
    }

    fn add_lists(
        &mut self,
        name: &str,
        bounds: Vec<usize>,
        values: Values,
        counter: Option<usize>,
    ) -> io::Result<()> {
        let entries = match items(values)? {
            Ok(numbers) => {
                let counter = counter.unwrap_or_else(|| self.add_counter(name, &bounds));
                Entries::Lists {
                    numbers,
                    bounds,
                    counter,
                }
            }
            Err(texts) => Entries::TextLists { texts, bounds },
        };
        self.all.push((name.to_owned(), entries));
        Ok(())
    }

    fn add_counter(&mut self, counted: &str, bounds: &[usize]) -> usize {
        let mut name = format!("n{counted}");
        while self.shape.names.contains(&name) || self.all.iter().any(|(known, _)| *known == name) {
            name.push('_');
        }
        self.all.push((name, Entries::Scalars(lengths(bounds))));
        self.all.len() - 1
    }
}
