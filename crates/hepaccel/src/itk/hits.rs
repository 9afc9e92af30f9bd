//! Hits from a TrackML file or a plain table.

use std::path::PathBuf;

use hep_tables::{EventId, Rows, Schema};
use itk_offload::{Hits, Selection, trackml};

use crate::frame::{Run, Source};
use crate::{Error, Result};

pub(super) struct HitReader {
    pub is_trackml: bool,
    all_layers: bool,
}

impl HitReader {
    pub fn open<'a>(
        run: &Run,
        names: &[PathBuf],
        all_layers: bool,
    ) -> Result<(Self, Source<'a, Rows>)> {
        let schema = Schema::new(["x", "y", "z"]).optional([
            "hit_id",
            "layer",
            "volume_id",
            "layer_id",
            "width",
        ]);
        let (columns, events) = run.open_events(names, &schema)?;
        let is_trackml = !columns.has("layer") && columns.has("volume_id");
        Ok((
            Self {
                is_trackml,
                all_layers,
            },
            events,
        ))
    }

    /// The hits to work on. Without a `hit_id` column, their ids are their rows in the event.
    pub fn read(&self, id: EventId, rows: &Rows) -> Result<Selection> {
        let blame = |cause: itk_offload::Error| Error::in_rows(rows, cause.row(), id, cause);
        let layer = if self.is_trackml {
            trackml::layer_ids(&rows.column("volume_id")?, &rows.column("layer_id")?)
                .map_err(blame)?
        } else {
            rows.column("layer")?
        };
        let hit_id = rows
            .optional("hit_id")?
            .unwrap_or_else(|| (0..rows.len() as u64).collect());
        let (x, y, z, width) = (
            rows.column("x")?,
            rows.column("y")?,
            rows.column("z")?,
            rows.optional("width")?,
        );
        let mut hits = Hits::new(&hit_id, &x, &y, &z, &layer);
        hits.width = width.as_deref();
        let keeps_all = self.all_layers || !self.is_trackml;
        Selection::new(&hits, |layer| keeps_all || trackml::is_pixel(layer)).map_err(blame)
    }
}

pub(super) fn note_left_out(run: &mut Run, count: usize) {
    if count > 0 {
        run.report.notes.push(format!(
            "{count} hits outside the pixel volumes were not used; --all-layers takes them"
        ));
    }
}
