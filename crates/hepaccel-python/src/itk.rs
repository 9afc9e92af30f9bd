//! Track seeds.

use std::path::PathBuf;
use std::sync::atomic::{AtomicBool, Ordering};

use hep_tables::{Reader, Renames, Schema};
use itk_offload::{
    Connection, ConnectionTable, DetectorModel, DeviceHits, GbtsSeeder, Hits, Layer, SeedCounters,
    Selection, TripletSeeder, trackml,
};
use pyo3::prelude::*;

use crate::calls::{Exclusive, compute};
use crate::error::Result;
use crate::input::{DeviceColumns, HostColumns, stream_on};
use crate::output::Columns;
use crate::settings::Serde;
use crate::tables::{in_file, read_text};

/// The seeds, the search's counts, and a warning if the hits do not suit the layers.
type Found = (Columns, Serde<SeedCounters>, Option<String>);
/// Pairs of an inner and an outer layer.
type Pairs = Vec<(u32, u32)>;

enum Engine {
    Triplets(Box<TripletSeeder>),
    Gbts(Box<GbtsSeeder>),
}

#[pyclass(frozen, module = "hepaccel._native")]
pub struct Seeder {
    model: DetectorModel,
    gpu: Option<usize>,
    engine: Exclusive<Engine>,
    has_compared_with_layers: AtomicBool,
}

#[pymethods]
impl Seeder {
    /// With connections the seeder is graph-based.
    #[new]
    fn new(
        py: Python<'_>,
        layers: Serde<Vec<Layer>>,
        connections: Option<Pairs>,
        settings: &Bound<'_, PyAny>,
        gpu: Option<usize>,
    ) -> Result<Self> {
        let (model, backend) = (DetectorModel::new(layers.0)?, crate::backend(gpu));
        let engine = match connections {
            Some(pairs) => {
                let Serde(settings) = settings.extract()?;
                let table = ConnectionTable::new(
                    pairs
                        .into_iter()
                        .map(|(inner, outer)| Connection::new(inner, outer, 0)),
                )?;
                Engine::Gbts(Box::new(compute(py, || {
                    Ok(GbtsSeeder::new(&model, &table, settings, backend)?)
                })?))
            }
            None => {
                let Serde(settings) = settings.extract()?;
                Engine::Triplets(Box::new(compute(py, || {
                    Ok(TripletSeeder::new(&model, settings, backend)?)
                })?))
            }
        };
        Ok(Self {
            model,
            gpu,
            engine: Exclusive::new(engine),
            has_compared_with_layers: false.into(),
        })
    }

    fn run(&self, py: Python<'_>, columns: HostColumns) -> Result<Found> {
        let hits = hits(&columns, columns.get("layer")?)?;
        self.engine.compute(py, |engine| {
            let seeds = match engine {
                Engine::Triplets(seeder) => seeder.run(&hits),
                Engine::Gbts(seeder) => seeder.run(&hits),
            }?;
            let is_first = !hits.id.is_empty() && !self.has_compared_with_layers.swap(true, Ordering::Relaxed);
            let mismatch = is_first.then(|| self.model.mismatch(&hits)).transpose()?;
            let columns = columns!(seeds => hit_ids, quality, pt, eta, phi, z0, d0; hit_ids_offsets: seeds.offsets);
            Ok((columns, Serde(seeds.counters), mismatch.flatten()))
        })
    }

    fn run_on_device(&self, py: Python<'_>, columns: DeviceColumns) -> Result<Found> {
        self.engine.compute(py, |engine| {
            let stream = &stream_on(self.gpu)?;
            let (id, layer) = (columns.get("hit_id", stream)?, columns.get("layer", stream)?);
            let (x, y, z) = (columns.get("x", stream)?, columns.get("y", stream)?, columns.get("z", stream)?);
            let width = columns.optional("width", stream)?;
            let hits = DeviceHits::new(&id, &x, &y, &z, &layer);
            let hits = width.as_ref().map_or(hits, |width| hits.with_widths(width));
            let seeds = match engine {
                Engine::Triplets(seeder) => seeder.run_on_device(&hits),
                Engine::Gbts(seeder) => seeder.run_on_device(&hits),
            }?;
            let columns = columns!(seeds => hit_ids, quality, pt, eta, phi, z0, d0; hit_ids_offsets: seeds.offsets);
            Ok((columns, Serde(seeds.counters), None))
        })
    }
}

#[pyfunction]
pub fn read_layers(py: Python<'_>, file: PathBuf) -> Result<Serde<Vec<Layer>>> {
    compute(py, || {
        let schema = Schema::new(["layer", "type", "ref", "min", "max"]);
        let rows = Reader::open(&file, &schema, &Renames::default())?.read_all()?;
        let model = DetectorModel::from_columns(
            &rows.column("layer")?,
            &rows.column::<String>("type")?,
            &rows.column("ref")?,
            &rows.column("min")?,
            &rows.column("max")?,
        );
        Ok(Serde(model.map_err(in_file(&file))?.layers().to_vec()))
    })
}

#[pyfunction]
pub fn estimate_layers(py: Python<'_>, columns: HostColumns) -> Result<Serde<Vec<Layer>>> {
    let hits = hits(&columns, columns.get("layer")?)?;
    compute(py, || {
        Ok(Serde(DetectorModel::estimate(&hits)?.layers().to_vec()))
    })
}

#[pyfunction]
pub fn read_connections(py: Python<'_>, file: PathBuf) -> Result<Pairs> {
    compute(py, || {
        Ok(pairs(
            &ConnectionTable::parse(&read_text(&file)?).map_err(in_file(&file))?,
        ))
    })
}

#[pyfunction]
pub fn trackml_tables() -> (Serde<Vec<Layer>>, Pairs) {
    (
        Serde(trackml::detector().layers().to_vec()),
        pairs(&trackml::connections()),
    )
}

#[pyfunction]
pub fn trackml_pixels(
    py: Python<'_>,
    columns: HostColumns,
    cells: Option<HostColumns>,
) -> Result<Columns> {
    compute(py, || {
        let layer = trackml::layer_ids(columns.get("volume_id")?, columns.get("layer_id")?)?;
        let selection = Selection::new(&hits(&columns, &layer)?, trackml::is_pixel)?;
        let pixels = selection.hits();
        let width = match &cells {
            Some(cells) => Some(trackml::cluster_widths(
                &pixels,
                cells.get("hit_id")?,
                cells.get("ch1")?,
                trackml::PIXEL_PITCH,
            )?),
            None => pixels.width.map(<[_]>::to_vec),
        };
        Ok(
            columns!(() => ; hit_id: pixels.id.to_vec(), x: pixels.x.to_vec(), y: pixels.y.to_vec(),
            z: pixels.z.to_vec(), layer: pixels.layer.to_vec(), width: width),
        )
    })
}

fn hits<'a>(columns: &'a HostColumns, layer: &'a [u32]) -> Result<Hits<'a>> {
    let mut hits = Hits::new(
        columns.get("hit_id")?,
        columns.get("x")?,
        columns.get("y")?,
        columns.get("z")?,
        layer,
    );
    hits.width = columns.optional("width")?;
    Ok(hits)
}

fn pairs(table: &ConnectionTable) -> Pairs {
    table
        .connections()
        .iter()
        .map(|step| (step.inner, step.outer))
        .collect()
}
