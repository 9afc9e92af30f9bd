//! What is written reads back the same in every format and layout.

use std::path::Path;

use hep_tables::{
    Cell, EventId, Events, Grouping, Layout, Reader, Renames, Result, Rows, Schema, Values, Writer,
    column_names,
};
use rand::{Rng, SeedableRng};
use rand_chacha::ChaCha8Rng;

use crate::check_error;

const FILES: [(&str, Layout); 6] = [
    ("t.csv", Layout::Flat),
    ("t.csv.gz", Layout::Jagged),
    ("flat.root", Layout::Flat),
    ("jagged.root", Layout::Jagged),
    ("flat.parquet", Layout::Flat),
    ("jagged.parquet", Layout::Jagged),
];

type Table = Vec<(&'static str, Values)>;

fn event(number: u64, n_rows: usize) -> Table {
    let mut random = ChaCha8Rng::seed_from_u64(number);
    let bits: Vec<u64> = (0..n_rows).map(|_| random.random()).collect();
    let bits = || bits.iter().copied();
    vec![
        ("flag", bits().map(|x| x % 2 == 0).collect()),
        ("u8", bits().map(|x| x as u8).collect()),
        ("u16", bits().map(|x| x as u16).collect()),
        ("u32", bits().map(|x| x as u32).collect()),
        ("u64", bits().collect()),
        ("i32", bits().map(|x| x as i32).collect()),
        ("i64", bits().map(|x| x as i64).collect()),
        ("f32", bits().map(|x| x as i32 as f32 / 1e7).collect()),
        ("f64", bits().map(|x| x as i64 as f64 / 1e17).collect()),
        (
            "text",
            bits()
                .map(|x| ["", "é", "a,\"b\"\nc"][x as usize % 3].to_owned())
                .collect(),
        ),
        (
            "list",
            Values::lists(bits().map(|x| (0..x % 4).map(move |j| (x >> j) as u16))),
        ),
    ]
}

fn schema() -> Schema {
    Schema::new(event(0, 0).into_iter().map(|(name, _)| name)).lists(["list"])
}

fn columns(rows: &Rows) -> Table {
    fn column<T: Cell>(rows: &Rows, name: &'static str) -> (&'static str, Values)
    where
        Values: From<Vec<T>>,
    {
        (name, rows.column::<T>(name).unwrap().into())
    }
    vec![
        column::<bool>(rows, "flag"),
        column::<u8>(rows, "u8"),
        column::<u16>(rows, "u16"),
        column::<u32>(rows, "u32"),
        column::<u64>(rows, "u64"),
        column::<i32>(rows, "i32"),
        column::<i64>(rows, "i64"),
        column::<f32>(rows, "f32"),
        column::<f64>(rows, "f64"),
        column::<String>(rows, "text"),
        (
            "list",
            Values::lists(rows.column::<Vec<u16>>("list").unwrap()),
        ),
    ]
}

fn id(event: u64) -> EventId {
    EventId {
        run: Some(7),
        event: Some(event),
    }
}

fn write(path: &Path, layout: Layout, sizes: &[usize]) {
    let mut writer = Writer::create(Some(path)).unwrap();
    writer.set_layout(layout);
    let encoder = writer.encoder();
    for (number, &n_rows) in (0..).zip(sizes) {
        writer
            .append(encoder.encode_event(id(number), &event(number, n_rows)))
            .unwrap();
    }
    writer.commit().unwrap();
}

fn open(path: &Path, grouping: Grouping) -> Events {
    Events::open(path, &schema(), &Renames::default(), grouping).unwrap()
}

/// Enough rows for several baskets, row groups, gzip members and blocks, with an event across them.
fn sizes() -> Vec<usize> {
    (0..400)
        .map(|number| {
            if number == 150 {
                60_000
            } else {
                number % 5 * 100
            }
        })
        .collect()
}

#[test]
fn events_read_back_whole_and_can_be_skipped() {
    let (folder, sizes) = (tempfile::tempdir().unwrap(), sizes());
    for (name, layout) in FILES {
        let path = folder.path().join(name);
        write(&path, layout, &sizes);
        let stored = (0..)
            .zip(&sizes)
            .filter(|&(_, &n_rows)| n_rows > 0 || name.starts_with("jagged"));
        let stored: Vec<_> = stored.collect();
        for (grouping, n_skipped) in [
            (Grouping::Consecutive, 0),
            (Grouping::Consecutive, 290),
            (Grouping::Scattered, 300),
        ] {
            let mut events = open(&path, grouping);
            assert_eq!(
                events.skip_events(n_skipped as u64).unwrap(),
                n_skipped as u64
            );
            for &(number, &n_rows) in &stored[n_skipped..] {
                let (found, rows) = events.next().unwrap().unwrap();
                assert_eq!(found, id(number), "{name}");
                assert!(
                    columns(&rows) == event(number, n_rows),
                    "{name}, event {number}"
                );
                assert!(rows.lines().is_sorted());
            }
            assert!(events.next().is_none());
            assert_eq!(
                events.fraction_read(),
                (grouping == Grouping::Consecutive).then_some(1.0)
            );
        }
        assert_eq!(
            open(&path, Grouping::Consecutive)
                .skip_events(u64::MAX)
                .unwrap(),
            stored.len() as u64
        );

        let mut reader = Reader::open(&path, &schema(), &Renames::default()).unwrap();
        let chunks: Vec<_> =
            std::iter::from_fn(|| Some(reader.read_chunk().unwrap()?.len())).collect();
        assert!(
            chunks.len() > 1 && chunks.iter().sum::<usize>() == sizes.iter().sum(),
            "{name}"
        );
    }
}

#[test]
fn the_bytes_do_not_depend_on_the_number_of_threads() {
    let folder = tempfile::tempdir().unwrap();
    for (name, layout) in &FILES[1..5] {
        let path = folder.path().join(name);
        let [one, five] = [1, 5].map(|n_threads| {
            let pool = rayon::ThreadPoolBuilder::new()
                .num_threads(n_threads)
                .build()
                .unwrap();
            pool.install(|| write(&path, *layout, &sizes()));
            assert!(pool.install(|| open(&path, Grouping::Consecutive).all(|event| event.is_ok())));
            std::fs::read(&path).unwrap()
        });
        assert!(one == five, "{name}");
    }
}

#[test]
fn a_table_without_rows_keeps_its_columns() {
    let folder = tempfile::tempdir().unwrap();
    for (name, layout) in FILES {
        let path = folder.path().join(name);
        let mut writer = Writer::create(Some(&path)).unwrap();
        writer.set_layout(layout);
        writer.write(&event(0, 0)).unwrap();
        writer.commit().unwrap();
        assert!(
            column_names(&path).unwrap().contains(&"list".to_owned()),
            "{name}"
        );
        assert_eq!(open(&path, Grouping::Consecutive).count(), 0, "{name}");
    }
}

fn read_all(path: impl AsRef<Path>, name: &str) -> Result<Rows> {
    Reader::open(path, &Schema::new([name]), &Renames::default())?.read_all()
}

#[test]
fn sorted_rows_follow_their_keys_unless_the_file_is_jagged() {
    let folder = tempfile::tempdir().unwrap();
    for (name, layout) in FILES {
        let path = folder.path().join(name);
        let mut writer = Writer::create(Some(&path)).unwrap();
        writer.set_layout(layout);
        for (events, keys) in [([1u8, 1, 2], [1u64, 5, 2]), ([3, 3, 3], [0, 3, 4])] {
            writer
                .write_sorted(
                    &keys,
                    &[("event", events[..].into()), ("x", keys[..].into())],
                )
                .unwrap();
        }
        writer.commit().unwrap();
        let events = Events::open(
            &path,
            &Schema::new(["x"]),
            &Renames::default(),
            Grouping::Scattered,
        )
        .unwrap();
        let events: Vec<Vec<u8>> = events
            .map(|event| event.unwrap().1.column("x").unwrap())
            .collect();
        assert_eq!(events, [&[1, 5][..], &[2], &[0, 3, 4]], "{name}");
        let expected = if name.starts_with("jagged") {
            [1, 5, 2, 0, 3, 4]
        } else {
            [0, 1, 2, 3, 4, 5]
        };
        assert_eq!(
            read_all(&path, "x").unwrap().column::<u8>("x").unwrap(),
            expected,
            "{name}"
        );
    }
}

#[test]
fn only_root_holds_several_tables_and_csv_no_metadata() {
    let folder = tempfile::tempdir().unwrap();
    let path = |name| folder.path().join(name);
    let mut writer = Writer::create(Some(&path("chain.root:posteriors"))).unwrap();
    writer.write(&[("step", vec![1u32, 2].into())]).unwrap();
    writer.next_tree("names").unwrap();
    writer.write(&[("name", vec!["MAQE"].into())]).unwrap();
    writer.set_metadata("{}");
    writer.commit().unwrap();
    assert_eq!(
        read_all(path("chain.root:posteriors"), "step")
            .unwrap()
            .column::<u8>("step")
            .unwrap(),
        [1, 2]
    );
    assert_eq!(
        read_all(path("chain.root:names"), "name")
            .unwrap()
            .column::<String>("name")
            .unwrap(),
        ["MAQE"]
    );
    let file = root_io::File::open(path("chain.root")).unwrap();
    assert!(
        file.read(file.key("hepaccel").unwrap())
            .unwrap()
            .ends_with(b"\x02{}")
    );

    for (name, holds_metadata) in [("t.csv", false), ("t.parquet", true)] {
        let mut writer = Writer::create(Some(&path(name))).unwrap();
        assert_eq!(
            (writer.holds_metadata(), writer.holds_trees()),
            (holds_metadata, false)
        );
        check_error(writer.next_tree("names"), "only a ROOT file");
    }
    check_error(
        Writer::create(Some(&path("t.root:a/b"))),
        "directories are not written",
    );
    check_error(Writer::create(Some(&path("t.root.gz"))), "not .root.gz");
}

#[test]
fn stored_numbers_are_exact_or_refused_and_may_be_gzipped() {
    let folder = tempfile::tempdir().unwrap();
    for name in ["t.root", "t.parquet"] {
        let (path, packed) = (
            folder.path().join(name),
            folder.path().join(format!("{name}.gz")),
        );
        let mut writer = Writer::create(Some(&path)).unwrap();
        writer
            .write(&[
                ("whole", vec![3.0f32, 4e7].into()),
                ("wide", vec![-1.0, 1e39].into()),
            ])
            .unwrap();
        check_error(
            writer.write(&[("whole", vec![1].into()), ("wide", vec![0.0].into())]),
            "\"whole\" changed",
        );
        writer.commit().unwrap();
        let mut file = hep_tables::AtomicFile::create(&packed).unwrap();
        std::io::copy(&mut hep_tables::open(&path).unwrap(), &mut file).unwrap();
        file.commit().unwrap();

        let [whole, wide] = ["whole", "wide"].map(|name| read_all(&packed, name).unwrap());
        check_error(
            whole.column::<u32>("whole"),
            "entry 1, column whole: \"40000000.0\" was saved as a float",
        );
        check_error(
            wide.column::<f32>("wide"),
            "entry 1, column wide: \"1e+39\" is not a finite 32-bit",
        );
        check_error(
            wide.column::<u8>("wide"),
            "entry 0, column wide: \"-1.0\" is outside 0 to 255",
        );
        assert_eq!(wide.column::<f64>("wide").unwrap(), [-1.0, 1e39]);
    }
}
