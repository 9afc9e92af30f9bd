//! ROOT's big-endian serialisation, and the compressed form of a record.

use std::io;

use crate::cursor::{BYTE_COUNT_FLAG, LONG_STRING};
use crate::number::{Number, encode_all};
use crate::objects::NEW_CLASS;

const ZSTD_LEVEL: i32 = 1;
/// ROOT's code for ZSTD at that level.
pub(super) const COMPRESSION: i32 = 500 + ZSTD_LEVEL;
/// Even a block that grows keeps its size within the 24 bits of its header.
const BLOCK_BYTES: usize = 8 << 20;
/// The status bits of a live object on the heap.
const OBJECT_BITS: u32 = 0x0300_0000;

#[derive(Default)]
pub(super) struct Buffer(pub Vec<u8>);

impl Buffer {
    pub fn number(&mut self, value: impl Number) -> &mut Self {
        self.numbers(&[value])
    }

    pub fn numbers<T: Number>(&mut self, values: &[T]) -> &mut Self {
        encode_all(values, &mut self.0);
        self
    }

    pub fn bytes(&mut self, bytes: &[u8]) -> &mut Self {
        self.0.extend_from_slice(bytes);
        self
    }

    pub fn zeros(&mut self, count: usize) -> &mut Self {
        self.0.resize(self.0.len() + count, 0);
        self
    }

    pub fn string(&mut self, text: &str) -> &mut Self {
        match u8::try_from(text.len()) {
            Ok(length) if length < LONG_STRING => self.number(length),
            _ => self.number(LONG_STRING).number(text.len() as u32),
        }
        .bytes(text.as_bytes())
    }

    fn counted(&mut self, content: impl FnOnce(&mut Self)) -> &mut Self {
        let start = self.0.len();
        content(self.zeros(4));
        let count = (self.0.len() - start - 4) as u32 | BYTE_COUNT_FLAG;
        self.0[start..start + 4].copy_from_slice(&count.to_be_bytes());
        self
    }

    pub fn block(&mut self, version: u16, members: impl FnOnce(&mut Self)) -> &mut Self {
        self.counted(|buffer| members(buffer.number(version)))
    }

    /// A pointer that holds its object.
    pub fn object(&mut self, class: &str, object: impl FnOnce(&mut Self)) -> &mut Self {
        self.counted(|buffer| object(buffer.number(NEW_CLASS).bytes(class.as_bytes()).zeros(1)))
    }

    pub fn tobject(&mut self) -> &mut Self {
        self.number(1u16).number(0u32).number(OBJECT_BITS)
    }

    pub fn tnamed(&mut self, name: &str, title: &str) -> &mut Self {
        self.block(1, |named| {
            named.tobject().string(name).string(title);
        })
    }

    /// A `TObjArray` of `count` pointers.
    pub fn array(&mut self, count: usize, mut pointer: impl FnMut(&mut Self, usize)) -> &mut Self {
        self.block(3, |array| {
            array.tobject().string("").numbers(&[count as i32, 0]);
            (0..count).for_each(|at| pointer(array, at));
        })
    }

    /// Its bytes as a record stores them: compressed, unless that would not shorten them.
    pub fn pack(self) -> io::Result<Vec<u8>> {
        let mut compressor = zstd::bulk::Compressor::new(ZSTD_LEVEL)?;
        compressor.include_checksum(true)?;
        let mut packed = Vec::new();
        for block in self.0.chunks(BLOCK_BYTES) {
            let frame = compressor.compress(block)?;
            packed.extend(b"ZS\x01");
            packed.extend(&frame.len().to_le_bytes()[..3]);
            packed.extend(&block.len().to_le_bytes()[..3]);
            packed.extend(frame);
        }
        Ok(if packed.len() < self.0.len() {
            packed
        } else {
            self.0
        })
    }
}
