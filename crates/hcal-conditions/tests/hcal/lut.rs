//! The trigger's linearisation tables, against closed forms and plain `f64`.

use std::sync::Arc;

use hcal_conditions::simulate::{FIRST_RUN, Simulation};
use hcal_conditions::{
    Backend, ChannelId, Conditions, Era, Kind, LutBuilder, LutSettings, Luts, Status, Subdetector,
    Table, Unit,
};
use rand::SeedableRng;
use rand_chacha::ChaCha8Rng;
use test_support::{gpu, on_each_backend};

use crate::detector::{Channel, Detector, SATURATION, row};
use crate::{assert_refused, reference};

on_each_backend!(
    entries_match_the_f64_reference,
    an_ideal_channel_follows_the_closed_form,
    masked_channels_get_zeros_and_missing_ones_nothing,
);

fn build(conditions: &Conditions, backend: Backend, change: impl FnOnce(&mut LutSettings)) -> Luts {
    let mut settings = LutSettings::default();
    change(&mut settings);
    let mut builder = LutBuilder::new(settings, backend).unwrap();
    builder.run(conditions).unwrap()
}

fn of(luts: &Luts, id: ChannelId) -> (Status, &[u16]) {
    let i = luts.channel.iter().position(|&other| other == id).unwrap();
    (luts.status[i], luts.table(i))
}

fn eta(id: ChannelId) -> f64 {
    match (id.ieta().abs(), id.depth()) {
        (ring @ ..=20, _) => 0.087 * (f64::from(ring) - 0.5),
        (28, 4..) => 2.825,
        (ring, _) => [
            1.785, 1.88, 1.9865, 2.1075, 2.247, 2.411, 2.575, 2.759, 2.934,
        ][ring as usize - 21],
    }
}

/// An entry before it is truncated.
fn steps(channel: &Channel, code: u8, settings: &LutSettings) -> f64 {
    let mean = |values: [f32; 4]| values.map(f64::from).iter().sum::<f64>() / 4.0;
    let charge = (0..4)
        .map(|cap| reference::charge(channel, code, cap))
        .sum::<f64>()
        / 4.0;
    let x = f64::from(settings.one_sample_containment) * charge / f64::from(channel.fc_per_pe);
    let [c0, c1, c2] = SATURATION[channel.sipm_type - 1].map(f64::from);
    let saturation = if channel.chip == 2 {
        c0 + c1 * x + c2 * x * x
    } else {
        1.0
    };
    let factors = [
        channel.lut_corr,
        channel.resp_corr,
        channel.rcalib,
        settings.containment,
    ];
    let energy = (charge - mean(channel.effective_pedestals))
        * mean(channel.gains)
        * saturation
        * factors.map(f64::from).iter().product::<f64>();
    match (settings.non_linear, channel.chip) {
        (true, _) => energy / 0.177 / 2.0,
        (false, 0) => 8.0 * energy / eta(channel.id).cosh(),
        (false, _) => 16.0 * energy / eta(channel.id).cosh(),
    }
}

fn entries_match_the_f64_reference(backend: Backend) {
    for (era, non_linear) in [(Era::Run3, false), (Era::Run1, false), (Era::Run1, true)] {
        let detector = Detector::random(era, 500, &mut ChaCha8Rng::seed_from_u64(1));
        let mut settings = LutSettings::default();
        (settings.containment, settings.one_sample_containment) = (1.2, 1.6);
        (settings.non_linear, settings.fine_grain_bits) = (non_linear, false);
        let luts = build(&detector.conditions(), backend, |s| *s = settings.clone());
        let mut n_inside = 0;
        for channel in &detector.channels {
            let (status, table) = of(&luts, channel.id);
            assert_eq!(table.len(), if channel.chip == 0 { 128 } else { 256 });
            if (channel.id.ieta().abs(), channel.id.depth()) == (16, 4) {
                assert!(status == Status::Masked && table.iter().all(|&entry| entry == 0));
                continue;
            }
            for (code, &entry) in (0..=255).zip(table) {
                let steps = steps(channel, code, &settings);
                let [low, high] = [0.99999, 1.00001].map(|by| (steps * by).min(1023.0) as u16);
                assert!(
                    (low..=high).contains(&entry),
                    "{entry}, not {steps}: {channel:?}"
                );
                n_inside += usize::from((1..1023).contains(&entry));
            }
        }
        assert!(n_inside > 20_000, "{n_inside}");
    }
}

fn with(detector: &Detector, kinds: &[Kind], extra: &[(Kind, &str)]) -> Conditions {
    let read = |&(kind, text): &(Kind, &str)| {
        Arc::new(
            Table::read(text, kind, detector.era, Some(Unit::Fc))
                .unwrap()
                .0,
        )
    };
    let required = [Kind::QieData, Kind::Pedestals, Kind::Gains];
    let tables = required
        .iter()
        .chain(kinds)
        .map(|&kind| detector.table(kind));
    Conditions::new(tables.chain(extra.iter().map(read)), None).unwrap()
}

/// With a gain of 1 GeV per count, ring 1 gives 16 / cosh(0.0435) = 15.985 steps per code.
fn an_ideal_channel_follows_the_closed_form(backend: Backend) {
    let detector = Detector::ideal(&[2, 2, 2]);
    let [shallow, _, deep] = [0, 1, 2].map(|i| detector.channels[i].id);
    let bare = with(&detector, &[], &[]);
    let luts = build(&bare, backend, |_| {});
    assert_eq!(
        of(&luts, shallow).1[..7],
        [0x1000, 0x1000 + 15, 31, 47, 63, 0xc000 + 79, 0xc000 + 95]
    );
    assert_eq!(
        of(&luts, deep).1[4..7],
        [0x1000 + 63, 0xd000 + 79, 0xf000 + 95]
    );
    assert_eq!(of(&luts, deep).1[255] & Luts::ENERGY_BITS, 1023);
    assert!(
        luts.assumptions
            .contains(&"no lut-corrs: every factor is 1".to_owned())
    );

    let first_levels = |extra: &[(Kind, &str)], pedestal_widths| {
        let luts = build(&with(&detector, &[], extra), backend, |s| {
            (s.fine_grain_bits, s.pedestal_widths) = (false, pedestal_widths);
        });
        let (status, table) = of(&luts, shallow);
        (status, table.iter().copied().take(6).collect::<Vec<_>>())
    };
    let halved = first_levels(&[(Kind::LutCorrs, &row(shallow, 0.5))], 0.0);
    assert_eq!(halved, (Status::Ok, vec![0, 7, 15, 23, 31, 39]));
    // Widths of 1, 1, 2 and 2: twice their mean reaches code 3.
    let covariance = row(shallow, "1 0 1 0 0 4 0 0 0 4");
    let suppressed = first_levels(&[(Kind::PedestalWidths, &covariance)], 2.0);
    assert_eq!(suppressed, (Status::Ok, vec![0, 0, 0, 0, 63, 79]));
    assert_eq!(
        first_levels(&[], 2.0),
        (Status::MissingPedestalWidth, vec![])
    );
}

fn masked_channels_get_zeros_and_missing_ones_nothing(backend: Backend) {
    let mut detector = Detector::ideal(&[2, 2]);
    detector.channels[1].quality = 1 << 15;
    let [first, masked] = [0, 1].map(|i| detector.channels[i].id);
    for (kind, expected) in [
        (Kind::LutCorrs, Status::MissingLutCorr),
        (Kind::LutMetadata, Status::MissingLutMetadata),
        (Kind::ChannelQuality, Status::MissingChannelQuality),
        (Kind::EffectivePedestals, Status::MissingEffectivePedestal),
        (Kind::Gains, Status::MissingGain),
    ] {
        let luts = build(&detector.conditions_with_gaps(&[kind]), backend, |_| {});
        assert_eq!(of(&luts, first), (expected, &[][..]));
        assert_eq!(of(&luts, masked), (Status::Masked, &[0; 256][..]));
    }
    let unmasked = build(&detector.conditions(), backend, |s| s.quality_mask = 0);
    assert_eq!(of(&unmasked, masked), of(&unmasked, first));

    let empty = build(&Detector::ideal(&[]).conditions(), backend, |_| {});
    let endcap = ChannelId::new(Subdetector::Endcap, 21, 43, 6).unwrap();
    assert_eq!(of(&empty, endcap).0, Status::MissingQieType);
    assert_eq!((empty.channel.len(), empty.entries.len()), (15_840, 0));
}

#[test]
fn cuda_gives_the_cpus_tables_for_a_whole_detector() {
    let Some(device) = gpu() else { return };
    for &era in Era::ALL {
        let simulation = Simulation::new(era, 1);
        let [on_cpu, on_gpu] = [Backend::Cpu, Backend::Cuda(device.ordinal())].map(|backend| {
            build(simulation.conditions(FIRST_RUN), backend, |s| {
                s.pedestal_widths = 3.0
            })
        });
        assert!(on_cpu == on_gpu, "{era}");
    }
}

#[test]
fn absurd_settings_are_refused() {
    let builder = |change: fn(&mut LutSettings)| {
        let mut settings = LutSettings::default();
        change(&mut settings);
        LutBuilder::new(settings, Backend::Cpu)
    };
    assert_refused(
        builder(|s| s.containment = f32::NAN),
        &["containment is NaN"],
    );
    assert_refused(
        builder(|s| s.pedestal_widths = -1.0),
        &["pedestal_widths is -1"],
    );
    let bare = with(&Detector::ideal(&[0]), &[], &[]);
    assert_refused(
        builder(|s| s.non_linear = true).unwrap().run(&bare),
        &["nominal gain"],
    );
}
