//! The kinds whose rows have several forms, conversion to fC, and differences between tables.

use hcal_conditions::{Column, Era, Kind, Result, Table, WarningKind};

use crate::assert_refused;
use crate::detector::Detector;

fn read(text: &str, kind: Kind) -> Result<Table> {
    Ok(Table::read(text, kind, Era::Run3, None)?.0)
}

#[test]
fn a_quality_word_may_come_in_any_base_or_by_name() {
    let word = |form: &str| {
        let text = format!("1 1 1 HB {form}");
        let (table, report) = Table::read(text, Kind::ChannelQuality, Era::Run3, None)?;
        let warnings: Vec<_> = report.warnings.iter().map(|warning| warning.kind).collect();
        Result::<_>::Ok((table.columns().remove(0).1, warnings))
    };
    for (form, value) in [
        ("(hex) 8020 43180401", 0x8020),
        ("(HEX) 0xffffffff", 0xffff_ffff),
        ("(dec) 8020 1125647361", 8020),
        ("0x8020", 0x8020),
        ("2 42006081", 2),
        ("GOOD", 0),
        ("Dead 43180401", 32),
    ] {
        assert_eq!(
            word(form).unwrap(),
            (Column::Integer(vec![value]), vec![]),
            "{form}"
        );
    }
    let doubtful = (
        Column::Integer(vec![8020]),
        vec![WarningKind::AssumedDecimal],
    );
    assert_eq!(word("8020").unwrap(), doubtful);
    assert_refused(word("POOR"), &["line 1: ", "\"POOR\"", "GOOD"]);
    assert_refused(word("(hex) 80g0"), &["\"80g0\"", "hexadecimal"]);
    assert_refused(word("(hex)"), &["too few values"]);
    let table = read("1 1 1 HB (dec) 32800", Kind::ChannelQuality).unwrap();
    assert!(table.to_string().ends_with(" HB (hex) 8020 43180401\n"));
}

#[test]
fn a_lower_triangle_is_the_whole_covariance() {
    let widths = |values| read(&format!("#U fC\n1 1 1 HB {values}"), Kind::PedestalWidths);
    assert_eq!(
        widths("1 -2 3 4 5 6 7 8 9 10 43180401").unwrap(),
        widths("1 -2 4 7  -2 3 5 8  4 5 6 9  7 8 9 10").unwrap()
    );
    assert_refused(widths("1 0 -3 0 0 1 0 0 0 1"), &["covariance11 is \"-3\""]);
    assert_refused(widths("1 0 1 0 0 1 0 0 0 1 0 0 0"), &["need 10 or 16"]);
}

#[test]
fn constants_and_other_parts_are_written_back() {
    let text = "  RctLsb 0.5\ngain,0.177\n29\t1 1 HF 0.7 1 0 48006E81\n1 1 1 HB 1.2 1 0\n";
    let table = read(text, Kind::LutMetadata).unwrap();
    assert_eq!(table.nominal_gain(), Some(0.177));
    assert_eq!(
        table.to_string(),
        "RctLsb 0.5\nGain 0.177\n# eta phi dep det rcalib granularity threshold DetId\n    \
         1   1   1  HB 1.2 1 0 43180401\n29 1 1 HF 0.7 1 0 48006E81\n"
    );
    assert_refused(
        read("\nGain 0", Kind::LutMetadata),
        &["line 2: Gain is \"0\""],
    );
}

/// A QIE11's codes 15 and 16 are 1.5 counts apart, and later ones 2. A count is 2 fC here.
#[test]
fn widths_are_scaled_by_the_pedestals_bin_in_either_unit() {
    let mut detector = Detector::ideal(&[2]);
    detector.channels[0].slopes = [0.5; 16];
    let qie_data = detector.table(Kind::QieData);
    let widths = read("#U ADC\n1 1 1 HB 1 1 1 1 1 1 1 1 1 1", Kind::PedestalWidths).unwrap();
    for means in [
        "#U ADC\n1 1 1 HB 3 15.5 17 0",
        "#U fC\n1 1 1 HB 6 31.5 37 -1",
    ] {
        let means = read(means, Kind::Pedestals).unwrap();
        let in_fc = widths.in_fc(&qie_data, None, Some(&means)).unwrap();
        assert_eq!(
            in_fc.get(0).unwrap()[..8],
            [4.0, 6.0, 8.0, 4.0, 6.0, 9.0, 12.0, 6.0]
        );
        assert_eq!(in_fc.in_fc(&qie_data, None, Some(&means)).unwrap(), in_fc);
    }
    assert_refused(
        widths.in_fc(&qie_data, None, None),
        &["needs the pedestals"],
    );
    assert_refused(
        qie_data.in_fc(&qie_data, None, None),
        &["expected pedestals"],
    );
}

#[test]
fn a_diff_lists_changed_added_and_removed_values() {
    let old = read(
        "1 1 1 HB 1 2 4 8\n1 1 2 HB 0 0 0 0\n1 1 3 HB 1 1 1 1",
        Kind::Gains,
    )
    .unwrap();
    let new = read(
        "1 1 1 HB 1 2.5 4.25 8\n1 1 3 HB 1 1 1 1\n1 1 4 HB 5 6 7 8",
        Kind::Gains,
    )
    .unwrap();
    let found = |tolerance| -> Vec<_> {
        let differences = old.diff(&new, tolerance).unwrap().into_iter();
        differences
            .map(|d| (d.channel.depth(), d.field, d.old, d.new))
            .collect()
    };
    let exact = found(0.0);
    assert_eq!(exact.len(), 10);
    assert_eq!(
        exact[..3],
        [
            (1, 1, Some(2.0), Some(2.5)),
            (1, 2, Some(4.0), Some(4.25)),
            (2, 0, Some(0.0), None)
        ]
    );
    assert_eq!(exact[9], (4, 3, None, Some(8.0)));
    assert_eq!(found(0.1), [&exact[..1], &exact[2..]].concat());

    let [before, after] = ["8000", "8001"]
        .map(|word| read(&format!("1 1 1 HB (hex) {word}"), Kind::ChannelQuality).unwrap());
    assert_eq!(before.diff(&after, 0.1).unwrap()[0].new, Some(32_769.0));
    let [adc, fc] = ["ADC", "fC"].map(|unit| read(&format!("#U {unit}"), Kind::Pedestals).unwrap());
    assert_refused(adc.diff(&fc, 0.0), &["in ADC and the other in fC"]);
    assert_refused(
        old.diff(&after, 0.0),
        &["expected gains", "channel-quality"],
    );
    assert_refused(old.diff(&new, -1.0), &["tolerance is -1"]);
}
