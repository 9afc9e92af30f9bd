//! An event in the form that both back ends read.

use std::collections::HashMap;

use crate::detector::DetectorModel;
use crate::error::{Error, InputTable, Result};
use crate::hits::{Hits, first_false};
use crate::kernels::{Cuts, EventLayer, SpacePoint};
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
        hits.check()?;
        self.has_widths = hits.width.is_some();
        self.ids.clear();
        self.points.clear();
        self.layers.clear();
        if first_false(hits.id.windows(2).map(|pair| pair[0] < pair[1])).is_none() {
            self.ids.extend_from_slice(hits.id);
            return self.push_points(hits, 0..hits.id.len());
        }
        let mut order: Vec<(u64, usize)> = hits.id.iter().copied().zip(0..).collect();
        order.sort_unstable();
        if let Some(&[_, (id, row)]) = order.windows(2).find(|pair| pair[0].0 == pair[1].0) {
            return Err(hits.error(row, format!("hit id {id} occurs twice")));
        }
        self.ids.extend(order.iter().map(|&(id, _)| id));
        self.push_points(hits, order.iter().map(|&(_, row)| row))
    }

    fn push_points(&mut self, hits: &Hits, rows: impl Iterator<Item = usize>) -> Result<()> {
        self.points.reserve(hits.id.len());
        let mut indices = HashMap::new();
        let mut rows = rows.peekable();
        // Hits mostly come layer by layer, so a layer is looked up once per run of hits.
        while let Some(&first) = rows.peek() {
            let id = hits.layer[first];
            let index = *indices.entry(id).or_insert(self.layers.len());
            if index == MAX_LAYERS {
                return Err(Error::TooMany {
                    what: "layers",
                    limit: MAX_LAYERS,
                });
            }
            if index == self.layers.len() {
                let example = (hits.source_row(first), hits.id[first]);
                self.layers.push(LayerInUse {
                    id,
                    hits: 0,
                    example,
                    r_squared_min: f32::MAX,
                    r_squared_max: 0.0,
                });
            }
            let layer = &mut self.layers[index];
            let before = self.points.len();
            // The bits of positive floats order as the floats do, and compare faster.
            let (mut least, mut most) =
                (layer.r_squared_min.to_bits(), layer.r_squared_max.to_bits());
            while let Some(row) = rows.next_if(|&row| hits.layer[row] == id) {
                let (x, y, z) = (hits.x[row], hits.y[row], hits.z[row]);
                let width = hits.width.map_or(0.0, |width| width[row]);
                self.points.push(SpacePoint {
                    x,
                    y,
                    z,
                    width,
                    layer: index as u32,
                });
                let r_squared = (x * x + y * y).to_bits();
                (least, most) = (least.min(r_squared), most.max(r_squared));
            }
            layer.hits += (self.points.len() - before) as u32;
            (layer.r_squared_min, layer.r_squared_max) =
                (f32::from_bits(least), f32::from_bits(most));
        }
        Ok(())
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

/// How a [`Job`] runs on one detector model.
#[derive(Debug)]
pub(crate) struct Plan {
    pub layers: Vec<EventLayer>,
    pub cells: usize,
    pub cuts: Cuts,
}
