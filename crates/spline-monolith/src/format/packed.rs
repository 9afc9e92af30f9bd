//! Our own file: the monolith's memory, as it is.
//!
//! After the magic and the version come blocks, each a u64 count of items, their bytes and a
//! CRC-32, all little-endian. The first block is the outline, in bincode. Each tile then has three:
//! its runs, its events and its rows.
//!
//! Every release must read every earlier version. If the tiles change in memory, raise the version
//! and convert the old ones on reading; the tests keep a sample of each.

use std::io::{self, BufReader, BufWriter, Read, Write};

use bytemuck::Pod;

use super::outline;
use crate::arena::{Arena, Rows};
use crate::error::{Error, Result};
use crate::monolith::Monolith;
use crate::tile::{Axes, Run, TILE_EVENTS, Tile};

/// The first bytes of a packed monolith.
pub const PACKED_MAGIC: &[u8; 8] = b"HEPSPLIN";
const VERSION: u32 = 1;
/// Read and summed at a time: it stays in the cache, and a false count claims no more memory.
const PIECE_BYTES: usize = 256 << 10;

const _: () = assert!(
    cfg!(target_endian = "little"),
    "tiles are stored as they lie in memory"
);

/// Writes a monolith in the form that [`read_packed`] loads.
///
/// # Errors
/// The writer fails.
pub fn write_packed(monolith: &Monolith, writer: impl Write) -> Result<()> {
    let _span = tracing::info_span!("splines.write_packed").entered();
    let mut writer = BufWriter::new(writer);
    writer.write_all(PACKED_MAGIC)?;
    writer.write_all(&VERSION.to_le_bytes())?;
    write_block(&mut writer, &outline::encode(&monolith.0.outline)?)?;
    for tile in &monolith.0.tiles {
        write_block(&mut writer, &tile.runs)?;
        write_block(&mut writer, &tile.events)?;
        write_block(&mut writer, &tile.rows)?;
    }
    Ok(writer.flush()?)
}

/// Loads what [`write_packed`] wrote, reading the coefficients straight into their place.
///
/// # Errors
/// The reader fails, or the bytes are something else, of a newer version, cut short or damaged.
pub fn read_packed(reader: impl Read) -> Result<Monolith> {
    let _span = tracing::info_span!("splines.read_packed").entered();
    let mut blocks = Blocks {
        reader: BufReader::new(reader),
        position: 0,
    };
    blocks.check_heading()?;
    let outline = outline::decode(&blocks.read()?);
    let outline = outline.map_err(|error| blocks.damage(&error.to_string()))?;

    let (arena, mut tiles) = (Arena::default(), Vec::new());
    for first_event in (0..outline.n_events).step_by(TILE_EVENTS) {
        let (runs, events) = (blocks.read()?, blocks.read()?);
        let n_events = TILE_EVENTS.min(outline.n_events - first_event);
        let stated = blocks.count()?;
        let Some(n_rows) = count_rows(&runs, &events, &outline.axes, n_events)
            .filter(|&n_rows| n_rows as u64 == stated)
        else {
            let cause = format!("the responses from event {first_event} on do not fit the dials");
            return Err(blocks.damage(&cause));
        };
        let rows = blocks.read_rows(arena.take(n_rows)?)?;
        tiles.push(Tile { runs, events, rows });
    }
    if blocks.reader.read(&mut [0])? != 0 {
        return Err(blocks.damage("more bytes follow its end"));
    }
    Ok(Monolith::new(outline, tiles))
}

fn write_block<T: Pod>(writer: &mut impl Write, items: &[T]) -> io::Result<()> {
    let bytes: &[u8] = bytemuck::cast_slice(items);
    writer.write_all(&(items.len() as u64).to_le_bytes())?;
    writer.write_all(bytes)?;
    writer.write_all(&crc32fast::hash(bytes).to_le_bytes())
}

struct Blocks<R> {
    reader: R,
    position: usize,
}

impl<R: Read> Blocks<R> {
    fn check_heading(&mut self) -> Result<()> {
        let mut magic = Vec::new();
        self.position += self.reader.by_ref().take(8).read_to_end(&mut magic)?;
        if magic != PACKED_MAGIC {
            let start = magic.escape_ascii();
            return Err(Error::Format(format!(
                "not a packed monolith: it starts with \"{start}\""
            )));
        }
        match u32::from_le_bytes(self.array()?) {
            VERSION => Ok(()),
            other => Err(Error::Format(format!(
                "the packed monolith has format version {other}, and this program reads version \
                 {VERSION}: use a newer program, or pack the splines again"
            ))),
        }
    }

    /// Reads a whole block.
    fn read<T: Pod>(&mut self) -> Result<Vec<T>> {
        let n_items = self.count()?;
        let mut items: Vec<T> = Vec::new();
        while (items.len() as u64) < n_items {
            let start = items.len();
            let count = (n_items - start as u64).min((PIECE_BYTES / size_of::<T>()) as u64);
            items.resize(start + count as usize, T::zeroed());
            self.fill(bytemuck::cast_slice_mut(&mut items[start..]))?;
        }
        self.check_sum(crc32fast::hash(bytemuck::cast_slice(&items)))?;
        Ok(items)
    }

    /// Reads a block whose count has been read.
    fn read_rows(&mut self, mut rows: Rows) -> Result<Rows> {
        let mut checksum = crc32fast::Hasher::new();
        for piece in bytemuck::cast_slice_mut(&mut rows).chunks_mut(PIECE_BYTES) {
            self.fill(piece)?;
            checksum.update(piece);
        }
        self.check_sum(checksum.finalize()).map(|()| rows)
    }

    fn count(&mut self) -> Result<u64> {
        self.array().map(u64::from_le_bytes)
    }

    fn check_sum(&mut self, found: u32) -> Result<()> {
        if u32::from_le_bytes(self.array()?) != found {
            return Err(self.damage("a checksum does not match"));
        }
        Ok(())
    }

    fn array<const N: usize>(&mut self) -> Result<[u8; N]> {
        let mut bytes = [0; N];
        self.fill(&mut bytes)?;
        Ok(bytes)
    }

    fn fill(&mut self, bytes: &mut [u8]) -> Result<()> {
        self.position += bytes.len();
        self.reader
            .read_exact(bytes)
            .map_err(|error| match error.kind() {
                io::ErrorKind::UnexpectedEof => self.damage("it is cut short"),
                _ => error.into(),
            })
    }

    fn damage(&self, cause: &str) -> Error {
        let position = self.position;
        Error::Format(format!(
            "the packed monolith is damaged before byte {position}: {cause}"
        ))
    }
}

/// How many rows a tile of `n_events` needs, if it has the shape that the kernels rely on.
fn count_rows(runs: &[Run], mut events: &[u16], axes: &Axes, n_events: usize) -> Option<usize> {
    let mut n_rows = 0;
    for run in runs {
        let n_knots = axes.knots.get(run.dial as usize)?.len();
        let own = events.split_off(..run.n_responses as usize)?;
        if n_knots < 2 || !own.is_sorted_by(|a, b| a < b) || usize::from(*own.last()?) >= n_events {
            return None;
        }
        n_rows += own.len() * (n_knots - 1);
    }
    let is_ordered = runs.is_sorted_by(|a, b| axes.rank(a.dial) < axes.rank(b.dial));
    (is_ordered && events.is_empty()).then_some(n_rows)
}
