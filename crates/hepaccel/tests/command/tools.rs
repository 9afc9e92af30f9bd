//! `demo`, `validate`, `simulate`, `devices`, and the examples in the help.

use test_support::{Backend, on_each_backend};

use crate::Shell;

on_each_backend!(every_job_gives_the_bits_of_one_cpu_thread);

fn every_job_gives_the_bits_of_one_cpu_thread(backend: Backend) {
    let (out, _) = Shell::new(backend).ok("validate --threads 3");
    let is_identical =
        |line: &str| line.contains(&format!("against {backend}")) && line.ends_with(": identical");
    assert!(out.lines().all(is_identical), "{out}");
    for component in ["hcal", "strips", "hgcal", "itk", "splines"] {
        assert!(out.lines().any(|line| line.starts_with(component)), "{out}");
    }
}

#[test]
fn the_demo_leaves_results_plots_and_a_summary_and_the_help_examples_run_on_its_files() {
    let shell = Shell::new(Backend::Auto);
    let (out, said) = shell.ok("demo -o .");
    assert!(
        said.contains("device: cuda:0") || said.contains("device: cpu, because "),
        "{said}"
    );
    let mut warnings = said.lines().filter(|line| line.contains("warning"));
    assert!(
        warnings.all(|line| line.contains("differ from production")),
        "{said}"
    );
    let summary = shell.table("summary.csv");
    assert!(summary.n_rows() >= 8 && summary.n_rows() + 1 == out.lines().count());
    for (line, n_rows) in out.lines().skip(1).zip(summary.column::<usize>("rows")) {
        let result = line.split_whitespace().last().unwrap();
        assert!(
            n_rows > 0 && shell.table(result).n_rows() == n_rows,
            "{line}"
        );
        assert!(
            test_support::read_bytes(shell.path(result).with_extension("png"))
                .starts_with(b"\x89PNG")
        );
    }
    assert!(
        shell
            .table("itk/score.csv")
            .column::<f64>("long_efficiency")
            .iter()
            .all(|&rate| rate > 0.9)
    );

    for name in summary
        .column::<String>("command")
        .into_iter()
        .chain(["splines pack".to_owned()])
    {
        let (help, _) = shell.ok(&format!("{name} --help"));
        let example = help.split_once("Example: hepaccel").unwrap().1;
        let folder = shell.path(name.split_once(' ').unwrap().0);
        let output = shell.command(example).current_dir(folder).output().unwrap();
        assert!(
            output.status.success(),
            "{example}: {}",
            String::from_utf8_lossy(&output.stderr)
        );
    }
}

#[test]
fn a_seed_fixes_the_simulation() {
    let shell = Shell::new(Backend::Cpu);
    let hits = |seed: u32| {
        shell.ok(&format!("simulate hgcal -o toy --events 1 --seed {seed}"));
        shell.read("toy/hits.csv")
    };
    let first = hits(5);
    assert!(first == hits(5) && first != hits(6));
}

#[test]
fn devices_are_listed_with_or_without_a_gpu() {
    let (out, _) = Shell::new(Backend::Auto).ok("devices --threads 3");
    assert!(out.starts_with("cpu     3 threads\ncuda:0  "), "{out}");
}

#[test]
fn every_command_has_an_example_and_is_completed() {
    let shell = Shell::new(Backend::Cpu);
    let script = shell.ok("completions bash").0;
    let mut commands = vec![String::new()];
    while let Some(command) = commands.pop() {
        let help = shell.ok(&format!("{command} --help")).0;
        let Some((_, listing)) = help.split_once("Commands:\n") else {
            assert!(
                help.contains(&format!("hepaccel{command}")) && help.contains("Example"),
                "{command}"
            );
            continue;
        };
        for line in listing.lines().take_while(|line| !line.is_empty()) {
            let name = line[2..].split(' ').next().unwrap();
            assert!(script.contains(name), "{name}");
            if !["", "help"].contains(&name) {
                commands.push(format!("{command} {name}"));
            }
        }
    }
}
