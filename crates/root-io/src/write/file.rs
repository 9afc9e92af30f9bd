//! The records of a new file, its one directory, and its header.

use std::io::{self, Seek, Write};

use super::buffer::{Buffer, COMPRESSION};
use super::classes::streamer_infos;
use super::tree::{PackedBasket, TreeWriter};
use crate::file::WIDE_FILE_VERSION;
use crate::key::{MAX_PATH_BYTES, WIDE_VERSION};

const ROOT_VERSION: u32 = 62_600;
/// Where the top directory's record lies.
const BEGIN: u64 = 100;
/// 1 January 1995, ROOT's day zero. A fixed date and name keep a file's bytes the same on every run.
const DATE: u32 = 1 << 22 | 1 << 17;
const FILE_NAME: &str = "table.root";
/// ROOT's byte counts have 30 bits.
const MAX_RECORD_BYTES: usize = (1 << 30) - (1 << 20);
/// ROOT's last free segment runs this far past the end of the file.
const FREE_BYTES: u64 = 2_000_000_000;

pub(super) fn refusal(cause: String) -> io::Error {
    io::Error::new(io::ErrorKind::InvalidInput, cause)
}

pub(super) fn check_name(name: &str) -> io::Result<()> {
    if name.is_empty() || name.len() >= MAX_PATH_BYTES {
        return Err(refusal(format!(
            "a name must have 1 to {} bytes",
            MAX_PATH_BYTES - 1
        )));
    }
    Ok(())
}

/// What a key says about its record, apart from sizes and positions.
#[derive(Clone, Copy)]
pub(super) struct Label<'a> {
    pub class: &'a str,
    pub name: &'a str,
    pub title: &'a str,
    /// The fields that a basket adds to its key.
    pub extra: &'a [u8],
}

impl<'a> Label<'a> {
    pub fn new(class: &'a str, name: &'a str) -> Self {
        Self {
            class,
            name,
            title: "",
            extra: &[],
        }
    }

    pub fn key_size(self) -> usize {
        self.key(0, 0, 0).len()
    }

    fn key(self, position: u64, object_size: usize, stored_size: usize) -> Vec<u8> {
        let mut tail = Buffer::default();
        // ROOT reads the first key of a file in the narrow form only.
        let version = if position == BEGIN {
            tail.numbers(&[BEGIN as u32, 0]);
            4
        } else {
            tail.numbers(&[position, BEGIN]);
            4 + WIDE_VERSION
        };
        tail.string(self.class)
            .string(self.name)
            .string(self.title)
            .bytes(self.extra);
        let key_size = 4 + 2 + 4 + 4 + 2 + 2 + tail.0.len();
        let mut key = Buffer::default();
        key.number((key_size + stored_size) as u32)
            .number(version)
            .numbers(&[object_size as u32, DATE]);
        key.numbers(&[key_size as u16, 1]).bytes(&tail.0);
        key.0
    }
}

/// Where a record lies, and its size with its key.
#[derive(Clone, Copy, Default)]
pub(super) struct Extent {
    pub position: u64,
    pub size: u32,
}

/// A ROOT file being written. It is valid only after [`finish`](Self::finish).
///
/// Every method fails if the output does, or with [`io::ErrorKind::InvalidInput`] for a bad or
/// repeated name or a record of 1 GiB.
pub struct FileWriter<W> {
    output: W,
    end: u64,
    /// The name and the key of each object in the directory.
    keys: Vec<(String, Vec<u8>)>,
}

impl<W: Write + Seek> FileWriter<W> {
    /// Starts a file at the beginning of `output`.
    pub fn new(mut output: W) -> io::Result<Self> {
        let head = head(0, [Extent::default(); 3]);
        output.write_all(&head)?;
        Ok(Self {
            output,
            end: head.len() as u64,
            keys: Vec::new(),
        })
    }

    /// Appends the same entries to every branch of a tree: a basket for each, in their order.
    ///
    /// # Panics
    /// If there is not a basket for each branch, or they differ in their number of entries.
    pub fn write_baskets(
        &mut self,
        tree: &mut TreeWriter,
        baskets: &[PackedBasket],
    ) -> io::Result<()> {
        let mut extents = Vec::new();
        for (branch, basket) in baskets.iter().enumerate() {
            let label = tree.basket_label(branch, &basket.fields);
            extents.push(self.record(label, basket.object_size, &basket.stored)?);
        }
        tree.add_cluster(baskets, &extents);
        Ok(())
    }

    /// Ends a tree.
    pub fn write_tree(&mut self, tree: TreeWriter) -> io::Result<()> {
        let label = Label::new("TTree", &tree.name);
        self.object(label, tree.describe(label.key_size()))
    }

    /// Stores a text as a `TObjString`.
    pub fn write_text(&mut self, name: &str, text: &str) -> io::Result<()> {
        let mut object = Buffer::default();
        object.block(1, |members| {
            members.tobject().string(text);
        });
        self.object(Label::new("TObjString", name), object)
    }

    /// Writes the directory and the header, and gives the output back.
    pub fn finish(mut self) -> io::Result<W> {
        let infos = streamer_infos();
        let infos = self.record(
            Label::new("TList", "StreamerInfo"),
            infos.0.len(),
            &infos.pack()?,
        )?;

        let label = Label::new("TFile", FILE_NAME);
        let mut keys = Buffer::default();
        keys.number(self.keys.len() as i32);
        for (_, key) in &self.keys {
            keys.bytes(key);
        }
        let keys = self.record(label, keys.0.len(), &keys.0)?;

        let end = self.end + label.key_size() as u64 + 2 + 2 * 8;
        let mut free = Buffer::default();
        free.number(1 + WIDE_VERSION)
            .numbers(&[end, end + FREE_BYTES]);
        let free = self.record(label, free.0.len(), &free.0)?;

        self.output.rewind()?;
        self.output.write_all(&head(end, [infos, keys, free]))?;
        Ok(self.output)
    }

    fn object(&mut self, label: Label<'_>, object: Buffer) -> io::Result<()> {
        let name = label.name;
        check_key_name(name)?;
        if self.keys.iter().any(|(known, _)| known == name) {
            return Err(refusal(format!(
                "the file already holds an object named {name:?}"
            )));
        }
        let (size, stored) = (object.0.len(), object.pack()?);
        let position = self.record(label, size, &stored)?.position;
        self.keys
            .push((name.to_owned(), label.key(position, size, stored.len())));
        Ok(())
    }

    fn record(
        &mut self,
        label: Label<'_>,
        object_size: usize,
        stored: &[u8],
    ) -> io::Result<Extent> {
        if object_size > MAX_RECORD_BYTES {
            let name = label.name;
            return Err(refusal(format!(
                "{name:?} needs a record of {object_size} bytes, and ROOT's limit is 1 GiB"
            )));
        }
        let key = label.key(self.end, object_size, stored.len());
        self.output.write_all(&key)?;
        self.output.write_all(stored)?;
        let extent = Extent {
            position: self.end,
            size: (key.len() + stored.len()) as u32,
        };
        self.end += u64::from(extent.size);
        Ok(extent)
    }
}

pub(super) fn check_key_name(name: &str) -> io::Result<()> {
    if name.contains(['/', ';', ':']) {
        return Err(refusal(format!(
            "{name:?} has a slash, colon or semicolon, and directories are not written"
        )));
    }
    check_name(name)
}

/// The file header and the top directory.
fn head(end: u64, [infos, keys, free]: [Extent; 3]) -> Vec<u8> {
    let label = Label::new("TFile", FILE_NAME);
    let uuid = |buffer: &mut Buffer| {
        buffer.number(1u16).zeros(16);
    };
    let mut directory = Buffer::default();
    directory.string(FILE_NAME).string("");
    let name_size = (label.key(BEGIN, 0, 0).len() + directory.0.len()) as u32;
    directory
        .number(5 + WIDE_VERSION)
        .numbers(&[DATE, DATE, keys.size, name_size]);
    uuid(directory.numbers(&[BEGIN, 0, keys.position]));

    let mut head = Buffer::default();
    head.bytes(b"root")
        .numbers(&[WIDE_FILE_VERSION + ROOT_VERSION, BEGIN as u32]);
    head.numbers(&[end, free.position])
        .numbers(&[free.size, 1, name_size]);
    uuid(
        head.number(8u8)
            .number(COMPRESSION)
            .number(infos.position)
            .number(infos.size),
    );
    head.0.resize(BEGIN as usize, 0);
    let size = directory.0.len();
    head.bytes(&label.key(BEGIN, size, size))
        .bytes(&directory.0);
    head.0
}
