//! Several maps of rectangular cells, under one colour key.

use std::ops::Range;

use plotters::prelude::*;

use super::frame::{Canvas, FONT, Frame, Outcome, PALETTE, printable, shade};
use super::{Point, bounds};

const FAINT: RGBColor = RGBColor(228, 228, 228);

/// How a cell is filled.
#[derive(Clone, Copy)]
pub(crate) enum Fill {
    /// By the key.
    Value(f64),
    /// Light grey: there is nothing to see.
    Faint,
    /// Vermilion, which is not on the key.
    Alert,
}

/// A cell's opposite corners, and its fill.
pub(crate) type Tile = ([Point; 2], Fill);

pub(crate) struct Tiles {
    /// Each with its title. They share their axes.
    pub maps: Vec<(String, Vec<Tile>)>,
    pub key: Range<f64>,
    /// A line under the title that says what the colours mean.
    pub caption: String,
}

pub(super) fn draw(frame: &Frame<impl Canvas>, tiles: &Tiles) -> Outcome {
    let page = frame.area.margin(12, 0, 0, 0);
    let page = page.titled(&printable(frame.title, 80), (FONT, 22))?;
    let area = page.titled(&printable(&tiles.caption, 120), (FONT, 15))?;
    let page = Frame { area, ..*frame }.with_key(tiles.key.clone())?;
    let n_maps = tiles.maps.len().max(1);
    let n_columns = (n_maps as f64).sqrt().ceil() as usize;
    let areas = page
        .area
        .split_evenly((n_maps.div_ceil(n_columns), n_columns));
    let all = tiles.maps.iter().flat_map(|(_, map)| map);
    let axes = bounds(all.flat_map(|&(corners, _)| corners), 0.0);
    let square = |&(corners, fill): &Tile| {
        let style = match fill {
            Fill::Value(value) => shade(value, &tiles.key),
            Fill::Faint => FAINT.filled(),
            Fill::Alert => PALETTE[3].filled(),
        };
        Rectangle::new(corners, style)
    };
    for (area, (title, map)) in areas.into_iter().zip(&tiles.maps) {
        let labels = frame.labels;
        let panel = Frame {
            area,
            title,
            labels,
        };
        // Cells are a few pixels wide, so those that matter are drawn over their neighbours' edges.
        let is_faint = |tile: &&Tile| matches!(tile.1, Fill::Faint);
        let in_order = map
            .iter()
            .filter(is_faint)
            .chain(map.iter().filter(|tile| !is_faint(tile)));
        panel
            .chart("", axes.clone(), &[])?
            .draw_series(in_order.map(square))?;
    }
    Ok(())
}
