//! Packed conditions.

use sistrip_clusters::{Backend, Clusterizer, Conditions, Error, Settings};

use crate::assert_clusters;
use crate::tables::{DigiTable, Tracker};

/// The conditions of `fixtures/version1.strips`.
pub fn sample() -> Tracker {
    let mut tracker = Tracker::default();
    for (det_id, n_strips) in [(3, 768), (7, 512), (0x1A00_0010, 512)] {
        tracker.add_module(det_id, n_strips, |strip| {
            let gain = 0.75 + f32::from(strip / 128) / 8.0;
            (f32::from(strip * 7 % 512) / 10.0, gain, strip % 50 == 1)
        });
    }
    tracker
}

pub fn bytes_of(conditions: &Conditions) -> Vec<u8> {
    let mut bytes = Vec::new();
    conditions.write_packed(&mut bytes).unwrap();
    bytes
}

fn assert_holds(bytes: &[u8], tracker: &Tracker) {
    let conditions = Conditions::read_packed(bytes).unwrap();
    let rows = tracker
        .det_id
        .iter()
        .zip(&tracker.strip)
        .filter(|&(_, strip)| strip % 9 < 4);
    let digis: DigiTable = rows
        .map(|(&det_id, &strip)| (det_id, strip, strip * 13 % 256))
        .collect();
    let mut settings = Settings::default();
    settings.min_charge = 6000.0;
    let expected = tracker
        .reference()
        .cluster_digis(digis.columns(), &settings);
    assert!(expected.len() > 20);
    let mut clusterizer = Clusterizer::new(&conditions, None, settings, Backend::Cpu).unwrap();
    assert_clusters(
        &clusterizer.run_digis(digis.columns()).unwrap().clusters,
        &expected,
        "packed",
    );
}

#[test]
fn packed_conditions_give_the_clusters_of_their_table() {
    assert_holds(&bytes_of(&sample().conditions()), &sample());
    let mut uniform = Tracker::default();
    for det_id in [5, 6] {
        uniform.add_module(det_id, 768, |_| (3.3, 1.1, false));
    }
    assert_holds(
        &bytes_of(&Conditions::uniform(&[6, 5], 3.3, 1.1).unwrap()),
        &uniform,
    );
    let none = bytes_of(&Tracker::default().conditions());
    assert_eq!(Conditions::read_packed(&none[..]).unwrap().n_modules(), 0);
}

#[test]
fn version_1_still_opens() {
    assert_holds(include_bytes!("fixtures/version1.strips"), &sample());
}

#[test]
fn other_bytes_are_refused_with_their_cause() {
    let sound = bytes_of(&sample().conditions());
    for len in 0..sound.len() {
        let read = Conditions::read_packed(&sound[..len]);
        assert!(matches!(read, Err(Error::Format { .. })), "cut at {len}");
    }
    for (at, bytes, expected) in [
        (
            0,
            &b"det_id,s"[..],
            "at byte 0: \"det_id,s\" does not begin packed strip conditions",
        ),
        (8, &[2], "of version 2, but this release reads version 1"),
        (
            12,
            &[0xFF; 4],
            "at byte 12: the packed conditions are damaged: a block claims 4294967295 bytes",
        ),
        (1000, b"junk", "a block fails its checksum"),
    ] {
        let mut file = sound.clone();
        file[at..][..bytes.len()].copy_from_slice(bytes);
        let message = Conditions::read_packed(&file[..]).unwrap_err().to_string();
        assert!(message.contains(expected), "{message}");
    }
}
