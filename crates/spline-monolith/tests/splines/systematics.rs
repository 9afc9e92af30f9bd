//! MaCh3's systematics YAML.

use spline_monolith::format::{read_systematics, write_systematics};
use spline_monolith::{Dial, Error, Interpolation};
use test_support::{data_file, read_bytes};

use crate::{assert_refused, dials};

fn read_public(relative: &str) -> Option<Vec<Dial>> {
    Some(read_systematics(&read_bytes(data_file(relative)?)[..]).unwrap())
}

fn read_one(keys: &str) -> Result<Vec<Dial>, Error> {
    let text = format!("Systematics:\n- Systematic:\n    Names: {{FancyName: 7}}\n    {keys}\n");
    read_systematics(text.as_bytes())
}

#[test]
fn the_tutorial_model_has_five_spline_dials() {
    let Some(dials) = read_public("splines/tutorial/SystematicModel.yaml") else {
        return;
    };
    let kinds: Vec<_> = dials
        .iter()
        .map(|dial| dial.interpolation.to_string())
        .collect();
    assert_eq!(
        kinds,
        ["TSpline3", "Linear", "Monotonic", "Akima", "Linear"]
    );
    assert_eq!(
        (&*dials[0].name, &*dials[0].spline_name),
        ("BinnedSplineParam1", "mysyst1")
    );
    assert_eq!(
        (dials[0].caps, dials[1].caps, dials[4].centre),
        (Some([0.5, 2.0]), None, Some(1.0))
    );
}

#[test]
fn the_dune_models_load() {
    let Some(dials) = read_public("splines/dune/Xsec_ND+FD.yaml") else {
        return;
    };
    assert_eq!(
        (dials.len(), &*dials[2].spline_name, dials[2].centre),
        (55, "mares", Some(-0.36))
    );
    assert!(
        dials
            .iter()
            .all(|dial| dial.interpolation == Interpolation::TSpline3)
    );
    for without_splines in [
        "splines/dune/Flux_ND+FD.yaml",
        "splines/dune/DetSysts_FD.yaml",
    ] {
        assert_eq!(read_public(without_splines).unwrap(), []);
    }
}

#[test]
fn keys_that_are_absent_take_their_defaults() {
    assert_eq!(
        read_one("Type: spline").unwrap(),
        dials(&["7"], Interpolation::TSpline3)
    );
    let capped = read_one("SplineInformation: {SplineKnotLowBound: 0}").unwrap();
    assert_eq!(capped[0].caps, Some([0.0, 9999.0]));
    assert_eq!(
        read_one("Type: Oscillation\n    Anything: [1, {b: c}]").unwrap(),
        []
    );
}

#[test]
fn further_keys_and_the_way_of_saving_change_nothing() {
    let text = "Systematics:\n- Systematic:\n    Names: {FancyName: a}\n    Type: Spline\n";
    for text in [
        format!("\u{feff}---\n# A model\n\n{text}").replace('\n', "\r\n"),
        format!("{text}    ParameterBounds: [-.inf, .inf]\n    Correlations: [{{7: 0.5}}]\n"),
        format!("{text}    SplineInformation: {{Mode: [0], FDSplineName: b, SplineFile: c}}"),
    ] {
        let found = read_systematics(text.as_bytes()).unwrap();
        assert_eq!(found, dials(&["a"], Interpolation::TSpline3));
    }
}

#[test]
fn numbers_may_be_quoted_or_infinite() {
    let keys = "SplineInformation: {SplineKnotLowBound: '1e-3', SplineKnotUpBound: .inf}";
    assert_eq!(read_one(keys).unwrap()[0].caps, Some([1e-3, f64::INFINITY]));
}

#[test]
fn an_empty_file_has_no_dials() {
    for text in ["", "# To come\n", "Systematics:\n"] {
        assert_eq!(read_systematics(text.as_bytes()).unwrap(), []);
    }
}

#[test]
fn mistakes_are_named() {
    let misspelt = read_one("SplineInformation: {InterpolationType: Monotone}");
    assert_refused(
        misspelt,
        "dial \"7\": unknown interpolation type \"Monotone\"",
    );
    for (keys, message) in [
        ("Type: Splines", "its Type \"Splines\" is none of"),
        (
            "Type: Spline\n    splineinformation: {}",
            "did you mean SplineInformation?",
        ),
        (
            "Type: Spline\n    InterpolationType: Akima",
            "belongs under SplineInformation",
        ),
        (
            "SplineInformation: {interpolation_type: Akima}",
            "did you mean InterpolationType?",
        ),
        (
            "SplineInformation: {SplineKnotUpperBound: 2}",
            "did you mean SplineKnotUpBound?",
        ),
    ] {
        assert_refused(read_one(keys), message);
    }
    assert_refused(read_one("ParameterValues: {PreFitValue: high}"), "line 4");
    assert_refused(read_systematics(&b"Samples: []"[..]), "Systematics");
}

#[test]
fn written_dials_read_back() {
    let mut dials = dials(&["it's: #1", "true"], Interpolation::KochanekBartels);
    (dials[0].centre, dials[1].centre, dials[1].caps) = (Some(1e-7), Some(-2.0), Some([0.1, 3.0]));
    for dials in [&dials[..], &[]] {
        let mut text = Vec::new();
        write_systematics(dials, &mut text).unwrap();
        assert_eq!(read_systematics(&text[..]).unwrap(), dials);
    }
}
