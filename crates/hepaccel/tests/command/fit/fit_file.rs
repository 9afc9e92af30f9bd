use rand::{Rng, SeedableRng};

use super::*;

const FIT: &str = "\
events: events.csv
weight: w
splines: knots.csv
systematics: [model.yaml]
samples:
  - name: all
    bins: {energy: [0, 0.5, 1]}
    data: [12, 30]
";

fn parameter(name: &str, centre: f64, rest: &str) -> String {
    format!(
        "- Systematic: {{Names: {{FancyName: {name}}}, ParameterGroup: Xsec, ParameterValues: {{PreFitValue: {centre}}}, \
         Error: 0.5, ParameterBounds: [0, 4], StepScale: 1, {rest}}}\n"
    )
}

/// Three events, a linear dial on the first, and a norm on those of mode 1 in samples `a*`.
fn small() -> Shell {
    let shell = Shell::new(Backend::Cpu);
    shell.write(
        "events.csv",
        "energy,y,mode,w\n0.25,0,0,2\n0.75,0,1,3\n0.75,1,1,5\n",
    );
    shell.write("knots.csv", "event,dial,x,y\n0,slope,0,1\n0,slope,4,5\n");
    let dial = parameter(
        "Slope",
        0.0,
        "Type: Spline, SplineInformation: {SplineName: slope, InterpolationType: Linear}",
    );
    let norm = parameter("Norm", 1.0, "Type: Norm, Mode: [1], SampleNames: ['a*']");
    shell.write("model.yaml", format!("Systematics:\n{dial}{norm}"));
    shell.write("fit.yaml", FIT);
    shell
}

#[test]
fn the_plain_file_gives_the_numbers_worked_by_hand() {
    let shell = small();
    std::fs::create_dir(shell.path("away")).unwrap();
    let elsewhere = shell
        .command("fit evaluate ../fit.yaml --at Slope=1,norm=2 -o point.json")
        .current_dir(shell.path("away"))
        .output();
    assert!(elsewhere.unwrap().status.success());
    let point = json(&shell.read("away/point.json"));
    assert_eq!(
        (
            numbers(&point["samples"][0]["mc"]),
            numbers(&point["prior"])
        ),
        (vec![4.0, 16.0], vec![4.0])
    );
    assert_near(
        numbers(&point["statistic"])[0],
        20.0 - 42.0 + 12.0 * 3f64.ln() + 30.0 * (30f64 / 16.0).ln(),
        1e-6,
    );
}

#[test]
fn every_optional_key_acts() {
    let shell = small();
    shell.write("other.csv", "E,code\n0.25,-11\n0.75,99\n");
    shell.write("seen.csv", "E,count\n0.1,2\n0.2,3\n0.9,4\n7,1\n");
    shell.write("modes.yaml", "MaCh3Modes: [A, B]\nA: {GeneratorMaping: [0], SplineSuffix: a}\nB: {GeneratorMaping: [1, 11], SplineSuffix: b}\n");
    let samples = "
  - {name: grid, handler: A2, bins: {y: [0, 1, 2], energy: [0, 0.5, 1]}, data: asimov}
  - {name: cut, bins: {energy: [0, 1]}, cuts: {y: [0, 1]}, data: events.csv}
  - name: and
    bins: {energy: [0, 0.5, 1]}
    inputs: [{weight: [w, 10]}, {events: other.csv, columns: {energy: E, mode: code}, weight: 0.5}]
    data: {events: seen.csv, columns: {energy: E}, weight: count}
modes: modes.yaml
update_w2: true
asimov_at: {Norm: 3}
";
    shell.write("fit.yaml", FIT.to_owned() + samples);
    let (out, said) = shell.ok("fit evaluate fit.yaml --at Slope=1,Norm=2");
    let of = |sample: usize, key: &str| numbers(&json(&out)["samples"][sample][key]);
    assert_eq!(
        [of(1, "mc"), of(1, "w2"), of(1, "data")],
        [
            [4.0, 0.0, 6.0, 10.0],
            [16.0, 0.0, 36.0, 100.0],
            [2.0, 0.0, 9.0, 15.0]
        ]
    );
    assert_eq!([of(2, "mc"), of(2, "data")], [[7.0], [2.0]]);
    assert_eq!([of(3, "mc"), of(3, "data")], [[41.0, 160.5], [5.0, 4.0]]);
    assert!(said.contains("99"), "{said}");
}

#[test]
fn parameters_that_need_user_code_are_held_or_refused() {
    let shell = small();
    shell.write(
        "model.yaml",
        shell.read("model.yaml")
            + &parameter("Shift", 1.0, "Type: Functional")
            + &parameter("Angle", 1.0, "Type: Oscillation"),
    );
    let (out, said) = shell.ok("fit sample fit.yaml --chains 1 --warmup 0 --steps 1");
    assert!(
        said.contains("[\"Shift\"] are held") && said.contains("[\"Angle\"] are held"),
        "{said}"
    );
    assert!(
        out.starts_with("param_0,param_1,param_2,Angle,LogL,"),
        "{out}"
    );
    shell.refuses(
        "fit minimize fit.yaml --at Shift=2",
        "\"Shift\" is held at 1.0",
    );
    shell.write("fit.yaml", FIT.replace("weight: w", "weight: 2"));
    shell.refuses(
        "fit evaluate fit.yaml",
        "sample \"all\": the oscillation parameter \"Angle\"",
    );
}

#[test]
fn bad_input_is_refused_by_name() {
    let shell = small();
    for (good, bad, expected) in [
        ("weight:", "wieght:", "wieght"),
        ("bins:", "bin:", "line 7"),
        ("data: [12, 30]", "data: [12]", "sample \"all\""),
        ("data: [12, 30]", "data: [12, .nan]", "sample \"all\""),
        ("data: [12, 30]", "data: asimow", "asimow"),
        ("    data: [12, 30]\n", "", "data"),
        ("0.5, 1]", "1, 0.5]", "energy"),
        ("energy:", "enrgy:", "enrgy"),
        ("weight: w", "weight: [w, .inf]", "inf"),
        ("weight: w", "statistic: Gauss", "Gauss"),
        ("weight: w", "fixed: Slop", "Slop"),
        ("weight: w", "asimov_at: {Norm: 2}", "asimov"),
        ("weight: w", "binned_splines: b.root", "spline_axes"),
        ("events: events.csv\n", "", "no `events`"),
        ("[model.yaml]", "[model.yaml, model.yaml]", "declared twice"),
    ] {
        shell.write("fit.yaml", FIT.replace(good, bad));
        shell.refuses("fit evaluate fit.yaml -o out.json", expected);
    }
    shell.write("fit.yaml", FIT);
    for (line, expected) in [
        (
            "minimize fit.yaml --at Norm=5",
            "\"Norm\": 5.0 is outside its bounds",
        ),
        ("evaluate fit.yaml --at Nrom=1", "Nrom"),
        ("evaluate fit.yaml --at 1", "expected 2"),
        ("evaluate fit.yaml -o model.yaml", "model.yaml"),
        ("scan fit.yaml --parameter Norm=1:9", "outside its bounds"),
        ("scan fit.yaml --parameter Norm=2:1", "must rise"),
        ("scan fit.yaml --parameter Norm --against norm", "two axes"),
        ("scan fit.yaml --points 1", "--points"),
        ("minimize fit.yaml --tolerance 0", "tolerance"),
        ("sample fit.yaml --fix Norm,Slope", "no parameter is free"),
        ("sample fit.yaml --sampler gibbs", "gibbs"),
        ("sample fit.yaml --traces nowhere/t.png", "nowhere"),
    ] {
        shell.refuses(&format!("fit {line}"), expected);
    }
    for (row, expected) in [
        ("0,slop,0,1", "slop"),
        ("3,slope,0,1", "line 4"),
        ("1,slope,0,1\n1,slope,3,2", "event 1"),
    ] {
        shell.write(
            "knots.csv",
            format!("event,dial,x,y\n0,slope,0,1\n0,slope,4,5\n{row}\n"),
        );
        shell.refuses("fit evaluate fit.yaml", expected);
    }
}

#[test]
fn mutations_of_the_fit_file_never_panic() {
    let (shell, mut random) = (
        small(),
        rand_chacha::ChaCha8Rng::seed_from_u64(test_support::mutation_seed(1)),
    );
    let (input, mut options) = (
        hepaccel::fit::Input::new(shell.path("fit.yaml")),
        hepaccel::Options::default(),
    );
    options.backend = Backend::Cpu;
    let mut is_read = || {
        const LETTERS: &[u8] = b"[]{}:,-&*~ \n019e.#\xff";
        let mut bytes = FIT.as_bytes().to_vec();
        bytes[random.random_range(0..FIT.len())] = LETTERS[random.random_range(0..LETTERS.len())];
        shell.write("fit.yaml", bytes);
        input.read(&options).is_ok()
    };
    let n_rounds = test_support::mutation_rounds(300);
    assert!((0..n_rounds).filter(|_| is_read()).count() < n_rounds / 2);
}
