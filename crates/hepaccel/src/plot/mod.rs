//! Quick-look pictures of results.

mod curves;
mod draw;
mod field;
mod frame;
mod marks;
mod shares;
mod tiles;

use std::ops::Range;
use std::path::Path;

use crate::{Error, Result};
pub(crate) use curves::Curve;
pub(crate) use field::Field;
pub(crate) use shares::Shares;
pub(crate) use tiles::{Fill, Tiles};

#[derive(Clone, Copy)]
pub(crate) enum Format {
    Png,
    Svg,
}

impl Format {
    pub fn of(path: &Path) -> Result<Self> {
        match hep_tables::extension(path).as_str() {
            "png" => Ok(Self::Png),
            "svg" => Ok(Self::Svg),
            _ => Err(Error::output(path, "a plot is a .png or .svg file")),
        }
    }
}

pub(crate) type Point = (f64, f64);

pub(crate) struct Plot<Label = &'static str> {
    pub title: String,
    /// Of x and y, with units.
    pub labels: [Label; 2],
    pub marks: Marks,
}

pub(crate) enum Marks {
    Histogram(Histogram),
    /// A named bar each.
    Bars(Vec<(String, f64)>),
    /// Points coloured by their group, or grey without one, under lines coloured in turn.
    Event {
        points: Vec<(Point, Option<usize>)>,
        lines: Vec<Vec<Point>>,
    },
    Curves(Vec<Curve>),
    Field(Field),
    Shares(Shares),
    Tiles(Tiles),
    Panels(Panels),
}

/// Plots in rows. `None` leaves a gap.
pub(crate) struct Panels {
    n_columns: usize,
    plots: Vec<Option<Plot<String>>>,
}

impl Plot {
    /// Several plots under one title.
    pub fn panels(
        title: impl Into<String>,
        n_columns: usize,
        plots: Vec<Option<Plot<String>>>,
    ) -> Self {
        let n_columns = n_columns.max(1);
        Self {
            title: title.into(),
            labels: ["", ""],
            marks: Marks::Panels(Panels { n_columns, plots }),
        }
    }
}

/// Counts in equal bins, so that a long run takes no more memory than a short one.
pub(crate) struct Histogram {
    range: Range<f64>,
    counts: Vec<u64>,
    n_outside: u64,
}

impl Histogram {
    pub fn new(range: Range<f64>, n_bins: usize) -> Self {
        Self {
            range,
            counts: vec![0; n_bins],
            n_outside: 0,
        }
    }

    /// A histogram over all the finite values.
    pub fn of(values: &[f32]) -> Self {
        let values = values.iter().map(|&value| f64::from(value));
        let mut histogram = Self::new(span(values.clone(), 0.01), 100);
        histogram.fill(values);
        histogram
    }

    pub fn fill(&mut self, values: impl IntoIterator<Item: Into<f64>>) {
        let (width, last) = (self.bin_width(), self.counts.len() - 1);
        for value in values.into_iter().map(Into::into) {
            if self.range.contains(&value) {
                self.counts[last.min(((value - self.range.start) / width) as usize)] += 1;
            } else {
                self.n_outside += 1;
            }
        }
    }

    fn bin_width(&self) -> f64 {
        (self.range.end - self.range.start) / self.counts.len() as f64
    }
}

fn bounds(points: impl Iterator<Item = Point> + Clone, share: f64) -> [Range<f64>; 2] {
    [
        span(points.clone().map(|(x, _)| x), share),
        span(points.map(|(_, y)| y), share),
    ]
}

/// A range that is never empty and holds the finite values, widened by a share at each end.
pub(crate) fn span(values: impl Iterator<Item = f64> + Clone, share: f64) -> Range<f64> {
    let finite = values.filter(|value| value.is_finite());
    let low = finite.clone().reduce(f64::min).unwrap_or(0.0);
    let high = finite.reduce(f64::max).unwrap_or(1.0);
    let margin = if low < high {
        (high - low) * share
    } else {
        low.abs().max(1.0) / 2.0
    };
    low - margin..high + margin
}
