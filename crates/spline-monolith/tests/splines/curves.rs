//! The six interpolation types, against ROOT, MaCh3 and closed forms.

use proptest::prelude::*;
use proptest::test_runner::RngSeed;
use spline_monolith::{Backend, Builder, Dial, Interpolation, Row};
use test_support::{data_file, on_each_backend, read_bytes};

use crate::{assert_refused, deviation, dials, json, total_weights};

fn rows(kind: Interpolation, x: &[f64], y: &[f64]) -> Vec<Row> {
    let mut builder = Builder::new(dials(&["a"], kind), 1).unwrap();
    builder.add_graph(0, 0, x, y).unwrap();
    builder.finish().responses(0).next().unwrap().1
}

/// The curve at each of `at`, from one step: each value has a dial and an event of its own.
fn values(kind: Interpolation, x: &[f64], y: &[f64], at: &[f64], backend: Backend) -> Vec<f32> {
    let dials = (0..at.len()).map(|dial| Dial::new(dial.to_string(), kind));
    let mut builder = Builder::new(dials.collect(), at.len()).unwrap();
    (0..at.len()).for_each(|place| builder.add_graph(place, place, x, y).unwrap());
    total_weights(&builder.finish(), at, backend)
}

fn rows_and_values_are_those_of_root_and_mach3(backend: Backend) {
    let Some(path) = data_file("splines/reference/curves.json") else {
        return;
    };
    let cases: Vec<serde_json::Value> = serde_json::from_slice(&read_bytes(path)).unwrap();
    assert_eq!(cases.len(), 8);
    for case in &cases {
        let [x, y, at] = ["x", "y", "at"].map(|key| json::<Vec<f64>>(&case[key]));
        for key in [
            "ROOT_TSpline3",
            "TSpline3",
            "Linear",
            "Monotonic",
            "Akima",
            "KochanekBartels",
        ] {
            let kind = key.trim_start_matches("ROOT_").parse().unwrap();
            let rows = rows(kind, &x, &y);
            let expected_rows: Vec<[f64; 4]> = json(&case[key]["rows"]);
            let of_rows = deviation(rows.as_flattened(), expected_rows.as_flattened());
            let expected: Vec<f64> = json(&case[key]["values"]);
            let of_values = deviation(&values(kind, &x, &y, &at, backend), &expected);
            assert!(
                of_rows < 6e-8,
                "{} {key}: rows are off by {of_rows}",
                case["name"]
            );
            assert!(
                of_values < 2e-6,
                "{} {key}: values are off by {of_values}",
                case["name"]
            );
        }
    }
}

fn two_knots_give_the_exact_line_for_every_type(backend: Backend) {
    // MaCh3's fit misses these points by 2e-3, and its Akima reads out of bounds.
    let (x, y) = ([-2.351, -0.909], [1.2639, 0.8198]);
    let at = [-4.0, x[0], -1.5, x[1], 2.0];
    let line = at.map(|v| y[0] + (v - x[0]) * (y[1] - y[0]) / (x[1] - x[0]));
    for &kind in Interpolation::ALL {
        assert!(
            deviation(&values(kind, &x, &y, &at, backend), &line) < 2e-7,
            "{kind}"
        );
    }
}

fn a_spline_of_many_knots_is_the_cubic_that_they_lie_on(backend: Backend) {
    let cubic = |v: f64| 1.0 + v * (0.3 + v * (0.02 * v - 0.1));
    let x: Vec<_> = (0..300)
        .map(|knot| f64::from(knot).powf(1.2) / 150.0 - 3.0)
        .collect();
    let y: Vec<_> = x.iter().copied().map(cubic).collect();
    let at = [-3.5, -3.0, -0.123, 1.7, 3.6];
    let found = values(Interpolation::TSpline3, &x, &y, &at, backend);
    assert!(deviation(&found, &at.map(cubic)) < 5e-7);
}

on_each_backend!(
    rows_and_values_are_those_of_root_and_mach3,
    two_knots_give_the_exact_line_for_every_type,
    a_spline_of_many_knots_is_the_cubic_that_they_lie_on,
);

#[test]
fn names_of_types_are_read_as_people_type_them() {
    for &kind in Interpolation::ALL {
        assert_eq!(
            kind.to_string()
                .to_uppercase()
                .parse::<Interpolation>()
                .unwrap(),
            kind
        );
    }
    assert_eq!(
        "linear-func".parse::<Interpolation>().unwrap(),
        Interpolation::LinearFunc
    );
    assert_refused(
        "Monotone".parse::<Interpolation>(),
        "\"Monotone\"; the types are TSpline3",
    );
}

proptest! {
    #![proptest_config(ProptestConfig { rng_seed: RngSeed::Fixed(1), ..ProptestConfig::default() })]

    #[test]
    fn monotonic_segments_stay_between_their_ends(
        points in prop::collection::vec((0.1..2.0, 0..6), 2..10),
    ) {
        let x: Vec<f64> = points.iter().scan(0.0, |x, point| { *x += point.0; Some(*x) }).collect();
        let y: Vec<_> = points.iter().map(|point| f64::from(point.1) / 2.0).collect();
        for (knots, ends) in x.windows(2).zip(y.windows(2)) {
            let at = [0.1, 0.4, 0.9].map(|share| knots[0] + share * (knots[1] - knots[0]));
            let bounds = ends[0].min(ends[1]) - 1e-5..=ends[0].max(ends[1]) + 1e-5;
            for value in values(Interpolation::Monotonic, &x, &y, &at, Backend::Cpu) {
                prop_assert!(bounds.contains(&f64::from(value)));
            }
        }
    }
}
