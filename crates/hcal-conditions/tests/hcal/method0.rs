//! Energies and times: against closed forms, the `f64` reference, and the other back end.

use std::thread;

use gpu_core::{DeviceBuffer, Stream};
use hcal_conditions::simulate::{FIRST_RUN, SECOND_RUN, Simulation};
use hcal_conditions::{Backend, Era, Error, Kind, Reconstructor, Settings, Status, Unit};
use rand::seq::IndexedRandom;
use rand::{Rng, SeedableRng};
use rand_chacha::ChaCha8Rng;
use test_support::{gpu, on_each_backend};

use crate::detector::{Columns, Detector, Digi};
use crate::{assert_refused, assert_same_hits, reconstruct, reference, settings};

on_each_backend!(
    bin_centres_are_those_of_the_chips,
    windows_and_times_follow_the_closed_form,
    saturation_follows_the_closed_form,
    hits_match_the_f64_reference,
    a_hit_does_not_depend_on_its_neighbours,
    threads_share_conditions_across_a_run_boundary,
);

fn bin_centres_are_those_of_the_chips(backend: Backend) {
    let detector = Detector::ideal(&[0, 1, 2]);
    let qie11 = (
        [0, 63, 64, 255, 4, 16, 36, 57],
        [0.0, 191.5, 175.5, 110_859.5, 4.0, 16.5, 57.5, 143.5],
    );
    let qie8 = (
        [0, 31, 32, 127, 15, 64, 96, 128],
        [-0.5, 64.5, 59.5, 9984.5, 15.0, 359.5, 1859.5, f32::NAN],
    );
    let mut reconstructor =
        Reconstructor::new(detector.conditions(), Settings::default(), backend).unwrap();
    for (channel, (codes, centres)) in detector.channels.iter().zip([qie8, qie11, qie11]) {
        let charges = reconstructor
            .charges(Columns::of(&[Digi::new(channel, 3, &codes)]).digis())
            .unwrap();
        let bits: Vec<_> = charges.iter().map(|charge| charge.to_bits()).collect();
        assert_eq!(
            bits,
            centres.map(f32::to_bits),
            "chip {}: {charges:?}",
            channel.chip
        );
    }
}

fn windows_and_times_follow_the_closed_form(backend: Backend) {
    let mut detector = Detector::ideal(&[1]);
    detector.channels[0].pedestals = [2.0; 4];
    let conditions = detector.conditions();
    let check = |case: &str,
                 soi: u8,
                 above_pedestal: &[i8],
                 (length, shift): (u8, i8),
                 expected: (f32, f32)| {
        let codes: Vec<_> = above_pedestal
            .iter()
            .map(|&height| (height + 2) as u8)
            .collect();
        let columns = Columns::of(&[Digi::new(&detector.channels[0], soi, &codes)]);
        let settings = settings(|s| (s.samples_to_add, s.window_shift) = (Some(length), shift));
        let hits = reconstruct(&conditions, &settings, columns.digis(), backend);
        assert_eq!(
            (hits.status[0], (hits.energy[0], hits.time[0])),
            (Status::Ok, expected),
            "{case}"
        );
    };
    check("in time", 3, &[9, 9, 9, 6, 2, 9, 9, 9], (2, 0), (8.0, 6.25));
    check(
        "the tail is past the window",
        3,
        &[0, 0, 0, 1, 6, 2, 9, 9],
        (2, 0),
        (7.0, 31.25),
    );
    check(
        "the first of equal peaks wins",
        3,
        &[0, 0, 0, 4, 4, 4, 0, 0],
        (3, 0),
        (12.0, 12.5),
    );
    check(
        "a negative tail is dropped",
        3,
        &[0, 0, 0, 6, -1, 0, 0, 0],
        (2, 0),
        (5.0, 0.0),
    );
    check(
        "negative energy is kept",
        3,
        &[0, 0, 0, -2, -1, 5, 0, 0],
        (2, 0),
        (-3.0, 25.0),
    );
    check(
        "cut at the end",
        7,
        &[9, 9, 9, 9, 9, 9, 9, 5],
        (4, 0),
        (5.0, 0.0),
    );
    check(
        "held at the start",
        1,
        &[3, 1, 9, 9, 9, 9, 9, 9],
        (2, -3),
        (4.0, -18.75),
    );
    check(
        "ten samples",
        0,
        &[1, 1, 1, 1, 1, 1, 1, 1, 6, 2],
        (10, 0),
        (16.0, 206.25),
    );
}

fn saturation_follows_the_closed_form(backend: Backend) {
    let mut detector = Detector::ideal(&[2]);
    let channel = &mut detector.channels[0];
    (
        channel.slopes,
        channel.pedestals,
        channel.effective_pedestals,
    ) = ([1e-4; 16], [1e4; 4], [3e4; 4]);
    let columns = Columns::of(&[Digi::new(channel, 3, &[9, 9, 9, 5, 3, 3, 11, 9])]);
    // Above the plain pedestal, samples 3 to 6 hold 4, 2, 2 and 10 times 10,000 fC: 250 pixels
    // each.
    for (shift, pixels) in [(0, 2000.0_f64), (1, 3500.0)] {
        let factor = 1.00985 + 7.84089e-6 * pixels + 2.86282e-10 * pixels * pixels;
        let settings = settings(|s| s.saturation_shift = shift);
        let energy =
            reconstruct(&detector.conditions(), &settings, columns.digis(), backend).energy[0];
        let expected = 6e4 * factor + 2.0 * (1e4 - 3e4);
        assert!(
            (f64::from(energy) / expected - 1.0).abs() < 2e-6,
            "shift {shift}: {energy}, not {expected}"
        );
    }
}

/// The defaults first, then every setting at random.
fn some_settings(rng: &mut ChaCha8Rng) -> Vec<Settings> {
    let random = (0..12).map(|i| {
        let reach = if i < 8 { 2 } else { 9 };
        settings(|s| {
            s.samples_to_add = rng.random::<bool>().then(|| rng.random_range(1..=10));
            s.window_shift = rng.random_range(-reach..=reach);
            s.saturation_shift = rng.random_range(-reach..=reach);
            s.effective_pedestals = rng.random();
        })
    });
    [Settings::default()].into_iter().chain(random).collect()
}

fn hits_match_the_f64_reference(backend: Backend) {
    let mut rng = ChaCha8Rng::seed_from_u64(1);
    let (mut n_energies, mut n_times) = (0, 0);
    for (era, samples, unit) in [
        (Era::Run3, 8, Unit::Fc),
        (Era::Run3, 10, Unit::Adc),
        (Era::Run1, 10, Unit::Fc),
        (Era::Run1, 8, Unit::Adc),
    ] {
        let detector = Detector {
            pedestal_unit: unit,
            ..Detector::random(era, 500, &mut rng)
        };
        let conditions = detector.conditions();
        let channels: Vec<_> = detector.channels.iter().cycle().take(2501).collect();
        let digis: Vec<_> = channels
            .iter()
            .map(|channel| Digi::random(channel, samples, &mut rng))
            .collect();
        let columns = Columns::of(&digis);
        for settings in some_settings(&mut rng) {
            let hits = reconstruct(&conditions, &settings, columns.digis(), backend);
            for (i, (channel, digi)) in channels.iter().zip(&digis).enumerate() {
                let (energy, time) = (f64::from(hits.energy[i]), f64::from(hits.time[i]));
                let Some(expected) = reference::method0(channel, unit, digi, &settings) else {
                    assert_eq!(
                        hits.status[i],
                        Status::EmptyWindow,
                        "{digi:?} under {settings:?}"
                    );
                    continue;
                };
                let agrees = hits.status[i] == Status::Ok
                    && (energy - expected.energy).abs() <= expected.energy_tolerance
                    && expected
                        .time
                        .is_none_or(|(value, tolerance)| (time - value).abs() <= tolerance);
                assert!(
                    agrees,
                    "{} {energy} GeV {time} ns, not {expected:?}\n{digi:?}\n{channel:?}\n{settings:?}",
                    hits.status[i]
                );
                n_energies += 1;
                n_times += usize::from(expected.time.is_some());
            }
        }
    }
    assert!(
        n_energies > 100_000 && n_times > n_energies - 100,
        "only {n_energies} energies and {n_times} times compared"
    );
}

/// Sound digis, and one in five with a byte or its id damaged.
fn hostile_digis(
    detector: &Detector,
    count: usize,
    samples: usize,
    rng: &mut ChaCha8Rng,
) -> Vec<Digi> {
    let draw = |_| {
        let mut digi = Digi::random(detector.channels.choose(rng).unwrap(), samples, rng);
        let t = rng.random_range(0..samples);
        match rng.random_range(0..25) {
            0 => digi.raw_id ^= 1 << rng.random_range(0..32),
            1 => digi.soi = rng.random(),
            2 => digi.adc[t] = rng.random(),
            3 => digi.capid[t] = rng.random(),
            4 => digi.capid[t] = rng.random_range(0..4),
            _ => {}
        }
        digi
    };
    (0..count).map(draw).collect()
}

/// Also grows and shrinks one reconstructor's workspace, down to no digis at all.
fn a_hit_does_not_depend_on_its_neighbours(backend: Backend) {
    let mut rng = ChaCha8Rng::seed_from_u64(2);
    let detector = Detector::random(Era::Run3, 200, &mut rng);
    let columns = Columns::of(&hostile_digis(&detector, 5000, 10, &mut rng));
    let mut reconstructor =
        Reconstructor::new(detector.conditions(), Settings::default(), backend).unwrap();
    let mut parts = reconstructor.run(columns.digis().slice(0..0)).unwrap();
    for &[start, end] in [0, 1, 18, 18, 145, 2194, 2200, 5000].array_windows() {
        let part = reconstructor
            .run(columns.digis().slice(start..end))
            .unwrap();
        parts.energy.extend(part.energy);
        parts.time.extend(part.time);
        parts.status.extend(part.status);
    }
    assert_same_hits(&parts, &reconstructor.run(columns.digis()).unwrap());
}

fn threads_share_conditions_across_a_run_boundary(backend: Backend) {
    let simulation = Simulation::new(Era::Run1, 3);
    let events = simulation.events(FIRST_RUN, 0..1);
    let digis = events.digis().unwrap();
    let on_cpu = |run| {
        reconstruct(
            simulation.conditions(run),
            &Settings::default(),
            digis,
            Backend::Cpu,
        )
    };
    let expected = [FIRST_RUN, SECOND_RUN].map(|run| (simulation.conditions(run), on_cpu(run)));
    assert!(expected[0].1 != expected[1].1);
    thread::scope(|scope| {
        for first in 0..4 {
            let expected = &expected;
            scope.spawn(move || {
                let mut reconstructor =
                    Reconstructor::new(expected[0].0.clone(), Settings::default(), backend)
                        .unwrap();
                for (conditions, hits) in expected.iter().cycle().skip(first).take(4) {
                    reconstructor.set_conditions((*conditions).clone());
                    assert_same_hits(&reconstructor.run(digis).unwrap(), hits);
                }
            });
        }
    });
}

#[test]
fn cuda_gives_the_cpus_bits_on_hostile_input() {
    let Some(device) = gpu() else { return };
    let backend = Backend::Cuda(device.ordinal());
    let mut rng = ChaCha8Rng::seed_from_u64(4);
    for (era, samples) in [(Era::Run3, 8), (Era::Run1, 10)] {
        let mut detector = Detector::random(era, 100, &mut rng);
        // Overflow, subnormal numbers, signed zeros and a falling scale.
        for (channel, gain) in detector.channels[1..]
            .iter_mut()
            .zip([3e38, 1e33, 1e-42, -0.0, 0.0, -1.0])
        {
            channel.gains = [gain; 4];
        }
        for (channel, slope) in detector.channels[10..]
            .iter_mut()
            .zip([1e-40, 1e-36, 3e38, -0.1])
        {
            channel.slopes = [slope; 16];
        }
        let conditions =
            detector.conditions_with_gaps(&[Kind::EffectivePedestals, Kind::RecoParams]);
        let columns = Columns::of(&hostile_digis(&detector, 10_001, samples, &mut rng));
        for settings in some_settings(&mut rng) {
            let [on_gpu, on_cpu] = [backend, Backend::Cpu]
                .map(|backend| reconstruct(&conditions, &settings, columns.digis(), backend));
            assert_same_hits(&on_gpu, &on_cpu);
        }
        let [on_gpu, on_cpu] = [backend, Backend::Cpu].map(|backend| {
            let mut reconstructor =
                Reconstructor::new(conditions.clone(), Settings::default(), backend).unwrap();
            reconstructor.charges(columns.digis()).unwrap()
        });
        assert!(
            on_gpu
                .iter()
                .map(|q| q.to_bits())
                .eq(on_cpu.iter().map(|q| q.to_bits()))
        );
    }
}

/// A thread takes several digis: of one channel while the events list the same
/// ones, and of others after the digi that one event lacks.
#[test]
fn cuda_gives_the_cpus_bits_on_many_events_kept_on_the_device() {
    let Some(device) = gpu() else { return };
    for (era, n_events) in [(Era::Run3, 5), (Era::Run1, 10)] {
        let simulation = Simulation::new(era, 5);
        let conditions = simulation.conditions(FIRST_RUN);
        let mut events = simulation.events(FIRST_RUN, 0..n_events);
        let (lost, samples) = (events.raw_id.len() * 2 / 3, events.samples);
        events.raw_id.remove(lost);
        events.soi.remove(lost);
        events.adc.drain(lost * samples..(lost + 1) * samples);
        events.capid.drain(lost * samples..(lost + 1) * samples);
        let digis = events.digis().unwrap();

        let mut reconstructor = Reconstructor::new(
            conditions.clone(),
            Settings::default(),
            Backend::Cuda(device.ordinal()),
        )
        .unwrap();
        assert!(reconstructor.download().unwrap().status.is_empty());
        let on_device = reconstructor.upload(digis).unwrap();
        reconstructor.upload(digis.slice(1..1000)).unwrap();
        reconstructor.run_resident(&on_device).unwrap();
        let on_cpu = reconstruct(conditions, &Settings::default(), digis, Backend::Cpu);
        assert_same_hits(&reconstructor.download().unwrap(), &on_cpu);

        let stream = Stream::new(device).unwrap();
        let raw_id = DeviceBuffer::from_slice(&events.raw_id, &stream).unwrap();
        let [soi, adc, capid] = [&events.soi, &events.adc, &events.capid]
            .map(|column| DeviceBuffer::from_slice(column, &stream).unwrap());
        let hits = reconstructor
            .run_on_device(samples, &raw_id, &soi, &adc, &capid)
            .unwrap();
        assert!(hits.energy.to_vec(&stream).unwrap() == on_cpu.energy);
        assert!(hits.time.to_vec(&stream).unwrap() == on_cpu.time);
        assert!(
            hits.status
                .to_vec(&stream)
                .unwrap()
                .iter()
                .all(|&code| code == Status::Ok as u8)
        );
        let short = reconstructor.run_on_device(samples, &raw_id, &soi, &soi, &capid);
        assert_refused(short, &["adc has"]);
    }
}

#[test]
fn the_number_of_threads_does_not_change_a_bit() {
    let simulation = Simulation::new(Era::Run1, 6);
    let [one, three] = [1, 3].map(|n_threads| {
        rayon::ThreadPoolBuilder::new()
            .num_threads(n_threads)
            .build()
            .unwrap()
            .install(|| {
                let events = simulation.events(FIRST_RUN, 0..3);
                reconstruct(
                    simulation.conditions(FIRST_RUN),
                    &Settings::default(),
                    events.digis().unwrap(),
                    Backend::Cpu,
                )
            })
    });
    assert_same_hits(&one, &three);
}

#[test]
fn settings_are_checked_once() {
    let conditions = Detector::ideal(&[0]).conditions();
    let open = |settings| Reconstructor::new(conditions.clone(), settings, Backend::Cpu);
    assert_refused(
        open(settings(|s| s.samples_to_add = Some(0))),
        &["samples_to_add is 0", "1 to 10"],
    );
    assert_refused(
        open(settings(|s| s.samples_to_add = Some(11))),
        &["samples_to_add is 11"],
    );
    assert_refused(
        open(settings(|s| s.window_shift = 10)),
        &["window_shift is 10"],
    );
    assert_refused(
        open(settings(|s| s.saturation_shift = -10)),
        &["saturation_shift is -10"],
    );
    assert!(matches!(
        open(Settings::default()).unwrap().download(),
        Err(Error::NeedsGpu)
    ));

    let parsed: Settings = serde_json::from_str(r#"{"window_shift": -1}"#).unwrap();
    assert_eq!(parsed, settings(|s| s.window_shift = -1));
    assert_refused(
        serde_json::from_str::<Settings>(r#"{"shift": 1}"#),
        &["shift", "window_shift"],
    );
}
