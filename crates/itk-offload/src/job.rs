//! An event in the form that both back ends read.

use std::collections::BTreeMap;
use std::ops::Range;

use fearless_simd::{Level, dispatch};

use crate::detector::DetectorModel;
use crate::error::{Error, InputTable, Result};
use crate::hits::{Hits, first_false};
use crate::kernels::{Cuts, EventLayer, SpacePoint};
use crate::selection::Selection;
use crate::settings::TripletSettings;

const MAX_LAYERS: usize = 4096;
/// Finer cells would spare few candidates and lengthen the scan.
const HITS_PER_CELL: u32 = 2;

/// Checked settings and hits. The hits are in the order of their ids.
#[derive(Debug)]
pub(crate) struct Job {
    pub settings: TripletSettings,
    pub has_widths: bool,
    pub ids: Vec<u64>,
    pub points: Vec<SpacePoint>,
    pub layers: Vec<LayerInUse>,
}

/// What the event's hits say about one layer.
#[derive(Debug)]
pub(crate) struct LayerInUse {
    pub id: u32,
    hits: u32,
    /// The input row and the id of one of its hits, to name in an error.
    example: (usize, u64),
    r_squared_min: f32,
    r_squared_max: f32,
}

impl Job {
    /// A job without hits.
    pub fn new(settings: TripletSettings) -> Result<Self> {
        settings.check()?;
        Ok(Self {
            settings,
            has_widths: false,
            ids: Vec::new(),
            points: Vec::new(),
            layers: Vec::new(),
        })
    }

    /// Replaces the hits, reusing the memory.
    pub fn set_hits(&mut self, hits: &Hits) -> Result<()> {
        let _span = tracing::info_span!("itk.export", hits = hits.id.len()).entered();
        dispatch!(Level::new(), _ => self.check_and_copy(hits))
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
                    r_squared_min: f32::MAX,
                    r_squared_max: 0.0,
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
        // The bits of positive floats order as the floats do, and their comparison vectorises.
        let (mut least, mut most) = (layer.r_squared_min.to_bits(), layer.r_squared_max.to_bits());
        for r_squared in x.iter().zip(y).map(|(x, y)| (x * x + y * y).to_bits()) {
            (least, most) = (least.min(r_squared), most.max(r_squared));
        }
        (layer.r_squared_min, layer.r_squared_max) = (f32::from_bits(least), f32::from_bits(most));
        layer.hits += x.len() as u32;
    }

    /// Finds the event's layers in `model`, and cuts each into cells.
    pub fn plan(&self, model: &DetectorModel) -> Result<Plan> {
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
            layers.push(EventLayer {
                shape: shape as u32,
                first_cell: cells,
                cells: own_cells,
                r_min: layer.r_squared_min.sqrt(),
                r_max: layer.r_squared_max.sqrt(),
            });
            cells += own_cells;
        }
        Ok(Plan {
            layers,
            cells: cells as usize,
            cuts: self.settings.cuts(self.has_widths),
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

/// How a [`Job`] runs on one detector model.
#[derive(Debug)]
pub(crate) struct Plan {
    pub layers: Vec<EventLayer>,
    pub cells: usize,
    pub cuts: Cuts,
}
