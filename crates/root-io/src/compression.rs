//! The compressed form of a record: a run of blocks of at most 16 MiB, each with its own codec.

use std::io::{self, Read};

use crate::cursor::Cursor;
use crate::error::{Error, REWRITE, Result};

/// Twice the dictionary of the strongest LZMA preset.
const LZMA_MEMORY_LIMIT_KIB: u32 = 128 * 1024;
/// No LZ4 block expands by more than this.
const LZ4_MAX_RATIO: usize = 255;
/// Four bytes of a ZSTD frame stand for at most 128 KiB.
const ZSTD_MAX_RATIO: usize = 32 * 1024;
/// A record may unpack to this much, and [`MAX_RATIO`] times its stored size.
const ALWAYS_ALLOWED_BYTES: usize = 64 << 20;
const MAX_RATIO: usize = 100;

/// Refuses a decompression bomb.
pub(crate) fn check_ratio(stored_size: usize, size: usize) -> Result<()> {
    if size.saturating_sub(ALWAYS_ALLOWED_BYTES) / MAX_RATIO > stored_size {
        return Err(Error::unsupported(
            format!("unpacking {size} bytes from {stored_size}"),
            "if the file is sound, write it with smaller baskets or clusters",
        ));
    }
    Ok(())
}

/// Turns the rest of `stored` into the `size` bytes it stands for.
///
/// The output grows a block at a time, and by no more than the block's bytes can stand for.
pub(crate) fn unpack(mut stored: Cursor<'_>, size: usize) -> Result<Vec<u8>> {
    if stored.remaining() == size {
        return Ok(stored.bytes(size)?.to_vec());
    }
    check_ratio(stored.remaining(), size)?;
    let mut out = Vec::new();
    while out.len() < size {
        let start = stored.position();
        let codec = stored.bytes(2)?;
        stored.bytes(1)?; // the codec's version
        let packed_size = read_size(&mut stored)?;
        let block_size = read_size(&mut stored)?;
        let packed = stored.bytes(packed_size)?;
        let end = out.len() + block_size;
        if end > size {
            return Err(Error::damaged(
                start,
                format!("the blocks hold more than the record's {size} bytes"),
            ));
        }
        let (name, decode): (_, Decoder) = match codec {
            b"ZL" => ("zlib", zlib),
            b"XZ" => ("LZMA", lzma),
            b"L4" => ("LZ4", lz4),
            b"ZS" => ("ZSTD", zstandard),
            b"CS" => {
                return Err(Error::unsupported(
                    "ROOT's old compression algorithm (\"CS\")",
                    REWRITE,
                ));
            }
            _ => {
                return Err(Error::damaged(
                    start,
                    format!("\"{}\" names no codec", codec.escape_ascii()),
                ));
            }
        };
        decode(packed, block_size, &mut out)
            .map_err(|cause| Error::damaged(start, format!("{name} block: {cause}")))?;
        if out.len() != end {
            return Err(Error::damaged(
                start,
                format!("{name} block: its size is not the stated {block_size} bytes"),
            ));
        }
    }
    if stored.remaining() > 0 {
        return Err(stored.damaged(format!(
            "{} bytes follow the last block",
            stored.remaining()
        )));
    }
    Ok(out)
}

/// Block sizes are the only little-endian fields of the format.
fn read_size(stored: &mut Cursor<'_>) -> Result<usize> {
    Ok(stored
        .bytes(3)?
        .iter()
        .rfold(0, |size, &byte| size << 8 | usize::from(byte)))
}

/// Appends one block, expected to have the given size, to the output.
type Decoder = fn(&[u8], usize, &mut Vec<u8>) -> io::Result<()>;

fn zlib(packed: &[u8], size: usize, out: &mut Vec<u8>) -> io::Result<()> {
    drain(flate2::bufread::ZlibDecoder::new(packed), size, out)
}

fn lzma(packed: &[u8], size: usize, out: &mut Vec<u8>) -> io::Result<()> {
    drain(
        lzma_rust2::XzReader::new_mem_limit(packed, false, LZMA_MEMORY_LIMIT_KIB),
        size,
        out,
    )
}

fn zstandard(packed: &[u8], size: usize, out: &mut Vec<u8>) -> io::Result<()> {
    // The streaming decoder would allocate whatever window the frame asks for.
    let room = size.min(packed.len().saturating_mul(ZSTD_MAX_RATIO));
    fill(room, out, |room| {
        zstd::bulk::decompress_to_buffer(packed, room)
    })
}

fn lz4(packed: &[u8], size: usize, out: &mut Vec<u8>) -> io::Result<()> {
    let (_, block) = packed
        .split_first_chunk()
        .filter(|(checksum, block)| {
            u64::from_be_bytes(**checksum) == twox_hash::XxHash64::oneshot(0, block)
        })
        .ok_or_else(|| io::Error::other("wrong checksum"))?;
    let room = size.min(block.len().saturating_mul(LZ4_MAX_RATIO));
    fill(room, out, |room| {
        lz4_flex::block::decompress_into(block, room).map_err(io::Error::other)
    })
}

/// Appends what `decode` writes into at most `room` bytes.
fn fill(
    room: usize,
    out: &mut Vec<u8>,
    decode: impl FnOnce(&mut [u8]) -> io::Result<usize>,
) -> io::Result<()> {
    let start = out.len();
    out.resize(start + room, 0);
    let written = decode(&mut out[start..])?;
    out.truncate(start + written);
    Ok(())
}

fn drain(decoder: impl Read, size: usize, out: &mut Vec<u8>) -> io::Result<()> {
    // Asking for one byte too many makes the decoder reach its checksum.
    decoder.take(size as u64 + 1).read_to_end(out).map(drop)
}
