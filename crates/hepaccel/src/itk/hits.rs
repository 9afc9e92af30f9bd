//! Hits from TrackML's or ACTS's files, or from a plain table.

use std::collections::BTreeSet;
use std::ops::AddAssign;
use std::path::PathBuf;

use hep_tables::{EventId, Rows, Schema};
use itk_offload::{Hits, Selection, acts, trackml};

use crate::frame::{Run, Source};
use crate::{Error, Report, Result};

/// Layer ids of files that number their volumes are `1000 * volume + layer`.
const LAYERS_PER_VOLUME: u32 = 1000;

pub(super) struct HitReader<'a> {
    /// Whether the first file is TrackML's or ACTS's.
    pub has_volumes: bool,
    all_layers: bool,
    volumes: &'a [u32],
}

/// The hits that took no part.
#[derive(Default)]
pub(super) struct LeftOut {
    n_kept: usize,
    n_elsewhere: usize,
    volumes: BTreeSet<u32>,
    n_strip_pairs: usize,
}

fn has_volumes(rows: &Rows) -> bool {
    !rows.has("layer") && (rows.has("volume_id") || rows.has("geometry_id"))
}

impl<'a> HitReader<'a> {
    pub fn open<'s>(
        run: &Run,
        names: &[PathBuf],
        all_layers: bool,
        volumes: &'a [u32],
    ) -> Result<(Self, Source<'s, Rows>)> {
        if all_layers && !volumes.is_empty() {
            return Err(Error::settings("give --all-layers or --volumes, not both"));
        }
        let mut schema = Schema::new(["x", "y", "z"])
            .optional(["hit_id", "width", "layer", "volume_id", "layer_id"])
            .optional(["geometry_id", "measurement_id_2"])
            .alias("hit_id", "measurement_id")
            .alias("hit_id", "measurement_id_1")
            .alias("geometry_id", "geometry_id_1");
        for axis in ["x", "y", "z"] {
            schema = schema
                .alias(axis, format!("global_{axis}"))
                .alias(axis, format!("sp_{axis}"));
        }
        let (columns, events) = run.open_events(names, &schema)?;
        let has_volumes = has_volumes(&columns);
        Ok((
            Self {
                has_volumes,
                all_layers,
                volumes,
            },
            events,
        ))
    }

    /// Whether the hits are those of TrackML's pixel volumes, as by default.
    pub fn takes_pixels(&self) -> bool {
        self.has_volumes
            && !self.all_layers
            && self.volumes.iter().all(|volume| (7..=9).contains(volume))
    }

    /// The hits to work on. Without a `hit_id` column, their ids are their rows in the event.
    pub fn read(&self, id: EventId, rows: &Rows) -> Result<(Selection, LeftOut)> {
        let blame = |cause: itk_offload::Error| Error::in_rows(rows, cause.row(), id, cause);
        let layer = match has_volumes(rows) {
            false => Ok(rows.column("layer")?),
            true if rows.has("volume_id") => {
                trackml::layer_ids(&rows.column("volume_id")?, &rows.column("layer_id")?)
            }
            true => acts::layer_ids(&rows.column("geometry_id")?),
        };
        let layer = layer.map_err(blame)?;
        let hit_id = rows.optional("hit_id")?;
        let hit_id = hit_id.unwrap_or_else(|| (0..rows.len() as u64).collect());
        let (x, y, z) = (rows.column("x")?, rows.column("y")?, rows.column("z")?);
        let width = rows.optional("width")?;
        let mut hits = Hits::new(&hit_id, &x, &y, &z, &layer);
        hits.width = width.as_deref();

        let second_ids = rows
            .optional::<u64>("measurement_id_2")?
            .unwrap_or_default();
        let mut second_ids = second_ids.into_iter();
        let (mut left_out, picks_pixels) =
            (LeftOut::default(), has_volumes(rows) && !self.all_layers);
        // It is asked about the rows in their order.
        let keep = |layer| {
            let volume = layer / LAYERS_PER_VOLUME;
            let is_pair = second_ids
                .next()
                .is_some_and(|id| id != acts::NO_MEASUREMENT);
            let is_wanted = match self.volumes {
                [] => !picks_pixels || trackml::is_pixel(layer),
                volumes => volumes.contains(&volume),
            };
            if !is_wanted {
                left_out.n_elsewhere += 1;
                left_out.volumes.insert(volume);
            } else if is_pair {
                left_out.n_strip_pairs += 1;
            } else {
                left_out.n_kept += 1;
            }
            is_wanted && !is_pair
        };
        let selection = Selection::new(&hits, keep).map_err(blame)?;
        Ok((selection, left_out))
    }
}

impl AddAssign for LeftOut {
    fn add_assign(&mut self, other: Self) {
        self.n_kept += other.n_kept;
        self.n_elsewhere += other.n_elsewhere;
        self.volumes.extend(other.volumes);
        self.n_strip_pairs += other.n_strip_pairs;
    }
}

impl LeftOut {
    pub fn tell(&self, report: &mut Report) {
        if self.n_elsewhere > 0 {
            let volumes: Vec<_> = self.volumes.iter().map(u32::to_string).collect();
            let line = format!(
                "{} hits were used, and {} in the volumes {} were not; --volumes or --all-layers takes them",
                self.n_kept,
                self.n_elsewhere,
                volumes.join(",")
            );
            match self.n_kept {
                0 => report.warn(line),
                _ => report.notes.push(line),
            }
        }
        if self.n_strip_pairs > 0 {
            let count = self.n_strip_pairs;
            report.warn(format!(
                "{count} space points made of two strips were not used"
            ));
        }
    }
}
