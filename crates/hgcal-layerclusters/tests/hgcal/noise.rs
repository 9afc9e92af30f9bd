//! The noise model.

use hgcal_layerclusters::{Error, NoiseLevels, NoiseModel};

use crate::common::*;

/// Hits given as (layer, sensor, iphi).
fn levels(model: &NoiseModel, hits: &[(i32, i32, i32)]) -> Result<NoiseLevels, Error> {
    let mut event = Event::new(hits.iter().map(|hit| (0.0, 0.0, hit.0, 1.0)));
    let (sensor, iphi): (Vec<_>, Vec<_>) = hits.iter().map(|hit| (hit.1, hit.2)).unzip();
    (event.eta, event.phi) = (Some(event.x.clone()), Some(event.x.clone()));
    (event.ieta, event.iphi) = (Some(iphi.clone()), Some(iphi));
    model.levels(&event.hits(), Some(&sensor))
}

#[test]
fn levels_follow_the_formula() {
    let silicon = |electrons: f64, dedx: f64, fc: f64, correction: f64| {
        0.001 * 0.00016020506 * electrons * dedx / (fc * correction)
    };
    let hits = [
        (0, 0, 0),
        (47 + 25, 1, 0),
        (26, 2, 0),
        (93, 3, 0),
        (36, -1, 7),
    ];
    let found = levels(&NoiseModel::default(), &hits).unwrap();
    let mut expected = [
        silicon(2000.0, 9.205, 2.06, 0.75),
        silicon(2400.0, 35.745, 3.43, 0.76),
        silicon(2000.0, 59.665, 5.15, 0.75),
        silicon(2000.0, 83.61, 2.06, 0.75),
        0.001 * 0.01 * 71.89 / 0.69,
    ];
    assert_equal(
        "sigma_noise",
        &found.sigma_noise,
        &expected.map(|level| level as f32),
    );
    expected[2] = silicon(2000.0, 59.665, 5.15, 0.84);
    expected[3] = silicon(2000.0, 83.61, 2.06, 0.85);
    assert_equal(
        "cut_noise",
        &found.cut_noise,
        &expected.map(|level| level as f32),
    );
}

#[test]
fn tables_may_have_other_lengths() {
    let text = r#"{"fc_per_electron": 1, "noises": [1, 2, 3, 4, 5, 6, 7, 8], "dedx_weights": [0, 1000, 2000],
        "fc_per_mip": [1, 1, 1, 1, 1, 1, 1, 1], "thickness_correction": [1, 1, 1, 1, 1, 1, 1, 1],
        "electromagnetic_layers": 1}"#;
    let found = levels(
        &serde_json::from_str(text).unwrap(),
        &[(2, 3, 0), (3, 3, 0)],
    )
    .unwrap();
    assert_eq!(
        (found.sigma_noise, found.cut_noise),
        (vec![4.0, 8.0], vec![4.0, 16.0])
    );
}

#[test]
fn nothing_is_read_outside_a_table() {
    let mut model = NoiseModel::default();
    let message =
        |model: &NoiseModel, hit| levels(model, &[(0, 0, 0), hit]).unwrap_err().to_string();
    assert_eq!(
        message(&model, (94, 0, 0)),
        "layer of hit 1 is 94, but the noise model has 0 to 93"
    );
    assert_eq!(
        message(&model, (0, 3, 0)),
        "sensor of hit 1 is 3, but the noise model has 0 to 2"
    );
    assert_eq!(
        message(&model, (30, -1, 0)),
        "sensor of hit 1 is -1, but the noise model has 0 to 5"
    );
    let without_sensors = model.levels(&Event::line([(0.0, 1.0)]).hits(), None);
    assert_eq!(without_sensors.unwrap_err().row(), Some(0));
    model.fc_per_mip.truncate(4);
    assert!(
        message(&model, (0, 0, 0)).starts_with("fc_per_mip of the noise model must be as long")
    );
    model.dedx_weights[3] = f64::NAN;
    assert!(message(&model, (0, 0, 0)).starts_with("dedx_weights of the noise model must hold"));
}
