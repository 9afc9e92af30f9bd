//! The file header and the directories.

use std::collections::{HashSet, VecDeque};
use std::io::{Read, Seek};
use std::path::Path;
use std::sync::Arc;

use crate::cursor::Cursor;
use crate::description::read_tree;
use crate::error::{Error, Result};
use crate::key::{Key, WIDE_VERSION, join_path};
use crate::ntuple;
use crate::source::Source;
use crate::streamers::Streamers;
use crate::table::{Field, fields_of_tree};
use crate::tree::Tree;

/// The header adds this to ROOT's version when its positions take 64 bits.
pub(crate) const WIDE_FILE_VERSION: u32 = 1_000_000;
/// Covers the fields that are read of either form of the file header, and of a directory.
const HEADER_BYTES: usize = 64;
/// How much of a foreign file an error quotes.
const QUOTED_BYTES: usize = 8;

/// An open ROOT file. Only the lists of keys are held in memory.
#[derive(Debug)]
pub struct File {
    source: Arc<Source>,
    keys: Vec<Key>,
    streamers: Streamers,
}

impl File {
    /// Opens the file at `path`; errors are those of [`new`](Self::new).
    ///
    /// Every error from the file, its trees and their branches starts with the path.
    pub fn open(path: impl AsRef<Path>) -> Result<Self> {
        let path = path.as_ref();
        std::fs::File::open(path)
            .map_err(Error::Io)
            .and_then(|input| Self::from_source(Source::new(input, Some(path))?))
            .map_err(|error| error.within(path.display()))
    }

    /// Reads the header and the directories of `input`, which needs no buffering.
    ///
    /// Errors name the place inside the file, and leave the file's name to the caller.
    ///
    /// # Errors
    /// [`Error::Io`], [`Error::NotRoot`], or [`Error::Damaged`], also for a file cut short or never closed.
    pub fn new(input: impl Read + Seek + Send + 'static) -> Result<Self> {
        Self::from_source(Source::new(input, None)?)
    }

    fn from_source(source: Source) -> Result<Self> {
        let mut start = source.read_up_to(0, HEADER_BYTES)?;
        if !start.starts_with(b"root") {
            start.truncate(QUOTED_BYTES);
            return Err(Error::NotRoot {
                place: String::new(),
                found: start,
            });
        }
        let (top_directory, streamers) =
            parse_header(&start, source.size()).map_err(|error| error.within("header"))?;
        let keys = list_keys(&source, top_directory)?;
        Ok(Self {
            source: Arc::new(source),
            keys,
            streamers,
        })
    }

    /// Every key and cycle, in the order each directory lists them; subdirectories follow their parent's keys.
    pub fn keys(&self) -> &[Key] {
        &self.keys
    }

    /// The highest cycle of `name` (`directory/name` in a subdirectory), or cycle 2 for `name;2`.
    ///
    /// # Errors
    /// [`Error::Missing`], with the nearest names.
    pub fn key(&self, name: &str) -> Result<&Key> {
        self.find(name, "key", |_| true)
    }

    /// The object under one of this file's keys, uncompressed, to be decoded with a [`Cursor`].
    ///
    /// # Errors
    /// [`Error::Io`], [`Error::Damaged`], or [`Error::Unsupported`] for an obsolete codec.
    pub fn read(&self, key: &Key) -> Result<Vec<u8>> {
        key.read(&self.source).map_err(|error| {
            self.source
                .locate(error.within(format_args!("key {:?}", key.name())))
        })
    }

    /// Reads the description of a tree, named as for [`key`](Self::key). Its data stays on disk.
    ///
    /// # Errors
    /// Those of [`key`](Self::key) and [`read`](Self::read); [`Error::Unsupported`] for an RNTuple;
    /// [`Error::Mismatch`] for any other class that is not a tree.
    pub fn tree(&self, name: &str) -> Result<Tree> {
        let key = self.find(name, "tree", |key| key.is_tree() || key.is_rntuple())?;
        if key.is_tree() {
            return read_tree(&self.source, key, &self.streamers)
                .map_err(|error| self.source.locate(error));
        }
        let error = if key.is_rntuple() {
            Error::unsupported(
                "reading an RNTuple as a tree",
                "save the data as a TTree (in uproot, with mktree)",
            )
        } else {
            Error::mismatch(format!("this is a {}, not a TTree", key.class()))
        };
        Err(self
            .source
            .locate(error.within(format_args!("key {name:?}"))))
    }

    /// The columns of a tree or an RNTuple, named as for [`key`](Self::key). Their data stays on disk.
    ///
    /// # Errors
    /// Those of [`key`](Self::key) and [`read`](Self::read); [`Error::Mismatch`] for any other class.
    pub fn fields(&self, name: &str) -> Result<Vec<Field>> {
        let key = self.find(name, "tree", |key| key.is_tree() || key.is_rntuple())?;
        if !key.is_rntuple() {
            return self.tree(name).map(fields_of_tree);
        }
        ntuple::read_fields(&self.source, key).map_err(|error| {
            self.source
                .locate(error.within(format_args!("RNTuple {name:?}")))
        })
    }

    fn find(
        &self,
        wanted: &str,
        kind: &'static str,
        suggest: impl Fn(&Key) -> bool,
    ) -> Result<&Key> {
        let with_cycle = wanted
            .rsplit_once(';')
            .and_then(|(name, cycle)| Some((name, cycle.parse::<u16>().ok()?)));
        let matches =
            |key: &&Key| key.name() == wanted || with_cycle == Some((key.name(), key.cycle()));
        self.keys
            .iter()
            .filter(matches)
            .max_by_key(|key| key.cycle())
            .ok_or_else(|| {
                let label = |key: &Key| match with_cycle {
                    Some(_) => format!("{};{}", key.name(), key.cycle()),
                    None => key.name().to_owned(),
                };
                let known: Vec<_> = self
                    .keys
                    .iter()
                    .filter(|key| suggest(key))
                    .map(label)
                    .collect();
                self.source.locate(Error::missing(
                    kind,
                    wanted,
                    known.iter().map(String::as_str),
                ))
            })
    }
}

/// Finds the top directory and the class descriptions.
fn parse_header(bytes: &[u8], file_size: u64) -> Result<(u64, Streamers)> {
    let mut header = Cursor::new(bytes);
    header.bytes(4)?; // signature
    let wide = header.number::<u32>()? >= WIDE_FILE_VERSION;
    let first_record = header.file_position(false)?;
    let end = header.file_position(wide)?;
    if end > file_size {
        return Err(Error::damaged(
            file_size,
            format!("the file is cut short: its header says it has {end} bytes"),
        ));
    }
    header.file_position(wide)?;
    header.bytes(4 + 4)?; // with the position above, the list of free segments
    let name_size = header.count()? as u64;
    header.bytes(1 + 4)?; // pointer size, default compression
    let streamers = Streamers::new(header.file_position(wide)?, header.count()?);
    Ok((first_record + name_size, streamers))
}

fn list_keys(source: &Source, top_directory: u64) -> Result<Vec<Key>> {
    let mut keys = Vec::new();
    let mut pending = VecDeque::from([(String::new(), top_directory)]);
    let mut seen = HashSet::new();
    while let Some((path, position)) = pending.pop_front() {
        let locate = |error: Error| error.within(format_args!("directory \"/{path}\""));
        let listed = read_directory(source, position, &mut seen).map_err(locate)?;
        let Some(listed) = listed else {
            if position == top_directory {
                let cause = "there is no list of keys: the writer did not close the file";
                return Err(locate(Error::damaged(position, cause)));
            }
            continue;
        };
        for mut key in listed {
            key.name = join_path(&path, &key.name).map_err(locate)?;
            if matches!(key.class(), "TDirectory" | "TDirectoryFile") {
                pending.push_back((key.name.clone(), key.position + key.header_size as u64));
            }
            keys.push(key);
        }
    }
    Ok(keys)
}

/// The keys of the directory at `position`, if it has a list. `seen` holds the lists read so far.
fn read_directory(
    source: &Source,
    position: u64,
    seen: &mut HashSet<u64>,
) -> Result<Option<Vec<Key>>> {
    let bytes = source.read_up_to(position, HEADER_BYTES)?;
    let mut directory = Cursor::at(&bytes, position);
    let wide = directory.number::<u16>()? > WIDE_VERSION;
    directory.bytes(4 + 4)?; // dates
    let list_size = directory.count()?;
    directory.bytes(4)?; // size of the name
    directory.file_position(wide)?; // itself
    directory.file_position(wide)?; // its parent
    let list_position = directory.file_position(wide)?;
    if list_position == 0 {
        return Ok(None);
    }
    if !seen.insert(list_position) {
        return Err(Error::damaged(
            position,
            "its list of keys belongs to another directory",
        ));
    }
    let bytes = source.read(list_position, list_size)?;
    let mut list = Cursor::at(&bytes, list_position);
    Key::parse(&mut list)?;
    (0..list.count()?)
        .map(|_| Key::parse(&mut list))
        .collect::<Result<_>>()
        .map(Some)
}
