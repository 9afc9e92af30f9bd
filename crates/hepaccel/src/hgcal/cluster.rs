//! The job from hits to clusters.

use std::path::PathBuf;

use gpu_core::Backend;
use hgcal_layerclusters::{
    Clusterer, Clusters, Labels, NO_TIME, NOISE, NoiseModel, Settings, Times,
};
use spline_monolith::internals::yaml_message;

use super::hits::{self, Columns, Input, Wanted};
use super::{display, tables};
use crate::columns::Table;
use crate::frame::{Inputs, Origin, Run, Sink, execute};
use crate::plot::Plot;
use crate::{Error, Job, Options, Report, Result};

/// Clusters each layer's hits with CLUE, and measures the clusters.
#[derive(Clone, Debug, serde::Serialize)]
#[non_exhaustive]
pub struct Cluster {
    /// Tables of `x,y,layer,energy`, and optionally `detid,z,sigma_noise`, `time,time_error` and
    /// `eta,phi,ieta,iphi`; or the input files of standalone CLUE or 2-D CLUEstering.
    pub hits: Vec<PathBuf>,
    /// Where to write each hit's `rho,cluster,is_seed`.
    pub labels: Option<PathBuf>,
    /// Skips CLUE, and measures the clusters that the hits' own `cluster` column gives. An
    /// `is_seed` column is optional.
    pub measure_only: bool,
    /// The parameters of CLUE, and of the positions and times.
    pub settings: Settings,
    /// Where each hit's noise comes from.
    pub noise: Noise,
    /// Other settings for events that have scintillator alone. A run that has both such events and
    /// silicon is then refused.
    pub scintillator_alone: Option<Settings>,
    /// Whether to add each cluster's `eta` and `phi`.
    pub report_angles: bool,
    /// The layer that the picture shows; by default that of the most energetic cluster.
    pub plot_layer: Option<i32>,
}

/// Where each hit's noise comes from.
#[derive(Clone, Debug, Default, PartialEq, serde::Serialize)]
#[serde(rename_all = "lowercase")]
#[non_exhaustive]
pub enum Noise {
    /// The column `sigma_noise`, or 1 without it.
    #[default]
    Column,
    /// CMSSW's [`NoiseModel`], on the columns `layer` and `sensor`.
    Cmssw,
    /// The same with the constants in a YAML or JSON file.
    File(PathBuf),
}

impl Job for Cluster {
    fn run(&self, options: &Options) -> Result<Report> {
        if self.measure_only && self.labels.is_some() {
            return Err(Error::settings(
                "--measure-only finds no labels for --labels to write",
            ));
        }
        execute("hgcal cluster", self, options, |run| self.stream(run))
    }
}

impl Cluster {
    /// The job with CMSSW's settings.
    pub fn new(hits: impl Into<PathBuf>) -> Self {
        Self {
            hits: vec![hits.into()],
            labels: None,
            measure_only: false,
            settings: Settings::default(),
            noise: Noise::Column,
            scintillator_alone: None,
            report_angles: false,
            plot_layer: None,
        }
    }

    fn stream(&self, run: &mut Run) -> Result<()> {
        let model = self.noise.model(run)?;
        let wanted = Wanted {
            labels: self.measure_only,
            sensors: model.is_some(),
        };
        let (events, has_times) = hits::open(run, &self.hits, wanted)?;
        let mut no_clusters = Clusters::default();
        no_clusters.times = has_times.then(Times::default);
        let mut sinks = vec![run.sink(tables::of_clusters(self, no_clusters, None))];
        sinks.extend(self.labels.as_deref().map(|path| Sink {
            path: Some(path),
            blank: tables::of_labels(self, Labels::default()),
            follows_input: true,
        }));

        let steps = Steps {
            job: self,
            model,
            inputs: run.inputs.clone(),
            wants_plot: run.wants_plot(),
        };
        let mut total = Tally::default();
        run.stream(
            events,
            sinks,
            |backend| Engine::new(self, false, backend),
            |engine, origin, input| steps.process(engine, origin, &input),
            |_, origin, tally| total.add(tally).map_err(|cause| origin.blame(cause)),
        )?;
        total.report(self, has_times, &mut run.report);
        run.plot(|| total.plot.unwrap_or_else(display::empty))
    }
}

impl Noise {
    fn model(&self, run: &Run) -> Result<Option<NoiseModel>> {
        match self {
            Self::Column => Ok(None),
            Self::Cmssw => Ok(Some(NoiseModel::default())),
            Self::File(path) => {
                let model: NoiseModel = serde_saphyr::from_slice(&run.read_bytes(path)?)
                    .map_err(|cause| Error::in_file(path, yaml_message(cause)))?;
                model.check().map_err(|cause| Error::in_file(path, cause))?;
                Ok(Some(model))
            }
        }
    }
}

struct Engine {
    clusterer: Clusterer,
    backend: Backend,
    /// Whether it has the settings for scintillator alone.
    is_for_tiles: bool,
}

impl Engine {
    fn new(job: &Cluster, is_for_tiles: bool, backend: Backend) -> Result<Self> {
        let settings = job.scintillator_alone.as_ref().filter(|_| is_for_tiles);
        let clusterer = Clusterer::new(settings.unwrap_or(&job.settings).clone(), backend);
        Ok(Self {
            clusterer: clusterer.map_err(Error::settings)?,
            backend,
            is_for_tiles,
        })
    }
}

/// What every stream does with an event.
struct Steps<'a> {
    job: &'a Cluster,
    model: Option<NoiseModel>,
    inputs: Inputs,
    wants_plot: bool,
}

impl Steps<'_> {
    fn process(
        &self,
        engine: &mut Engine,
        origin: &Origin,
        input: &Input,
    ) -> Result<(Vec<Table>, Tally)> {
        let (job, blame) = (self.job, |cause| input.blame(origin, cause));
        let mut columns = input.columns(origin, &self.inputs)?;
        if let Some(model) = &self.model {
            if columns.hits().sigma_noise.is_some() {
                self.inputs
                    .warn("the noise model replaces the hits' column sigma_noise");
            }
            columns.apply(model).map_err(blame)?;
        }
        let (hits, n_tiles) = (columns.hits(), columns.n_tiles());
        let is_for_tiles = job.scintillator_alone.is_some() && n_tiles > 0 && n_tiles == hits.len();
        if is_for_tiles != engine.is_for_tiles {
            *engine = Engine::new(job, is_for_tiles, engine.backend)?;
        }

        let (labels, clusters) = self.find(&mut engine.clusterer, &columns).map_err(blame)?;
        let times = clusters.times.iter().flat_map(|times| &times.time_error);
        let is_drawn = self.wants_plot && origin.is_first;
        let draw = || display::draw(&hits, &labels.cluster, &clusters, origin.id, job.plot_layer);
        let tally = Tally {
            n_hits: hits.len(),
            n_tiles,
            n_noise: labels
                .cluster
                .iter()
                .filter(|&&label| label == NOISE)
                .count(),
            n_below_cut: labels.n_below_cut,
            n_timed: times.filter(|&&error| error != NO_TIME.1).count(),
            is_for_tiles,
            plot: is_drawn
                .then(draw)
                .transpose()
                .map_err(|cause| origin.blame(cause))?,
        };
        let mut tables = vec![tables::of_clusters(job, clusters, hits.detid)];
        tables.extend(job.labels.is_some().then(|| tables::of_labels(job, labels)));
        Ok((tables, tally))
    }

    fn find(
        &self,
        clusterer: &mut Clusterer,
        columns: &Columns,
    ) -> std::result::Result<(Labels, Clusters), hgcal_layerclusters::Error> {
        if !self.job.measure_only {
            return clusterer
                .run(&columns.hits())
                .map(|found| (found.labels, found.clusters));
        }
        let clusters = clusterer.measure(
            &columns.hits(),
            &columns.cluster,
            columns.is_seed.as_deref(),
        )?;
        let mut labels = Labels::default();
        labels.cluster.clone_from(&columns.cluster);
        Ok((labels, clusters))
    }
}

/// What the summary says, of one event or of all.
#[derive(Default)]
struct Tally {
    n_hits: usize,
    n_tiles: usize,
    n_noise: usize,
    n_below_cut: usize,
    n_timed: usize,
    is_for_tiles: bool,
    plot: Option<Plot>,
}

impl Tally {
    fn add(&mut self, event: Self) -> std::result::Result<(), &'static str> {
        self.n_hits += event.n_hits;
        self.n_tiles += event.n_tiles;
        self.n_noise += event.n_noise;
        self.n_below_cut += event.n_below_cut;
        self.n_timed += event.n_timed;
        self.is_for_tiles |= event.is_for_tiles;
        self.plot = self.plot.take().or(event.plot);
        if self.is_for_tiles && self.n_tiles < self.n_hits {
            return Err(
                "some events have silicon and others only scintillator, so it is unclear what \
                        --dc, --ds and --do are for: give --scintillator-dc too",
            );
        }
        Ok(())
    }

    fn report(&self, job: &Cluster, has_times: bool, report: &mut Report) {
        let Self {
            n_hits,
            n_tiles,
            n_noise,
            n_below_cut,
            n_timed,
            ..
        } = self;
        let notes = [
            (
                true,
                format!("{n_hits} hits, of which {n_noise} are in no cluster"),
            ),
            (
                *n_tiles > 0,
                format!("{n_tiles} of the hits are scintillator"),
            ),
            (
                self.is_for_tiles,
                "--dc, --ds and --do were taken as distances in eta and phi".to_owned(),
            ),
            (
                job.settings.energy_cut.is_some(),
                format!("{n_below_cut} hits are below the energy cut"),
            ),
            (has_times, format!("{n_timed} clusters have a time")),
        ];
        report.notes.extend(
            notes
                .into_iter()
                .filter_map(|(applies, note)| applies.then_some(note)),
        );
        if *n_hits > 0 && n_noise == n_hits && !job.measure_only {
            report.warn(
                "no hit is dense enough to be a seed: that takes a density of --kappa times its \
                 sigma_noise, which is 1 without that column or --noise-model",
            );
        }
    }
}
