//! A tree or an RNTuple seen as named fields of numbers, text and lists of these.

use std::ops::Range;
use std::sync::Arc;

use crate::branch::{Branch, Column};
use crate::cursor::Cursor;
use crate::error::{Error, Result};
use crate::layout::Layout;
use crate::ntuple::Leaf;
use crate::number::{NumberType, Numbers};
use crate::tree::Tree;

/// The values of consecutive entries, end to end.
#[derive(Clone, Debug, PartialEq)]
#[non_exhaustive]
pub struct Array {
    /// For each level of lists, outermost first: where each list begins in the next level or in
    /// `numbers`, and where the last ends. Text is the innermost list, of its bytes.
    pub bounds: Vec<Vec<usize>>,
    /// Every value, in the stored type.
    pub numbers: Numbers,
}

/// A column of a table: a branch of a tree, or a leaf field of an RNTuple.
#[derive(Debug)]
#[non_exhaustive]
pub struct Field {
    /// Its name, after those of the records that hold it.
    pub name: String,
    /// Its type, for people.
    pub type_name: String,
    /// How many levels of lists lie around its numbers or texts. `None` if it cannot be read.
    pub depth: Option<usize>,
    /// Whether it holds text.
    pub is_text: bool,
    /// The entries of each basket or cluster, in order from 0.
    pub chunks: Arc<[Range<u64>]>,
    pub(crate) storage: Storage,
}

#[derive(Debug)]
pub(crate) enum Storage {
    Numbers(Branch),
    /// Standard vectors and strings, of this type of number.
    Nested(Branch, NumberType),
    Ntuple(Leaf),
}

impl Field {
    /// Reads one of the [`chunks`](Self::chunks). Threads may do so at the same time.
    ///
    /// # Errors
    /// [`Error::Mismatch`] if it has no [`depth`](Self::depth); [`Error::Io`], [`Error::Damaged`] or
    /// [`Error::Unsupported`] for a chunk that cannot be read.
    ///
    /// # Panics
    /// If there is no such chunk.
    pub fn read(&self, chunk: usize) -> Result<Array> {
        let entries = self.chunks[chunk].clone();
        match &self.storage {
            Storage::Ntuple(leaf) => leaf.read(chunk, entries),
            Storage::Numbers(branch) => {
                let number = branch.number_type().unwrap_or(NumberType::U8);
                let (numbers, offsets) = number.read(branch, entries)?;
                let is_list = self.depth == Some(1);
                Ok(Array {
                    bounds: Vec::from_iter(is_list.then_some(offsets)),
                    numbers,
                })
            }
            Storage::Nested(branch, number) => {
                let stored = branch.bytes(entries.clone())?;
                self.unnest(&stored, entries.start, *number)
                    .map_err(|error| branch.locate(error))
            }
        }
    }

    fn unnest(&self, stored: &Column<u8>, first: u64, number: NumberType) -> Result<Array> {
        let depth = self.depth.unwrap_or(0);
        let mut bounds = vec![vec![0]; depth + usize::from(self.is_text)];
        let mut bytes = Vec::new();
        for (entry, stored) in (first..).zip(stored.iter()) {
            // ROOT stores nothing at all for an empty `char*`.
            let mut cursor = Cursor::new(if stored.is_empty() { &[0] } else { stored });
            let mut read = || {
                if depth > 0 {
                    cursor = cursor.block()?;
                }
                self.read_list(&mut cursor, &mut bounds, number.size(), &mut bytes)?;
                match cursor.remaining() {
                    0 => Ok(()),
                    count => Err(cursor.damaged(format!("{count} bytes follow the last value"))),
                }
            };
            read().map_err(|error: Error| error.within(format_args!("entry {entry}")))?;
        }
        Ok(Array {
            bounds,
            numbers: number.big_endian(&bytes),
        })
    }

    fn read_list(
        &self,
        cursor: &mut Cursor<'_>,
        bounds: &mut [Vec<usize>],
        size: usize,
        bytes: &mut Vec<u8>,
    ) -> Result<()> {
        match bounds {
            [] => {}
            [innermost] => {
                bytes.extend_from_slice(if self.is_text {
                    cursor.string_bytes()?
                } else {
                    let count = cursor.count()?;
                    cursor.bytes(count.saturating_mul(size))?
                });
                innermost.push(bytes.len() / size);
            }
            [outer, inner @ ..] => {
                for _ in 0..cursor.count()? {
                    self.read_list(cursor, inner, size, bytes)?;
                }
                outer.push(inner[0].len() - 1);
            }
        }
        Ok(())
    }

    fn of_branch(branch: Branch) -> Self {
        let inner_vector = branch
            .type_name()
            .strip_prefix("vector<")
            .and_then(|rest| Layout::of_container(rest.strip_suffix('>')?.trim_end()));
        let (depth, is_text, nested) = match (branch.type_name(), inner_vector) {
            ("char*" | "string" | "TString", _) => (Some(0), true, Some(NumberType::U8)),
            ("vector<string>" | "vector<TString>", _) => (Some(1), true, Some(NumberType::U8)),
            (_, Some(inner)) => (Some(2), false, Some(inner.number)),
            _ => {
                let depth = usize::from(branch.values_per_entry() != Some(1));
                (branch.number_type().map(|_| depth), false, None)
            }
        };
        // The sub-branch `hits/hits.x[3]` already repeats its parent, and is known as `hits.x`.
        let path = branch.name();
        let last = path.rsplit('/').next().filter(|last| last.contains('.'));
        let name = last.unwrap_or(path);
        let array = name.split_once('[').filter(|_| depth == Some(1));
        let name = array.map_or(name, |(stem, _)| stem);
        Self {
            name: name.to_owned(),
            type_name: branch.type_name().to_owned(),
            depth,
            is_text,
            chunks: branch.baskets().collect(),
            storage: match nested {
                Some(number) => Storage::Nested(branch, number),
                None => Storage::Numbers(branch),
            },
        }
    }
}

pub(crate) fn fields_of_tree(tree: Tree) -> Vec<Field> {
    tree.branches.into_iter().map(Field::of_branch).collect()
}
