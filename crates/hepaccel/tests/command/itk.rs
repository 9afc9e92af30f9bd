//! `hepaccel itk`.

use test_support::{Backend, on_each_backend};

use crate::Shell;

on_each_backend!(
    a_learned_table_seeds_other_large_events,
    trackml_files_need_no_options_for_a_large_event,
    acts_files_are_seeded_and_scored_through_their_hit_map,
);

const TRUTH: &str = "--truth truth.csv --particles particles.csv";

/// A column of `score.csv`, summed over its events.
fn total(shell: &Shell, name: &str) -> f64 {
    shell.table("score.csv").column::<f64>(name).iter().sum()
}

fn a_learned_table_seeds_other_large_events(backend: Backend) {
    let shell = Shell::new(backend);
    shell.ok("simulate itk -o train --events 4 --seed 1");
    shell.ok("simulate itk -o . --events 2 --seed 2");
    let learn = "itk learn train/hits.csv --truth train/truth.csv --particles train/particles.csv";
    let (csv, said) = shell.ok(&format!(
        "{learn} --write-layers learned.csv --plot layers.svg"
    ));
    assert!(
        said.contains("123 layers") && said.contains("not learned from: 99."),
        "{said}"
    );
    shell.write("table.csv", csv);
    shell.ok(&format!("{learn} -o table.txt"));
    shell.ok(&format!("{learn} -o table.json"));
    let [seeds, from_json, from_csv] = ["txt", "json", "csv"].map(|form| {
        shell
            .ok(&format!(
                "itk seed hits.csv --algorithm gbts --layers learned.csv --connections table.{form}"
            ))
            .0
    });
    assert!(seeds == from_json && seeds == from_csv);
    shell.write("seeds.csv", seeds);
    shell.ok(&format!("itk score seeds.csv --hits hits.csv {TRUTH} -o score.csv --targets targets.csv --plot e.svg"));
    assert!(total(&shell, "matched_long_targets") >= 0.99 * total(&shell, "long_targets"));
    assert!(total(&shell, "fake_seeds") <= 0.02 * total(&shell, "seeds"));

    // A double would merge neighbours among these ids.
    let ids = shell.table("targets.csv").column::<u64>("particle_id");
    assert_eq!(ids.len() as f64, total(&shell, "targets"));
    assert!(ids.iter().any(|&id| id > 1 << 53 && id % 2 == 1));
    assert!(shell.read("e.svg").contains("pT, GeV"));
}

fn trackml_files_need_no_options_for_a_large_event(backend: Backend) {
    let Some(shell) = Shell::with_data(backend, "itk") else {
        return;
    };
    let (_, said) = shell.ok("itk seed data/event*-hits.csv.gz --algorithm gbts -o seeds.csv");
    assert!(!said.contains("warning"), "{said}");
    let particles = "--particles data/event*-particles.csv.gz";
    shell.ok(&format!(
        "itk score seeds.csv --hits data/event*-hits.csv.gz --truth data/event*truth.csv.gz {particles} -o score.csv"
    ));
    let score = shell.table("score.csv");
    assert_eq!(score.column::<u32>("event"), [1, 21_000]);
    let rate = |name| score.column::<f64>(name)[1];
    assert!(
        rate("long_efficiency") >= 0.995
            && rate("fake_rate") <= 0.02
            && rate("duplicate_rate") <= 0.2
    );

    let event = "data/event000021000";
    shell.ok(&format!(
        "itk learn {event}-hits.csv.gz --truth {event}-pixel-truth.csv.gz --particles {event}-particles.csv.gz -o learned.txt"
    ));
    let preset = include_str!("../../../itk-offload/presets/trackml-connections.txt");
    assert_eq!(shell.read("learned.txt"), preset);
}

/// Two events of six pions each, which ACTS wrote for its generic detector.
fn with_acts_files(backend: Backend) -> Shell {
    let shell = Shell::new(backend);
    macro_rules! copy {
        ($($part:literal),+) => {$(
            shell.write(concat!("event0-", $part, ".csv.gz"), include_bytes!(concat!("fixtures/acts/event000000000-", $part, ".csv.gz")));
            shell.write(concat!("event1-", $part, ".csv.gz"), include_bytes!(concat!("fixtures/acts/event000000001-", $part, ".csv.gz")));
        )+};
    }
    copy!(
        "hits",
        "measurement-simhit-map",
        "measurements",
        "particles_simulated",
        "spacepoint"
    );
    shell
}

fn acts_files_are_seeded_and_scored_through_their_hit_map(backend: Backend) {
    let shell = with_acts_files(backend);
    let (seeds, _) = shell.ok("itk seed event*-spacepoint.csv.gz --algorithm gbts");
    let (same, said) = shell.ok("itk seed event*-measurements.csv.gz --algorithm gbts");
    assert!(
        same == seeds && said.contains("in the volumes 13 were not"),
        "{said}"
    );
    shell.write("seeds.csv", seeds);
    let score = "itk score seeds.csv --hits event*-spacepoint.csv.gz --truth event*-hits.csv.gz \
                 --particles event*-particles_simulated.csv.gz -o score.csv";
    shell.ok(score);
    let counts =
        ["long_targets", "matched_long_targets", "fake_seeds"].map(|name| total(&shell, name));
    assert_eq!(counts, [11.0, 11.0, 0.0]);

    // The map decides: with every measurement on the first simulated hit, all are one particle's.
    for event in [0, 1] {
        let rows: String = (0..60).map(|id| format!("{id},0\n")).collect();
        shell.write(
            &format!("event{event}-map.csv"),
            format!("measurement_id,hit_id\n{rows}"),
        );
    }
    shell.ok(&format!("{score} --hit-map event*-map.csv"));
    assert_eq!(
        total(&shell, "duplicate_seeds"),
        total(&shell, "seeds") - 2.0
    );
    shell.write("event1-map.csv", "measurement_id,hit_id\n0,1\n1,999\n");
    shell.refuses(
        &format!("{score} --hit-map event*-map.csv"),
        "event1-map.csv, line 3: ",
    );
    std::fs::remove_file(shell.path("event1-measurement-simhit-map.csv.gz")).unwrap();
    shell.refuses(score, "--hit-map");
}

#[test]
fn seeds_of_acts_files_list_measurement_ids_and_leave_strip_pairs_out() {
    let shell = Shell::new(Backend::Cpu);
    let mut text = "measurement_id_1,measurement_id_2,geometry_id_1,x,y,z\n".to_owned();
    for (id, layer, r) in [(70, 2u64, 32), (50, 4, 72), (90, 6, 116), (60, 8, 172)] {
        text += &format!("{id},{},{},{r},0,{r}\n", u64::MAX, 8 << 56 | layer << 36);
    }
    shell.write(
        "points.csv",
        text + &format!("70,71,{},0,32,0\n", 8u64 << 56 | 2 << 36),
    );
    let (out, said) = shell.ok("itk seed points.csv --graph graph.csv");
    assert!(
        out.lines().count() == 2 && out.contains("\n0,70 50 90 60,"),
        "{out}"
    );
    assert!(said.contains("1 space points made of two strips"), "{said}");
    let graph = shell.table("graph.csv");
    let edges = graph
        .column::<u64>("inner")
        .into_iter()
        .zip(graph.column::<u64>("outer"));
    assert!(
        edges
            .filter(|edge| [(70, 50), (50, 90), (90, 60)].contains(edge))
            .count()
            == 3
    );
    let (out, said) = shell.ok("itk seed points.csv --volumes 16,17");
    assert!(
        out.lines().count() == 1 && said.contains("warning: 0 hits were used"),
        "{said}"
    );
}

#[test]
fn one_muon_gives_one_seed_and_a_dense_jet_gives_most_of_its_tracks() {
    let shell = Shell::new(Backend::Cpu);
    let run = |flags: &str| {
        shell.ok(&format!(
            "simulate itk -o . --events 1 --eta-range -0.5 0.5 --pt-range 2 200 {flags}"
        ));
        shell.ok("itk seed hits.csv --layers layers.csv -o seeds.csv --plot event.svg");
        shell.ok(&format!(
            "itk score seeds.csv --hits hits.csv {TRUTH} -o score.csv"
        ));
        ["targets", "matched_targets", "seeds"].map(|name| total(&shell, name))
    };
    assert_eq!(run("--tracks 1"), [1.0; 3]);
    let [targets, matched, _] = run("--tracks 0 --jets 1 --jet-tracks 100");
    assert!(targets == 100.0 && matched >= 90.0, "{matched}");
}

#[test]
fn sparse_events_are_seeded_without_any_description_of_the_detector() {
    let shell = Shell::new(Backend::Cpu);
    shell.ok("simulate itk -o . --events 12 --tracks 1 --pt-range 10 10");
    let (_, said) = shell.ok("itk seed hits.csv -o seeds.csv");
    assert!(
        said.contains("estimated") && said.contains("straight tracks"),
        "{said}"
    );
    shell.ok(&format!(
        "itk score seeds.csv --hits hits.csv {TRUTH} -o score.csv"
    ));
    assert_eq!(total(&shell, "matched_targets"), 12.0);
    shell.write("few.csv", "x,y,z,layer\n30,0,0,1\n");
    assert_eq!(shell.ok("itk seed few.csv").0.lines().count(), 1);
    shell.write("few.csv", "x,y,z,layer\n30,0,0,1\n0,0,5,2\n");
    shell.refuses("itk seed few.csv", "few.csv, line 3: hit 1 at x = 0, y = 0");
}

#[test]
fn every_setting_reaches_its_seeder() {
    let shell = Shell::new(Backend::Cpu);
    shell.write("hits.csv", "x,y,z,layer\n");
    let shared = "--pt-min 1.5 --b-field 3.5 --d0-max 2.5 --z-min -99 --z-max 98 --eta-max 3.5 \
                  --eta-range -1 2 --phi-range -3 1 --beam -0.5 0.25";
    for (algorithm, own) in [
        (
            "gbts",
            "--add-triplets --triplet-d0-max 0.75 --min-hits 5 --tau-ratio-max 0.5 --dphi-max 0.25 --dcurvature-max 0.125",
        ),
        (
            "triplets",
            "--second-confirmation --phi-slices 7 --doublet-length-min 3 --doublet-dr-max 9 --seeds-per-middle 2",
        ),
    ] {
        let settings = |flags: &str| {
            shell.ok(&format!(
                "itk seed hits.csv --algorithm {algorithm} {flags} -o out.csv"
            ));
            let record: serde_json::Value = shell.read("out.csv.provenance.json").parse().unwrap();
            record["job"]["algorithm"][algorithm]
                .as_object()
                .unwrap()
                .clone()
        };
        let (usual, changed) = (settings(""), settings(&format!("{shared} {own}")));
        for (name, value) in usual {
            assert_ne!(changed[&name], value, "{algorithm}: {name}");
        }
        let other = if algorithm == "gbts" {
            "triplets"
        } else {
            "gbts"
        };
        shell.refuses(
            &format!("itk seed hits.csv --algorithm {other} {own}"),
            "need --algorithm",
        );
    }
    shell.refuses("itk seed hits.csv --pt-min -1", "pt_min is -1");
}

#[test]
fn faults_of_tables_and_of_learning_are_told() {
    let shell = Shell::simulating("itk");
    let seed = "itk seed hits.csv --layers layers.csv --connections table.csv";
    shell.write("table.csv", "to,from\n81000,80000\n80000,81000\n");
    shell.refuses(seed, "table.csv: the connections form a cycle");
    shell.write("table.csv", "to,from\n2,1\n");
    shell.refuses(seed, "table.csv: ");
    shell.refuses(
        &format!("{seed} --algorithm triplets"),
        "are for --algorithm gbts",
    );
    shell.write("table.csv", "to,from\n81000,80000\n");
    assert!(
        shell
            .ok(seed)
            .1
            .contains("no connection names their layers")
    );

    let learn = format!("itk learn hits.csv {TRUTH}");
    assert!(
        shell
            .ok(&format!("{learn} --max-events 1"))
            .1
            .contains("takes a second event")
    );
    assert!(
        shell
            .ok(&format!("{learn} --share-min 0.4"))
            .1
            .contains("lacks over 1 %")
    );
    shell.refuses(&format!("{learn} --pt-min 99"), "no step to learn from");
    shell.refuses(&format!("{learn} -o table.root"), ".txt, .json or .csv");
    shell.refuses("simulate hcal -o . --tracks 3", "simulate itk");
}
