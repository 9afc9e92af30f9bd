//! Files from pandas, pyarrow and uproot.

use hep_tables::{EventId, Events, Grouping, Reader, Renames, Result, Rows, Schema, column_names};

use crate::{check_error, fixture};

const NAMES: [&str; 4] = ["det_id", "energy", "name", "ids"];

fn events(name: &str, schema: &Schema, renames: &[&str]) -> Result<Vec<(EventId, Rows)>> {
    Events::open(
        fixture(name),
        schema,
        &Renames::parse(renames)?,
        Grouping::Consecutive,
    )?
    .collect()
}

#[test]
fn every_layout_gives_the_same_events() {
    let in_records = [
        "det_id=hits.det_id",
        "energy=hits.energy",
        "name=hits.name",
        "ids=hits.ids",
    ];
    for (file, renames, is_jagged) in [
        ("pandas_flat.parquet", &[][..], false),
        ("pyarrow_jagged.parquet", &[], true),
        ("pyarrow_v2.parquet", &[], true),
        ("pyarrow_records.parquet", &in_records, true),
        ("uproot_events.root:ntuple", &[], true),
        ("uproot_events.root:records", &in_records, true),
        ("uproot_events.root:flat", &[], false),
    ] {
        let found = events(file, &Schema::new(NAMES).lists(["ids"]), renames)
            .unwrap_or_else(|error| panic!("{error}"));
        let expected: Vec<_> = (0..30).filter(|e| is_jagged || e % 4 != 0).collect();
        assert_eq!(found.len(), expected.len(), "{file}");
        for ((id, rows), e) in found.into_iter().zip(expected) {
            let hits = || 0..e as usize % 4;
            assert_eq!(id.event, Some(100 + e), "{file}");
            assert_eq!(
                rows.column::<u64>("event").unwrap(),
                vec![100 + e; hits().len()]
            );
            assert_eq!(
                rows.column::<u64>("det_id").unwrap(),
                vec![4_000_000_000 + e; hits().len()]
            );
            assert!(
                rows.column::<f64>("energy")
                    .unwrap()
                    .into_iter()
                    .eq(hits().map(|j| e as f64 + j as f64 / 4.0))
            );
            assert!(
                rows.column::<String>("name")
                    .unwrap()
                    .into_iter()
                    .eq(hits().map(|j| "x".repeat(j)))
            );
            assert!(
                rows.column::<Vec<u64>>("ids")
                    .unwrap()
                    .into_iter()
                    .eq(hits().map(|j| vec![(1 << 62) + e; j]))
            );
        }
    }
}

#[test]
fn names_are_listed_and_the_nearest_offered() {
    let names = |file| column_names(fixture(file)).unwrap().join(" ");
    assert_eq!(
        names("pandas_flat.parquet"),
        "event det_id energy name ids __index_level_0__"
    );
    for file in ["pyarrow_records.parquet", "uproot_events.root:records"] {
        assert_eq!(
            names(file),
            "event hits.det_id hits.energy hits.name hits.ids"
        );
        check_error(
            events(file, &Schema::new(["energy"]), &[]),
            ": there is no column \"energy\"\n  closest: hits.energy,",
        );
    }
    check_error(
        column_names(fixture("uproot_events.root")),
        "4 trees: flat, jagged, ntuple, records\n  help:",
    );
    check_error(
        column_names(fixture("uproot_events.root:jaged")),
        "no tree named \"jaged\"; closest: jagged",
    );
}

#[test]
fn errors_name_the_entry() {
    const TREE: &str = "uproot_events.root:jagged";
    let schema = Schema::new(["energy"]);
    let (_, rows) = events(TREE, &schema, &[]).unwrap().remove(14);
    check_error(
        rows.column::<u8>("energy"),
        ":jagged, entry 14, element 1, column energy: \"14.25\" is not a whole number",
    );
    assert!(
        rows.place(Some(1))
            .ends_with(":jagged, entry 14, element 1")
    );
    check_error(rows.column::<Vec<f32>>("energy"), "does not declare it");
    check_error(
        events(TREE, &schema.clone().optional(["shorter"]), &[]),
        "entry 3: the column \"energy\" has 3 values, but \"shorter\" has 2",
    );
    check_error(
        events(TREE, &schema, &["event=same"]),
        "entry 1: an earlier entry is event 1 too",
    );
    assert_eq!(
        events(TREE, &schema, &["event=entry"]).unwrap()[29].0.event,
        Some(29)
    );
}

#[test]
fn a_null_is_an_empty_cell() {
    let schema = Schema::new(["n", "x", "ids"]).lists(["ids"]);
    let rows = Reader::open(
        fixture("pyarrow_nulls.parquet"),
        &schema,
        &Renames::default(),
    )
    .unwrap()
    .read_all()
    .unwrap();
    assert_eq!(
        rows.column::<Option<u64>>("n").unwrap(),
        [Some(1), Some(2), Some((1 << 60) + 1), None]
    );
    assert_eq!(
        rows.column::<Option<f32>>("x").unwrap(),
        [Some(0.5), None, Some(1.5), Some(2.5)]
    );
    assert_eq!(
        rows.column::<Vec<u8>>("ids").unwrap(),
        [vec![1], vec![], vec![], vec![2, 3]]
    );
    check_error(rows.column::<u64>("n"), "entry 3, column n: \"\" is empty");
    check_error(
        rows.column::<f64>("x"),
        "entry 1, column x: \"NaN\" is not a finite",
    );
}
