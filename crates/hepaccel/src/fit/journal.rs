//! The checkpoint file of `fit sample`, which only ever grows.

use std::fs::File;
use std::io::{BufReader, Seek, SeekFrom};
use std::path::Path;
use std::time::{Duration, Instant};

use spline_fit::infer::{Checkpoint, Draw, Sampler};

use crate::{Error, Result};

/// Bounds the memory of the draws that wait for the next checkpoint.
const MOST_PENDING_VALUES: usize = 1 << 23;

pub(super) struct Journal<'a> {
    pub path: &'a Path,
    file: File,
    /// The bytes of the whole records. A kill may have left part of another after them.
    length: u64,
    pending: Vec<Draw>,
    has_news: bool,
    saved_at: Instant,
}

impl<'a> Journal<'a> {
    /// Opens or makes the file, and keeps other runs out of it.
    pub fn open(path: &'a Path) -> Result<Self> {
        let file = File::options()
            .read(true)
            .write(true)
            .create(true)
            .truncate(false)
            .open(path);
        let file = file.map_err(|cause| Error::output(path, cause))?;
        // Some cluster file systems have no locks; that is no reason to stop.
        if let Err(std::fs::TryLockError::WouldBlock) = file.try_lock() {
            return Err(Error::output(path, "another run is using this checkpoint"));
        }
        Ok(Self {
            path,
            file,
            length: 0,
            pending: Vec::new(),
            has_news: false,
            saved_at: Instant::now(),
        })
    }

    /// Hands each record to `take`, and returns the last.
    pub fn read(
        &mut self,
        mut take: impl FnMut(&Checkpoint) -> Result<()>,
    ) -> Result<Option<Checkpoint>> {
        let (mut reader, mut last) = (BufReader::new(&self.file), None);
        let unreadable = |cause| Error::in_file(self.path, cause);
        reader.rewind().map_err(unreadable)?;
        self.length = 0;
        loop {
            let record = Checkpoint::read(&mut reader).map_err(|cause| match self.length {
                0 => Error::in_file(self.path, cause),
                good => Error::in_file(
                    self.path,
                    format!("{cause}; cut the file to its first {good} bytes to go on from there"),
                ),
            });
            let Some(checkpoint) = record? else {
                return Ok(last);
            };
            self.length = reader.stream_position().map_err(unreadable)?;
            take(last.insert(checkpoint))?;
        }
    }

    /// Notes a step with its draws, and saves if `interval` has passed.
    pub fn add(&mut self, sampler: &Sampler, draws: Vec<Draw>, interval: Duration) -> Result<()> {
        self.has_news = true;
        self.pending.extend(draws);
        let n_values =
            self.pending.first().map_or(0, |draw| draw.point.len() + 20) * self.pending.len();
        if self.saved_at.elapsed() >= interval || n_values >= MOST_PENDING_VALUES {
            self.save(sampler)?;
        }
        Ok(())
    }

    pub fn save(&mut self, sampler: &Sampler) -> Result<()> {
        if std::mem::take(&mut self.has_news) {
            let checkpoint = sampler.checkpoint(std::mem::take(&mut self.pending));
            self.append(&checkpoint)
                .map_err(|cause| Error::output(self.path, cause))?;
            self.saved_at = Instant::now();
        }
        Ok(())
    }

    fn append(&mut self, checkpoint: &Checkpoint) -> std::result::Result<(), spline_fit::Error> {
        self.file.set_len(self.length)?;
        self.file.seek(SeekFrom::Start(self.length))?;
        checkpoint.write(&self.file)?;
        self.length = self.file.stream_position()?;
        Ok(self.file.sync_data()?)
    }
}

impl Drop for Journal<'_> {
    /// A run that was refused leaves no empty file behind.
    fn drop(&mut self) {
        if self
            .file
            .metadata()
            .is_ok_and(|file| file.is_file() && file.len() == 0)
        {
            let _ = std::fs::remove_file(self.path);
        }
    }
}
