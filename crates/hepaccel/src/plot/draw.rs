//! Turns a plot into the bytes of a picture.

use plotters::coord::Shift;
use plotters::prelude::*;
use plotters::style::register_font;

use super::frame::{Canvas, FONT, Frame, Outcome, printable};
use super::{Format, Marks, Panels, Plot, curves, field, marks, shares, tiles};

const SIZE: (u32, u32) = (1000, 700);
const SMALLEST_PANEL: (u32, u32) = (300, 240);

impl Plot {
    pub fn render(&self, format: Format) -> Outcome<Vec<u8>> {
        register_font(FONT, FontStyle::Normal, dejavu::sans::regular())
            .map_err(|_| "the built-in font is damaged")?;
        let size = match &self.marks {
            Marks::Tiles(_) => (1500, 1100),
            // Each view of an event is square, so that circles are round.
            Marks::Panels(Panels { plots, .. })
                if matches!(
                    &plots[..],
                    [
                        _,
                        Some(Plot {
                            marks: Marks::Event { .. },
                            ..
                        })
                    ]
                ) =>
            {
                (1440, 730)
            }
            Marks::Panels(panels) => panels.size(),
            _ => SIZE,
        };
        match format {
            Format::Svg => {
                let mut text = String::new();
                self.fill(SVGBackend::with_string(&mut text, size).into_drawing_area())?;
                Ok(text.into_bytes())
            }
            Format::Png => {
                let (mut pixels, mut bytes) = (vec![0; (3 * size.0 * size.1) as usize], Vec::new());
                self.fill(BitMapBackend::with_buffer(&mut pixels, size).into_drawing_area())?;
                let mut encoder = png::Encoder::new(&mut bytes, size.0, size.1);
                encoder.set_color(png::ColorType::Rgb);
                encoder.write_header()?.write_image_data(&pixels)?;
                Ok(bytes)
            }
        }
    }

    fn fill(&self, area: DrawingArea<impl Canvas, Shift>) -> Outcome {
        area.fill(&WHITE)?;
        self.draw(area.clone())?;
        Ok(area.present()?)
    }
}

impl<Label: AsRef<str>> Plot<Label> {
    fn draw(&self, area: DrawingArea<impl Canvas, Shift>) -> Outcome {
        let frame = Frame {
            area,
            title: &self.title,
            labels: self.labels.each_ref().map(AsRef::as_ref),
        };
        self.marks.draw(&frame)
    }
}

impl Marks {
    fn draw(&self, frame: &Frame<impl Canvas>) -> Outcome {
        match self {
            Self::Histogram(histogram) => marks::histogram(frame, histogram),
            Self::Bars(bars) => marks::bars(frame, bars),
            Self::Event { points, lines } => marks::event(frame, points, lines),
            Self::Curves(list) => curves::draw(frame, list),
            Self::Field(values) => field::draw(frame, values),
            Self::Shares(counts) => shares::draw(frame, counts),
            Self::Tiles(maps) => tiles::draw(frame, maps),
            Self::Panels(panels) => panels.draw(frame),
        }
    }
}

impl Panels {
    fn n_rows(&self) -> usize {
        self.plots.len().div_ceil(self.n_columns).max(1)
    }

    fn size(&self) -> (u32, u32) {
        let width = SIZE.0.max(SMALLEST_PANEL.0 * self.n_columns as u32);
        (width, SIZE.1.max(SMALLEST_PANEL.1 * self.n_rows() as u32))
    }

    fn draw(&self, frame: &Frame<impl Canvas>) -> Outcome {
        let page = frame
            .area
            .margin(12, 6, 6, 18)
            .titled(&printable(frame.title, 90), (FONT, 22))?;
        let areas = page.split_evenly((self.n_rows(), self.n_columns));
        for (area, plot) in areas.into_iter().zip(&self.plots) {
            if let Some(plot) = plot {
                plot.draw(area)?;
            }
        }
        Ok(())
    }
}
