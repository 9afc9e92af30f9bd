//! What all marks share: axes, colours and labels.

use std::ops::Range;

use plotters::coord::Shift;
use plotters::coord::types::RangedCoordf64;
use plotters::prelude::*;

pub(super) type Outcome<T = ()> = Result<T, Box<dyn std::error::Error + Send + Sync>>;
pub(super) type Chart<'a, B> = ChartContext<'a, B, Cartesian2d<RangedCoordf64, RangedCoordf64>>;

pub(super) const FONT: &str = "sans-serif";
pub(super) const GREY: RGBColor = RGBColor(190, 190, 190);
/// Okabe and Ito's colours, which colour-blind readers can tell apart, without the faint yellow.
pub(super) const PALETTE: [RGBColor; 6] = [
    RGBColor(0, 114, 178),
    RGBColor(230, 159, 0),
    RGBColor(0, 158, 115),
    RGBColor(213, 94, 0),
    RGBColor(204, 121, 167),
    RGBColor(86, 180, 233),
];
/// Pixels of width below which a panel gets small letters and few ticks.
const NARROW: u32 = 600;

pub(super) trait Canvas: DrawingBackend<ErrorType: 'static> {}

impl<B: DrawingBackend<ErrorType: 'static>> Canvas for B {}

/// The place of one plot, and its words.
pub(super) struct Frame<'a, B: Canvas> {
    pub area: DrawingArea<B, Shift>,
    pub title: &'a str,
    pub labels: [&'a str; 2],
}

impl<B: Canvas> Frame<'_, B> {
    fn is_narrow(&self) -> bool {
        self.area.dim_in_pixel().0 < NARROW
    }

    pub fn font_size(&self) -> u32 {
        if self.is_narrow() { 13 } else { 16 }
    }

    /// Draws the title and the axes. `names`, if any, label the whole numbers of x.
    pub fn chart(
        &self,
        remark: &str,
        [x, y]: [Range<f64>; 2],
        names: &[String],
    ) -> Outcome<Chart<'_, B>> {
        let ((width, height), size) = (self.area.dim_in_pixel(), self.font_size());
        let fitted = |text, pixels: u32| printable(text, (5 * pixels / (3 * size + 6)) as usize);
        let mut builder = ChartBuilder::on(&self.area);
        if !self.title.is_empty() {
            builder.caption(fitted(self.title, width) + remark, (FONT, size * 11 / 8));
        }
        let mut chart = builder
            .margin(if self.is_narrow() { 8 } else { 20 })
            .x_label_area_size(3 * size + 2)
            .y_label_area_size(5 * size)
            .build_cartesian_2d(x, y)?;
        let name = |x: &f64| match names.get(x.round() as usize) {
            Some(name) if (x - x.round()).abs() < 1e-6 => printable(name, 120 / names.len()),
            _ => String::new(),
        };
        let mut mesh = chart.configure_mesh();
        mesh.max_light_lines(0)
            .bold_line_style(BLACK.mix(0.08))
            .label_style((FONT, size));
        if self.is_narrow() {
            mesh.x_labels((width / 65) as usize).y_labels(6);
        }
        mesh.x_desc(fitted(self.labels[0], width))
            .y_desc(fitted(self.labels[1], height))
            .axis_desc_style((FONT, size + 2));
        mesh.x_label_formatter(if names.is_empty() { &number } else { &name });
        mesh.y_label_formatter(&number).draw()?;
        Ok(chart)
    }

    /// Draws a colour key on the right, and returns the room that is left.
    pub fn with_key(&self, values: Range<f64>) -> Outcome<Self> {
        let (area, key) = self
            .area
            .split_horizontally(self.area.dim_in_pixel().0 - 130);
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
                shade(level(step), &values),
            )
        };
        key.draw_series((0..100).map(band))?;
        Ok(Self { area, ..*self })
    }
}

/// A value's colour on the key for that range; grey if it is not finite.
pub(super) fn shade(value: f64, values: &Range<f64>) -> ShapeStyle {
    let share = (value - values.start) / (values.end - values.start);
    if share.is_finite() {
        viridis(share)
    } else {
        GREY
    }
    .filled()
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
pub(super) fn printable(text: &str, most: usize) -> String {
    let mut letters = text.chars().filter(|letter| !letter.is_control());
    let kept: String = letters.by_ref().take(most).collect();
    kept + if letters.next().is_some() { "…" } else { "" }
}
