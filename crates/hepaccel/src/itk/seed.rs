//! `itk seed`.

use std::collections::HashMap;
use std::path::PathBuf;

use hep_tables::{EventId, Schema, Values};
use itk_offload::{
    DetectorModel, Hits, InputTable, Seeds, TripletSeeder, TripletSettings, trackml,
};

use super::hits::{HitReader, note_left_out};
use crate::columns::{Table, table};
use crate::frame::{Companion, Run, execute};
use crate::plot::{Marks, Plot};
use crate::{Error, Job, Options, Report, Result};

/// More lines would hide the detector.
const SEEDS_DRAWN: usize = 400;

/// A way of finding seeds, with its cuts.
#[derive(Clone, Debug, serde::Serialize)]
#[non_exhaustive]
pub enum Algorithm {
    /// ATLAS's triplets of hits around a middle one.
    Triplets(TripletSettings),
}

/// Finds track seeds.
#[derive(Clone, Debug, serde::Serialize)]
#[non_exhaustive]
pub struct Seed {
    /// A TrackML hits file, or a table of `x,y,z,layer` and optionally `hit_id,width`, in mm.
    pub hits: Vec<PathBuf>,
    /// The seeder.
    pub algorithm: Algorithm,
    /// A table of `layer,type,ref,min,max`. Without it, TrackML hits get TrackML's layers, and the
    /// layers of other hits are estimated from each event.
    pub layers: Option<PathBuf>,
    /// A table of `hit_id,ch1`, which gives the cluster widths.
    pub cells: Vec<PathBuf>,
    /// The cells' pitch along `ch1` in mm; by default TrackML's.
    pub cell_pitch: f32,
    /// Whether TrackML hits outside the pixel volumes take part.
    pub all_layers: bool,
}

impl Seed {
    /// The job on a hits file alone.
    pub fn new(hits: impl Into<PathBuf>, algorithm: Algorithm) -> Self {
        Self {
            hits: vec![hits.into()],
            algorithm,
            layers: None,
            cells: Vec::new(),
            cell_pitch: trackml::PIXEL_PITCH,
            all_layers: false,
        }
    }

    fn read_layers(&self, run: &mut Run) -> Result<Option<DetectorModel>> {
        let Some(path) = &self.layers else {
            return Ok(None);
        };
        let rows = run.read_table(path, &Schema::new(["layer", "type", "ref", "min", "max"]))?;
        let model = DetectorModel::from_columns(
            &rows.column("layer")?,
            &rows.column::<String>("type")?,
            &rows.column("ref")?,
            &rows.column("min")?,
            &rows.column("max")?,
        );
        model
            .map(Some)
            .map_err(|cause| Error::in_rows(&rows, cause.row(), EventId::default(), cause))
    }
}

impl Job for Seed {
    fn run(&self, options: &Options) -> Result<Report> {
        let Algorithm::Triplets(settings) = &self.algorithm;
        execute("itk seed", self, options, |run| {
            let (reader, events) = HitReader::open(run, &self.hits, self.all_layers)?;
            let model = self
                .read_layers(run)?
                .or_else(|| reader.is_trackml.then(trackml::detector));
            let cells = (!self.cells.is_empty())
                .then(|| Companion::open(run, &self.cells, &Schema::new(["hit_id", "ch1"])));
            let events = events.join(cells.transpose()?.into_iter().collect());
            let seeder_for = |model: &DetectorModel, backend| {
                TripletSeeder::new(model, settings.clone(), backend).map_err(Error::settings)
            };
            if model.is_none() {
                run.report.warn("the layers were estimated from each event's hits: give --layers for a real detector");
            }
            let (mut display, mut mismatch, mut n_wide, mut n_left_out) = (None, None, 0, 0);
            let (sink, wants_plot) = (run.sink(columns(Seeds::default())), run.wants_plot());
            run.stream(
                events,
                vec![sink],
                |backend| {
                    Ok((
                        backend,
                        model
                            .as_ref()
                            .map(|model| seeder_for(model, backend))
                            .transpose()?,
                    ))
                },
                |(backend, seeder), origin, (rows, cells)| {
                    let blame = |cause: itk_offload::Error| {
                        Error::in_rows(&rows, cause.row(), origin.id, cause)
                    };
                    let selection = reader.read(origin.id, &rows)?;
                    let mut widths = None;
                    if let Some(cells) = cells.first() {
                        let found = trackml::cluster_widths(
                            &selection.hits(),
                            &cells.column("hit_id")?,
                            &cells.column("ch1")?,
                            self.cell_pitch,
                        );
                        widths = Some(found.map_err(|cause| match cause.table() {
                            Some(InputTable::Cells) => {
                                Error::in_rows(cells, cause.row(), origin.id, cause)
                            }
                            Some(_) => blame(cause),
                            None => Error::settings(cause),
                        })?);
                    }
                    let hits = widths.as_deref().map_or(selection.hits(), |widths| {
                        selection.hits().with_widths(widths)
                    });
                    let seeds = match seeder {
                        Some(seeder) => seeder.run(&hits),
                        None => {
                            seeder_for(&DetectorModel::estimate(&hits).map_err(blame)?, *backend)?
                                .run(&hits)
                        }
                    };
                    let seeds = seeds.map_err(blame)?;
                    let mismatch = model
                        .as_ref()
                        .map(|model| model.mismatch(&hits))
                        .transpose()
                        .map_err(blame)?;
                    let drawn = (wants_plot && origin.is_first).then(|| plot(&hits, &seeds));
                    let tally = (
                        drawn,
                        mismatch.flatten(),
                        seeds.counters.wide_hits,
                        selection.left_out(),
                    );
                    Ok((vec![columns(seeds)], tally))
                },
                |_, _, (drawn, mismatched, wide, left_out)| {
                    (display, mismatch) =
                        (display.take().or(drawn), mismatch.take().or(mismatched));
                    (n_wide, n_left_out) = (n_wide + wide, n_left_out + left_out);
                    Ok(())
                },
            )?;
            note_left_out(run, n_left_out);
            run.report.warnings.extend(mismatch);
            if n_wide > 0 {
                run.report.notes.push(format!(
                    "{n_wide} end-cap hits were not used: their clusters are too wide"
                ));
            }
            run.plot(|| {
                display
                    .unwrap_or_else(|| plot(&Hits::new(&[], &[], &[], &[], &[]), &Seeds::default()))
            })
        })
    }
}

fn columns(seeds: Seeds) -> Table {
    table! {
        "seed_id": (0..seeds.len() as u64).collect::<Values>(),
        "hit_ids": Values::lists(seeds.iter().map(|ids| ids.iter().copied())),
        "quality": seeds.quality,
        "pt": seeds.pt,
    }
}

fn plot(hits: &Hits, seeds: &Seeds) -> Plot {
    let position = |row: usize| {
        (
            f64::from(hits.z[row]),
            f64::from(hits.x[row].hypot(hits.y[row])),
        )
    };
    let rows: HashMap<_, _> = hits.id.iter().zip(0..).collect();
    let drawn = seeds
        .iter()
        .step_by(seeds.len().div_ceil(SEEDS_DRAWN).max(1));
    let lines: Vec<_> = drawn
        .map(|ids| ids.iter().map(|id| position(rows[id])).collect())
        .collect();
    Plot {
        title: format!(
            "The first event's hits, and {} of its {} seeds",
            lines.len(),
            seeds.len()
        ),
        labels: ["z, mm", "r, mm"],
        marks: Marks::Event {
            points: (0..hits.id.len())
                .map(|row| (position(row), None))
                .collect(),
            lines,
        },
    }
}
