//! Efficiencies in bins, with their uncertainties.

use plotters::prelude::*;

use super::frame::{Canvas, FONT, Frame, Outcome, PALETTE};

/// Named series of counts in shared bins.
pub(crate) struct Shares {
    pub edges: Vec<f64>,
    /// A name for each bin. If there are any, the bins are centred on 0, 1, 2 and so on.
    pub bin_names: Vec<String>,
    /// For each bin, how many passed and how many there were.
    pub series: Vec<(&'static str, Vec<[u64; 2]>)>,
}

/// The share in per cent, between the ends of Wilson's interval of one standard deviation.
fn interval([passed, total]: [u64; 2]) -> Option<[f64; 3]> {
    let (k, n) = (passed as f64, total as f64);
    let (centre, half) = (k + 0.5, (k * (n - k) / n + 0.25).sqrt());
    let shares = [
        (centre - half) / (n + 1.0),
        k / n,
        (centre + half) / (n + 1.0),
    ];
    (total > 0).then(|| shares.map(|share| 100.0 * share))
}

pub(super) fn draw(frame: &Frame<impl Canvas>, shares: &Shares) -> Outcome {
    let Shares {
        edges,
        bin_names,
        series,
    } = shares;
    let all = series
        .iter()
        .flat_map(|(_, bins)| bins.iter().copied().filter_map(interval));
    let depth = 100.0 - all.map(|[low, ..]| low).fold(95.0, f64::min);
    // The lowest third stays free for the legend.
    let y = (100.0 - 1.5 * depth).max(0.0)..100.0 + 0.04 * depth;
    let mut chart = frame.chart("", [edges[0]..edges[edges.len() - 1], y], bin_names)?;
    for (at, (name, bins)) in series.iter().enumerate() {
        let colour = PALETTE[at % PALETTE.len()];
        let place = 0.5 + 0.2 * (at as f64 - 0.5 * (series.len() - 1) as f64);
        let measure = |(bin, &counts): (&[f64], _)| {
            Some((bin[0] + place * (bin[1] - bin[0]), interval(counts)?))
        };
        let points = edges.windows(2).zip(bins).filter_map(measure);
        let bar =
            |(x, [low, _, high]): (f64, [f64; 3])| PathElement::new([(x, low), (x, high)], colour);
        chart.draw_series(points.clone().map(bar))?;
        chart
            .draw_series(points.map(|(x, [_, y, _])| Circle::new((x, y), 3, colour.filled())))?
            .label(*name)
            .legend(move |(x, y)| Circle::new((x + 10, y), 3, colour.filled()));
    }
    chart
        .configure_series_labels()
        .position(SeriesLabelPosition::LowerRight)
        .background_style(WHITE.mix(0.8))
        .label_font((FONT, frame.font_size()))
        .draw()?;
    Ok(())
}

#[cfg(test)]
mod tests {
    #[test]
    fn the_interval_is_wilsons() {
        assert_eq!(super::interval([3, 3]), Some([75.0, 100.0, 100.0]));
        assert_eq!(super::interval([0, 0]), None);
    }
}
