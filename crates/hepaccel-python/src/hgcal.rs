//! HGCal layer clusters.

use hgcal_layerclusters::{self as hgcal, DeviceHits, GpuClusterer, Hits, NoiseModel, Settings};
use pyo3::prelude::*;

use crate::calls::{Exclusive, compute};
use crate::error::Result;
use crate::input::{DeviceColumns, HostColumns, stream_on};
use crate::output::{Columns, DeviceFlags};
use crate::settings::Serde;

/// The clusters, the labels, and the number of hits below the energy cut.
type Found = (Columns, Columns, usize);

/// Gives the macro `$each` the names of the optional columns.
macro_rules! optional_columns {
    ($each:ident) => {
        $each!(
            z,
            sigma_noise,
            detid,
            cut_noise,
            time,
            time_error,
            eta,
            phi,
            ieta,
            iphi
        )
    };
}

#[pyclass(frozen, module = "hepaccel._native")]
pub struct Clusterer {
    settings: Settings,
    gpu: Option<usize>,
    from_host: Exclusive<hgcal::Clusterer>,
    from_device: Exclusive<Option<GpuClusterer>>,
}

#[pymethods]
impl Clusterer {
    #[new]
    fn new(py: Python<'_>, settings: Serde<Settings>, gpu: Option<usize>) -> Result<Self> {
        compute(py, || {
            let engine = hgcal::Clusterer::new(settings.0.clone(), crate::backend(gpu))?;
            Ok(Self {
                settings: settings.0,
                gpu,
                from_host: Exclusive::new(engine),
                from_device: Exclusive::new(None),
            })
        })
    }

    fn run(&self, py: Python<'_>, columns: HostColumns) -> Result<Found> {
        let hits = hits(&columns)?;
        let hgcal::Output {
            clusters, labels, ..
        } = self
            .from_host
            .compute(py, |engine| Ok(engine.run(&hits)?))?;
        let (time, time_error) = clusters.times.map(|t| (t.time, t.time_error)).unzip();
        let (offsets, rows) = clusters.members.map(|m| (m.offsets, m.rows)).unzip();
        let mut of_clusters = columns!(clusters => layer, seed_detid, cells, energy, x, y, z;
            time: time, time_error: time_error, members: rows, members_offsets: offsets);
        if let Some(sums) = clusters.sums {
            of_clusters.extend(columns!(sums => leading_hit, weight, weighted_x, weighted_y));
        }
        let mut of_hits = columns!(labels => rho, cluster, is_seed);
        if let Some(links) = labels.links {
            of_hits.extend(columns!(links => nearest_higher, delta));
        }
        Ok((of_clusters, of_hits, labels.n_below_cut))
    }

    fn run_on_device(&self, py: Python<'_>, columns: DeviceColumns) -> Result<Found> {
        self.from_device.compute(py, |engine| {
            let engine = match engine {
                Some(engine) => engine,
                None => engine.insert(GpuClusterer::new(self.settings.clone(), stream_on(self.gpu)?.device())?),
            };
            let stream = &engine.stream().clone();
            let (x, y) = (columns.get("x", stream)?, columns.get("y", stream)?);
            let (layer, energy) = (columns.get("layer", stream)?, columns.get("energy", stream)?);
            macro_rules! load {
                ($($name:ident),+) => {{
                    $(let $name = columns.optional(stringify!($name), stream)?;)+
                    let mut hits = DeviceHits::new(&x, &y, &layer, &energy);
                    $(hits.$name = $name.as_ref();)+
                    engine.load(&hits)?;
                    engine.run_resident()?;
                }};
            }
            optional_columns!(load);
            let (clusters, labels) = (engine.copy_clusters()?, engine.copy_labels()?);
            Ok((
                columns!(clusters => layer, seed_detid, cells, energy, x, y, z, time, time_error;
                    members: clusters.member_rows, members_offsets: clusters.member_offsets),
                columns!(labels => rho, cluster;
                    is_seed: DeviceFlags(labels.is_seed), nearest_higher: labels.nearest_higher, delta: labels.delta),
                labels.n_below_cut,
            ))
        })
    }
}

#[pyfunction]
pub fn noise_levels(
    py: Python<'_>,
    model: Serde<NoiseModel>,
    columns: HostColumns,
) -> Result<Columns> {
    let (hits, sensor) = (hits(&columns)?, columns.optional("sensor")?);
    let levels = compute(py, || Ok(model.0.levels(&hits, sensor)?))?;
    Ok(columns!(levels => sigma_noise, cut_noise))
}

fn hits(columns: &HostColumns) -> Result<Hits<'_>> {
    let mut hits = Hits::new(
        columns.get("x")?,
        columns.get("y")?,
        columns.get("layer")?,
        columns.get("energy")?,
    );
    macro_rules! borrow {
        ($($name:ident),+) => {{ $(hits.$name = columns.optional(stringify!($name))?;)+ }};
    }
    optional_columns!(borrow);
    Ok(hits)
}
