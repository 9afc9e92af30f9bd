//! The checks on the columns of digis.

use hcal_conditions::{Backend, DigiBuffer, Digis, Error, Settings, Status};

use crate::detector::Detector;
use crate::{assert_refused, reconstruct};

#[test]
fn lengths_must_agree() {
    assert_refused(
        Digis::new(9, &[], &[], &[], &[]),
        &["8 or 10 samples, not 9"],
    );
    assert_refused(
        Digis::new(8, &[1], &[], &[0; 8], &[0; 8]),
        &["soi has 0", "needs 1"],
    );
    assert_refused(
        Digis::new(8, &[1], &[3], &[0; 10], &[0; 8]),
        &["adc has 10", "needs 8"],
    );
    assert_refused(
        Digis::new(10, &[1], &[3], &[0; 10], &[0; 8]),
        &["capid has 8", "needs 10"],
    );
}

#[test]
fn columns_per_sample_become_frames() {
    let detector = Detector::ideal(&[1]);
    let raw_id = [detector.channels[0].id.raw(); 3];
    let adc: Vec<_> = (0..8).map(|t| [t, 15 - t, 0]).collect();
    let capid: Vec<_> = (0..8).map(|t| [t % 4, (t + 1) % 4, t % 4]).collect();
    let buffer = DigiBuffer::from_columns(&raw_id, &[3, 1, -1], &adc, &capid).unwrap();
    let hits = reconstruct(
        &detector.conditions(),
        &Settings::default(),
        buffer.digis(),
        Backend::Cpu,
    );
    assert_eq!(
        hits.status,
        [Status::Ok, Status::Ok, Status::NoSampleOfInterest]
    );
    assert_eq!(hits.energy[..2], [3.0 + 4.0, 14.0 + 13.0]);
}

#[test]
fn a_value_that_does_not_fit_names_its_row_and_column() {
    let zeros = vec![vec![0; 2]; 8];
    let mut large = zeros.clone();
    large[5][1] = 256;
    let error = DigiBuffer::from_columns(&[1, 1], &[3, 3], &large, &zeros).unwrap_err();
    assert!(
        matches!(&error, Error::Value { row: 1, column, value: 256, .. } if column == "adc5"),
        "{error}"
    );
    assert_refused(
        DigiBuffer::from_columns(&[1, 1], &[3, 3], &zeros, &large),
        &["capid5 is 256"],
    );
    assert_refused(
        DigiBuffer::from_columns(&[1, -1], &[3, 3], &zeros, &zeros),
        &["raw_id is -1"],
    );
    assert_refused(
        DigiBuffer::from_columns(&[1, 1], &[-2, 3], &zeros, &zeros),
        &["soi is -2"],
    );
    assert_refused(
        DigiBuffer::from_columns(&[1], &[3], &zeros, &zeros),
        &["adc0 has 2"],
    );
    assert_refused(
        DigiBuffer::from_columns(&[1, 1], &[3, 3], &zeros, &zeros[1..]),
        &["8 columns of ADC codes, but 7"],
    );
}
