//! MaCh3's files, against MaCh3's weights.

use std::io::{Cursor, Read};

use root_io::File;
use spline_monolith::format::{is_saved_monolith, read_graph_tree, read_saved_monolith};
use spline_monolith::{Backend, Builder, Dial, Dials, Error, Interpolation, Monolith};
use test_support::{Table, data_file, on_each_backend, read_bytes};

use crate::{assert_refused, columns, deviation, dials, json, total_weights};

const TOLERANCE: f64 = 2e-6;
const SPLINES: Dials<'_> = Dials::Found(Interpolation::TSpline3);
const POINTS: [(&str, [f64; 4], usize); 4] = [
    ("p0", [1.21, 1.0, 1.0, 1.0], 0),
    ("p1", [0.9, 1.7, 0.3, 0.6], 0),
    ("p2", [1.7, 0.2, 0.95, 0.05], 5),
    ("p3", [0.4, 3.1, -0.5, 1.8], 10),
];

fn graph_file() -> Option<File> {
    Some(File::open(data_file("splines/tutorial/SplineFile.root")?).unwrap())
}

fn check_tutorial(monolith: &Monolith, backend: Backend) {
    assert_eq!(monolith.response_counts().iter().sum::<usize>(), 8847);
    let expected = Table::read(data_file("splines/reference/tutorial_weights.csv").unwrap());
    for (name, point, n_negative) in POINTS {
        let weights = total_weights(monolith, &point, backend);
        let worst = deviation(&weights, &expected.column(name));
        let theirs = expected.column::<f32>(name);
        let n_equal = weights
            .iter()
            .zip(theirs)
            .filter(|(ours, theirs)| *ours == theirs)
            .count();
        println!("{name}: off by at most {worst:.1e}; {n_equal} weights are equal");
        assert!(worst <= TOLERANCE);
        assert_eq!(
            weights.iter().filter(|&&weight| weight < 0.0).count(),
            n_negative
        );
    }
}

fn the_tutorial_graphs_give_its_weights(backend: Backend) {
    let Some(file) = graph_file() else { return };
    assert!(!is_saved_monolith(&file));
    let monolith = read_graph_tree(&file, None, SPLINES).unwrap();
    assert_eq!(monolith.dials()[3].name, "Spline_3");
    assert_eq!(monolith.left_out(), &Default::default());
    check_tutorial(&monolith, backend);
}

fn the_saved_tutorial_monoliths_give_its_weights(backend: Backend) {
    for path in [
        "splines/reference/monolith_tutorial_root632.root",
        "splines/reference/monolith_tutorial_root640.root",
    ] {
        let Some(path) = data_file(path) else { return };
        let file = File::open(path).unwrap();
        assert!(is_saved_monolith(&file));
        check_tutorial(&read_saved_monolith(&file, None).unwrap(), backend);
    }
}

fn the_tutorial_knots_give_its_weights(backend: Backend) {
    let Some(path) = data_file("splines/reference/tutorial_knots.csv") else {
        return;
    };
    let table = Table::read(path);
    let (event, dial) = (table.column::<u64>("event"), table.column::<String>("dial"));
    let [x, y] = ["x", "y"].map(|name| table.column::<f64>(name));
    let points: Vec<_> = (0..x.len())
        .map(|row| (event[row], &*dial[row], x[row], y[row]))
        .collect();
    check_tutorial(
        &columns::build(&points, SPLINES, Some(10_000)).unwrap(),
        backend,
    );
}

fn mixed_types_agree_whether_built_or_loaded(backend: Backend) {
    let Some(path) = data_file("splines/reference/monolith_small.json") else {
        return;
    };
    let case: serde_json::Value = serde_json::from_slice(&read_bytes(path)).unwrap();
    let dial = |kind: String| Dial::new(&kind, kind.parse().unwrap());
    let dials: Vec<_> = json::<Vec<String>>(&case["types"])
        .into_iter()
        .map(dial)
        .collect();
    let knots: Vec<Vec<f64>> = json(&case["knots"]);
    let graphs: Vec<Vec<Option<Vec<f64>>>> = json(&case["y_by_event_and_dial"]);
    let mut builder = Builder::new(dials.clone(), graphs.len()).unwrap();
    for (event, graphs) in graphs.iter().enumerate() {
        for (dial, y) in graphs.iter().enumerate() {
            y.iter()
                .for_each(|y| builder.add_graph(event, dial, &knots[dial], y).unwrap());
        }
    }
    let file = File::open(data_file("splines/reference/monolith_small.root").unwrap()).unwrap();
    let [points, weights] =
        ["points", "weights_by_point"].map(|key| json::<Vec<Vec<_>>>(&case[key]));
    for monolith in [
        builder.finish(),
        read_saved_monolith(&file, Some(&dials)).unwrap(),
    ] {
        assert_eq!(monolith.dials(), dials);
        for (point, expected) in points.iter().zip(&weights) {
            assert!(deviation(&total_weights(&monolith, point, backend), expected) <= TOLERANCE);
        }
    }
}

on_each_backend!(
    the_tutorial_graphs_give_its_weights,
    the_saved_tutorial_monoliths_give_its_weights,
    the_tutorial_knots_give_its_weights,
    mixed_types_agree_whether_built_or_loaded,
);

#[test]
fn declared_dials_choose_and_order_the_branches() {
    let Some(file) = graph_file() else { return };
    let all = read_graph_tree(&file, Some("sample_sum"), SPLINES)
        .unwrap()
        .response_counts();
    let mut chosen = dials(&["MEC", "absent", "Spline_0"], Interpolation::LinearFunc);
    chosen[0].spline_name = "Spline_3".to_owned();
    let read = |dials: &[Dial]| read_graph_tree(&file, None, Dials::Declared(dials));
    assert_refused(
        read(&chosen),
        "dial \"Spline_0\": LinearFunc needs exactly 2 knots, not 7",
    );
    chosen[2].interpolation = Interpolation::Akima;
    let monolith = read(&chosen).unwrap();
    assert_eq!(monolith.response_counts(), [all[3], 0, all[0]]);
    assert_eq!(monolith.left_out().branches, ["Spline_1", "Spline_2"]);
    assert_refused(
        read(&chosen[1..2]),
        "none of which is among the declared splines [\"absent\"]",
    );
}

macro_rules! fixture {
    ($name:literal) => {{
        let mut bytes = Vec::new();
        let packed = &include_bytes!(concat!("fixtures/", $name, ".root.gz"))[..];
        flate2::read::GzDecoder::new(packed)
            .read_to_end(&mut bytes)
            .unwrap();
        bytes
    }};
}

fn load(bytes: Vec<u8>, dials: Option<&[Dial]>) -> Result<Monolith, Error> {
    read_saved_monolith(&File::new(Cursor::new(bytes))?, dials)
}

/// The fixture with one run of 32-bit values replaced by another.
fn edited(old: &[u32], new: &[u32]) -> Vec<u8> {
    let [old, new] = [old, new].map(|values| -> Vec<u8> {
        values
            .iter()
            .flat_map(|value| value.to_be_bytes())
            .collect()
    });
    let mut bytes = fixture!("version_1");
    let start = bytes
        .windows(old.len())
        .position(|window| window == old)
        .unwrap();
    bytes[start..start + new.len()].copy_from_slice(&new);
    bytes
}

#[test]
fn a_version_1_monolith_loads_with_a_dial_that_has_no_knots() {
    let monolith = load(fixture!("version_1"), None).unwrap();
    assert_eq!(monolith.response_counts(), [2, 0, 1]);
    assert_eq!(
        total_weights(&monolith, &[1.0, 9.0, 0.25], Backend::Cpu),
        [0.9375, 1.0, 2.0]
    );
    assert_eq!(
        total_weights(&monolith, &[-0.5, 9.0, 1.0], Backend::Cpu),
        [-0.75, 1.0, 2.0]
    );
}

#[test]
fn saved_monoliths_that_cannot_be_evaluated_are_refused() {
    assert_refused(
        load(fixture!("linear_responses"), None),
        "MaCh3 does not save which dial",
    );
    assert_refused(
        load(fixture!("differing_knots"), None),
        "but [-1.0, 0.0, 3.0] in coeff_x",
    );
    let spans = [2, 0, 0, 2, 1, 2];
    for (old, new, message) in [
        (
            &spans[..],
            &[2, 0, 0, 2, u32::MAX, 2][..],
            "event 2 has the responses 2..4294967297",
        ),
        (
            &spans,
            &[2, 0, 0, 2, 1, 0],
            "event 2 has the responses 0..1, but 2..3 are left",
        ),
        (
            &spans,
            &[2, 0, 0, 2, 0, 2],
            "expected 2 responses, as the events count them, found 3",
        ),
        (
            &[0, 3, 5],
            &[0, 3, 6],
            "event 2, dial 0 has the rows 6..9, but 5..8 are left",
        ),
    ] {
        assert_refused(load(edited(old, new), None), message);
    }
    let declared = |names, kind| load(fixture!("version_1"), Some(&dials(names, kind)));
    assert_refused(
        declared(&["a"], Interpolation::Akima),
        "expected 3 declared dials",
    );
    assert_refused(
        declared(&["a", "b", "c"], Interpolation::LinearFunc),
        "was saved as a spline",
    );
}

#[test]
fn a_tree_of_something_else_is_refused() {
    let file = File::new(Cursor::new(fixture!("version_1"))).unwrap();
    assert_refused(
        read_graph_tree(&file, None, SPLINES),
        "no tree named \"sample_sum\"",
    );
    assert_refused(
        read_graph_tree(&file, Some("XKnots"), SPLINES),
        "has no branch of graphs",
    );
}
