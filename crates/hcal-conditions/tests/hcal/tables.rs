//! Tables on a device, and joining them into conditions.

use std::sync::Arc;
use std::thread;

use gpu_core::Stream;
use hcal_conditions::{Backend, Conditions, Era, Kind, Settings, Table, Unit};
use rand::SeedableRng;
use rand_chacha::ChaCha8Rng;
use test_support::{gpu, on_each_backend};

use crate::detector::{Columns, Detector, Digi, characteristics, kinds_per_channel};
use crate::{assert_refused, reconstruct, settings};

on_each_backend!(
    every_kind_reads_back_unchanged,
    the_endcap_keeps_its_place_without_a_barrel
);

const REQUIRED: [Kind; 3] = [Kind::QieData, Kind::Pedestals, Kind::Gains];

fn every_kind_reads_back_unchanged(backend: Backend) {
    for &era in Era::ALL {
        let detector = Detector::random(era, 1000, &mut ChaCha8Rng::seed_from_u64(1));
        for table in kinds_per_channel().map(|kind| detector.table(kind)) {
            assert_eq!(table.read_back(backend).unwrap(), *table);
            assert_eq!(table.values().len(), table.kind().width() * era.slots());
        }
    }
}

fn the_endcap_keeps_its_place_without_a_barrel(backend: Backend) {
    let (table, _) = Table::read(
        "21 43 6 HE 1 2 3 4\n21 43 5 HE 0 0 0 0",
        Kind::Gains,
        Era::Run3,
        None,
    )
    .unwrap();
    let table = table.read_back(backend).unwrap();
    assert_eq!(table.values()[4 * 12035..][..4], [1.0, 2.0, 3.0, 4.0]);
    // A row of zeros is present, and an absent row is not a row of zeros.
    assert_eq!(
        [12033, 12034].map(|index| table.get(index)),
        [None, Some(&[0.0; 4][..])]
    );
}

#[test]
fn cuda_streams_share_one_copy_of_a_table() {
    let Some(device) = gpu() else { return };
    let table =
        Detector::random(Era::Run3, 1000, &mut ChaCha8Rng::seed_from_u64(2)).table(Kind::LutCorrs);
    let fetch = || {
        let stream = Stream::new(device).unwrap();
        let on_device = table.on_device(&stream).unwrap();
        assert!(on_device.values().to_vec(&stream).unwrap() == table.values());
        let presence = on_device.presence().to_vec(&stream).unwrap();
        assert_eq!(
            presence.iter().map(|word| word.count_ones()).sum::<u32>(),
            1000
        );
        on_device
    };
    let copies = thread::scope(|scope| {
        [(); 8]
            .map(|()| scope.spawn(fetch))
            .map(|thread| thread.join().unwrap())
    });
    assert!(copies.iter().all(|&copy| std::ptr::eq(copy, copies[0])));
}

#[test]
fn pedestals_in_adc_counts_are_interpolated_on_the_channels_own_scale() {
    let detector = Detector::ideal(&[0, 1]);
    let text = "#U ADC\n1 1 1 HB 3.25 15.5 0 1 1 1 2 0\n1 1 2 HB 3.25 15.5 0 1 1 1 2 0";
    let (pedestals, _) = Table::read(text, Kind::Pedestals, Era::Run3, None).unwrap();
    let others = [Kind::QieData, Kind::QieTypes, Kind::Gains].map(|kind| detector.table(kind));
    let conditions =
        Conditions::new(others.into_iter().chain([Arc::new(pedestals)]), None).unwrap();
    let in_fc = conditions.table(Kind::Pedestals).unwrap();
    assert_eq!(in_fc.unit(), Some(Unit::Fc));
    // Codes 15 and 16 are centred on 15 and 17 in a QIE8, and on 15 and 16.5 in a QIE10.
    assert_eq!(
        in_fc.get(0).unwrap(),
        [2.75, 16.0, -0.5, 0.5, 1.0, 2.0, 2.0, 0.0]
    );
    assert_eq!(
        in_fc.get(1).unwrap(),
        [3.25, 15.75, 0.0, 1.0, 1.0, 1.5, 2.0, 0.0]
    );
}

#[test]
fn tables_must_fit_together() {
    let detector = Detector::ideal(&[2]);
    let tables = |kinds: &[Kind]| {
        kinds
            .iter()
            .map(|&kind| detector.table(kind))
            .collect::<Vec<_>>()
    };
    let with = |extra| [tables(&REQUIRED), vec![extra]].concat();
    assert_refused(
        Conditions::new(tables(&[Kind::Pedestals]), None),
        &["lack qie-data and gains"],
    );
    assert_refused(
        Conditions::new(with(detector.table(Kind::Gains)), None),
        &["two tables of gains"],
    );
    assert_refused(
        Conditions::new(with(detector.table(Kind::SipmParameters)), None),
        &["lack sipm-characteristics"],
    );
    assert_refused(
        Conditions::new(tables(&REQUIRED), Some(characteristics())),
        &["lack sipm-parameters"],
    );
    let (run1, _) = Table::read("", Kind::RespCorrs, Era::Run1, None).unwrap();
    assert_refused(
        Conditions::new(with(Arc::new(run1)), None),
        &["resp-corrs are for run1", "run3"],
    );
}

#[test]
fn each_stand_in_is_stated_and_used() {
    let mut detector = Detector::ideal(&[0]);
    detector.channels[0].pedestals = [1.0; 4];
    assert_eq!(
        detector.conditions().assumptions(&Settings::default()),
        [""; 0]
    );

    let bare = Arc::new(Conditions::new(REQUIRED.map(|kind| detector.table(kind)), None).unwrap());
    assert_eq!(
        bare.assumptions(&Settings::default()),
        [
            "no qie-types: every channel is a QIE11, as in run3",
            "no resp-corrs: every factor is 1",
            "no sipm-parameters: SiPM saturation is not corrected",
            "no effective-pedestals: QIE11 channels subtract the plain pedestal",
            "no reco-params: 2 samples are added",
            "no channel-quality: no channel is masked",
        ]
    );
    assert_eq!(
        bare.assumptions(&settings(
            |s| (s.samples_to_add, s.effective_pedestals) = (Some(3), false)
        ))
        .len(),
        4
    );
    let columns = Columns::of(&[Digi::new(
        &detector.channels[0],
        3,
        &[9, 9, 9, 63, 5, 9, 9, 9],
    )]);
    assert_eq!(
        reconstruct(&bare, &Settings::default(), columns.digis(), Backend::Cpu).energy,
        [190.5 + 4.0]
    );
}
