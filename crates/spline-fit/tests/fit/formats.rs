//! The readers of systematics, modes and binned splines, on files as people write them.

use std::io::Cursor;

use rand::{Rng, SeedableRng};
use rand_chacha::ChaCha8Rng;
use spline_fit::format::{read_binned_splines, read_modes, read_systematics};
use spline_fit::{
    Axis, Backend, Error, Events, Input, Kind, Likelihood, Model, Parameter, Parameters, Sample,
    Settings,
};
use spline_monolith::{Dial, Interpolation};
use test_support::{data_file, mutation_rounds, read_bytes};

use crate::assert_refused;

const SYSTEMATICS: &str = "Systematics:
- Systematic:
    Names: {FancyName: flux, ParameterName: b_0}
    Type: Norm
    Error: 0.1
    ParameterValues: {PreFitValue: 1, Generated: 1.}
    ParameterBounds: [0, .inf]
    StepScale: {MCMC: 0.3}
    Correlations: [{flux: 1.0}, {MAQE: -0.5}]
    SampleNames: [FD_*]
    NeutrinoFlavourUnosc: [14, -14]
    Mode:
    KinematicCuts:
    - Energy: [0, 0.5]
    - Q2: [[0, 1], [2, .inf]]
    DetID: 24
- Systematic:
    Names: {FancyName: MAQE}
    Type: Spline
    Error: '1.0'
    FlatPrior: True
    FixParam: yes
    ParameterValues: {PreFitValue: 0}
    StepScale: 2
    Correlations: [{flux: -0.5}]
    SplineInformation: {SplineName: maqe, Mode: [0, 3], InterpolationType: Akima}
- Systematic:
    Names: {FancyName: delta_cp}
    Type: Oscillation
    Error: 6.28
    ParameterValues: {PreFitValue: -1.6}
    SpecialProposal: {CircularBounds: [-3, 3], FlipParameter: 0.5}
";
const MODES: &str = "Title: Modes
MaCh3Modes: [CCQE, RES]
RES: {GeneratorMaping: [11, 12], SplineSuffix: res, IsNC: false}
CCQE: {GeneratorMaping: [1], SplineSuffix: ccqe}
";

fn read(text: &str) -> Result<Vec<Parameter>, Error> {
    read_systematics(text.as_bytes())
}

#[test]
fn every_key_of_a_systematics_file_arrives() {
    let [flux, maqe, delta] = &Parameters::new(read(SYSTEMATICS).unwrap())
        .unwrap()
        .to_vec()[..]
    else {
        panic!("three parameters");
    };
    let (Kind::Norm(filter), Kind::Spline { dial, modes }) = (&flux.kind, &maqe.kind) else {
        panic!("a norm and a spline");
    };
    assert_eq!(
        (flux.centre, flux.sigma, flux.bounds),
        (1.0, 0.1, [0.0, f64::INFINITY])
    );
    assert_eq!(
        [flux.step_scale, maqe.step_scale, delta.step_scale],
        [0.3, 2.0, 1.0]
    );
    assert!(flux.applies_to("fd_numu") && !flux.applies_to("ND_FD_numu") && maqe.applies_to("any"));
    assert_eq!(
        (&filter.modes[..], &filter.flavours_unosc[..]),
        (&[][..], &[14, -14][..])
    );
    assert_eq!(filter.cuts[0], ("Energy".into(), vec![[0.0, 0.5]]));
    assert_eq!(filter.cuts[1].1, [[0.0, 1.0], [2.0, f64::INFINITY]]);
    assert!(maqe.flat_prior && maqe.fixed && !flux.flat_prior && !flux.fixed);
    assert_eq!(
        (&*dial.spline_name, dial.interpolation, &modes[..]),
        ("maqe", Interpolation::Akima, &[0, 3][..])
    );
    assert_eq!(
        (&delta.kind, delta.circular, delta.flip),
        (&Kind::Oscillation, Some([-3.0, 3.0]), Some(0.5))
    );
}

#[test]
fn the_way_of_saving_changes_nothing() {
    let variants = |text: &str| {
        [
            text.replace('\n', "\r\n"),
            text.replace('\n', "  \n\n"),
            format!("\u{feff}---\n# A title\n{text}"),
            text.trim_end().to_owned(),
        ]
    };
    for text in variants(SYSTEMATICS) {
        assert_eq!(read(&text).unwrap(), read(SYSTEMATICS).unwrap());
    }
    let modes = read_modes(MODES.as_bytes()).unwrap();
    assert_eq!(
        [-1, 12, 2].map(|code| modes.number(code)),
        [Some(0), Some(1), None]
    );
    for text in variants(MODES) {
        assert_eq!(read_modes(text.as_bytes()).unwrap(), modes);
    }
}

#[test]
fn mistakes_name_their_parameter_or_line() {
    for (right, wrong, phrase) in [
        ("Type: Norm", "Type: Nrom", "\"flux\": its Type \"Nrom\""),
        ("    Type: Norm\n", "", "\"flux\": it has no Type"),
        ("    Error: 0.1\n", "", "\"flux\": it has no Error"),
        (
            "PreFitValue: 0}",
            "Prefit: 0}",
            "\"MAQE\": it has no PreFitValue",
        ),
        (
            "Akima",
            "Akimo",
            "\"MAQE\": unknown interpolation type \"Akimo\"",
        ),
        (
            "FixParam",
            "FixParm",
            "\"MAQE\": unknown key \"FixParm\"; did you mean FixParam?",
        ),
        (
            "KinematicCuts",
            "KinematicCut",
            "did you mean KinematicCuts?",
        ),
        ("Error: 0.1", "Error: 0,1", "line 5"),
        ("[0, 0.5]", "[0, 0.5, 1]", "a cut must be [low, high]"),
        ("[0, 0.5]", "[0.5, 0]", "\"flux\": its cut on \"Energy\""),
        (
            "Error: 0.1",
            "Error: 0",
            "\"flux\": its prior width must be above 0",
        ),
        ("Error: 0.1", "Error: .nan", "\"flux\": its prior width"),
        ("[0, .inf]", "[2, 3]", "\"flux\": 1.0 is outside its bounds"),
        (
            "{MAQE: -0.5}",
            "{MAQE: 0.5}",
            "\"flux\": its correlation with \"MAQE\" is 0.5, but",
        ),
        (
            "{MAQE: -0.5}",
            "{MA: -0.5}",
            "with \"MA\" names no parameter",
        ),
        ("-0.5", "-1.5", "is not from -1 to 1"),
        ("delta_cp", "flux", "\"flux\": is declared twice"),
        ("[-3, 3]", "[3, -3]", "\"delta_cp\": its circular bounds"),
    ] {
        assert_refused(
            read(&SYSTEMATICS.replace(right, wrong)).and_then(Parameters::new),
            phrase,
        );
    }
    assert_refused(read(MODES), "not a MaCh3 systematics file");
    assert_refused(read_modes(SYSTEMATICS.as_bytes()), "not a MaCh3 modes file");
    assert_refused(
        read_modes(MODES.replace("RES:", "Res:").as_bytes()),
        "the mode \"RES\" needs",
    );
}

/// Hands `read` copies with a few bytes changed. It must refuse some, and never panic.
fn mutate(clean: &[u8], rounds: usize, read: impl Fn(Vec<u8>) -> bool) {
    let random = &mut ChaCha8Rng::seed_from_u64(test_support::mutation_seed(5));
    let mut mutant = || {
        let mut bytes = clean.to_vec();
        for _ in 0..random.random_range(1..4) {
            bytes[random.random_range(0..clean.len())] = clean[random.random_range(0..clean.len())];
        }
        bytes
    };
    let n_refused = (0..mutation_rounds(rounds))
        .filter(|_| !read(mutant()))
        .count();
    assert!(n_refused > 0 && read(clean.to_vec()));
}

#[test]
fn yaml_mutations_never_panic() {
    mutate(SYSTEMATICS.as_bytes(), 500, |bytes| {
        read_systematics(&bytes[..])
            .and_then(Parameters::new)
            .is_ok()
    });
    mutate(MODES.as_bytes(), 300, |bytes| {
        read_modes(&bytes[..]).is_ok()
    });
}

fn read_root(bytes: Vec<u8>) -> Result<spline_fit::BinnedSplines, Error> {
    read_binned_splines(&root_io::File::new(Cursor::new(bytes))?)
}

#[test]
fn binned_spline_mutations_never_panic() {
    mutate(include_bytes!("fixtures/binned.root"), 2000, |bytes| {
        read_root(bytes).is_ok()
    });
}

#[test]
fn stored_splines_keep_their_rows_unless_their_type_or_caps_redraw_them() {
    let splines = read_root(include_bytes!("fixtures/binned.root").to_vec()).unwrap();
    assert_eq!(splines.axes(), [vec![0.0, 1.0, 2.0], vec![0.0, 0.5, 3.0]]);
    let modes = read_modes(MODES.as_bytes()).unwrap();
    let events = Events::new(3)
        .with("x", &[0.5, 1.5, 2.5])
        .with("y", &[1.0, 0.0, 0.0])
        .with("mode", &[1.0; 3]);
    let mut input = Input::new(events);
    (input.modes, input.binned_splines) = (Some(&modes), Some(&splines));
    input.spline_axes = vec!["x".into(), "y".into()];
    let samples = [Sample::new(
        "all",
        vec![Axis::new("x", vec![0.0, 1.0, 2.0, 3.0])],
        vec![input],
    )];
    for (interpolation, caps, expected) in [
        (Interpolation::TSpline3, None, [2.0, 4.0, 1.0]),
        (Interpolation::Monotonic, None, [2.5, 5.0, 1.0]),
        (
            Interpolation::LinearFunc,
            Some([0.0, 2.5]),
            [2.25, 2.5, 1.0],
        ),
    ] {
        let mut dial = Dial::new("ma_qe", interpolation);
        dial.caps = caps;
        let kind = Kind::Spline {
            dial,
            modes: vec![0],
        };
        let parameters = Parameters::new(vec![Parameter::new("MAQE", kind, 0.0, 1.0)]).unwrap();
        let model = Model::new(&parameters, &samples).unwrap();
        let mut likelihood = Likelihood::new(&model, Settings::default(), Backend::Cpu).unwrap();
        assert_eq!(likelihood.histograms(&[1.5]).unwrap()[0].mc, expected);
        assert_eq!(model.kinks(0).is_empty(), caps.is_none());
    }
}

#[test]
fn a_file_of_event_splines_is_not_taken_for_binned_ones() {
    if let Some(path) = data_file("splines/tutorial/SplineFile.root") {
        assert_refused(read_root(read_bytes(path)), "not a file of binned splines");
    }
}
