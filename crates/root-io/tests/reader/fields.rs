//! Trees and RNTuples as fields of numbers, lists and text.

use std::io::Cursor;

use root_io::{Array, Entries, Field, FileWriter, Numbers, TreeWriter};

use crate::{CODECS, NTUPLE, SHAPES, message, open};

/// Each entry as text, such as `[[], [2]]`.
fn entries(fields: &[Field], name: &str) -> Vec<String> {
    let field = fields
        .iter()
        .find(|field| field.name == name)
        .unwrap_or_else(|| panic!("no {name}"));
    let mut all = Vec::new();
    for chunk in 0..field.chunks.len() {
        let Array {
            mut bounds,
            numbers,
            ..
        } = field.read(chunk).unwrap();
        let mut items: Vec<String> = match &numbers {
            Numbers::U8(bytes) if field.is_text => {
                let text =
                    |ends: &[usize]| String::from_utf8(bytes[ends[0]..ends[1]].to_vec()).unwrap();
                bounds.pop().unwrap().windows(2).map(text).collect()
            }
            _ => {
                let text = format!("{numbers:?}");
                text.split(['[', ']'])
                    .nth(1)
                    .unwrap()
                    .split_terminator(", ")
                    .map(str::to_owned)
                    .collect()
            }
        };
        assert_eq!(Some(bounds.len()), field.depth);
        for bounds in bounds.iter().rev() {
            items = bounds
                .windows(2)
                .map(|ends| format!("[{}]", items[ends[0]..ends[1]].join(", ")))
                .collect();
        }
        all.extend(items);
    }
    all
}

#[track_caller]
fn check(fields: &[Field], name: &str, entry: impl Fn(i64) -> String) {
    assert_eq!(
        entries(fields, name),
        (0..40).map(entry).collect::<Vec<_>>(),
        "{name}"
    );
}

fn list<T: std::fmt::Debug>(items: impl Iterator<Item = T>) -> String {
    format!("{:?}", items.collect::<Vec<_>>())
}

#[test]
fn roots_rntuples_plain_and_split() {
    for name in ["plain", "split"] {
        let fields = open(NTUPLE).unwrap().fields(name).unwrap();
        assert_eq!(*fields[0].chunks, [0..25, 25..40]);
        check(&fields, "id", |id| id.to_string());
        check(&fields, "i16", |id| (-id).to_string());
        check(&fields, "u64", |id| (!id as u64).to_string());
        check(&fields, "odd", |id| (id % 2 == 1).to_string());
        check(&fields, "label", |id| "x".repeat(id as usize % 3));
        check(&fields, "position", |id| {
            list((0..3).map(|j| (id + j) as f64))
        });
        for energy in ["hits._0", "energy"] {
            check(&fields, energy, |id| {
                list((0..id % 4).map(|j| (id + j) as f32))
            });
        }
        check(&fields, "hits._1", |id| list((0..id % 4).map(|j| -j)));
        check(&fields, "nested", |id| {
            list((0..id % 4).map(|j| vec![id; j as usize]))
        });
        for (name, expected) in [
            (
                "maybe",
                r#"field "maybe", entries 0..25: their value 0 is missing"#,
            ),
            ("half", "it holds float of reduced precision"),
        ] {
            let refusal = message(
                fields
                    .iter()
                    .find(|field| field.name == name)
                    .unwrap()
                    .read(0),
            );
            assert!(refusal.contains(expected), "{refusal}");
        }
    }
}

#[test]
fn uproots_rntuple() {
    assert_eq!(
        entries(&open(CODECS).unwrap().fields("modern").unwrap(), "id"),
        ["0", "1", "2"]
    );
}

#[test]
fn a_trees_strings_and_nested_vectors() {
    let fields = open(NTUPLE).unwrap().fields("tree").unwrap();
    check(&fields, "label", |id| "x".repeat(id as usize % 3));
    check(&fields, "nested", |id| {
        list((0..id % 4).map(|j| vec![id as f64; j as usize]))
    });
    let fields = open(SHAPES).unwrap().fields("events").unwrap();
    check(&fields, "label", |_| "text".to_owned());
    check(&fields, "names", |_| "[text]".to_owned());
    check(&fields, "first/position", |id| {
        list((0..3).map(|j| (id + j) as f32))
    });
}

#[test]
fn a_written_tree_reads_back() {
    let long = "y".repeat(300);
    let (texts, bounds) = (vec![long.clone(), String::new()], vec![0, 0, 2]);
    let branches = [
        ("n", Entries::Scalars(Numbers::I32(vec![0, 2]))),
        (
            "x",
            Entries::Lists {
                numbers: Numbers::I16(vec![-1, 2]),
                bounds: bounds.clone(),
                counter: 0,
            },
        ),
        ("name [a/b]", Entries::Text(texts.clone())),
        ("names", Entries::TextLists { texts, bounds }),
    ]
    .map(|(name, entries)| (name.to_owned(), entries));
    let mut file = FileWriter::new(Cursor::new(Vec::new())).unwrap();
    let mut tree = TreeWriter::new("t", &branches).unwrap();
    let baskets = [0, 1, 2, 3].map(|at| tree.pack(at, &branches[at].1).unwrap());
    for _ in 0..2 {
        file.write_baskets(&mut tree, &baskets).unwrap();
    }
    file.write_tree(tree).unwrap();
    assert!(
        file.write_text("t", "")
            .unwrap_err()
            .to_string()
            .contains("already holds")
    );
    let fields = open(file.finish().unwrap().get_ref())
        .unwrap()
        .fields("t")
        .unwrap();
    assert_eq!(entries(&fields, "x"), ["[]", "[-1, 2]"].repeat(2));
    assert_eq!(entries(&fields, "name [a/b]"), [&long, ""].repeat(2));
    assert_eq!(
        entries(&fields, "names"),
        ["[]", &format!("[{long}, ]")].repeat(2)
    );
}
