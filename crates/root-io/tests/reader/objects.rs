//! Decoding objects with a `Cursor`, as the readers of MaCh3's files do.

use root_io::{Cursor, Error};

use crate::{SHAPES, SHAPES_626, message, tree};

/// The x and y of the first `TGraph` in an entry of an unsplit `TClonesArray`.
pub fn graph(entry: &[u8]) -> Result<[Vec<f64>; 2], Error> {
    let mut entry = Cursor::new(entry);
    assert_eq!(entry.string()?, "TClonesArray");
    entry.bytes(1)?;
    let mut array = entry.block()?;
    array.tobject()?;
    array.string()?;
    assert!(array.string()?.starts_with("TGraph;"));
    array.bytes(4 + 4 + 1)?; // count, lower bound, presence
    let mut graph = array.block()?;
    for _base_class in 0..4 {
        graph.block()?;
    }
    let count = graph.count()?;
    let mut axis = || graph.bytes(1).and_then(|_| graph.numbers(count));
    Ok([axis()?, axis()?])
}

#[test]
fn graphs_in_an_object_branch() {
    for bytes in [SHAPES_626, SHAPES] {
        let entries = tree(bytes, "events")
            .branch("graphs")
            .unwrap()
            .bytes(..)
            .unwrap();
        assert_eq!(entries.iter().len(), 40);
        for (entry, bytes) in (0..).zip(entries.iter()) {
            let points: Vec<_> = (entry..entry + entry % 4).map(f64::from).collect();
            assert_eq!(graph(bytes).unwrap(), [points.clone(), points]);
        }
    }
}

#[test]
fn a_block_hides_unread_members_and_keeps_positions() {
    let mut cursor = Cursor::new(&[0x40, 0, 0, 4, 0, 9, 1, 2, 7]);
    let (version, mut members) = cursor.versioned_block().unwrap();
    assert_eq!(
        (version, members.position(), members.remaining()),
        (9, 6, 2)
    );
    assert_eq!(cursor.number::<u8>().unwrap(), 7);
    assert_eq!(
        members
            .number::<u32>()
            .unwrap_err()
            .within("entry 3")
            .to_string(),
        "entry 3: damaged at byte 6: 4 bytes are needed but 2 are left"
    );
}

#[test]
fn a_long_string_has_a_wide_length() {
    let bytes = [&[255, 0, 0, 1, 44][..], &[b'x'; 300]].concat();
    assert_eq!(Cursor::new(&bytes).string().unwrap(), "x".repeat(300));
}

#[test]
fn impossible_counts_are_refused() {
    assert!(message(Cursor::new(&[255; 4]).count()).contains("-1 cannot be a count"));
    assert!(message(Cursor::new(&[0; 8]).block()).contains("expected a byte count"));
    assert!(message(Cursor::new(&[0; 8]).numbers::<f64>(usize::MAX)).contains("8 are left"));
}
