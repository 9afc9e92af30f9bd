//! Building from a table of points.

use rand::SeedableRng;
use rand::seq::SliceRandom;
use rand_chacha::ChaCha8Rng;
use spline_monolith::simulate::Simulation;
use spline_monolith::{Backend, Dials, Error, Interpolation, KnotColumns, Monolith};

use crate::{assert_refused, dials, total_weights};

const FOUND: Dials<'_> = Dials::Found(Interpolation::Linear);

pub type Point<'a> = (u64, &'a str, f64, f64);

pub fn build(points: &[Point], dials: Dials, n_events: Option<usize>) -> Result<Monolith, Error> {
    let mut labels: Vec<String> = Vec::new();
    let mut code = |name: &str| {
        labels
            .iter()
            .position(|label| label == name)
            .unwrap_or_else(|| {
                labels.push(name.to_owned());
                labels.len() - 1
            }) as u32
    };
    let (event, dial, x, y): (Vec<_>, Vec<_>, Vec<_>, Vec<_>) = points
        .iter()
        .map(|&(event, name, x, y)| (event, code(name), x, y))
        .collect();
    let columns = KnotColumns {
        event: &event,
        dial: &dial,
        x: &x,
        y: &y,
        labels: &labels,
    };
    Monolith::from_columns(columns, dials, n_events)
}

/// For each label, an event whose weight is the value of that dial.
fn lines<'a>(labels: &[&'a str]) -> Vec<Point<'a>> {
    let line = |(event, &label)| [(event, label, 0.0, 0.0), (event, label, 1.0, 1.0)];
    (0..).zip(labels).flat_map(line).collect()
}

fn names(monolith: &Monolith) -> Vec<&str> {
    monolith
        .dials()
        .iter()
        .map(|dial| dial.name.as_str())
        .collect()
}

#[test]
fn the_order_of_rows_does_not_matter() {
    let mut simulation = Simulation::default();
    (simulation.n_events, simulation.n_dials) = (2500, 12);
    let table = simulation.table().unwrap();
    let KnotColumns {
        event,
        dial,
        x,
        y,
        labels,
    } = table.columns();
    let point = |row: usize| {
        (
            event[row],
            labels[dial[row] as usize].as_str(),
            x[row],
            y[row],
        )
    };
    let mut points: Vec<_> = (0..x.len()).map(point).collect();
    let sorted = build(&points, FOUND, None).unwrap();
    points.shuffle(&mut ChaCha8Rng::seed_from_u64(1));
    assert_eq!(build(&points, FOUND, None).unwrap(), sorted);
    assert_eq!(names(&sorted), labels);
}

#[test]
fn numbers_are_positions_and_may_leave_gaps() {
    let monolith = build(&lines(&["3", "0.0", " 1"]), FOUND, Some(5)).unwrap();
    assert_eq!(names(&monolith), ["0", "1", "2", "3"]);
    let weights = total_weights(&monolith, &[10.0, 11.0, 12.0, 13.0], Backend::Cpu);
    assert_eq!(weights, [13.0, 10.0, 11.0, 1.0, 1.0]);
}

#[test]
fn declared_dials_are_found_by_spline_name_name_or_position() {
    let mut dials = dials(&["unused", "MAQE", "FSI", "DIS"], Interpolation::Linear);
    dials[1].spline_name = "ma".to_owned();
    let monolith = build(
        &lines(&["3", "ma", "fsi", "MAQE"]),
        Dials::Declared(&dials),
        None,
    );
    let weights = total_weights(&monolith.unwrap(), &[10.0, 11.0, 12.0, 13.0], Backend::Cpu);
    assert_eq!(weights, [13.0, 11.0, 12.0, 11.0]);

    dials[2].spline_name = "ma".to_owned();
    let shared = build(&lines(&["ma"]), Dials::Declared(&dials), None);
    assert_refused(shared, "could mean any of [\"MAQE\", \"FSI\"]");
}

#[test]
fn errors_give_the_row() {
    let dials = dials(&["a", "b"], Interpolation::Linear);
    for (extra, n_events, message) in [
        (
            (0, "a", 1.0, 5.0),
            None,
            "event 0, dial \"a\": has two points at x = 1",
        ),
        ((1, "b", 2.0, f64::NAN), None, "its weight at x = 2 is NaN"),
        ((1, "b", f64::INFINITY, 1.0), None, "a knot at x = inf"),
        (
            (1, "c", 0.0, 1.0),
            None,
            "dial \"c\": is not among the 2 dials",
        ),
        ((1, " ", 0.0, 1.0), None, "needs a name or a number"),
        (
            (2, "a", 0.0, 1.0),
            Some(2),
            "event 2, dial \"a\": there are only 2 events",
        ),
        (
            (u64::MAX, "a", 0.0, 1.0),
            None,
            "there can be at most 268435456",
        ),
    ] {
        let points = [lines(&["a", "b"]), vec![extra]].concat();
        let error = assert_refused(build(&points, Dials::Declared(&dials), n_events), message);
        assert_eq!(error.row(), Some(4), "{error}");
    }
}

#[test]
fn malformed_columns_are_refused_and_empty_ones_are_not() {
    let columns = KnotColumns {
        event: &[0],
        dial: &[0],
        x: &[0.0],
        y: &[1.0],
        labels: &[],
    };
    assert_refused(
        Monolith::from_columns(columns, FOUND, None),
        "no index into the 0 labels",
    );
    let short = KnotColumns { y: &[], ..columns };
    assert_refused(
        Monolith::from_columns(short, FOUND, None),
        "1 rows in the y column, found 0",
    );
    assert_refused(
        build(&lines(&["4000000000"]), FOUND, None),
        "dials are more than the limit",
    );
    assert_eq!(build(&[], FOUND, None).unwrap().n_events(), 0);
}
