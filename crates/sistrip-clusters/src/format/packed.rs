//! Our own file of conditions: the tables as they lie in memory.
//!
//! After the magic and a u32 version come two blocks, each a u32 count of bytes, the bytes and their
//! CRC-32C, all little-endian. The first is an [`Outline`] in bincode, and the second a u16 per strip.
//! Every release must read every earlier version; the tests keep a sample of each.

use std::io::{self, Read, Write};

use bytemuck::Pod;
use serde::{Deserialize, Serialize};

use crate::conditions::{Conditions, MAX_MODULES, MAX_TENTHS};
use crate::detector::{APV_STRIPS, CHANNEL_STRIPS, MODULE_STRIPS};
use crate::error::{Error, Result};
use crate::kernels::{BAD_STRIP, Module};

const MAGIC: &[u8; 8] = b"HEPSTRIP";
const VERSION: u32 = 1;
const MAX_BLOCK_BYTES: usize = 2 * MAX_MODULES * MODULE_STRIPS;
/// Read and summed at a time: it stays in the cache, and a false count claims no more memory.
const PIECE_BYTES: usize = 256 << 10;

const _: () = assert!(
    cfg!(target_endian = "little"),
    "strips are stored as they lie in memory"
);

#[derive(Serialize, Deserialize)]
struct Outline {
    /// By rising id: the id, the first strip in the second block, and the number of strips.
    modules: Vec<(u32, u32, u32)>,
    /// Per 128 strips of the second block.
    inverse_gain: Vec<f32>,
}

impl Conditions {
    /// Writes the conditions in the form that [`Self::read_packed`] loads: two bytes per strip.
    ///
    /// # Errors
    /// [`Error::Io`].
    pub fn write_packed(&self, mut sink: impl Write) -> Result<()> {
        let tables = self.tables();
        let stored = |module: &Module| (module.det_id, module.first_strip, module.n_strips);
        let outline = Outline {
            modules: tables.modules.iter().map(stored).collect(),
            inverse_gain: tables.inverse_gain.clone(),
        };
        let outline = bincode::serde::encode_to_vec(outline, bincode::config::legacy())
            .map_err(io::Error::other)?;
        let noise = &tables.noise()[..tables.inverse_gain.len() * APV_STRIPS];
        sink.write_all(MAGIC)?;
        sink.write_all(&VERSION.to_le_bytes())?;
        for block in [&outline, bytemuck::cast_slice(noise)] {
            sink.write_all(&(block.len() as u32).to_le_bytes())?;
            sink.write_all(block)?;
            sink.write_all(&crc32c::crc32c(block).to_le_bytes())?;
        }
        Ok(sink.flush()?)
    }

    /// Loads what [`Self::write_packed`] wrote, in this or any earlier release.
    ///
    /// # Errors
    /// [`Error::Format`] if the bytes are something else, of a newer version, cut short or damaged;
    /// [`Error::Io`].
    pub fn read_packed(source: impl Read) -> Result<Self> {
        let _span = tracing::info_span!("strips.read_packed").entered();
        let mut reader = Reader { source, offset: 0 };
        let magic: [u8; 8] = reader.value()?;
        if magic != *MAGIC {
            let found = magic.escape_ascii();
            return refuse(
                0,
                format!("\"{found}\" does not begin packed strip conditions"),
            );
        }
        let version: u32 = reader.value()?;
        if version != VERSION {
            let problem = format!(
                "the packed conditions are of version {version}, but this release reads version {VERSION}: upgrade it, or pack them again"
            );
            return refuse(8, problem);
        }
        let start = reader.offset;
        let (outline, noise) = (reader.block::<u8>()?, reader.block::<u16>()?);
        let outline =
            bincode::serde::decode_from_slice::<Outline, _>(&outline, bincode::config::legacy());
        let Some((outline, _)) = outline
            .ok()
            .filter(|(outline, _)| outline.describes(&noise))
        else {
            return refuse(start, "the packed conditions contradict themselves".into());
        };
        let module = |(det_id, first_strip, n_strips)| Module::new(det_id, first_strip, n_strips);
        Self::from_tables(
            outline.modules.into_iter().map(module).collect(),
            &noise,
            outline.inverse_gain,
        )
    }
}

fn refuse<T>(offset: u64, problem: String) -> Result<T> {
    Err(Error::Format { offset, problem })
}

impl Outline {
    /// A checksum shows no forgery, so this tests all that the kernels assume.
    fn describes(&self, noise: &[u16]) -> bool {
        let Self {
            modules,
            inverse_gain,
        } = self;
        let fits = |&(_, first_strip, n_strips): &(u32, u32, u32)| {
            let (first_strip, n_strips) = (first_strip as usize, n_strips as usize);
            [2 * CHANNEL_STRIPS, MODULE_STRIPS].contains(&n_strips)
                && first_strip.is_multiple_of(APV_STRIPS)
                && first_strip + n_strips <= noise.len()
        };
        modules.len() <= MAX_MODULES
            && modules.is_sorted_by(|a, b| a.0 < b.0)
            && modules.iter().all(fits)
            && noise.len() == inverse_gain.len() * APV_STRIPS
            && noise.iter().fold(0, |bits, word| bits | word) & !(BAD_STRIP | MAX_TENTHS) == 0
            && inverse_gain
                .iter()
                .all(|&value| value.is_finite() && value > 0.0)
    }
}

struct Reader<R> {
    source: R,
    offset: u64,
}

impl<R: Read> Reader<R> {
    fn fill(&mut self, bytes: &mut [u8]) -> Result<()> {
        match self.source.read_exact(bytes) {
            Err(error) if error.kind() == io::ErrorKind::UnexpectedEof => {
                return refuse(self.offset, "the packed conditions are cut short".into());
            }
            other => other?,
        }
        self.offset += bytes.len() as u64;
        Ok(())
    }

    fn value<T: Pod>(&mut self) -> Result<T> {
        let mut value = T::zeroed();
        self.fill(bytemuck::bytes_of_mut(&mut value))
            .map(|()| value)
    }

    fn block<T: Pod>(&mut self) -> Result<Vec<T>> {
        let start = self.offset;
        let damaged = |detail| {
            refuse(
                start,
                format!("the packed conditions are damaged: {detail}"),
            )
        };
        let n_bytes = self.value::<u32>()? as usize;
        if n_bytes > MAX_BLOCK_BYTES || !n_bytes.is_multiple_of(size_of::<T>()) {
            return damaged(format!("a block claims {n_bytes} bytes"));
        }
        let (mut items, mut crc) = (Vec::new(), 0);
        for done in (0..n_bytes).step_by(PIECE_BYTES) {
            items.resize(
                n_bytes.min(done + PIECE_BYTES) / size_of::<T>(),
                T::zeroed(),
            );
            let piece = &mut bytemuck::cast_slice_mut(&mut items)[done..];
            self.fill(piece)?;
            crc = crc32c::crc32c_append(crc, piece);
        }
        if self.value::<u32>()? != crc {
            return damaged("a block fails its checksum".into());
        }
        Ok(items)
    }
}
