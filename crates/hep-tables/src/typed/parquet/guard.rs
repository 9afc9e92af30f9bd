//! Keeps the `parquet` crate from panicking on a damaged file, or allocating on the word of one.

use std::cell::Cell;
use std::fs::File;
use std::io::{self, Read};
use std::os::unix::fs::FileExt;
use std::panic::{self, AssertUnwindSafe};
use std::sync::atomic::{AtomicI64, Ordering};
use std::sync::{Arc, Once};

use bytes::Bytes;
use parquet::basic::Encoding;
use parquet::column::page::{Page, PageMetadata, PageReader};
use parquet::errors::{ParquetError, Result};
use parquet::file::reader::{ChunkReader, Length};

/// A page may unpack to this much, and [`MAX_RATIO`] times its stored size.
pub(super) const ALWAYS_ALLOWED_BYTES: u64 = 64 << 20;
pub(super) const MAX_RATIO: u64 = 100;
/// Covers most page headers.
const HEADER_BYTES: u64 = 256;

pub(super) fn refusal(cause: impl Into<String>) -> ParquetError {
    ParquetError::General(cause.into())
}

thread_local! {
    static IS_GUARDED: Cell<bool> = const { Cell::new(false) };
}

/// Turns a panic of `read` into an error, and keeps its message off the screen.
pub(super) fn guarded<T>(read: impl FnOnce() -> Result<T>) -> Result<T> {
    static HOOK: Once = Once::new();
    HOOK.call_once(|| {
        let report = panic::take_hook();
        panic::set_hook(Box::new(move |panic| {
            if !IS_GUARDED.get() {
                report(panic);
            }
        }));
    });
    IS_GUARDED.set(true);
    let result = panic::catch_unwind(AssertUnwindSafe(read));
    IS_GUARDED.set(false);
    result.unwrap_or_else(|_| Err(refusal("its bytes contradict each other")))
}

/// A file that threads read at any position, within its length.
#[derive(Clone)]
pub(super) struct Source {
    file: Arc<File>,
    size: u64,
}

impl Source {
    pub fn new(file: File) -> io::Result<Self> {
        Ok(Self {
            size: file.metadata()?.len(),
            file: Arc::new(file),
        })
    }
}

impl Length for Source {
    fn len(&self) -> u64 {
        self.size
    }
}

impl ChunkReader for Source {
    type T = PageHeader;

    fn get_read(&self, position: u64) -> Result<PageHeader> {
        Ok(PageHeader {
            source: self.clone(),
            position,
            bytes: None,
        })
    }

    fn get_bytes(&self, start: u64, length: usize) -> Result<Bytes> {
        if start.saturating_add(length as u64) > self.size {
            return Err(refusal(format!(
                "{length} bytes at byte {start} do not fit a file of {} bytes",
                self.size
            )));
        }
        let mut bytes = vec![0; length];
        self.file.read_exact_at(&mut bytes, start)?;
        Ok(bytes.into())
    }
}

/// The bytes from the start of a page on. The first read checks the sizes that they claim.
pub(super) struct PageHeader {
    source: Source,
    position: u64,
    bytes: Option<Bytes>,
}

impl Read for PageHeader {
    fn read(&mut self, out: &mut [u8]) -> io::Result<usize> {
        let mut bytes = match self.bytes.take() {
            Some(bytes) if !bytes.is_empty() => bytes,
            before => {
                let length = self
                    .source
                    .size
                    .saturating_sub(self.position)
                    .min(HEADER_BYTES);
                let bytes = self.source.get_bytes(self.position, length as usize)?;
                if before.is_none() {
                    check_page_size(&bytes).map_err(|cause| {
                        io::Error::other(format!("the page at byte {} {cause}", self.position))
                    })?;
                }
                self.position += length;
                bytes
            }
        };
        let taken = bytes.split_to(out.len().min(bytes.len()));
        out[..taken.len()].copy_from_slice(&taken);
        self.bytes = Some(bytes);
        Ok(taken.len())
    }
}

/// Takes an integer that is stored seven bits to a byte.
pub(super) fn varint(bytes: &mut &[u8]) -> Option<u64> {
    let length = bytes.iter().take(10).position(|&digit| digit < 0x80)? + 1;
    let digits = bytes.split_off(..length)?.iter();
    Some(digits.rfold(0, |value, &digit| value << 7 | u64::from(digit & 0x7f)))
}

/// A header begins with three integers in Thrift's compact form: type, unpacked and stored size.
fn check_page_size(mut header: &[u8]) -> std::result::Result<(), String> {
    const NEXT_FIELD_I32: u8 = 0x15;
    let mut field = || {
        header = header.strip_prefix(&[NEXT_FIELD_I32])?;
        u32::try_from(varint(&mut header)?)
            .ok()
            .map(|zigzag| u64::from(zigzag >> 1))
    };
    match (field(), field(), field()) {
        (Some(_), Some(size), Some(stored))
            if size <= ALWAYS_ALLOWED_BYTES + MAX_RATIO * stored =>
        {
            Ok(())
        }
        (Some(_), Some(size), Some(stored)) => Err(format!(
            "would unpack from {stored} to {size} bytes, which is past the limit"
        )),
        _ => Err("has no header".to_owned()),
    }
}

/// Pages whose counts are checked before a decoder sees them.
pub(super) struct CheckedPages {
    pub pages: Box<dyn PageReader>,
    /// How many more values the read in progress may unpack.
    pub allowance: Arc<AtomicI64>,
}

impl Iterator for CheckedPages {
    type Item = Result<Page>;

    fn next(&mut self) -> Option<Self::Item> {
        self.get_next_page().transpose()
    }
}

impl PageReader for CheckedPages {
    fn get_next_page(&mut self) -> Result<Option<Page>> {
        let Some(page) = self.pages.get_next_page()? else {
            return Ok(None);
        };
        let (count, size) = (i64::from(page.num_values()), page.buffer().len() as i64);
        if page.is_dictionary_page() && count > size {
            return Err(refusal(format!(
                "a dictionary of {size} bytes claims {count} values"
            )));
        }
        if self.allowance.fetch_sub(count, Ordering::Relaxed) < count {
            return Err(refusal(
                "it unpacks to more values than the limit for a file of its size",
            ));
        }
        // Their decoders allocate for a count that lies deep inside the page.
        if let Encoding::DELTA_BYTE_ARRAY | Encoding::DELTA_LENGTH_BYTE_ARRAY = page.encoding() {
            return Err(refusal(
                "delta-encoded text is not supported; write it plain or with a dictionary",
            ));
        }
        Ok(Some(page))
    }

    fn peek_next_page(&mut self) -> Result<Option<PageMetadata>> {
        self.pages.peek_next_page()
    }

    fn skip_next_page(&mut self) -> Result<()> {
        self.pages.skip_next_page()
    }

    fn at_record_boundary(&mut self) -> Result<bool> {
        self.pages.at_record_boundary()
    }
}
