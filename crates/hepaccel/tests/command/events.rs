//! Files of several events, of none, and in any order.

use test_support::Backend;

use crate::Shell;

const SEED: &str = "itk seed hits.csv --algorithm triplets --layers layers.csv";
const SCORE: &str =
    "itk score seeds.csv --hits hits.csv --truth truth.csv --particles particles.csv";

/// Deals a file's rows like cards, so that no event's rows stay together.
fn scatter(shell: &Shell, name: &str) {
    let text = shell.read(name);
    let mut lines: Vec<_> = text.lines().enumerate().collect();
    lines[1..].sort_by_key(|&(at, _)| at % 7);
    shell.write(
        name,
        lines
            .iter()
            .map(|(_, line)| format!("{line}\n"))
            .collect::<String>(),
    );
}

#[test]
fn events_do_not_mix_and_keep_their_numbers() {
    let shell = Shell::new(Backend::Cpu);
    shell.write(
        "hits.csv",
        "Event;X;Y;Layer;E\n7;1;2;0;10\n7;1;2;0;4\n3;1;2;0;12\n5;1;2;0;1\n",
    );
    let (out, _) = shell.ok("hgcal cluster hits.csv --column energy=E --labels labels.csv");
    assert_eq!(
        out,
        "event,cluster,layer,seed_detid,cells,energy,x,y,z\n7,0,0,0,2,14.0,1.0,2.0,0.0\n3,0,0,0,1,12.0,1.0,2.0,0.0\n"
    );
    assert_eq!(
        shell.read("labels.csv"),
        "event,rho,cluster,is_seed\n7,12.0,0,1\n7,9.0,0,0\n3,12.0,0,1\n5,1.0,-1,0\n"
    );
}

#[test]
fn labels_keep_the_order_of_scattered_rows() {
    let shell = Shell::new(Backend::Cpu);
    shell.write(
        "hits.csv",
        "event,x,y,layer,energy\n7,1,2,0,10\n3,1,2,0,12\n7,1,2,0,4\n",
    );
    shell.ok("hgcal cluster hits.csv --labels labels.csv");
    assert_eq!(
        shell.read("labels.csv"),
        "event,rho,cluster,is_seed\n7,12.0,0,1\n3,12.0,0,1\n7,9.0,0,0\n"
    );
}

#[test]
fn labels_from_elsewhere_are_measured() {
    let shell = Shell::new(Backend::Cpu);
    shell.write(
        "hits.csv",
        "x,y,layer,energy,cluster\n0,5,2,1,4\n1,5,2,1,4\n9,9,2,1,-1\n",
    );
    let (out, _) = shell.ok("hgcal cluster hits.csv --measure-only");
    assert_eq!(out.lines().nth(1), Some("4,2,0,2,2.0,0.5,5.0,0.0"));
}

#[test]
fn scattered_rows_of_any_table_give_the_same_seeds_and_scores() {
    let shell = Shell::simulating("itk");
    let seeds = shell.ok(SEED).0;
    shell.write("seeds.csv", &seeds);
    let scores = shell.ok(SCORE).0;
    assert_eq!(scores.lines().count(), 3);
    for name in ["truth.csv", "seeds.csv", "particles.csv", "hits.csv"] {
        scatter(&shell, name);
        assert_eq!(shell.ok(SCORE).0, scores, "after scattering {name}");
    }
    assert!(shell.ok(SEED).0 == seeds);
}

#[test]
fn hcal_energies_follow_the_truth_across_a_change_of_conditions() {
    let shell = Shell::simulating("hcal");
    shell.ok("hcal reco digis.csv --conditions manifest.yaml -o hits.csv");
    let (digis, hits) = (shell.table("digis.csv"), shell.table("hits.csv"));
    let (runs, truth, found) = (
        hits.column::<u32>("run"),
        digis.column::<f64>("true_energy"),
        hits.column::<f64>("energy"),
    );
    for run in [1, 2] {
        let total = |energies: &[f64]| -> f64 {
            (0..runs.len())
                .filter(|&row| runs[row] == run && truth[row] > 2.0)
                .map(|row| energies[row])
                .sum()
        };
        // The gains of the two runs differ by 5 %.
        assert!(
            (total(&found) / total(&truth) - 1.0).abs() < 0.01,
            "run {run}"
        );
    }
}

#[test]
fn raw_data_and_its_unpacked_digis_give_the_same_clusters() {
    let shell = Shell::simulating("strips");
    shell.ok("strips unpack events.raw --cabling cabling.csv -o unpacked.csv");
    let clusters = shell
        .ok("strips cluster events.raw --conditions conditions.csv --cabling cabling.csv")
        .0;
    assert!(clusters.lines().count() > 1000);
    assert!(
        shell
            .ok("strips cluster unpacked.csv --conditions conditions.csv")
            .0
            == clusters
    );
}

#[test]
fn each_dial_can_have_a_column_and_events_without_splines_weigh_one() {
    let shell = Shell::new(Backend::Cpu);
    shell.write(
        "knots.csv",
        "event,dial,x,y\n0,a,0,1\n0,a,1,3\n0,<b>,0,1\n0,<b>,1,0.5\n1,a,0,1\n1,a,1,-1\n",
    );
    let reweight = |flags: &str| {
        shell.ok(&format!(
            "splines reweight knots.csv --at a=1,<b>=1 --events 3 {flags}"
        ))
    };
    let (out, said) = reweight("");
    assert_eq!(out, "event,weight\n0,1.5\n1,-1.0\n2,1.0\n");
    assert!(said.contains("1 weights are negative"), "{said}");
    assert_eq!(
        reweight("--per-dial").0,
        "event,<b>,a\n0,0.5,3.0\n1,1.0,-1.0\n2,1.0,1.0\n"
    );
    shell.ok("splines pack knots.csv -o sample.splines --plot dials.svg");
    assert!(shell.read("dials.svg").contains("&lt;b&gt;"));
}

#[test]
fn empty_input_gives_a_header_and_no_rows() {
    let shell = Shell::simulating("hcal");
    shell.write("empty.csv", "");
    shell.write("empty.raw", "");
    shell.write("header.csv", "event,x,y,z,layer,energy\n");
    for (line, start) in [
        (
            "hcal table empty.csv --kind gains --era run3",
            "dense_index,",
        ),
        (
            "hcal reco empty.csv --conditions manifest.yaml",
            "run,raw_id,energy",
        ),
        ("strips unpack empty.raw", "run,event,fed_id"),
        (
            "strips cluster empty.csv --conditions empty.csv",
            "det_id,first_strip",
        ),
        ("hgcal cluster header.csv", "event,cluster,layer"),
        ("itk seed empty.csv --algorithm triplets", "seed_id,hit_ids"),
        (
            "itk score empty.csv --hits header.csv --truth empty.csv --particles empty.csv",
            "event,efficiency",
        ),
        ("splines reweight empty.csv --at 1", "event,weight"),
    ] {
        let (out, _) = shell.ok(&format!("{line} --plot empty.png"));
        assert!(
            out.starts_with(start) && out.lines().count() == 1,
            "{line}: {out}"
        );
    }
}
