//! The fused likelihood against a plain one, and against itself on each back end.

use spline_fit::{
    Axis, Backend, Column, Counts, Data, Events, Filter, Input, Kind, Likelihood, Model,
    NegativeWeights, Parameter, Parameters, Sample, Settings, Statistic,
};
use spline_monolith::simulate::Simulation;
use spline_monolith::{Builder, Dial, Interpolation};
use test_support::on_each_backend;

use crate::assert_close;
use crate::reference::Analysis;

on_each_backend!(
    histograms_and_counts_match_a_plain_fill,
    odd_weights_are_counted_once_however_many_bins_hold_them,
    gradients_match_differences_of_a_plain_likelihood,
    a_batch_has_the_bits_of_single_points_on_the_cpu,
    odd_shapes_have_the_bits_of_the_cpu,
    a_zero_factor_keeps_its_slope,
    zero_factors_keep_their_slopes_in_every_tile,
    weights_that_are_not_finite_are_counted_and_left_out,
    a_callback_weighs_events_and_has_a_gradient,
    every_statistic_has_the_bits_of_the_cpu_in_extreme_bins,
);

fn every_setting() -> impl Iterator<Item = Settings> {
    let with = |statistic: &Statistic, update_w2, negative_weights| {
        let mut settings = Settings::default();
        (settings.statistic, settings.update_w2) = (*statistic, update_w2);
        settings.negative_weights = negative_weights;
        settings
    };
    (Statistic::ALL.iter()).flat_map(move |statistic| {
        [
            with(statistic, true, NegativeWeights::Skip),
            with(statistic, false, NegativeWeights::Keep),
        ]
    })
}

fn gradient(likelihood: &mut Likelihood, point: &[f64]) -> Vec<f64> {
    let mut gradient = vec![f64::NAN; point.len()];
    let evaluation = likelihood.gradient(point, &mut gradient).unwrap();
    assert_eq!(evaluation, likelihood.evaluate(point).unwrap());
    gradient
}

/// Holds batches of these sizes, and the first point's gradient, to one CPU thread's single points.
fn assert_same_bits(
    model: &Model,
    settings: &Settings,
    backend: Backend,
    points: &[f64],
    sizes: &[usize],
) {
    let width = model.parameters().len();
    let one_thread = rayon::ThreadPoolBuilder::new()
        .num_threads(1)
        .build()
        .unwrap();
    let (expected, slopes, fingerprint) = one_thread.install(|| {
        let mut plain = Likelihood::new(model, settings.clone(), Backend::Cpu).unwrap();
        let singles: Vec<_> = points
            .chunks(width)
            .map(|point| plain.evaluate(point).unwrap())
            .collect();
        (
            singles,
            gradient(&mut plain, &points[..width]),
            plain.fingerprint(),
        )
    });
    let mut likelihood = Likelihood::new(model, settings.clone(), backend).unwrap();
    for &size in sizes {
        assert_eq!(
            likelihood.evaluate_batch(&points[..size * width]).unwrap(),
            expected[..size],
            "{size}"
        );
    }
    assert_eq!(gradient(&mut likelihood, &points[..width]), slopes);
    assert_eq!(likelihood.fingerprint(), fingerprint);
}

fn histograms_and_counts_match_a_plain_fill(backend: Backend) {
    let analysis = Analysis::new(1500);
    let model = analysis.model();
    for settings in every_setting().take(4) {
        let mut likelihood = Likelihood::new(&model, settings.clone(), backend).unwrap();
        let centres = analysis.parameters.centres();
        assert_close(
            likelihood.evaluate(&centres).unwrap().samples[0],
            0.0,
            1e-20,
        );
        for point in analysis.points(3).chunks(centres.len()) {
            let (mc, _, n_negative) = analysis.fill(point, &settings);
            let w2 = analysis
                .fill(if settings.update_w2 { point } else { &centres }, &settings)
                .1;
            let [near, far] = &likelihood.histograms(point).unwrap()[..] else {
                panic!("two samples");
            };
            let found = [&near.mc, &far.mc, &near.w2, &far.w2].into_iter().flatten();
            assert_eq!(found.clone().count(), 2 * mc.len());
            for (&found, &expected) in found.zip(mc.iter().chain(&w2)) {
                assert_close(found, expected, 1e-6);
            }
            let evaluation = likelihood.evaluate(point).unwrap();
            assert!(n_negative > 50 && evaluation.counts.negative == n_negative);
            assert_close(
                evaluation.total(),
                analysis.total(point, &settings, likelihood.data()),
                1e-6,
            );
        }
    }
}

fn gradients_match_differences_of_a_plain_likelihood(backend: Backend) {
    const STEP: f64 = 1e-5;
    let analysis = Analysis::new(600);
    let (model, width) = (analysis.model(), analysis.parameters.len());
    for (settings, point) in every_setting().zip(analysis.points(10).chunks(width)) {
        let mut likelihood = Likelihood::new(&model, settings.clone(), backend).unwrap();
        for (index, slope) in gradient(&mut likelihood, point).into_iter().enumerate() {
            let at = |step: f64| {
                let mut moved = point.to_vec();
                moved[index] += step;
                analysis.total(&moved, &settings, likelihood.data())
            };
            match analysis.parameters[index].fixed {
                true => assert_eq!(slope, 0.0),
                false => assert_close(slope, (at(STEP) - at(-STEP)) / (2.0 * STEP), 2e-5),
            }
        }
    }
}

fn a_batch_has_the_bits_of_single_points_on_the_cpu(backend: Backend) {
    let analysis = Analysis::new(700);
    let (model, points) = (analysis.model(), analysis.points(133));
    for settings in every_setting().skip(2).take(2) {
        assert_same_bits(
            &model,
            &settings,
            backend,
            &points,
            &[0, 1, 3, 4, 33, 133, 2],
        );
    }
}

/// Simulated events in one sample, spread evenly over its bins, with a norm on them all.
fn simulated(simulation: &Simulation, n_bins: usize) -> Model {
    let dials = simulation.dials().into_iter();
    let splines = dials.map(|dial| {
        Parameter::new(
            &dial.name,
            Kind::spline(&dial.name, dial.interpolation),
            0.0,
            1.0,
        )
    });
    let norm = Parameter::new("norm", Kind::Norm(Filter::default()), 1.0, 1.0);
    let parameters = Parameters::new(splines.chain([norm]).collect()).unwrap();
    let x: Vec<_> = (0..simulation.n_events)
        .map(|event| (event % n_bins) as f64)
        .collect();
    let mut input = Input::new(Events::new(x.len()).with("x", &x));
    input.splines = Some(simulation.monolith().unwrap());
    let axis = Axis::new("x", (0..=n_bins).map(|edge| edge as f64).collect());
    Model::new(&parameters, &[Sample::new("all", vec![axis], vec![input])]).unwrap()
}

fn odd_shapes_have_the_bits_of_the_cpu(backend: Backend) {
    // Events, dials, knots, presence and bins: one long bin; many sparse dials; dense responses
    // with the most segments that a batch stages, and with more; more bins than events; no dials;
    // several blocks to a tile; more runs than a warp locates at once.
    for (n_events, n_dials, n_knots, presence, n_bins) in [
        (9000, 2, 3, 0.5, 1),
        (300, 500, 4, 0.02, 3),
        (100, 3, 14, 1.0, 2),
        (100, 3, 60, 0.7, 2),
        (40, 3, 2, 0.5, 100),
        (100, 0, 2, 0.5, 2),
        (2100, 40, 2, 0.5, 2),
        (1100, 300, 2, 0.01, 1),
    ] {
        let mut simulation = Simulation::default();
        (simulation.n_events, simulation.n_dials) = (n_events, n_dials);
        (simulation.n_knots, simulation.presence) = (n_knots, presence);
        let points: Vec<_> = (1..=20 * (n_dials + 1))
            .map(|index| 3.3 * (index as f64).sin())
            .collect();
        let settings = every_setting().nth(2).unwrap();
        assert_same_bits(
            &simulated(&simulation, n_bins),
            &settings,
            backend,
            &points,
            &[1, 2, 20],
        );
    }
}

fn odd_weights_are_counted_once_however_many_bins_hold_them(backend: Backend) {
    const N_BINS: usize = 500;
    let x: Vec<_> = (0..60 * N_BINS)
        .map(|event| (event % N_BINS) as f64)
        .collect();
    let dials = vec![Dial::new("a", Interpolation::Linear)];
    let mut builder = Builder::new(dials, x.len()).unwrap();
    for event in 0..x.len() {
        let at_one = [1.0, 0.0, 1e30][event % 3];
        builder
            .add_graph(event, 0, &[0.0, 1.0], &[1.0, at_one])
            .unwrap();
    }
    let mut input = Input::new(Events::new(x.len()).with("x", &x));
    input.splines = Some(builder.finish());
    let axis = Axis::new("x", (0..=N_BINS).map(|edge| edge as f64).collect());
    let sample = Sample::new("all", vec![axis], vec![input]);
    let dial = Parameter::new("a", Kind::spline("a", Interpolation::Linear), 0.0, 1.0);
    let model = Model::new(&Parameters::new(vec![dial]).unwrap(), &[sample]).unwrap();
    let mut likelihood = Likelihood::new(&model, Settings::default(), backend).unwrap();
    let third = x.len() as u64 / 3;
    let cases = [(1e20, [third, third]), (-1.0, [third, 0]), (0.0, [0, 0])];
    for n_points in [1, 3, 1, 9] {
        let cases = || cases.iter().cycle().take(n_points);
        let points: Vec<_> = cases().map(|case| case.0).collect();
        let evaluations = likelihood.evaluate_batch(&points).unwrap();
        for (found, case) in evaluations.iter().zip(cases()) {
            assert_eq!([found.counts.negative, found.counts.non_finite], case.1);
        }
    }
}

/// One bin with these data and events, a norm, and straight responses `(event, dial, y at 0 and 1)`.
fn one_bin(data: f64, weights: &[f64], responses: &[(usize, usize, [f64; 2])]) -> Model {
    let mut list: Vec<_> = ["a", "b"]
        .map(|name| Parameter::new(name, Kind::spline(name, Interpolation::Linear), 0.5, 1.0))
        .into();
    list.push(Parameter::new(
        "norm",
        Kind::Norm(Filter::default()),
        1.0,
        1.0,
    ));
    list.push(Parameter::new("theta", Kind::Oscillation, 0.5, 1.0));
    list.iter_mut()
        .for_each(|parameter| parameter.flat_prior = true);
    let parameters = Parameters::new(list).unwrap();
    let mut builder = Builder::new(parameters.dials(), weights.len()).unwrap();
    for (event, dial, y) in responses {
        builder.add_graph(*event, *dial, &[0.0, 1.0], y).unwrap();
    }
    let mut input = Input::new(Events::new(weights.len()));
    (input.events.weight, input.splines) = (Column::Values(weights), Some(builder.finish()));
    let mut sample = Sample::new("all", Vec::new(), vec![input]);
    sample.data = Data::Counts(vec![data]);
    Model::new(&parameters, &[sample]).unwrap()
}

/// Without data, Poisson's statistic is the prediction: here norm × (2 a (1 + b) + 5 a b).
fn a_zero_factor_keeps_its_slope(backend: Backend) {
    let responses = [
        (0, 0, [0.0, 1.0]),
        (0, 1, [1.0, 2.0]),
        (1, 0, [0.0, 1.0]),
        (1, 1, [0.0, 1.0]),
    ];
    let model = one_bin(0.0, &[2.0, 5.0], &responses);
    let mut likelihood = Likelihood::new(&model, Settings::default(), backend).unwrap();
    assert_eq!(
        gradient(&mut likelihood, &[0.0, 1.0, 1.0, 0.0]),
        [9.0, 0.0, 0.0, 0.0]
    );
    assert_eq!(
        gradient(&mut likelihood, &[0.0, 0.0, 1.0, 0.0]),
        [2.0, 0.0, 0.0, 0.0]
    );
    assert_eq!(
        gradient(&mut likelihood, &[1.0, 0.0, 3.0, 0.0]),
        [6.0, 21.0, 2.0, 0.0]
    );
    assert_eq!(
        gradient(&mut likelihood, &[1.0, 1.0, 0.0, 0.0]),
        [0.0, 0.0, 9.0, 0.0]
    );
}

/// Every seventh event weighs a (1 + b) and the others 1 + b, so only the former pull on a.
fn zero_factors_keep_their_slopes_in_every_tile(backend: Backend) {
    let responses = (0..2800).flat_map(|event| {
        let zero = (event % 7 == 0).then_some((event, 0, [0.0, 1.0]));
        zero.into_iter().chain([(event, 1, [1.0, 2.0])])
    });
    let model = one_bin(0.0, &[1.0; 2800], &responses.collect::<Vec<_>>());
    let mut likelihood = Likelihood::new(&model, Settings::default(), backend).unwrap();
    assert_eq!(
        gradient(&mut likelihood, &[0.0, 1.0, 1.0, 0.0]),
        [800.0, 2400.0, 4800.0, 0.0]
    );
}

fn weights_that_are_not_finite_are_counted_and_left_out(backend: Backend) {
    let responses = [
        (0, 0, [0.0, 1e30]),
        (0, 1, [0.0, 1e30]),
        (1, 0, [0.0, -1.0]),
        (2, 1, [0.0, 1.0]),
    ];
    let mut likelihood = Likelihood::new(
        &one_bin(4.0, &[1.0, 1.0, 2.0], &responses),
        Settings::default(),
        backend,
    )
    .unwrap();
    let counts = |counts: Counts| [counts.negative, counts.non_finite, counts.low_mc];
    let points = [
        [1.0, 1.0, 1.0, 0.0],
        [1.0, 0.0, 1.0, 0.0],
        [1.0, 1.0, 1.0, 0.0],
        [0.0, 1.0, 1.0, 0.0],
    ];
    let batch = likelihood.evaluate_batch(points.as_flattened()).unwrap();
    assert_eq!(counts(batch[0].counts), [1, 1, 0]);
    assert_eq!(counts(batch[1].counts), [1, 0, 1]);
    assert_eq!(counts(batch[3].counts), [0, 0, 0]);
    assert_close(batch[0].statistic, 4.0 * 2_f64.ln() - 2.0, 1e-14);
    assert_eq!(likelihood.evaluate(&points[0]).unwrap(), batch[0]);
    assert_eq!(
        gradient(&mut likelihood, &points[0]),
        [0.0, -2.0, -2.0, 0.0]
    );
}

fn a_callback_weighs_events_and_has_a_gradient(backend: Backend) {
    let model = one_bin(0.0, &[2.0, 3.0], &[(1, 0, [0.0, 2.0])]);
    let callback = Box::new(|point: &[f64], _, _, weights: &mut [f64]| {
        weights[1] = point[3].sin().powi(2);
        if point[3] < 9.0 {
            Ok(())
        } else {
            Err("out of range".into())
        }
    });
    let mut likelihood =
        Likelihood::with_event_weights(&model, Settings::default(), backend, callback).unwrap();
    let points = [[1.0, 0.0, 1.0, 0.3], [1.0, 0.0, 1.0, 1.1]];
    let batch = likelihood.evaluate_batch(points.as_flattened()).unwrap();
    for (point, found) in points.iter().zip(batch) {
        assert_close(found.statistic, 2.0 + 6.0 * point[3].sin().powi(2), 1e-14);
        let slopes = gradient(&mut likelihood, point);
        assert_close(slopes[0], 6.0 * point[3].sin().powi(2), 1e-6);
        assert_close(slopes[3], 6.0 * (2.0 * point[3]).sin(), 1e-7);
    }
    let error = likelihood.evaluate(&[1.0, 0.0, 1.0, 10.0]).unwrap_err();
    assert!(error.to_string().contains("out of range"), "{error}");
}

fn every_statistic_has_the_bits_of_the_cpu_in_extreme_bins(backend: Backend) {
    let model = one_bin(0.0, &[1.0, 1.0], &[(1, 0, [0.0, 1.0])]);
    // A second weight that nearly cancels the first gives a large variance.
    let scales = [0.0, 1e-30, 4e-6, 1e-5, 0.3, 7.0, 1e5, 1e30, -1.0];
    let points: Vec<_> = scales
        .iter()
        .flat_map(|&norm| [1.0, -0.999].map(|a| [a, 0.0, norm, 0.0]))
        .collect();
    for settings in every_setting() {
        let mut pair = [backend, Backend::Cpu]
            .map(|on| Likelihood::new(&model, settings.clone(), on).unwrap());
        for data in [0.0, 2e-6, 1.0, 30.5, 1e9] {
            let [found, expected] = pair.each_mut().map(|likelihood| {
                likelihood.set_data(&[data]).unwrap();
                (
                    likelihood.evaluate_batch(points.as_flattened()).unwrap(),
                    gradient(likelihood, &points[9]),
                )
            });
            assert!(
                expected
                    .0
                    .iter()
                    .all(|found| (0.0..f64::INFINITY).contains(&found.statistic)),
                "{settings:?} {data} {expected:?}"
            );
            assert_eq!(found, expected, "{settings:?} {data}");
        }
    }
}
