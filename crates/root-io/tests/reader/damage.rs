//! Damaged files give errors that name the place: no panic, and no large allocation.

use std::alloc::{GlobalAlloc, Layout, System};
use std::cell::Cell;
use std::ops::Range;

use rand::{Rng, SeedableRng};
use rand_chacha::ChaCha8Rng;
use root_io::{Error, Field};
use twox_hash::XxHash3_64;

use crate::{CODECS, NTUPLE, SHAPES, SHAPES_626, WIDE, message, open, tree};

/// Ten times the largest of the files that are damaged here.
const MAX_ALLOCATION: usize = 1 << 20;
const ROUNDS: usize = 1000;

thread_local! {
    static LARGEST_ALLOCATION: Cell<usize> = const { Cell::new(0) };
}

struct Watched;

// SAFETY: every request goes to the system's allocator unchanged.
unsafe impl GlobalAlloc for Watched {
    unsafe fn alloc(&self, layout: Layout) -> *mut u8 {
        LARGEST_ALLOCATION.set(LARGEST_ALLOCATION.get().max(layout.size()));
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

/// Reads all that can be read, and returns the errors met on the way.
fn read_everything(bytes: &[u8]) -> Vec<Error> {
    let file = match open(bytes) {
        Ok(file) => file,
        Err(error) => return vec![error],
    };
    let mut errors = Vec::new();
    for key in file.keys() {
        if key.is_tree() || key.is_rntuple() {
            let fields = file.fields(key.name()).map_err(|error| errors.push(error));
            // A tree's plain numbers are read below.
            let is_new =
                |field: &&Field| key.is_rntuple() || field.is_text || field.depth > Some(1);
            for field in fields.iter().flatten().filter(is_new) {
                errors.extend((0..field.chunks.len()).filter_map(|chunk| field.read(chunk).err()));
            }
        }
        if !key.is_tree() {
            errors.extend(file.read(key).err());
            continue;
        }
        match file.tree(key.name()) {
            Ok(tree) => {
                for branch in tree.branches() {
                    errors.extend(branch.values::<f64>(..).err());
                    errors.extend(branch.bytes(branch.entries() / 2..).err());
                }
            }
            Err(error) => errors.push(error),
        }
    }
    errors
}

/// The RNTuple envelopes and small pages that end in their checksum. Sealing them again after the
/// damage lets it reach the parser.
fn sealed_ranges(bytes: &[u8]) -> Vec<Range<usize>> {
    let word = |at: usize| Some(u64::from_le_bytes(*bytes.get(at..)?.first_chunk()?));
    let is_sealed = |range: &Range<usize>| {
        word(range.end).is_some_and(|sum| sum == XxHash3_64::oneshot(&bytes[range.clone()]))
    };
    let candidates = |start: usize| {
        let envelope = word(start).filter(|word| (1..=3).contains(&(word & 0xffff)));
        let envelope = envelope.and_then(|word| ((word >> 16) as usize).checked_sub(8));
        envelope
            .into_iter()
            .chain([72, 120, 128])
            .map(move |length| start..start + length)
    };
    (0..bytes.len())
        .flat_map(candidates)
        .filter(is_sealed)
        .collect()
}

fn mutate(bytes: &mut [u8], random: &mut ChaCha8Rng) {
    let at = random.random_range(0..bytes.len() - 4);
    match random.random_range(0..4) {
        0 => bytes[at] ^= 1 << random.random_range(0..8),
        1 => bytes[at] = random.random(),
        2 => {
            let extremes = [0, 1, 0x3fff_ffff, 0x4000_0000, 0x7fff_ffff, u32::MAX];
            let word = extremes[random.random_range(0..extremes.len())];
            bytes[at..at + 4].copy_from_slice(&word.to_be_bytes());
        }
        _ => {
            let from = random.random_range(0..bytes.len() - 4);
            bytes.copy_within(from..from + 4, at);
        }
    }
}

#[test]
fn seeded_mutations() {
    let rounds = test_support::mutation_rounds(ROUNDS) as u64;
    for (file, original) in [SHAPES, SHAPES_626, CODECS, WIDE, NTUPLE]
        .into_iter()
        .enumerate()
    {
        let sealed = sealed_ranges(original);
        assert!(original != NTUPLE || sealed.len() > 20);
        let is_damage = |error: &Error| matches!(error, Error::Damaged { .. });
        assert!(!read_everything(original).iter().any(is_damage));
        let mut noticed = 0;
        for seed in 0..rounds {
            let mut random = ChaCha8Rng::seed_from_u64(test_support::mutation_seed(seed));
            let mut bytes = original.to_vec();
            for _ in 0..random.random_range(1..=8) {
                mutate(&mut bytes, &mut random);
            }
            for range in &sealed {
                let checksum = XxHash3_64::oneshot(&bytes[range.clone()]);
                bytes[range.end..][..8].copy_from_slice(&checksum.to_le_bytes());
            }
            LARGEST_ALLOCATION.set(0);
            let errors = std::panic::catch_unwind(|| read_everything(&bytes))
                .unwrap_or_else(|_| panic!("file {file}, seed {seed}"));
            let largest = LARGEST_ALLOCATION.get();
            assert!(
                largest <= MAX_ALLOCATION,
                "file {file}, seed {seed}: {largest} bytes"
            );
            for error in &errors {
                let unplaced = matches!(error, Error::Damaged { place, .. } if place.is_empty());
                assert!(
                    !unplaced && !matches!(error, Error::Io(_)),
                    "file {file}, seed {seed}: {error}"
                );
            }
            noticed += u64::from(errors.iter().any(is_damage));
        }
        assert!(
            noticed > rounds / 20,
            "file {file}: only {noticed} mutations were noticed"
        );
    }
}

#[test]
fn every_truncation_is_refused_on_opening() {
    for length in (0..300).chain((300..WIDE.len()).rev().step_by(97)) {
        let refusal = message(open(&WIDE[..length]));
        let cause = match length {
            0 => "not a ROOT file: it is empty",
            1..4 => "not a ROOT file: it starts with",
            4..20 => "header: damaged at byte",
            _ => "the file is cut short",
        };
        assert!(refusal.contains(cause), "{length}: {refusal}");
    }
}

#[test]
fn a_foreign_file_is_quoted() {
    assert_eq!(
        message(open(b"x,y\r\n1,2\r\n")),
        r#"not a ROOT file: it starts with "x,y\r\n1,2" instead of "root""#
    );
}

#[test]
fn a_file_that_was_never_closed() {
    let refusal = message(open(include_bytes!("../fixtures/root640_unclosed.root")));
    assert!(
        refusal.ends_with("the writer did not close the file"),
        "{refusal}"
    );
}

/// ROOT's ZSTD blocks have no checksum, so there the frame's signature is what gets damaged.
#[test]
fn a_damaged_block_is_located_and_spares_other_branches() {
    for (codec, name, signature, offset) in [
        ("zlib", "zlib", b"ZL\x08", 40),
        ("lzma", "LZMA", b"XZ\x00", 60),
        ("lz4", "LZ4", b"L4\x01", 40),
        ("zstd", "ZSTD", b"ZS\x01", 9),
    ] {
        let after = |start: usize, text: &[u8]| {
            start
                + CODECS[start..]
                    .windows(text.len())
                    .position(|bytes| bytes == text)
                    .unwrap()
        };
        // A basket's key ends with the names of its branch and tree.
        let key = format!("\x04grid{}{codec}", codec.len() as u8 as char);
        let block = after(after(0, key.as_bytes()), signature);
        let mut bytes = CODECS.to_vec();
        bytes[block + offset] ^= 0x10;

        let tree = tree(&bytes, &format!("codecs/{codec}"));
        let grid = tree.branch("grid").unwrap();
        let refusal = message(grid.values::<f64>(..));
        let place = format!(
            r#"tree "codecs/{codec}", branch "grid": damaged at byte {block}: {name} block"#
        );
        assert!(refusal.starts_with(&place), "{refusal}");
        assert_eq!(grid.values::<f64>(20..).unwrap().values[0], 20.0);
        assert_eq!(
            tree.branch("id")
                .unwrap()
                .values::<i32>(..)
                .unwrap()
                .values
                .len(),
            40
        );
    }
}

#[test]
fn a_record_that_claims_a_gigabyte_is_refused_unread() {
    let key = b"\x07TBasket\x04grid\x04zstd";
    let names = CODECS
        .windows(key.len())
        .position(|bytes| bytes == key)
        .unwrap();
    let mut bytes = CODECS.to_vec();
    // The unpacked size lies 28 bytes before the names of a wide key.
    bytes[names - 28..][..4].copy_from_slice(&(1u32 << 30).to_be_bytes());
    let refusal = message(
        tree(&bytes, "codecs/zstd")
            .branch("grid")
            .unwrap()
            .values::<f64>(..),
    );
    assert!(
        refusal.contains("unpacking 1073741824 bytes from"),
        "{refusal}"
    );
}
