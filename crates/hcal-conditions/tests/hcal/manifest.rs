//! Manifests, and the store that serves each run's conditions.

use std::path::Path;
use std::sync::Arc;

use hcal_conditions::{ConditionsStore, Era, Kind, Manifest, Unit};

use crate::assert_refused;
use crate::detector::Detector;

const YAML: &str = "\
era: run3
conditions:
  - {kind: gains, first_run: 200, file: later-gains.txt}
  - {kind: gains, first_run: 100, file: gains.txt}
  - {kind: qie-data, file: qie.txt}
  - {kind: qie-data, first_run: 300, file: later-qie.txt}
  - {kind: Pedestals, first_run: 1, file: pedestals.txt, unit: adc}
";

fn load(file: &Path) -> Result<String, &'static str> {
    let qie_data = |slope: &str| format!("1 1 1 HB {}{}", "0 ".repeat(16), slope.repeat(16));
    Ok(match file.to_str().unwrap() {
        "gains.txt" => Detector::ideal(&[2]).table(Kind::Gains).to_string(),
        "later-gains.txt" => "1 1 1 HB 2 2 2 2".to_owned(),
        "qie.txt" => qie_data("1 "),
        "later-qie.txt" => qie_data("0.5 "),
        "pedestals.txt" => "1 1 1 HB 3 3 3 3".to_owned(),
        _ => return Err("no such file"),
    })
}

#[test]
fn an_entry_holds_until_the_next_of_its_kind() {
    let manifest = Manifest::from_yaml(YAML).unwrap();
    let files = |run| {
        manifest
            .select(run)
            .unwrap()
            .iter()
            .map(|entry| entry.file.to_str().unwrap())
            .collect::<Vec<_>>()
    };
    for run in [100, 199] {
        assert_eq!(files(run), ["gains.txt", "pedestals.txt", "qie.txt"]);
    }
    assert_eq!(files(200), ["later-gains.txt", "pedestals.txt", "qie.txt"]);
    assert_eq!(
        files(u32::MAX),
        ["later-gains.txt", "pedestals.txt", "later-qie.txt"]
    );
    assert_refused(manifest.select(99), &["no gains for run 99", "run 100"]);
}

#[test]
fn yaml_json_and_toml_say_the_same() {
    let yaml = "\u{feff}era: Run1\r\nconditions:\r\n- kind: pedestals\r\n  first_run: 5\r\n  file: p.txt\r\n  unit: fC\r\n";
    let json = r#"{"era": "run1", "entries": [{"kind": "pedestals", "first_run": 5, "file": "p.txt", "unit": "fC"}]}"#;
    let toml = "era = 'run1'\n[[conditions]]\nkind = 'pedestals'\nfirst_run = 5\nfile = 'p.txt'\nunit = 'fC'\n";
    let manifest = Manifest::from_yaml(yaml).unwrap();
    let entry = &manifest.entries()[0];
    assert_eq!(
        (manifest.era(), entry.kind, entry.first_run, entry.unit),
        (Era::Run1, Kind::Pedestals, 5, Some(Unit::Fc))
    );
    assert_eq!(Manifest::from_yaml(json).unwrap(), manifest);
    assert_eq!(Manifest::from_toml(toml).unwrap(), manifest);
}

#[test]
fn a_bad_manifest_names_the_cause() {
    let with = |sound, bad| Manifest::from_yaml(&YAML.replacen(sound, bad, 1));
    assert_refused(with("run3", "run2"), &["\"run2\"", "run1, run3"]);
    assert_refused(with("era: run3\n", ""), &["era"]);
    assert_refused(
        with("kind: qie-data", "kind: qie"),
        &["line 5", "\"qie\"", "qie-data"],
    );
    assert_refused(with("first_run", "firstrun"), &["line 3", "firstrun"]);
    assert_refused(with("200", "-1"), &["line 3", "-1"]);
    assert_refused(
        with("200", "100"),
        &["two entries of gains start at run 100", "later-gains.txt"],
    );
    assert_refused(
        with("qie.txt", "qie.txt, unit: fC"),
        &["qie.txt", "only pedestals"],
    );
}

#[test]
fn a_run_boundary_replaces_only_what_changed() {
    let mut store = ConditionsStore::new(Manifest::from_yaml(YAML).unwrap());
    let mut loaded = Vec::new();
    let [first, same, new_gains, new_qie, back] = [100, 150, 200, 300, 100].map(|run| {
        let counting = |file: &Path| {
            loaded.push(file.to_owned());
            load(file)
        };
        store.for_run(run, counting).unwrap()
    });
    assert_eq!(
        loaded,
        [
            "gains.txt",
            "pedestals.txt",
            "qie.txt",
            "later-gains.txt",
            "later-qie.txt"
        ]
        .map(Path::new)
    );
    assert!(
        store
            .take_reports()
            .iter()
            .map(|(file, _)| file)
            .eq(&loaded)
    );
    assert!(store.take_reports().is_empty());
    assert!(Arc::ptr_eq(&first, &same) && Arc::ptr_eq(&first, &back));

    // A shared table shares its device copies too.
    let is_shared = |kind| Arc::ptr_eq(first.table(kind).unwrap(), new_gains.table(kind).unwrap());
    assert_eq!(
        [Kind::QieData, Kind::Pedestals, Kind::Gains].map(is_shared),
        [true, true, false]
    );
    // Pedestals in ADC counts follow the QIE data.
    let pedestals =
        [new_gains, new_qie].map(|of| of.table(Kind::Pedestals).unwrap().get(0).unwrap()[0]);
    assert_eq!(pedestals, [3.0, 6.0]);
}

#[test]
fn an_old_interval_is_let_go_but_lives_on_for_its_holders() {
    let entry = |run| format!("  - {{kind: resp-corrs, first_run: {run}, file: '{run}'}}\n");
    let yaml = YAML.to_owned() + &(100..120).map(entry).collect::<String>();
    let mut store = ConditionsStore::new(Manifest::from_yaml(&yaml).unwrap());
    let load =
        |file: &Path| load(file).or_else(|_| Ok::<_, &str>(format!("1 1 1 HB {}", file.display())));
    let held = store.for_run(100, load).unwrap();
    for run in (101..120).chain([100]) {
        assert_eq!(
            store
                .for_run(run, load)
                .unwrap()
                .table(Kind::RespCorrs)
                .unwrap()
                .get(0)
                .unwrap(),
            [run as f32]
        );
    }
    assert_eq!(Arc::strong_count(&held), 1);
    assert_eq!(
        held.table(Kind::RespCorrs).unwrap().get(0).unwrap(),
        [100.0]
    );
}

#[test]
fn a_failure_names_the_file_and_can_be_retried() {
    let store = |sound, bad| {
        ConditionsStore::new(Manifest::from_yaml(&YAML.replacen(sound, bad, 1)).unwrap())
    };
    assert_refused(
        store(" qie.txt", " gone.txt").for_run(100, load),
        &["gone.txt: no such file"],
    );
    assert_refused(
        store(" qie.txt", " gains.txt").for_run(100, load),
        &["gains.txt: line 2: ", "qie-data need 32"],
    );
    assert_refused(
        store(", unit: adc", "").for_run(100, load),
        &["pedestals.txt: ", "no unit"],
    );

    let mut store = store("", "");
    assert_refused(store.for_run(100, |_| Err::<String, _>("busy")), &["busy"]);
    assert_eq!(store.for_run(100, load).unwrap().era(), Era::Run3);
}
