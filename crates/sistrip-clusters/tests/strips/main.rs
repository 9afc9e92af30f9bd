//! Strip unpacking and clustering, against CMSSW's results and a serial reference.

mod damage;
mod device;
mod encoder;
mod files;
mod inputs;
mod modes;
mod mutations;
mod packed;
mod public;
mod random;
mod reference;
mod tables;

use reference::Cluster;
use sistrip_clusters::Clusters;

/// Compares every column bit for bit, and names the first row that differs.
#[track_caller]
fn assert_clusters(found: &Clusters, expected: &[Cluster], context: &str) {
    let mut n_adcs = 0;
    for (row, (found_row, expected)) in reference::rows(found).iter().zip(expected).enumerate() {
        assert_eq!(found_row, expected, "{context}: row {row}");
        assert_eq!(
            found.adc_offset[row] as usize, n_adcs,
            "{context}: row {row}"
        );
        n_adcs += expected.adcs.len();
    }
    assert_eq!(
        (found.len(), found.adcs.len()),
        (expected.len(), n_adcs),
        "{context}"
    );
}

/// `assert_eq!` for columns too long to print.
#[track_caller]
fn assert_column<T: PartialEq + std::fmt::Debug>(found: &[T], expected: &[T], name: &str) {
    if let Some(row) = found.iter().zip(expected).position(|(a, b)| a != b) {
        panic!(
            "{name}: row {row} is {:?}, not {:?}",
            found[row], expected[row]
        );
    }
    assert_eq!(found.len(), expected.len(), "{name}: rows");
}
