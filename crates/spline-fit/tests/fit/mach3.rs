//! Against MaCh3's own results for its tutorial, and DUNE's files.

use std::fs;

use root_io::File;
use spline_fit::format::{read_binned_splines, read_modes, read_systematics};
use spline_fit::{
    Axis, Backend, BinnedSplines, Column, Cut, Events, Input, Kind, Likelihood, Model, Modes,
    Parameters, Sample, Settings, Statistic,
};
use test_support::{Table, data_file, on_each_backend, read_bytes};

use crate::assert_close;

on_each_backend!(
    binned_responses_are_mach3s,
    the_tutorials_events_take_its_model_unconverted
);

fn public_parameters(files: &[&str]) -> Option<Parameters> {
    let mut list = Vec::new();
    for file in files {
        let path = data_file(format!("splines/{file}"))?;
        list.extend(read_systematics(fs::File::open(path).unwrap()).unwrap());
    }
    Some(Parameters::new(list).unwrap())
}

fn tutorial() -> Option<(Parameters, Modes, BinnedSplines)> {
    let parameters = public_parameters(&["tutorial/SystematicModel.yaml"])?;
    let modes =
        read_modes(&read_bytes(data_file("splines/tutorial/MaCh3Modes.yaml")?)[..]).unwrap();
    let file = File::open(data_file(
        "splines/tutorial/BinnedSplinesTutorialInputs2D.root",
    )?)
    .unwrap();
    Some((parameters, modes, read_binned_splines(&file).unwrap()))
}

#[test]
fn the_tutorials_prior_penalty_is_mach3s() {
    let Some(parameters) = public_parameters(&["tutorial/SystematicModel.yaml"]) else {
        return;
    };
    let point = [1.05, 0.9, 1.1, 1.05, 1.05, 1.05, 1.05, 1.05, 0.0, 0.2];
    assert_close(parameters.penalty(&point).unwrap(), 266.95554, 2e-8);
    assert_eq!(
        parameters.variables("tutorial_beam"),
        ["TrueQ2", "mode", "target"]
    );
    assert!(parameters.warnings().is_empty() && parameters.variables("Tutorial").is_empty());
}

#[test]
fn dunes_files_load_and_two_are_repaired() {
    for (file, n_parameters, is_repaired) in [
        ("dune/Xsec_ND+FD.yaml", 55, false),
        ("dune/Flux_FD.yaml", 104, false),
        ("dune/Flux_ND+FD.yaml", 208, true),
        ("dune/DetSysts_FD.yaml", 30, true),
    ] {
        let Some(parameters) = public_parameters(&[file]) else {
            return;
        };
        let warns = |phrase| {
            parameters
                .warnings()
                .iter()
                .any(|warning| warning.contains(phrase))
        };
        assert_eq!(parameters.len(), n_parameters);
        assert_eq!(
            warns("1.0e-9 is added to the diagonal"),
            is_repaired,
            "{file}"
        );
        assert_eq!(
            warns("allow negative values"),
            file.contains("Flux_FD"),
            "{file}"
        );
        // A column of the covariance over its width lies exactly one width from the centre.
        let covariance = parameters.covariance();
        let moved = (parameters.iter().zip(&covariance))
            .map(|(parameter, element)| parameter.centre + element / covariance[0].sqrt());
        assert_close(
            parameters.penalty(&moved.collect::<Vec<_>>()).unwrap(),
            0.5,
            1e-6,
        );
    }
}

#[test]
fn the_statistics_are_mach3s_wherever_it_is_accurate() {
    let Some(path) = data_file("splines/reference/test_statistics.csv") else {
        return;
    };
    let table = Table::read(path);
    let [data, mc, w2, accurate] =
        ["data", "mc", "w2", "accurate"].map(|name| table.column::<f64>(name));
    for statistic in Statistic::ALL {
        let expected = table.column::<f64>(&statistic.to_string());
        let rows: Vec<_> = (0..table.n_rows())
            .filter(|&row| accurate[row] == 1.0)
            .collect();
        assert_eq!(rows.len(), 332);
        for row in rows {
            assert_close(
                statistic.value(data[row], mc[row], w2[row]),
                expected[row],
                2e-7,
            );
        }
    }
}

#[test]
fn the_statistics_do_not_cancel_when_the_simulation_is_vast() {
    for statistic in [
        Statistic::BarlowBeeston,
        Statistic::DembinskiAbdelmotteleb,
        Statistic::IceCube,
    ] {
        assert_close(statistic.value(0.0, 1e5, 1e-7), 1e5, 2e-12);
    }
    for statistic in [Statistic::BarlowBeeston, Statistic::DembinskiAbdelmotteleb] {
        assert_close(
            statistic.value(1e12, 1e12 + 1e6, 1e-9),
            0.5 - 1e-6 / 3.0,
            1e-9,
        );
    }
    // With no variance left, IceCube's is minus the logarithm of the Poisson probability.
    let probability = 1e10 * (-10_f64).exp() / 3_628_800.0;
    assert_close(
        Statistic::IceCube.value(10.0, 10.0, 1e-13),
        -probability.ln(),
        1e-12,
    );
}

/// Each of the 250 splines gets one event, in a bin of its own.
fn binned_responses_are_mach3s(backend: Backend) {
    let Some(((parameters, modes, splines), path)) =
        tutorial().zip(data_file("splines/reference/binned_responses.csv"))
    else {
        return;
    };
    let table = Table::read(path);
    let mut columns = [const { Vec::new() }; 4];
    for (row, name) in table.column::<String>("name").iter().enumerate() {
        let words: Vec<_> = name.split('.').collect();
        let mode = modes
            .modes
            .iter()
            .find(|mode| mode.spline_suffix == words[2])
            .unwrap();
        let low_edge =
            |axis: usize| splines.axes()[axis][words[4 + axis].parse::<usize>().unwrap()];
        for (column, value) in
            columns
                .iter_mut()
                .zip([row as f64, mode.codes[0] as f64, low_edge(0), low_edge(1)])
        {
            column.push(value);
        }
    }
    let mut events = Events::new(table.n_rows());
    for (name, values) in ["row", "mode", "x", "y"].into_iter().zip(&columns) {
        events = events.with(name, values);
    }
    events
        .columns
        .extend(["target", "TrueQ2"].map(|name| (name.into(), Column::Constant(0.0))));
    let mut input = Input::new(events);
    (input.modes, input.binned_splines) = (Some(&modes), Some(&splines));
    input.spline_axes = vec!["x".into(), "y".into()];
    let axis = Axis::new("row", (0..=250).map(f64::from).collect());
    let model = Model::new(
        &parameters,
        &[Sample::new("ND2137", vec![axis], vec![input])],
    )
    .unwrap();
    let mut likelihood = Likelihood::new(&model, Settings::default(), backend).unwrap();
    for value in [0.3, 1.0, 1.6, 2.5] {
        let mut point = parameters.centres();
        point[3..8].fill(value);
        let found = likelihood.histograms(&point).unwrap().remove(0).mc;
        let expected = table.column::<f64>(&format!("w_at_{value}"));
        assert_eq!(found.len(), expected.len());
        for (found, expected) in found.into_iter().zip(expected) {
            assert_close(found, expected, 1e-12);
        }
    }
}

fn the_tutorials_events_take_its_model_unconverted(backend: Backend) {
    let Some(((parameters, modes, splines), path)) = tutorial().zip(data_file(
        "splines/tutorial/NuWro_numu_x_numu_FlatTree_Beam.root",
    )) else {
        return;
    };
    let tree = File::open(path).unwrap().tree("FlatTree_VARS").unwrap();
    let [energy, q2, mode] = ["Enu_true", "Q2", "Mode"]
        .map(|name| tree.branch(name).unwrap().values::<f64>(..).unwrap().values);
    let mut input = Input::new(
        Events::new(energy.len())
            .with("E", &energy)
            .with("TrueQ2", &q2)
            .with("mode", &mode),
    );
    input
        .events
        .columns
        .insert("target".into(), Column::Constant(12.0));
    (input.modes, input.binned_splines) = (Some(&modes), Some(&splines));
    input.spline_axes = vec!["E".into(), "E".into()];
    let mut sample = Sample::new("Tutorial_Beam", Vec::new(), vec![input]);
    sample.cuts = vec![Cut::new("E", [0.0, 4.0])];
    let model = Model::new(&parameters, &[sample]).unwrap();
    assert!(matches!(parameters[8].kind, Kind::Functional));
    // The file has no deep inelastic events.
    assert!(
        model
            .warnings()
            .last()
            .unwrap()
            .ends_with("touch no event: [\"BinnedSplineParam5\"]")
    );

    // The first norm scales the 2p2h events of one range of Q², which only the third spline moves.
    let mut likelihood = Likelihood::new(&model, Settings::default(), backend).unwrap();
    let mut total = |norm| {
        let point = parameters.point(&[("Norm_Param_0", norm)]).unwrap();
        likelihood.histograms(&point).unwrap()[0].mc[0]
    };
    let table = Table::read(data_file("splines/reference/binned_responses.csv").unwrap());
    let (names, responses) = (
        table.column::<String>("name"),
        table.column::<f64>("w_at_1"),
    );
    let response = |event: usize| {
        let [x, y] = [0, 1]
            .map(|axis| splines.axes()[axis].partition_point(|&edge| edge <= energy[event]) - 1);
        let name = format!("dev.mysyst3.2p2h.sp.{x}.{y}.0");
        names
            .iter()
            .position(|known| *known == name)
            .map_or(1.0, |row| responses[row])
    };
    let is_scaled = |&event: &usize| {
        mode[event] == 2.0 && energy[event] < 4.0 && 0.25 < q2[event] && q2[event] <= 0.5
    };
    let expected: f64 = (0..energy.len()).filter(is_scaled).map(response).sum();
    assert!(expected > 100.0);
    assert_close(total(2.0) - total(1.0), expected, 1e-10);
}
