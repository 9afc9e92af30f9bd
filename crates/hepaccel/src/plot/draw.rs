//! Turns a plot into the bytes of a picture.

use std::ops::Range;

use plotters::coord::Shift;
use plotters::coord::types::RangedCoordf64;
use plotters::prelude::*;
use plotters::style::register_font;

use super::{Format, Histogram, Marks, Plot, Point, span};

type Outcome<T = ()> = Result<T, Box<dyn std::error::Error + Send + Sync>>;
type Chart<'a, B> = ChartContext<'a, B, Cartesian2d<RangedCoordf64, RangedCoordf64>>;

const SIZE: (u32, u32) = (1000, 700);
const FONT: &str = "sans-serif";
const GREY: RGBColor = RGBColor(190, 190, 190);
/// Okabe and Ito's colours, which colour-blind readers can tell apart, without the faint yellow.
const PALETTE: [RGBColor; 6] = [
    RGBColor(0, 114, 178),
    RGBColor(230, 159, 0),
    RGBColor(0, 158, 115),
    RGBColor(213, 94, 0),
    RGBColor(204, 121, 167),
    RGBColor(86, 180, 233),
];
/// More names than this would overlap along the axis.
const MOST_NAMED_BARS: usize = 10;

impl Plot {
    pub fn render(&self, format: Format) -> Outcome<Vec<u8>> {
        register_font(FONT, FontStyle::Normal, dejavu::sans::regular())
            .map_err(|_| "the built-in font is damaged")?;
        match format {
            Format::Svg => {
                let mut text = String::new();
                self.draw(&SVGBackend::with_string(&mut text, SIZE).into_drawing_area())?;
                Ok(text.into_bytes())
            }
            Format::Png => {
                let (mut pixels, mut bytes) = (vec![0; (3 * SIZE.0 * SIZE.1) as usize], Vec::new());
                self.draw(&BitMapBackend::with_buffer(&mut pixels, SIZE).into_drawing_area())?;
                let mut encoder = png::Encoder::new(&mut bytes, SIZE.0, SIZE.1);
                encoder.set_color(png::ColorType::Rgb);
                encoder.write_header()?.write_image_data(&pixels)?;
                Ok(bytes)
            }
        }
    }

    fn draw<B: DrawingBackend<ErrorType: 'static>>(&self, area: &DrawingArea<B, Shift>) -> Outcome {
        area.fill(&WHITE)?;
        match &self.marks {
            Marks::Histogram(histogram) => self.draw_histogram(area, histogram)?,
            Marks::Bars(bars) => self.draw_bars(area, bars)?,
            Marks::Map(cells) => self.draw_map(area, cells)?,
            Marks::Event { points, lines } => self.draw_event(area, points, lines)?,
        }
        Ok(area.present()?)
    }

    /// The title and the axes. `names`, if any, label the whole numbers of x.
    fn frame<'a, B: DrawingBackend<ErrorType: 'static>>(
        &self,
        area: &'a DrawingArea<B, Shift>,
        remark: &str,
        [x, y]: [Range<f64>; 2],
        names: &[String],
    ) -> Outcome<Chart<'a, B>> {
        let mut chart = ChartBuilder::on(area)
            .caption(printable(&self.title, 90) + remark, (FONT, 22))
            .margin(20)
            .x_label_area_size(50)
            .y_label_area_size(80)
            .build_cartesian_2d(x, y)?;
        let name = |x: &f64| match names.get(x.round() as usize) {
            Some(name) if (x - x.round()).abs() < 1e-6 => printable(name, 120 / names.len()),
            _ => String::new(),
        };
        let mut mesh = chart.configure_mesh();
        mesh.max_light_lines(0)
            .bold_line_style(BLACK.mix(0.08))
            .label_style((FONT, 16));
        mesh.x_desc(self.labels[0])
            .y_desc(self.labels[1])
            .axis_desc_style((FONT, 18));
        mesh.x_label_formatter(if names.is_empty() { &number } else { &name });
        mesh.y_label_formatter(&number).draw()?;
        Ok(chart)
    }

    fn draw_histogram<B: DrawingBackend<ErrorType: 'static>>(
        &self,
        area: &DrawingArea<B, Shift>,
        histogram: &Histogram,
    ) -> Outcome {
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
        let mut chart = self.frame(area, &remark, [range.clone(), 0.0..top], &[])?;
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

    fn draw_bars<B: DrawingBackend<ErrorType: 'static>>(
        &self,
        area: &DrawingArea<B, Shift>,
        bars: &[(String, f64)],
    ) -> Outcome {
        let named = if bars.len() <= MOST_NAMED_BARS {
            bars
        } else {
            &[]
        };
        let names: Vec<_> = named.iter().map(|(name, _)| name.clone()).collect();
        let top = bars.iter().map(|&(_, height)| height).fold(1.0, f64::max) * 1.05;
        let mut chart = self.frame(
            area,
            "",
            [-0.5..bars.len().max(1) as f64 - 0.5, 0.0..top],
            &names,
        )?;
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

    fn draw_map<B: DrawingBackend<ErrorType: 'static>>(
        &self,
        area: &DrawingArea<B, Shift>,
        cells: &[(Point, f64)],
    ) -> Outcome {
        let (map, key) = area.split_horizontally(SIZE.0 - 130);
        let values = span(cells.iter().map(|&(_, value)| value), 0.0);
        let colour = |value: f64| {
            let share = (value - values.start) / (values.end - values.start);
            if share.is_finite() {
                viridis(share)
            } else {
                GREY
            }
            .filled()
        };
        let corners = |(x, y): Point| [(x - 0.5, y - 0.5), (x + 0.5, y + 0.5)];
        let axes = bounds(cells.iter().flat_map(|&(centre, _)| corners(centre)), 0.0);
        let squares = cells
            .iter()
            .map(|&(centre, value)| Rectangle::new(corners(centre), colour(value)));
        self.frame(&map, "", axes, &[])?.draw_series(squares)?;

        let mut key = ChartBuilder::on(&key)
            .margin_top(55)
            .margin_bottom(70)
            .right_y_label_area_size(105)
            .build_cartesian_2d(0.0..1.0, values.clone())?;
        key.configure_mesh()
            .disable_mesh()
            .label_style((FONT, 16))
            .y_label_formatter(&number)
            .draw()?;
        let level = |step: u8| values.start + (values.end - values.start) * f64::from(step) / 100.0;
        let band = |step| {
            Rectangle::new(
                [(0.0, level(step)), (1.0, level(step + 1))],
                colour(level(step)),
            )
        };
        key.draw_series((0..100).map(band))?;
        Ok(())
    }

    fn draw_event<B: DrawingBackend<ErrorType: 'static>>(
        &self,
        area: &DrawingArea<B, Shift>,
        points: &[(Point, Option<usize>)],
        lines: &[Vec<Point>],
    ) -> Outcome {
        let mut chart = self.frame(
            area,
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
}

fn bounds(points: impl Iterator<Item = Point> + Clone, share: f64) -> [Range<f64>; 2] {
    [
        span(points.clone().map(|(x, _)| x), share),
        span(points.map(|(_, y)| y), share),
    ]
}

/// Matplotlib's viridis, from five of its colours.
fn viridis(share: f64) -> RGBColor {
    const STOPS: [[f64; 3]; 5] = [
        [68., 1., 84.],
        [59., 82., 139.],
        [33., 145., 140.],
        [94., 201., 98.],
        [253., 231., 37.],
    ];
    let position = share.clamp(0.0, 1.0) * 4.0;
    let below = (position as usize).min(3);
    let mix = |part: usize| {
        STOPS[below][part]
            + (STOPS[below + 1][part] - STOPS[below][part]) * (position - below as f64)
    };
    RGBColor(mix(0) as u8, mix(1) as u8, mix(2) as u8)
}

/// A tick's label. Single precision hides the rounding of the tick's own value.
fn number(value: &f64) -> String {
    let value = if value.abs() < 1e-15 {
        0.0
    } else {
        *value as f32
    };
    if value == 0.0 || (1e-4..1e7).contains(&value.abs()) {
        format!("{value}")
    } else {
        format!("{value:e}")
    }
}

/// A user's text, cut to length and without the control characters that XML forbids.
fn printable(text: &str, most: usize) -> String {
    let mut letters = text.chars().filter(|letter| !letter.is_control());
    let kept: String = letters.by_ref().take(most).collect();
    kept + if letters.next().is_some() { "…" } else { "" }
}
