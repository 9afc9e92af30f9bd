//! CMSSW's results on the public data.

use std::collections::BTreeMap;
use std::sync::OnceLock;

use serde::Deserialize;
use sistrip_clusters::{
    Backend, Cabling, Clusterizer, Conditions, DropReason, EventId, RawEvent, Settings, Unpacked,
    Unpacker, pack,
};
use test_support::{Table, data_file, on_each_backend, read_bytes};

use crate::reference::Cluster;
use crate::tables::{DigiTable, Tracker, read_clusters, read_events, read_table};
use crate::{assert_clusters, assert_column};

on_each_backend!(readout_formats_give_their_digis, edge_sets_match,);

/// These repeat the kernels on much input, which is too slow under `racecheck`.
mod large {
    use super::*;

    on_each_backend!(
        ttbar_gives_its_clusters,
        ttbar_gives_its_digis,
        recorded_event_gives_its_digis,
        cmssw_unit_cases_match
    );
}

struct Ttbar {
    tracker: Tracker,
    conditions: Conditions,
    cabling: Cabling,
    event: RawEvent,
    digis: DigiTable,
    clusters: Vec<Cluster>,
}

fn ttbar() -> Option<&'static Ttbar> {
    static TTBAR: OnceLock<Ttbar> = OnceLock::new();
    data_file("sistrip")?;
    Some(TTBAR.get_or_init(|| {
        let tracker = Tracker::ttbar().unwrap();
        Ttbar {
            conditions: tracker.conditions(),
            cabling: tracker.cabling(),
            tracker,
            event: read_events("ttbar_pu70").unwrap().remove(0),
            digis: DigiTable::read("ttbar_digis").unwrap(),
            clusters: read_clusters("ttbar_clusters").unwrap(),
        }
    }))
}

fn checking_crc() -> Settings {
    let mut settings = Settings::default();
    settings.check_crc = true;
    settings
}

fn ttbar_gives_its_clusters(backend: Backend) {
    let Some(ttbar) = ttbar() else { return };
    let mut clusterizer = Clusterizer::new(
        &ttbar.conditions,
        Some(&ttbar.cabling),
        Settings::default(),
        backend,
    )
    .unwrap();
    let from_raw = clusterizer.run_raw(&ttbar.event).unwrap();
    assert_clusters(&from_raw.clusters, &ttbar.clusters, "raw");
    assert_eq!(from_raw.clusters.len(), 131_779);
    assert_eq!(from_raw.dropped, []);
    let from_digis = clusterizer.run_digis(ttbar.digis.columns()).unwrap();
    assert_clusters(&from_digis.clusters, &ttbar.clusters, "digis");
    assert!(clusterizer.run_raw(&ttbar.event).unwrap() == from_raw);
}

fn ttbar_gives_its_digis(backend: Backend) {
    let Some(ttbar) = ttbar() else { return };
    let digis = Unpacker::new(Some(&ttbar.cabling), checking_crc(), backend)
        .unwrap()
        .run(&ttbar.event)
        .unwrap();
    assert_eq!(digis.dropped, []);
    assert_column(&digis.det_id.unwrap(), &ttbar.digis.det_id, "det_id");
    assert_column(&digis.strip, &ttbar.digis.strip, "strip");
    assert_column(&digis.adc, &ttbar.digis.adc, "adc");
}

#[test]
fn reference_gives_the_ttbar_clusters() {
    let Some(ttbar) = ttbar() else { return };
    let clusters = ttbar
        .tracker
        .reference()
        .cluster_raw(&ttbar.event, &Settings::default());
    assert_column(&clusters, &ttbar.clusters, "clusters");
}

#[test]
fn packing_the_ttbar_digis_gives_its_fragments() {
    let Some(ttbar) = ttbar() else { return };
    let id = EventId {
        event: 27,
        ..EventId::default()
    };
    let packed = pack(id, ttbar.digis.columns(), &ttbar.cabling).unwrap();
    assert_eq!(packed.fragments().count(), 381);
    assert!(packed.fragments().eq(ttbar.event.fragments()));
}

fn assert_digis(found: &[Unpacked], expected: &Table) {
    let joined =
        |column: fn(&Unpacked) -> Vec<u16>| found.iter().flat_map(column).collect::<Vec<_>>();
    assert_column(
        &joined(|digis| digis.fed_id.clone()),
        &expected.column("fed_id"),
        "fed_id",
    );
    let channels = joined(|digis| digis.fed_ch.iter().map(|&channel| channel.into()).collect());
    assert_column(&channels, &expected.column("fed_ch"), "fed_ch");
    assert_column(
        &joined(|digis| digis.strip.clone()),
        &expected.column("strip"),
        "strip",
    );
    assert_column(
        &joined(|digis| digis.adc.clone()),
        &expected.column("adc"),
        "adc",
    );
}

fn recorded_event_gives_its_digis(backend: Backend) {
    let Some(events) = read_events("recorded") else {
        return;
    };
    let digis = Unpacker::new(None, checking_crc(), backend)
        .unwrap()
        .run(&events[0])
        .unwrap();
    assert_digis(
        std::slice::from_ref(&digis),
        &read_table("recorded_digis").unwrap(),
    );
    assert_eq!(digis.adc.len(), 150_956);

    let table = read_table("recorded_channels").unwrap();
    let channels = table
        .column("fed_id")
        .into_iter()
        .zip(table.column("fed_ch"));
    let bad = channels
        .zip(table.column::<u8>("good"))
        .filter(|&(_, good)| good == 0);
    let expected: Vec<_> = bad
        .map(|((fed_id, fed_ch), _)| (Some(fed_id), Some(fed_ch)))
        .collect();
    let dropped: Vec<_> = digis
        .dropped
        .iter()
        .map(|drop| (drop.fed_id, drop.fed_ch))
        .collect();
    assert_column(&dropped, &expected, "dropped channels");
    let n_absent = digis
        .dropped
        .iter()
        .filter(|drop| drop.reason == DropReason::UnitAbsent)
        .count();
    assert_eq!((n_absent, dropped.len() - n_absent), (3_708, 3_060));
}

fn readout_formats_give_their_digis(backend: Backend) {
    let Some(events) = read_events("formats") else {
        return;
    };
    let mut unpacker = Unpacker::new(None, checking_crc(), backend).unwrap();
    let digis: Vec<_> = events
        .iter()
        .map(|event| unpacker.run(event).unwrap())
        .collect();
    let expected = read_table("formats_digis").unwrap();
    let numbers = events
        .iter()
        .zip(&digis)
        .flat_map(|(event, digis)| vec![event.id().event; digis.adc.len()]);
    assert_column(
        &numbers.collect::<Vec<_>>(),
        &expected.column("event"),
        "event",
    );
    assert_digis(&digis, &expected);
}

fn edge_sets_match(backend: Backend) {
    let Some(table) = read_table("edge_conditions") else {
        return;
    };
    let mut tracker = Tracker {
        det_id: table.column("det_id"),
        strip: table.column("strip"),
        noise: table.column("noise"),
        gain: table.column("gain"),
        bad: table
            .column::<u8>("bad")
            .iter()
            .map(|&bad| bad != 0)
            .collect(),
        ..Tracker::default()
    };
    let digis = DigiTable::read("edge_digis").unwrap();
    let mut sizes: BTreeMap<u32, u16> = digis.det_id.iter().map(|&det_id| (det_id, 768)).collect();
    sizes.extend(
        tracker
            .det_id
            .chunk_by(|a, b| a == b)
            .map(|run| (run[0], run.len() as u16)),
    );
    sizes
        .into_iter()
        .for_each(|(det_id, n_strips)| tracker.connect(det_id, n_strips));
    let (conditions, cabling, reference) =
        (tracker.conditions(), tracker.cabling(), tracker.reference());
    let event = pack(EventId::default(), digis.columns(), &cabling).unwrap();

    let nobridge = r#"{"channel_threshold": 2.5, "seed_threshold": 4, "cluster_threshold": 6.5,
        "max_bad": 0, "max_adjacent_bad": 1, "max_size": 8, "min_charge": 1945}"#;
    for (name, n_clusters, settings) in [
        ("default", 3076, "{}"),
        ("trigger", 2093, r#"{"max_size": 16, "min_charge": 1620}"#),
        (
            "holes",
            2464,
            r#"{"max_holes": 1, "max_bad": 3, "max_adjacent_bad": 2}"#,
        ),
        ("nobridge", 1683, nobridge),
        ("shots", 3171, r#"{"remove_shots": true}"#),
    ] {
        let settings: Settings = serde_json::from_str(settings).unwrap();
        let expected = read_clusters(&format!("edge_clusters_{name}")).unwrap();
        assert_eq!(expected.len(), n_clusters);
        assert_column(
            &reference.cluster_digis(digis.columns(), &settings),
            &expected,
            name,
        );
        let mut clusterizer =
            Clusterizer::new(&conditions, Some(&cabling), settings, backend).unwrap();
        let from_digis = clusterizer.run_digis(digis.columns()).unwrap();
        assert_clusters(&from_digis.clusters, &expected, name);
        assert!(from_digis.n_digis_without_conditions > 0);
        let from_raw = clusterizer.run_raw(&event).unwrap();
        assert_clusters(&from_raw.clusters, &expected, name);
        assert!(!from_raw.dropped.is_empty());
        assert!(
            from_raw
                .dropped
                .iter()
                .all(|drop| drop.reason == DropReason::NoConditions)
        );
    }
}

#[derive(Deserialize)]
struct UnitCases {
    cases: Vec<UnitCase>,
}

#[derive(Deserialize)]
struct UnitCase {
    case: usize,
    digis: Vec<UnitDigi>,
    #[serde(default)]
    clusters: Vec<UnitCluster>,
}

#[derive(Deserialize)]
struct UnitDigi {
    strip: u16,
    adc: u16,
    noise: f32,
    gain: f32,
    bad: bool,
}

#[derive(Debug, PartialEq, Deserialize)]
struct UnitCluster {
    first_strip: u16,
    adcs: Vec<u8>,
}

fn cmssw_unit_cases_match(backend: Backend) {
    let Some(path) = data_file("sistrip/cmssw_unit_cases.json") else {
        return;
    };
    let UnitCases { cases } = serde_json::from_slice(&read_bytes(path)).unwrap();
    assert_eq!(cases.len(), 43);
    for UnitCase {
        case,
        digis,
        clusters,
    } in cases
    {
        let mut tracker = Tracker::default();
        tracker.add_module(1, 768, |strip| {
            let gain = digis
                .iter()
                .rfind(|digi| digi.strip / 128 == strip / 128)
                .map_or(1.0, |digi| digi.gain);
            let digi = digis.iter().find(|digi| digi.strip == strip);
            digi.map_or((1.0, gain, false), |digi| (digi.noise, gain, digi.bad))
        });
        let table: DigiTable = digis.iter().map(|digi| (1, digi.strip, digi.adc)).collect();
        let mut clusterizer =
            Clusterizer::new(&tracker.conditions(), None, Settings::default(), backend).unwrap();
        let result = clusterizer.run_digis(table.columns());
        if let Some(row) = table.adc.iter().position(|&adc| adc > 255) {
            assert_eq!(result.unwrap_err().row(), Some(row), "case {case}");
            continue;
        }
        let rows = crate::reference::rows(&result.unwrap().clusters).into_iter();
        let found = rows.map(
            |Cluster {
                 first_strip, adcs, ..
             }| UnitCluster { first_strip, adcs },
        );
        assert_eq!(found.collect::<Vec<_>>(), clusters, "case {case}");
    }
}
