//! Values on a regular grid, as colours.

use std::ops::Range;

use plotters::prelude::*;

use super::frame::{Canvas, Frame, Outcome, PALETTE, shade};
use super::span;

pub(crate) struct Field {
    /// The outer edges of the cells, in x and y.
    pub ranges: [Range<f64>; 2],
    /// The number of cells along y, which runs fastest in `values`.
    pub n_y: usize,
    pub values: Vec<f64>,
    /// Whether the values are counts, shown from white to blue and without a key.
    pub is_density: bool,
}

pub(super) fn draw(frame: &Frame<impl Canvas>, field: &Field) -> Outcome {
    let Field {
        ranges: [x, y],
        n_y,
        values,
        is_density,
    } = field;
    let (n_x, scale) = (values.len() / n_y, span(values.iter().copied(), 0.0));
    let edge = |range: &Range<f64>, at: usize, n: usize| {
        range.start + (range.end - range.start) * at as f64 / n as f64
    };
    let corner = |column, row| (edge(x, column, n_x), edge(y, row, *n_y));
    let colour = |value: f64| {
        let tint = |part: u8| (255.0 - f64::from(255 - part) * (value / scale.end).sqrt()) as u8;
        let RGBColor(red, green, blue) = PALETTE[0];
        if *is_density {
            RGBColor(tint(red), tint(green), tint(blue)).filled()
        } else {
            shade(value, &scale)
        }
    };
    let cell = |(at, &value): (usize, &f64)| {
        let (column, row) = (at / n_y, at % n_y);
        Rectangle::new(
            [corner(column, row), corner(column + 1, row + 1)],
            colour(value),
        )
    };
    let shown = values
        .iter()
        .enumerate()
        .filter(|&(_, &value)| !is_density || value > 0.0);
    let keyed = (!is_density)
        .then(|| frame.with_key(scale.clone()))
        .transpose()?;
    keyed
        .as_ref()
        .unwrap_or(frame)
        .chart("", field.ranges.clone(), &[])?
        .draw_series(shown.map(cell))?;
    Ok(())
}
