//! Every format through the command, and what is left of an output when things go wrong.

use std::fs;
use std::io::Write;
use std::os::unix::process::ExitStatusExt;
use std::process::{Command, Output, Stdio};

use test_support::Backend;

use crate::Shell;

const OUTPUTS: [&str; 4] = ["out.csv", "out.csv.gz", "out.parquet", "out.root"];

impl Shell {
    /// Runs a command after some lines of `sh` that limit it.
    fn run_limited(&self, limits: &str, line: &str) -> Output {
        let command = self.command(line);
        Command::new("sh")
            .current_dir(self.folder.path())
            .args(["-c", &format!("{limits}; exec \"$@\""), "sh"])
            .arg(command.get_program())
            .args(command.get_args())
            .output()
            .unwrap()
    }

    #[track_caller]
    fn check_only_old_output(&self, name: &str, n_files: usize) {
        assert_eq!(fs::read(self.path(name)).unwrap(), b"old", "{name}");
        assert_eq!(self.n_files(), n_files, "{name}");
    }

    fn n_files(&self) -> usize {
        fs::read_dir(self.folder.path()).unwrap().count()
    }
}

/// Events of a thousand hits, each its own cluster.
fn hits(n_events: usize) -> String {
    let hit = |row: usize| {
        format!(
            "{},{},{},0,{}\n",
            row / 1000,
            row % 40 * 5,
            row % 1000 / 40 * 5,
            10 + row
        )
    };
    "event,x,y,layer,energy\n".to_owned() + &(0..n_events * 1000).map(hit).collect::<String>()
}

#[test]
fn every_format_gives_the_same_seeds_and_scores() {
    let shell = Shell::simulating("itk");
    let [expected, others @ ..] = [
        "s.csv",
        "s.csv.gz",
        "s.parquet",
        "s.root",
        "j.parquet --jagged",
        "j.root:seeds --jagged",
    ]
    .map(|output| {
        shell.ok(&format!(
            "itk seed hits.csv --algorithm triplets -o {output}"
        ));
        let seeds = output.split(' ').next().unwrap();
        shell
            .ok(&format!(
                "itk score {seeds} --hits hits.csv --truth truth.csv --particles particles.csv"
            ))
            .0
    });
    assert!(shell.table("s.csv").n_rows() > 100 && expected.lines().count() > 1);
    assert_eq!(others, [0; 5].map(|_| expected.clone()));
}

#[test]
fn a_tree_is_named_and_is_not_overwritten() {
    let shell = Shell::simulating("strips");
    shell.ok("strips unpack events.raw --cabling cabling.csv -o digis.root:digis --jagged");
    let cluster = |rest: &str| format!("strips cluster --conditions conditions.csv {rest}");
    assert_eq!(
        shell.ok(&cluster("digis.root:digis --skip 1")).0,
        shell.ok(&cluster("digis.csv --skip 1")).0
    );
    shell.refuses(
        &cluster("digis.root:digi"),
        "no tree named \"digi\"; closest: digis",
    );
    shell.refuses(
        &cluster("digis.root:digis -o digis.root:clusters"),
        "also an input",
    );
}

#[test]
fn a_full_disk_leaves_the_old_output() {
    let shell = Shell::new(Backend::Cpu);
    shell.write("hits.csv", hits(30));
    for name in OUTPUTS {
        shell.write(name, "old");
        let n_files = shell.n_files();
        // With its signal ignored, a limit on the size of files fails a write as a full disk does.
        let output = shell.run_limited(
            "trap '' XFSZ; ulimit -f 8",
            &format!("hgcal cluster hits.csv -o {name}"),
        );
        let message = String::from_utf8_lossy(&output.stderr);
        assert_eq!(output.status.code(), Some(1), "{message}");
        assert!(
            message.contains(&format!("cannot write {name}: File too large")),
            "{message}"
        );
        shell.check_only_old_output(name, n_files);
    }
}

#[test]
fn a_killed_job_leaves_the_old_output() {
    let (shell, hits) = (Shell::new(Backend::Cpu), hits(600));
    for (name, signal) in OUTPUTS.into_iter().zip([9, 15, 15, 9]) {
        shell.write(name, "old");
        let n_files = shell.n_files();
        let mut command = shell.command(&format!("hgcal cluster /dev/stdin --threads 1 -o {name}"));
        let mut job = command
            .stdin(Stdio::piped())
            .stderr(Stdio::null())
            .spawn()
            .unwrap();
        // This is more than the job reads ahead, so it has begun its output, and waits for the rest.
        let mut input = job.stdin.take().unwrap();
        input.write_all(hits.as_bytes()).unwrap();
        let kill = Command::new("sh")
            .args(["-c", &format!("kill -{signal} {}", job.id())])
            .status();
        assert!(kill.unwrap().success());
        assert_eq!(job.wait().unwrap().signal(), Some(signal));
        shell.check_only_old_output(name, n_files);
    }
}

#[test]
fn decompression_bombs_are_refused_under_a_memory_cap() {
    let shell = Shell::new(Backend::Cpu);
    let packed = |text: &str| {
        let mut file = hep_tables::AtomicFile::create(shell.path("part.gz")).unwrap();
        file.write_all(text.as_bytes()).unwrap();
        file.commit().unwrap();
        fs::read(shell.path("part.gz")).unwrap()
    };
    for (name, row) in [("rows.csv.gz", "0,0,0,0\n"), ("row.csv.gz", "00000000")] {
        shell.write(
            name,
            [
                packed("x,y,layer,energy\n"),
                packed(&row.repeat(1 << 17)).repeat(600),
            ]
            .concat(),
        );
    }
    let zeros = ["x", "y", "layer", "energy"].map(|name| (name, vec![0u64; 1 << 18].into()));
    for name in ["rows.root", "rows.parquet"] {
        let mut writer = hep_tables::Writer::create(Some(&shell.path(name))).unwrap();
        (0..24).for_each(|_| writer.write(&zeros).unwrap());
        writer.commit().unwrap();
    }
    for (name, expected) in [
        ("row.csv.gz", "longer than the limit"),
        ("rows.csv.gz", "unpack to over"),
        ("rows.root", "unpack to over"),
        ("rows.parquet", "unpack to over"),
    ] {
        let output = shell.run_limited(
            "ulimit -d 1048576",
            &format!("hgcal cluster {name} --threads 2"),
        );
        let message = String::from_utf8_lossy(&output.stderr);
        assert!(
            output.status.code() == Some(1) && message.contains(expected),
            "{name}: {message}"
        );
    }
}
