//! The hits of an event in the form that both back ends read.

use std::collections::BTreeMap;
use std::ops::Range;

use fearless_simd::{Level, dispatch};

use crate::detector::DetectorModel;
use crate::error::{Error, InputTable, Result};
use crate::hits::{Hits, first_false};
use crate::kernels::{EventLayer, SpacePoint};
use crate::selection::Selection;

const MAX_LAYERS: usize = 4096;
/// Finer cells would spare few candidates and lengthen the scan.
const HITS_PER_CELL: u32 = 2;

/// Checked hits in the order of their ids, with x and y measured from the beam line.
#[derive(Clone, Debug, Default)]
pub(crate) struct ExportedHits {
    pub has_widths: bool,
    pub ids: Vec<u64>,
    pub points: Vec<SpacePoint>,
    pub layers: Vec<LayerInUse>,
}

/// What the event's hits say about one layer.
#[derive(Clone, Debug)]
pub(crate) struct LayerInUse {
    pub id: u32,
    pub hits: u32,
    /// The input row and the id of one of its hits, to name in an error.
    example: (usize, u64),
    r_squared: Extent,
    z: Extent,
}

impl LayerInUse {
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

impl ExportedHits {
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
        self.has_widths = hits.width.is_some();
        hits.id.clone_into(&mut self.ids);
        self.points.clear();
        self.points.reserve(hits.id.len());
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
                self.layers.push(LayerInUse {
                    id: run[0],
                    hits: 0,
                    example: (hits.source_row(first), hits.id[first]),
                    r_squared: Extent::EMPTY,
                    z: Extent::EMPTY,
                });
            }
            self.push_run(hits, first..first + run.len(), index);
            first += run.len();
        }
        Ok(())
    }

    /// Appends hits that all lie on the layer at `index`.
    #[inline(always)]
    fn push_run(&mut self, hits: &Hits, rows: Range<usize>, index: usize) {
        let [x, y, z] = [hits.x, hits.y, hits.z].map(|column| &column[rows.clone()]);
        let point = |(((&x, &y), &z), width)| SpacePoint {
            x,
            y,
            z,
            width,
            layer: index as u32,
        };
        let places = x.iter().zip(y).zip(z);
        match hits.width {
            Some(width) => self
                .points
                .extend(places.zip(width[rows].iter().copied()).map(point)),
            None => self.points.extend(places.map(|place| point((place, 0.0)))),
        }
        let layer = &mut self.layers[index];
        layer.r_squared = (layer.r_squared).with(x.iter().zip(y).map(|(x, y)| x * x + y * y));
        layer.z = layer.z.with(z.iter().copied());
        layer.hits += x.len() as u32;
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
