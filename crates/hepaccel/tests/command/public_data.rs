//! Real files in, and what the originals made of them out.

use std::fmt::{Debug, Write};
use std::str::FromStr;

use test_support::{Backend, Table, on_each_backend};

use crate::Shell;

on_each_backend!(
    hcal_table,
    strip_digis,
    strip_edge_clusters,
    ttbar_clusters,
    silicon_clusters,
    trackml_seeds,
    mach3_weights
);

#[track_caller]
fn check_same<T: FromStr<Err: Debug> + PartialEq>(ours: &Table, theirs: &Table, names: &[&str]) {
    for name in names {
        assert!(
            ours.column::<T>(name) == theirs.column::<T>(name),
            "{name} differs"
        );
    }
}

fn hcal_table(backend: Backend) {
    let Some(shell) = Shell::with_data(backend, "hcal") else {
        return;
    };
    shell.ok(
        "hcal table data/run1/miscalib_factors_10pb.txt.gz --kind lut-corrs --era run1 -o out.csv",
    );
    assert!(
        shell
            .read("out.csv")
            .starts_with("dense_index,subdet,ieta,iphi,depth,raw_id,value\n")
    );
    let ours = shell.table("out.csv");
    check_same::<f32>(
        &ours,
        &shell.table("data/expected/miscalib_factors_10pb_flat.csv.gz"),
        &["value"],
    );
    let place = ["dense_index", "subdet", "ieta", "iphi", "depth"];
    check_same::<String>(
        &ours,
        &shell.table("data/expected/channels_run1.csv.gz"),
        &place,
    );

    shell.ok("hcal table data/run3/pedestals_adc_2023.txt.gz --kind pedestals --era run3 --unit adc -o out.csv");
    let expected = shell.table("data/expected/channels_run3.csv.gz");
    check_same::<u32>(
        &shell.table("out.csv"),
        &expected,
        &["dense_index", "raw_id"],
    );
}

fn strip_digis(backend: Backend) {
    let Some(shell) = Shell::with_data(backend, "sistrip") else {
        return;
    };
    let (_, said) = shell.ok("strips unpack data/recorded.raw -o out.csv.gz");
    assert!(
        said.contains("150956 rows") && said.contains("warning: "),
        "{said}"
    );
    let columns = ["fed_id", "fed_ch", "strip", "adc"];
    check_same::<u32>(
        &shell.table("out.csv.gz"),
        &shell.table("data/recorded_digis.csv.gz"),
        &columns,
    );
    shell.ok("strips unpack data/formats.raw -o out.csv");
    check_same::<u32>(
        &shell.table("out.csv"),
        &shell.table("data/formats_digis.csv.gz"),
        &["event", "strip", "adc"],
    );
}

fn check_strip_clusters(shell: &Shell, expected: &str) {
    let (ours, theirs) = (shell.table("out.csv"), shell.table(expected));
    check_same::<String>(
        &ours,
        &theirs,
        &["det_id", "first_strip", "size", "charge", "adcs"],
    );
    let bits = |table: &Table| {
        table
            .column("barycenter")
            .into_iter()
            .map(f32::to_bits)
            .collect::<Vec<_>>()
    };
    assert!(
        bits(&ours) == bits(&theirs),
        "barycenter differs from {expected}"
    );
}

fn strip_edge_clusters(backend: Backend) {
    let Some(shell) = Shell::with_data(backend, "sistrip") else {
        return;
    };
    for (name, flags) in [
        ("default", ""),
        ("trigger", "--max-size 16 --min-charge 1620"),
        ("holes", "--max-holes 1 --max-bad 3 --max-adjacent-bad 2"),
        (
            "nobridge",
            "--channel-threshold 2.5 --seed-threshold 4 --cluster-threshold 6.5 --max-bad 0 --max-adjacent-bad 1 --max-size 8 --min-charge 1945",
        ),
        ("shots", "--remove-shots"),
    ] {
        let (_, said) = shell.ok(&format!("strips cluster data/edge_digis.csv.gz --conditions data/edge_conditions.csv.gz -o out.csv {flags}"));
        assert!(said.contains("the conditions lack their modules"), "{said}");
        check_strip_clusters(&shell, &format!("data/edge_clusters_{name}.csv.gz"));
    }
}

/// The data's formula conditions, for the first modules. The crate's own test has them all.
fn ttbar_clusters(backend: Backend) {
    let Some(shell) = Shell::with_data(backend, "sistrip") else {
        return;
    };
    let mix = |x: u32| {
        let x = (x ^ x >> 16).wrapping_mul(0x7feb_352d);
        let x = (x ^ x >> 15).wrapping_mul(0x846c_a68b);
        x ^ x >> 16
    };
    let mut modules = shell
        .table("data/ttbar_cabling.csv.gz")
        .column::<u32>("det_id");
    modules.dedup();
    // These are all in the inner barrel's first layer: 768 strips on a thin sensor.
    modules.truncate(200);
    let mut conditions = "det_id,strip,noise,gain,bad\n".to_owned();
    for (module, strip) in modules
        .iter()
        .flat_map(|&module| (0..768).map(move |strip| (module, strip)))
    {
        let hash = mix(mix(module).wrapping_add(strip));
        let gain = f64::from(224 + mix(mix(module).wrapping_add(1024 + strip / 128)) % 64) / 256.0;
        let (noise, is_bad) = (
            f64::from(32 + (hash & 15)) / 10.0,
            (hash >> 8).is_multiple_of(200),
        );
        writeln!(conditions, "{module},{strip},{noise},{gain},{is_bad}").unwrap();
    }
    shell.write("conditions.csv", conditions);
    let all = shell.read("data/ttbar_clusters.csv.gz");
    let is_kept = |line: &&str| {
        line[..line.find(',').unwrap()]
            .parse()
            .map_or(true, |id: u32| modules.contains(&id))
    };
    shell.write(
        "expected.csv",
        all.lines().filter(is_kept).collect::<Vec<_>>().join("\n"),
    );
    assert!(shell.table("expected.csv").n_rows() > 1000);

    let (_, said) = shell.ok("strips cluster data/ttbar_pu70.raw --conditions conditions.csv --cabling data/ttbar_cabling.csv.gz -o out.csv");
    assert!(
        said.contains("warning: "),
        "the other modules must be reported: {said}"
    );
    check_strip_clusters(&shell, "expected.csv");
}

fn silicon_clusters(backend: Backend) {
    let Some(shell) = Shell::with_data(backend, "hgcal") else {
        return;
    };
    shell.ok("hgcal cluster data/synthetic/si_small.hits.csv.gz -o out.csv --labels labels.csv");
    let expected = shell.table("data/synthetic/si_small.clusters.csv.gz");
    check_same::<u32>(
        &shell.table("out.csv"),
        &expected,
        &["cluster", "layer", "seed_detid", "cells"],
    );
    check_same::<f32>(&shell.table("out.csv"), &expected, &["energy", "z"]);
    let expected = shell.table("data/synthetic/si_small.labels.csv.gz");
    check_same::<f32>(
        &shell.table("labels.csv"),
        &expected,
        &["rho", "cluster", "is_seed"],
    );
}

fn trackml_seeds(backend: Backend) {
    let Some(shell) = Shell::with_data(backend, "itk") else {
        return;
    };
    let file = |name: &str| format!("data/event000021000-{name}.csv.gz");
    let [hits, cells, truth, particles] = ["hits", "cells", "pixel-truth", "particles"].map(file);
    let score = |seeds: &str| {
        shell.ok(&format!(
            "itk score {seeds} --hits {hits} --truth {truth} --particles {particles} -o score.csv"
        ));
        [
            "efficiency",
            "long_efficiency",
            "fake_rate",
            "duplicate_rate",
        ]
        .map(|name| shell.table("score.csv").column::<f64>(name)[0])
    };
    assert_eq!(
        score(&file("acts-gbts-seeds")).map(|rate| (rate * 1000.0).round()),
        [915.0, 999.0, 15.0, 194.0]
    );
    shell.ok(&format!(
        "itk seed {hits} --algorithm triplets --cells {cells} --pt-min 0.72 -o seeds.csv"
    ));
    let [_, long_efficiency, fake_rate, _] = score("seeds.csv");
    assert!(
        long_efficiency >= 0.98 && fake_rate <= 0.03,
        "{long_efficiency}, {fake_rate}"
    );
}

fn mach3_weights(backend: Backend) {
    let Some(shell) = Shell::with_data(backend, "splines") else {
        return;
    };
    shell.ok("splines pack data/tutorial/SplineFile.root:sample_sum -o tutorial.splines");
    let expected = shell.table("data/reference/tutorial_weights.csv");
    for (input, point, at) in [
        ("data/tutorial/SplineFile.root", "p0", "1.21,1,1,1"),
        (
            "data/reference/monolith_tutorial_root632.root",
            "p1",
            "0.9,1.7,0.3,0.6",
        ),
        (
            "data/reference/monolith_tutorial_root640.root",
            "p2",
            "1.7,0.2,0.95,0.05",
        ),
        (
            "data/reference/tutorial_knots.csv --events 10000",
            "p3",
            "0.4,3.1,-0.5,1.8",
        ),
        (
            "tutorial.splines",
            "p1",
            "Spline_3=0.6,Spline_0=0.9,Spline_1=1.7,Spline_2=0.3",
        ),
    ] {
        shell.ok(&format!("splines reweight {input} --at {at} -o out.csv"));
        let (ours, theirs) = (
            shell.table("out.csv").column::<f64>("weight"),
            expected.column::<f64>(point),
        );
        assert_eq!(ours.len(), theirs.len());
        assert!(
            ours.iter()
                .zip(theirs)
                .all(|(ours, theirs)| (ours - theirs).abs() <= 2e-6 * theirs.abs().max(1.0)),
            "{input}"
        );
    }
}
