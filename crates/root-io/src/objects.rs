//! Pointers between the objects of one record.
//!
//! An object, and a class name, is written where it is first used; later uses give its position.
//! Following those positions, rather than keeping a table, lets any block be skipped unread.

use std::ffi::CStr;

use crate::cursor::{BYTE_COUNT_FLAG, Cursor};
use crate::error::Result;
use crate::key::Key;

pub(crate) const NEW_CLASS: u32 = u32::MAX;
const CLASS_FLAG: u32 = 0x8000_0000;
/// Added to positions so that none looks like a null pointer.
pub(crate) const TAG_OFFSET: usize = 2;
const MAX_CLASS_NAME_BYTES: usize = 4096;

/// The uncompressed object of a key.
pub(crate) struct Record<'a> {
    bytes: &'a [u8],
    /// Positions in pointers count the key too.
    header_size: usize,
}

pub(crate) struct Object<'a> {
    pub class: &'a str,
    pub body: Cursor<'a>,
}

impl<'a> Record<'a> {
    pub(crate) fn new(bytes: &'a [u8], key: &Key) -> Self {
        Self {
            bytes,
            header_size: key.header_size,
        }
    }

    /// Reads a pointer, and returns the object that it holds or refers to.
    pub(crate) fn pointer(&self, cursor: &mut Cursor<'a>) -> Result<Option<Object<'a>>> {
        let word = cursor.clone().number::<u32>()?;
        if word & BYTE_COUNT_FLAG != 0 {
            return self.object(cursor).map(Some);
        }
        let object = (word != 0)
            .then(|| self.object(&mut self.follow(word, cursor)?))
            .transpose();
        cursor.bytes(4)?;
        object
    }

    /// Reads a `TObjArray`; empty slots are `None`.
    pub(crate) fn array(&self, cursor: &mut Cursor<'a>) -> Result<Vec<Option<Object<'a>>>> {
        let (count, mut items) = collection(cursor)?;
        items.bytes(4)?; // lower bound
        (0..count).map(|_| self.pointer(&mut items)).collect()
    }

    /// Reads a `TList`.
    pub(crate) fn list(&self, cursor: &mut Cursor<'a>) -> Result<Vec<Object<'a>>> {
        let (count, mut items) = collection(cursor)?;
        let mut objects = Vec::new();
        for _ in 0..count {
            objects.extend(self.pointer(&mut items)?);
            items.string()?; // drawing option
        }
        Ok(objects)
    }

    fn object(&self, cursor: &mut Cursor<'a>) -> Result<Object<'a>> {
        let mut body = cursor.counted()?;
        let class = match body.number::<u32>()? {
            NEW_CLASS => class_name(&mut body)?,
            tag => {
                let mut first_use = self.follow(tag ^ CLASS_FLAG, &body)?;
                if first_use.number::<u32>()? != NEW_CLASS {
                    return Err(body.damaged(format!("the tag {tag:#010x} refers to no class")));
                }
                class_name(&mut first_use)?
            }
        };
        Ok(Object { class, body })
    }

    fn follow(&self, tag: u32, from: &Cursor<'a>) -> Result<Cursor<'a>> {
        (tag as usize)
            .checked_sub(self.header_size + TAG_OFFSET)
            .and_then(|start| Some(Cursor::at(self.bytes.get(start..)?, start as u64)))
            .ok_or_else(|| from.damaged(format!("a reference to byte {tag} leaves the record")))
    }
}

/// The number of items in a collection, and a cursor after that number.
fn collection<'a>(cursor: &mut Cursor<'a>) -> Result<(usize, Cursor<'a>)> {
    let mut members = cursor.block()?;
    members.tobject()?;
    members.string()?;
    Ok((members.count()?, members))
}

fn class_name<'a>(cursor: &mut Cursor<'a>) -> Result<&'a str> {
    let ahead = cursor
        .clone()
        .bytes(cursor.remaining().min(MAX_CLASS_NAME_BYTES))?;
    let name = CStr::from_bytes_until_nul(ahead)
        .ok()
        .and_then(|name| name.to_str().ok());
    let name = name.ok_or_else(|| cursor.damaged("expected a class name"))?;
    cursor.bytes(name.len() + 1)?;
    Ok(name)
}
