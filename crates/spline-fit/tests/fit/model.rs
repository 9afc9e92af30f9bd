//! Selection, priors, warnings and refusals.

use spline_fit::{
    Axis, Backend, BinnedSplines, Column, Cut, Data, Error, Events, Filter, Input, Kind,
    Likelihood, Model, Parameter, Parameters, Sample, Settings, Statistic,
};
use spline_monolith::{Builder, Dial, Interpolation};

use crate::reference::Analysis;
use crate::{assert_close, assert_refused};

const X: [f64; 5] = [0.0, 1.0, 2.0, 3.0, 4.0];

fn norm(name: &str, range: [f64; 2]) -> Parameter {
    let mut filter = Filter::default();
    filter.cuts = vec![("x".into(), vec![range])];
    Parameter::new(name, Kind::Norm(filter), 1.0, 0.1)
}

fn sample() -> Sample<'static> {
    let input = Input::new(Events::new(X.len()).with("x", &X));
    Sample::new("all", vec![Axis::new("x", X.to_vec())], vec![input])
}

fn likelihood(list: Vec<Parameter>, samples: &[Sample]) -> Result<Likelihood, Error> {
    Likelihood::new(
        &Model::new(&Parameters::new(list)?, samples)?,
        Settings::default(),
        Backend::Cpu,
    )
}

/// Parameters of this width, with this correlation between every two.
fn correlated(names: &[&str], sigma: f64, correlation: f64) -> Vec<Parameter> {
    let parameter = |name: &&str| {
        let mut parameter = Parameter::new(*name, Kind::Functional, 0.0, sigma);
        parameter.correlations = names
            .iter()
            .map(|&other| (other.into(), correlation))
            .collect();
        parameter
    };
    names.iter().map(parameter).collect()
}

#[test]
fn norms_hold_their_upper_ends_and_bins_and_cuts_their_lower() {
    let mut sample = sample();
    sample.cuts = vec![Cut::new("x", [0.0, 3.0])];
    let mut observed = Events::new(4).with("x", &[0.5, 0.7, 2.0, 3.5]);
    observed.weight = Column::Constant(2.0);
    sample.data = Data::Events(observed);
    let mut likelihood = likelihood(vec![norm("a", [0.0, 1.0])], &[sample]).unwrap();
    assert_eq!(
        likelihood.histograms(&[5.0]).unwrap()[0].mc,
        [1.0, 5.0, 1.0, 0.0]
    );
    assert_eq!(likelihood.data(), [4.0, 0.0, 2.0, 0.0]);
    assert_eq!(likelihood.model().samples()[0].n_selected, 3);
}

#[test]
fn a_model_without_events_is_its_prior() {
    let mut likelihood = likelihood(correlated(&["a", "b"], 2.0, 0.5), &[]).unwrap();
    let mut gradient = [0.0; 2];
    assert_close(
        likelihood
            .gradient(&[3.0, 0.0], &mut gradient)
            .unwrap()
            .total(),
        1.5,
        1e-15,
    );
    assert_close(gradient[0], 1.0, 1e-15);
    assert_close(gradient[1], -0.5, 1e-15);
}

/// As in MaCh3 the whole matrix is inverted first, so the other's width is its conditional one.
#[test]
fn a_flat_prior_leaves_its_row_and_column_of_the_inverse_out() {
    let mut list = correlated(&["a", "b"], 1.0, 0.6);
    list[0].flat_prior = true;
    assert_close(
        Parameters::new(list).unwrap().penalty(&[9.0, 0.8]).unwrap(),
        0.5,
        1e-15,
    );
}

#[test]
fn a_singular_covariance_is_repaired_and_an_indefinite_one_refused() {
    let mut list = correlated(&["a", "b"], 0.1, 1.0);
    list.push(Parameter::new("dm2", Kind::Oscillation, 0.0, 1e-6));
    let parameters = Parameters::new(list).unwrap();
    assert!(parameters.warnings()[0].contains("[\"a\", \"b\"] is not positive definite"));
    assert_close(parameters.covariance()[0], 0.01 + 1e-9, 1e-17);
    assert_close(parameters.penalty(&[0.0, 0.0, 1e-6]).unwrap(), 0.5, 1e-15);
    // Small widths must not let the repair hide it.
    for sigma in [1.0, 1e-3] {
        assert_refused(
            Parameters::new(correlated(&["a", "b", "c"], sigma, -0.6)),
            "\"c\": its correlations",
        );
    }
}

#[test]
fn what_was_left_aside_is_told() {
    let warnings = Analysis::new(200).model().warnings().join("\n");
    assert!(warnings.contains("sample \"far\", input 0") && warnings.contains("such as [99]"));
    assert!(
        warnings.contains("outside the binned splines' axes") && !warnings.contains("touch no")
    );
    let mut empty = sample();
    (empty.name, empty.cuts) = ("empty".into(), vec![Cut::new("x", [8.0, 9.0])]);
    let likelihood = likelihood(
        vec![norm("a", [0.0, 1.0]), norm("b", [7.0, 8.0])],
        &[sample(), empty],
    )
    .unwrap();
    let [empty, idle] = likelihood.model().warnings() else {
        panic!("two warnings");
    };
    assert!(
        empty.contains("\"empty\": no event passes") && idle.ends_with("touch no event: [\"b\"]")
    );
}

#[test]
fn bad_samples_are_refused_by_name_and_event() {
    fn splines(name: &str, n_events: usize) -> Option<spline_monolith::Monolith> {
        let mut builder =
            Builder::new(vec![Dial::new(name, Interpolation::Linear)], n_events).unwrap();
        builder.add_graph(0, 0, &[0.0, 1.0], &[1.0, 2.0]).unwrap();
        Some(builder.finish())
    }
    let refused = |change: fn(&mut Sample<'static>), phrase| {
        let mut sample = sample();
        change(&mut sample);
        let dial = Parameter::new(
            "MAQE",
            Kind::spline("maqe", Interpolation::Linear),
            0.0,
            1.0,
        );
        assert_refused(
            likelihood(vec![norm("a", [0.0, 1.0]), dial], &[sample]).map(drop),
            phrase,
        );
    };
    refused(
        |sample| sample.axes[0].edges[2] = 1.0,
        "its axis \"x\" must have rising edges",
    );
    refused(
        |sample| sample.axes[0].edges.truncate(1),
        "at least two edges",
    );
    refused(
        |sample| sample.axes = vec![sample.axes[0].clone(); 40],
        "more than the limit",
    );
    refused(
        |sample| sample.axes[0].variable = "X".into(),
        "no variable \"X\"; closest: [\"x\"]",
    );
    refused(
        |sample| sample.cuts = vec![Cut::new("x", [1.0, f64::NAN])],
        "low then high",
    );
    refused(
        |sample| sample.data = Data::Counts(vec![1.0]),
        "it has 4 bins, but 1 counts",
    );
    refused(
        |sample| sample.data = Data::Counts(vec![1.0, 1.0, -1.0, 1.0]),
        "the data of bin 2",
    );
    refused(
        |sample| sample.inputs[0].events.n_events = 6,
        "\"x\" has 5 values for 6 events",
    );
    refused(
        |sample| sample.inputs[0].events.weight = Column::Values(&[1.0, 1.0, 1.0, f64::NAN, 1.0]),
        "sample \"all\", input 0: event 3: the weight is NaN",
    );
    refused(
        |sample| (sample.axes, sample.inputs[0].events) = (Vec::new(), Events::new(1)),
        "needed for the norm \"a\"",
    );
    refused(
        |sample| sample.inputs[0].splines = splines("maqe_", 5),
        "the dial \"maqe_\" is no spline parameter",
    );
    refused(
        |sample| sample.inputs[0].splines = splines("maqe", 6),
        "5 events, but splines for 6",
    );
    assert_refused(
        likelihood(Vec::new(), &[sample(), sample()]).map(drop),
        "declared twice",
    );
}

#[test]
fn bad_binned_splines_are_refused() {
    let mut splines = BinnedSplines::new(vec![vec![0.0, 1.0, 2.0]]).unwrap();
    splines
        .add("a", "qe", &[0], &[0.0, 1.0], &[1.0, 2.0])
        .unwrap();
    let mut add = |bin, x: [f64; 2], y| splines.add("a", "qe", &[bin], &x, &[1.0, y]);
    assert_refused(
        add(2, [0.0, 1.0], 2.0),
        "\"a.qe\", bin [2]: the axes have [2] bins",
    );
    assert_refused(add(1, [1.0, 0.0], 2.0), "do not rise");
    assert_refused(add(1, [0.0, 2.0], 2.0), "differ from other bins'");
    assert_refused(add(1, [0.0, 1.0], f64::NAN), "it holds NaN");
    let (mut sample, modes) = (sample(), Default::default());
    sample.inputs[0].binned_splines = Some(&splines);
    assert_refused(
        likelihood(Vec::new(), &[sample.clone()]).map(drop),
        "need the modes",
    );
    sample.inputs[0].modes = Some(&modes);
    assert_refused(
        likelihood(Vec::new(), &[sample]).map(drop),
        "but its spline axes are []",
    );
}

#[test]
fn bad_points_and_data_are_refused_and_change_nothing() {
    let mut list = vec![norm("a", [0.0, 1.0]), norm("b", [1.0, 2.0])];
    list[1].fixed = true;
    let mut likelihood = likelihood(list, &[sample()]).unwrap();
    let before = likelihood.evaluate(&[2.0, 1.0]).unwrap();
    assert_refused(
        likelihood.evaluate(&[1.0]),
        "expected 2 parameter values, found 1",
    );
    assert_refused(
        likelihood.evaluate_batch(&[1.0; 3]),
        "expected 4 parameter values, found 3",
    );
    assert_refused(
        likelihood.evaluate(&[f64::NAN, 1.0]),
        "\"a\": its value must be finite",
    );
    assert_refused(likelihood.evaluate(&[1.0, 1.5]), "\"b\": is fixed at 1.0");
    assert_refused(
        likelihood.set_data(&[9.0, 9.0, 9.0, f64::INFINITY]),
        "the data of bin 3",
    );
    assert_refused(
        likelihood.model().parameters().point(&[("c", 1.0)]),
        "\"c\": is not declared",
    );
    likelihood.set_interrupt(Some(Box::new(|| true)));
    assert!(matches!(
        likelihood.evaluate_batch(&[1.0; 2]),
        Err(Error::Interrupted)
    ));
    likelihood.set_interrupt(None);
    assert_eq!(likelihood.evaluate(&[2.0, 1.0]).unwrap(), before);
}

#[test]
fn the_fingerprint_follows_events_data_and_settings() {
    let fingerprint = |n_events, statistic, shift: f64| {
        let mut settings = Settings::default();
        settings.statistic = statistic;
        let mut likelihood =
            Likelihood::new(&Analysis::new(n_events).model(), settings, Backend::Cpu).unwrap();
        likelihood
            .set_data(&vec![shift; likelihood.data().len()])
            .unwrap();
        likelihood.fingerprint()
    };
    let plain = fingerprint(50, Statistic::Poisson, 1.0);
    assert_eq!(plain, fingerprint(50, Statistic::Poisson, 1.0));
    assert_ne!(plain, fingerprint(51, Statistic::Poisson, 1.0));
    assert_ne!(plain, fingerprint(50, Statistic::Pearson, 1.0));
    assert_ne!(plain, fingerprint(50, Statistic::Poisson, 2.0));
}
