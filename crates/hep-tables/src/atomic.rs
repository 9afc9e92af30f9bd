//! Output that appears whole or not at all.

use std::fs::{self, File};
use std::io::{self, BufWriter, Seek, Write};
use std::path::{Path, PathBuf};

use flate2::Compression;
use flate2::write::GzEncoder;
use tempfile::NamedTempFile;

use crate::file::is_gzipped;
use crate::{Error, Result};

/// Output that nobody sees until [`AtomicFile::commit`]. Dropping it leaves the old file as it was.
pub struct AtomicFile {
    name: PathBuf,
    target: Target,
    draft: Draft,
}

enum Target {
    /// The draft lies beside it, and is renamed.
    File(PathBuf),
    /// A pipe or a device, which a rename would destroy. The draft is copied.
    Stream(Box<dyn Write + Send>),
}

enum Draft {
    Plain(BufWriter<NamedTempFile>),
    Gzipped(Box<GzEncoder<NamedTempFile>>),
}

impl AtomicFile {
    /// Starts a file, gzipped if its name ends in `.gz`.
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
            NamedTempFile::new().map_err(|cause| Error::write(&std::env::temp_dir(), cause))?;
        Ok(Self::new(
            Path::new("standard output"),
            Target::Stream(Box::new(io::stdout())),
            draft,
        ))
    }

    fn start(path: &Path) -> io::Result<Self> {
        let old = fs::metadata(path).ok();
        if old.as_ref().is_some_and(|old| !old.is_file()) {
            let stream = File::options().write(true).open(path)?;
            return Ok(Self::new(
                path,
                Target::Stream(Box::new(stream)),
                NamedTempFile::new()?,
            ));
        }
        // A link keeps pointing at the new contents.
        let target = if old.is_some() {
            path.canonicalize()
        } else {
            std::path::absolute(path)
        }?;
        let folder = target.parent().unwrap_or(&target);
        // `File::create_new` honours the umask. tempfile's own files would shut colleagues out.
        let draft = tempfile::Builder::new()
            .prefix(".hepaccel-")
            .make_in(folder, |name| File::create_new(name))?;
        if let Some(old) = old {
            draft.as_file().set_permissions(old.permissions())?;
        }
        Ok(Self::new(path, Target::File(target), draft))
    }

    fn new(name: &Path, target: Target, draft: NamedTempFile) -> Self {
        let draft = if is_gzipped(name) {
            Draft::Gzipped(Box::new(GzEncoder::new(draft, Compression::new(3))))
        } else {
            Draft::Plain(BufWriter::new(draft))
        };
        Self {
            name: name.to_owned(),
            target,
            draft,
        }
    }

    /// The file's name, for messages.
    pub fn name(&self) -> &Path {
        &self.name
    }

    /// Makes what was written the file's contents.
    ///
    /// # Errors
    /// If the disk is full, or the reader of a pipe has gone.
    pub fn commit(self) -> Result<()> {
        publish(self.draft, self.target).map_err(|cause| Error::write(&self.name, cause))
    }

    fn writer(&mut self) -> &mut dyn Write {
        match &mut self.draft {
            Draft::Plain(file) => file,
            Draft::Gzipped(encoder) => encoder,
        }
    }
}

fn publish(draft: Draft, target: Target) -> io::Result<()> {
    let mut draft = match draft {
        Draft::Plain(file) => file.into_inner()?,
        Draft::Gzipped(encoder) => encoder.finish()?,
    };
    match target {
        Target::File(path) => {
            draft.as_file().sync_all()?;
            draft.persist(path)?;
            Ok(())
        }
        Target::Stream(mut stream) => {
            draft.rewind()?;
            io::copy(&mut draft, &mut stream)?;
            stream.flush()
        }
    }
}

impl Write for AtomicFile {
    fn write(&mut self, bytes: &[u8]) -> io::Result<usize> {
        self.writer().write(bytes)
    }

    fn flush(&mut self) -> io::Result<()> {
        self.writer().flush()
    }
}
