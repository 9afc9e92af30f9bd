//! `strips cluster`.

use std::collections::BTreeSet;
use std::path::PathBuf;

use gpu_core::Backend;
use hep_tables::{Rows, Values};
use sistrip_clusters::{
    Cabling, Clustered, Clusterizer, Clusters, Conditions, Digis, DropSummary, Settings,
};

use super::Damage;
use super::conditions::read_conditions;
use super::input::{open_digis, read_cabling, side_by_side, with_digis};
use crate::columns::{Table, table};
use crate::frame::{Origin, Run, Source, execute};
use crate::plot::Histogram;
use crate::{Error, Job, Options, Report, Result};

/// Finds strip clusters by the three-threshold algorithm.
#[derive(Clone, Debug, serde::Serialize)]
#[non_exhaustive]
pub struct Cluster {
    /// FRD files named `.raw`, or tables of `det_id,strip,adc`.
    pub input: Vec<PathBuf>,
    /// A table of `det_id,strip,noise,gain,bad`, or a `.strips` file packed from one.
    pub conditions: Option<PathBuf>,
    /// For a first look without `conditions`: the noise of every strip, in ADC counts.
    pub noise: Option<f32>,
    /// With `noise`: the gain of every strip, or else 1.
    pub gain: Option<f32>,
    /// A table of `det_id,apv_pair,fed_id,fed_ch`, which raw data needs.
    pub cabling: Option<PathBuf>,
    /// The thresholds, and the checks on raw data.
    pub settings: Settings,
    /// What to do about damaged raw data.
    pub damage: Damage,
}

impl Cluster {
    /// The job without cabling, with default settings.
    pub fn new(input: impl Into<PathBuf>, conditions: impl Into<PathBuf>) -> Self {
        Self {
            input: vec![input.into()],
            conditions: Some(conditions.into()),
            noise: None,
            gain: None,
            cabling: None,
            settings: Settings::default(),
            damage: Damage::default(),
        }
    }

    /// Whether the files are raw data, and not digis.
    fn is_raw(&self, files: &[PathBuf]) -> Result<bool> {
        let is_raw = |file: &&PathBuf| hep_tables::extension(file) == "raw";
        let (raw, table) = (
            files.iter().find(is_raw),
            files.iter().find(|file| !is_raw(file)),
        );
        match (raw, table) {
            (Some(_), Some(table)) => Err(Error::in_file(
                table,
                "the inputs must all be .raw files, or all be tables",
            )),
            (Some(raw), None) if self.cabling.is_none() => Err(Error::in_file(
                raw,
                "raw data needs --cabling, which maps FED channels to modules",
            )),
            (None, Some(table)) if self.damage.dropped.is_some() => Err(Error::in_file(
                table,
                "--dropped is for raw data, and these are digis",
            )),
            _ => Ok(raw.is_some()),
        }
    }

    fn conditions(&self, run: &mut Run, cabling: Option<&Cabling>) -> Result<Conditions> {
        match (&self.conditions, self.noise, self.gain) {
            (Some(path), None, None) => read_conditions(run, path),
            (Some(_), ..) => Err(Error::settings(
                "--noise and --gain stand in for --conditions: give one or the other",
            )),
            (None, None, _) => Err(Error::settings(
                "clustering needs --conditions, or for a first look --noise",
            )),
            (None, Some(noise), gain) => {
                let gain = gain.unwrap_or(1.0);
                run.report.warn(format!(
                    "no conditions were given: every strip counts as good, with noise {noise} and gain {gain}"
                ));
                let det_ids = cabling.map(Cabling::det_ids).unwrap_or_default();
                Conditions::uniform(&det_ids, noise, gain).map_err(Error::settings)
            }
        }
    }

    fn stream<T: Send>(
        &self,
        run: &mut Run,
        events: Source<T>,
        start: impl Fn(Backend) -> Result<Engine> + Sync,
        find: impl Fn(&mut Engine, &Origin, T) -> Result<Clustered> + Sync,
    ) -> Result<()> {
        let mut drops = DropSummary::default();
        let (mut charges, mut widths) = (
            Histogram::new(0.0..1000.0, 125),
            Histogram::new(0.5..24.5, 24),
        );
        let (mut n_without_conditions, mut n_without_charge) = (0, 0);
        let sinks = self.damage.sinks(run.sink(columns(Clusters::default())));
        let wants_plot = run.wants_plot();
        run.stream(
            events,
            sinks,
            start,
            |engine, origin, event| {
                let Clustered {
                    clusters,
                    dropped,
                    n_digis_without_conditions,
                    ..
                } = find(engine, origin, event)?;
                let counts = (n_digis_without_conditions, clusters.n_zero_charge());
                let drawn = wants_plot.then(|| (clusters.charge.clone(), clusters.size.clone()));
                Ok((
                    self.damage.tables(columns(clusters), &dropped),
                    (dropped, counts, drawn),
                ))
            },
            |_, _, (dropped, counts, drawn)| {
                drops.add(&dropped);
                n_without_conditions += counts.0;
                n_without_charge += counts.1;
                let (charge, size) = drawn.unwrap_or_default();
                charges.fill(charge);
                widths.fill(size);
                Ok(())
            },
        )?;
        self.damage.warn(run, &drops);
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
        let histograms = [
            (["Charge", "charge, ADC counts", "clusters"], charges),
            (["Width", "width, strips", "clusters"], widths),
        ];
        run.plot(|| side_by_side("Strip clusters", histograms))
    }
}

impl Job for Cluster {
    fn run(&self, options: &Options) -> Result<Report> {
        execute("strips cluster", self, options, |run| {
            let files = run.inputs.expand(&self.input)?;
            let is_raw = self.is_raw(&files)?;
            let cabling = self
                .cabling
                .as_ref()
                .map(|path| read_cabling(run, path))
                .transpose()?;
            let conditions = self.conditions(run, cabling.as_ref())?;
            let start = |backend| {
                let clusterizer = Clusterizer::new(
                    &conditions,
                    cabling.as_ref(),
                    self.settings.clone(),
                    backend,
                );
                let clusterizer = clusterizer.map_err(|cause| match (&cause, &self.cabling) {
                    (sistrip_clusters::Error::CablingMismatch { .. }, Some(file)) => {
                        Error::in_file(file, cause)
                    }
                    _ => Error::settings(cause),
                })?;
                Ok(Engine {
                    clusterizer,
                    backend,
                    det_ids: BTreeSet::new(),
                })
            };
            if is_raw {
                let events = self.damage.open(run, &files)?;
                self.stream(run, events, start, |engine, origin, event| {
                    engine
                        .clusterizer
                        .run_raw(&event)
                        .map_err(|cause| origin.blame(cause))
                })
            } else {
                let events = open_digis(run, &files)?;
                self.stream(run, events, start, |engine, origin, rows: Rows| {
                    with_digis(&rows, origin, |digis| engine.run_digis(digis, self))
                })
            }
        })
    }
}

struct Engine {
    clusterizer: Clusterizer,
    backend: Backend,
    /// The modules that stand-in conditions cover.
    det_ids: BTreeSet<u32>,
}

impl Engine {
    /// Nothing lists a table's modules beforehand, so stand-in conditions grow as they appear.
    fn run_digis(
        &mut self,
        digis: Digis<'_>,
        job: &Cluster,
    ) -> sistrip_clusters::Result<Clustered> {
        if let Some(noise) = job.noise {
            let n_known = self.det_ids.len();
            self.det_ids
                .extend(digis.det_id.chunk_by(|a, b| a == b).map(|run| run[0]));
            if self.det_ids.len() > n_known {
                let det_ids = Vec::from_iter(self.det_ids.iter().copied());
                let conditions = Conditions::uniform(&det_ids, noise, job.gain.unwrap_or(1.0))?;
                self.clusterizer =
                    Clusterizer::new(&conditions, None, job.settings.clone(), self.backend)?;
            }
        }
        self.clusterizer.run_digis(digis)
    }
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
