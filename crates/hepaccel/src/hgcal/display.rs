//! The event display.

use std::collections::{BTreeMap, BTreeSet};
use std::ops::Range;

use hep_tables::EventId;
use hgcal_layerclusters::{Clusters, Hits};

use crate::plot::{Curve, Marks, Plot, Point, span};

/// The close-up's share of the layer's width.
const CLOSE_UP: f64 = 0.1;
/// More clusters than the most energetic so many would hide the showers.
const MOST_FROM_THE_SIDE: usize = 300;

/// An event's hits with their labels, and its clusters.
struct Scene<'a> {
    hits: &'a Hits<'a>,
    labels: &'a [i32],
    clusters: &'a Clusters,
}

/// One layer and, if there are others, its most energetic cluster and the depth of all.
pub(super) fn draw(
    hits: &Hits,
    labels: &[i32],
    clusters: &Clusters,
    id: EventId,
    layer: Option<i32>,
) -> Result<Plot, String> {
    if let Some(layer) = layer.filter(|layer| !hits.layer.contains(layer)) {
        return Err(format!("there is no hit on layer {layer} to plot"));
    }
    let leading = (0..clusters.len())
        .filter(|&cluster| layer.is_none_or(|layer| clusters.layer[cluster] == layer))
        .max_by(|&a, &b| clusters.energy[a].total_cmp(&clusters.energy[b]));
    let layer = layer.or(leading.map(|cluster| clusters.layer[cluster]));
    let Some(layer) = layer.or(hits.layer.first().copied()) else {
        return Ok(empty());
    };
    let scene = Scene {
        hits,
        labels,
        clusters,
    };
    let rows: Vec<_> = (0..hits.len())
        .filter(|&row| hits.layer[row] == layer)
        .collect();
    let mut panels = vec![scene.whole(&rows, layer)];
    if rows.len() < hits.len() {
        panels.extend(leading.map(|cluster| scene.close_up(&rows, cluster)));
        panels.extend([scene.side_view(), scene.profile()]);
    }
    let event = if id == EventId::default() {
        String::new()
    } else {
        format!(", {id}")
    };
    let title = format!(
        "Layer clusters{event}: {} hits, {} clusters",
        hits.len(),
        clusters.len()
    );
    let n_columns = panels.len().min(2);
    Ok(Plot::panels(
        title,
        n_columns,
        panels.into_iter().map(Some).collect(),
    ))
}

pub(super) fn empty() -> Plot {
    Plot {
        title: "Layer clusters: no hits".to_owned(),
        labels: ["x", "y"],
        marks: dots(Vec::new()),
    }
}

fn dots(points: Vec<(Point, Option<usize>)>) -> Marks {
    Marks::Event {
        points,
        lines: Vec::new(),
    }
}

impl Scene<'_> {
    fn hit(&self, row: usize) -> Point {
        (self.hits.x[row].into(), self.hits.y[row].into())
    }

    fn centre(&self, cluster: usize) -> Point {
        (
            self.clusters.x[cluster].into(),
            self.clusters.y[cluster].into(),
        )
    }

    /// Generic points have no z, and no units.
    fn in_units(&self, name: &str, unit: &str) -> String {
        if self.hits.z.is_some() {
            format!("{name}, {unit}")
        } else {
            name.to_owned()
        }
    }

    fn front_view(&self, title: String, marks: Marks) -> Plot<String> {
        Plot {
            title,
            labels: ["x", "y"].map(|axis| self.in_units(axis, "cm")),
            marks,
        }
    }

    fn whole(&self, rows: &[usize], layer: i32) -> Plot<String> {
        let dot = |&row: &usize| (self.hit(row), usize::try_from(self.labels[row]).ok());
        let mut points: Vec<_> = rows.iter().map(dot).collect();
        points.sort_by_key(|(_, cluster)| cluster.is_some());
        self.front_view(
            format!("Layer {layer}: hits by cluster, noise in grey"),
            dots(points),
        )
    }

    /// Spokes join each hit to its cluster's position.
    fn close_up(&self, rows: &[usize], leading: usize) -> Plot<String> {
        let width = |range: Range<f64>| range.end - range.start;
        let xs = span(rows.iter().map(|&row| self.hit(row).0), 0.0);
        let ys = span(rows.iter().map(|&row| self.hit(row).1), 0.0);
        let centre = self.centre(leading);
        let offset = |(x, y): Point| (x - centre.0).abs().max((y - centre.1).abs());
        let own = rows
            .iter()
            .filter(|&&row| self.labels[row] == self.clusters.label[leading]);
        let reach = own
            .map(|&row| offset(self.hit(row)))
            .fold(CLOSE_UP * width(xs).max(width(ys)) / 2.0, f64::max);

        let (mut points, mut lines, mut colours) =
            (Vec::new(), Vec::<Vec<_>>::new(), BTreeMap::new());
        for &row in rows.iter().filter(|&&row| offset(self.hit(row)) <= reach) {
            let cluster = self.clusters.label.binary_search(&self.labels[row]).ok();
            let colour = cluster.map(|cluster| {
                let colour = *colours.entry(cluster).or_insert(lines.len());
                lines.resize(colours.len(), Vec::new());
                if offset(self.centre(cluster)) <= reach {
                    lines[colour].extend([self.centre(cluster), self.hit(row)]);
                }
                colour
            });
            points.push((self.hit(row), colour));
        }
        self.front_view(
            "Around its most energetic cluster".to_owned(),
            Marks::Event { points, lines },
        )
    }

    fn side_view(&self) -> Plot<String> {
        let (clusters, has_z) = (self.clusters, self.hits.z.is_some());
        let dot = |cluster: usize| {
            let (x, y) = self.centre(cluster);
            let depth = if has_z {
                clusters.z[cluster].abs().into()
            } else {
                clusters.layer[cluster].into()
            };
            (
                (depth, x.hypot(y)),
                Some(usize::from(clusters.z[cluster] < 0.0)),
            )
        };
        let mut shown: Vec<_> = (0..clusters.len()).collect();
        shown.sort_by(|&a, &b| clusters.energy[b].total_cmp(&clusters.energy[a]));
        shown.truncate(MOST_FROM_THE_SIDE);
        let (key, depth) = if has_z {
            (", z > 0 in blue", "|z|, cm")
        } else {
            ("", "layer")
        };
        Plot {
            title: format!("The top {} clusters{key}", shown.len()),
            labels: [depth.to_owned(), self.in_units("radius", "cm")],
            marks: dots(shown.into_iter().map(dot).collect()),
        }
    }

    fn profile(&self) -> Plot<String> {
        // The curves fall to 0 beside the layers that have hits.
        let layers: BTreeSet<_> = self.hits.layer.iter().collect();
        let beside = |&&layer: &&i32| [-1, 0, 1].map(|step| (layer.saturating_add(step), 0.0));
        let zeros: BTreeMap<_, _> = layers.iter().flat_map(beside).collect();
        let by_layer = |name: &str, layers: &[i32], energies: &[f32]| {
            let mut sums = zeros.clone();
            for (&layer, &energy) in layers.iter().zip(energies) {
                *sums.entry(layer).or_default() += f64::from(energy);
            }
            Curve::line(
                name,
                sums.into_iter()
                    .map(|(layer, sum)| (layer.into(), sum))
                    .collect(),
            )
        };
        Plot {
            title: "Energy by layer".to_owned(),
            labels: ["layer".to_owned(), self.in_units("energy", "GeV")],
            marks: Marks::Curves(vec![
                by_layer("all hits", self.hits.layer, self.hits.energy),
                by_layer("in clusters", &self.clusters.layer, &self.clusters.energy),
            ]),
        }
    }
}
