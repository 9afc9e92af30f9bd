//! Reads a TTree or an RNTuple.

use std::io;
use std::ops::Range;
use std::path::{Path, PathBuf};

use root_io::{Array, File, Numbers};

use crate::error::excerpt;
use crate::file::{open_seekable, split_tree};
use crate::typed::{Chunk, Field, Store};
use crate::{Error, Position, Result, Values};

/// How many trees an error lists.
const LISTED_TREES: usize = 10;

struct Root {
    file: PathBuf,
    fields: Vec<root_io::Field>,
}

fn unreadable(file: &Path, cause: root_io::Error) -> Error {
    Error::read(file, io::Error::new(io::ErrorKind::InvalidData, cause))
}

pub(crate) fn open(path: &Path) -> Result<Box<dyn Store>> {
    let (path, tree) = split_tree(path);
    let file = File::new(open_seekable(path)?).map_err(|cause| unreadable(path, cause))?;
    let tree = tree.map_or_else(|| only_tree(&file, path), Ok)?;
    Ok(Box::new(Root {
        file: path.to_owned(),
        fields: file.fields(tree).map_err(|cause| unreadable(path, cause))?,
    }))
}

fn only_tree<'a>(file: &'a File, path: &Path) -> Result<&'a str> {
    let trees = file
        .keys()
        .iter()
        .filter(|key| key.is_tree() || key.is_rntuple());
    let mut names: Vec<_> = trees.map(root_io::Key::name).collect();
    names.sort_unstable();
    names.dedup();
    let problem = match names[..] {
        [name] => return Ok(name),
        [] => "it holds no TTree and no RNTuple".to_owned(),
        [first, ..] => {
            let listed = names
                .iter()
                .take(LISTED_TREES)
                .map(|name| excerpt(name.as_bytes()));
            format!(
                "it holds {} trees: {}\n  help: name one, as in {}:{first}",
                names.len(),
                listed.collect::<Vec<_>>().join(", "),
                path.display()
            )
        }
    };
    Err(Error::content(path, Position::File, problem))
}

impl Store for Root {
    fn fields(&self) -> Vec<Field> {
        let describe = |field: &root_io::Field| Field {
            name: field.name.clone(),
            depth: field.depth.ok_or_else(|| field.type_name.clone()),
        };
        self.fields.iter().map(describe).collect()
    }

    fn chunks(&self, field: usize) -> &[Range<u64>] {
        &self.fields[field].chunks
    }

    fn open(&self, field: usize, chunk: usize) -> Result<Box<dyn Chunk>> {
        let field = &self.fields[field];
        let array = field
            .read(chunk)
            .map_err(|cause| unreadable(&self.file, cause))?;
        Ok(Box::new(values(array, field.is_text)))
    }
}

impl Chunk for Values {
    fn read(&mut self, entries: Range<usize>) -> Result<Values> {
        if entries.len() == self.len() {
            let blank = self.blank();
            return Ok(std::mem::replace(self, blank));
        }
        Ok(self.slice(entries))
    }
}

fn values(
    Array {
        mut bounds,
        numbers,
        ..
    }: Array,
    is_text: bool,
) -> Values {
    let items = match numbers {
        Numbers::U8(bytes) if is_text => {
            let text =
                |ends: &[usize]| String::from_utf8_lossy(&bytes[ends[0]..ends[1]]).into_owned();
            bounds
                .pop()
                .unwrap_or_default()
                .windows(2)
                .map(text)
                .collect()
        }
        Numbers::Bool(values) => values.into(),
        Numbers::I8(values) => values.into_iter().map(i32::from).collect(),
        Numbers::U8(values) => values.into(),
        Numbers::I16(values) => values.into_iter().map(i32::from).collect(),
        Numbers::U16(values) => values.into(),
        Numbers::I32(values) => values.into(),
        Numbers::U32(values) => values.into(),
        Numbers::I64(values) => values.into(),
        Numbers::U64(values) => values.into(),
        Numbers::F32(values) => values.into(),
        Numbers::F64(values) => values.into(),
    };
    bounds.into_iter().rfold(items, Values::nest)
}
