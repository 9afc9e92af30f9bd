//! Bounds-checked reading of ROOT's big-endian serialisation.

use std::borrow::Cow;

use crate::error::{Error, Result};
use crate::number::{Number, decode_all};

/// Marks a 32-bit word as the size of what follows.
pub(crate) const BYTE_COUNT_FLAG: u32 = 0x4000_0000;
/// A `TObject` with this bit is followed by a process identifier.
const IS_REFERENCED: u32 = 1 << 4;
/// A length byte of this value announces a 32-bit length.
pub(crate) const LONG_STRING: u8 = 255;

/// Reads big-endian fields from a slice, front to back.
///
/// Every read returns [`Error::Damaged`], with the position, if the bytes run out.
#[derive(Clone, Debug)]
pub struct Cursor<'a> {
    rest: &'a [u8],
    position: u64,
}

impl<'a> Cursor<'a> {
    /// Starts at the first of `bytes`, which is position 0.
    pub fn new(bytes: &'a [u8]) -> Self {
        Self::at(bytes, 0)
    }

    /// Starts at the first of `bytes`, which errors call `position`.
    pub(crate) fn at(bytes: &'a [u8], position: u64) -> Self {
        Self {
            rest: bytes,
            position,
        }
    }

    /// The position of the next byte. A block's cursor goes on counting from its parent's.
    pub fn position(&self) -> u64 {
        self.position
    }

    /// How many bytes are left.
    pub fn remaining(&self) -> usize {
        self.rest.len()
    }

    /// An [`Error::Damaged`] at the current position, for the caller's own checks.
    pub fn damaged(&self, cause: impl Into<String>) -> Error {
        Error::damaged(self.position, cause)
    }

    /// Takes the next `count` bytes.
    #[inline]
    pub fn bytes(&mut self, count: usize) -> Result<&'a [u8]> {
        let (taken, rest) = self
            .rest
            .split_at_checked(count)
            .ok_or_else(|| self.too_short(count))?;
        self.rest = rest;
        self.position += count as u64;
        Ok(taken)
    }

    #[cold]
    fn too_short(&self, count: usize) -> Error {
        self.damaged(format!(
            "{count} bytes are needed but {} are left",
            self.rest.len()
        ))
    }

    /// Reads one number.
    #[inline]
    pub fn number<T: Number>(&mut self) -> Result<T> {
        self.bytes(size_of::<T>()).map(T::decode)
    }

    /// Reads `count` numbers; allocates only once it is known that they are there.
    pub fn numbers<T: Number>(&mut self, count: usize) -> Result<Vec<T>> {
        Ok(decode_all(self.bytes(count.saturating_mul(size_of::<T>()))?).collect())
    }

    /// Reads an `i32` that counts something, and refuses a negative one.
    #[inline]
    pub fn count(&mut self) -> Result<usize> {
        self.non_negative::<i32, usize>()
    }

    #[inline]
    pub(crate) fn non_negative<S: Number, T: TryFrom<S>>(&mut self) -> Result<T> {
        let position = self.position;
        let value = self.number::<S>()?;
        T::try_from(value).map_err(|_| {
            Error::damaged(position, format!("{value} cannot be a count or a position"))
        })
    }

    /// Reads a position in the file, which takes 64 bits in the `wide` form of a record.
    pub(crate) fn file_position(&mut self, wide: bool) -> Result<u64> {
        if wide {
            self.non_negative::<i64, u64>()
        } else {
            self.number::<u32>().map(u64::from)
        }
    }

    /// Reads a `TString`: a length, then text. Bytes that are not UTF-8 become U+FFFD.
    pub fn string(&mut self) -> Result<Cow<'a, str>> {
        self.string_bytes().map(String::from_utf8_lossy)
    }

    pub(crate) fn string_bytes(&mut self) -> Result<&'a [u8]> {
        let length = match self.number::<u8>()? {
            LONG_STRING => self.count()?,
            short => short.into(),
        };
        self.bytes(length)
    }

    /// Steps over a block (byte count, class version, members) and returns a cursor on its members.
    ///
    /// Members that the caller does not read, such as those a newer class version added, do no harm.
    #[inline]
    pub fn block(&mut self) -> Result<Cursor<'a>> {
        self.versioned_block().map(|(_, members)| members)
    }

    /// As [`block`](Self::block), with the class version.
    #[inline]
    pub fn versioned_block(&mut self) -> Result<(u16, Cursor<'a>)> {
        let mut inside = self.counted()?;
        Ok((inside.number()?, inside))
    }

    /// Steps over a byte count and the bytes it covers, and returns a cursor on those.
    #[inline]
    pub(crate) fn counted(&mut self) -> Result<Cursor<'a>> {
        let start = self.position;
        let word = self.number::<u32>()?;
        if word & BYTE_COUNT_FLAG == 0 {
            return Err(Error::damaged(
                start,
                format!("expected a byte count, found {word:#010x}"),
            ));
        }
        Ok(Self::at(
            self.bytes((word & !BYTE_COUNT_FLAG) as usize)?,
            start + 4,
        ))
    }

    /// Steps over a `TObject` and returns its status bits.
    #[inline]
    pub fn tobject(&mut self) -> Result<u32> {
        self.bytes(2 + 4)?; // version, unique identifier
        let bits = self.number::<u32>()?;
        if bits & IS_REFERENCED != 0 {
            self.bytes(2)?;
        }
        Ok(bits)
    }

    /// Steps over a `TNamed` and returns the name.
    pub(crate) fn tnamed(&mut self) -> Result<Cow<'a, str>> {
        let mut named = self.block()?;
        named.tobject()?;
        named.string()
    }

    /// Reads an array member held by pointer: a presence byte, then `count` numbers if present.
    pub(crate) fn pointed_numbers<T: Number>(&mut self, count: usize) -> Result<Vec<T>> {
        if self.number()? {
            self.numbers(count)
        } else {
            Ok(Vec::new())
        }
    }
}
