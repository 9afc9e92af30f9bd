//! Decodes the pages of a column.

use super::envelope::Reader;
use crate::compression::{check_ratio, unpack};
use crate::cursor::Cursor;
use crate::error::{Error, Result};
use crate::number::{NumberType, Numbers};
use crate::source::Source;

#[derive(Debug)]
pub(super) struct Page {
    position: u64,
    stored_size: usize,
    n_values: usize,
    has_checksum: bool,
}

#[derive(Clone, Copy, PartialEq)]
pub(super) enum Coding {
    Plain,
    Bits,
    /// All the first bytes, then all the second, and so on.
    Split,
    /// Split, with the sign in the lowest bit.
    Zigzag,
    /// Split, and each value counts from the one before.
    Delta,
}

/// What a column's type code stands for, unless it is a variant's switch or a shortened float.
pub(super) fn column_type(code: u16) -> Option<(NumberType, Coding)> {
    use Coding::*;
    use NumberType::*;
    Some(match code {
        0x00 => (Bool, Bits),
        0x01 | 0x02 | 0x04 => (U8, Plain),
        0x03 => (I8, Plain),
        0x05 => (I16, Plain),
        0x06 => (U16, Plain),
        0x07 => (I32, Plain),
        0x08 | 0x0e => (U32, Plain),
        0x09 => (I64, Plain),
        0x0a | 0x0f => (U64, Plain),
        0x0c => (F32, Plain),
        0x0d => (F64, Plain),
        0x11 => (I16, Zigzag),
        0x12 => (U16, Split),
        0x13 => (I32, Zigzag),
        0x14 => (U32, Split),
        0x15 => (I64, Zigzag),
        0x16 => (U64, Split),
        0x18 => (F32, Split),
        0x19 => (F64, Split),
        0x1a => (U32, Delta),
        0x1b => (U64, Delta),
        _ => return None,
    })
}

/// Whether such a column holds where lists end.
pub(super) fn is_index(code: u16) -> bool {
    matches!(code, 0x0e | 0x0f | 0x1a | 0x1b)
}

impl Page {
    pub fn parse(reader: &mut Reader<'_>) -> Result<Self> {
        let count = reader.u32()?.cast_signed();
        let (position, stored_size) = reader.locator()?;
        Ok(Self {
            position,
            stored_size: stored_size as usize,
            n_values: count.unsigned_abs() as usize,
            has_checksum: count < 0,
        })
    }

    fn read(&self, source: &Source, size: usize) -> Result<Vec<u8>> {
        let bytes = source.read(
            self.position,
            self.stored_size + if self.has_checksum { 8 } else { 0 },
        )?;
        let (stored, checksum) = bytes.split_at(self.stored_size);
        if self.has_checksum && checksum != twox_hash::XxHash3_64::oneshot(stored).to_le_bytes() {
            return Err(Error::damaged(
                self.position,
                "the page has a wrong checksum",
            ));
        }
        unpack(Cursor::at(stored, self.position), size)
    }
}

pub(super) fn read(source: &Source, code: u16, pages: &[Page]) -> Result<Numbers> {
    let (number, coding) = column_type(code).expect("readable fields have known columns");
    // Equal pages may share their bytes, so each page's own limit is not enough.
    let size = pages
        .iter()
        .map(|page| page.n_values * number.size())
        .fold(0, usize::saturating_add);
    check_ratio(source.size() as usize, size)?;
    let mut big_endian = Vec::new();
    for page in pages {
        let count = page.n_values;
        if coding == Coding::Bits {
            let bits = page.read(source, count.div_ceil(8))?;
            big_endian.extend((0..count).map(|at| bits[at / 8] >> (at % 8) & 1));
            continue;
        }
        let bytes = page.read(source, count * number.size())?;
        let decode = match number.size() {
            1 => decode::<1>,
            2 => decode::<2>,
            4 => decode::<4>,
            _ => decode::<8>,
        };
        decode(&bytes, coding, &mut big_endian);
    }
    Ok(number.big_endian(&big_endian))
}

fn decode<const SIZE: usize>(bytes: &[u8], coding: Coding, out: &mut Vec<u8>) {
    let (start, count) = (out.len(), bytes.len() / SIZE);
    out.resize(start + bytes.len(), 0);
    let values = out[start..].as_chunks_mut::<SIZE>().0;
    if coding == Coding::Plain {
        for (value, stored) in values.iter_mut().zip(bytes.as_chunks::<SIZE>().0) {
            *value = std::array::from_fn(|byte| stored[SIZE - 1 - byte]);
        }
        return;
    }
    let planes: [&[u8]; SIZE] = std::array::from_fn(|byte| &bytes[byte * count..][..count]);
    let mut last = 0u64;
    for (at, value) in values.iter_mut().enumerate() {
        let word = planes
            .iter()
            .rfold(0, |word, plane| word << 8 | u64::from(plane[at]));
        last = match coding {
            Coding::Zigzag => word >> 1 ^ (word & 1).wrapping_neg(),
            Coding::Delta => last.wrapping_add(word),
            _ => word,
        };
        value.copy_from_slice(&last.to_be_bytes()[8 - SIZE..]);
    }
}
