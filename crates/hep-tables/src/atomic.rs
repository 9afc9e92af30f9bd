//! Output that appears whole or not at all.

use std::fs::{self, File};
use std::io::{self, BufWriter, Seek, SeekFrom, Write};
use std::path::{Path, PathBuf};

use flate2::Compression;
use flate2::write::GzEncoder;
use rayon::prelude::*;
use tempfile::TempPath;

use crate::file::is_gzipped;
use crate::{Error, Result};

const BUFFER_BYTES: usize = 1 << 16;
/// A gzip member holds this much, so that the file does not depend on the number of threads.
const MEMBER_BYTES: usize = 1 << 18;
const MEMBERS_PER_THREAD: usize = 4;
const GZIP_LEVEL: u32 = 2;

/// Output that nobody sees until [`AtomicFile::commit`]. Dropping it leaves the old file as it was,
/// and so does the death of the process.
pub struct AtomicFile {
    name: PathBuf,
    target: Target,
    draft: BufWriter<File>,
    /// For a gzipped file, what is still to be compressed.
    unpacked: Option<Vec<u8>>,
}

enum Target {
    /// The draft lies beside it, under this name if it has one yet, and is renamed.
    File(PathBuf, Option<TempPath>),
    /// A pipe or a device, which a rename would destroy. The draft is copied.
    Stream(Box<dyn Write + Send>),
}

/// Makes something under an unused hidden name beside `target`.
fn beside<T>(target: &Path, make: impl FnMut(&Path) -> io::Result<T>) -> io::Result<(T, TempPath)> {
    let made = tempfile::Builder::new()
        .prefix(".hepaccel-")
        .make_in(folder(target), make);
    made.map(tempfile::NamedTempFile::into_parts)
}

fn folder(target: &Path) -> &Path {
    target.parent().unwrap_or(target)
}

/// Files without a name, which vanish with a process that is killed.
#[cfg(target_os = "linux")]
mod nameless {
    use std::fs::File;
    use std::io;
    use std::os::fd::AsRawFd;
    use std::path::{Path, PathBuf};

    use rustix::fs::{AtFlags, CWD, Mode, OFlags};

    fn handle(file: &File) -> PathBuf {
        format!("/proc/self/fd/{}", file.as_raw_fd()).into()
    }

    /// `None` on file systems that have no such files, such as NFS.
    pub fn create(folder: &Path) -> Option<File> {
        let flags = OFlags::TMPFILE | OFlags::RDWR | OFlags::CLOEXEC;
        let file = rustix::fs::open(folder, flags, Mode::from(0o666)).ok()?;
        Some(File::from(file)).filter(|file| handle(file).exists())
    }

    pub fn link(file: &File, name: &Path) -> io::Result<()> {
        Ok(rustix::fs::linkat(
            CWD,
            handle(file),
            CWD,
            name,
            AtFlags::SYMLINK_FOLLOW,
        )?)
    }
}

#[cfg(not(target_os = "linux"))]
mod nameless {
    use super::{File, Path, io};

    pub fn create(_: &Path) -> Option<File> {
        None
    }

    pub fn link(_: &File, _: &Path) -> io::Result<()> {
        Err(io::ErrorKind::Unsupported.into())
    }
}

impl AtomicFile {
    /// Starts a file, gzipped on all cores if its name ends in `.gz`.
    ///
    /// # Errors
    /// If its folder cannot be written to.
    pub fn create(path: impl AsRef<Path>) -> Result<Self> {
        let path = path.as_ref();
        Self::start(path).map_err(|cause| Error::write(path, cause))
    }

    /// Starts standard output. It is held in the temporary folder until the commit.
    ///
    /// # Errors
    /// If that folder cannot be written to.
    pub fn stdout() -> Result<Self> {
        let draft =
            tempfile::tempfile().map_err(|cause| Error::write(&std::env::temp_dir(), cause))?;
        let target = Target::Stream(Box::new(io::stdout()));
        Ok(Self::new(Path::new("standard output"), target, draft))
    }

    fn start(path: &Path) -> io::Result<Self> {
        let old = fs::metadata(path).ok();
        if old.as_ref().is_some_and(|old| !old.is_file()) {
            let target = Target::Stream(Box::new(File::options().write(true).open(path)?));
            return Ok(Self::new(path, target, tempfile::tempfile()?));
        }
        // A link keeps pointing at the new contents.
        let target = if old.is_some() {
            path.canonicalize()
        } else {
            std::path::absolute(path)
        }?;
        let (draft, draft_name) = match nameless::create(folder(&target)) {
            Some(draft) => (draft, None),
            // `File::create_new` honours the umask. tempfile's own files would shut colleagues out.
            None => beside(&target, |name| File::create_new(name))
                .map(|(draft, name)| (draft, Some(name)))?,
        };
        if let Some(old) = old {
            draft.set_permissions(old.permissions())?;
        }
        Ok(Self::new(path, Target::File(target, draft_name), draft))
    }

    fn new(name: &Path, target: Target, draft: File) -> Self {
        Self {
            name: name.to_owned(),
            target,
            draft: BufWriter::with_capacity(BUFFER_BYTES, draft),
            unpacked: is_gzipped(name).then(Vec::new),
        }
    }

    /// The file's name, for messages.
    pub fn name(&self) -> &Path {
        &self.name
    }

    /// Puts all that was written on the disk, still unseen, so that a commit has nothing left that
    /// a full disk could stop. Call it on every output of a job before committing any.
    ///
    /// # Errors
    /// If the disk is full.
    pub fn sync(&mut self) -> Result<()> {
        self.write_out()
            .map_err(|cause| Error::write(&self.name, cause))
    }

    fn write_out(&mut self) -> io::Result<()> {
        self.pack()?;
        // Even an empty gzip file has a member.
        if self.unpacked.is_some() && self.draft.stream_position()? == 0 {
            self.draft.write_all(&member(&[])?)?;
        }
        self.draft.flush()?;
        match self.target {
            Target::File(..) => self.draft.get_ref().sync_all(),
            Target::Stream(_) => Ok(()),
        }
    }

    /// Makes what was written the file's contents.
    ///
    /// # Errors
    /// If the disk is full, or the reader of a pipe has gone.
    pub fn commit(mut self) -> Result<()> {
        self.sync()?;
        publish(self.draft.get_mut(), self.target).map_err(|cause| Error::write(&self.name, cause))
    }

    fn pack(&mut self) -> io::Result<()> {
        if let Some(unpacked) = &mut self.unpacked {
            let members: Vec<_> = unpacked.par_chunks(MEMBER_BYTES).map(member).collect();
            unpacked.clear();
            for member in members {
                self.draft.write_all(&member?)?;
            }
        }
        Ok(())
    }
}

fn member(bytes: &[u8]) -> io::Result<Vec<u8>> {
    let mut encoder = GzEncoder::new(Vec::new(), Compression::new(GZIP_LEVEL));
    encoder.write_all(bytes)?;
    encoder.finish()
}

fn publish(draft: &mut File, target: Target) -> io::Result<()> {
    match target {
        Target::File(path, Some(name)) => Ok(name.persist(path)?),
        Target::File(path, None) => Ok(beside(&path, |name| nameless::link(draft, name))?
            .1
            .persist(path)?),
        Target::Stream(mut stream) => {
            draft.rewind()?;
            io::copy(draft, &mut stream)?;
            stream.flush()
        }
    }
}

impl Write for AtomicFile {
    fn write(&mut self, bytes: &[u8]) -> io::Result<usize> {
        let Some(unpacked) = &mut self.unpacked else {
            return self.draft.write(bytes);
        };
        let round = MEMBER_BYTES * MEMBERS_PER_THREAD * rayon::current_num_threads();
        let room = (unpacked.len() + 1).next_multiple_of(round) - unpacked.len();
        let count = bytes.len().min(room);
        unpacked.extend_from_slice(&bytes[..count]);
        if count == room {
            self.pack()?;
        }
        Ok(count)
    }

    fn flush(&mut self) -> io::Result<()> {
        self.draft.flush()
    }
}

/// Fails for a gzipped file.
impl Seek for AtomicFile {
    fn seek(&mut self, position: SeekFrom) -> io::Result<u64> {
        match self.unpacked {
            Some(_) => Err(io::ErrorKind::NotSeekable.into()),
            None => self.draft.seek(position),
        }
    }
}
