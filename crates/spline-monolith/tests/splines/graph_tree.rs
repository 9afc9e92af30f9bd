//! Trees of graphs that ROOT wrote for us, against ROOT's own splines.

use std::io::Cursor;

use root_io::File;
use spline_monolith::format::read_graph_tree;
use spline_monolith::{Backend, Dials, Interpolation};
use test_support::on_each_backend;

use crate::{assert_refused, deviation, dials, total_weights};

const FOUND: Dials<'_> = Dials::Found(Interpolation::TSpline3);

fn file() -> File {
    File::new(Cursor::new(include_bytes!("fixtures/graphs.root"))).unwrap()
}

fn graphs_give_the_product_of_roots_splines(backend: Backend) {
    let file = file();
    let monolith = read_graph_tree(&file, None, FOUND).unwrap();
    assert_eq!(monolith.response_counts(), [1400, 2100, 840]);
    let tree = file.tree("sample_sum").unwrap();
    let expected = tree.branch("expected").unwrap().values(..).unwrap().values;
    let weights = total_weights(&monolith, &[0.4, 1.5, -1.0], backend);
    assert!(deviation(&weights, &expected) < 5e-7);
}

on_each_backend!(graphs_give_the_product_of_roots_splines);

#[test]
fn a_graph_needs_no_array() {
    let monolith = read_graph_tree(&file(), Some("unsplit_graph"), FOUND).unwrap();
    assert_eq!(total_weights(&monolith, &[0.25], Backend::Cpu), [2.5]);
}

#[test]
fn whatever_is_not_used_gets_a_warning() {
    let dials = dials(&["LINE", "absent", "curve"], Interpolation::Linear);
    let monolith = read_graph_tree(&file(), None, Dials::Declared(&dials)).unwrap();
    assert_eq!(monolith.response_counts(), [2100, 0, 1400]);
    assert_eq!(
        monolith.warnings(),
        [
            "graphs of a single point that is not 1, taken as no response: 1",
            "graphs that follow the first of their array, not read: 1",
            "branches of graphs that no declared dial names, not read: [\"bare\"]",
            "dials that no event responds to: [\"absent\"]",
        ]
    );
}

#[test]
fn branches_that_cannot_be_used_are_named() {
    for (tree, message) in [
        ("unsorted", "event 0, dial \"dial\": its knots must rise"),
        ("split", "branch \"dial\" is split"),
        ("splines", "branch \"dial\" holds arrays of TSpline3"),
    ] {
        assert_refused(read_graph_tree(&file(), Some(tree), FOUND), message);
    }
    let dials = dials(&["curve", "expected"], Interpolation::Linear);
    assert_refused(
        read_graph_tree(&file(), None, Dials::Declared(&dials)),
        "dial \"expected\": its branch \"expected\" holds f64",
    );
}
