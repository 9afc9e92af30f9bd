//! What the tests and benchmarks of every crate share: the public data, the GPU, and saying so
//! when either is missing.

use std::fmt::{Debug, Display};
use std::io::{Read, Write};
use std::path::{Path, PathBuf};
use std::str::FromStr;
use std::{env, fs, thread};

pub use gpu_core::Backend;
use gpu_core::Device;

/// Makes the tests `<body>::cpu` and `<body>::cuda` from each `fn <body>(backend: Backend)`.
#[macro_export]
macro_rules! on_each_backend {
    ($($body:ident),+ $(,)?) => {$(
        mod $body {
            #[test]
            fn cpu() {
                super::$body($crate::Backend::Cpu);
            }

            #[test]
            fn cuda() {
                if let Some(device) = $crate::gpu() {
                    super::$body($crate::Backend::Cuda(device.ordinal()));
                }
            }
        }
    )+};
}

/// Says that the running test is skipped. It writes past the harness, which hides `eprintln!`.
pub fn skip(reason: impl Display) {
    let line = format!(
        "SKIPPED {}: {reason}\n",
        thread::current().name().unwrap_or("a test")
    );
    std::io::stderr()
        .write_all(line.as_bytes())
        .expect("standard error is open");
}

/// The first GPU, or `None` after saying that the test is skipped.
///
/// # Panics
/// If there is none and `HEPACCEL_REQUIRE_GPU` is 1.
pub fn gpu() -> Option<Device> {
    Device::open(0).inspect_err(skip_for_lack_of_gpu).ok()
}

/// Says that the running test is skipped because no GPU could be opened.
///
/// # Panics
/// If `HEPACCEL_REQUIRE_GPU` is 1.
pub fn skip_for_lack_of_gpu(error: &impl Display) {
    assert!(
        !is_set("HEPACCEL_REQUIRE_GPU"),
        "a GPU is required, but {error}"
    );
    skip(error);
}

/// A file or folder of the public data, or `None` after saying that the test is skipped.
///
/// The data is in `HEPACCEL_DATA`, or else in `../shared/data` beside the checkout.
///
/// # Panics
/// If the data is there but lacks this file.
pub fn data_file(relative: impl AsRef<Path>) -> Option<PathBuf> {
    let beside_checkout = || Path::new(env!("CARGO_MANIFEST_DIR")).join("../../../shared/data");
    let root = env::var_os("HEPACCEL_DATA").map_or_else(beside_checkout, PathBuf::from);
    if !root.is_dir() {
        skip("the public data was not found: set HEPACCEL_DATA");
        return None;
    }
    let path = root.join(relative);
    assert!(path.exists(), "the public data lacks {}", path.display());
    Some(path)
}

/// How many damaged inputs a mutation test tries: `quick`, times `HEPACCEL_MUTATIONS` if that is set.
///
/// # Panics
/// If the variable is no whole number.
pub fn mutation_rounds(quick: usize) -> usize {
    let factor = |text: String| text.parse().expect("HEPACCEL_MUTATIONS is a whole number");
    quick * env::var("HEPACCEL_MUTATIONS").map_or(1, factor)
}

/// A mutation test's `seed`, moved far on by each step of `HEPACCEL_SEED`, so that processes can share
/// a long search.
///
/// # Panics
/// If the variable is no whole number.
pub fn mutation_seed(seed: u64) -> u64 {
    let series = |text: String| text.parse().expect("HEPACCEL_SEED is a whole number");
    seed + (env::var("HEPACCEL_SEED").map_or(0u64, series) << 32)
}

fn is_set(variable: &str) -> bool {
    env::var_os(variable).is_some_and(|value| value == "1")
}

/// A file's bytes, unpacked if its name ends in `.gz`.
///
/// # Panics
/// If it cannot be read.
pub fn read_bytes(path: impl AsRef<Path>) -> Vec<u8> {
    let path = path.as_ref();
    let stored = fs::read(path).unwrap_or_else(|error| panic!("{}: {error}", path.display()));
    if path.extension().is_none_or(|extension| extension != "gz") {
        return stored;
    }
    let mut bytes = Vec::new();
    flate2::read::MultiGzDecoder::new(&stored[..])
        .read_to_end(&mut bytes)
        .expect("valid gzip");
    bytes
}

/// A clean CSV file, read without the product's own reader. Every method panics on bad input.
pub struct Table {
    names: Vec<String>,
    rows: Vec<csv::StringRecord>,
}

impl Table {
    /// Reads a file whose first line names the columns.
    pub fn read(path: impl AsRef<Path>) -> Self {
        let mut table = Self::read_headless(path, &[]);
        table.names = table
            .rows
            .remove(0)
            .iter()
            .map(|name| name.trim().to_owned())
            .collect();
        table
    }

    /// Reads a file that has no header line.
    pub fn read_headless(path: impl AsRef<Path>, names: &[&str]) -> Self {
        let bytes = read_bytes(path);
        let reader = csv::ReaderBuilder::new()
            .has_headers(false)
            .from_reader(&bytes[..]);
        let rows = reader
            .into_records()
            .collect::<Result<_, _>>()
            .expect("valid CSV");
        Self {
            names: names.iter().map(|&name| name.to_owned()).collect(),
            rows,
        }
    }

    /// The number of rows.
    pub fn n_rows(&self) -> usize {
        self.rows.len()
    }

    /// Whether there is a column of that name.
    pub fn has(&self, name: &str) -> bool {
        self.names.iter().any(|known| known == name)
    }

    /// A column's values.
    pub fn column<T: FromStr<Err: Debug>>(&self, name: &str) -> Vec<T> {
        let index = self.names.iter().position(|known| known == name);
        let index = index.unwrap_or_else(|| panic!("no column {name} among {:?}", self.names));
        let parse = |cell: &str| {
            cell.parse()
                .unwrap_or_else(|e| panic!("{name}: {cell:?}: {e:?}"))
        };
        self.rows
            .iter()
            .map(|row| parse(row[index].trim()))
            .collect()
    }
}
