use std::process::Stdio;
use std::time::Duration;
use std::{fs, thread};

use test_support::on_each_backend;

use super::*;

on_each_backend!(large_killed_run_resumes_to_the_bytes_of_an_unbroken_one);

/// The killed runs are on `backend`; the unbroken one is on the CPU.
fn large_killed_run_resumes_to_the_bytes_of_an_unbroken_one(backend: Backend) {
    let (shell, unbroken) = (simulated(backend, 100), simulated(Backend::Cpu, 100));
    for (sampler, output) in [
        ("metropolis --chains 16", "chain.root"),
        ("nuts --chains 2", "chain.csv.gz"),
    ] {
        let (line, journal) = (
            format!("fit sample fit.yaml --sampler {sampler} --warmup 40 -o {output}"),
            shell.path("run"),
        );
        for size in [1, 200_000] {
            let mut command = shell.command(&format!(
                "{line} --steps 100000 --checkpoint run --checkpoint-every 0"
            ));
            let mut child = command.stderr(Stdio::null()).spawn().unwrap();
            while fs::metadata(&journal).map_or(0, |file| file.len()) < size {
                assert!(child.try_wait().unwrap().is_none());
                thread::sleep(Duration::from_millis(1));
            }
            child.kill().unwrap();
            child.wait().unwrap();
        }
        // As a kill during a write would leave it.
        let bytes = fs::read(&journal).unwrap();
        shell.write("run", &bytes[..bytes.len() - 5]);
        for n_steps in [400, 300] {
            assert!(
                shell
                    .ok(&format!("{line} --steps {n_steps} --checkpoint run"))
                    .1
                    .contains("resumed after")
            );
            unbroken.ok(&format!("{line} --steps {n_steps}"));
            for name in [output, "chain.parameters.csv"] {
                assert!(
                    fs::read(shell.path(name)).unwrap() == fs::read(unbroken.path(name)).unwrap(),
                    "{name}"
                );
            }
        }
        fs::remove_file(journal).unwrap();
    }
}

#[test]
fn a_chain_has_mach3s_columns_and_a_table_of_names() {
    let shell = simulated(Backend::Cpu, 100);
    let line = "fit sample fit.yaml --chains 2 --warmup 20 --steps 9 --thin 3 --fix dial_2";
    let (_, said) = shell.ok(&format!(
        "{line} -o chain.csv --plot corner.svg --traces traces.svg --show dial_7,norm_elastic"
    ));
    assert!(
        said.contains("acceptance 0.") && said.contains("may not have converged"),
        "{said}"
    );
    let chain = shell.table("chain.csv");
    assert_eq!(
        (chain.column::<u32>("step"), chain.column::<u32>("chain")),
        (vec![0, 0, 3, 3, 6, 6], vec![0, 1, 0, 1, 0, 1])
    );
    assert!(
        chain.has("accProb") && chain.has("stepTime") && chain.column::<f64>("param_2") == [0.0; 6]
    );
    let last = |name: &str| chain.column::<f64>(name)[5];
    let point: Vec<_> = (0..10)
        .map(|index| last(&format!("param_{index}")).to_string())
        .collect();
    let there = json(
        &shell
            .ok(&format!(
                "fit evaluate fit.yaml --fix dial_2 --at {}",
                point.join(",")
            ))
            .0,
    );
    assert_eq!(last("LogL"), numbers(&there["total"])[0]);
    assert_near(
        last("LogL_sample_0") + last("LogL_sample_1") + last("LogL_systematic_xsec_cov"),
        last("LogL"),
        1e-9,
    );
    assert!(
        shell
            .read("chain.parameters.csv")
            .contains("\nparam_9,norm_resonant,")
    );
    assert!(
        ["corner.svg", "traces.svg"]
            .iter()
            .all(|picture| shell.read(picture).contains("dial_7"))
    );

    shell.ok(&format!("{line} -o chain.root"));
    let tree = hep_tables::Reader::open(
        shell.path("chain.root:posteriors"),
        &hep_tables::Schema::new(["LogL"]),
        &Default::default(),
    );
    assert_eq!(
        tree.unwrap()
            .read_all()
            .unwrap()
            .column::<f64>("LogL")
            .unwrap(),
        chain.column::<f64>("LogL")
    );
}

#[test]
fn a_checkpoint_that_does_not_suit_is_refused_and_kept() {
    let shell = simulated(Backend::Cpu, 100);
    let line = "fit sample fit.yaml --chains 2 --warmup 5 --steps 5 -o chain.csv --checkpoint";
    shell.ok(&format!("{line} run --checkpoint-every 0"));
    let mut bytes = fs::read(shell.path("run")).unwrap();
    shell.refuses(&format!("{line} run --seed 2"), "other settings");
    shell.refuses(&format!("{line} run --at dial_0=1"), "another start");
    shell.refuses(&format!("{line} run --fix dial_0"), "another model");
    shell.refuses(&format!("{line} chain.csv"), "two outputs");
    shell.refuses(&format!("{line} data.csv"), "also an input");
    shell.refuses(&format!("{line} new --thin 0"), "thinning");
    shell.write("twice", [&bytes[..], &bytes].concat());
    shell.refuses(&format!("{line} twice"), "not those of one run");
    shell.write("data.csv", shell.read("data.csv") + "1,0.5\n");
    shell.refuses(&format!("{line} run"), "another model");
    assert!(fs::read(shell.path("run")).unwrap() == bytes);
    let middle = bytes.len() / 2;
    bytes[middle] ^= 1;
    shell.write("run", bytes);
    shell.refuses(&format!("{line} run"), "damaged");
}
