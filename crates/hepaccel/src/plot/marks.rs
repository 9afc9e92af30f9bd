//! Histograms, bars and event displays.

use plotters::prelude::*;

use super::frame::{Canvas, Frame, GREY, Outcome, PALETTE};
use super::{Histogram, Point, bounds};

/// More names than this would overlap along the axis.
const MOST_NAMED_BARS: usize = 10;

pub(super) fn histogram(frame: &Frame<impl Canvas>, histogram: &Histogram) -> Outcome {
    let Histogram {
        range,
        counts,
        n_outside,
    } = histogram;
    let remark = if *n_outside > 0 {
        format!(" ({n_outside} outside the range)")
    } else {
        String::new()
    };
    let top = counts.iter().copied().fold(1, u64::max) as f64 * 1.05;
    let mut chart = frame.chart(&remark, [range.clone(), 0.0..top], &[])?;
    let edge = |bin: usize| range.start + bin as f64 * histogram.bin_width();
    let bar = |(bin, &count)| {
        Rectangle::new(
            [(edge(bin), 0.0), (edge(bin + 1), count as f64)],
            PALETTE[0].filled(),
        )
    };
    chart.draw_series(
        counts
            .iter()
            .enumerate()
            .filter(|&(_, &count)| count > 0)
            .map(bar),
    )?;
    Ok(())
}

pub(super) fn bars(frame: &Frame<impl Canvas>, bars: &[(String, f64)]) -> Outcome {
    let named = if bars.len() <= MOST_NAMED_BARS {
        bars
    } else {
        &[]
    };
    let names: Vec<_> = named.iter().map(|(name, _)| name.clone()).collect();
    let top = bars.iter().map(|&(_, height)| height).fold(1.0, f64::max) * 1.05;
    let mut chart = frame.chart("", [-0.5..bars.len().max(1) as f64 - 0.5, 0.0..top], &names)?;
    let bar = |(x, height): Point| {
        Rectangle::new([(x - 0.4, 0.0), (x + 0.4, height)], PALETTE[0].filled())
    };
    chart.draw_series(
        bars.iter()
            .enumerate()
            .map(|(at, &(_, height))| bar((at as f64, height))),
    )?;
    Ok(())
}

pub(super) fn event(
    frame: &Frame<impl Canvas>,
    points: &[(Point, Option<usize>)],
    lines: &[Vec<Point>],
) -> Outcome {
    let mut chart = frame.chart(
        "",
        bounds(points.iter().map(|&(point, _)| point), 0.03),
        &[],
    )?;
    let colour = |group: usize| PALETTE[group % PALETTE.len()];
    let radius = if points.len() > 3000 { 1 } else { 3 };
    let dot = |&(point, group): &(Point, Option<usize>)| {
        Circle::new(point, radius, group.map_or(GREY, colour).filled())
    };
    chart.draw_series(points.iter().map(dot))?;
    chart.draw_series(
        lines
            .iter()
            .enumerate()
            .map(|(at, line)| PathElement::new(&line[..], colour(at).mix(0.6))),
    )?;
    Ok(())
}
