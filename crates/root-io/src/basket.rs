//! A basket: the bytes of consecutive entries of one branch.

use std::ops::Range;

use crate::cursor::Cursor;
use crate::error::{Error, REWRITE, Result};
use crate::key::Key;
use crate::source::Source;

// The flag of an embedded basket says what precedes its data.
const WITH_OFFSETS: u8 = 11;
const DATA_ONLY: u8 = 12;
const WITH_DISPLACEMENTS: u8 = 51;
/// This flag and higher ones leave the entry offsets for the reader to derive.
const DERIVED_OFFSETS: u8 = 80;

#[derive(Clone, Debug)]
pub(crate) struct Basket {
    data: Vec<u8>,
    entries: usize,
    bounds: Bounds,
}

#[derive(Clone, Debug)]
enum Bounds {
    /// Every entry has this many bytes.
    Even(usize),
    /// Where each entry starts, then where the last one ends.
    Listed(Vec<usize>),
}

/// The fields between a basket's key and its data.
struct Header {
    position: u64,
    key_size: usize,
    entries: usize,
    data_size: usize,
    /// Set by `TIOFeatures`; changes how entry offsets are stored.
    has_features: bool,
    flag: u8,
}

impl Header {
    fn parse(key: &Key, cursor: &mut Cursor<'_>) -> Result<Self> {
        let position = cursor.position();
        cursor.bytes(2 + 4)?; // version, size of the writer's buffer
        let has_features = cursor.number::<i32>()? < 0;
        cursor.bytes(has_features.into())?;
        let entries = cursor.count()?;
        let data_size = cursor.count()?.checked_sub(key.header_size);
        let data_size =
            data_size.ok_or_else(|| cursor.damaged("the basket ends inside its own key"))?;
        Ok(Self {
            position,
            key_size: key.header_size,
            entries,
            data_size,
            has_features,
            flag: cursor.number()?,
        })
    }

    /// Reads the table of entry offsets, which count from the start of the key.
    fn listed_bounds(&self, table: &mut Cursor<'_>) -> Result<Bounds> {
        let position = table.position();
        let count = table.count()?;
        let offsets = table.numbers::<u32>(count)?;
        // An offset inside the key wraps round, and so fails the check of the order.
        let starts = offsets
            .iter()
            .take(self.entries)
            .map(|&offset| (offset as usize).wrapping_sub(self.key_size));
        let bounds: Vec<_> = starts.chain([self.data_size]).collect();
        if count < self.entries || bounds[0] != 0 || !bounds.is_sorted() {
            return Err(self.undivided(position, "the basket's offsets do not divide"));
        }
        Ok(Bounds::Listed(bounds))
    }

    fn even_bounds(&self) -> Result<Bounds> {
        match self.data_size.checked_div(self.entries) {
            Some(size) if size > 0 && size * self.entries == self.data_size => {
                Ok(Bounds::Even(size))
            }
            _ => Err(self.undivided(self.position, "the basket has no offsets to divide")),
        }
    }

    fn undivided(&self, position: u64, fault: &str) -> Error {
        Error::damaged(
            position,
            format!(
                "{fault} {} bytes into {} entries",
                self.data_size, self.entries
            ),
        )
    }
}

fn derived_offsets() -> Error {
    Error::unsupported(
        "a basket written with the experimental feature kGenerateOffsetMap",
        REWRITE,
    )
}

impl Basket {
    /// Reads a basket that is a record of its own. `ragged` says that its branch keeps entry offsets.
    pub(crate) fn read(source: &Source, position: u64, size: usize, ragged: bool) -> Result<Self> {
        let record = source.read(position, size)?;
        let (key, mut cursor) = Key::heading(&record, position)?;
        let header = Header::parse(&key, &mut cursor)?;
        if ragged && header.has_features {
            return Err(derived_offsets());
        }
        let mut data = key.unpack(&record)?;
        let bounds = if data.len() == header.data_size {
            header.even_bounds()?
        } else {
            let mut table = Cursor::new(&data);
            let bounds = table
                .bytes(header.data_size)
                .and_then(|_| header.listed_bounds(&mut table));
            bounds.map_err(|error| error.within(format_args!("basket at byte {position}")))?
        };
        data.truncate(header.data_size);
        Ok(Self {
            data,
            entries: header.entries,
            bounds,
        })
    }

    /// Reads a basket that was still being filled, and so was saved inside its tree's record.
    pub(crate) fn embedded(mut cursor: Cursor<'_>) -> Result<Self> {
        let key = Key::parse(&mut cursor)?;
        let header = Header::parse(&key, &mut cursor)?;
        let bounds = match header.flag {
            WITH_OFFSETS => header.listed_bounds(&mut cursor)?,
            DATA_ONLY => header.even_bounds()?,
            WITH_DISPLACEMENTS => {
                let bounds = header.listed_bounds(&mut cursor)?;
                let displacements = cursor.count()?;
                cursor.bytes(displacements.saturating_mul(4))?;
                bounds
            }
            DERIVED_OFFSETS.. => return Err(derived_offsets()),
            flag => {
                return Err(cursor.damaged(format!("{flag} is not the flag of a basket with data")));
            }
        };
        cursor.bytes(header.key_size)?; // room for the key
        Ok(Self {
            data: cursor.bytes(header.data_size)?.to_vec(),
            entries: header.entries,
            bounds,
        })
    }

    pub(crate) fn entries(&self) -> usize {
        self.entries
    }

    /// The bytes of a range of entries, counted from the basket's first.
    #[inline]
    pub(crate) fn bytes(&self, entries: Range<usize>) -> &[u8] {
        match &self.bounds {
            Bounds::Even(size) => &self.data[entries.start * size..entries.end * size],
            Bounds::Listed(bounds) => &self.data[bounds[entries.start]..bounds[entries.end]],
        }
    }

    /// The size of every entry, if the basket has no offsets.
    pub(crate) fn even_size(&self) -> Option<usize> {
        match self.bounds {
            Bounds::Even(size) => Some(size),
            Bounds::Listed(_) => None,
        }
    }
}
