//! The record of how an output was made.

use std::collections::BTreeMap;
use std::fmt::Debug;
use std::fs::File;
use std::io::{self, BufRead, BufReader};
use std::path::{Path, PathBuf};
use std::sync::{Arc, Weak, mpsc};
use std::thread::{self, JoinHandle};

use serde::Serialize;
use serde_json::{Value, json};
use sha2::{Digest, Sha256};

use crate::Options;

/// Hashes files beside the job's own work. Dropping it ends that.
pub(super) struct Checksums {
    files: mpsc::Sender<PathBuf>,
    thread: JoinHandle<BTreeMap<PathBuf, Value>>,
    is_wanted: Arc<()>,
}

impl Checksums {
    pub fn start() -> Self {
        let ((files, queue), is_wanted) = (mpsc::channel::<PathBuf>(), Arc::new(()));
        let wanted = Arc::downgrade(&is_wanted);
        let thread = thread::spawn(move || {
            let mut records = BTreeMap::new();
            for path in queue {
                records
                    .entry(path)
                    .or_insert_with_key(|path| describe(path, &wanted));
            }
            records
        });
        Self {
            files,
            thread,
            is_wanted,
        }
    }

    pub fn add(&self, path: &Path) {
        // The thread outlives its queue.
        let _ = self.files.send(path.to_owned());
    }

    fn finish(self) -> Vec<Value> {
        drop(self.files);
        let records = self.thread.join().unwrap_or_default();
        drop(self.is_wanted);
        records.into_values().collect()
    }
}

/// A pipe has no checksum, since reading it here would take its bytes from the job.
fn describe(path: &Path, is_wanted: &Weak<()>) -> Value {
    let hash = path.is_file().then(|| hash(path, is_wanted).ok());
    let (bytes, sha256) = hash.flatten().unzip();
    json!({ "file": path.to_string_lossy(), "bytes": bytes, "sha256": sha256 })
}

fn hash(path: &Path, is_wanted: &Weak<()>) -> io::Result<(usize, String)> {
    let _span = tracing::info_span!("checksum").entered();
    let mut file = BufReader::with_capacity(1 << 18, File::open(path)?);
    let (mut hasher, mut n_bytes) = (Sha256::new(), 0);
    while is_wanted.strong_count() > 0 && !file.fill_buf()?.is_empty() {
        hasher.update(file.buffer());
        n_bytes += file.buffer().len();
        file.consume(file.buffer().len());
    }
    let digest = hasher.finalize();
    let text = digest.iter().map(|byte| format!("{byte:02x}")).collect();
    Ok((n_bytes, text))
}

/// It names neither device nor time, so that a repeated job gives the same bytes.
pub(super) fn record(
    command: &str,
    job: &(impl Serialize + Debug),
    options: &Options,
    checksums: Checksums,
) -> String {
    // Through text, so that a float of 32 bits keeps its short form. JSON has no room for a file
    // name that is not Unicode.
    let settings = serde_json::to_string(job).and_then(|text| text.parse::<Value>());
    let record = json!({
        "program": "hepaccel",
        "version": env!("CARGO_PKG_VERSION"),
        "command": command,
        "job": settings.unwrap_or_else(|_| format!("{job:?}").into()),
        "columns": options.columns,
        "skip": options.skip,
        "max_events": options.max_events,
        "inputs": checksums.finish(),
    });
    format!("{record:#}\n")
}
