//! Pictures of an event, and of a detector.

use std::collections::HashMap;

use itk_offload::{ConnectionTable, DetectorModel, Hits, Layer, LayerKind, Seeds};

use crate::plot::{Marks, Plot, Point};

/// More lines would hide the detector, and more dots would only make a large file.
const SEEDS_DRAWN: usize = 300;
const HITS_DRAWN: usize = 20_000;
const DOTS_PER_LAYER: u8 = 40;

/// The event from the side, and along the beam.
pub(super) fn event(hits: &Hits, seeds: &Seeds) -> Plot {
    let rows: HashMap<_, _> = hits.id.iter().zip(0..).collect();
    let drawn: Vec<_> = seeds
        .iter()
        .step_by(seeds.len().div_ceil(SEEDS_DRAWN).max(1))
        .collect();
    let dots = (0..hits.id.len()).step_by(hits.id.len().div_ceil(HITS_DRAWN).max(1));
    let view = |labels: [&str; 2], project: &dyn Fn(usize) -> [f32; 2]| {
        let point = |row| project(row).map(f64::from).into();
        let line = |ids: &&[u64]| ids.iter().map(|id| point(rows[id])).collect();
        Some(Plot {
            title: String::new(),
            labels: labels.map(str::to_owned),
            marks: Marks::Event {
                points: dots.clone().map(|row| (point(row), None)).collect(),
                lines: drawn.iter().map(line).collect(),
            },
        })
    };
    let title = format!(
        "The first event: {} of its {} hits, and {} of its {} seeds",
        dots.len(),
        hits.id.len(),
        drawn.len(),
        seeds.len()
    );
    let from_side = view(["z, mm", "r, mm"], &|row| {
        [hits.z[row], hits.x[row].hypot(hits.y[row])]
    });
    let along_beam = view(["x, mm", "y, mm"], &|row| [hits.x[row], hits.y[row]]);
    Plot::panels(title, 2, vec![from_side, along_beam])
}

/// The z and r of a place on a layer, from 0 at one end to 1 at the other.
fn along(layer: &Layer, share: f32) -> Point {
    let (along, across) = (layer.min + share * (layer.max - layer.min), layer.reference);
    match layer.kind {
        LayerKind::Barrel => (along.into(), across.into()),
        _ => (across.into(), along.into()),
    }
}

pub(super) fn detector(model: &DetectorModel, table: &ConnectionTable) -> Plot {
    let layers: HashMap<_, _> = model
        .layers()
        .iter()
        .map(|layer| (layer.id, layer))
        .collect();
    let dots = model.layers().iter().flat_map(|layer| {
        (0..=DOTS_PER_LAYER).map(|dot| {
            (
                along(layer, f32::from(dot) / f32::from(DOTS_PER_LAYER)),
                None,
            )
        })
    });
    // A barrel is joined where it is nearest to the other layer.
    let end = |layer: &Layer, other: &Layer| match (layer.kind, other.kind) {
        (LayerKind::Barrel, LayerKind::Endcap) => along(layer, f32::from(other.reference > 0.0)),
        _ => along(layer, 0.5),
    };
    let lines = table.connections().iter().map(|step| {
        let (inner, outer) = (layers[&step.inner], layers[&step.outer]);
        vec![end(inner, outer), end(outer, inner)]
    });
    Plot {
        title: format!(
            "{} layers and their {} connections",
            layers.len(),
            lines.len()
        ),
        labels: ["z, mm", "r, mm"],
        marks: Marks::Event {
            points: dots.collect(),
            lines: lines.collect(),
        },
    }
}
