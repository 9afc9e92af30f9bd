//! The hits of an event in the form that both back ends read.

use std::collections::BTreeMap;
use std::ops::Range;

use bytemuck::{cast_slice, cast_slice_mut};
use fearless_simd::{Level, dispatch};
use gpu_core::DevicePtr;

use crate::detector::DetectorModel;
use crate::error::{Error, InputTable, Result};
use crate::geometry::{DISC_WIDTH_MAX, Position, radius};
use crate::hits::{Hits, first_false};
use crate::kernels::{EventLayer, LayerSurvey, Points};
use crate::selection::Selection;
use crate::words::Words;

pub(crate) const MAX_LAYERS: usize = 4096;
/// Finer cells would spare few candidates and lengthen the scan.
const HITS_PER_CELL: u32 = 2;

/// Checked hits in the order of their ids, with x and y measured from the beam line.
#[derive(Debug, Default)]
pub(crate) struct ExportedHits {
    len: usize,
    pub has_widths: bool,
    pub ids: Vec<u64>,
    /// The columns x, y, z, the widths if there are any, and each hit's 16-bit index in `layers`. They
    /// lie end to end, so that one copy takes them to a GPU.
    pub words: Words,
    pub layers: Vec<LayerInUse>,
}

/// What the event's hits say about one layer.
#[derive(Clone, Debug)]
pub(crate) struct LayerInUse {
    pub id: u32,
    pub hits: u32,
    /// How many of them are too wide for a disc.
    pub wide_hits: u32,
    pub runs: Vec<Range<usize>>,
    /// The input row and the id of one of its hits, to name in an error.
    example: (usize, u64),
    r_squared: Extent,
    z: Extent,
}

impl LayerInUse {
    fn new(id: u32, example: (usize, u64)) -> Self {
        Self {
            id,
            hits: 0,
            wide_hits: 0,
            runs: Vec::new(),
            example,
            r_squared: Extent::EMPTY,
            z: Extent::EMPTY,
        }
    }

    #[inline(always)]
    fn add(&mut self, hits: &Hits, rows: Range<usize>) {
        let [x, y, z] = [hits.x, hits.y, hits.z].map(|column| &column[rows.clone()]);
        self.r_squared = (self.r_squared).with(x.iter().zip(y).map(|(x, y)| x * x + y * y));
        self.z = self.z.with(z.iter().copied());
        self.hits += x.len() as u32;
        for &width in hits.width.map_or(&[][..], |width| &width[rows.clone()]) {
            self.wide_hits += u32::from(width > DISC_WIDTH_MAX);
        }
        self.runs.push(rows);
    }

    pub fn z_range(&self) -> [f32; 2] {
        self.z.ends()
    }
}

/// The least and greatest of some floats, as integers of the same order, whose comparison vectorises.
#[derive(Clone, Copy, Debug)]
struct Extent(i32, i32);

impl Extent {
    const EMPTY: Self = Self(i32::MAX, i32::MIN);

    /// Turns a float's bits into such an integer, and back.
    #[inline(always)]
    fn mirror(bits: i32) -> i32 {
        bits ^ ((bits >> 31) & i32::MAX)
    }

    #[inline(always)]
    fn with(mut self, values: impl Iterator<Item = f32>) -> Self {
        for value in values {
            let key = Self::mirror(value.to_bits().cast_signed());
            self = Self(self.0.min(key), self.1.max(key));
        }
        self
    }

    fn ends(self) -> [f32; 2] {
        [self.0, self.1].map(|key| f32::from_bits(Self::mirror(key).cast_unsigned()))
    }
}

/// The columns of [`ExportedHits`].
#[derive(Clone, Copy)]
pub(crate) struct Columns<'a> {
    pub x: &'a [f32],
    pub y: &'a [f32],
    pub z: &'a [f32],
    /// Empty if there are none.
    pub width: &'a [f32],
    pub layer: &'a [u16],
}

impl Columns<'_> {
    #[inline(always)]
    pub fn position(&self, hit: usize) -> Position {
        let (x, y, z) = (self.x[hit], self.y[hit], self.z[hit]);
        let r = radius(x, y);
        Position { x, y, z, r }
    }

    #[inline(always)]
    pub fn width(&self, hit: usize) -> f32 {
        self.width.get(hit).copied().unwrap_or(0.0)
    }
}

impl ExportedHits {
    pub fn len(&self) -> usize {
        self.len
    }

    /// Forgets the hits, for ones whose ids and words are on a GPU alone.
    pub fn set_elsewhere(&mut self, len: usize, has_widths: bool) -> Result<()> {
        (self.len, self.has_widths) = (len, has_widths);
        self.ids.clear();
        self.layers.clear();
        self.words.resize(0)?;
        Ok(())
    }

    /// Adds a layer of such hits, if it has any.
    pub fn add_surveyed(&mut self, id: u32, survey: &LayerSurvey) {
        let signed = |key: u32| key.cast_signed() ^ i32::MIN;
        let extent = |[least, most]: [u32; 2]| Extent(signed(!least), signed(most));
        if survey.hits > 0 {
            self.layers.push(LayerInUse {
                hits: survey.hits,
                r_squared: extent(survey.r_squared),
                z: extent(survey.z),
                ..LayerInUse::new(id, (0, 0))
            });
        }
    }

    pub fn n_words(&self) -> usize {
        self.float_words() + self.len.div_ceil(2)
    }

    fn float_words(&self) -> usize {
        self.len() * (3 + usize::from(self.has_widths))
    }

    pub fn columns(&self) -> Columns<'_> {
        let (n, (floats, layers)) = (
            self.len(),
            self.words.as_slice().split_at(self.float_words()),
        );
        let floats: &[f32] = cast_slice(floats);
        Columns {
            x: &floats[..n],
            y: &floats[n..2 * n],
            z: &floats[2 * n..3 * n],
            width: &floats[3 * n..],
            layer: &cast_slice(layers)[..n],
        }
    }

    /// The columns in a copy of `words` on a device.
    pub fn points(&self, words: DevicePtr<u32>) -> Points {
        let column = |index: usize| words.offset(index * self.len()).cast();
        Points {
            x: column(0),
            y: column(1),
            z: column(2),
            width: if self.has_widths {
                column(3)
            } else {
                DevicePtr::null()
            },
            layer: words.offset(self.float_words()).cast(),
        }
    }

    /// Replaces the hits, reusing the memory.
    pub fn set(&mut self, hits: &Hits, beam: [f32; 2]) -> Result<()> {
        let _span = tracing::info_span!("itk.export", hits = hits.id.len()).entered();
        let from_beam =
            |column: &[f32], at: f32| -> Vec<f32> { column.iter().map(|v| v - at).collect() };
        let moved =
            (beam != [0.0; 2]).then(|| (from_beam(hits.x, beam[0]), from_beam(hits.y, beam[1])));
        let hits = moved
            .as_ref()
            .map_or(*hits, |(x, y)| Hits { x, y, ..*hits });
        dispatch!(Level::new(), _ => self.check_and_copy(&hits))
    }

    #[inline(always)]
    fn check_and_copy(&mut self, hits: &Hits) -> Result<()> {
        hits.check()?;
        let next_ids = hits.id.get(1..).unwrap_or_default();
        let sorted;
        let hits =
            if first_false(hits.id.iter().zip(next_ids).map(|(id, next)| id < next)).is_some() {
                sorted = sort_by_id(hits)?;
                &sorted.hits()
            } else {
                hits
            };
        (self.len, self.has_widths) = (hits.id.len(), hits.width.is_some());
        hits.id.clone_into(&mut self.ids);
        let (floats, words) = (self.float_words(), self.n_words());
        let (floats, layer_words) = self.words.resize(words)?.split_at_mut(floats);
        let columns = [hits.x, hits.y, hits.z].into_iter().chain(hits.width);
        for (copy, column) in floats.chunks_mut(self.len.max(1)).zip(columns) {
            copy.copy_from_slice(cast_slice(column));
        }
        let layer_indices: &mut [u16] = cast_slice_mut(layer_words);
        self.layers.clear();
        let mut indices = BTreeMap::new();
        let mut first = 0;
        // Hits mostly come layer by layer, so a layer is looked up once per run of hits.
        for run in hits.layer.chunk_by(u32::eq) {
            let index = *indices.entry(run[0]).or_insert(self.layers.len());
            if index == MAX_LAYERS {
                return Err(Error::TooMany {
                    what: "layers",
                    limit: MAX_LAYERS,
                });
            }
            if index == self.layers.len() {
                let example = (hits.source_row(first), hits.id[first]);
                self.layers.push(LayerInUse::new(run[0], example));
            }
            layer_indices[first..][..run.len()].fill(index as u16);
            self.layers[index].add(hits, first..first + run.len());
            first += run.len();
        }
        Ok(())
    }

    /// Finds the event's layers in `model`, and cuts each into cells.
    pub fn grid(&self, model: &DetectorModel) -> Result<Grid> {
        let mut cells = 0;
        let mut layers = Vec::with_capacity(self.layers.len());
        for layer in &self.layers {
            let shape = model.position(layer.id).ok_or_else(|| {
                let (row, hit) = layer.example;
                let problem = format!(
                    "hit {hit} is on layer {}, which the detector model does not have",
                    layer.id
                );
                InputTable::Hits.error(row, problem)
            })?;
            let own_cells = layer.hits.div_ceil(HITS_PER_CELL);
            let [r_min, r_max] = layer.r_squared.ends().map(f32::sqrt);
            layers.push(EventLayer {
                shape: shape as u32,
                first_cell: cells,
                cells: own_cells,
                r_min,
                r_max,
            });
            cells += own_cells;
        }
        Ok(Grid {
            layers,
            cells: cells as usize,
        })
    }
}

fn sort_by_id(hits: &Hits) -> Result<Selection> {
    let mut order: Vec<(u64, usize)> = hits.id.iter().copied().zip(0..).collect();
    order.sort_unstable();
    if let Some(&[_, (id, row)]) = order.windows(2).find(|pair| pair[0].0 == pair[1].0) {
        return Err(hits.error(row, format!("hit id {id} occurs twice")));
    }
    let rows: Vec<usize> = order.into_iter().map(|(_, row)| row).collect();
    Ok(Selection::of_rows(hits, &rows))
}

/// The layers of an event, cut into cells in azimuth.
#[derive(Clone, Debug, Default)]
pub(crate) struct Grid {
    pub layers: Vec<EventLayer>,
    pub cells: usize,
}
