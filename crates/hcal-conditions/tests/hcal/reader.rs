//! CMS's text form: what it takes, what it warns of, and what it refuses.

use hcal_conditions::{
    Column, Era, Error, Kind, Report, Result, SipmCharacteristics, Table, Unit, WarningKind,
};
use rand::seq::IndexedRandom;
use rand::{Rng, SeedableRng};
use rand_chacha::ChaCha8Rng;

use crate::assert_refused;
use crate::detector::{Detector, characteristics, kinds_per_channel};

const CLEAN: &str =
    "# eta phi dep det value DetId\n-1 1 1 HB 0.5 43100401\n21 43 6 HE 1.25 4568542B\n";

fn read(text: impl AsRef<[u8]>, kind: Kind) -> Result<(Table, Report)> {
    Table::read(text, kind, Era::Run3, None)
}

fn warnings(report: &Report) -> Vec<(WarningKind, usize, usize)> {
    report
        .warnings
        .iter()
        .map(|warning| (warning.kind, warning.first_line, warning.count))
        .collect()
}

#[test]
fn a_clean_file_fills_its_slots_and_no_others() {
    let (table, report) = read(CLEAN, Kind::LutCorrs).unwrap();
    let mut flat = vec![0.0; 23_328];
    (flat[8928], flat[12035]) = (0.5, 1.25);
    assert!(table.values() == flat);
    assert_eq!(
        (table.get(8928), table.get(0), table.get(usize::MAX)),
        (Some(&[0.5][..]), None, None)
    );
    assert_eq!(warnings(&report), []);
    assert_eq!(
        report.to_string(),
        "2 rows read; no row for 15838 of the era's channels, such as HB(1,1,1)"
    );
}

#[test]
fn files_as_people_save_them_give_the_clean_table() {
    let (clean, _) = read(CLEAN, Kind::LutCorrs).unwrap();
    let texts = [
        CLEAN.replace('\n', "\r\n"),
        CLEAN.replace('\n', "\r"),
        CLEAN.replace('\n', "\n \t\n\n"),
        CLEAN.replace(' ', " \t"),
        CLEAN.replace(' ', ","),
        CLEAN.replace(' ', "; ").replace('\n', ";;\n;;;;\n"),
        CLEAN.replace(' ', &" ".repeat(2000)),
        CLEAN.to_lowercase(),
        CLEAN.trim_end().to_owned(),
        format!("\u{feff}{CLEAN}"),
        format!("LUT corrections for HB 2024\nRun 382250\n\n{}", &CLEAN[2..]),
        "21 43 6 HE 125e-2\n   # indented\n-1 1 1 HB +.5 # checked\n".to_owned(),
        "-01 001 1 HB 0.5 1107312769\n021 043 06 HE 1.25 0x4401AAAB\n".to_owned(),
        "-1.0,1.0,1.0,HB,0.5\n+21 43 6 \"HE\" 1.25\n".to_owned(),
        "\"-1\",\"1\",\"1\",\"HB\",\"0.5\"\n21,43,6,\"HE\",1.25\n".to_owned(),
    ];
    let utf16 = format!("\u{feff}{CLEAN}")
        .encode_utf16()
        .flat_map(u16::to_le_bytes)
        .collect();
    let latin1 = [b"# Gen\xe8ve\n", CLEAN.as_bytes()].concat();
    for bytes in texts
        .map(String::into_bytes)
        .into_iter()
        .chain([utf16, latin1])
    {
        let shown = String::from_utf8_lossy(&bytes);
        let (table, report) =
            read(&bytes, Kind::LutCorrs).unwrap_or_else(|error| panic!("{shown:?}: {error}"));
        assert_eq!(table, clean, "{shown:?}");
        assert!(
            report
                .warnings
                .iter()
                .all(|warning| warning.kind == WarningKind::Heading),
            "{shown:?}: {report:?}"
        );
    }
}

#[test]
fn no_rows_give_an_empty_table() {
    for text in [
        "",
        "\n\n",
        "# eta phi dep det\n",
        "ieta,iphi,depth,subdet\n",
        "SHAPE -1 0 1\n",
    ] {
        let (table, report) = read(text, Kind::Pedestals).unwrap();
        assert_eq!((table.channels().count(), report.missing), (0, 15_840));
    }
}

#[test]
fn other_parts_are_counted_and_doubts_reported() {
    let text = "factors\n1 1 1 HB 2 44100401\n1 1 4 HO 9\n1 1 1 hf 9\n1 CALIB_HBP 9\n-99 1 -99 CALIB_HBP 9\n\
                1 1 1 HB 3\n1 1 1 HB 4\n1 1 2 HB 5 6.5 7.5\n";
    let (table, report) = read(text, Kind::RespCorrs).unwrap();
    assert_eq!(
        table.columns(),
        [("value".to_owned(), Column::Float(vec![4.0, 5.0]))]
    );
    let expected = [
        (WarningKind::Heading, 1, 1),
        (WarningKind::IdMismatch, 2, 1),
        (WarningKind::Duplicate, 7, 2),
        (WarningKind::ExtraFields, 9, 1),
    ];
    assert_eq!(warnings(&report), expected);
    assert_eq!(
        report.warnings[2].to_string(),
        "line 7: HB(1,1,1) is listed twice; the later row holds (2 lines like this)"
    );
    assert!(
        report
            .to_string()
            .starts_with("4 rows read, 4 outside HB and HE skipped (CALIB_HBP 2, HF 1, HO 1)")
    );
}

#[test]
fn a_bad_row_is_refused_with_its_line_and_cause() {
    let qie_data = format!("1 1 1 HB {}{}0", "0 ".repeat(16), "1 ".repeat(15));
    for (kind, row, cause) in [
        (Kind::LutCorrs, "1 1 1 HB abc", "value is \"abc\""),
        (Kind::LutCorrs, "1 1 1 HB 1,5", "decimal point"),
        (Kind::LutCorrs, "1;1;1;HB;1,5", "decimal point"),
        (Kind::LutCorrs, "1,1,1,HB,,43180401", "value is \"\""),
        (
            Kind::LutCorrs,
            "1 1 1 HB nan",
            "\"nan\", but must be a finite number",
        ),
        (
            Kind::LutCorrs,
            "1 1 1 HB NA",
            "\"NA\", but must be a finite number",
        ),
        (
            Kind::LutCorrs,
            "1,1,1,HB,\"1,234.5\"",
            "value is \"1,234.5\"",
        ),
        (Kind::LutCorrs, "(1),1,1,HB,1", "ieta is \"(1)\""),
        (Kind::LutCorrs, "−1,1,1,HB,1", "ieta is \"−1\""),
        (
            Kind::LutCorrs,
            "0.5,HB,1,1,1",
            "ieta iphi depth subdetector",
        ),
        (Kind::LutCorrs, "1 1 HB", "ieta iphi depth subdetector"),
        (Kind::LutCorrs, "1 1 1 HB 1e39", "finite"),
        (
            Kind::LutCorrs,
            "1 1 1 HB",
            "need 1 after the subdetector, not 0",
        ),
        (
            Kind::LutCorrs,
            "1 1 1 HB 43180401",
            "need 1 after the subdetector, not 0",
        ),
        (Kind::LutCorrs, "1 1 1 HX 1", "\"1 1 1 HX 1\""),
        (Kind::LutCorrs, "1 1 HB 1", "ieta iphi depth subdetector"),
        (Kind::LutCorrs, "NA 1 1 HB 1", "ieta is \"NA\""),
        (Kind::LutCorrs, "1.5 1 1 HB 1", "ieta is \"1.5\""),
        (Kind::LutCorrs, "0 1 1 HB 1", "HB(0,1,1) is not a channel"),
        (
            Kind::LutCorrs,
            "1 1 5 HB 1",
            "HB(1,1,5) is not a channel of run3",
        ),
        (Kind::LutCorrs, "17 1 1 HE 1", "run1 has it"),
        (
            Kind::Gains,
            "1 1 1 HB 1 1 1 42004081",
            "need 4 after the subdetector, not 3",
        ),
        (Kind::Pedestals, "1 1 1 HB 1 1 1 1 2 2", "need 4 or 8"),
        (
            Kind::Pedestals,
            "1 1 1 HB 1 1 1 1 2 2 -2 2",
            "width2 is \"-2\"",
        ),
        (Kind::QieData, &qie_data, "slope15 is \"0\""),
        (Kind::QieTypes, "1 1 1 HB 3", "2 (QIE11)"),
        (
            Kind::SipmParameters,
            "1 1 1 HB 3 0 0 0 0",
            "fc_per_pe is \"0\"",
        ),
    ] {
        assert_refused(
            read(format!("#U fC\n\n{row}\n"), kind),
            &["line 3: ", cause],
        );
    }
    assert_refused(
        read(format!("{CLEAN}the end\n"), Kind::LutCorrs),
        &["line 4: ", "\"the end\""],
    );
    assert_refused(
        read("<html>\n<body>\n", Kind::LutCorrs),
        &["line 1: ", "\"<html>\""],
    );
    assert_refused(read(CLEAN, Kind::SipmCharacteristics), &["per SiPM type"]);
    assert!(
        read("1 ".repeat(100_000), Kind::Gains)
            .unwrap_err()
            .to_string()
            .len()
            < 300
    );
}

#[test]
fn pedestals_need_one_unit() {
    let unit = |head: &str, given| {
        let text = format!("{head}\n1 1 1 HB 1 2 3 4\n");
        Table::read(text, Kind::Pedestals, Era::Run3, given).map(|(table, _)| table.unit().unwrap())
    };
    for head in [
        "#U fC",
        "# U FC  << this is the unit",
        "\n#u\tfc",
        "#U fC,,,",
        "# updated in May\n#UfC",
    ] {
        assert_eq!(unit(head, None).unwrap(), Unit::Fc, "{head:?}");
    }
    assert_eq!(unit("#U ADC", Some(Unit::Adc)).unwrap(), Unit::Adc);
    assert_eq!(unit("", Some(Unit::Adc)).unwrap(), Unit::Adc);
    assert!(matches!(unit("# no unit", None), Err(Error::MissingUnit)));
    assert_refused(unit("#U pC", None), &["line 1: ", "\"pC\"", "ADC, fC"]);
    assert_refused(unit("#U ADC", Some(Unit::Fc)), &["line 1: ", "contradicts"]);
    assert_refused(unit("#U ADC\n#U fC", None), &["line 2: ", "contradicts"]);
}

#[test]
fn spelled_out_reco_params_replace_the_packed_words() {
    let words = |parts: &str| {
        read(format!("1 1 1 HB 7 8 43180401 {parts}"), Kind::RecoParams)
            .map(|(table, _)| table.columns())
    };
    let columns = |param1, param2| {
        [
            ("param1".to_owned(), Column::Integer(vec![param1])),
            ("param2".to_owned(), Column::Integer(vec![param2])),
        ]
    };
    // A phase of 6 ns is stored as 152 quarters from -32 ns.
    let packed = columns(
        1 | 152 << 2 | 3 << 10 | 2 << 14 | 207 << 18,
        1 << 5 | 4 << 11 | 1 << 27,
    );
    assert_eq!(
        words("1 0 6.0 3 2 207  0 0 1 0 0 4 0 0 0 1").unwrap(),
        packed
    );
    assert_eq!(
        words("1 0 6.0 3 2 207  0 0 1 0 0 4 0 0 0 0").unwrap(),
        columns(7, 8)
    );
    assert_refused(
        words("1 0 6.0 3 16 207  0 0 1 0 0 4 0 0 0 1"),
        &["field 12 is \"16\"", "4 bits"],
    );
}

#[test]
fn sipm_characteristics_are_by_type() {
    let (types, report) =
        SipmCharacteristics::read("# type …\n4 100 9 9 9 0 0 0\n4 100 1 2e-6 3e-10 0.2 0 0\n")
            .unwrap();
    assert_eq!(
        [0, 4].map(|sipm_type| types.saturation(sipm_type)),
        [None, Some([1.0, 2e-6, 3e-10])]
    );
    assert_eq!(warnings(&report), [(WarningKind::Duplicate, 3, 1)]);
    assert_eq!(
        types.columns()[3],
        ("c1".to_owned(), Column::Float(vec![2e-6]))
    );
    assert_refused(
        SipmCharacteristics::read("4 100 1 0 0 0 0"),
        &["line 1: ", "has 7 fields"],
    );
    assert_refused(
        SipmCharacteristics::read("4 100 1 x 0 0 0 0"),
        &["line 1: ", "c1 is \"x\""],
    );
}

#[test]
fn what_is_written_reads_back_exactly() {
    let detector = Detector::random(Era::Run3, 300, &mut ChaCha8Rng::seed_from_u64(1));
    for kind in kinds_per_channel() {
        let table = detector.table(kind);
        let (again, report) = read(table.to_string(), kind).unwrap();
        assert_eq!((&again, warnings(&report)), (&*table, vec![]));
    }
    assert_eq!(
        SipmCharacteristics::read(characteristics().to_string())
            .unwrap()
            .0,
        *characteristics()
    );
}

#[test]
fn mutations_are_refused_or_hold_finite_values() {
    let mut rng = ChaCha8Rng::seed_from_u64(test_support::mutation_seed(2));
    let detector = Detector::random(Era::Run1, 3, &mut rng);
    let scraps = [
        "",
        " ",
        "\n",
        "\r",
        "#",
        ",",
        ";",
        "\"",
        "-",
        ".",
        "e99",
        "9999999999",
        "é",
        "\0",
        "inf",
        "HE",
    ];
    let (rounds, mut n_refused) = (test_support::mutation_rounds(300), 0);
    for kind in kinds_per_channel() {
        let sound = detector.table(kind).to_string();
        for _ in 0..rounds {
            let mut bytes = sound.clone().into_bytes();
            for _ in 0..2 {
                let at = rng.random_range(0..bytes.len());
                bytes.splice(
                    at..at + rng.random_range(0..2),
                    scraps.choose(&mut rng).unwrap().bytes(),
                );
            }
            match Table::read(&bytes, kind, Era::Run1, None) {
                Ok((table, _)) => {
                    let is_finite = |(_, column): &(_, Column)| !matches!(column, Column::Float(values) if values.iter().any(|x| !x.is_finite()));
                    assert!(table.columns().iter().all(is_finite));
                }
                Err(Error::Text { .. } | Error::MissingUnit) => n_refused += 1,
                Err(other) => panic!("{other}"),
            }
        }
    }
    assert!(
        (3 * rounds..14 * rounds).contains(&n_refused),
        "{n_refused} of 15 × {rounds} refused"
    );
}
