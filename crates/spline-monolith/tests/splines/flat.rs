//! Driving the monolith as MaCh3 drives its GPU.

use spline_monolith::{Backend, FlatArrays, Monolith, Reweighter, Settings};
use test_support::on_each_backend;

use crate::assert_refused;

on_each_backend!(flat_arrays_and_given_segments_give_the_weights);

/// Dial 0 is linear; dial 1 has knots 0, 1, 2 and a step at 1; dial 2 has two knots; dial 3 is idle.
fn arrays() -> FlatArrays<'static> {
    const JUNK: [f32; 4] = [f32::NAN; 4];
    let mut arrays = FlatArrays::default();
    arrays.n_dials = 4;
    arrays.knots = [[-999.0; 3], [0.0, 1.0, 2.0], [-1.0, 1.0, 1.0], [-999.0; 3]].as_flattened();
    const ROWS: &[[f32; 4]] = &[
        [1.0, 1.0, 0.0, 0.0],
        [5.0, 0.0, 0.0, 1.0],
        JUNK,
        [2.0, 0.0, 1.0, 0.0],
        JUNK,
    ];
    arrays.cubic_coefficients = ROWS.as_flattened();
    (arrays.cubic_first_rows, arrays.cubic_dials) = (&[0, 3], &[1, 2]);
    arrays.cubic_spans = &[1, 0, 0, 1, 1, 1];
    (arrays.linear_coefficients, arrays.linear_dials) = (&[2.0, 1.0, -1.0, 0.5], &[0, 0]);
    arrays.linear_spans = &[1, 0, 1, 1, 0, 2];
    arrays
}

fn flat_arrays_and_given_segments_give_the_weights(backend: Backend) {
    let monolith = Monolith::from_flat(arrays()).unwrap();
    let mut reweighter = Reweighter::new(&monolith, Settings::default(), backend).unwrap();
    let values = [3.0, 1.0, 2.0, 7.0];
    assert_eq!(reweighter.run(&values).unwrap().values, [35.0, -2.5, 11.0]);
    // MaCh3 may keep the segment before a knot, and leaves junk for dials without cubics.
    reweighter.start(&values, Some(&[9, 0, 0, 9])).unwrap();
    let copy = reweighter.copy_weights().unwrap();
    assert_eq!(reweighter.download().unwrap().values, [14.0, -2.5, 11.0]);
    assert_refused(
        reweighter.start(&values, Some(&[0, 2, 0, 0])),
        "dial \"1\": it has segments 0 to 1, not 2",
    );
    assert_refused(
        reweighter.start(&values, Some(&[0])),
        "expected 4 segments, found 1",
    );

    reweighter.run(&values).unwrap();
    assert_eq!(reweighter.device_bytes() > 0, backend != Backend::Cpu);
    assert_eq!(copy.is_some(), backend != Backend::Cpu);
    if let Some((copy, device)) = copy.zip(reweighter.device()) {
        let stream = gpu_core::Stream::new(device).unwrap();
        assert_eq!(copy.to_vec(&stream).unwrap(), [14.0, -2.5, 11.0]);
    }
}

#[test]
fn arrays_that_contradict_each_other_are_refused() {
    let refused = |change: fn(&mut FlatArrays<'static>), phrase| {
        let mut arrays = arrays();
        change(&mut arrays);
        assert_refused(Monolith::from_flat(arrays), phrase);
    };
    refused(|arrays| arrays.n_dials = 5, "expected 10 values in coeff_x");
    refused(
        |arrays| arrays.cubic_dials = &[1, -1],
        "event 2 responds to dial -1",
    );
    refused(
        |arrays| arrays.cubic_first_rows = &[0, 4],
        "has the rows 0..4",
    );
    refused(
        |arrays| arrays.cubic_spans = &[1, 0, 0, 1, 2, 1],
        "event 2 has the responses 1..3",
    );
    refused(
        |arrays| arrays.linear_dials = &[0, 2],
        "dial \"2\": is LinearFunc",
    );
    refused(
        |arrays| arrays.linear_dials = &[0, 4],
        "there are only 4 dials",
    );
    refused(
        |arrays| arrays.linear_spans = &[],
        "expected 6 values in cpu_nParamPerEvent_tf1",
    );
    refused(
        |arrays| arrays.linear_spans = &[1, 0, 0, 0, 0, 0],
        "expected 3 responses",
    );
}
