//! Reads at any position of the file, from any thread.

use std::fmt;
use std::io::{Read, Seek, SeekFrom};
use std::path::{Path, PathBuf};
use std::sync::{Mutex, PoisonError};

use crate::error::{Error, Result};

trait Input: Read + Seek + Send {}
impl<T: Read + Seek + Send> Input for T {}

pub(crate) struct Source {
    input: Mutex<Box<dyn Input>>,
    size: u64,
    path: Option<PathBuf>,
}

impl Source {
    pub(crate) fn new(
        mut input: impl Read + Seek + Send + 'static,
        path: Option<&Path>,
    ) -> Result<Self> {
        let size = input.seek(SeekFrom::End(0))?;
        Ok(Self {
            input: Mutex::new(Box::new(input)),
            size,
            path: path.map(Path::to_owned),
        })
    }

    /// Puts the file's path, if it has one, in front of an error that is about to leave the crate.
    pub(crate) fn locate(&self, error: Error) -> Error {
        match &self.path {
            Some(path) => error.within(path.display()),
            None => error,
        }
    }

    pub(crate) fn size(&self) -> u64 {
        self.size
    }

    /// Reads exactly `count` bytes, allocating only if the file has them.
    pub(crate) fn read(&self, position: u64, count: usize) -> Result<Vec<u8>> {
        if position
            .checked_add(count as u64)
            .is_none_or(|end| end > self.size)
        {
            let cause = format!(
                "a record of {count} bytes here does not fit a file of {} bytes",
                self.size
            );
            return Err(Error::damaged(position, cause));
        }
        let mut bytes = vec![0; count];
        // Every read seeks first, so one that panicked leaves nothing to repair.
        let mut input = self.input.lock().unwrap_or_else(PoisonError::into_inner);
        input.seek(SeekFrom::Start(position))?;
        input.read_exact(&mut bytes)?;
        Ok(bytes)
    }

    /// Reads `count` bytes, or as many as the file still has.
    pub(crate) fn read_up_to(&self, position: u64, count: usize) -> Result<Vec<u8>> {
        self.read(
            position,
            self.size.saturating_sub(position).min(count as u64) as usize,
        )
    }
}

impl fmt::Debug for Source {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Source")
            .field("path", &self.path)
            .field("size", &self.size)
            .finish_non_exhaustive()
    }
}
