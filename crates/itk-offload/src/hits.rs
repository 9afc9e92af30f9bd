//! The input of seeding.

use std::collections::HashMap;

use crate::error::{Error, InputTable, Result};
use crate::kernels::{MAX_LENGTH, MIN_RADIUS};

pub(crate) const MAX_HITS: usize = 1 << 24;

/// The hits of one event, as columns of equal length, in any order. Lengths are in mm, and the
/// beam runs along z.
///
/// Every length must be finite and within 100 m, no width negative, and no hit on the beam line.
/// An event may have up to 2²⁴ hits, on up to 4,096 layers.
#[derive(Clone, Copy, Debug)]
#[non_exhaustive]
pub struct Hits<'a> {
    /// Distinct ids, with or without gaps. Seeds name their hits by these.
    pub id: &'a [u64],
    /// The x coordinates.
    pub x: &'a [f32],
    /// The y coordinates.
    pub y: &'a [f32],
    /// The z coordinates.
    pub z: &'a [f32],
    /// The id of each hit's [`Layer`](crate::Layer).
    pub layer: &'a [u32],
    /// The extent of each cluster: along z in a barrel, along r on a disc.
    pub width: Option<&'a [f32]>,
    /// Empty unless these are a selection from a longer table.
    pub(crate) source_rows: &'a [usize],
}

impl<'a> Hits<'a> {
    /// Hits without cluster widths.
    pub fn new(id: &'a [u64], x: &'a [f32], y: &'a [f32], z: &'a [f32], layer: &'a [u32]) -> Self {
        Self {
            id,
            x,
            y,
            z,
            layer,
            width: None,
            source_rows: &[],
        }
    }

    /// The same hits with cluster widths, which remove many fake doublets.
    pub fn with_widths(self, width: &'a [f32]) -> Self {
        Self {
            width: Some(width),
            ..self
        }
    }

    /// The row of the caller's table.
    pub(crate) fn source_row(&self, row: usize) -> usize {
        self.source_rows.get(row).copied().unwrap_or(row)
    }

    pub(crate) fn error(&self, row: usize, problem: String) -> Error {
        InputTable::Hits.error(self.source_row(row), problem)
    }

    /// Maps each id to its row, refusing an id that occurs twice.
    pub(crate) fn index(&self) -> Result<HashMap<u64, usize>> {
        InputTable::Hits
            .index("hit", self.id)
            .map_err(|error| match error {
                Error::Row { row, problem, .. } => self.error(row, problem),
                other => other,
            })
    }

    pub(crate) fn check_lengths(&self) -> Result<()> {
        let n = self.id.len();
        let widths = self.width.map_or(n, <[f32]>::len);
        InputTable::Hits.check_lengths(
            n,
            &[
                ("x", self.x.len()),
                ("y", self.y.len()),
                ("z", self.z.len()),
                ("layer", self.layer.len()),
                ("width", widths),
            ],
        )
    }

    /// Checks everything that concerns one row at a time.
    #[inline(always)]
    pub(crate) fn check(&self) -> Result<()> {
        self.check_lengths()?;
        if self.id.len() > MAX_HITS {
            return Err(Error::TooMany {
                what: "hits",
                limit: MAX_HITS,
            });
        }
        let columns = [
            ("x", self.x, -MAX_LENGTH),
            ("y", self.y, -MAX_LENGTH),
            ("z", self.z, -MAX_LENGTH),
            ("width", self.width.unwrap_or_default(), 0.0),
        ];
        for (name, column, least) in columns {
            let is_valid = column
                .iter()
                .map(|&value| (least <= value) & (value <= MAX_LENGTH));
            if let Some(row) = first_false(is_valid) {
                let (id, value) = (self.id[row], column[row]);
                let problem = format!(
                    "hit {id} has {name} = {value}, which is not from {least} to {MAX_LENGTH} mm"
                );
                return Err(self.error(row, problem));
            }
        }
        let is_off_axis = self
            .x
            .iter()
            .zip(self.y)
            .map(|(&x, &y)| x * x + y * y >= MIN_RADIUS * MIN_RADIUS);
        first_false(is_off_axis).map_or(Ok(()), |row| {
            let (id, x, y) = (self.id[row], self.x[row], self.y[row]);
            let problem =
                format!("hit {id} at x = {x}, y = {y} is on the beam line, so it has no azimuth");
            Err(self.error(row, problem))
        })
    }
}

/// Like `position`, but the common case of no `false` is a loop that vectorises.
#[inline(always)]
pub(crate) fn first_false(mut flags: impl Iterator<Item = bool> + Clone) -> Option<usize> {
    let mut failures = 0;
    for flag in flags.clone() {
        failures |= u32::from(!flag);
    }
    if failures == 0 {
        return None;
    }
    flags.position(|flag| !flag)
}
