use std::io::Write;

use hep_tables::{Cell, Error, Events, Grouping, Reader, Renames, Result, Schema, column_names};
use rand::{Rng, SeedableRng};
use rand_chacha::ChaCha8Rng;

fn with_file<T>(name: &str, bytes: &[u8], read: impl FnOnce(&std::path::Path) -> T) -> T {
    let folder = tempfile::tempdir().unwrap();
    let path = folder.path().join(name);
    std::fs::write(&path, bytes).unwrap();
    read(&path)
}

fn hits(name: &str, bytes: &[u8], renames: &[&str]) -> Result<(Vec<u32>, Vec<f32>)> {
    with_file(name, bytes, |path| {
        let renames = Renames::parse(renames)?;
        let schema = Schema::new(["det_id", "energy"]).optional(["z"]);
        let rows = Reader::open(path, &schema, &renames)?.read_all()?;
        renames.check_all_used()?;
        Ok((rows.column("det_id")?, rows.column("energy")?))
    })
}

#[track_caller]
fn check_refusal(text: &str, renames: &[&str], expected: &str) {
    let message = hits("hits.csv", text.as_bytes(), renames)
        .unwrap_err()
        .to_string();
    assert!(message.contains(expected), "{text:?} gave: {message}");
}

fn cell<T: Cell>(text: &str) -> std::result::Result<T, String> {
    with_file("cell.csv", format!("a;b\n{text};1").as_bytes(), |path| {
        let rows = Reader::open(path, &Schema::new(["a"]), &Renames::default())?.read_all()?;
        Ok(rows.column("a")?.remove(0))
    })
    .map_err(|error: Error| error.to_string())
}

#[test]
fn ordinary_spellings_give_the_clean_result() {
    for text in [
        "det_id,energy\n3,0.5\n4,-2\n",
        "\u{feff}det_id,energy\r\n3,0.5\r\n4,-2",
        "det_id,energy\r3,0.5\r\r4,-2\r",
        "Det ID ; ENERGY;\n3 ; 0.5;\n;;\n  \n4;-2;\n",
        "energy\tnote\tdet_id\n5e-1\ta, b\t3.0\n-2.\t\t+4\n",
        "\"det_id\", \"energy\"\n\"3\", \"0.5\"\n\"4\", \"-2\"\n",
        "Hit energy by det_id and layer\n\nExported,today\ndet_id,energy\n3,0.5\n4,-2\n",
        "sep=|\ndet_id|energy\n3|0.5\n0x4|-2\n",
        ",det_id,energy\n0,3,0.5\n1,4,-2\n",
        "# det_id energy\n3.000e+00   0.5\n  4.000e+00  -2\n",
        "#det_id,energy\n3,0.5\n# skipped, for now\n#note\n4,-2\n",
    ] {
        let found =
            hits("hits.CSV", text.as_bytes(), &[]).unwrap_or_else(|e| panic!("{text:?}: {e}"));
        assert_eq!(found, (vec![3, 4], vec![0.5, -2.0]), "{text:?}");
    }
}

#[test]
fn empty_files_have_no_rows() {
    for text in ["", "\u{feff}\r\n", "det_id,energy", "det_id,energy\n\n"] {
        assert_eq!(
            hits("hits.csv", text.as_bytes(), &[]).unwrap(),
            (vec![], vec![])
        );
    }
}

#[test]
fn errors_give_the_file_the_line_and_the_text() {
    for end in ["\n", "\r\n", "\r"] {
        let text = ["title", "det_id,Energy", "", "3,1", "", "4,n/a"].join(end);
        check_refusal(
            &text,
            &[],
            "hits.csv, line 6, column Energy: \"n/a\" is not a number",
        );
    }
    check_refusal(
        "det_id,energy\n3,0,5\n",
        &[],
        "line 2: 3 fields, where the header has 2: \"3,0,5\"",
    );
    check_refusal("det_id,energy\n3,1\n4", &[], "line 3: 1 fields");
    check_refusal(
        "det_id,energy\n#N/A,1\n",
        &[],
        "line 2, column det_id: \"#N/A\"",
    );
    check_refusal(
        "det_id,enrgy,w,t,u\n",
        &[],
        "no column \"energy\"\n  closest: enrgy,",
    );
    check_refusal("det_id,energy,energy\n", &[], "two columns \"energy\"");
    check_refusal(
        "3,1\n4,2\n",
        &[],
        "no header line that names the columns det_id, energy",
    );
    check_refusal(
        "3,1\ndet_id,energy\n4,2\n",
        &[],
        "line 1: a row of numbers lies above the header",
    );
}

#[test]
fn a_rename_takes_effect_or_is_an_error() {
    let text = "det_id,energy,e,E\n3,1,2,4\n";
    assert_eq!(
        hits("hits.csv", text.as_bytes(), &["energy=E"]).unwrap().1,
        [4.0]
    );
    check_refusal(text, &["z=depth"], "--column z=depth matched nothing");
    check_refusal(text, &["enrgy=E"], "--column enrgy=E matched nothing");
    check_refusal(text, &["energy"], "not of the form OURS=THEIRS");
    check_refusal("det_id,e\n", &["energy=edep"], "no column \"edep\"");
}

#[test]
fn cells_are_exact_or_refused() {
    assert_eq!(cell("238697583478833153"), Ok(238_697_583_478_833_153u64));
    assert_eq!(cell("1 2  30"), Ok(vec![1u32, 2, 30]));
    assert_eq!([cell("TRUE"), cell("0.0")], [Ok(true), Ok(false)]);
    for (found, expected) in [
        (
            cell::<u64>("2.38697583478833e17").unwrap_err(),
            "lost its last digits",
        ),
        (cell::<u8>("256").unwrap_err(), "outside 0 to 255"),
        (cell::<u32>("-1").unwrap_err(), "outside 0 to"),
        (cell::<u32>("1.5").unwrap_err(), "not a whole number"),
        (cell::<f32>("1,5").unwrap_err(), "write a decimal point"),
        (cell::<f32>("NaN").unwrap_err(), "not a finite"),
        (cell::<f32>("1e39").unwrap_err(), "not a finite 32-bit"),
        (cell::<f32>("").unwrap_err(), "is empty"),
        (cell::<bool>("2").unwrap_err(), "not 0, 1"),
        (cell::<Vec<u32>>("1 x").unwrap_err(), "holds \"x\""),
    ] {
        assert!(found.contains(expected), "{found}");
    }
}

#[test]
fn gzip_members_are_all_read_and_a_cut_one_is_an_error() {
    let pack = |text: &str| {
        let mut encoder = flate2::write::GzEncoder::new(Vec::new(), flate2::Compression::fast());
        encoder.write_all(text.as_bytes()).unwrap();
        encoder.finish().unwrap()
    };
    let bytes = [pack("det_id,energy\n3,1\n"), pack("4,2\n")].concat();
    assert_eq!(hits("hits.csv.gz", &bytes, &[]).unwrap().0, [3, 4]);
    assert!(matches!(
        hits("hits.csv.gz", &bytes[..bytes.len() - 5], &[]),
        Err(Error::Read { .. })
    ));
}

#[test]
fn long_files_keep_their_order_and_report_their_first_fault() {
    let rows: String = (0..150_000).map(|row| format!("{row},1.25\r\n")).collect();
    let text = format!("det_id,energy\r\n{rows}");
    assert!(
        hits("hits.csv", text.as_bytes(), &[])
            .unwrap()
            .0
            .into_iter()
            .eq(0..150_000)
    );
    let damaged = text
        .replace("\n120000,", "\nx,")
        .replace("\n149000,", "\ny,");
    let message = hits("hits.csv", damaged.as_bytes(), &[])
        .unwrap_err()
        .to_string();
    assert!(
        message.contains("line 120002, column det_id: \"x\""),
        "{message}"
    );
}

fn events(text: &str, grouping: Grouping) -> Result<Vec<String>> {
    with_file("events.csv", text.as_bytes(), |path| {
        let events = Events::open(path, &Schema::new(["x"]), &Renames::default(), grouping)?;
        events
            .map(|event| {
                event.and_then(|(id, rows)| Ok(format!("{id}: {:?}", rows.column::<u8>("x")?)))
            })
            .collect()
    })
}

#[test]
fn run_and_event_columns_separate_events() {
    let read = |text| events(text, Grouping::Consecutive).unwrap();
    assert_eq!(read("x\n1\n2\n"), ["the event: [1, 2]"]);
    assert_eq!(
        read("event,x\n9,1\n9.0,2\n4,3\n"),
        ["event 9: [1, 2]", "event 4: [3]"]
    );
    assert_eq!(
        read("run,event,x\n1,5,1\n2,5,2\n"),
        ["run 1, event 5: [1]", "run 2, event 5: [2]"]
    );
    assert_eq!(read("event,x\n"), [""; 0]);
}

#[test]
fn a_scattered_event_is_gathered_or_refused_and_never_split() {
    let text = "event,x\n2,1\n1,2\n2,3\n";
    assert!(matches!(
        events(text, Grouping::Consecutive),
        Err(Error::ScatteredEvent {
            position: hep_tables::Position::Line(4),
            ..
        })
    ));
    assert_eq!(
        events(text, Grouping::Scattered).unwrap(),
        ["event 1: [2]", "event 2: [1, 3]"]
    );
}

#[test]
fn short_numbers_equal_the_standard_librarys() {
    let mut random = ChaCha8Rng::seed_from_u64(1);
    // The first lie halfway between two `f32`, or round to there as an `f64`.
    let mut cells = [
        "16777217",
        "8388608.5",
        "1.00000005960464",
        "-0",
        ".5",
        "5.",
        "9007199254740993",
    ]
    .map(str::to_owned)
    .to_vec();
    for _ in 0..200_000 {
        let mut cell: String = (0..random.random_range(1..19))
            .map(|_| random.random_range('0'..='9'))
            .collect();
        if random.random_bool(0.8) {
            cell.insert(random.random_range(0..=cell.len()), '.');
        }
        cells.push(if random.random() {
            format!("-{cell}")
        } else {
            cell
        });
        let low = random.random_range(1f32..1e6);
        cells.push(
            format!("{:.15}", (f64::from(low) + f64::from(low.next_up())) / 2.0)[..16].to_owned(),
        );
    }
    let rows = with_file(
        "x.csv",
        format!("x\n{}", cells.join("\n")).as_bytes(),
        |path| Reader::open(path, &Schema::new(["x"]), &Renames::default())?.read_all(),
    );
    let rows = rows.unwrap();
    let found = rows
        .column::<f32>("x")
        .unwrap()
        .into_iter()
        .zip(rows.column::<f64>("x").unwrap());
    for (cell, (narrow, wide)) in cells.iter().zip(found) {
        assert_eq!(
            narrow.to_bits(),
            cell.parse::<f32>().unwrap().to_bits(),
            "{cell}"
        );
        assert_eq!(
            wide.to_bits(),
            cell.parse::<f64>().unwrap().to_bits(),
            "{cell}"
        );
    }
    for text in [".", "-", "-.", "1.2.3", "1-2", "--1", "1:", "1/", "1é"] {
        assert!(
            cell::<f64>(text).is_err() && cell::<i64>(text).is_err(),
            "{text}"
        );
    }
}

#[test]
fn names_are_found_without_a_schema() {
    for text in [
        "det_id,energy\n3,0.5\n",
        "\u{feff}\"det_id\";\"energy\";\r\n3;0.5;\r\n",
        "Hit energy by cell and layer\n\nExported,today\ndet_id,energy\n3,0.5\n",
        ",det_id,energy\n0,3,0.5\n",
        "# det_id energy\n3.000e+00   0.5\n",
        "#det_id\tenergy\n",
        "det_id, energy\nHB, high\n",
    ] {
        assert_eq!(
            with_file("t.csv", text.as_bytes(), |path| column_names(path)).unwrap(),
            ["det_id", "energy"],
            "{text:?}"
        );
    }
}

#[test]
fn a_schema_may_have_aliases_and_name_a_headerless_files_fields() {
    let schema = Schema::new(["x", "energy"])
        .optional(["z"])
        .alias("energy", "weight")
        .headerless(["x", "energy", "z"]);
    let read = |text: &str| {
        let rows = with_file("t.csv", text.as_bytes(), |path| {
            Reader::open(path, &schema, &Renames::default())?.read_all()
        })?;
        Ok::<_, Error>((rows.column::<u8>("energy")?, rows.has("z")))
    };
    for (text, has_z) in [
        ("1, 2.00\n3, 4\n", false),
        ("# note\n1;2;0\n3;4;0", true),
        ("weight,x\n2,1\n4,3", false),
        ("weight,x,energy\n0,0,2\n0,0,4", false),
    ] {
        assert_eq!(read(text).unwrap(), (vec![2, 4], has_z), "{text:?}");
    }
    crate::check_error(read("1,2,3,4\n"), "no header line");
    crate::check_error(read("1,2\n3,y\n"), "line 2, column energy");
}

#[test]
fn line_ends_and_quotes_may_lie_across_the_borders_of_chunks() {
    // Rows of an odd length put each of their bytes at some border.
    for (row, n_lines) in [
        ("1,2,abc\r\n", 1),
        ("1,2.,\"\"\"\r\n\"\r\n", 2),
        ("1,2,\r", 1),
    ] {
        let n_rows = 1 << 18;
        let text = format!("det_id,energy,note\n{}", row.repeat(n_rows));
        assert_eq!(
            hits("hits.csv", text.as_bytes(), &[]).unwrap().0,
            vec![1; n_rows]
        );
        let message = hits("hits.csv", (text + "x").as_bytes(), &[])
            .unwrap_err()
            .to_string();
        assert!(
            message.contains(&format!("line {}: 1 fields", n_rows * n_lines + 2)),
            "{message}"
        );
    }
}
