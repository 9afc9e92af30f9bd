//! The geometry that seeding needs.

use std::str::FromStr;

use serde::{Deserialize, Serialize};

use crate::error::{InputTable, Result};
use crate::extents::Extents;
use crate::geometry::radius;
use crate::hits::Hits;
use crate::kernels::LayerShape;

/// More than the staggering of a layer's modules, in mm.
const STRAY_DISTANCE: f32 = 20.0;

/// The shape of a layer.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "lowercase")]
#[non_exhaustive]
pub enum LayerKind {
    /// A cylinder around the beam line.
    Barrel,
    /// A disc or ring across the beam line.
    Endcap,
}

impl LayerKind {
    /// `barrel` or `endcap`, as [`DetectorModel::from_columns`] reads it.
    pub fn name(self) -> &'static str {
        match self {
            Self::Barrel => "barrel",
            Self::Endcap => "endcap",
        }
    }

    /// Reads a name in any case, or ATLAS's number: 0 for a barrel, any other for an end-cap.
    fn parse(text: &str) -> Option<Self> {
        match text.trim().to_ascii_lowercase().as_str() {
            "barrel" => Some(Self::Barrel),
            "endcap" | "end-cap" | "disc" | "disk" => Some(Self::Endcap),
            number => i32::from_str(number).ok().map(|code| {
                if code == 0 {
                    Self::Barrel
                } else {
                    Self::Endcap
                }
            }),
        }
    }
}

/// One layer of a tracker. Lengths are in mm.
#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize)]
#[non_exhaustive]
pub struct Layer {
    /// The id that its hits carry.
    pub id: u32,
    /// Barrel or end-cap.
    pub kind: LayerKind,
    /// The mean radius of a barrel, or the mean z of an end-cap.
    pub reference: f32,
    /// The least z of a barrel, or the least radius of an end-cap.
    pub min: f32,
    /// The greatest z of a barrel, or the greatest radius of an end-cap.
    pub max: f32,
    /// Whether its hits may be the middle of a triplet.
    pub is_middle: bool,
}

impl Layer {
    /// A layer whose hits may be the middle of a triplet.
    pub fn new(id: u32, kind: LayerKind, reference: f32, min: f32, max: f32) -> Self {
        Self {
            id,
            kind,
            reference,
            min,
            max,
            is_middle: true,
        }
    }

    /// How far a point is from the layer, across it or beyond its ends.
    fn distance(&self, r: f32, z: f32) -> f32 {
        let (across, along) = if self.kind == LayerKind::Barrel {
            (r, z)
        } else {
            (z, r)
        };
        (across - self.reference)
            .abs()
            .max(self.min - along)
            .max(along - self.max)
    }

    fn problem(&self) -> Option<String> {
        let Self {
            id,
            reference,
            min,
            max,
            ..
        } = self;
        if ![reference, min, max].iter().all(|value| value.is_finite()) {
            Some(format!(
                "layer {id} has ref = {reference}, min = {min}, max = {max}; all must be finite"
            ))
        } else if min > max {
            Some(format!("layer {id} has min = {min} above max = {max}"))
        } else if self.kind == LayerKind::Barrel && *reference <= 0.0 {
            Some(format!(
                "barrel layer {id} has ref = {reference}, but a radius must be positive"
            ))
        } else if self.kind == LayerKind::Endcap && *min < 0.0 {
            Some(format!(
                "endcap layer {id} has min = {min}, but a radius cannot be negative"
            ))
        } else {
            None
        }
    }
}

/// The layers of a tracker: all that seeding knows of its geometry.
#[derive(Clone, Debug, PartialEq)]
pub struct DetectorModel {
    layers: Vec<Layer>,
}

impl DetectorModel {
    /// A model of these layers, given in any order.
    ///
    /// # Errors
    /// If an id occurs twice, or a layer's lengths are not finite, out of order, or negative radii.
    pub fn new(layers: Vec<Layer>) -> Result<Self> {
        let ids: Vec<u64> = layers.iter().map(|layer| layer.id.into()).collect();
        InputTable::Layers.index("layer", &ids)?;
        for (row, layer) in layers.iter().enumerate() {
            if let Some(problem) = layer.problem() {
                return Err(InputTable::Layers.error(row, problem));
            }
        }
        Ok(Self::from_valid(layers))
    }

    pub(crate) fn from_valid(mut layers: Vec<Layer>) -> Self {
        layers.sort_unstable_by_key(|layer| layer.id);
        Self { layers }
    }

    /// A model from the columns `layer`, `type`, `ref`, `min` and `max` of a layer table. A type is
    /// `barrel` or `endcap`, in any case. Every layer is a middle layer.
    ///
    /// # Errors
    /// As [`DetectorModel::new`], and if the columns differ in length or a type is unknown.
    pub fn from_columns(
        id: &[u32],
        kind: &[impl AsRef<str>],
        reference: &[f32],
        min: &[f32],
        max: &[f32],
    ) -> Result<Self> {
        InputTable::Layers.check_lengths(
            id.len(),
            &[
                ("type", kind.len()),
                ("ref", reference.len()),
                ("min", min.len()),
                ("max", max.len()),
            ],
        )?;
        let layers = (0..id.len()).map(|row| {
            let text = kind[row].as_ref();
            let kind = LayerKind::parse(text).ok_or_else(|| {
                let problem = format!("layer {} has type {text:?}, not barrel or endcap", id[row]);
                InputTable::Layers.error(row, problem)
            })?;
            Ok(Layer::new(
                id[row],
                kind,
                reference[row],
                min[row],
                max[row],
            ))
        });
        Self::new(layers.collect::<Result<_>>()?)
    }

    /// Estimates the layers from their hits, whatever the row order. A layer is an end-cap if its
    /// hits spread further in r than in z; its place is their mean, and its bounds are their
    /// extremes. With only a track or two the kinds are guesses, so prefer a real table then.
    ///
    /// # Errors
    /// If the columns differ in length, or a hit is out of range or on the beam line.
    pub fn estimate(hits: &Hits) -> Result<Self> {
        Ok(Extents::of(hits)?.model())
    }

    /// The layers, in the order of their ids.
    pub fn layers(&self) -> &[Layer] {
        &self.layers
    }

    /// A warning if hits lie more than 20 mm from their layers, which costs seeds. It catches the
    /// table of another detector, and lengths in other units.
    ///
    /// # Errors
    /// If the columns differ in length.
    pub fn mismatch(&self, hits: &Hits) -> Result<Option<String>> {
        hits.check_lengths()?;
        let mut strays = (0..hits.id.len()).filter_map(|row| {
            let layer = &self.layers[self.position(hits.layer[row])?];
            let (r, z) = (radius(hits.x[row], hits.y[row]), hits.z[row]);
            (layer.distance(r, z) > STRAY_DISTANCE).then_some((hits.id[row], r, z, layer))
        });
        Ok(strays.next().map(|(hit, r, z, layer)| {
            let Layer { id, kind, reference, min, max, .. } = layer;
            format!(
                "{} of {} hits lie more than {STRAY_DISTANCE} mm from their layers: hit {hit} is at r = {r}, \
                 z = {z}, and {} layer {id} has ref = {reference}, min = {min}, max = {max}; \
                 are the layers those of this detector, and all lengths in mm?",
                1 + strays.count(), hits.id.len(), kind.name()
            )
        }))
    }

    pub(crate) fn position(&self, id: u32) -> Option<usize> {
        self.layers.binary_search_by_key(&id, |layer| layer.id).ok()
    }

    pub(crate) fn shapes(&self) -> Vec<LayerShape> {
        let shape = |layer: &Layer| LayerShape {
            reference: layer.reference,
            min: layer.min,
            max: layer.max,
            is_barrel: (layer.kind == LayerKind::Barrel).into(),
            is_middle: layer.is_middle.into(),
        };
        self.layers.iter().map(shape).collect()
    }
}
