//! Our own file.

use std::ops::Range;

use rand::{Rng, SeedableRng};
use rand_chacha::ChaCha8Rng;
use spline_monolith::format::{PACKED_MAGIC, read_packed, write_packed};
use spline_monolith::simulate::Simulation;
use spline_monolith::{Backend, Builder, Dial, Interpolation, Monolith, Reweighter, Settings};
use test_support::{mutation_rounds, mutation_seed};

use crate::{assert_refused, dials, total_weights};

const HEADING_BYTES: usize = 12;

fn pack(monolith: &Monolith) -> Vec<u8> {
    let mut bytes = Vec::new();
    write_packed(monolith, &mut bytes).unwrap();
    bytes
}

/// Holds what MaCh3 cannot save: a `LinearFunc` dial, one without responses, and 41 knots.
fn awkward_sample() -> Monolith {
    let mut dials = dials(&["line", "absent", "long"], Interpolation::Monotonic);
    dials[0].interpolation = Interpolation::LinearFunc;
    (dials[2].caps, dials[2].centre) = (Some([0.0, f64::INFINITY]), Some(0.25));
    let long: Vec<_> = (0..41).map(f64::from).collect();
    let mut builder = Builder::new(dials, 2050).unwrap();
    builder.add_graph(0, 0, &[0.0, 1.0], &[1.0, 2.0]).unwrap();
    builder.add_graph(0, 2, &long, &long).unwrap();
    builder.add_graph(7, 0, &[0.0, 1.0], &[1.0, 3.0]).unwrap();
    builder.add_graph(8, 1, &[0.0], &[0.5]).unwrap();
    builder
        .add_graph(2049, 0, &[0.0, 1.0], &[1.0, 4.0])
        .unwrap();
    builder.finish()
}

#[test]
fn a_monolith_reads_back_as_it_was() {
    let mut large_tiles = Simulation::default();
    (large_tiles.n_events, large_tiles.n_dials) = (1100, 300);
    let empty = Builder::new(Vec::new(), 0).unwrap().finish();
    for monolith in [awkward_sample(), large_tiles.monolith().unwrap(), empty] {
        let bytes = pack(&monolith);
        assert!(bytes.starts_with(PACKED_MAGIC));
        assert_eq!(read_packed(&bytes[..]).unwrap(), monolith);
    }
}

/// `fixtures/version_1.splines` was packed from this, and is never written again.
fn stored_sample() -> Monolith {
    let dial = |&kind: &Interpolation| Dial::new(kind.to_string(), kind);
    let mut dials: Vec<_> = Interpolation::ALL[..6].iter().map(dial).collect();
    dials.push(Dial::new("absent", Interpolation::Akima));
    (dials[1].caps, dials[1].centre) = (Some([1.0, 3.0]), Some(0.25));
    dials[1].spline_name = "capped".to_owned();
    let (x, y) = ([-1.0, 0.0, 1.0], [2.0, 1.0, 4.0]);
    let mut builder = Builder::new(dials, 2050).unwrap();
    for dial in 0..5 {
        builder.add_graph(dial, dial, &x, &y).unwrap();
    }
    builder.add_graph(5, 0, &x, &[1.0, 2.0, 3.0]).unwrap();
    builder.add_graph(6, 0, &[0.0], &[0.5]).unwrap();
    builder.add_graph(6, 1, &x, &[0.5; 3]).unwrap();
    builder.add_graph(7, 1, &x, &[1.0; 3]).unwrap();
    builder.add_graph(2049, 5, &x[1..], &y[1..]).unwrap();
    builder.add_graph(2049, 0, &x, &y).unwrap();
    builder.finish()
}

#[test]
fn a_file_of_version_1_still_opens() {
    let monolith = read_packed(&include_bytes!("fixtures/version_1.splines")[..]).unwrap();
    assert_eq!(monolith, stored_sample());
    // Each curve at 0.5, worked by hand.
    let mut expected = vec![1.0; 2050];
    expected[..6].copy_from_slice(&[2.0, 2.0, 2.125, 2.0, 2.25, 2.5]);
    expected[2049] = 2.0 * 2.5;
    assert_eq!(total_weights(&monolith, &[0.5; 7], Backend::Cpu), expected);
}

#[test]
fn every_cut_and_every_changed_byte_is_noticed() {
    let bytes = pack(&awkward_sample());
    for place in 0..bytes.len() {
        assert_refused(read_packed(&bytes[..place]), "packed monolith");
        for change in [1, 0x80] {
            let mut changed = bytes.clone();
            changed[place] ^= change;
            assert_refused(read_packed(&changed[..]), "packed monolith");
        }
    }
    assert_refused(
        read_packed(&[&bytes[..], &[0]].concat()[..]),
        "more bytes follow its end",
    );
}

#[test]
fn other_files_and_newer_versions_are_named() {
    assert_refused(
        read_packed(&b"event,dial,x,y"[..]),
        "it starts with \"event,di\"",
    );
    let mut bytes = pack(&awkward_sample());
    bytes[PACKED_MAGIC.len()] = 2;
    assert_refused(read_packed(&bytes[..]), "has format version 2");
}

/// Where the items of each block lie, in a file of three tiles.
fn blocks(bytes: &[u8]) -> Vec<Range<usize>> {
    let mut blocks = Vec::new();
    let mut start = HEADING_BYTES;
    // The outline, and the runs, events and rows of three tiles.
    for item_bytes in [1, 8, 2, 16, 8, 2, 16, 8, 2, 16] {
        let n_items = u64::from_le_bytes(*bytes[start..].first_chunk().unwrap()) as usize;
        blocks.push(start + 8..start + 8 + n_items * item_bytes);
        start = blocks[blocks.len() - 1].end + 4;
    }
    blocks
}

fn seal(bytes: &mut [u8], block: &Range<usize>) {
    let checksum = crc32fast::hash(&bytes[block.clone()]);
    bytes[block.end..][..4].copy_from_slice(&checksum.to_le_bytes());
}

#[test]
fn mutations_behind_the_checksums_give_weights_or_an_error() {
    let clean = pack(&stored_sample());
    let (blocks, mut random) = (blocks(&clean), ChaCha8Rng::seed_from_u64(mutation_seed(1)));
    let (rounds, mut n_read) = (mutation_rounds(2000), 0);
    for _ in 0..rounds {
        let mut bytes = clean.clone();
        for _ in 0..random.random_range(1..4) {
            bytes[random.random_range(HEADING_BYTES..clean.len())] = random.random();
        }
        blocks.iter().for_each(|block| seal(&mut bytes, block));
        let Ok(monolith) = read_packed(&bytes[..]) else {
            continue;
        };
        n_read += 1;
        let mut reweighter = Reweighter::new(&monolith, Settings::default(), Backend::Cpu).unwrap();
        if let Ok(weights) = reweighter.run(&vec![0.5; monolith.dials().len()]) {
            assert_eq!(weights.values.len(), monolith.n_events());
        }
    }
    assert!((1..rounds).contains(&n_read));
}

#[test]
fn a_tile_with_sound_checksums_must_still_fit_the_dials() {
    let bytes = pack(&awkward_sample());
    let blocks = blocks(&bytes);
    // A dial without knots, an unknown one, a wrong count, events that fall, an event past the end.
    for (block, place, value) in [(1, 0, 1), (1, 0, 3), (1, 4, 2), (2, 2, 9), (8, 0, 2)] {
        let (mut changed, block) = (bytes.clone(), blocks[block].clone());
        changed[block.start + place] = value;
        seal(&mut changed, &block);
        assert_refused(read_packed(&changed[..]), "do not fit the dials");
    }
}
