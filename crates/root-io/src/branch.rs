//! Reading a branch's entries, a basket at a time.

use std::ops::{Bound, Range, RangeBounds};
use std::sync::Arc;

use crate::basket::Basket;
use crate::cursor::Cursor;
use crate::error::{Error, REWRITE, Result};
use crate::key::join_path;
use crate::layout::{Layout, Shape};
use crate::number::{Number, NumberType};
use crate::source::Source;

/// The values of consecutive entries, end to end.
#[derive(Clone, Debug, PartialEq)]
#[non_exhaustive]
pub struct Column<T> {
    /// Every value, in entry order.
    pub values: Vec<T>,
    /// Entry `i` of the range read is `values[offsets[i]..offsets[i + 1]]`. Starts with 0.
    pub offsets: Vec<usize>,
}

impl<T> Column<T> {
    /// The values of each entry in turn.
    pub fn iter(&self) -> impl ExactSizeIterator<Item = &[T]> {
        self.offsets
            .windows(2)
            .map(|bounds| &self.values[bounds[0]..bounds[1]])
    }
}

/// One column of a tree. Threads may read it at the same time.
#[derive(Debug)]
pub struct Branch {
    pub(crate) source: Arc<Source>,
    pub(crate) tree: Arc<str>,
    pub(crate) name: String,
    pub(crate) type_name: String,
    pub(crate) layout: Option<Layout>,
    pub(crate) entries: u64,
    /// Whether its baskets keep entry offsets.
    pub(crate) ragged: bool,
    /// Non-empty ranges that cover `0..entries` in order. The leaves of a list share them.
    pub(crate) baskets: Arc<[(Range<u64>, Location)]>,
}

/// Where a range of entries is stored.
#[derive(Debug)]
pub(crate) enum Location {
    Record {
        position: u64,
        size: usize,
    },
    /// Copied from the tree's record, and parsed when read so that a bad one spares other branches.
    Embedded {
        position: u64,
        bytes: Vec<u8>,
    },
    SubBranches,
    OtherFile,
    Lost,
}

impl Branch {
    /// The branch's name after those of its parents, as in `SplineObject/coeff_x`.
    pub fn name(&self) -> &str {
        &self.name
    }

    /// For people: `f32`, `f32[7]`, `f32[]` when the length varies, or else the C++ class.
    pub fn type_name(&self) -> &str {
        &self.type_name
    }

    /// The stored type, if [`values`](Self::values) can read the branch.
    pub fn number_type(&self) -> Option<NumberType> {
        self.layout.map(|layout| layout.number)
    }

    /// 1 for a scalar, the length for a fixed array; `None` if it varies or the branch is not numeric.
    pub fn values_per_entry(&self) -> Option<usize> {
        self.layout?.length()
    }

    /// The number of entries, as the file states it.
    pub fn entries(&self) -> u64 {
        self.entries
    }

    /// The entries of each basket. Reading these ranges in turn unpacks every basket once.
    pub fn baskets(&self) -> impl ExactSizeIterator<Item = Range<u64>> {
        self.baskets.iter().map(|(entries, _)| entries.clone())
    }

    /// The numbers in a range of entries (`..` for all), converted to `T`.
    ///
    /// A floating-point `T` takes the nearest value; an integer or `bool` must hold the value exactly.
    ///
    /// # Errors
    /// Those of [`bytes`](Self::bytes); [`Error::Mismatch`] if the branch is not numeric or a value does not fit `T`.
    pub fn values<T: Number>(&self, entries: impl RangeBounds<u64>) -> Result<Column<T>> {
        let Some(layout) = self.layout else {
            let cause = format!(
                "it holds {}, which cannot be read as numbers",
                self.type_name
            );
            return Err(self.locate(Error::mismatch(cause)));
        };
        let size = layout.number.size();
        self.gather(entries, |basket, first, wanted, column| {
            if let (Shape::Fixed(length), Some(entry_size)) = (layout.shape, basket.even_size())
                && length.checked_mul(size) == Some(entry_size)
            {
                let (before, count) = (column.values.len(), wanted.len());
                if layout
                    .number
                    .append(basket.bytes(wanted.clone()), &mut column.values)
                    .is_ok()
                {
                    column
                        .offsets
                        .extend((1..count + 1).map(|entry| before + entry * length));
                    return Ok(());
                }
                // The loop below finds the entry at fault.
                column.values.truncate(before);
            }
            for entry in wanted {
                layout
                    .values(basket.bytes(entry..entry + 1))
                    .and_then(|bytes| layout.number.append(bytes, &mut column.values))
                    .map_err(|error| {
                        error.within(format_args!("entry {}", first + entry as u64))
                    })?;
                column.offsets.push(column.values.len());
            }
            Ok(())
        })
    }

    /// The serialised bytes of a range of entries (`..` for all), to be decoded with a [`Cursor`].
    ///
    /// A leaf of a list gives the bytes of the whole list.
    ///
    /// # Errors
    /// [`Error::Mismatch`] if the range passes the last entry or the data is in sub-branches;
    /// [`Error::Io`], [`Error::Damaged`] or [`Error::Unsupported`] for a basket that cannot be read.
    pub fn bytes(&self, entries: impl RangeBounds<u64>) -> Result<Column<u8>> {
        self.gather(entries, |basket, _, wanted, column| {
            let mut end = column.values.len();
            column
                .values
                .extend_from_slice(basket.bytes(wanted.clone()));
            column.offsets.extend(wanted.map(|entry| {
                end += basket.bytes(entry..entry + 1).len();
                end
            }));
            Ok(())
        })
    }

    /// Hands `append` each basket that overlaps `entries`, its first entry, and the overlap counted from there.
    fn gather<T>(
        &self,
        entries: impl RangeBounds<u64>,
        mut append: impl FnMut(&Basket, u64, Range<usize>, &mut Column<T>) -> Result<()>,
    ) -> Result<Column<T>> {
        let Range { start, end } = self.resolve(entries)?;
        let mut column = Column {
            values: Vec::new(),
            offsets: vec![0],
        };
        let skipped = self.baskets.partition_point(|(held, _)| held.end <= start);
        for (held, location) in self.baskets[skipped..]
            .iter()
            .take_while(|(held, _)| held.start.max(start) < end)
        {
            let basket = self
                .load(held, location)
                .map_err(|error| self.locate(error))?;
            let wanted = (start.max(held.start) - held.start) as usize
                ..(end.min(held.end) - held.start) as usize;
            append(&basket, held.start, wanted, &mut column).map_err(|error| self.locate(error))?;
        }
        Ok(column)
    }

    fn resolve(&self, entries: impl RangeBounds<u64>) -> Result<Range<u64>> {
        let start = match entries.start_bound() {
            Bound::Included(&start) => start,
            Bound::Excluded(&before) => before.saturating_add(1),
            Bound::Unbounded => 0,
        };
        let end = match entries.end_bound() {
            Bound::Included(&last) => last.saturating_add(1),
            Bound::Excluded(&end) => end,
            Bound::Unbounded => self.entries,
        };
        if start > end || end > self.entries {
            let cause = format!(
                "entries {start}..{end} were asked for, but it has 0..{}",
                self.entries
            );
            return Err(self.locate(Error::mismatch(cause)));
        }
        Ok(start..end)
    }

    fn load(&self, held: &Range<u64>, location: &Location) -> Result<Basket> {
        let (basket, position) = match location {
            &Location::Record { position, size } => (
                Basket::read(&self.source, position, size, self.ragged)?,
                position,
            ),
            Location::Embedded { position, bytes } => {
                let basket = Basket::embedded(Cursor::at(bytes, *position));
                (
                    basket.map_err(|error| error.within("the tree's record"))?,
                    *position,
                )
            }
            Location::SubBranches => {
                return Err(Error::mismatch(
                    "it is split: its data is in its sub-branches",
                ));
            }
            Location::OtherFile => {
                return Err(Error::unsupported(
                    "a branch whose baskets are in another file",
                    REWRITE,
                ));
            }
            Location::Lost => {
                return Err(Error::mismatch(format!(
                    "entries {held:?} were never written to the file"
                )));
            }
        };
        if basket.entries() as u64 != held.end - held.start {
            let cause = format!(
                "the basket for entries {held:?} holds {} entries",
                basket.entries()
            );
            return Err(Error::damaged(position, cause));
        }
        Ok(basket)
    }

    /// The sub-branch that stands for one leaf of this branch's list.
    pub(crate) fn field(&self, leaf: &str, layout: Layout) -> Result<Self> {
        Ok(Self {
            source: self.source.clone(),
            tree: self.tree.clone(),
            name: join_path(&self.name, leaf)?,
            type_name: layout.type_name(),
            layout: Some(layout),
            baskets: self.baskets.clone(),
            ..*self
        })
    }

    pub(crate) fn locate(&self, error: Error) -> Error {
        self.source
            .locate(error.within(format_args!("tree {:?}, branch {:?}", self.tree, self.name)))
    }
}
