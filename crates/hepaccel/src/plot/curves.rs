//! Lines and measured points, with a legend.

use std::ops::Range;

use plotters::prelude::*;

use super::frame::{Canvas, FONT, Frame, Outcome, PALETTE, printable};
use super::{Point, span};

pub(crate) struct Curve {
    /// The legend's entry, if not empty.
    name: String,
    points: Vec<Point>,
    /// With an error for each point, the points are dots with bars, and no line joins them.
    errors: Option<Vec<f64>>,
}

impl Curve {
    pub fn line(name: impl Into<String>, points: Vec<Point>) -> Self {
        Self {
            name: name.into(),
            points,
            errors: None,
        }
    }

    /// The outline of a histogram.
    pub fn steps(name: impl Into<String>, edges: &[f64], heights: &[f64]) -> Self {
        let tops = edges
            .windows(2)
            .zip(heights)
            .flat_map(|(bin, &top)| [(bin[0], top), (bin[1], top)]);
        let foot = |edge: Option<&f64>| edge.map(|&edge| (edge, 0.0));
        Self::line(
            name,
            foot(edges.first())
                .into_iter()
                .chain(tops)
                .chain(foot(edges.last()))
                .collect(),
        )
    }

    pub fn dots(name: impl Into<String>, points: Vec<Point>, errors: Vec<f64>) -> Self {
        Self {
            errors: Some(errors),
            ..Self::line(name, points)
        }
    }

    /// Each finite point with its error.
    fn marks(&self) -> impl Iterator<Item = (Point, f64)> + Clone {
        let error = |at: usize| self.errors.as_ref().map_or(0.0, |errors| errors[at]);
        let marks = self
            .points
            .iter()
            .enumerate()
            .map(move |(at, &point)| (point, error(at)));
        marks.filter(|&((x, y), error)| (x + y + error).is_finite())
    }
}

/// Where the legend hides the fewest points.
fn emptiest_corner(
    points: impl Iterator<Item = Point> + Clone,
    [x, y]: [&Range<f64>; 2],
) -> SeriesLabelPosition {
    let is_near = |value: f64, edge: f64, range: &Range<f64>| {
        (value - edge).abs() < 0.3 * (range.end - range.start)
    };
    let corners = [
        (SeriesLabelPosition::UpperRight, (x.end, y.end)),
        (SeriesLabelPosition::UpperLeft, (x.start, y.end)),
        (SeriesLabelPosition::LowerRight, (x.end, y.start)),
        (SeriesLabelPosition::LowerLeft, (x.start, y.start)),
    ];
    let emptiest = corners.into_iter().min_by_key(|(_, corner)| {
        let is_hidden =
            |point: &Point| is_near(point.0, corner.0, x) && is_near(point.1, corner.1, y);
        points.clone().filter(is_hidden).count()
    });
    emptiest.map_or(SeriesLabelPosition::UpperRight, |(position, _)| position)
}

pub(super) fn draw(frame: &Frame<impl Canvas>, curves: &[Curve]) -> Outcome {
    let marks = curves.iter().flat_map(Curve::marks);
    let x = span(marks.clone().map(|((x, _), _)| x), 0.02);
    let y = span(
        marks
            .clone()
            .flat_map(|((_, y), error)| [y - error, y + error]),
        0.04,
    );
    let mut chart = frame.chart("", [x.clone(), y.clone()], &[])?;
    let mut colours = PALETTE.iter().cycle();
    for curve in curves {
        let is_line = curve.errors.is_none();
        let colour = if is_line {
            *colours.next().unwrap_or(&BLACK)
        } else {
            BLACK
        };
        let series = if is_line {
            let points: Vec<_> = curve.marks().map(|(point, _)| point).collect();
            let width = if points.len() > 300 { 1 } else { 2 };
            chart.draw_series([PathElement::new(points, colour.stroke_width(width))])?
        } else {
            let bar = |((x, y), error)| PathElement::new([(x, y - error), (x, y + error)], colour);
            chart.draw_series(curve.marks().map(bar))?;
            chart.draw_series(
                curve
                    .marks()
                    .map(|(point, _)| Circle::new(point, 2, colour.filled())),
            )?
        };
        if !curve.name.is_empty() {
            let (start, end) = if is_line {
                ((0, -1), (18, 1))
            } else {
                ((7, -2), (11, 2))
            };
            series
                .label(printable(&curve.name, 30))
                .legend(move |(x, y)| {
                    Rectangle::new(
                        [(x + start.0, y + start.1), (x + end.0, y + end.1)],
                        colour.filled(),
                    )
                });
        }
    }
    if curves.iter().any(|curve| !curve.name.is_empty()) {
        chart
            .configure_series_labels()
            .position(emptiest_corner(marks.map(|(point, _)| point), [&x, &y]))
            .background_style(WHITE.mix(0.8))
            .label_font((FONT, frame.font_size()))
            .draw()?;
    }
    Ok(())
}
