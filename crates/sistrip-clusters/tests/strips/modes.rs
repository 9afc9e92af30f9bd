//! Every readout mode, header type and word order, on made-up fragments.

use rand::{Rng, SeedableRng};
use rand_chacha::ChaCha8Rng;
use sistrip_clusters::{Backend, Clusterizer, EventId, RawEvent, Settings, Unpacker};
use test_support::on_each_backend;

use crate::encoder::{Fed, MODES, Mode, Width, WordOrder};
use crate::tables::{DigiTable, Tracker};
use crate::{assert_clusters, assert_column};

/// It repeats the kernels on much input, which is too slow under `racecheck`.
mod large {
    use super::*;

    on_each_backend!(every_form_unpacks_and_clusters);
}

/// 32 modules that fill FED 50.
pub fn one_fed_tracker() -> Tracker {
    let mut tracker = Tracker::default();
    for det_id in 0..32 {
        tracker.add_module(det_id, 768, |strip| (4.0, 0.9, strip % 97 == 0));
        tracker.connect(det_id, 768);
    }
    tracker
}

/// A fragment for [`one_fed_tracker`], whose groups may cross the APV border, and its digis.
pub fn random_fed(
    mode: Mode,
    longest_gap: u16,
    rng: &mut ChaCha8Rng,
) -> (Fed, Vec<(u32, u16, u16)>) {
    let (mut bodies, mut digis) = (vec![Vec::new(); 96], Vec::new());
    for (channel, body) in (0u16..).zip(&mut bodies) {
        let mut strip = rng.random_range(0..=longest_gap);
        while strip < 256 {
            let count = rng.random_range(1..=12).min(256 - strip);
            let sample = |_| {
                mode.2
                    .storable(rng.random_range(0..1200u16).min(1023) >> rng.random_range(0..5))
            };
            let samples: Vec<u16> = (0..count).map(sample).collect();
            body.extend(mode.2.group(strip as u8, &samples));
            let strips = channel % 3 * 256 + strip..;
            digis.extend(
                strips
                    .zip(samples)
                    .map(|(strip, adc)| (u32::from(channel / 3), strip, adc)),
            );
            strip += count + rng.random_range(0..=longest_gap);
        }
    }
    (
        Fed {
            mode,
            ..Fed::new(50, bodies)
        },
        digis,
    )
}

fn every_form_unpacks_and_clusters(backend: Backend) {
    assert_eq!(Width::TenBits.group(0, &[1023, 1])[2..], [0xFF, 0xC0, 0x10]);
    let tracker = one_fed_tracker();
    let (cabling, reference) = (tracker.cabling(), tracker.reference());
    let mut settings = Settings::default();
    settings.check_crc = true;
    let mut unpacker = Unpacker::new(Some(&cabling), settings.clone(), backend).unwrap();
    let mut clusterizer = Clusterizer::new(
        &tracker.conditions(),
        Some(&cabling),
        settings.clone(),
        backend,
    )
    .unwrap();
    let rng = &mut ChaCha8Rng::seed_from_u64(1);
    let forms = [
        (true, WordOrder::Plain, 300),
        (false, WordOrder::Swapped, 100),
        (true, WordOrder::Vme, 100),
        // Too large for the GPU's shared memory.
        (true, WordOrder::Swapped, 1),
    ];
    for (mode, (full_debug, order, longest_gap)) in MODES
        .into_iter()
        .flat_map(|mode| forms.map(|form| (mode, form)))
    {
        let context = format!("{mode:?}, {order:?}, full debug {full_debug}");
        let (fed, mut digis) = random_fed(mode, longest_gap, rng);
        let bad_channel = rng.random_range(36..96);
        let fed = Fed {
            full_debug,
            order,
            disabled: 0b001,
            missing: 0b100,
            bad_channel: Some(bad_channel),
            ..fed
        };
        let lost: Vec<usize> = (0..12).chain(24..36).chain([bad_channel]).collect();
        digis.retain(|&(det_id, strip, _)| {
            !lost.contains(&(3 * det_id as usize + usize::from(strip / 256)))
        });
        let mut digis: DigiTable = digis.into_iter().collect();
        let event = RawEvent::from_fragments(EventId::default(), [(50, fed.encode())]).unwrap();

        let unpacked = unpacker.run(&event).unwrap();
        let dropped: Vec<_> = unpacked
            .dropped
            .iter()
            .map(|drop| drop.fed_ch.map(usize::from))
            .collect();
        assert_eq!(
            dropped,
            lost.into_iter().map(Some).collect::<Vec<_>>(),
            "{context}: {:?}",
            unpacked.dropped
        );
        assert_column(&unpacked.det_id.unwrap(), &digis.det_id, &context);
        assert_column(&unpacked.strip, &digis.strip, &context);
        assert_column(&unpacked.adc, &digis.adc, &context);

        if !matches!(mode.2, Width::Byte(0)) {
            digis
                .adc
                .iter_mut()
                .for_each(|adc| *adc = if *adc == 1023 { 255 } else { (*adc).min(254) });
        }
        let found = clusterizer.run_raw(&event).unwrap();
        assert_clusters(
            &found.clusters,
            &reference.cluster_digis(digis.columns(), &settings),
            &context,
        );
        assert_eq!(found.dropped, unpacked.dropped);
    }
}
