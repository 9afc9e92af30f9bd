//! `itk seed`.

use std::path::PathBuf;

use gpu_core::Backend;
use hep_tables::{Rows, Schema, Values};
use itk_offload::{
    ConnectionTable, DetectorModel, GbtsSeeder, GbtsSettings, HitGraph, Hits, InputTable,
    LayerKind, Seeds, TripletSeeder, TripletSettings, trackml,
};

use super::display;
use super::geometry::{read_connections, read_layers};
use super::hits::{HitReader, LeftOut};
use crate::columns::{Table, table};
use crate::frame::{Companion, Origin, Run, Sink, execute};
use crate::plot::Plot;
use crate::{Error, Job, Options, Report, Result};

/// A way of finding seeds, with its cuts.
#[derive(Clone, Debug, serde::Serialize)]
#[serde(rename_all = "lowercase")]
#[non_exhaustive]
pub enum Algorithm {
    /// ATLAS's triplets of hits around a middle one.
    Triplets(TripletSettings),
    /// Graph-based track seeding: chains of four or more hits.
    Gbts(GbtsSettings),
}

/// Finds track seeds.
#[derive(Clone, Debug, serde::Serialize)]
#[non_exhaustive]
pub struct Seed {
    /// TrackML's hits, ACTS's space points or measurements, or tables of `x,y,z,layer` and
    /// optionally `hit_id,width`, in mm.
    pub hits: Vec<PathBuf>,
    /// The seeder.
    pub algorithm: Algorithm,
    /// A table of `layer,type,ref,min,max`. Without it, TrackML's and ACTS's files get TrackML's
    /// layers, and the layers of other hits are estimated from each event.
    pub layers: Option<PathBuf>,
    /// For GBTS, a connection table. Without it, TrackML's pixel layers get their preset, and other
    /// layers are joined as straight tracks would cross them.
    pub connections: Option<PathBuf>,
    /// Tables of `hit_id,ch1`, which give the cluster widths.
    pub cells: Vec<PathBuf>,
    /// The cells' pitch along `ch1` in mm; by default TrackML's.
    pub cell_pitch: f32,
    /// Whether the hits of TrackML's and ACTS's files take part whatever their volume.
    pub all_layers: bool,
    /// The volumes whose hits take part. With none, those files give the pixel volumes 7, 8 and 9.
    pub volumes: Vec<u32>,
    /// For GBTS, where to write each event's graph: `edge,inner,outer,neighbours`.
    pub graph: Option<PathBuf>,
}

/// What is known of the detector before any event is read.
struct Detector {
    model: Option<DetectorModel>,
    connections: Option<ConnectionTable>,
}

enum Seeder {
    Triplets(Box<TripletSeeder>),
    Gbts(Box<GbtsSeeder>),
}

#[derive(Default)]
struct Tally {
    display: Option<Plot>,
    mismatch: Option<String>,
    left_out: LeftOut,
    n_wide: u64,
    n_unconnected: u64,
}

impl Seed {
    /// The job on a hits file alone.
    pub fn new(hits: impl Into<PathBuf>, algorithm: Algorithm) -> Self {
        Self {
            hits: vec![hits.into()],
            algorithm,
            layers: None,
            connections: None,
            cells: Vec::new(),
            cell_pitch: trackml::PIXEL_PITCH,
            all_layers: false,
            volumes: Vec::new(),
            graph: None,
        }
    }

    fn detector(&self, run: &mut Run, reader: &HitReader) -> Result<Detector> {
        let is_gbts = matches!(self.algorithm, Algorithm::Gbts(_));
        if !is_gbts && (self.connections.is_some() || self.graph.is_some()) {
            return Err(Error::settings(
                "--connections and --graph are for --algorithm gbts",
            ));
        }
        let model = self
            .layers
            .as_ref()
            .map(|path| read_layers(run, path))
            .transpose()?;
        let model = model.or_else(|| reader.has_volumes.then(trackml::detector));
        let given = self
            .connections
            .as_ref()
            .map(|path| read_connections(run, path));
        let preset = (is_gbts && reader.takes_pixels()).then(trackml::connections);
        let preset = preset.filter(|table| model.as_ref().is_some_and(|model| suits(table, model)));
        let mut connections = given.transpose()?.or(preset);
        if model.is_none() {
            run.report.warn("the layers were estimated from each event's hits: give --layers for a real detector");
        }
        if is_gbts && connections.is_none() {
            run.report.warn("layers were joined as straight tracks would cross them: `itk learn` writes --connections from real ones");
            let derived = model.as_ref().map(ConnectionTable::of_straight_tracks);
            connections = derived.transpose().map_err(Error::settings)?;
        }
        Ok(Detector { model, connections })
    }

    fn seeder(
        &self,
        model: &DetectorModel,
        connections: Option<&ConnectionTable>,
        backend: Backend,
    ) -> itk_offload::Result<Seeder> {
        Ok(match (&self.algorithm, connections) {
            (Algorithm::Triplets(settings), _) => {
                Seeder::Triplets(TripletSeeder::new(model, settings.clone(), backend)?.into())
            }
            (Algorithm::Gbts(settings), Some(table)) => {
                Seeder::Gbts(GbtsSeeder::new(model, table, settings.clone(), backend)?.into())
            }
            (Algorithm::Gbts(_), None) => {
                self.seeder(model, Some(&connections_of_estimate(model)?), backend)?
            }
        })
    }

    /// A stream's seeder, if the layers are known. Otherwise this only checks the settings.
    fn start(&self, detector: &Detector, backend: Backend) -> Result<Option<Seeder>> {
        let seeder = match &detector.model {
            Some(model) => self
                .seeder(model, detector.connections.as_ref(), backend)
                .map(Some),
            None => {
                let table = trackml::connections();
                self.seeder(&trackml::detector(), Some(&table), Backend::Cpu)
                    .map(|_| None)
            }
        };
        seeder.map_err(|cause| match (&cause, &self.connections) {
            (itk_offload::Error::Connections { .. }, Some(file)) => Error::in_file(file, cause),
            _ => Error::settings(cause),
        })
    }

    fn widths(&self, origin: &Origin, rows: &Rows, hits: &Hits, cells: &Rows) -> Result<Vec<f32>> {
        let (hit_id, ch1) = (cells.column("hit_id")?, cells.column("ch1")?);
        trackml::cluster_widths(hits, &hit_id, &ch1, self.cell_pitch).map_err(|cause| {
            match cause.table() {
                Some(InputTable::Cells) => Error::in_rows(cells, cause.row(), origin.id, cause),
                Some(_) => Error::in_rows(rows, cause.row(), origin.id, cause),
                None => Error::settings(cause),
            }
        })
    }

    /// The seeds, and the graph if it is wanted.
    fn find(
        &self,
        detector: &Detector,
        (backend, seeder): &mut (Backend, Option<Seeder>),
        hits: &Hits,
    ) -> itk_offload::Result<(Seeds, HitGraph)> {
        let (mut estimated, mut hits) = (None, *hits);
        let seeder = match seeder {
            Some(seeder) => seeder,
            None => {
                let model = DetectorModel::estimate(&hits)?;
                // No seed has hits on fewer.
                if model.layers().len() < 3 {
                    return Ok(Default::default());
                }
                // One hit cannot tell a barrel from a disc, and widths mean other things on each.
                if model.layers().iter().any(|layer| layer.min == layer.max) {
                    hits.width = None;
                }
                estimated.insert(self.seeder(&model, detector.connections.as_ref(), *backend)?)
            }
        };
        let hits = &hits;
        Ok(match seeder {
            Seeder::Triplets(seeder) => (seeder.run(hits)?, HitGraph::default()),
            Seeder::Gbts(seeder) if self.graph.is_some() => {
                (seeder.run(hits)?, seeder.graph(hits)?)
            }
            Seeder::Gbts(seeder) => (seeder.run(hits)?, HitGraph::default()),
        })
    }
}

/// Layers that were estimated from a few hits are mere points, so they are lengthened first.
fn connections_of_estimate(model: &DetectorModel) -> itk_offload::Result<ConnectionTable> {
    const LEAST_LENGTH: f32 = 60.0;
    let mut layers = model.layers().to_vec();
    for barrel in layers
        .iter_mut()
        .filter(|layer| layer.kind == LayerKind::Barrel)
    {
        let margin = 0.5 * (LEAST_LENGTH - (barrel.max - barrel.min)).max(0.0);
        (barrel.min, barrel.max) = (barrel.min - margin, barrel.max + margin);
    }
    ConnectionTable::of_straight_tracks(&DetectorModel::new(layers)?)
}

/// Whether the model has every layer that the table names.
fn suits(table: &ConnectionTable, model: &DetectorModel) -> bool {
    let mut named = table
        .connections()
        .iter()
        .flat_map(|step| [step.inner, step.outer]);
    named.all(|id| model.layers().iter().any(|layer| layer.id == id))
}

impl Job for Seed {
    fn run(&self, options: &Options) -> Result<Report> {
        execute("itk seed", self, options, |run| {
            let (reader, events) =
                HitReader::open(run, &self.hits, self.all_layers, &self.volumes)?;
            let detector = self.detector(run, &reader)?;
            let schema = Schema::new(["hit_id", "ch1"]);
            let schema = schema
                .alias("hit_id", "measurement_id")
                .alias("ch1", "channel1");
            let cells =
                (!self.cells.is_empty()).then(|| Companion::open(run, &self.cells, &schema));
            let events = events.join(cells.transpose()?.into_iter().collect());
            let mut sinks = vec![run.sink(columns(Seeds::default()))];
            sinks.extend(self.graph.as_deref().map(|path| Sink {
                path: Some(path),
                ..run.sink(graph_columns(HitGraph::default()))
            }));
            let (mut total, wants_plot) = (Tally::default(), run.wants_plot());
            run.stream(
                events,
                sinks,
                |backend| Ok((backend, self.start(&detector, backend)?)),
                |engine, origin, (rows, cells)| {
                    let blame = |cause: itk_offload::Error| {
                        Error::in_rows(&rows, cause.row(), origin.id, cause)
                    };
                    let (selection, left_out) = reader.read(origin.id, &rows)?;
                    let mut hits = selection.hits();
                    let widths = cells
                        .first()
                        .map(|cells| self.widths(origin, &rows, &hits, cells));
                    let widths = widths.transpose()?;
                    hits.width = widths.as_deref().or(hits.width);
                    let (seeds, graph) = self.find(&detector, engine, &hits).map_err(blame)?;
                    let mismatch = detector.model.as_ref().map(|model| model.mismatch(&hits));
                    let tally = Tally {
                        display: (wants_plot && origin.is_first)
                            .then(|| display::event(&hits, &seeds)),
                        mismatch: mismatch.transpose().map_err(blame)?.flatten(),
                        left_out,
                        n_wide: seeds.counters.wide_hits,
                        n_unconnected: seeds.counters.unconnected_hits,
                    };
                    let mut tables = vec![columns(seeds)];
                    tables.extend(self.graph.is_some().then(|| graph_columns(graph)));
                    Ok((tables, tally))
                },
                |_, _, tally| {
                    total.add(tally);
                    Ok(())
                },
            )?;
            total.tell(&mut run.report);
            let no_event =
                || display::event(&Hits::new(&[], &[], &[], &[], &[]), &Seeds::default());
            run.plot(|| total.display.unwrap_or_else(no_event))
        })
    }
}

impl Tally {
    fn add(&mut self, later: Self) {
        self.display = self.display.take().or(later.display);
        self.mismatch = self.mismatch.take().or(later.mismatch);
        self.left_out += later.left_out;
        self.n_wide += later.n_wide;
        self.n_unconnected += later.n_unconnected;
    }

    fn tell(&self, report: &mut Report) {
        self.left_out.tell(report);
        report.warnings.extend(self.mismatch.clone());
        if let count @ 1.. = self.n_wide {
            report.notes.push(format!(
                "{count} end-cap hits were not used: their clusters are too wide"
            ));
        }
        if let count @ 1.. = self.n_unconnected {
            report.warn(format!(
                "{count} hits were not used: no connection names their layers"
            ));
        }
    }
}

fn columns(seeds: Seeds) -> Table {
    table! {
        "seed_id": (0..seeds.len() as u64).collect::<Values>(),
        "hit_ids": Values::lists(seeds.iter().map(|ids| ids.iter().copied())),
        "quality": seeds.quality,
        "pt": seeds.pt,
        "eta": seeds.eta,
        "phi": seeds.phi,
        "z0": seeds.z0,
        "d0": seeds.d0,
    }
}

fn graph_columns(graph: HitGraph) -> Table {
    let neighbours = Values::lists(graph.iter().map(|edges| edges.iter().copied()));
    table! {
        "edge": (0..graph.len() as u32).collect::<Values>(),
        "inner": graph.inner,
        "outer": graph.outer,
        "neighbours": neighbours,
    }
}
