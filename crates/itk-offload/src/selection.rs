//! The hits on some of the layers.

use crate::error::Result;
use crate::hits::Hits;

/// A copy of the hits on chosen layers. Errors about them name the rows of the whole table.
#[derive(Clone, Debug)]
pub struct Selection {
    id: Vec<u64>,
    x: Vec<f32>,
    y: Vec<f32>,
    z: Vec<f32>,
    layer: Vec<u32>,
    width: Option<Vec<f32>>,
    source_rows: Vec<usize>,
    left_out: usize,
}

impl Selection {
    /// Keeps the hits whose layer id passes `keep`, such as
    /// [`trackml::is_pixel`](crate::trackml::is_pixel).
    ///
    /// # Errors
    /// If the columns differ in length.
    pub fn new(hits: &Hits, mut keep: impl FnMut(u32) -> bool) -> Result<Self> {
        hits.check_lengths()?;
        let rows: Vec<usize> = (0..hits.id.len())
            .filter(|&row| keep(hits.layer[row]))
            .collect();
        Ok(Self::of_rows(hits, &rows))
    }

    pub(crate) fn of_rows(hits: &Hits, rows: &[usize]) -> Self {
        fn pick<T: Copy>(column: &[T], rows: &[usize]) -> Vec<T> {
            rows.iter().map(|&row| column[row]).collect()
        }
        Self {
            id: pick(hits.id, rows),
            x: pick(hits.x, rows),
            y: pick(hits.y, rows),
            z: pick(hits.z, rows),
            layer: pick(hits.layer, rows),
            width: hits.width.map(|width| pick(width, rows)),
            source_rows: rows.iter().map(|&row| hits.source_row(row)).collect(),
            left_out: hits.id.len() - rows.len(),
        }
    }

    /// The hits kept, in their old order.
    pub fn hits(&self) -> Hits<'_> {
        Hits {
            width: self.width.as_deref(),
            source_rows: &self.source_rows,
            ..Hits::new(&self.id, &self.x, &self.y, &self.z, &self.layer)
        }
    }

    /// The number of hits on other layers.
    pub fn left_out(&self) -> usize {
        self.left_out
    }
}
