//! The builder's rules, and the simulator.

use spline_monolith::simulate::Simulation;
use spline_monolith::{Backend, Builder, Dials, Interpolation, Monolith};

use crate::{assert_refused, dials, total_weights};

const X: [f64; 3] = [-1.0, 0.0, 1.0];
const Y: [f64; 3] = [0.0, 1.0, 2.0];

#[test]
fn bad_responses_are_refused_by_event_and_dial_and_leave_no_trace() {
    let mut dials = dials(&["a", "b", "line"], Interpolation::Linear);
    dials[2].interpolation = Interpolation::LinearFunc;
    let mut builder = Builder::new(dials, 10).unwrap();
    builder.add_graph(3, 0, &X, &Y).unwrap();
    for (event, dial, x, y, message) in [
        (
            4,
            0,
            &[-2.0, 0.0, 2.0][..],
            &Y[..],
            "event 4, dial \"a\": its knots [-2.0, 0.0, 2.0] differ from event 3's",
        ),
        (4, 0, &X[..2], &Y[..2], "its knots [-1.0, 0.0] differ"),
        (
            4,
            1,
            &[0.0, -1.0, 1.0],
            &Y,
            "dial \"b\": its knots must rise, but x = -1 follows x = 0",
        ),
        (4, 1, &[0.0, 1.0, 1.0 + 1e-12], &Y, "its knots must rise"),
        (4, 1, &[0.0, 1.0, f64::NAN], &Y, "a knot at x = NaN"),
        (
            4,
            1,
            &X,
            &[1.0, f64::NAN, 1.0],
            "its weight at x = 0 is NaN",
        ),
        (4, 1, &X, &[1.0, 1.0, 1e300], "its weight at x = 1 is 1e300"),
        (4, 1, &X, &Y[..2], "has 3 knots but 2 weights"),
        (4, 2, &X, &Y, "LinearFunc needs exactly 2 knots, not 3"),
        (4, 3, &X, &Y, "there are only 3 dials"),
        (10, 0, &X, &Y, "there are only 10 events"),
        (2, 1, &X, &Y, "comes after event 3"),
        (3, 0, &X, &Y, "has a response already"),
    ] {
        assert_refused(builder.add_graph(event, dial, x, y), message);
    }
    assert_refused(
        builder.add_rows(4, 0, &X, &[[1.0; 4]]),
        "1 rows do not make a curve on 3 knots",
    );
    assert_refused(
        builder.add_rows(4, 0, &X, &[[1.0; 4], [f32::NAN; 4]]),
        "segment 1 is [NaN",
    );
    builder.add_graph(3, 1, &Y, &Y).unwrap();
    assert_eq!(builder.finish().response_counts(), [1, 1, 0]);
}

#[test]
fn bad_declarations_are_refused() {
    let start = |dials, n_events| Builder::new(dials, n_events).map(drop);
    assert_refused(
        start(dials(&["a", "a"], Interpolation::Akima), 1),
        "\"a\": is declared twice",
    );
    assert_refused(
        start(Vec::new(), usize::MAX),
        "events are more than the limit of 268435456",
    );
    for caps in [[2.0, 1.0], [f64::NAN, 1.0]] {
        let mut dials = dials(&["a"], Interpolation::Akima);
        dials[0].caps = Some(caps);
        assert_refused(start(dials, 1), "caps must be low then high");
    }
}

#[test]
fn caps_clamp_the_points_and_leave_out_what_is_then_flat() {
    let mut dials = dials(&["capped", "free"], Interpolation::TSpline3);
    dials[0].caps = Some([1.0, 2.0]);
    let mut builder = Builder::new(dials, 4).unwrap();
    builder.add_graph(0, 0, &X, &[0.2, 1.0, 7.0]).unwrap();
    builder.add_graph(1, 0, &X, &[0.2, 1.0, 1.000_009]).unwrap();
    builder.add_graph(1, 1, &X, &[1.0; 3]).unwrap();
    builder.add_graph(2, 1, &[0.0], &[0.7]).unwrap();
    builder.add_graph(3, 1, &[0.0], &[1.0]).unwrap();
    let monolith = builder.finish();
    assert_eq!(monolith.response_counts(), [1, 1]);
    assert_eq!(
        (
            monolith.left_out().flat_responses,
            monolith.left_out().single_points
        ),
        (1, 1)
    );
    // The parabola through (-1, 1), (0, 1) and (1, 2) dips below the lower cap.
    assert_eq!(
        total_weights(&monolith, &[-0.5, 0.0], Backend::Cpu),
        [0.875, 1.0, 1.0, 1.0]
    );
}

#[test]
fn ready_rows_mix_with_graphs_and_the_row_of_the_last_knot_is_ignored() {
    let rows = [[0.0, 1.0, 0.0, 0.0], [1.0, 1.0, 0.0, 0.0], [f32::NAN; 4]];
    let mut builder = Builder::new(dials(&["a"], Interpolation::Linear), 9000).unwrap();
    builder.add_rows(0, 0, &X, &rows).unwrap();
    builder.add_graph(1, 0, &X, &Y).unwrap();
    builder.add_rows(5000, 0, &X, &rows[..2]).unwrap();
    let monolith = builder.finish();
    for event in [0, 1, 5000] {
        assert!(monolith.responses(event).eq([(0, rows[..2].to_vec())]));
    }
    assert_eq!(monolith.response_counts(), [3]);
}

#[test]
fn a_point_takes_named_values_and_then_prior_centres() {
    let mut dials = dials(&["MAQE", "FSI", "bare", "unused"], Interpolation::Linear);
    (dials[0].centre, dials[1].centre) = (Some(1.21), Some(0.5));
    dials[1].spline_name = "pion_abs".to_owned();
    let mut builder = Builder::new(dials, 1).unwrap();
    builder.add_graph(0, 2, &X, &Y).unwrap();
    let monolith = builder.finish();
    assert_eq!(
        monolith.point(&[("bare", 2.0)]).unwrap(),
        [1.21, 0.5, 2.0, 0.0]
    );
    let point = monolith.point(&[("maqe", 7.0), ("pion_abs", 8.0), ("2", 9.0)]);
    assert_eq!(point.unwrap(), [7.0, 8.0, 9.0, 0.0]);
    assert_refused(monolith.point(&[]), "\"bare\": is given no value");
    assert_refused(
        monolith.point(&[("FSI", 1.0), ("1", 1.0)]),
        "is given two values",
    );
    assert_refused(
        monolith.point(&[("MARES", 1.0)]),
        "is not among the 4 dials [\"MAQE\"",
    );
}

#[test]
fn a_simulation_gives_one_sample_as_table_and_as_monolith() {
    let mut simulation = Simulation::default();
    (simulation.n_events, simulation.interpolation) = (20_000, Interpolation::Akima);
    let monolith = simulation.monolith().unwrap();
    let (table, dials) = (simulation.table().unwrap(), simulation.dials());
    let built = Monolith::from_columns(table.columns(), Dials::Declared(&dials), Some(20_000));
    assert_eq!(built.unwrap(), monolith);
    // Five standard deviations of the binomial.
    assert!(
        monolith
            .response_counts()
            .iter()
            .all(|count| count.abs_diff(8000) < 350)
    );
    simulation.seed = 1;
    assert_ne!(simulation.monolith().unwrap(), monolith);
    simulation.presence = 40.0;
    assert_refused(simulation.monolith(), "must be from 0 to 1, not 40");
    (simulation.presence, simulation.n_knots) = (0.4, 1);
    assert_refused(simulation.monolith(), "expected 2 knots or more, found 1");
}
