//! Each refusal names its place and cause, in the same words on each back end.

use hgcal_layerclusters::{Backend, Clusterer, Hits, Settings};
use test_support::on_each_backend;

use crate::common::*;

on_each_backend!(
    unusable_hits,
    unusable_labels,
    outside_the_period,
    too_many_hits
);

fn good_event() -> Event {
    let mut event = Event::line((0..600).map(|row| (row as f32, 10.0)));
    event.z = Some(vec![320.0; 600]);
    event.sigma_noise = Some(vec![1.0; 600]);
    event.detid = Some((1000..1600).collect());
    (event.time, event.time_error) = (Some(vec![0.0; 600]), Some(vec![0.1; 600]));
    (event.eta, event.phi) = (Some(vec![f32::NAN; 600]), Some(vec![0.0; 600]));
    (event.ieta, event.iphi) = (Some(vec![0; 600]), Some(vec![0; 600]));
    event.cut_noise = Some(vec![1.0; 600]);
    event
}

fn unusable_hits(backend: Backend) {
    let mut engine = clusterer(&Settings::default(), backend);
    let expected = check(&good_event().hits(), &Settings::default(), Backend::Cpu);
    let mut refuses = |spoil: fn(&mut Event), row, message: &str| {
        let mut event = good_event();
        spoil(&mut event);
        let hits = event.hits();
        for error in [
            engine.run(&hits).unwrap_err(),
            engine.label(&hits).unwrap_err(),
            engine.measure(&hits, &[0; 600], None).unwrap_err(),
        ] {
            assert_eq!((error.row(), &*error.to_string()), (row, message));
        }
        assert_same_output(&engine.run(&good_event().hits()).unwrap(), &expected);
    };
    refuses(
        |event| event.x[599] = f32::NAN,
        Some(599),
        "x of hit 599 is NaN, but must be a finite number",
    );
    refuses(
        |event| (event.x[300], event.y[4]) = (f32::NAN, f32::NEG_INFINITY),
        Some(4),
        "y of hit 4 is -inf, but must be a finite number",
    );
    refuses(
        |event| event.z.as_mut().unwrap()[0] = f32::INFINITY,
        Some(0),
        "z of hit 0 is inf, but must be a finite number",
    );
    refuses(
        |event| event.energy[7] = f32::NAN,
        Some(7),
        "energy of hit 7 is NaN, but must be a number between -1e20 and 1e20",
    );
    refuses(
        |event| event.energy[7] = -2e20,
        Some(7),
        "energy of hit 7 is -2e20, but must be a number between -1e20 and 1e20",
    );
    refuses(
        |event| event.sigma_noise.as_mut().unwrap()[9] = -0.5,
        Some(9),
        "sigma_noise of hit 9 is -0.5, but must be a finite number, not negative",
    );
    refuses(
        |event| event.cut_noise.as_mut().unwrap()[9] = f32::NAN,
        Some(9),
        "cut_noise of hit 9 is NaN, but must be a finite number, not negative",
    );
    refuses(
        |event| event.time.as_mut().unwrap()[3] = f32::NAN,
        Some(3),
        "time of hit 3 is NaN, but must be a finite number",
    );
    refuses(
        |event| event.time_error.as_mut().unwrap()[3] = f32::INFINITY,
        Some(3),
        "time_error of hit 3 is inf, but must be a finite number",
    );
    refuses(
        |event| event.iphi.as_mut().unwrap()[8] = 288,
        Some(8),
        "eta of hit 8 is NaN, but must be a finite number",
    );
    refuses(
        |event| {
            event.iphi.as_mut().unwrap()[8] = 1;
            event.eta.as_mut().unwrap()[8] = 2.0;
            event.phi.as_mut().unwrap()[8] = 180.0;
        },
        Some(8),
        "phi of hit 8 is 180.0, but must be within two periods of 0",
    );
    let rule = "but a tile's iphi is from 1 to 288, and a silicon hit has 0 in both";
    refuses(
        |event| event.iphi.as_mut().unwrap()[8] = -1,
        Some(8),
        &format!("hit 8 has ieta 0 and iphi -1, {rule}"),
    );
    refuses(
        |event| event.ieta.as_mut().unwrap()[8] = 5,
        Some(8),
        &format!("hit 8 has ieta 5 and iphi 0, {rule}"),
    );
    refuses(
        |event| event.time = None,
        None,
        "there is a column time_error, but no time",
    );
    refuses(
        |event| event.ieta = None,
        None,
        "there is a column eta, but no ieta",
    );
    refuses(
        |event| event.detid.as_mut().unwrap()[500] = 1002,
        Some(500),
        "hit 500 repeats detid 1002 on layer 0; an event has one hit per cell",
    );
    refuses(
        |event| event.energy.truncate(2),
        None,
        "column energy has 2 rows, but x has 600",
    );
    refuses(
        |event| event.detid = Some(vec![]),
        None,
        "column detid has 0 rows, but x has 600",
    );
}

fn unusable_labels(backend: Backend) {
    let event = Event::line([(0.0, 1.0), (1.0, 1.0), (2.0, 1.0)]);
    let mut engine = clusterer(&Settings::default(), backend);
    let mut message = |cluster: &[i32], is_seed: &[bool]| {
        engine
            .measure(&event.hits(), cluster, Some(is_seed))
            .unwrap_err()
            .to_string()
    };
    assert_eq!(
        message(&[0, 0], &[false; 3]),
        "column cluster has 2 rows, but x has 3"
    );
    assert_eq!(
        message(&[0; 3], &[false]),
        "column is_seed has 1 rows, but x has 3"
    );
    assert_eq!(
        message(&[0, -2, 0], &[false; 3]),
        "hit 1 is labelled -2, but a label is a cluster number from 0, or -1 for noise"
    );
    assert_eq!(
        message(&[5, 0, 5], &[true; 3]),
        "hits 0 and 2 are both marked as the seed of cluster 5"
    );
}

fn outside_the_period(backend: Backend) {
    let event = Event::line([(-12.0, 1.0), (12.5, 1.0)]);
    let settings = settings(|settings| settings.x_period = Some(6.0));
    let error = clusterer(&settings, backend)
        .run(&event.hits())
        .unwrap_err();
    assert_eq!(
        error.to_string(),
        "x of hit 1 is 12.5, but must be within two periods of 0"
    );
}

fn too_many_hits(backend: Backend) {
    // Zeros that are never read take no memory.
    let zeros = vec![0.0; Hits::MAX_LEN + 1];
    let hits = Hits::new(&zeros, &zeros, bytemuck::cast_slice(&zeros), &zeros);
    let error = clusterer(&Settings::default(), backend)
        .run(&hits)
        .unwrap_err();
    assert_eq!(
        error.to_string(),
        "the event has 268435457 hits, but the limit is 268435456"
    );
}

#[test]
fn settings_out_of_range() {
    let refuses = |change: fn(&mut Settings), start: &str| {
        let message = Clusterer::new(settings(change), Backend::Cpu)
            .err()
            .unwrap()
            .to_string();
        assert!(message.starts_with(start), "{message}");
    };
    refuses(
        |s| s.density_radius = 0.0,
        "density_radius (dc) is 0.0, but must be between 1e-15 and",
    );
    refuses(
        |s| s.seed_distance = Some(-1.0),
        "seed_distance (ds) is -1.0",
    );
    refuses(
        |s| s.outlier_distance = Some(f32::INFINITY),
        "outlier_distance (do) is inf",
    );
    refuses(|s| s.kernel_sigma = 0.0, "kernel_sigma is 0.0");
    refuses(|s| s.kernel_rate = -1.0, "kernel_rate is -1.0");
    refuses(|s| s.y_period = Some(0.0), "y_period is 0.0");
    refuses(
        |s| (s.x_period, s.y_period) = (Some(1.0), Some(1.0)),
        "x_period and y_period are both set",
    );
    refuses(
        |s| s.scintillator_seed_distance = Some(f32::NAN),
        "scintillator_seed_distance is NaN",
    );
    refuses(|s| s.kappa = f32::NAN, "kappa is NaN");
    refuses(|s| s.neighbour_factor = -0.5, "neighbour_factor is -0.5");
    refuses(|s| s.energy_cut = Some(-3.0), "energy_cut (ecut) is -3.0");
    refuses(|s| s.threshold_w0 = 65.0, "threshold_w0 is 65.0");
    refuses(
        |s| s.position_delta_rho2 = f32::NAN,
        "position_delta_rho2 is NaN",
    );
}

#[test]
fn settings_files_need_only_what_differs() {
    let read = serde_json::from_str::<Settings>;
    let mut expected = Settings::default();
    expected.kappa = 4.5;
    assert_eq!(read(r#"{"kappa": 4.5}"#).unwrap(), expected);
    assert!(
        read(r#"{"kapa": 4.5}"#)
            .unwrap_err()
            .to_string()
            .contains("unknown field `kapa`")
    );
}
