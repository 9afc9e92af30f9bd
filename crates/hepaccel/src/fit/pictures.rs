//! The plots of a fit.

use spline_fit::infer::{Draw, ScanPoint};
use spline_fit::{Histogram, Likelihood, Parameters, SampleOutline};

use crate::plot::{Curve, Field, Marks, Plot, span};

/// More panels would make a picture too large to look at.
const MOST_PANELS: usize = 64;
const MOST_TRACED_CHAINS: usize = 4;
const MOST_POINTS_OF_A_TRACE: usize = 1000;
const CORNER_BINS: usize = 30;

fn panel(title: &str, labels: [&str; 2], marks: Marks) -> Plot<String> {
    Plot {
        title: title.to_owned(),
        labels: labels.map(str::to_owned),
        marks,
    }
}

fn page(title: &str, panels: impl Iterator<Item = Plot<String>>) -> Plot {
    let mut panels: Vec<_> = panels.map(Some).collect();
    let title = match panels.len() {
        ..=MOST_PANELS => title.to_owned(),
        all => format!("{title} (the first {MOST_PANELS} of {all})"),
    };
    panels.truncate(MOST_PANELS);
    Plot::panels(title, (panels.len() as f64).sqrt().ceil() as usize, panels)
}

/// The data and some named predictions, projected on each axis of each sample.
pub(super) fn spectra(
    title: &str,
    likelihood: &Likelihood,
    predictions: &[(&str, &[Histogram])],
) -> Plot {
    let (mut panels, mut data) = (Vec::new(), likelihood.data());
    for (at, sample) in likelihood.model().samples().iter().enumerate() {
        let counts = data.split_off(..sample.n_bins).unwrap_or_default();
        for (number, axis) in sample.axes.iter().enumerate() {
            let is_finite = axis.edges.iter().all(|edge| edge.is_finite());
            let edges = if is_finite {
                axis.edges.clone()
            } else {
                (0..axis.edges.len()).map(|edge| edge as f64).collect()
            };
            let label = if is_finite {
                axis.variable.clone()
            } else {
                format!("bin of {}", axis.variable)
            };
            let outline = |(name, histograms): &(&str, &[Histogram])| {
                Curve::steps(*name, &edges, &project(sample, number, &histograms[at].mc))
            };
            let mut curves: Vec<_> = predictions.iter().map(outline).collect();
            let counts = project(sample, number, counts);
            let points = edges
                .windows(2)
                .zip(&counts)
                .map(|(bin, &count)| (bin[0].midpoint(bin[1]), count));
            curves.push(Curve::dots(
                "data",
                points.collect(),
                counts.iter().map(|count| count.sqrt()).collect(),
            ));
            panels.push(panel(
                &sample.name,
                [&label, "events in the bin"],
                Marks::Curves(curves),
            ));
        }
    }
    page(title, panels.into_iter())
}

fn project(sample: &SampleOutline, axis: usize, contents: &[f64]) -> Vec<f64> {
    let n_bins = |axis: usize| sample.axes[axis].edges.len() - 1;
    let (stride, mut sums) = (
        (0..axis).map(n_bins).product::<usize>(),
        vec![0.0; n_bins(axis)],
    );
    for (bin, content) in contents.iter().enumerate() {
        sums[bin / stride % n_bins(axis)] += content;
    }
    sums
}

/// A scan, with the name of the parameter on each axis.
pub(super) struct Scanned<'a> {
    pub names: Vec<&'a str>,
    pub points: Vec<ScanPoint>,
}

pub(super) fn scans(title: &str, scans: &[Scanned]) -> Plot {
    page(title, scans.iter().map(scan))
}

fn scan(Scanned { names, points }: &Scanned) -> Plot<String> {
    let lowest = points
        .iter()
        .map(|point| point.evaluation.total())
        .fold(f64::INFINITY, f64::min);
    let rise = |point: &ScanPoint| point.evaluation.total() - lowest;
    let &[x, y] = &names[..] else {
        let line = Curve::line(
            "",
            points
                .iter()
                .map(|point| (point.values[0], rise(point)))
                .collect(),
        );
        return panel("", [names[0], "rise of −ln L"], Marks::Curves(vec![line]));
    };
    let n_y = points.len().isqrt();
    let range = |axis: usize| {
        span(
            points.iter().map(move |point| point.values[axis]),
            0.5 / (n_y - 1) as f64,
        )
    };
    // The root spreads the colours evenly over a Gaussian's widths.
    let values = points
        .iter()
        .map(|point| (2.0 * rise(point)).sqrt())
        .collect();
    let field = Field {
        ranges: [range(0), range(1)],
        n_y,
        values,
        is_density: false,
    };
    panel("√(2 × rise of −ln L)", [x, y], Marks::Field(field))
}

/// The path of the first few chains in each of these parameters, and in −ln L.
pub(super) fn traces(parameters: &Parameters, shown: &[usize], draws: &[Draw]) -> Plot {
    let trace = |label: &str, value: &dyn Fn(&Draw) -> f64| {
        let line = |chain: usize| {
            let points: Vec<_> = draws
                .iter()
                .filter(|draw| draw.chain == chain)
                .map(|draw| (draw.step as f64, value(draw)))
                .collect();
            let stride = points.len().div_ceil(MOST_POINTS_OF_A_TRACE).max(1);
            Curve::line("", points.into_iter().step_by(stride).collect())
        };
        panel(
            "",
            ["step", label],
            Marks::Curves((0..MOST_TRACED_CHAINS).map(line).collect()),
        )
    };
    let of_parameter = |&index: &usize| trace(&parameters[index].name, &|draw| draw.point[index]);
    let panels = shown
        .iter()
        .map(of_parameter)
        .chain([trace("−ln L", &|draw| draw.total)]);
    page("Traces of the first chains, a colour each", panels)
}

/// The posterior of each of these parameters, and of each pair.
pub(super) fn corner(parameters: &Parameters, shown: &[usize], draws: &[Draw]) -> Plot {
    let range = |&index: &usize| span(draws.iter().map(move |draw| draw.point[index]), 0.0);
    let ranges: Vec<_> = shown.iter().map(range).collect();
    let bin = |draw: &Draw, at: usize| {
        let share =
            (draw.point[shown[at]] - ranges[at].start) / (ranges[at].end - ranges[at].start);
        ((share * CORNER_BINS as f64) as usize).min(CORNER_BINS - 1)
    };
    let count = |n_cells: usize, cell: &dyn Fn(&Draw) -> usize| {
        let mut counts = vec![0.0; n_cells];
        draws.iter().for_each(|draw| counts[cell(draw)] += 1.0);
        counts
    };
    let name = |at: usize| parameters[shown[at]].name.as_str();
    let cell = |row: usize, column: usize| {
        if row == column {
            let (start, width) = (
                ranges[row].start,
                (ranges[row].end - ranges[row].start) / CORNER_BINS as f64,
            );
            let edges: Vec<_> = (0..=CORNER_BINS)
                .map(|edge| start + width * edge as f64)
                .collect();
            let outline = Curve::steps("", &edges, &count(CORNER_BINS, &|draw| bin(draw, row)));
            return panel("", [name(row), "draws"], Marks::Curves(vec![outline]));
        }
        let values = count(CORNER_BINS * CORNER_BINS, &|draw| {
            bin(draw, column) * CORNER_BINS + bin(draw, row)
        });
        let field = Field {
            ranges: [ranges[column].clone(), ranges[row].clone()],
            n_y: CORNER_BINS,
            values,
            is_density: true,
        };
        panel("", [name(column), name(row)], Marks::Field(field))
    };
    let n = shown.len();
    Plot::panels(
        "Posterior",
        n,
        (0..n * n)
            .map(|at| (at % n <= at / n).then(|| cell(at / n, at % n)))
            .collect(),
    )
}
