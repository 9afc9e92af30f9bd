//! One kind of line end, so that the line numbers in errors are right for every file.

use std::io::{Read, Result};

/// Reads CRLF and CR as LF.
pub(crate) struct LineFeeds<R> {
    inner: R,
    follows_return: bool,
}

impl<R> LineFeeds<R> {
    pub fn new(inner: R) -> Self {
        Self {
            inner,
            follows_return: false,
        }
    }
}

impl<R: Read> Read for LineFeeds<R> {
    fn read(&mut self, buffer: &mut [u8]) -> Result<usize> {
        loop {
            let n_read = self.inner.read(buffer)?;
            if n_read == 0
                || !(self.follows_return || memchr::memchr(b'\r', &buffer[..n_read]).is_some())
            {
                return Ok(n_read);
            }
            let mut n_kept = 0;
            for at in 0..n_read {
                let byte = buffer[at];
                buffer[n_kept] = if byte == b'\r' { b'\n' } else { byte };
                n_kept += usize::from(!(self.follows_return && byte == b'\n'));
                self.follows_return = byte == b'\r';
            }
            if n_kept > 0 {
                return Ok(n_kept);
            }
        }
    }
}
