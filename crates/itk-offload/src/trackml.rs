//! The conventions of the TrackML challenge's files.
//!
//! The detector is the work of the challenge's organisers: Amrouche et al., arXiv:1904.06778 and
//! arXiv:2105.01160. The layer positions here are derived from its table of modules.

use crate::connections::ConnectionTable;
use crate::detector::{DetectorModel, Layer, LayerKind};
use crate::error::{InputTable, Result, require};
use crate::hits::Hits;

/// The pitch of the pixels along the channel `ch1`, in mm.
pub const PIXEL_PITCH: f32 = 0.05625;

/// The layer id of each hit, `1000 * volume_id + layer_id`.
///
/// # Errors
/// If the columns differ in length, or two different pairs could get the same id.
pub fn layer_ids(volume_id: &[u32], layer_id: &[u32]) -> Result<Vec<u32>> {
    InputTable::Hits.check_lengths(volume_id.len(), &[("layer_id", layer_id.len())])?;
    let ids = volume_id
        .iter()
        .zip(layer_id)
        .enumerate()
        .map(|(row, (&volume, &layer))| {
            if layer < 1000 && volume < 1_000_000 {
                return Ok(1000 * volume + layer);
            }
            let problem =
                format!("volume_id {volume} and layer_id {layer} must be below 1000000 and 1000");
            Err(InputTable::Hits.error(row, problem))
        });
    ids.collect()
}

/// Whether a layer id of [`layer_ids`] is in the pixel detector: volumes 7, 8 and 9.
pub fn is_pixel(layer: u32) -> bool {
    (7000..10_000).contains(&layer)
}

/// The cluster width of each hit in mm: the span of its cells in `ch1`, times `pitch`.
///
/// Cells may come in any order. Those of hits that are not among `hits` are passed over, so that the
/// whole table can serve a selection of hits.
///
/// # Errors
/// If the pitch is not positive, the cell columns differ in length, a hit id occurs twice, or a hit
/// has no cells.
pub fn cluster_widths(
    hits: &Hits,
    cell_hit_id: &[u64],
    ch1: &[i32],
    pitch: f32,
) -> Result<Vec<f32>> {
    require(
        pitch > 0.0 && pitch <= 1000.0,
        "pitch",
        pitch,
        "above 0 and at most 1000 mm",
    )?;
    InputTable::Cells.check_lengths(cell_hit_id.len(), &[("ch1", ch1.len())])?;
    let rows = hits.index()?;
    let mut spans = vec![(i32::MAX, i32::MIN); hits.id.len()];
    let mut channels = ch1.iter();
    for run in cell_hit_id.chunk_by(u64::eq) {
        let row = rows.get(&run[0]);
        for &channel in channels.by_ref().take(run.len()) {
            if let Some(&row) = row {
                spans[row] = (spans[row].0.min(channel), spans[row].1.max(channel));
            }
        }
    }
    let widths = spans.into_iter().enumerate().map(|(row, (first, last))| {
        if first > last {
            let problem = format!(
                "hit {} has no cells; are they from the same event?",
                hits.id[row]
            );
            return Err(hits.error(row, problem));
        }
        Ok((last.abs_diff(first) as f32 + 1.0) * pitch)
    });
    widths.collect()
}

/// All 48 layers of the TrackML detector, pixels and strips.
pub fn detector() -> DetectorModel {
    let pixel_z = [600.0, 700.0, 820.0, 960.0, 1100.0, 1300.0, 1500.0];
    let short_strip_z = [1218.98, 1498.98, 1798.98, 2148.98, 2548.98, 2948.98];
    let long_strip_z = [1220.08, 1500.08, 1800.08, 2150.08, 2550.08, 2950.08];
    let layers = barrels(8, &[32.0, 72.0, 116.0, 172.0], 491.0)
        .chain(discs(8, &pixel_z, 30.0, 176.2))
        .chain(barrels(13, &[260.07, 360.07, 500.07, 660.07], 1084.0))
        .chain(discs(13, &short_strip_z, 240.0, 701.14))
        .chain(barrels(17, &[820.07, 1020.07], 1084.0))
        .chain(discs(17, &long_strip_z, 750.0, 1022.54));
    DetectorModel::from_valid(layers.collect())
}

/// The connections of the pixel layers, as `hepaccel itk learn` wrote them for event 21000.
pub fn connections() -> ConnectionTable {
    let text = include_str!("../presets/trackml-connections.txt");
    ConnectionTable::parse(text).expect("the preset is sound")
}

/// The ids of a volume's layers, which are even.
fn ids(volume: u32) -> impl Iterator<Item = u32> {
    (1..).map(move |number| 1000 * volume + 2 * number)
}

fn barrels(volume: u32, radii: &[f32], half_length: f32) -> impl Iterator<Item = Layer> {
    ids(volume)
        .zip(radii)
        .map(move |(id, &r)| Layer::new(id, LayerKind::Barrel, r, -half_length, half_length))
}

/// The discs in the volumes on either side of a barrel's. Ids grow with z on both.
fn discs(
    barrel_volume: u32,
    distances: &[f32],
    r_min: f32,
    r_max: f32,
) -> impl Iterator<Item = Layer> {
    let backward = ids(barrel_volume - 1).zip(distances.iter().rev().map(|z| -z));
    let forward = ids(barrel_volume + 1).zip(distances.iter().copied());
    backward
        .chain(forward)
        .map(move |(id, z)| Layer::new(id, LayerKind::Endcap, z, r_min, r_max))
}
