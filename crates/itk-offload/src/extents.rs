//! Where the hits of each layer lie, over any number of events.

use std::collections::BTreeMap;
use std::ops::AddAssign;

use crate::detector::{DetectorModel, Layer, LayerKind};
use crate::error::Result;
use crate::geometry::radius;
use crate::hits::Hits;

/// The spread in r and in z, by layer.
#[derive(Clone, Debug, Default, PartialEq)]
pub(crate) struct Extents(BTreeMap<u32, [Spread; 2]>);

impl Extents {
    pub fn of(hits: &Hits) -> Result<Self> {
        hits.check()?;
        let mut extents = Self::default();
        for (row, &layer) in hits.layer.iter().enumerate() {
            let r = radius(hits.x[row], hits.y[row]);
            extents.add(layer, [r, hits.z[row]].map(Spread::of));
        }
        Ok(extents)
    }

    fn add(&mut self, layer: u32, [r, z]: [Spread; 2]) {
        let merge = |known: &mut [Spread; 2]| *known = [known[0].and(r), known[1].and(z)];
        self.0.entry(layer).and_modify(merge).or_insert([r, z]);
    }

    /// A layer is an end-cap if its hits spread further in r than in z.
    pub fn model(&self) -> DetectorModel {
        let layers = self.0.iter().map(|(&id, [r, z])| {
            if r.max - r.min > z.max - z.min {
                Layer::new(id, LayerKind::Endcap, z.mean(), r.min, r.max)
            } else {
                Layer::new(id, LayerKind::Barrel, r.mean(), z.min, z.max)
            }
        });
        DetectorModel::from_valid(layers.collect())
    }
}

impl AddAssign for Extents {
    fn add_assign(&mut self, other: Self) {
        for (layer, spreads) in other.0 {
            self.add(layer, spreads);
        }
    }
}

/// The extremes and mean of some lengths. The sum is an integer, so that order cannot matter.
#[derive(Clone, Copy, Debug, PartialEq)]
struct Spread {
    min: f32,
    max: f32,
    nanometres: i128,
    count: u64,
}

impl Spread {
    fn of(length: f32) -> Self {
        Self {
            min: length,
            max: length,
            nanometres: ((f64::from(length) * 1e6).round() as i64).into(),
            count: 1,
        }
    }

    fn and(self, other: Self) -> Self {
        Self {
            min: self.min.min(other.min),
            max: self.max.max(other.max),
            nanometres: self.nanometres + other.nanometres,
            count: self.count + other.count,
        }
    }

    fn mean(&self) -> f32 {
        (self.nanometres as f64 * 1e-6 / self.count as f64) as f32
    }
}
