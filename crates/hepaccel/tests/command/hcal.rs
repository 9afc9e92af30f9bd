//! `hepaccel hcal`.

use test_support::{Backend, on_each_backend};

use crate::Shell;

on_each_backend!(
    three_real_samples_follow_a_production_log,
    lut_corrections_scale_the_trigger_tables,
    hcalnano_files_give_the_hits_of_a_plain_table,
);

/// The conditions of HB(1,1,1) and HB(1,2,1), whose energy in GeV is a sixteenth of the code.
fn with_two_channels(backend: Backend, more: &[(&str, &str)]) -> Shell {
    let shell = Shell::new(backend);
    let both = |values: &str| format!("#U fC\n1 1 1 HB {values}\n1 2 1 HB {values}\n");
    let required = [
        ("qie-data", both(&("0 ".repeat(16) + &"1 ".repeat(16)))),
        ("pedestals", both("0 0 0 0")),
        ("gains", both(&"0.0625 ".repeat(4))),
    ];
    let required = required.iter().map(|(kind, text)| (*kind, text.as_str()));
    write_conditions(
        &shell,
        &required.chain(more.iter().copied()).collect::<Vec<_>>(),
    );
    shell
}

fn write_conditions(shell: &Shell, files: &[(&str, &str)]) {
    let mut manifest = "era: run3\nconditions:\n".to_owned();
    for (kind, text) in files {
        shell.write(&format!("{kind}.txt"), text);
        manifest += &format!("- {{kind: {kind}, file: {kind}.txt}}\n");
    }
    shell.write("manifest.yaml", manifest);
}

/// Each digi has one code in all its samples, and the given capacitor in the first.
fn write_digis(shell: &Shell, digis: &[(u32, u8, u8)]) {
    let names = |stem| (0..8).map(|t| format!(",{stem}{t}")).collect::<String>();
    let mut text = format!("run,event,raw_id,soi{}{}\n", names("adc"), names("capid"));
    for (raw_id, code, cap) in digis {
        let caps: String = (0..8).map(|t| format!(",{}", (cap + t) % 4)).collect();
        text += &format!("1,1,{raw_id},0{}{caps}\n", format!(",{code}").repeat(8));
    }
    shell.write("digis.csv", text);
}

fn three_real_samples_follow_a_production_log(backend: Backend) {
    let Some(shell) = Shell::with_data(backend, "hcal") else {
        return;
    };
    let log = shell.table("data/expected/method0_trace_run382250.csv");
    // The samples have the capacitors 1, 2 and 3. A slope is the inverse of a bin's width.
    let by_cap = |name, repeats, convert: fn(f64) -> f64| {
        let values = [1.0].into_iter().chain(log.column(name));
        values
            .map(|value| format!(" {}", convert(value)).repeat(repeats))
            .collect::<String>()
    };
    let row = |values: String| format!("#U fC\n21 43 6 HE {values}");
    write_conditions(
        &shell,
        &[
            (
                "qie-data",
                &row("-0.5 ".repeat(16) + &by_cap("bin_width_fc", 4, f64::recip)),
            ),
            ("pedestals", &row("0 ".repeat(4))),
            (
                "effective-pedestals",
                &row(by_cap("effective_pedestal_fc", 1, |x| x)),
            ),
            ("gains", &row(by_cap("gain", 1, |x| x))),
            (
                "resp-corrs",
                &row(log.column::<String>("resp_corr").remove(0)),
            ),
        ],
    );
    let digi = |i: usize| {
        (
            log.column("raw_id")[i],
            log.column("adc")[i],
            log.column("capid")[i],
        )
    };
    write_digis(&shell, &[0, 1, 2].map(digi));
    shell.ok("hcal reco digis.csv --conditions manifest.yaml --samples-to-add 1 -o hits.csv");
    let found = shell.table("hits.csv").column::<f64>("energy");
    for (i, logged) in log.column::<f64>("energy_gev").into_iter().enumerate() {
        assert!((found[i] / logged - 1.0).abs() < 0.002, "{found:?}");
    }
}

#[test]
fn masked_and_missing_channels_keep_their_rows_and_are_told_of() {
    let quality = "1 1 1 HB (hex) 40\n1 2 1 HB (hex) 20\n";
    let shell = with_two_channels(Backend::Cpu, &[("channel-quality", quality)]);
    write_digis(
        &shell,
        &[0x4318_0401, 0x4318_0402, 0x4318_0403].map(|id| (id, 8, 0)),
    );
    let reco = |flags: &str| {
        let (_, said) = shell.ok(&format!(
            "hcal reco digis.csv --conditions manifest.yaml -o hits.csv {flags}"
        ));
        (shell.table("hits.csv").column::<String>("status"), said)
    };
    let (statuses, said) = reco("--plot map.svg");
    assert_eq!(statuses, ["ok", "masked", "missing-qie-data"]);
    assert_eq!(shell.table("hits.csv").column::<f32>("energy")[0], 1.0);
    assert!(
        said.contains("3 hits: 1 ok, 1 masked, 1 missing-qie-data"),
        "{said}"
    );
    assert_eq!(reco("--quality-mask 0x40").0[..2], ["masked", "ok"]);
}

fn lut_corrections_scale_the_trigger_tables(backend: Backend) {
    let shell = with_two_channels(backend, &[("lut-corrs", "1 1 1 HB 1.5\n1 2 1 HB 3\n")]);
    let (_, said) = shell
        .ok("hcal lut --conditions manifest.yaml --no-fine-grain-bits -o luts.csv --plot luts.svg");
    let luts = shell.table("luts.csv");
    let (tables, statuses) = (
        luts.column::<String>("lut"),
        luts.column::<String>("status"),
    );
    // Over cosh η = 1.0009, a whole number falls just short of itself.
    assert!(tables[0].starts_with("0 1 2 4 5 7 ") && tables[4].starts_with("0 2 5 8 11 14 "));
    assert_eq!(tables[0].split(' ').count(), 256);
    assert_eq!((&*statuses[1], &*tables[1]), ("missing-qie-data", ""));
    assert!(
        said.contains("no table for 15694 of the channels"),
        "{said}"
    );
    assert!(said.contains("differ from production"), "{said}");
    shell.refuses(
        "hcal lut --conditions manifest.yaml --non-linear",
        "nominal gain",
    );
    shell.refuses(
        "hcal lut --conditions manifest.yaml --containment -1",
        "containment is -1",
    );
}

fn hcalnano_files_give_the_hits_of_a_plain_table(backend: Backend) {
    let mut shell = Shell::simulating("hcal");
    shell.backend = backend;
    shell.write("table.csv", include_bytes!("fixtures/hcal/digis.csv"));
    for (name, packed) in [
        (
            "a.root",
            &include_bytes!("fixtures/hcal/digi-hb.root.gz")[..],
        ),
        ("b.root", include_bytes!("fixtures/hcal/hb-digis.root.gz")),
    ] {
        shell.write("packed.gz", packed);
        shell.write(name, test_support::read_bytes(shell.path("packed.gz")));
    }
    let reco = |input: &str| shell.ok(&format!("hcal reco {input} --conditions manifest.yaml"));
    let (expected, _) = reco("table.csv");
    assert_eq!(expected.matches(",ok\n").count(), 9);
    for input in ["a.root", "b.root:Events"] {
        let (hits, said) = reco(input);
        assert_eq!(hits, expected);
        assert!(said.contains("4 rows are not marked valid"), "{said}");
    }
    assert_eq!(reco("b.root --skip 2").0, reco("table.csv --skip 1").0);
    shell.refuses(
        "hcal reco a.root table.csv --conditions manifest.yaml -o out.csv",
        "cannot be mixed",
    );
}

#[test]
fn every_simulated_file_is_written_back_as_it_was() {
    let shell = Shell::simulating("hcal");
    for kind in [
        "channel-quality",
        "lut-metadata",
        "pedestals",
        "sipm-characteristics",
    ] {
        shell.ok(&format!(
            "hcal table {kind}.txt --kind {kind} --era run3 -o again.txt"
        ));
        assert!(
            shell.read("again.txt") == shell.read(&format!("{kind}.txt")),
            "{kind}"
        );
    }
}

#[test]
fn a_diff_lists_and_maps_what_changed_in_a_common_unit() {
    let shell = with_two_channels(Backend::Cpu, &[]);
    shell.write(
        "old.txt",
        "1 1 1 HB 3 3 3 3\n1 2 1 HB 16 3 3 3\n1 3 1 HB 1 1 1 1\n",
    );
    shell.write(
        "new.txt",
        "#U fC\n1 1 1 HB 3 3.3 3 3.003\n1 2 1 HB 16.5 3 3 3\n21 1 6 HE 1 1 1 1",
    );
    let diff = "hcal diff old.txt new.txt --kind pedestals --era run3";
    shell.refuses(diff, "old.txt: the values have no unit");
    shell.refuses(
        &format!("{diff} --unit adc"),
        "one table is in ADC and the other in fC",
    );
    shell.refuses(
        &format!("{diff} --unit fc --field mean"),
        "no field \"mean\"",
    );

    let flags = "--unit adc --qie-data qie-data.txt --tolerance 0.01 --field value1 --plot map.svg";
    let (out, said) = shell.ok(&format!("{diff} {flags}"));
    assert_eq!(
        out,
        "dense_index,subdet,ieta,iphi,depth,raw_id,change,field,old,new,difference,ratio\n\
         0,HB,1,1,1,1125647361,changed,value1,3.0,3.3,0.3,1.1\n\
         11741,HE,21,1,6,1164465153,added,value1,NaN,1.0,NaN,NaN\n"
    );
    assert!(
        said.contains("1 changed, 1 added, 0 removed, 1 the same"),
        "{said}"
    );
    assert!(
        said.contains("1 channels cannot be converted to fC and are left out, such as HB(1,3,1)")
    );
    let map = shell.read("map.svg");
    assert!(map.contains("depth 1") && map.contains("depth 6") && !map.contains("depth 2"));

    // Code 16 is centred on 16.5.
    shell.ok("hcal table old.txt --kind pedestals --era run3 --unit adc --qie-data qie-data.txt -o fc.txt");
    assert!(
        shell.read("fc.txt").starts_with("#U fC") && shell.read("fc.txt").contains("HB 16.5 3.0")
    );
    shell.refuses(
        "hcal table new.txt --kind pedestals --era run3 --unit adc",
        "the file's unit is fC",
    );
}
