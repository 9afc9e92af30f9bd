//! `strips cluster`.

use std::path::{Path, PathBuf};

use gpu_core::Backend;
use hep_tables::{EventId, Rows, Schema, Values};
use sistrip_clusters::{
    Clustered, Clusterizer, Clusters, Conditions, Digis, DropSummary, Settings, StripColumns,
};

use super::input::{open_raw, read_cabling, warn_of_drops};
use crate::columns::{Table, table};
use crate::frame::{Origin, Run, Source, execute};
use crate::plot::{Histogram, Marks, Plot};
use crate::{Error, Job, Options, Report, Result};

/// Finds strip clusters by the three-threshold algorithm.
#[derive(Clone, Debug, serde::Serialize)]
#[non_exhaustive]
pub struct Cluster {
    /// FRD files named `.raw`, or tables of `det_id,strip,adc`.
    pub input: Vec<PathBuf>,
    /// A table of `det_id,strip,noise,gain,bad`.
    pub conditions: Option<PathBuf>,
    /// A table of `det_id,apv_pair,fed_id,fed_ch`, which raw data needs.
    pub cabling: Option<PathBuf>,
    /// The thresholds, and the checks on raw data.
    pub settings: Settings,
}

impl Cluster {
    /// The job without cabling, with default settings.
    pub fn new(input: impl Into<PathBuf>, conditions: impl Into<PathBuf>) -> Self {
        Self {
            input: vec![input.into()],
            conditions: Some(conditions.into()),
            cabling: None,
            settings: Settings::default(),
        }
    }
}

impl Job for Cluster {
    fn run(&self, options: &Options) -> Result<Report> {
        let conditions = self
            .conditions
            .as_deref()
            .ok_or_else(|| Error::settings("clustering needs --conditions"))?;
        execute("strips cluster", self, options, |run| {
            let files = run.inputs.expand(&self.input)?;
            let is_raw = hep_tables::extension(&files[0]) == "raw";
            if is_raw && self.cabling.is_none() {
                let cause = "raw data needs --cabling, which maps FED channels to modules";
                return Err(Error::in_file(&files[0], cause));
            }
            let cabling = read_cabling(run, self.cabling.as_deref())?;
            let conditions = read_conditions(run, conditions)?;
            let start = |backend| {
                let engine = Clusterizer::new(
                    &conditions,
                    cabling.as_ref(),
                    self.settings.clone(),
                    backend,
                );
                engine.map_err(|cause| match (&cause, &self.cabling) {
                    (sistrip_clusters::Error::CablingMismatch { .. }, Some(file)) => {
                        Error::in_file(file, cause)
                    }
                    _ => Error::settings(cause),
                })
            };
            if is_raw {
                let events = open_raw(run, &files)?;
                cluster(run, events, start, |engine, origin, event| {
                    engine.run_raw(&event).map_err(|cause| origin.blame(cause))
                })
            } else {
                let (_, events) =
                    run.open_events(&files, &Schema::new(["det_id", "strip", "adc"]))?;
                cluster(run, events, start, |engine, origin, rows: Rows| {
                    let digis = Digis {
                        det_id: &rows.column("det_id")?,
                        strip: &rows.column("strip")?,
                        adc: &rows.column("adc")?,
                    };
                    engine
                        .run_digis(digis)
                        .map_err(|cause| Error::in_rows(&rows, cause.row(), origin.id, cause))
                })
            }
        })
    }
}

fn read_conditions(run: &mut Run, path: &Path) -> Result<Conditions> {
    let rows = run.read_table(
        path,
        &Schema::new(["det_id", "strip", "noise", "gain", "bad"]),
    )?;
    let conditions = Conditions::from_strips(StripColumns {
        det_id: &rows.column("det_id")?,
        strip: &rows.column("strip")?,
        noise: &rows.column("noise")?,
        gain: &rows.column("gain")?,
        bad: &rows.column("bad")?,
    });
    conditions.map_err(|cause| Error::in_rows(&rows, cause.row(), EventId::default(), cause))
}

fn cluster<T: Send>(
    run: &mut Run,
    events: Source<T>,
    start: impl Fn(Backend) -> Result<Clusterizer> + Sync,
    find: impl Fn(&mut Clusterizer, &Origin, T) -> Result<Clustered> + Sync,
) -> Result<()> {
    let (mut drops, mut charges) = (DropSummary::default(), Histogram::new(0.0..1000.0, 125));
    let (mut n_without_conditions, mut n_without_charge) = (0, 0);
    let sink = run.sink(columns(Clusters::default()));
    let wants_plot = run.wants_plot();
    run.stream(
        events,
        vec![sink],
        start,
        |engine, origin, event| {
            let found = find(engine, origin, event)?;
            let counts = (
                found.n_digis_without_conditions,
                found.clusters.n_zero_charge(),
            );
            let drawn = wants_plot.then(|| found.clusters.charge.clone());
            Ok((
                vec![columns(found.clusters)],
                (found.dropped, counts, drawn),
            ))
        },
        |_, _, (dropped, counts, drawn)| {
            drops.add(&dropped);
            n_without_conditions += counts.0;
            n_without_charge += counts.1;
            charges.fill(drawn.unwrap_or_default());
            Ok(())
        },
    )?;
    warn_of_drops(run, &drops);
    if n_without_conditions > 0 {
        run.report.warn(format!(
            "{n_without_conditions} digis were left out: the conditions lack their modules"
        ));
    }
    if n_without_charge > 0 {
        run.report.warn(format!(
            "{n_without_charge} clusters have no charge, so their barycenter is NaN"
        ));
    }
    run.plot(|| Plot {
        title: "Strip clusters".to_owned(),
        labels: ["charge, ADC counts", "clusters"],
        marks: Marks::Histogram(charges),
    })
}

fn columns(clusters: Clusters) -> Table {
    let adcs =
        Values::lists((0..clusters.len()).map(|row| clusters.amplitudes(row).iter().copied()));
    table! {
        "det_id": clusters.det_id,
        "first_strip": clusters.first_strip,
        "size": clusters.size,
        // A sum of whole amplitudes.
        "charge": clusters.charge.iter().map(|&charge| charge as u32).collect::<Values>(),
        "barycenter": clusters.barycenter,
        "adcs": adcs,
    }
}
