//! Files that MaCh3 and CLUE publish.

use hep_tables::{Events, Grouping, Reader, Renames, Schema, column_names};
use test_support::{Table, data_file};

#[test]
fn nuwro_events_have_the_sums_that_uproot_finds() {
    let Some(path) = data_file("splines/tutorial/NuWro_numu_x_numu_FlatTree_Beam.root") else {
        return;
    };
    assert!(
        column_names(&path)
            .unwrap()
            .contains(&"Enu_true".to_owned())
    );
    let reader = Reader::open(
        &path,
        &Schema::new(["Enu_true", "mode"]),
        &Renames::default(),
    );
    let rows = reader.unwrap().read_all().unwrap();
    assert_eq!(rows.len(), 49_996);
    assert_eq!(
        rows.column::<i64>("mode").unwrap().iter().sum::<i64>(),
        826573
    );
    let total: f64 = rows.column::<f64>("Enu_true").unwrap().iter().sum();
    assert!((total - 92072.9639859).abs() < 1e-6, "{total}");
}

#[test]
fn roots_vectors_are_events() {
    let Some(path) = data_file("splines/reference/vectors_zstd_root632.root") else {
        return;
    };
    let schema = Schema::new(["id", "vec_f32"]);
    let events = Events::open(&path, &schema, &Renames::default(), Grouping::Consecutive).unwrap();
    let events: Vec<_> = events.map(Result::unwrap).collect();
    assert_eq!(events.len(), 500);
    for (entry, (id, rows)) in (0..).zip(events) {
        let elements = if entry % 3 == 0 { 0..0 } else { -3..4 };
        let expected = elements.map(|j| 1.0 + f64::from(j) * (entry % 16) as f64 / 64.0);
        assert_eq!(id.event, Some(entry));
        assert_eq!(
            rows.column::<f64>("vec_f32").unwrap(),
            expected.collect::<Vec<_>>()
        );
        assert_eq!(rows.column::<u64>("id").unwrap(), vec![entry; rows.len()]);
    }
}

#[test]
fn standalone_clue_has_no_header() {
    let Some(path) = data_file("hgcal/clue/input/toyDetector_10000_shuffled.csv.gz") else {
        return;
    };
    let names = ["x", "y", "layer", "energy"];
    let reader = Reader::open(
        &path,
        &Schema::new(names).headerless(names),
        &Renames::default(),
    );
    let (rows, expected) = (
        reader.unwrap().read_all().unwrap(),
        Table::read_headless(&path, &names),
    );
    assert_eq!(
        rows.column::<f32>("y").unwrap(),
        expected.column::<f32>("y")
    );
    assert_eq!(column_names(&path).unwrap(), [""; 0]);
}
