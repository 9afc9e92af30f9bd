//! Numeric branches: every shape, type and codec, and ranges of entries.

use std::fmt::Debug;
use std::ops::Bound;

use root_io::{Error, Number, NumberType, Tree};

use crate::{BLOCKS, CODEC_NAMES, CODECS, SHAPES, SHAPES_626, WIDE, message, rows, tree};

const ENTRIES: i32 = 40;

/// `count` numbers that rise from `entry`, which is how the scripts fill arrays.
fn ramp(entry: i32, count: i32) -> Vec<f64> {
    (entry..entry + count).map(f64::from).collect()
}

#[track_caller]
fn check<T: Number + PartialEq + Debug>(
    tree: &Tree,
    name: &str,
    type_name: &str,
    row: impl Fn(i32) -> Vec<T>,
) {
    assert_eq!(tree.branch(name).unwrap().type_name(), type_name, "{name}");
    assert_eq!(
        rows::<T>(tree, name),
        (0..ENTRIES).map(row).collect::<Vec<_>>(),
        "{name}"
    );
}

/// The branches that both scripts write.
fn check_common(tree: &Tree) {
    assert_eq!(tree.entries(), ENTRIES as u64);
    check(tree, "id", "i32", |entry| vec![entry]);
    check(tree, "grid", "f64[6]", |entry| ramp(entry, 6));
    check(tree, "nhits", "i32", |entry| vec![entry % 4]);
    check(tree, "hits", "f32[]", |entry| ramp(entry, entry % 4));
}

#[test]
fn every_codec() {
    for codec in CODEC_NAMES {
        check_common(&tree(CODECS, &format!("codecs/{codec}")));
    }
}

#[test]
fn records_with_64_bit_positions() {
    assert!(u32::from_be_bytes(WIDE[4..8].try_into().unwrap()) > 1_000_000);
    check_common(&tree(WIDE, "run/events"));
}

#[test]
fn baskets_of_two_blocks() {
    let tree = tree(BLOCKS, "events");
    let expected: Vec<f64> = (0..2_200_000)
        .map(|index| f64::from(index / 100_000))
        .collect();
    for codec in CODEC_NAMES {
        let column = tree.branch(codec).unwrap().values::<f64>(..).unwrap();
        assert!(column.values == expected, "{codec}");
    }
}

#[test]
fn every_shape_and_type() {
    for bytes in [SHAPES_626, SHAPES] {
        let events = &tree(bytes, "events");
        let jagged = |entry| ramp(entry, entry % 4);
        check_common(events);
        check(events, "odd", "bool", |entry| vec![entry % 2 == 1]);
        check(events, "i8", "i8", |entry| vec![-entry as i8]);
        check(events, "u8", "u8", |entry| vec![!entry as u8]);
        check(events, "u16", "u16", |entry| vec![!entry as u16]);
        check(events, "i64", "i64", |entry| vec![i64::from(-entry)]);
        check(events, "u64", "u64", |entry| vec![!(entry as u64)]);
        check(events, "list/x", "f64", |entry| vec![-entry]);
        check(events, "list/counts", "i32[2]", |entry| ramp(entry, 2));
        check(events, "charges", "f64[]", jagged);
        check(events, "times", "f32[]", jagged);
        check(events, "flags", "bool[]", |entry| {
            vec![entry % 2 == 1; entry as usize % 4]
        });
        check(events, "first/n", "i32", |entry| vec![entry % 4]);
        check(events, "first/energy", "f64", |entry| ramp(entry, 1));
        check(events, "first/position", "f32[3]", |entry| ramp(entry, 3));
        check(events, "first/samples", "f32[]", jagged);
        check(events, "first/layers", "i16[]", jagged);
        check(events, "second/samples", "f32[]", |_| Vec::<f32>::new());
        check(events, "split_graphs.fNpoints", "i32[]", |entry| {
            vec![entry % 4]
        });
        check(&tree(bytes, "ntuple"), "y", "f32", |entry| vec![-entry]);
    }
}

#[test]
fn a_branch_describes_itself() {
    let tree = tree(SHAPES, "events");
    for (name, number, length) in [
        ("id", Some(NumberType::I32), Some(1)),
        ("grid", Some(NumberType::F64), Some(6)),
        ("hits", Some(NumberType::F32), None),
        ("label", None, None),
    ] {
        let branch = tree.branch(name).unwrap();
        assert_eq!(
            (branch.number_type(), branch.values_per_entry()),
            (number, length)
        );
        assert_eq!(branch.entries(), ENTRIES as u64);
    }
}

/// ROOT left the last basket of these branches inside the tree's record.
#[test]
fn every_range_is_a_slice_of_the_whole() {
    let tree = tree(SHAPES, "events");
    for name in ["grid", "charges"] {
        let (branch, whole) = (tree.branch(name).unwrap(), rows::<f64>(&tree, name));
        let all_bytes = branch.bytes(..).unwrap();
        assert!(branch.baskets().len() > 1);
        assert!(branch.baskets().flatten().eq(0..ENTRIES as u64));
        for end in 0..=whole.len() {
            for start in 0..=end {
                let range = start as u64..end as u64;
                let values = branch.values::<f64>(range.clone()).unwrap();
                assert!(values.iter().eq(&whole[start..end]), "{name} {range:?}");
                let bytes = branch.bytes(range).unwrap();
                assert!(bytes.iter().eq(all_bytes.iter().take(end).skip(start)));
            }
        }
    }
}

#[test]
fn bounds_of_every_kind() {
    let tree = tree(SHAPES, "events");
    let id = tree.branch("id").unwrap();
    assert_eq!(id.values::<i32>(38..).unwrap().values, [38, 39]);
    assert_eq!(id.values::<i32>(..=1).unwrap().values, [0, 1]);
    let after_38 = (Bound::Excluded(38), Bound::Unbounded);
    assert_eq!(id.values::<i32>(after_38).unwrap().values, [39]);
    assert_eq!(
        message(id.values::<i32>(30..41)),
        r#"tree "events", branch "id": entries 30..41 were asked for, but it has 0..40"#
    );
    assert!(matches!(id.bytes(41..), Err(Error::Mismatch { .. })));
    assert!(matches!(id.bytes(..=u64::MAX), Err(Error::Mismatch { .. })));
}

#[test]
fn an_empty_tree_gives_empty_columns() {
    let tree = tree(CODECS, "empty");
    assert_eq!((tree.entries(), tree.branches().len()), (0, 4));
    for branch in tree.branches() {
        let column = branch.values::<f64>(..).unwrap();
        assert_eq!((column.values, column.offsets), (vec![], vec![0]));
    }
}

#[test]
fn conversions_lose_nothing_silently() {
    let tree = tree(SHAPES, "events");
    let branch = |name| tree.branch(name).unwrap();
    assert_eq!(branch("hits").values::<u8>(3..4).unwrap().values, [3, 4, 5]);
    assert_eq!(
        message(branch("i8").values::<u32>(..)),
        r#"tree "events", branch "i8", entry 1: the i8 value -1 does not fit u32"#
    );
    assert!(message(branch("id").values::<bool>(..)).contains("entry 2:"));
    assert!(message(branch("u64").values::<i64>(..)).contains("18446744073709551615 does not fit"));
    assert!(message(branch("extremes").values::<i32>(..)).contains("0.5 does not fit i32"));
    assert!(message(branch("extremes").values::<f32>(..)).contains("000 does not fit f32"));
}

#[test]
fn other_content_is_refused_by_name() {
    let events = tree(SHAPES, "events");
    for (name, content) in [
        ("label", "char*"),
        ("names", "vector<string>"),
        ("packed", "Double32_t"),
        ("first/packed", "Double32_t"),
        ("list", "a list of 2 leaves"),
        ("split_graphs", "TClonesArray"),
        ("graphs", "TClonesArray"),
        ("split_graphs.fX", "a member of TGraph"),
    ] {
        let refusal = message(events.branch(name).unwrap().values::<f64>(..));
        assert!(
            refusal.contains(&format!("it holds {content}, which")),
            "{refusal}"
        );
    }
    assert!(message(events.branch("first").unwrap().bytes(..)).contains("in its sub-branches"));

    let experimental = tree(SHAPES, "experimental");
    check(&experimental, "nhits", "i32", |entry| vec![entry % 4]);
    let refusal = message(experimental.branch("hits").unwrap().values::<f32>(..));
    assert!(
        refusal.contains("kGenerateOffsetMap is not supported"),
        "{refusal}"
    );
}

#[test]
fn threads_share_a_tree() {
    let tree = tree(CODECS, "codecs/zstd");
    std::thread::scope(|scope| {
        for _ in 0..4 {
            scope.spawn(|| (0..50).for_each(|_| check_common(&tree)));
        }
    });
}
