//! What is dropped from damaged raw data, and that the rest survives.

use std::collections::BTreeSet;

use sistrip_clusters::DropReason::{self, *};
use sistrip_clusters::{
    Backend, Clusterizer, Conditions, DropSummary, Dropped, EventId, RawEvent, Settings, Unpacker,
};
use test_support::on_each_backend;

use crate::encoder::{Fed, Mode, Width};
use crate::modes::one_fed_tracker;

on_each_backend!(
    each_fragment_rule_drops_its_fragment,
    each_channel_rule_drops_its_channel,
    optional_checks_can_be_turned_off,
    cabling_gaps_are_reported,
);

type Place = (Option<u16>, Option<u8>, DropReason);

fn places(dropped: &[Dropped]) -> Vec<Place> {
    dropped
        .iter()
        .map(|drop| (drop.fed_id, drop.fed_ch, drop.reason))
        .collect()
}

/// Every channel has strips 10 and 11, and so 11 bytes.
fn sound_fed(id: u16) -> Fed {
    Fed::new(id, vec![vec![10, 2, 50, 60]; 96])
}

/// Unpacks FED 50 beside a sound FED 51, and returns the drops and FED 50's number of digis.
fn unpack(unpacker: &mut Unpacker, fragment: &[u8]) -> (Vec<Place>, usize) {
    let fragments = [(50, fragment), (51, &sound_fed(51).encode())];
    let digis = unpacker
        .run(&RawEvent::from_fragments(EventId::default(), fragments).unwrap())
        .unwrap();
    let n_digis = |fed_id| digis.fed_id.iter().filter(|&&id| id == fed_id).count();
    assert_eq!(n_digis(51), 192);
    (places(&digis.dropped), n_digis(50))
}

fn unpacker(backend: Backend, check_crc: bool, check_apv_address: bool) -> Unpacker {
    let mut settings = Settings::default();
    (settings.check_crc, settings.check_apv_address) = (check_crc, check_apv_address);
    Unpacker::new(None, settings, backend).unwrap()
}

fn with_bytes(changes: &[(usize, u8)]) -> Vec<u8> {
    let mut bytes = sound_fed(50).encode();
    changes.iter().for_each(|&(at, byte)| bytes[at] = byte);
    bytes
}

/// The first channel's length, low byte first, and its first sample.
const LENGTH: [usize; 2] = [144 ^ 7, 145 ^ 7];
const SAMPLE: usize = 153 ^ 7;

fn each_fragment_rule_drops_its_fragment(backend: Backend) {
    let mut unpacker = unpacker(backend, false, true);
    let sound = sound_fed(50).encode();
    assert_eq!(unpack(&mut unpacker, &sound), (vec![], 192));
    let trailer = sound.len() - 8;
    let first_words = |n_words: usize| {
        [
            &sound[..8 * n_words],
            &(0xA << 60 | (n_words as u64 + 1) << 32).to_le_bytes(),
        ]
        .concat()
    };
    let mut cases = vec![
        (first_words(1), TooShort),
        (first_words(17), TooShort),
        (first_words(18), BadChannelChain),
        (first_words(trailer / 8 - 1), BadChannelChain),
        (vec![0; 800], BadFormat),
        (sound[..sound.len() - 3].to_vec(), BadLength),
        (with_bytes(&[(15, 0xEE)]), BadFormat),
        (with_bytes(&[(14, 0x3A)]), BadFormat),
        (with_bytes(&[(14, 0x4A)]), UnsupportedMode),
        (with_bytes(&[(7, 0x41)]), BadMarker),
        (with_bytes(&[(trailer + 7, 0xB0)]), BadMarker),
        (with_bytes(&[(trailer + 6, 1)]), BadLength),
        (with_bytes(&[(1, 49)]), WrongFedId),
        (with_bytes(&[(trailer + 1, 0x40)]), WrongFedId),
        (with_bytes(&[(trailer + 1, 0x80)]), LinkError),
        (with_bytes(&[(10, 0x20)]), Overflow),
        (with_bytes(&[(LENGTH[0], 6)]), BadChannelChain),
        (with_bytes(&[(LENGTH[1], 0xFF)]), BadChannelChain),
    ];
    cases.extend(
        [0x10, 0x11, 0x12, 0x16, 0x1E].map(|layout| (with_bytes(&[(14, layout)]), UnsupportedMode)),
    );
    for (case, (bytes, reason)) in cases.into_iter().enumerate() {
        assert_eq!(
            unpack(&mut unpacker, &bytes),
            (vec![(Some(50), None, reason)], 0),
            "case {case}"
        );
    }
    // The channels' own lengths count, not the one that the front-end header gives their unit.
    assert_eq!(
        unpack(&mut unpacker, &with_bytes(&[(30, 1), (63, 0xFF)])),
        (vec![], 192)
    );
}

fn each_channel_rule_drops_its_channel(backend: Backend) {
    let mut unpacker = unpacker(backend, false, true);
    let cases: [(&[u8], _, _); 8] = [
        (&[10, 2, 50, 60, 12, 1, 70], None, 3),
        (&[10, 2, 50, 60, 99, 99], None, 2),
        (&[254, 2, 50, 60], None, 2),
        (&[10, 2, 50, 60, 11, 1, 70, 90, 1, 70], Some(BadGroup), 2),
        (&[10, 2, 50, 60, 20, 0, 30, 1, 70], Some(BadGroup), 2),
        (&[10, 2, 50, 60, 20, 3, 70, 70], Some(BadGroup), 2),
        (&[255, 2, 50, 60], Some(BadGroup), 0),
        (&[1; 4096 - 7], Some(ChannelTooLong), 0),
    ];
    for (body, reason, n_kept) in cases {
        let mut fed = sound_fed(50);
        fed.bodies[17] = body.to_vec();
        let dropped = reason.map(|reason| (Some(50), Some(17), reason));
        assert_eq!(
            unpack(&mut unpacker, &fed.encode()),
            (Vec::from_iter(dropped), 190 + n_kept),
            "{body:?}"
        );
    }
    let mut check = |bytes: Vec<u8>, channels: std::ops::Range<u8>, reason| {
        let n_digis = 192 - 2 * channels.len();
        let dropped = channels
            .map(|channel| (Some(50), Some(channel), reason))
            .collect();
        assert_eq!(unpack(&mut unpacker, &bytes), (dropped, n_digis));
    };
    check(
        Fed {
            bad_channel: Some(95),
            ..sound_fed(50)
        }
        .encode(),
        95..96,
        BadStatus,
    );
    check(
        Fed {
            disabled: 0b10,
            ..sound_fed(50)
        }
        .encode(),
        12..24,
        UnitAbsent,
    );
    check(
        Fed {
            missing: 0xFF,
            ..sound_fed(50)
        }
        .encode(),
        0..96,
        UnitAbsent,
    );
    check(
        Fed {
            mode: Mode(0xA, Some(0xE6), Width::Byte(0)),
            ..sound_fed(50)
        }
        .encode(),
        0..96,
        UnknownPacketCode,
    );
    check(with_bytes(&[(12, 0x7F), (13, 9)]), 84..96, WrongAddress);
}

fn optional_checks_can_be_turned_off(backend: Backend) {
    let (mut strict, mut lax) = (
        unpacker(backend, true, true),
        unpacker(backend, false, false),
    );
    let sound = sound_fed(50).encode();
    assert_eq!(unpack(&mut strict, &sound), (vec![], 192));
    for change in [(SAMPLE, 51), (sound.len() - 8, 0b100)] {
        assert_eq!(
            unpack(&mut strict, &with_bytes(&[change])),
            (vec![(Some(50), None, BadCrc)], 0)
        );
        assert_eq!(unpack(&mut lax, &with_bytes(&[change])), (vec![], 192));
    }
    assert_eq!(unpack(&mut lax, &with_bytes(&[(13, 9)])), (vec![], 192));
}

fn cabling_gaps_are_reported(backend: Backend) {
    let cabling = one_fed_tracker().cabling();
    let conditions = Conditions::uniform(&cabling.det_ids()[1..], 2.0, 1.0).unwrap();
    let mut clusterizer =
        Clusterizer::new(&conditions, Some(&cabling), Settings::default(), backend).unwrap();
    let mut summary = DropSummary::default();
    assert!(summary.is_empty());
    let mut run = |feds: &[Fed]| {
        let event = RawEvent::new(
            EventId::default(),
            feds.iter().flat_map(Fed::encode).collect(),
        );
        let found = clusterizer.run_raw(&event.unwrap()).unwrap();
        summary.add(&found.dropped);
        (places(&found.dropped), found.clusters.len())
    };
    let unknown = |channel| (Some(50), Some(channel), NoConditions);
    assert_eq!(
        run(&[sound_fed(50)]),
        (vec![unknown(0), unknown(1), unknown(2)], 93)
    );
    // Nothing of the last event may remain.
    assert_eq!(run(&[]), (vec![(Some(50), None, Missing)], 0));
    let mut stranger = Fed::new(60, vec![Vec::new(); 96]);
    stranger.bodies[5] = vec![10, 1, 50];
    assert_eq!(
        run(&[stranger]),
        (
            vec![(Some(50), None, Missing), (Some(60), Some(5), Uncabled)],
            0
        )
    );
    assert_eq!(
        summary.counts().map(|(_, count)| count).collect::<Vec<_>>(),
        [2, 1, 1, 1, 1]
    );
    assert_eq!(
        summary.to_string(),
        "2 dropped: cabled FED without a fragment (FED 50)\n\
         1 dropped: data on an uncabled channel (FED 60 channel 5)\n\
         3 dropped: data of a module without conditions (FED 50 channel 0, FED 50 channel 1, FED 50 channel 2)"
    );
}

#[test]
fn the_walk_steps_over_damage_and_other_detectors() {
    let mut unpacker = unpacker(Backend::Cpu, false, true);
    let mut run = |middle: Vec<u8>| {
        let payload = [sound_fed(52).encode(), middle, sound_fed(51).encode()].concat();
        let digis = unpacker
            .run(&RawEvent::new(EventId::default(), payload).unwrap())
            .unwrap();
        (places(&digis.dropped), BTreeSet::from_iter(digis.fed_id))
    };
    let survivors = BTreeSet::from([51, 52]);
    let trailer = sound_fed(50).encode().len() - 8;
    assert_eq!(run(sound_fed(700).encode()), (vec![], survivors.clone()));
    assert_eq!(
        run(sound_fed(51).encode()),
        (vec![(Some(51), None, Duplicate)], survivors.clone())
    );
    assert_eq!(
        run(vec![0; 64]),
        (vec![(None, None, Unframed)], survivors.clone())
    );
    for change in [
        (7, 0),
        (trailer + 7, 0),
        (trailer + 5, 0xFF),
        (trailer + 4, 0),
    ] {
        assert_eq!(
            run(with_bytes(&[change])),
            (vec![(Some(50), None, Unframed)], survivors.clone())
        );
    }
}
