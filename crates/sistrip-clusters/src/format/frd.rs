//! FRD `.raw` files, as CMS's data acquisition writes them.

use std::io::{self, Read, Seek, SeekFrom, Write};

use super::event::{EventId, MAX_EVENT_BYTES, RawEvent};
use crate::error::{Error, Result};

const EVENT_HEADER_BYTES: usize = 24;
const FILE_HEADER_BYTES: usize = 32;

/// Reads the events of an FRD file one by one; memory holds one event at a time.
///
/// The file header (`RAW_0001` or `RAW_0002`) is optional; events are of version 5 or 6. Each item
/// is an event or an error. Events may follow [`Error::DamagedEvent`]; the iteration ends with
/// [`Error::Format`] (foreign bytes, another version, a file cut short) or [`Error::Io`].
#[derive(Debug)]
pub struct FrdReader<R> {
    source: R,
    offset: u64,
    /// The file's size according to its header, which shows a cut between two events.
    declared_size: u64,
    /// The most bytes that one read has brought. It bounds what the next allocates on trust.
    longest: usize,
    finished: bool,
}

impl<R: Read> FrdReader<R> {
    /// Starts at the beginning of a file. Nothing is read yet.
    pub fn new(source: R) -> Self {
        Self {
            source,
            offset: 0,
            declared_size: 0,
            longest: 0,
            finished: false,
        }
    }

    /// How much of the file has been read, from 0 to 1, if its header gives its size.
    pub fn fraction_read(&self) -> Option<f64> {
        (self.declared_size > 0).then(|| (self.offset as f64 / self.declared_size as f64).min(1.0))
    }

    /// Reads `len` bytes, or all that are left. The vector grows only as bytes arrive.
    fn read_up_to(&mut self, len: usize) -> Result<Vec<u8>> {
        let mut bytes = Vec::with_capacity(len.min(2 * self.longest));
        self.offset += self
            .source
            .by_ref()
            .take(len as u64)
            .read_to_end(&mut bytes)? as u64;
        self.longest = self.longest.max(bytes.len());
        Ok(bytes)
    }

    fn read_event(&mut self) -> Result<Option<RawEvent>> {
        let _span = tracing::info_span!("strips.read_event").entered();
        let offset = self.offset;
        let refuse = |problem| Err(Error::Format { offset, problem });
        let header = self.read_up_to(EVENT_HEADER_BYTES)?;
        if header.is_empty() {
            if offset < self.declared_size {
                return refuse(format!(
                    "the file ends, but its header promises {} bytes",
                    self.declared_size
                ));
            }
            return Ok(None);
        }
        if header.len() < EVENT_HEADER_BYTES {
            return refuse(format!(
                "the file ends inside a header, after \"{}\"",
                header.escape_ascii()
            ));
        }
        if offset == 0 && header.starts_with(b"RAW_") {
            self.finish_file_header(header)?;
            return self.read_event();
        }

        let field = |index: usize| little_endian(&header[4 * index..][..4]) as u32;
        match field(0) & 0xFFFF {
            5 | 6 => {}
            version @ 1..=255 => {
                return refuse(format!(
                    "FRD event version {version} is not supported; 5 and 6 are"
                ));
            }
            _ => {
                return refuse(format!(
                    "\"{}\" is not an FRD event header",
                    header.escape_ascii()
                ));
            }
        }
        let id = EventId {
            run: field(1),
            lumi: field(2),
            event: field(3),
        };
        let refuse = |problem: String| refuse(format!("event {} {problem}", id.event));
        let (len, stored_crc) = (field(4) as usize, field(5));
        if len > MAX_EVENT_BYTES {
            return refuse(format!(
                "claims {len} bytes, more than the limit of {MAX_EVENT_BYTES}"
            ));
        }
        if !len.is_multiple_of(8) {
            return refuse(format!(
                "claims {len} bytes, which is not whole 64-bit words"
            ));
        }
        let payload = self.read_up_to(len)?;
        if payload.len() < len {
            return refuse(format!(
                "is cut short: the file ends after {} of its {len} bytes",
                payload.len()
            ));
        }
        let crc = crc32c::crc32c(&payload);
        if crc != stored_crc {
            return Err(Error::DamagedEvent {
                offset,
                event: id.event,
                found: crc,
                expected: stored_crc,
            });
        }
        RawEvent::new(id, payload).map(Some)
    }

    /// Reads the rest of the file header that begins with `header`.
    fn finish_file_header(&mut self, mut header: Vec<u8>) -> Result<()> {
        let refuse = |problem| Err(Error::Format { offset: 0, problem });
        let known_len = match &header[4..8] {
            b"0001" => 24,
            b"0002" => FILE_HEADER_BYTES,
            other => {
                let version = other.escape_ascii();
                return refuse(format!(
                    "FRD file version \"{version}\" is not supported; 0001 and 0002 are"
                ));
            }
        };
        let len = little_endian(&header[8..10]) as usize;
        if len < known_len {
            return refuse(format!(
                "the file header claims {len} bytes, but needs {known_len}"
            ));
        }
        header.extend(self.read_up_to(len - header.len())?);
        if header.len() < len {
            return refuse(format!(
                "the file ends after {} of its header's {len} bytes",
                header.len()
            ));
        }
        self.declared_size = little_endian(&header[known_len - 8..known_len]);
        Ok(())
    }
}

impl<R: Read> Iterator for FrdReader<R> {
    type Item = Result<RawEvent>;

    fn next(&mut self) -> Option<Self::Item> {
        if self.finished {
            return None;
        }
        let item = self.read_event().transpose();
        self.finished = !matches!(item, Some(Ok(_) | Err(Error::DamagedEvent { .. })));
        item
    }
}

fn little_endian(bytes: &[u8]) -> u64 {
    bytes
        .iter()
        .rev()
        .fold(0, |value, &byte| value << 8 | u64::from(byte))
}

/// Writes an FRD file with a `RAW_0002` header and events of version 6.
///
/// Call [`Self::finish`], which fills in the header's counts.
#[derive(Debug)]
pub struct FrdWriter<W> {
    sink: W,
    first_id: Option<EventId>,
    n_events: u32,
    n_bytes: u64,
}

impl<W: Write + Seek> FrdWriter<W> {
    /// Begins a file at the start of an empty `sink`.
    ///
    /// # Errors
    /// [`Error::Io`].
    pub fn new(sink: W) -> Result<Self> {
        let mut writer = Self {
            sink,
            first_id: None,
            n_events: 0,
            n_bytes: FILE_HEADER_BYTES as u64,
        };
        writer.write_file_header()?;
        Ok(writer)
    }

    /// Appends an event.
    ///
    /// # Errors
    /// [`Error::Io`].
    pub fn write(&mut self, event: &RawEvent) -> Result<()> {
        let (id, payload) = (event.id(), event.payload());
        let header = [
            6,
            id.run,
            id.lumi,
            id.event,
            payload.len() as u32,
            crc32c::crc32c(payload),
        ];
        self.sink
            .write_all(header.map(u32::to_le_bytes).as_flattened())?;
        self.sink.write_all(payload)?;
        self.first_id.get_or_insert(id);
        self.n_events += 1;
        self.n_bytes += (EVENT_HEADER_BYTES + payload.len()) as u64;
        Ok(())
    }

    /// Completes the file header, flushes and returns the sink.
    ///
    /// # Errors
    /// [`Error::Io`].
    pub fn finish(mut self) -> Result<W> {
        self.sink.rewind()?;
        self.write_file_header()?;
        self.sink.seek(SeekFrom::End(0))?;
        self.sink.flush()?;
        Ok(self.sink)
    }

    fn write_file_header(&mut self) -> io::Result<()> {
        let id = self.first_id.unwrap_or_default();
        let fields =
            [FILE_HEADER_BYTES as u32, self.n_events, id.run, id.lumi].map(u32::to_le_bytes);
        self.sink.write_all(
            &[
                b"RAW_0002",
                fields.as_flattened(),
                &self.n_bytes.to_le_bytes(),
            ]
            .concat(),
        )
    }
}
