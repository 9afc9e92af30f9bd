//! The header that every record of a file starts with.

use crate::compression::unpack;
use crate::cursor::Cursor;
use crate::error::{Error, Result};
use crate::source::Source;

/// Keys and directories add this to their version when their positions take 64 bits.
pub(crate) const WIDE_VERSION: u16 = 1000;
/// Bounds the nesting of directories and branches, and the memory their names take.
pub(crate) const MAX_PATH_BYTES: usize = 4096;

/// A stored object's entry in its directory.
#[derive(Clone, Debug)]
pub struct Key {
    pub(crate) name: String,
    class: String,
    cycle: u16,
    pub(crate) position: u64,
    pub(crate) header_size: usize,
    stored_size: usize,
    object_size: usize,
}

impl Key {
    /// The object's name after those of its directories, as in `calibration/pedestals`.
    pub fn name(&self) -> &str {
        &self.name
    }

    /// The object's C++ class, such as `TTree` or `TSpline3`.
    pub fn class(&self) -> &str {
        &self.class
    }

    /// Tells objects of the same name apart: the one written last has the highest cycle.
    pub fn cycle(&self) -> u16 {
        self.cycle
    }

    /// Whether the object is a tree that [`File::tree`](crate::File::tree) reads.
    pub fn is_tree(&self) -> bool {
        matches!(self.class(), "TTree" | "TNtuple" | "TNtupleD")
    }

    /// Whether the object is an RNTuple, which [`File::fields`](crate::File::fields) reads.
    pub fn is_rntuple(&self) -> bool {
        self.class().ends_with("::RNTuple")
    }

    pub(crate) fn parse(cursor: &mut Cursor<'_>) -> Result<Self> {
        let stored_size = cursor.count()?;
        let wide = cursor.number::<u16>()? > WIDE_VERSION;
        let object_size = cursor.count()?;
        cursor.bytes(4)?; // date
        let header_size = cursor.number::<u16>()?.into();
        let cycle = cursor.number::<i16>()?.unsigned_abs(); // negative if marked "keep"
        let position = cursor.file_position(wide)?;
        cursor.bytes(if wide { 8 } else { 4 })?; // its directory
        let class = cursor.string()?.into_owned();
        let name = cursor.string()?.into_owned();
        cursor.string()?; // title
        Ok(Self {
            name,
            class,
            cycle,
            position,
            header_size,
            stored_size,
            object_size,
        })
    }

    /// Reads this key's object from the file, uncompressed.
    pub(crate) fn read(&self, source: &Source) -> Result<Vec<u8>> {
        let record = source.read(self.position, self.stored_size)?;
        Self::heading(&record, self.position)?.0.unpack(&record)
    }

    /// Parses the key that heads `record`, read from `position`; the cursor is left after it.
    pub(crate) fn heading(record: &[u8], position: u64) -> Result<(Self, Cursor<'_>)> {
        let mut cursor = Cursor::at(record, position);
        let key = Self::parse(&mut cursor)?;
        if (key.position, key.stored_size) != (position, record.len()) {
            let (size, found_size, found) = (record.len(), key.stored_size, key.position);
            let cause = format!(
                "expected a record of {size} bytes, but its key says {found_size} bytes at byte {found}"
            );
            return Err(Error::damaged(position, cause));
        }
        Ok((key, cursor))
    }

    /// The uncompressed object in `record`, which starts with this key.
    pub(crate) fn unpack(&self, record: &[u8]) -> Result<Vec<u8>> {
        let mut cursor = Cursor::at(record, self.position);
        cursor.bytes(self.header_size)?;
        unpack(cursor, self.object_size)
    }
}

/// The path of `name` inside the directory or branch `parent`, which is empty at the top.
pub(crate) fn join_path(parent: &str, name: &str) -> Result<String> {
    if parent.len() + name.len() >= MAX_PATH_BYTES {
        return Err(name_too_long());
    }
    Ok(if parent.is_empty() {
        name.to_owned()
    } else {
        format!("{parent}/{name}")
    })
}

pub(crate) fn name_too_long() -> Error {
    Error::unsupported(
        format!("a name longer than {MAX_PATH_BYTES} bytes"),
        "shorten it, or nest less deeply",
    )
}
