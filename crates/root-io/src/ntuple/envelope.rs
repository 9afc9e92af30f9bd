//! The little-endian envelopes and frames that describe an RNTuple.

use crate::compression::unpack;
use crate::cursor::Cursor;
use crate::error::{Error, REWRITE, Result};
use crate::source::Source;

#[derive(Clone, Copy, Debug)]
pub(super) enum Section {
    Header = 1,
    Footer = 2,
    PageList = 3,
}

/// Where an envelope lies.
pub(super) struct Link {
    pub position: u64,
    pub stored_size: u64,
    pub size: u64,
}

impl Link {
    /// Reads and checks the envelope, and hands `parse` its content.
    pub fn parse<T>(
        &self,
        source: &Source,
        section: Section,
        parse: impl FnOnce(Reader<'_>) -> Result<T>,
    ) -> Result<T> {
        let read = || {
            let stored = source.read(self.position, self.stored_size as usize)?;
            let bytes = unpack(Cursor::at(&stored, self.position), self.size as usize)?;
            let content = bytes.split_last_chunk().filter(|(content, checksum)| {
                twox_hash::XxHash3_64::oneshot(content) == u64::from_le_bytes(**checksum)
            });
            let (content, _) = content.ok_or_else(|| Error::damaged(0, "wrong checksum"))?;
            let mut reader = Reader(Cursor::new(content));
            if reader.u64()? != self.size << 16 | section as u64 {
                return Err(Error::damaged(0, "it is another envelope"));
            }
            parse(reader)
        };
        let name = match section {
            Section::Header => "header",
            Section::Footer => "footer",
            Section::PageList => "page list",
        };
        read().map_err(|error| error.within(format_args!("{name} at byte {}", self.position)))
    }
}

pub(super) struct Reader<'a>(Cursor<'a>);

impl<'a> Reader<'a> {
    pub fn damaged(&self, cause: impl Into<String>) -> Error {
        self.0.damaged(cause)
    }

    pub fn skip(&mut self, count: usize) -> Result<()> {
        self.0.bytes(count).map(drop)
    }

    pub fn u16(&mut self) -> Result<u16> {
        self.0.number().map(u16::swap_bytes)
    }

    pub fn u32(&mut self) -> Result<u32> {
        self.0.number().map(u32::swap_bytes)
    }

    pub fn u64(&mut self) -> Result<u64> {
        self.0.number().map(u64::swap_bytes)
    }

    pub fn string(&mut self) -> Result<String> {
        let length = self.u32()? as usize;
        Ok(String::from_utf8_lossy(self.0.bytes(length)?).into_owned())
    }

    /// Each flag marks a change that an earlier reader would get wrong.
    pub fn features(&mut self) -> Result<()> {
        match self.u64()? {
            0 => Ok(()),
            flags => Err(Error::unsupported(
                format!("an RNTuple with the feature flags {flags:#x}"),
                "save the data as a TTree",
            )),
        }
    }

    /// A frame's size counts itself, and is negative for a list.
    fn frame(&mut self, is_list: bool) -> Result<Self> {
        let size = self.u64()?.cast_signed();
        let length = size
            .unsigned_abs()
            .checked_sub(8)
            .filter(|_| is_list == (size < 0));
        let length =
            length.ok_or_else(|| self.damaged(format!("{size} is not the size of this frame")))?;
        let position = self.0.position();
        Ok(Self(Cursor::at(self.0.bytes(length as usize)?, position)))
    }

    /// Steps over a record, and returns its content.
    pub fn record(&mut self) -> Result<Self> {
        self.frame(false)
    }

    /// Steps over a list, and returns the number of its items, and the items.
    pub fn list(&mut self) -> Result<(u32, Self)> {
        let mut items = self.frame(true)?;
        Ok((items.u32()?, items))
    }

    pub fn records<T>(&mut self, mut parse: impl FnMut(Self) -> Result<T>) -> Result<Vec<T>> {
        let (count, mut items) = self.list()?;
        (0..count).map(|_| parse(items.record()?)).collect()
    }

    /// The position and the size of some stored bytes.
    pub fn locator(&mut self) -> Result<(u64, u64)> {
        let size = self.u32()?;
        if size.cast_signed() < 0 {
            return Err(Error::unsupported(
                "a page of 2 GiB, or one outside the file,",
                REWRITE,
            ));
        }
        Ok((self.u64()?, size.into()))
    }

    pub fn link(&mut self) -> Result<Link> {
        let size = self.u64()?;
        let (position, stored_size) = self.locator()?;
        Ok(Link {
            position,
            stored_size,
            size,
        })
    }
}
