//! `--trace`: every stage's span, in Chrome's trace format.

use std::io::{self, Write};
use std::path::{Path, PathBuf};
use std::sync::{Arc, Mutex};

use anyhow::{Context, Result, ensure};
use hep_tables::AtomicFile;
use tracing_chrome::{ChromeLayerBuilder, FlushGuard};
use tracing_subscriber::layer::SubscriberExt;

/// The file, or why it could not be written: the tracing library would panic on an error.
#[derive(Clone)]
struct Draft(Arc<Mutex<io::Result<AtomicFile>>>);

impl Write for Draft {
    fn write(&mut self, bytes: &[u8]) -> io::Result<usize> {
        if let Ok(mut draft) = self.0.lock()
            && let Ok(file) = &mut *draft
            && let Err(error) = file.write_all(bytes)
        {
            *draft = Err(error);
        }
        Ok(bytes.len())
    }

    fn flush(&mut self) -> io::Result<()> {
        Ok(())
    }
}

pub struct Trace {
    path: PathBuf,
    draft: Draft,
    guard: FlushGuard,
}

impl Trace {
    pub fn start(path: &Path) -> Result<Self> {
        ensure!(
            hep_tables::extension(path) == "json",
            "cannot write {}: a trace is a .json file",
            path.display()
        );
        let draft = Draft(Arc::new(Mutex::new(Ok(AtomicFile::create(path)?))));
        let (layer, guard) = ChromeLayerBuilder::new()
            .writer(draft.clone())
            .include_args(true)
            .include_locations(false)
            .build();
        tracing::subscriber::set_global_default(tracing_subscriber::registry().with(layer))?;
        Ok(Self {
            path: path.to_owned(),
            draft,
            guard,
        })
    }

    /// Publishes the trace, unless it would replace one of the job's `files`.
    pub fn finish<'a>(self, mut files: impl Iterator<Item = &'a PathBuf>) -> Result<()> {
        drop(self.guard);
        let (own, name) = (self.path.canonicalize().ok(), self.path.display());
        let is_taken = own.is_some() && files.any(|file| file.canonicalize().ok() == own);
        ensure!(
            !is_taken,
            "cannot write the trace to {name}: it is one of the job's files"
        );
        let draft = Arc::into_inner(self.draft.0).and_then(|draft| draft.into_inner().ok());
        let file = draft.context("the trace was not finished")?;
        Ok(file
            .map_err(|cause| anyhow::anyhow!("cannot write {name}: {cause}"))?
            .commit()?)
    }
}
