//! Bad columns and settings are refused, with the row at fault.

use sistrip_clusters::simulate::Simulation;
use sistrip_clusters::{
    Backend, Cabling, Clusterizer, Conditions, Error, EventId, RawEvent, Settings, pack,
};
use test_support::on_each_backend;

use crate::tables::{DigiTable, Tracker};

on_each_backend!(bad_digis_are_refused, bad_set_ups_are_refused);

fn tracker() -> Tracker {
    let mut tracker = Tracker::default();
    for det_id in [7, 9] {
        tracker.add_module(det_id, 512, |_| (2.0, 1.0, false));
        tracker.connect(det_id, 512);
    }
    tracker
}

fn changed(change: fn(&mut Tracker)) -> Tracker {
    let mut tracker = tracker();
    change(&mut tracker);
    tracker
}

#[track_caller]
fn assert_refused(error: Error, row: Option<usize>, text: &str) {
    assert!(error.to_string().contains(text), "{error}");
    assert_eq!(error.row(), row, "{error}");
}

#[test]
fn bad_conditions_are_refused() {
    let refusal = |change| Conditions::from_strips(changed(change).strip_columns()).unwrap_err();
    assert_refused(
        refusal(|t| t.noise[515] = 51.2),
        Some(515),
        "module 9: strip 3 has noise 51.2",
    );
    assert_refused(refusal(|t| t.noise[1] = -0.1), Some(1), "noise -0.1");
    assert_refused(refusal(|t| t.noise[1] = f32::NAN), Some(1), "noise NaN");
    assert_refused(refusal(|t| t.gain[0] = 0.0), Some(0), "gain 0");
    assert_refused(refusal(|t| t.gain[0] = f32::INFINITY), Some(0), "gain inf");
    assert_refused(
        refusal(|t| t.gain[5] = 1.5),
        Some(5),
        "another strip of its APV has 1",
    );
    assert_refused(
        refusal(|t| t.strip[5] = 4),
        Some(5),
        "strip 4 is listed twice",
    );
    assert_refused(
        refusal(|t| t.strip[5] = 768),
        Some(5),
        "strip 768 is outside",
    );
    assert_refused(
        refusal(|t| t.strip[517] = 600),
        Some(512),
        "module 9: strip 5 is missing",
    );
    assert_refused(
        refusal(|t| t.bad.push(false)),
        None,
        "column bad has 1025 rows",
    );
    assert_refused(
        Conditions::uniform(&[1], 60.0, 1.0).unwrap_err(),
        None,
        "noise is 60",
    );
    assert_refused(
        Conditions::uniform(&[1], 1.0, -1.0).unwrap_err(),
        None,
        "gain is -1",
    );
    assert_refused(
        Conditions::uniform(&Vec::from_iter(0..70_000), 1.0, 1.0).unwrap_err(),
        None,
        "70000 modules",
    );
    assert_refused(
        Simulation::new(20_000, 0).unwrap_err(),
        None,
        "limit of 17600",
    );
}

#[test]
fn conditions_may_come_in_any_order() {
    let ordered = changed(|t| t.bad[600] = true);
    let mut reversed = ordered.clone();
    reversed.det_id.reverse();
    reversed.strip.reverse();
    reversed.bad.reverse();
    let digis = DigiTable::from_iter([(7, 88, 50), (9, 87, 50), (9, 88, 50), (9, 89, 50)]);
    let mut clusterizer = Clusterizer::new(
        &reversed.conditions(),
        None,
        Settings::default(),
        Backend::Cpu,
    )
    .unwrap();
    assert_eq!(
        clusterizer
            .run_digis(digis.columns())
            .unwrap()
            .clusters
            .adcs,
        [50, 50, 0, 50]
    );
}

#[test]
fn bad_cabling_is_refused() {
    let refusal = |change| Cabling::new(changed(change).cabling_columns()).unwrap_err();
    assert_refused(
        refusal(|t| t.fed_id[2] = 490),
        Some(2),
        "module 9: fed_id 490",
    );
    assert_refused(refusal(|t| t.fed_ch[2] = 96), Some(2), "fed_ch 96");
    assert_refused(refusal(|t| t.apv_pair[2] = 3), Some(2), "apv_pair 3");
    assert_refused(
        refusal(|t| t.fed_ch[2] = 0),
        Some(2),
        "FED 50 channel 0 is already cabled to module 7",
    );
    assert_refused(
        refusal(|t| t.apv_pair[3] = 0),
        Some(3),
        "APV pair 0 is cabled to two channels",
    );
    assert_refused(
        refusal(|t| t.fed_ch.clear()),
        None,
        "column fed_ch has 0 rows",
    );
}

fn bad_digis_are_refused(backend: Backend) {
    let mut clusterizer =
        Clusterizer::new(&tracker().conditions(), None, Settings::default(), backend).unwrap();
    for (digi, text) in [
        ((7, 768, 1), "module 7: strip 768 is outside"),
        ((7, 512, 1), "module 7: strip 512 is"),
        ((7, 1, 256), "adc 256"),
        ((9, 3, 1), "module 9: strip 3 has two digis"),
    ] {
        let digis = DigiTable::from_iter([(9, 3, 50), (7, 3, 50), digi]);
        assert_refused(
            clusterizer.run_digis(digis.columns()).unwrap_err(),
            Some(2),
            text,
        );
        assert_refused(
            pack(EventId::default(), digis.columns(), &tracker().cabling()).unwrap_err(),
            Some(2),
            text,
        );
    }
    let digis = DigiTable::from_iter([(9, 3, 50)]);
    assert_eq!(
        clusterizer
            .run_digis(digis.columns())
            .unwrap()
            .clusters
            .adcs,
        [50]
    );
}

fn bad_set_ups_are_refused(backend: Backend) {
    let conditions = tracker().conditions();
    let refusal = |change: fn(&mut Settings)| {
        let mut settings = Settings::default();
        change(&mut settings);
        Clusterizer::new(&conditions, None, settings, backend).unwrap_err()
    };
    assert_refused(
        refusal(|s| s.channel_threshold = -1.0),
        None,
        "channel_threshold is -1",
    );
    assert_refused(
        refusal(|s| s.seed_threshold = f32::NAN),
        None,
        "seed_threshold is NaN",
    );
    assert_refused(
        refusal(|s| s.min_charge = f32::INFINITY),
        None,
        "min_charge is inf",
    );
    assert_refused(refusal(|s| s.max_size = 0), None, "max_size is 0");

    let too_wide = changed(|t| t.apv_pair[1] = 2).cabling();
    let error =
        Clusterizer::new(&conditions, Some(&too_wide), Settings::default(), backend).unwrap_err();
    assert_refused(error, None, "module 7: the cabling reads APV pair 2");
    let mut uncabled = Clusterizer::new(&conditions, None, Settings::default(), backend).unwrap();
    let event = RawEvent::new(EventId::default(), Vec::new()).unwrap();
    assert!(matches!(uncabled.run_raw(&event), Err(Error::NoCabling)));
    assert_refused(
        RawEvent::new(EventId::default(), vec![0; 12]).unwrap_err(),
        None,
        "12 bytes",
    );
}
