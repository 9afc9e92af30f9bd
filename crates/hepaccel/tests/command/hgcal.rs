//! `hepaccel hgcal cluster` on the files of CMS, standalone CLUE and CLUEstering.

use std::fmt::Debug;
use std::str::FromStr;

use test_support::{Backend, Table, on_each_backend};

use crate::Shell;

on_each_backend!(
    scintillator,
    times_and_both_kinds_in_one_table,
    standalone_clue,
    cluestering
);

#[track_caller]
fn assert_same<T: FromStr<Err: Debug> + PartialEq>(ours: &Table, theirs: &Table, names: &[&str]) {
    for name in names {
        assert!(
            ours.column::<T>(name) == theirs.column::<T>(name),
            "{name} differs"
        );
    }
}

#[track_caller]
fn assert_close(ours: &Table, theirs: &Table, names: &[&str], tolerance: f32) {
    assert_eq!(ours.n_rows(), theirs.n_rows());
    for name in names {
        for (a, b) in ours
            .column::<f32>(name)
            .iter()
            .zip(theirs.column::<f32>(name))
        {
            assert!((a - b).abs() <= tolerance, "{name} is {a}, not {b}");
        }
    }
}

fn scintillator(backend: Backend) {
    let Some(shell) = Shell::with_data(backend, "hgcal") else {
        return;
    };
    let cluster = |flags: &str| {
        shell.ok(&format!(
            "hgcal cluster data/synthetic/sci_small.hits.csv.gz {flags}"
        ))
    };
    for (flags, mode) in [("", "2x2"), ("--scintillator flat", "flat")] {
        cluster(&format!("{flags} -o out.csv --labels labels.csv"));
        let expected =
            |part| shell.table(&format!("data/synthetic/sci_small.{mode}.{part}.csv.gz"));
        let found = shell.table("out.csv");
        assert_same::<f32>(
            &shell.table("labels.csv"),
            &expected("labels"),
            &["rho", "cluster", "is_seed"],
        );
        assert_same::<u32>(
            &found,
            &expected("clusters"),
            &["layer", "seed_detid", "cells"],
        );
        assert_same::<f32>(&found, &expected("clusters"), &["energy", "z"]);
        assert_close(&found, &expected("clusters"), &["x", "y"], 5e-4);
    }
    let (default, wider) = (cluster("").0, cluster("--scintillator-dc 0.05").0);
    assert!(default != wider && cluster("--dc 0.05").0 == wider);
    assert!(cluster("--dc 0.05 --scintillator-ds 0.0315").0 == default);
}

/// The tiles' layers come after those of the silicon hits, and each kind leaves the other's cells empty.
fn times_and_both_kinds_in_one_table(backend: Backend) {
    let Some(shell) = Shell::with_data(backend, "hgcal") else {
        return;
    };
    let mut mixed =
        "detid,layer,eta,phi,ieta,iphi,x,y,z,energy,sigma_noise,time,time_error\n".to_owned();
    for line in shell
        .read("data/synthetic/sci_small.hits.csv.gz")
        .lines()
        .skip(1)
    {
        mixed += &(line.replacen(',', ",10", 1) + ",,\n");
    }
    for line in shell
        .read("data/synthetic/si_small.hits.csv.gz")
        .lines()
        .skip(1)
    {
        let cells: Vec<_> = line.splitn(3, ',').collect();
        mixed += &format!("{},{},,,,,{}\n", cells[0], cells[1], cells[2]);
    }
    shell.write("mixed.csv", mixed);
    let (both, said) = shell.ok("hgcal cluster mixed.csv");
    assert!(
        said.contains("3639 of the hits are scintillator")
            && said.contains("6 clusters have a time"),
        "{said}"
    );

    shell.ok("hgcal cluster data/synthetic/si_small.hits.csv.gz -o silicon.csv");
    let expected = shell.table("data/synthetic/si_small.clusters.csv.gz");
    assert_close(
        &shell.table("silicon.csv"),
        &expected,
        &["time", "time_error"],
        1e-5,
    );
    let tiles = both.strip_prefix(&shell.read("silicon.csv")).unwrap();
    assert_eq!(
        tiles
            .lines()
            .filter(|line| line.ends_with(",-99.0,-1.0"))
            .count(),
        409
    );
}

fn standalone_clue(backend: Backend) {
    let Some(shell) = Shell::with_data(backend, "hgcal") else {
        return;
    };
    let flags = "--dc 3 --rhoc 4 --inclusive --labels labels.csv";
    let input = "data/clue/input/toyDetector_1000.csv.gz";
    shell.ok(&format!("hgcal cluster {input} {flags}"));
    let expected = shell.table("data/clue/rerun/toyDetector_1000.hits.csv.gz");
    let labels = expected.column::<i32>("clusterId");
    assert_same::<f32>(&shell.table("labels.csv"), &expected, &["rho"]);
    assert_eq!(shell.table("labels.csv").column::<i32>("cluster"), labels);

    let text = shell.read(input);
    let words = text
        .split([',', '\n'])
        .filter_map(|cell| cell.trim().parse().ok());
    let count = (labels.len() as u32).to_le_bytes().into_iter();
    let event: Vec<u8> = count.chain(words.flat_map(f32::to_le_bytes)).collect();
    shell.write("raw2D.bin", event.repeat(2));
    shell.ok(&format!(
        "hgcal cluster raw2D.bin raw2D.bin --skip 1 {flags}"
    ));
    let found = shell.table("labels.csv");
    assert_eq!(found.column::<i32>("cluster"), labels.repeat(3));
    assert_eq!(found.column::<u8>("event").last(), Some(&3));
    shell.write("cut.bin", &event[..100]);
    shell.refuses(
        "hgcal cluster cut.bin -o out.csv",
        "cut.bin, event 0: the file ends after 6 of its 1000 hits",
    );
}

fn cluestering(backend: Backend) {
    let Some(shell) = Shell::with_data(backend, "hgcal") else {
        return;
    };
    let toy = "--dc 4 --do 4 --kappa 2.5 --neighbour-factor 1 --kernel";
    for (input, mode, flags) in [
        ("moons", "", "--dc 78 --min-density 80 --do 90 --ds 100"),
        (
            "opposite_angles",
            "",
            "--dc 0.2 --do 0.2 --kappa 5 --y-period 6.2831853",
        ),
        (
            "toyDetector_1000",
            ".gauss",
            &format!("{toy} gaussian --kernel-sigma 2"),
        ),
        (
            "toyDetector_1000",
            ".exp",
            &format!("{toy} exponential --kernel-rate 0.5"),
        ),
    ] {
        shell.ok(&format!("hgcal cluster data/cluestering/input/{input}.csv.gz {flags} --inclusive --labels labels.csv"));
        let expected = shell.table(&format!("data/cluestering/rerun/{input}{mode}.csv.gz"));
        assert_close(&shell.table("labels.csv"), &expected, &["rho"], 1e-5);
        assert_same::<u8>(&shell.table("labels.csv"), &expected, &["is_seed"]);
    }
    shell.refuses(
        "hgcal cluster data/cluestering/input/blob.csv.gz",
        "a third coordinate",
    );
}

#[test]
fn members_and_angles() {
    let shell = Shell::new(Backend::Cpu);
    shell.write(
        "hits.csv",
        "detid,x,y,z,layer,energy\n30,0,3,-4,0,10\n10,9,9,-4,0,1\n20,0,4,-4,0,0.1\n",
    );
    shell.ok("hgcal cluster hits.csv --report-members --report-angles -o out.csv");
    let found = shell.table("out.csv");
    assert_eq!(found.column::<String>("members"), ["20 30"]);
    assert!((found.column::<f32>("eta")[0] + 3f32.ln()).abs() < 1e-6);
    assert_eq!(found.column::<f32>("phi"), [std::f32::consts::FRAC_PI_2]);
}

#[test]
fn the_noise_model_gives_the_simulated_noise() {
    let shell = Shell::simulating("hgcal");
    shell.write(
        "bare.csv",
        shell.read("mixed.csv").replacen("sigma_noise", "unused", 1),
    );
    let expected = shell.ok("hgcal cluster mixed.csv").0;
    assert!(shell.ok("hgcal cluster bare.csv --noise-model cmssw").0 == expected);
    assert!(
        shell
            .ok("hgcal cluster bare.csv")
            .1
            .contains("no hit is dense enough")
    );

    // 2 fC of noise against 4 a particle, on a layer of 1 GeV a particle: 0.5 GeV.
    let model = "fc_per_electron: 1\nnoises: [2, 2]\nfc_per_mip: [4, 4]\nthickness_correction: [1, 1]\ndedx_weights: [1000]\n";
    shell.write("noise.yaml", model);
    shell.write(
        "hits.csv",
        "x,y,layer,energy,sensor\n0,0,1,4.5,0\n9,0,1,4.4,0\n1,0,1,1.4,0\n",
    );
    let said = shell
        .ok("hgcal cluster hits.csv --noise-model noise.yaml --ecut 3 --labels labels.csv")
        .1;
    assert_eq!(
        shell.table("labels.csv").column::<i32>("cluster"),
        [0, -1, -1]
    );
    assert!(said.contains("1 hits are below the energy cut"), "{said}");
    shell.write("noise.yaml", "noise: [2, 2]\n");
    shell.refuses(
        "hgcal cluster hits.csv --noise-model noise.yaml",
        "unknown field `noise`",
    );
}

#[test]
fn what_would_be_misread_is_refused_or_told_of() {
    let shell = Shell::new(Backend::Cpu);
    let tiles = "event,x,y,layer,energy,eta,phi,ieta,iphi\n1,0,0,0,10,2,0,1,1\n";
    for (text, flags, expected) in [
        ("x,y,plane,energy\n0,0,0,10\n", "", "no column layer"),
        ("x0,x1,x2,weight\n0,0,0,10\n", "", "a third coordinate"),
        (
            "x,y,layer,energy,time,time_error\n0,0,0,10,,0.1\n",
            "",
            "line 2: time of hit 0 is NaN",
        ),
        (
            &format!("{tiles}1,0,0,0,10,2,0,1,0\n"),
            "",
            "line 3: hit 1 has ieta 1 and iphi 0",
        ),
        (
            &format!("{tiles}2,0,0,0,10,,,,\n"),
            "--dc 2",
            "give --scintillator-dc too",
        ),
        (
            &format!("{tiles}1,0,0,0,10,,,,\n"),
            "--noise-model cmssw",
            "line 3: hit 1 is silicon",
        ),
        (tiles, "--kernel gaussian", "--kernel-sigma"),
        (tiles, "--kernel-rate 2", "needs --kernel exponential"),
        (tiles, "--plot out.png --plot-layer 5", "no hit on layer 5"),
    ] {
        shell.write("hits.csv", text);
        shell.refuses(
            &format!("hgcal cluster hits.csv -o out.csv {flags}"),
            expected,
        );
    }
    shell.write("hits.csv", "");
    assert_eq!(shell.ok("hgcal cluster hits.csv").0.lines().count(), 1);
    shell.write(
        "hits.csv",
        "x,y,layer,energy,time,ieta,iphi\n0,0,0,10,1,1,1\n",
    );
    let said = shell.ok("hgcal cluster hits.csv").1;
    assert!(
        said.contains("time but no time_error") && said.contains("ieta but no eta"),
        "{said}"
    );
}

#[test]
fn the_display_shows_the_layer_asked_for() {
    let shell = Shell::simulating("hgcal");
    shell.ok("hgcal cluster mixed.csv -o out.csv --plot event.svg --plot-layer 36");
    let picture = shell.read("event.svg");
    assert!(picture.contains("Layer 36:") && picture.contains("Energy by layer"));
}
