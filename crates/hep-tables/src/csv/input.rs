//! Cuts a CSV file into pieces of whole rows, which all cores split while the next are read.

use std::fs::File;
use std::io::{Chain, Read, Seek};
use std::ops::Range;
use std::path::{Path, PathBuf};
use std::sync::Arc;

use memchr::{memchr, memchr_iter, memrchr};
use rayon::prelude::*;

use super::cells::Cells;
use super::decimal::WINDOW;
use super::header::Header;
use super::line_ends::LineFeeds;
use crate::block::{self, Block};
use crate::file::unpacking;
use crate::names::Source;
use crate::{Error, Position, Renames, Result, Schema};

/// The header must lie within this many bytes.
const HEAD_BYTES: usize = 1 << 20;
/// A piece and its offsets stay in a core's cache while it is split.
const PIECE_BYTES: usize = 1 << 18;
const PIECES_PER_THREAD: usize = 4;
const MAX_ROW_BYTES: usize = 16 << 20;

/// Whole rows, and their lines.
type Piece = (Vec<u8>, Range<u64>);

/// The file, and a line feed in case it lacks its last.
type Stream = LineFeeds<Chain<Box<dyn Read + Send>, &'static [u8]>>;

pub(crate) struct Input {
    text: Text,
    /// Read, and not yet split.
    ahead: Vec<Result<Piece>>,
}

struct Text {
    path: PathBuf,
    /// Under the stream.
    file: Arc<File>,
    /// `None` after the end or an error.
    stream: Option<Stream>,
    /// Read from the stream, and in no piece yet.
    rest: Vec<u8>,
    next_line: u64,
    separator: u8,
}

pub(crate) fn column_names(path: &Path) -> Result<Vec<String>> {
    let header = Header::guess(&Text::open(path)?.rest);
    let names = header.into_iter().flat_map(|header| header.names);
    // pandas gives its index no name, and NumPy writes the header as a comment.
    let names = names.map(|name| name.trim_start_matches(['#', ' ']).to_owned());
    Ok(names.filter(|name| !name.is_empty()).collect())
}

impl Input {
    pub fn open(path: &Path, schema: &Schema, renames: &Renames) -> Result<(Source, Self)> {
        let mut text = Text::open(path)?;
        let header = Header::find(&text.rest, path, schema, renames)?;
        text.rest.drain(..header.end);
        (text.next_line, text.separator) = (header.line + 1, header.separator);
        let position = match header.line {
            0 => Position::File,
            line => Position::Line(line),
        };
        let mut source = Source::new(path, position, header.names);
        source.locate(schema, renames)?;
        source.check_required(schema, renames)?;
        let ahead = text.pieces(PIECES_PER_THREAD);
        Ok((source, Self { text, ahead }))
    }

    /// How much of the stored file has been read. Unknown for a pipe.
    pub fn n_bytes_read(&self) -> Option<u64> {
        (&*self.text.file).stream_position().ok()
    }

    /// The next blocks; none at the end.
    pub fn read(&mut self, source: &Source, finds_events: bool) -> Vec<Result<Block>> {
        let (pieces, separator) = (std::mem::take(&mut self.ahead), self.text.separator);
        let split = |piece: Result<Piece>| match piece {
            Ok((text, lines)) => {
                let (cells, fault) = Cells::split(text, lines, separator, source);
                [
                    Some(Block::new(block::Cells::Text(cells), source, finds_events)),
                    fault.map(Err),
                ]
            }
            Err(error) => [Some(Err(error)), None],
        };
        if pieces.len() <= 1 && self.text.stream.is_none() && self.text.rest.is_empty() {
            return pieces.into_iter().flat_map(split).flatten().collect();
        }
        // The calling thread reads, so that a slow disk or pipe holds up none of the pool's.
        let mut blocks = Vec::new();
        rayon::in_place_scope(|scope| {
            scope.spawn(|_| blocks = pieces.into_par_iter().map(split).collect());
            self.ahead = self
                .text
                .pieces(PIECES_PER_THREAD * rayon::current_num_threads());
        });
        blocks.into_iter().flatten().flatten().collect()
    }
}

impl Text {
    /// Reads the head of the file into `rest`.
    fn open(path: &Path) -> Result<Self> {
        let file = Arc::new(File::open(path).map_err(|cause| Error::read(path, cause))?);
        let mut text = Self {
            path: path.to_owned(),
            stream: Some(LineFeeds::new(
                unpacking(path, file.clone()).chain(&b"\n"[..]),
            )),
            file,
            rest: Vec::new(),
            next_line: 1,
            separator: b',',
        };
        text.fill(HEAD_BYTES)?;
        let mark = "\u{feff}".as_bytes();
        if text.rest.starts_with(mark) {
            text.rest.drain(..mark.len());
        }
        Ok(text)
    }

    /// Reads until `rest` has `size` bytes, or the file ends.
    fn fill(&mut self, size: usize) -> Result<()> {
        if let Some(stream) = &mut self.stream {
            let missing = size.saturating_sub(self.rest.len());
            self.rest.reserve(missing + WINDOW);
            let read = stream.take(missing as u64).read_to_end(&mut self.rest);
            if read.map_err(|cause| Error::read(&self.path, cause))? < missing {
                self.stream = None;
            }
        }
        Ok(())
    }

    fn pieces(&mut self, count: usize) -> Vec<Result<Piece>> {
        let next = || {
            let piece = self
                .piece()
                .inspect_err(|_| (self.stream, self.rest) = (None, Vec::new()));
            piece.transpose()
        };
        std::iter::from_fn(next).take(count).collect()
    }

    fn piece(&mut self) -> Result<Option<Piece>> {
        let mut size = PIECE_BYTES;
        let end = loop {
            self.fill(size)?;
            if self.rest.is_empty() {
                return Ok(None);
            }
            let problem = match end_of_rows(&self.rest, self.separator) {
                Some(end) => break end,
                None if self.stream.is_none() => "a quotation mark is never closed".to_owned(),
                None if size >= MAX_ROW_BYTES => format!(
                    "the row is longer than the limit of {} MiB, or a quotation mark is never closed",
                    MAX_ROW_BYTES >> 20
                ),
                None => {
                    size *= 2;
                    continue;
                }
            };
            return Err(Error::content(
                &self.path,
                Position::Line(self.next_line),
                problem,
            ));
        };
        let rest = self.rest.split_off(end);
        let text = std::mem::replace(&mut self.rest, rest);
        let first_line = self.next_line;
        self.next_line += memchr_iter(b'\n', &text).count() as u64;
        Ok(Some((text, first_line..self.next_line)))
    }
}

/// The end of the last line feed that is not inside a quoted field. `text` begins with a row.
fn end_of_rows(text: &[u8], separator: u8) -> Option<usize> {
    let (mut end, mut at) = (None, 0);
    loop {
        let quote = memchr(b'"', &text[at..]).map(|found| at + found);
        let plain = &text[at..quote.unwrap_or(text.len())];
        end = memrchr(b'\n', plain).map(|found| at + found + 1).or(end);
        let Some(quote) = quote else {
            return end;
        };
        at = quote + 1;
        let mut is_open = quote == 0 || [separator, b'\n'].contains(&text[quote - 1]);
        while is_open {
            let Some(found) = memchr(b'"', &text[at..]) else {
                return end;
            };
            // A doubled mark stands for itself.
            is_open = text.get(at + found + 1) == Some(&b'"');
            at += found + 1 + usize::from(is_open);
        }
    }
}
