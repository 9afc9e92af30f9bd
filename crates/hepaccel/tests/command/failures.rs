//! Errors name the file, the place and the cause, and leave nothing behind.

use std::process::Stdio;

use test_support::Backend;

use crate::Shell;

const HITS: &str = "event,x,y,layer,energy,detid\n1,0,0,0,10,5\n2,0,0,0,10,5\n";

#[test]
fn a_fault_in_the_last_event_leaves_every_output_as_it_was() {
    let shell = Shell::new(Backend::Cpu);
    shell.write("hits.csv", format!("{HITS}\n2,1,0,0,10,5\n"));
    shell.write("old.csv", "old");
    shell.refuses("hgcal cluster hits.csv", "hits.csv, line 5: ");
    shell.refuses(
        "hgcal cluster hits.csv -o old.csv --labels new.csv --plot new.png",
        "repeats detid 5",
    );
    assert_eq!(shell.read("old.csv"), "old");
}

#[test]
fn bad_outputs_settings_and_devices_are_refused() {
    let shell = Shell::new(Backend::Cpu);
    shell.write("hits.csv", HITS);
    for (flags, expected) in [
        ("-o ./hits.csv", "it is also an input"),
        ("-o out.csv --labels out.csv", "named for two outputs"),
        ("-o out.xlsx", "not .xlsx"),
        ("-o out.csv --plot out.jpg", "a .png or .svg"),
        (
            "-o out.csv --plot missing/out.png",
            "cannot write missing/out.png",
        ),
        ("--dc -1", "(dc) is -1"),
        ("--column sigma_noise=noise", "matched nothing"),
        ("--threads 0", "--threads"),
    ] {
        shell.refuses(&format!("hgcal cluster hits.csv {flags}"), expected);
    }
    assert_eq!(shell.read("hits.csv"), HITS);
    shell.refuses("hgcal cluster absent.csv", "cannot read absent.csv");
    let without_gpu = Shell {
        backend: Backend::Cuda(63),
        ..shell
    };
    without_gpu.refuses("hgcal cluster hits.csv", "error: ");
}

#[test]
fn hcal_faults_are_placed() {
    let shell = Shell::simulating("hcal");
    shell.write("bad.txt", "1 1 1 HB 1.0\n1 2 1 HB x\n");
    shell.refuses(
        "hcal table bad.txt --kind lut-corrs --era run3",
        "bad.txt: line 2",
    );
    let digis = shell.read("digis.csv");
    let start: Vec<_> = digis.lines().take(2).collect();
    shell.write("early.csv", format!("{}\n0{}\n", start[0], &start[1][1..]));
    shell.refuses(
        "hcal reco early.csv --conditions manifest.yaml",
        "for run 0",
    );
    shell.write("odd.csv", start.join("\n").replace("true_energy", "adc8"));
    shell.refuses("hcal reco odd.csv --conditions manifest.yaml", "odd.csv");
    shell.write("gains.txt", "1 1 1 HB 1.0\n");
    shell.refuses(
        "hcal reco digis.csv --conditions manifest.yaml",
        "gains.txt: line 1",
    );
}

#[test]
fn strip_faults_are_placed() {
    let shell = Shell::simulating("strips");
    let raw = test_support::read_bytes(shell.path("events.raw"));
    shell.write("cut.raw", &raw[..raw.len() - 100]);
    shell.refuses("strips unpack cut.raw -o out.csv", "cut.raw: at byte ");
    shell.refuses(
        "strips cluster events.raw --conditions conditions.csv",
        "needs --cabling",
    );
    shell.write(
        "twice.csv",
        "det_id,apv_pair,fed_id,fed_ch\n1,0,50,0\n2,0,50,0\n",
    );
    shell.refuses(
        "strips unpack events.raw --cabling twice.csv",
        "twice.csv, line 3: ",
    );
}

#[test]
fn itk_faults_name_the_table_at_fault() {
    let shell = Shell::simulating("itk");
    shell.write("seeds.csv", "event,hit_ids\n1,1 2 3\n2,1 2 999999\n");
    let score = "itk score seeds.csv --hits hits.csv --truth truth.csv --particles particles.csv";
    shell.refuses(score, "seeds.csv, line 3: ");
    shell.write("seeds.csv", "hit_ids\n1 2 3\n");
    shell.refuses(score, "seeds.csv: this table and the hits must both have");
    shell.write(
        "layers.csv",
        "layer,type,ref,min,max\n1,barrel,30,-9,9\n2,cone,30,-9,9\n",
    );
    shell.refuses(
        "itk seed hits.csv --algorithm triplets --layers layers.csv",
        "layers.csv, line 3: ",
    );
}

#[test]
fn spline_faults_are_placed() {
    let shell = Shell::simulating("splines");
    shell.ok("splines pack knots.csv --systematics systematics.yaml -o sample.splines");
    shell.refuses("splines reweight sample.splines --at 1,2", "expected 8");
    shell.refuses("splines reweight sample.splines --at dial_9x=1", "dial_9x");
    shell.refuses(
        "splines reweight sample.splines --at dial_0=1,2",
        "name every value or none",
    );
    shell.refuses(
        "splines reweight sample.splines --at dial_0=1 --interpolation linear",
        "finished curves",
    );
    shell.refuses(
        "splines reweight sample.splines --at dial_0=1 --events 9",
        "but --events is 9",
    );
    shell.refuses("splines pack knots.csv", "add -o");
    shell.write("twice.csv", "event,dial,x,y\n0,a,0,1\n0,a,1,2\n0,a,1,3\n");
    shell.refuses("splines reweight twice.csv --at 1", "twice.csv, line 4: ");
    shell.write("text.root", "event,dial,x,y\n");
    shell.refuses("splines reweight text.root --at 1", "text.root: ");
}

#[test]
fn a_closed_pipe_ends_the_command_quietly() {
    let shell = Shell::simulating("hgcal");
    let (reader, writer) = std::io::pipe().unwrap();
    drop(reader);
    let output = shell
        .command("hgcal cluster hits.csv")
        .stdout(writer)
        .stderr(Stdio::piped())
        .output()
        .unwrap();
    assert_eq!(
        (output.status.code(), &output.stderr[..]),
        (Some(141), &b""[..])
    );
}
