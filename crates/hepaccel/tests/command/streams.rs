//! Whole runs: many files, job splitting, streams, memory and provenance.

use std::fs;
use std::process::Command;

use serde_json::Value;
use test_support::Backend;

use crate::Shell;

const JOBS: [(&str, &str); 4] = [
    ("hcal", "hcal reco digis.csv --conditions manifest.yaml"),
    (
        "strips",
        "strips cluster events.raw --conditions conditions.csv --cabling cabling.csv",
    ),
    ("hgcal", "hgcal cluster hits.csv"),
    (
        "itk",
        "itk seed hits.csv --algorithm triplets --layers layers.csv",
    ),
];
const SCORE: &str =
    "itk score seeds.csv --hits hits.csv --truth truth.csv --particles particles.csv";

test_support::on_each_backend!(any_number_of_streams_gives_the_same_large_output);

fn any_number_of_streams_gives_the_same_large_output(backend: Backend) {
    for (component, job) in JOBS {
        let mut shell = Shell::new(Backend::Cpu);
        shell.ok(&format!("simulate {component} -o . --events 10"));
        let serial = shell.ok(&format!("{job} --threads 1")).0;
        shell.backend = backend;
        for n_streams in [1, 8] {
            let streamed = shell.ok(&format!("{job} --streams {n_streams}")).0;
            assert!(streamed == serial, "{job} on {n_streams} streams");
        }
    }
}

/// The rows of the parts of a job, under one header.
fn in_parts(shell: &Shell, job: &str) -> String {
    let rows = |flags| {
        let (out, _) = shell.ok(&format!("{job} {flags}"));
        out.split_once('\n').unwrap().1.to_owned()
    };
    let first = shell.ok(&format!("{job} --max-events 1")).0;
    first + &rows("--skip 1 --max-events 2") + &rows("--skip 3") + &rows("--skip 9")
}

#[test]
fn a_job_in_parts_equals_the_whole() {
    for (component, job) in JOBS {
        let shell = Shell::new(Backend::Cpu);
        shell.ok(&format!("simulate {component} -o . --events 4"));
        let whole = shell.ok(job).0;
        assert!(in_parts(&shell, job) == whole, "{job}");
        if component == "itk" {
            shell.write("seeds.csv", whole);
            let scores = shell.ok(SCORE).0;
            assert_eq!(in_parts(&shell, SCORE), scores);
            let truth = shell.read("truth.csv");
            let mut lines: Vec<_> = truth.lines().collect();
            lines[1..].reverse();
            shell.write("truth.csv", lines.join("\n"));
            assert_eq!(in_parts(&shell, SCORE), scores);
        }
    }
}

fn with_three_files() -> Shell {
    let shell = Shell::new(Backend::Cpu);
    shell.write("a1.csv", "event,x,y,layer,energy\n7,1,0,0,10\n8,2,0,0,10\n");
    shell.write("a2.csv", "");
    shell.write("a3.csv", "Energy;Layer;y;x;Event\n10;0;0;3;9\n");
    shell
}

fn events_and_x(shell: &Shell, inputs: &str) -> Vec<(u64, f32)> {
    shell.ok(&format!("hgcal cluster {inputs} -o out.csv"));
    let table = shell.table("out.csv");
    table
        .column("event")
        .into_iter()
        .zip(table.column("x"))
        .collect()
}

#[test]
fn names_patterns_and_lists_give_the_same_run() {
    let shell = with_three_files();
    shell.write(
        "list.txt",
        "\u{feff}# my run\r\n\"a2.csv\"\r\n\r\n a[13].csv \r\n",
    );
    let all = [(7, 1.0), (8, 2.0), (9, 3.0)];
    for inputs in ["a1.csv a2.csv a3.csv", "a*.csv", "@list.txt"] {
        assert_eq!(events_and_x(&shell, inputs), all, "{inputs}");
        assert_eq!(
            events_and_x(&shell, &format!("{inputs} --skip 2")),
            all[2..]
        );
    }
}

#[test]
fn files_without_an_event_column_are_numbered() {
    let shell = Shell::new(Backend::Cpu);
    for (name, x) in [("p.csv", 1), ("q.csv", 2), ("event000021000-hits.csv", 3)] {
        shell.write(name, format!("x,y,layer,energy\n{x},0,0,10\n"));
    }
    assert_eq!(
        events_and_x(&shell, "p.csv q.csv event*"),
        [(0, 1.0), (1, 2.0), (21000, 3.0)]
    );
}

#[test]
fn doubtful_runs_are_told_of_or_refused() {
    let shell = with_three_files();
    let said = |line: &str| shell.ok(&format!("hgcal cluster {line}")).1;
    assert!(said("a1.csv a1.csv").contains("both start with event 7"));
    assert!(said("a*.csv --skip 5").contains("2 events past the end"));
    shell.write("list.txt", "a1.csv\nabsent.csv\n");
    shell.write("none.txt", "# nothing\n");
    shell.write("runs.csv", "run,event,x,y,layer,energy\n1,1,0,0,0,10\n");
    for (line, expected) in [
        ("a1.csv absent.csv", "absent.csv"),
        ("b*.csv", "b*.csv: no file matches"),
        ("@list.txt", "list.txt, line 2: cannot read absent.csv"),
        ("@none.txt", "names no file"),
        (
            "a1.csv runs.csv",
            "runs.csv, run 1, event 1: the input files must all",
        ),
        ("a*.csv --max-events 1 -o a3.csv", "also an input"),
        ("a1.csv --streams 0", "--streams must be from 1"),
        ("a1.csv --trace a3.csv", "a trace is a .json"),
    ] {
        shell.refuses(&format!("hgcal cluster {line}"), expected);
    }
}

#[test]
fn an_event_is_whole_even_if_its_last_row_lies_past_the_events_asked_for() {
    let shell = Shell::new(Backend::Cpu);
    shell.write(
        "hits.csv",
        "event,x,y,layer,energy\n1,0,0,0,10\n2,0,0,0,10\n1,0,0,0,4\n",
    );
    shell.ok("hgcal cluster hits.csv --max-events 1 -o out.csv");
    assert_eq!(shell.table("out.csv").column::<f32>("energy"), [14.0]);
}

#[test]
fn an_output_records_how_it_was_made() {
    let shell = with_three_files();
    shell.ok("hgcal cluster a1.csv a3.csv --kappa 2.1 --skip 1 -o out.csv");
    let record: Value = shell.read("out.csv.provenance.json").parse().unwrap();
    assert_eq!(record["version"], env!("CARGO_PKG_VERSION"));
    assert_eq!(record["command"], "hgcal cluster");
    assert_eq!(record["job"]["settings"]["kappa"], 2.1);
    assert_eq!(record["skip"], 1);
    let peer = Command::new("sha256sum").arg(shell.path("a3.csv")).output();
    let peer = String::from_utf8(peer.unwrap().stdout).unwrap();
    assert_eq!(record["inputs"][1]["file"], "a3.csv");
    assert_eq!(record["inputs"][1]["sha256"], peer[..64]);

    shell.ok("hgcal cluster a1.csv -o bare.csv --no-provenance");
    assert!(!shell.path("bare.csv.provenance.json").exists());
}

#[test]
fn a_trace_has_every_stage_of_every_event() {
    let shell = with_three_files();
    shell.ok("hgcal cluster a*.csv --streams 2 --trace trace.json");
    let trace: Value = shell.read("trace.json").parse().unwrap();
    let begun = |name: &str| {
        let marks = trace.as_array().unwrap().iter();
        marks
            .filter(|mark| mark["name"] == name && mark["ph"] == "B")
            .count()
    };
    assert_eq!((begun("read"), begun("process"), begun("write")), (4, 3, 3));
}

#[test]
fn the_cores_that_a_batch_system_grants_are_kept_to() {
    let shell = Shell::new(Backend::Cpu);
    let threads = |line: &str, variable: &str| {
        let output = shell.command(line).env_clear().env(variable, "1").output();
        let out = String::from_utf8(output.unwrap().stdout).unwrap();
        out.split_whitespace().nth(1).unwrap().to_owned()
    };
    assert_eq!(threads("devices", "SLURM_CPUS_PER_TASK"), "1");
    assert_eq!(threads("devices", "OMP_NUM_THREADS"), "1");
    assert_eq!(threads("devices --threads 3", "OMP_NUM_THREADS"), "3");
}

#[test]
fn a_small_input_does_not_wait_for_a_gpu() {
    let mut shell = with_three_files();
    shell.backend = Backend::Auto;
    assert!(
        shell
            .ok("hgcal cluster a1.csv")
            .1
            .contains("device: cpu, because a GPU would take longer")
    );
}

/// The most memory that a command held, in KiB. Its output comes when all the work is done, and
/// is far too long for a pipe, so the process is still there to be asked.
fn peak_memory(shell: &Shell, line: &str) -> u64 {
    let mut command = shell.command(line);
    command
        .stdout(std::process::Stdio::piped())
        .stderr(std::process::Stdio::null());
    let mut child = command.spawn().unwrap();
    let mut output = child.stdout.take().unwrap();
    std::io::Read::read_exact(&mut output, &mut [0]).unwrap();
    let status = fs::read_to_string(format!("/proc/{}/status", child.id())).unwrap();
    drop(output);
    child.wait().unwrap();
    let mut words = status
        .split_whitespace()
        .skip_while(|&word| word != "VmHWM:");
    words.nth(1).unwrap().parse().unwrap()
}

#[test]
#[cfg(target_os = "linux")]
fn ten_times_the_events_take_no_more_memory() {
    let shell = Shell::new(Backend::Cpu);
    shell.ok("simulate hgcal -o . --events 10");
    let peak = |n_files| {
        shell.write("list.txt", "hits.csv\n".repeat(n_files));
        peak_memory(&shell, "hgcal cluster @list.txt --threads 1")
    };
    let (short, long) = (peak(4), peak(40));
    assert!(long * 10 <= short * 11, "{short} KiB grew to {long}");
}
