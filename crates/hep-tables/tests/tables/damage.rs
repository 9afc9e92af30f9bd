//! Damaged and absurd files give an error that names the file, and no panic or huge allocation.

use std::alloc::{GlobalAlloc, Layout, System};
use std::io::Write;
use std::path::Path;
use std::sync::atomic::{AtomicUsize, Ordering};

use hep_tables::{Events, Grouping, Reader, Renames, Result, Schema, column_names, file_of};
use rand::{Rng, SeedableRng};
use rand_chacha::ChaCha8Rng;
use test_support::mutation_rounds;

use crate::{check_error, fixture};

/// No test here needs more at once, and a size taken from a damaged file mostly is more.
const MAX_ALLOCATION: usize = 300 << 20;

static LARGEST_ALLOCATION: AtomicUsize = AtomicUsize::new(0);

struct Watched;

// SAFETY: every request goes to the system's allocator unchanged.
unsafe impl GlobalAlloc for Watched {
    unsafe fn alloc(&self, layout: Layout) -> *mut u8 {
        if layout.size() > MAX_ALLOCATION {
            LARGEST_ALLOCATION.fetch_max(layout.size(), Ordering::Relaxed);
        }
        // SAFETY: the caller's promises about `layout` carry over.
        unsafe { System.alloc(layout) }
    }

    unsafe fn dealloc(&self, pointer: *mut u8, layout: Layout) {
        // SAFETY: `pointer` came from `alloc`, and so from the system's allocator.
        unsafe { System.dealloc(pointer, layout) }
    }
}

#[global_allocator]
static ALLOCATOR: Watched = Watched;

fn read_everything(path: &Path) -> Result<()> {
    let schema = Schema::new(["energy"])
        .optional(["det_id", "name", "ids"])
        .lists(["ids"]);
    column_names(path)?;
    let mut events = Events::open(path, &schema, &Renames::default(), Grouping::Consecutive)?;
    events.skip_events(2)?;
    for event in events {
        let (_, rows) = event?;
        rows.column::<f32>("energy")?;
        rows.optional::<u32>("det_id")?;
        rows.optional::<String>("name")?;
        rows.optional::<Vec<u64>>("ids")?;
        rows.place(rows.lines().len().checked_sub(1));
    }
    Ok(())
}

fn mutate(bytes: &mut Vec<u8>, random: &mut ChaCha8Rng) {
    let [at, from] = [0; 2].map(|_| random.random_range(0..bytes.len() - 5));
    match random.random_range(0..6) {
        0 => bytes[at] ^= 1 << random.random_range(0..8),
        1 => bytes[at] = random.random(),
        2 => bytes[at] = b"\",\n\r #.-\0"[random.random_range(0..9)],
        // The largest `i32` in Thrift's form.
        3 => bytes[at..at + 5].copy_from_slice(b"\xfe\xff\xff\xff\x0f"),
        4 => drop(bytes.splice(at..=at, *b"\xfe\xff\xff\xff\x0f")),
        _ => bytes.copy_within(from..from + 4, at),
    }
}

#[test]
fn seeded_mutations() {
    let folder = tempfile::tempdir().unwrap();
    let rows = (0..60).map(|row| format!("{},{row},-{row}.25,x,1 2\n", row / 3));
    let text = "event,det_id,energy,name,ids\n".to_owned() + &rows.collect::<String>();
    let mut files = vec![
        ("plain.csv", text.clone().into_bytes()),
        ("quoted.csv", text.replace('x', "\"x\"").into_bytes()),
    ];
    for name in [
        "pandas_flat.parquet",
        "pyarrow_jagged.parquet",
        "pyarrow_v2.parquet",
        "uproot_events.root:ntuple",
        "uproot_events.root:jagged",
        "hepaccel_jagged.root",
        "hepaccel_jagged.parquet",
    ] {
        files.push((name, std::fs::read(file_of(&fixture(name))).unwrap()));
    }
    for (name, original) in files {
        let path = folder.path().join(name);
        let read = |bytes: &[u8]| {
            std::fs::write(file_of(&path), bytes).unwrap();
            std::panic::catch_unwind(|| read_everything(&path))
        };
        read(&original).unwrap().unwrap();
        let (rounds, mut n_noticed) = (mutation_rounds(300), 0);
        for seed in 0..rounds {
            let (mut random, mut bytes) = (
                ChaCha8Rng::seed_from_u64(test_support::mutation_seed(seed as u64)),
                original.clone(),
            );
            for _ in 0..random.random_range(1..=3) {
                mutate(&mut bytes, &mut random);
            }
            if let Err(error) = read(&bytes).unwrap_or_else(|_| panic!("{name}, seed {seed}")) {
                assert!(
                    error.to_string().contains(file_of(&path).to_str().unwrap()),
                    "{error}"
                );
                n_noticed += 1;
            }
            assert_eq!(
                LARGEST_ALLOCATION.load(Ordering::Relaxed),
                0,
                "{name}, seed {seed}"
            );
        }
        assert!(
            n_noticed > rounds / 20,
            "{name}: only {n_noticed} mutations were noticed"
        );
    }
}

#[test]
fn a_cut_or_foreign_file_says_so() {
    let folder = tempfile::tempdir().unwrap();
    let whole = std::fs::read(fixture("pandas_flat.parquet")).unwrap();
    for (name, bytes, expected) in [
        (
            "cut.parquet",
            &whole[..1000],
            "cut.parquet: the file is cut short",
        ),
        (
            "text.parquet",
            b"energy\n1\n2\n",
            "text.parquet: not a Parquet file",
        ),
        ("empty.parquet", b"", "empty.parquet: not a Parquet file"),
        ("text.root", b"energy\n1\n", "text.root: not a ROOT file"),
        (
            "open.csv",
            b"energy,name\n1,a\n2,\"b\n3,c\n",
            "open.csv, line 3: a quotation mark is never closed",
        ),
    ] {
        std::fs::write(folder.path().join(name), bytes).unwrap();
        check_error(read_everything(&folder.path().join(name)), expected);
    }
}

fn read_ids(path: &Path) -> Result<usize> {
    Ok(
        Reader::open(path, &Schema::new(["event"]), &Renames::default())?
            .read_all()?
            .len(),
    )
}

#[test]
fn files_past_a_limit_are_refused() {
    check_error(
        read_ids(&fixture("pyarrow_deep.parquet")),
        "nests more than 64 deep",
    );
    check_error(
        read_ids(&fixture("pyarrow_one_long_list.parquet")),
        "more values than the limit",
    );
    check_error(
        read_ids(&fixture("pyarrow_zeros.parquet")),
        "unpack to over 100 times",
    );

    let folder = tempfile::tempdir().unwrap();
    let member = |text: &[u8]| {
        let mut encoder = flate2::write::GzEncoder::new(Vec::new(), flate2::Compression::default());
        encoder.write_all(text).unwrap();
        encoder.finish().unwrap()
    };
    let path = folder.path().join("bomb.csv.gz");
    for (rows, expected) in [
        (b"11", "line 2: the row is longer than the limit of 16 MiB"),
        (b"1\n", "unpack to over 100 times"),
    ] {
        std::fs::write(
            &path,
            [
                member(b"event\n"),
                member(&rows.repeat(1 << 19)).repeat(100),
            ]
            .concat(),
        )
        .unwrap();
        check_error(read_ids(&path), expected);
    }
}

#[test]
fn a_page_that_claims_two_gigabytes_is_refused_unread() {
    let folder = tempfile::tempdir().unwrap();
    let (path, mut bytes) = (
        folder.path().join("t.parquet"),
        std::fs::read(fixture("pandas_flat.parquet")).unwrap(),
    );
    // The first page's type, unpacked size and stored size follow the file's magic.
    bytes[4..14].copy_from_slice(b"\x15\x04\x15\xfe\xff\xff\xff\x0f\x15\x20");
    std::fs::write(&path, bytes).unwrap();
    check_error(
        read_ids(&path),
        "column \"event\", row group 0: the page at byte 4 would unpack from 16 to 2147483647",
    );
}
