//! CMS's own files, against what CMSSW made of them.

use std::collections::HashMap;
use std::sync::Arc;

use hcal_conditions::{
    Backend, ChannelId, Conditions, Era, Error, Kind, Reconstructor, Report, Result, Settings,
    Status, Subdetector, Table, Unit, WarningKind,
};
use rand::SeedableRng;
use rand_chacha::ChaCha8Rng;
use test_support::{Table as Csv, data_file, on_each_backend, read_bytes};

use crate::detector::{Channel, Columns, Detector, Digi, old_raw_id};
use crate::{assert_refused, reconstruct, reference, settings};

on_each_backend!(
    lut_corrections_are_flattened_as_in_cmssw,
    run3_pedestals_sit_at_cmssws_indices,
    qie8_charges_are_cmssws,
    a_run1_chain_matches_the_f64_reference,
    energies_follow_a_production_log,
);

fn text(name: &str) -> Option<Vec<u8>> {
    data_file(format!("hcal/{name}.txt.gz")).map(read_bytes)
}

fn expected(name: &str) -> Option<Csv> {
    data_file(format!("hcal/expected/{name}")).map(Csv::read)
}

fn ids(csv: &Csv) -> Vec<ChannelId> {
    let [ieta, iphi, depth] = ["ieta", "iphi", "depth"].map(|name| csv.column::<i32>(name));
    let id = |(i, name): (usize, &String)| {
        ChannelId::new(
            Subdetector::from_name(name).unwrap(),
            ieta[i],
            iphi[i],
            depth[i],
        )
        .unwrap()
    };
    csv.column::<String>("subdet")
        .iter()
        .enumerate()
        .map(id)
        .collect()
}

/// The HB and HE rows of a file, split without the crate's reader.
fn plain_rows(text: &[u8], width: usize) -> Vec<(ChannelId, Vec<f32>)> {
    let parse = |line: &str| {
        let fields: Vec<_> = line.split_whitespace().collect();
        let subdetector =
            Subdetector::from_name(fields.get(3)?).filter(|&part| part <= Subdetector::Endcap)?;
        let [ieta, iphi, depth] = [0, 1, 2].map(|i| fields[i].parse().unwrap());
        let values = fields[4..4 + width]
            .iter()
            .map(|field| field.parse().unwrap())
            .collect();
        Some((
            ChannelId::new(subdetector, ieta, iphi, depth).unwrap(),
            values,
        ))
    };
    str::from_utf8(text)
        .unwrap()
        .lines()
        .filter_map(parse)
        .collect()
}

/// The files of a working chain for Run 1, with their kinds.
const RUN1_CHAIN: [(&str, Kind); 4] = [
    ("run1/qiedata_run220500", Kind::QieData),
    ("run1/pedestals_adc_v1", Kind::Pedestals),
    ("run1/gains_physics50", Kind::Gains),
    ("run1/miscalib_factors_10pb", Kind::RespCorrs),
];

fn run1_conditions() -> Option<Arc<Conditions>> {
    let read = |&(name, kind): &(&str, Kind)| {
        Some(Arc::new(
            Table::read(text(name)?, kind, Era::Run1, None).unwrap().0,
        ))
    };
    let tables = RUN1_CHAIN.iter().map(read).collect::<Option<Vec<_>>>()?;
    Some(Arc::new(Conditions::new(tables, None).unwrap()))
}

#[test]
fn channels_and_indices_are_cmssws() {
    for &era in Era::ALL {
        let Some(csv) = expected(&format!("channels_{era}.csv.gz")) else {
            return;
        };
        let ids = ids(&csv);
        let channels: Vec<_> = csv
            .column("dense_index")
            .into_iter()
            .zip(ids.clone())
            .collect();
        assert!(era.channels() == channels, "{era}");
        for (raw, &id) in csv.column("raw_id_old").into_iter().zip(&ids) {
            assert_eq!(
                (ChannelId::from_raw(raw).unwrap(), raw),
                (id, old_raw_id(id))
            );
        }
        if era == Era::Run3 {
            assert!(
                ids.iter()
                    .map(|id| id.raw())
                    .eq(csv.column::<u32>("raw_id"))
            );
        }
    }
}

fn lut_corrections_are_flattened_as_in_cmssw(backend: Backend) {
    let Some(text) = text("run1/miscalib_factors_10pb") else {
        return;
    };
    let csv = expected("miscalib_factors_10pb_flat.csv.gz").unwrap();
    let (table, _) = Table::read(text, Kind::LutCorrs, Era::Run1, None).unwrap();
    let table = table.read_back(backend).unwrap();
    assert!(table.values() == csv.column::<f32>("value"));
    let channels = csv
        .column::<usize>("dense_index")
        .into_iter()
        .zip(csv.column::<u32>("raw_id_old"));
    assert!(
        table
            .channels()
            .map(|(index, id)| (index, old_raw_id(id)))
            .eq(channels)
    );
}

fn run3_pedestals_sit_at_cmssws_indices(backend: Backend) {
    let Some(csv) = expected("channels_run3.csv.gz") else {
        return;
    };
    let indices: HashMap<_, usize> = ids(&csv)
        .into_iter()
        .zip(csv.column("dense_index"))
        .collect();
    for (name, unit, n_missing) in [
        ("run3/pedestals_adc_2023", Some(Unit::Adc), 0),
        ("run3/pedestals_fc_2023", None, 8),
    ] {
        let text = text(name).unwrap();
        let mut flat = vec![0.0; 8 * 23_328];
        for (id, values) in plain_rows(&text, 8) {
            flat[8 * indices[&id]..][..8].copy_from_slice(&values);
        }
        let (table, _) = Table::read(text, Kind::Pedestals, Era::Run3, unit).unwrap();
        let table = table.read_back(backend).unwrap();
        assert!(table.values() == flat, "{name}");
        assert_eq!(table.missing().count(), n_missing, "{name}");
    }
}

fn qie8_charges_are_cmssws(backend: Backend) {
    let Some(conditions) = run1_conditions() else {
        return;
    };
    let csv = expected("qie8_charge_run220500.csv.gz").unwrap();
    let [adc, capid] = ["adc", "capid"].map(|name| csv.column::<u8>(name));
    let digi = |(i, id): (usize, &ChannelId)| Digi {
        raw_id: id.raw(),
        soi: 0,
        adc: vec![adc[i]; 8],
        capid: vec![capid[i]; 8],
    };
    let digis: Vec<_> = ids(&csv).iter().enumerate().map(digi).collect();
    let mut reconstructor = Reconstructor::new(conditions, Settings::default(), backend).unwrap();
    let charges = reconstructor.charges(Columns::of(&digis).digis()).unwrap();
    assert_eq!(charges.len(), 8 * 25 * 4 * 128);
    for (i, charge) in csv.column::<f32>("charge_fc").into_iter().enumerate() {
        assert_eq!(charges[8 * i..][..8], [charge; 8], "{:?}", digis[i]);
    }
}

fn a_run1_chain_matches_the_f64_reference(backend: Backend) {
    let Some(conditions) = run1_conditions() else {
        return;
    };
    let [qie_data, pedestals, gains, factors] =
        [(0, 32), (1, 4), (2, 4), (3, 1)].map(|(i, width)| {
            plain_rows(&text(RUN1_CHAIN[i].0).unwrap(), width)
                .into_iter()
                .collect::<HashMap<_, _>>()
        });
    let channel = |&(_, id): &(usize, ChannelId)| Channel {
        offsets: qie_data[&id][..16].try_into().unwrap(),
        slopes: qie_data[&id][16..].try_into().unwrap(),
        pedestals: pedestals[&id][..].try_into().unwrap(),
        gains: gains[&id][..].try_into().unwrap(),
        resp_corr: factors[&id][0],
        ..Channel::ideal(id, 0)
    };
    let channels: Vec<_> = Era::Run1.channels().iter().map(channel).collect();
    let mut rng = ChaCha8Rng::seed_from_u64(7);
    let digis: Vec<_> = channels
        .iter()
        .map(|channel| Digi::random(channel, 10, &mut rng))
        .collect();
    let hits = reconstruct(
        &conditions,
        &Settings::default(),
        Columns::of(&digis).digis(),
        backend,
    );
    for (i, (channel, digi)) in channels.iter().zip(&digis).enumerate() {
        let expected = reference::method0(channel, Unit::Adc, digi, &Settings::default()).unwrap();
        assert_eq!(hits.status[i], Status::Ok);
        assert!(
            (f64::from(hits.energy[i]) - expected.energy).abs() <= expected.energy_tolerance,
            "{}, not {expected:?}: {channel:?}",
            hits.energy[i]
        );
    }
}

/// The log gives each capacitor's bin width, which is the inverse of its slope, and the gain to
/// three digits. It lacks the SiPM constants, whose effect on these samples is below 0.01 %.
fn energies_follow_a_production_log(backend: Backend) {
    let Some(log) = expected("method0_trace_run382250.csv") else {
        return;
    };
    let id = ChannelId::from_raw(log.column("raw_id")[0]).unwrap();
    assert_eq!(
        Era::Run3.dense_index(id),
        Some(log.column("dense_index")[0])
    );
    for sample in 0..log.n_rows() {
        let value = |name| log.column::<f32>(name)[sample];
        let channel = Channel {
            offsets: [-0.5; 16],
            slopes: [1.0 / value("bin_width_fc"); 16],
            effective_pedestals: [value("effective_pedestal_fc"); 4],
            gains: [value("gain"); 4],
            resp_corr: value("resp_corr"),
            ..Channel::ideal(id, 2)
        };
        let columns = Columns::of(&[Digi::new(&channel, 0, &[log.column("adc")[sample]; 8])]);
        let detector = Detector {
            era: Era::Run3,
            channels: vec![channel],
            pedestal_unit: Unit::Fc,
        };
        let kinds = [
            Kind::QieData,
            Kind::Pedestals,
            Kind::EffectivePedestals,
            Kind::Gains,
            Kind::RespCorrs,
        ];
        let conditions =
            Arc::new(Conditions::new(kinds.map(|kind| detector.table(kind)), None).unwrap());
        let mut reconstructor = Reconstructor::new(
            conditions,
            settings(|s| s.samples_to_add = Some(1)),
            backend,
        )
        .unwrap();
        let charge = reconstructor.charges(columns.digis()).unwrap()[0];
        let energy = reconstructor.run(columns.digis()).unwrap().energy[0];
        assert!(
            (charge / value("charge_fc") - 1.0).abs() < 1e-6,
            "sample {sample}: {charge} fC"
        );
        assert!(
            (energy / value("energy_gev") - 1.0).abs() < 1e-3,
            "sample {sample}: {energy} GeV"
        );
    }
}

#[test]
fn quirky_files_load_or_say_why_not() {
    if data_file("hcal").is_none() {
        return;
    }
    let read = |name, kind, unit| -> Result<(Table, Report)> {
        Table::read(text(name).unwrap(), kind, Era::Run1, unit)
    };
    let loads = |name,
                 kind: Kind,
                 unit,
                 [taken, skipped]: [usize; 2],
                 warnings: &[(WarningKind, usize)]| {
        let (table, report) = read(name, kind, unit).unwrap();
        let found: Vec<_> = report
            .warnings
            .iter()
            .map(|warning| (warning.kind, warning.count))
            .collect();
        assert_eq!(
            (report.rows, report.skipped.values().sum(), &found[..]),
            (taken, skipped, warnings),
            "{name}: {report:?}"
        );
        let width = if kind == Kind::Pedestals {
            4
        } else {
            kind.width()
        };
        let rows: HashMap<_, _> = plain_rows(&text(name).unwrap(), width)
            .into_iter()
            .collect();
        assert_eq!(report.missing, 5184 - rows.len(), "{name}");
        for (index, id) in table.channels() {
            assert_eq!(
                table.get(index).unwrap()[..width],
                rows[&id],
                "{name}: {id}"
            );
        }
    };
    loads("run1/gains_physics50", Kind::Gains, None, [5184, 4258], &[]);
    loads(
        "run1/pedestals_fc_v6_mc",
        Kind::Pedestals,
        None,
        [5184, 3910],
        &[],
    );
    loads(
        "run1/respcorrs_hf0.7",
        Kind::RespCorrs,
        None,
        [5184, 3910],
        &[],
    );
    loads(
        "quirks/gains_short_rows",
        Kind::Gains,
        None,
        [5184, 4186],
        &[],
    );
    loads(
        "quirks/gains_decimal_ids",
        Kind::Gains,
        None,
        [5184, 3888],
        &[(WarningKind::IdMismatch, 144)],
    );
    loads(
        "quirks/gainwidths_tabs",
        Kind::GainWidths,
        None,
        [5184, 3888],
        &[],
    );
    loads(
        "quirks/qiedata_testbeam2004",
        Kind::QieData,
        None,
        [72, 0],
        &[],
    );
    loads(
        "quirks/pedestals_crlf_partial",
        Kind::Pedestals,
        Some(Unit::Fc),
        [501, 1020],
        &[],
    );

    loads(
        "run1/timecorrs_mc_v1",
        Kind::TimeCorrs,
        None,
        [5184, 3910],
        &[],
    );

    assert!(matches!(
        read("quirks/pedestals_crlf_partial", Kind::Pedestals, None),
        Err(Error::MissingUnit)
    ));
    assert_refused(
        read("quirks/gains_ho_labelled_hb", Kind::Gains, None),
        &["line ", ",4) is not a channel of run1", "write HO"],
    );
    assert_refused(
        read("quirks/channelquality_words", Kind::LutCorrs, None),
        &["line 1:", "\"GOOD\""],
    );
    assert_refused(
        read("run3/pedestals_fc_2023", Kind::Pedestals, None),
        &["is not a channel of run1", "run3 has it"],
    );
}

#[test]
fn every_kind_of_real_file_is_written_back_whole() {
    for (name, kind, first_row) in [
        (
            "run1/channelquality_default",
            Kind::ChannelQuality,
            "(hex) 0 ",
        ),
        (
            "quirks/channelquality_words",
            Kind::ChannelQuality,
            "(hex) 0 ",
        ),
        ("run1/lutmetadata_lsb50", Kind::LutMetadata, "1.2 1 0 "),
        ("run1/timecorrs_mc_v1", Kind::TimeCorrs, "15.0 "),
        (
            "run1/pedestalwidths_adc_v1",
            Kind::PedestalWidths,
            "0.60293 -0.20809 -0.06581 -0.21992 -0.20809 0.59762 ",
        ),
        (
            "run1/pedestalwidths_fc_v6_mc",
            Kind::PedestalWidths,
            "0.71052 -0.27912 -0.06571 ",
        ),
        ("quirks/gains_short_rows", Kind::Gains, ""),
        ("run1/qiedata_run220500", Kind::QieData, ""),
    ] {
        let Some(text) = text(name) else { return };
        let (table, report) = Table::read(text, kind, Era::Run1, None).unwrap();
        assert_eq!(
            (report.rows, report.missing, &report.warnings[..]),
            (5184, 0, &[][..]),
            "{name}"
        );
        let written = table.to_string();
        assert!(
            written.contains(&format!("\n   -1   1   1  HB {first_row}")),
            "{name}"
        );
        assert_eq!(
            Table::read(written, kind, Era::Run1, None).unwrap(),
            (table, report),
            "{name}"
        );
    }
}
