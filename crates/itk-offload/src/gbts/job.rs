//! An event of graph-based seeding, with its layers' connections, in the form that both back ends read.

use std::collections::BTreeSet;

use super::GbtsSettings;
use crate::connections::ConnectionTable;
use crate::detector::{DetectorModel, LayerKind};
use crate::error::{Error, Result};
use crate::export::{ExportedHits, Grid};
use crate::hits::Hits;
use crate::kernels::{
    GraphCuts, GraphLayer, LayerShape, PARTNER_IS_BARREL, PARTNER_IS_OUTER, PARTNER_SKIPS, Partner,
};
use crate::seeds::SeedCounters;

/// Barrels closer in radius than this, in mm, are parts of one.
const BARREL_DEPTH: f32 = 2.0;

#[derive(Debug)]
pub(crate) struct GbtsJob {
    pub settings: GbtsSettings,
    pub model: DetectorModel,
    pub connections: ConnectionTable,
    pub(super) shapes: Vec<LayerShape>,
    /// The layers of the model that have a connection within it.
    connected: BTreeSet<u32>,
    /// The radii of the connected barrels, ascending.
    barrel_radii: Vec<f32>,
    pub hits: ExportedHits,
    pub(super) grid: Grid,
    /// One for each layer of `grid`.
    pub(super) layers: Vec<GraphLayer>,
    pub(super) partners: Vec<Partner>,
}

impl GbtsJob {
    /// A job without hits.
    pub fn new(
        model: &DetectorModel,
        connections: &ConnectionTable,
        settings: GbtsSettings,
    ) -> Result<Self> {
        settings.check()?;
        let ends = connections.connections().iter();
        let connected: BTreeSet<u32> = ends
            .map(|step| [step.inner, step.outer])
            .filter(|ends| ends.iter().all(|&id| model.position(id).is_some()))
            .flatten()
            .collect();
        if connected.is_empty() {
            let step = connections.connections()[0];
            return Err(Error::Connections {
                line: None,
                problem: format!(
                    "no connection joins two layers of the detector model; the first joins {} and \
                     {}. Are both of the same detector?",
                    step.inner, step.outer
                ),
            });
        }
        let mut barrel_radii: Vec<f32> = (model.layers().iter())
            .filter(|layer| layer.kind == LayerKind::Barrel && connected.contains(&layer.id))
            .map(|layer| layer.reference)
            .collect();
        barrel_radii.sort_by(f32::total_cmp);
        Ok(Self {
            settings,
            model: model.clone(),
            connections: connections.clone(),
            shapes: model.shapes(),
            connected,
            barrel_radii,
            hits: ExportedHits::default(),
            grid: Grid::default(),
            layers: Vec::new(),
            partners: Vec::new(),
        })
    }

    /// Replaces the hits, reusing the memory. Their x and y are measured from `beam`.
    pub fn set_hits(&mut self, hits: &Hits, beam: [f32; 2]) -> Result<()> {
        self.hits.set(hits, beam)?;
        self.plan()
    }

    /// Finds the layers of the present hits in the model, and connects them.
    pub(super) fn plan(&mut self) -> Result<()> {
        self.grid = self.hits.grid(&self.model)?;
        self.connect_layers();
        Ok(())
    }

    pub(super) fn cuts(&self) -> GraphCuts {
        self.settings.cuts(&self.hits)
    }

    /// The counters that need no search.
    pub(super) fn counters(&self) -> SeedCounters {
        let layers = self.hits.layers.iter().zip(&self.layers);
        let unconnected = layers.filter(|(_, layer)| layer.is_connected == 0);
        SeedCounters {
            unconnected_hits: unconnected.map(|(layer, _)| u64::from(layer.hits)).sum(),
            ..SeedCounters::default()
        }
    }

    fn connect_layers(&mut self) {
        let in_use = &self.hits.layers;
        let mut indices = vec![None; self.shapes.len()];
        for (index, layer) in self.grid.layers.iter().enumerate() {
            indices[layer.shape as usize] = Some(index);
        }
        let mut inners = vec![Vec::new(); in_use.len()];
        let mut outers = inners.clone();
        for (inner, layer) in in_use.iter().enumerate() {
            for step in self.connections.from(layer.id) {
                if let Some(outer) = self.model.position(step.outer).and_then(|at| indices[at]) {
                    inners[outer].push(inner);
                    outers[inner].push(outer);
                }
            }
            outers[inner].sort_unstable();
        }
        self.layers.clear();
        self.partners.clear();
        for (index, (inners, outers)) in inners.iter().zip(&outers).enumerate() {
            let first_partner = self.partners.len();
            if !inners.is_empty() && !outers.is_empty() {
                for (others, side) in [(inners, 0), (outers, PARTNER_IS_OUTER)] {
                    for &other in others {
                        self.partners.push(self.partner(index, other, side));
                    }
                }
            }
            self.layers.push(GraphLayer {
                first_partner: first_partner as u32,
                partners: (self.partners.len() - first_partner) as u32,
                is_barrel: self.shape(index).is_barrel,
                is_connected: self.connected.contains(&in_use[index].id).into(),
            });
        }
    }

    /// The shape of one of the event's layers.
    pub(super) fn shape(&self, index: usize) -> &LayerShape {
        &self.shapes[self.grid.layers[index].shape as usize]
    }

    fn partner(&self, own: usize, other: usize, side: u32) -> Partner {
        let (a, b) = (self.shape(own), self.shape(other));
        let (low, high) = (a.reference.min(b.reference), a.reference.max(b.reference));
        let below = |r: f32| self.barrel_radii.partition_point(|&radius| radius < r);
        let skips = a.is_barrel & b.is_barrel != 0
            && below(high - BARREL_DEPTH) > below(low + BARREL_DEPTH);
        let [z_min, z_max] = self.hits.layers[other].z_range();
        Partner {
            layer: self.grid.layers[other],
            z_min,
            z_max,
            flags: side | (b.is_barrel * PARTNER_IS_BARREL) | (u32::from(skips) * PARTNER_SKIPS),
        }
    }
}
