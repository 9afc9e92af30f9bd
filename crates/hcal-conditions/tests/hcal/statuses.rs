//! Every digi gets a hit, and a faulty one says why it has no energy.

use hcal_conditions::{
    Backend, ChannelId, Era, Kind, Settings, Status, Subdetector, Summary, Unit,
};
use test_support::on_each_backend;

use crate::detector::{Channel, Columns, Detector, Digi, old_raw_id};
use crate::{reconstruct, settings};

on_each_backend!(
    a_faulty_digi_names_its_fault,
    a_gap_in_the_conditions_names_its_table,
    the_quality_mask_picks_bits,
    only_the_channels_of_the_era_are_known,
);

const CODES: [u8; 8] = [1, 1, 1, 9, 3, 1, 1, 1];

/// Checks the status of `digi`, and that it leaves a sound digi of the last channel alone.
#[track_caller]
fn check(
    detector: &Detector,
    gaps: &[Kind],
    settings: &Settings,
    digi: Digi,
    backend: Backend,
    expected: Status,
) {
    let sound = Digi::new(
        detector.channels.last().unwrap(),
        3,
        &vec![1; digi.adc.len()],
    );
    let columns = Columns::of(&[digi, sound]);
    let hits = reconstruct(
        &detector.conditions_with_gaps(gaps),
        settings,
        columns.digis(),
        backend,
    );
    assert_eq!(hits.status, [expected, Status::Ok]);
    assert!(hits.energy[1] > 0.0);
    for value in [hits.energy[0], hits.time[0]] {
        assert!(
            if expected.has_energy() {
                value > 0.0
            } else {
                value.to_bits() == 0x7fc0_0000
            },
            "{expected}: {value}"
        );
    }
}

fn a_faulty_digi_names_its_fault(backend: Backend) {
    let detector = Detector::ideal(&[0, 1]);
    for samples in [8, 10] {
        let damaged = |damage: &dyn Fn(&mut Digi), expected| {
            let mut digi = Digi::new(&detector.channels[0], 3, &vec![5; samples]);
            damage(&mut digi);
            check(
                &detector,
                &[],
                &settings(|s| s.window_shift = 1),
                digi,
                backend,
                expected,
            );
        };
        let last = samples - 1;
        damaged(&|_| {}, Status::Ok);
        damaged(&|digi| digi.raw_id = 0, Status::UnknownChannel);
        damaged(&|digi| digi.soi = samples as u8, Status::NoSampleOfInterest);
        damaged(&|digi| digi.soi = 255, Status::NoSampleOfInterest);
        damaged(&|digi| digi.soi = last as u8, Status::EmptyWindow);
        damaged(&|digi| digi.capid[last] = 4, Status::BadCapId);
        damaged(&|digi| digi.capid[last] = 0, Status::BrokenCapRotation);
        damaged(&|digi| digi.adc[last] = 128, Status::BadAdcCode);
        damaged(
            &|digi| (digi.adc[0], digi.capid[0]) = (200, 200),
            Status::BadCapId,
        );
    }
}

fn a_gap_in_the_conditions_names_its_table(backend: Backend) {
    let gap = |chip, kind, settings: Settings, expected| {
        let detector = Detector::ideal(&[chip, 1]);
        check(
            &detector,
            &[kind],
            &settings,
            Digi::new(&detector.channels[0], 3, &CODES),
            backend,
            expected,
        );
    };
    for (kind, expected) in [
        (Kind::LutCorrs, Status::Ok),
        (Kind::QieTypes, Status::MissingQieType),
        (Kind::QieData, Status::MissingQieData),
        (Kind::Pedestals, Status::MissingPedestal),
        (Kind::Gains, Status::MissingGain),
        (Kind::RespCorrs, Status::MissingRespCorr),
        (Kind::SipmParameters, Status::MissingSipmParameters),
        (Kind::EffectivePedestals, Status::MissingEffectivePedestal),
        (Kind::RecoParams, Status::MissingRecoParams),
        (Kind::ChannelQuality, Status::MissingChannelQuality),
    ] {
        gap(2, kind, Settings::default(), expected);
    }
    // A table that the chip or the settings do not call for may lack the channel.
    gap(0, Kind::SipmParameters, Settings::default(), Status::Ok);
    gap(0, Kind::EffectivePedestals, Settings::default(), Status::Ok);
    gap(
        2,
        Kind::EffectivePedestals,
        settings(|s| s.effective_pedestals = false),
        Status::Ok,
    );
    gap(
        2,
        Kind::RecoParams,
        settings(|s| s.samples_to_add = Some(2)),
        Status::Ok,
    );

    gap(
        2,
        Kind::ChannelQuality,
        settings(|s| s.quality_mask = 0),
        Status::Ok,
    );

    let unusable = |change: fn(&mut Channel), expected| {
        let mut detector = Detector {
            pedestal_unit: Unit::Adc,
            ..Detector::ideal(&[2, 1])
        };
        change(&mut detector.channels[0]);
        check(
            &detector,
            &[],
            &Settings::default(),
            Digi::new(&detector.channels[0], 3, &CODES),
            backend,
            expected,
        );
    };
    unusable(|channel| channel.sipm_type = 0, Status::MissingSipmType);
    unusable(
        |channel| channel.pedestals[2] = 255.0,
        Status::MissingPedestal,
    );
    unusable(|channel| channel.gains = [3e38; 4], Status::NotFinite);
    unusable(|channel| channel.samples_to_add = 0, Status::EmptyWindow);
}

fn the_quality_mask_picks_bits(backend: Backend) {
    let usual = Settings::default().quality_mask;
    for (quality, mask, gaps, expected) in [
        (1, usual, &[][..], Status::Masked),
        (2, usual, &[], Status::Masked),
        (32, usual, &[Kind::Gains], Status::Masked),
        (0xffff_ffdc, usual, &[], Status::Ok),
        (1 << 31, 1 << 31, &[], Status::Masked),
        (32, 0, &[], Status::Ok),
    ] {
        let mut detector = Detector::ideal(&[2, 1]);
        detector.channels[0].quality = quality;
        let digi = Digi::new(&detector.channels[0], 3, &CODES);
        check(
            &detector,
            gaps,
            &settings(|s| s.quality_mask = mask),
            digi,
            backend,
            expected,
        );
    }
}

/// Ids just outside the grid must not land in a neighbour's slot.
fn only_the_channels_of_the_era_are_known(backend: Backend) {
    let mut ids = Vec::new();
    for subdetector in [Subdetector::Barrel, Subdetector::Endcap, Subdetector::Outer] {
        for (ieta, iphi) in (-30..=30).flat_map(|ieta| [1, 2, 71, 72, 73].map(|iphi| (ieta, iphi)))
        {
            ids.extend(
                (1..=8).filter_map(|depth| ChannelId::new(subdetector, ieta, iphi, depth).ok()),
            );
        }
    }
    for &era in Era::ALL {
        let is_known = |id: &ChannelId| era.dense_index(*id).is_some();
        // Each channel's energy is twice its position among the ids.
        let numbered = |(i, &id): (usize, &ChannelId)| Channel {
            resp_corr: i as f32,
            ..Channel::ideal(id, 1)
        };
        let all: Vec<_> = ids.iter().enumerate().map(numbered).collect();
        let channels = all
            .iter()
            .filter(|channel| is_known(&channel.id))
            .cloned()
            .collect();
        let conditions = Detector {
            era,
            channels,
            pedestal_unit: Unit::Fc,
        }
        .conditions();
        for encode in [ChannelId::raw, old_raw_id] {
            let digi = |channel: &Channel| Digi {
                raw_id: encode(channel.id),
                ..Digi::new(channel, 3, &[1; 8])
            };
            let columns = Columns::of(&all.iter().map(digi).collect::<Vec<_>>());
            let hits = reconstruct(&conditions, &Settings::default(), columns.digis(), backend);
            for (i, id) in ids.iter().enumerate() {
                if is_known(id) {
                    assert_eq!(hits.energy[i], 2.0 * i as f32, "{id} in {era}");
                } else {
                    assert_eq!(hits.status[i], Status::UnknownChannel, "{id} in {era}");
                }
            }
        }
    }
}

#[test]
fn the_summary_counts_each_status_over_calls() {
    let detector = Detector::ideal(&[0, 0]);
    let [lacking, sound] = [0, 1].map(|i| Digi::new(&detector.channels[i], 3, &CODES));
    let stuck = Digi {
        capid: vec![0; 8],
        ..sound.clone()
    };
    let columns = Columns::of(&[sound.clone(), lacking, Digi { raw_id: 7, ..sound }, stuck]);
    let conditions = detector.conditions_with_gaps(&[Kind::Gains]);
    let mut summary = Summary::default();
    for digis in [columns.digis(), columns.digis().slice(0..2)] {
        let mut part = Summary::default();
        part.add(
            digis,
            &reconstruct(&conditions, &Settings::default(), digis, Backend::Cpu),
        );
        summary += part;
    }
    assert_eq!(
        summary.to_string(),
        "6 hits: 2 ok, 1 broken-cap-rotation, 1 unknown-channel, 2 missing-gain"
    );
    assert_eq!(
        summary.warnings(),
        [
            "broken-cap-rotation: a doubtful energy for 1 of the hits, first at raw id 1126695937, HB(1,1,2)",
            "unknown-channel: no energy for 1 of the hits, first at raw id 7",
            "missing-gain: no energy for 2 of the hits, first at raw id 1125647361, HB(1,1,1)",
        ]
    );
}
