use test_support::on_each_backend;

use super::*;

on_each_backend!(
    large_fits_agree_with_iminuit,
    large_tutorial_is_fitted_as_the_guide_says
);

fn of_parameters(fit: &Value, key: &str) -> Vec<f64> {
    fit["parameters"]
        .as_array()
        .unwrap()
        .iter()
        .map(|parameter| parameter[key].as_f64().unwrap())
        .collect()
}

fn large_fits_agree_with_iminuit(backend: Backend) {
    let shell = simulated(backend, 3000);
    let (fit, norms) = (shell.read("fit.yaml"), shell.read("norms.yaml"));
    for theirs in json(include_str!("iminuit.json"))["fits"]
        .as_array()
        .unwrap()
    {
        shell.write(
            "fit.yaml",
            fit.replace("Poisson", theirs["statistic"].as_str().unwrap()) + "update_w2: true",
        );
        shell.write(
            "norms.yaml",
            norms.replace("[0, 3]", &format!("[0, {}]", theirs["highest_norm"])),
        );
        let ours = json(&shell.ok("fit minimize fit.yaml").0);
        assert_eq!(
            (&ours["valid"], &ours["parameters"][9]["at_limit"]),
            (&Value::Bool(true), &theirs["at_limit"])
        );
        assert_near(
            numbers(&ours["total"])[0],
            numbers(&theirs["total"])[0],
            1e-4,
        );
        let (values, errors) = (of_parameters(&ours, "value"), of_parameters(&ours, "error"));
        let (covariance, expected) = (numbers(&ours["covariance"]), numbers(&theirs["covariance"]));
        // On a bound, Minuit's error is an artefact of its change of variable.
        let n_inside = if theirs["at_limit"] == true { 9 } else { 10 };
        for (row, value) in numbers(&theirs["values"]).into_iter().enumerate() {
            assert_near(values[row], value, 0.002 * errors[row]);
            for column in (0..n_inside).filter(|_| row < n_inside) {
                assert_near(
                    covariance[10 * row + column],
                    expected[10 * row + column],
                    0.005 * errors[row] * errors[column],
                );
            }
        }
    }
}

fn large_tutorial_is_fitted_as_the_guide_says(backend: Backend) {
    let Some(shell) = Shell::with_data(backend, "splines/tutorial") else {
        return;
    };
    std::fs::rename(shell.path("data"), shell.path("tutorial")).unwrap();
    let guide = include_str!("../../../../../docs/fit.md");
    let blocks: Vec<_> = guide
        .split_once("## MaCh3's tutorial")
        .unwrap()
        .1
        .split("```")
        .collect();
    shell.write("tutorial.yaml", blocks[1].strip_prefix("yaml").unwrap());
    let run = |line: &str| shell.ok(line.strip_prefix("hepaccel ").unwrap()).1;
    let said: Vec<_> = blocks[3].lines().skip(1).map(run).collect();
    assert!(
        said[2].contains("[\"EResLep\", \"EResTot\"] are held at their prior centres"),
        "{}",
        said[2]
    );
    assert!(!said[3].contains("not have converged"), "{}", said[3]);

    assert_near(
        numbers(&json(&shell.read("point.json"))["prior"])[0],
        266.956,
        5e-4,
    );
    let best = json(&shell.read("best.json"));
    assert_eq!(best["valid"], true);
    let (values, errors, means) = (
        of_parameters(&best, "value"),
        of_parameters(&best, "error"),
        shell.table("chain.parameters.csv").column::<f64>("mean"),
    );
    // The splines have flat priors, so only they must come back to the values of the Asimov data.
    for (at, truth) in (3..).zip([0.8, 0.95, 1.12, 1.05]) {
        assert_near(values[at], truth, errors[at]);
    }
    // The posterior of the next parameter is far from Gaussian.
    for at in 0..6 {
        assert_near(means[at], values[at], 0.5 * errors[at]);
    }
    assert!(guide.contains(&format!("−ln L = {:.2},", numbers(&best["total"])[0])));
}

#[test]
fn scans_are_evaluations_and_every_job_draws() {
    let shell = simulated(Backend::Cpu, 300);
    shell.ok("fit scan fit.yaml --points 3 --fix dial_1 -o all.csv --plot all.svg");
    let all = shell.table("all.csv");
    assert_eq!(
        (all.n_rows(), &all.column::<f64>("value")[..3]),
        (27, &[-3.0, 0.0, 3.0][..])
    );
    shell.ok("fit scan fit.yaml --at dial_5=1 --parameter dial_0=0:1 --against norm_elastic=0.5:1.5 --points 5 -o map.csv --plot map.png");
    let there = json(&shell.ok("fit evaluate fit.yaml --at dial_5=1,dial_0=0.25,norm_elastic=1.25 --plot point.svg").0);
    assert_eq!(
        shell.table("map.csv").column::<f64>("total")[8],
        numbers(&there["total"])[0]
    );

    shell.ok("fit minimize fit.yaml -o best.csv --plot best.svg");
    let best = shell.table("best.csv");
    let (value, error) = (
        best.column::<f64>("value")[9],
        best.column::<f64>("error")[9],
    );
    shell.ok(&format!(
        "fit scan fit.yaml --profile --points 3 --parameter norm_resonant={}:{} -o profile.csv",
        value - error,
        value + error
    ));
    let profile = shell.table("profile.csv").column::<f64>("total");
    assert_near(profile[0].midpoint(profile[2]) - profile[1], 0.5, 0.02);
    for (picture, words) in [
        ("all.svg", "norm_resonant"),
        ("point.svg", "wide"),
        ("best.svg", "post-fit"),
    ] {
        assert!(shell.read(picture).contains(words));
    }
}
