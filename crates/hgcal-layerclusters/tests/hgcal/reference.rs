//! Plain serial CLUE in the originals' layout: 5 cm tiles of row lists, follower lists and a stack.
//! It is the tests' reference and the benchmarks' baseline. Sums are in `f64`.

use std::collections::BTreeMap;

use hgcal_layerclusters::{Hits, Labels, Links, NOISE, Settings};

const TILE_CM: f32 = 5.0;
const EDGE_CM: f32 = 285.0;
const TILES_ACROSS: usize = (2.0 * EDGE_CM / TILE_CM) as usize;

struct Tiles<'a> {
    hits: &'a Hits<'a>,
    layers: BTreeMap<i32, Vec<Vec<usize>>>,
}

fn tile(coordinate: f32) -> usize {
    (((coordinate + EDGE_CM) / TILE_CM) as usize).min(TILES_ACROSS - 1)
}

impl<'a> Tiles<'a> {
    fn new(hits: &'a Hits<'a>, rows: &[usize]) -> Self {
        let mut layers = BTreeMap::new();
        for &row in rows {
            let tiles = layers
                .entry(hits.layer[row])
                .or_insert_with(|| vec![Vec::new(); TILES_ACROSS * TILES_ACROSS]);
            tiles[tile(hits.y[row]) * TILES_ACROSS + tile(hits.x[row])].push(row);
        }
        Self { hits, layers }
    }

    /// Visits the other hits of the tiles within `radius`, with their squared distances.
    fn search(&self, row: usize, radius: f32, mut visit: impl FnMut(usize, f32)) {
        let Hits { x, y, layer, .. } = self.hits;
        let (tiles, half) = (&self.layers[&layer[row]], 1.001 * radius);
        for column in tile(x[row] - half)..=tile(x[row] + half) {
            for line in tile(y[row] - half)..=tile(y[row] + half) {
                for &other in &tiles[line * TILES_ACROSS + column] {
                    let (dx, dy) = (x[row] - x[other], y[row] - y[other]);
                    if other != row {
                        visit(other, dx.mul_add(dx, dy * dy));
                    }
                }
            }
        }
    }
}

pub fn label(hits: &Hits, settings: &Settings) -> Labels {
    let n = hits.len();
    let dc = settings.density_radius;
    let ds = settings.seed_distance.unwrap_or(dc);
    let d_outlier = settings.outlier_distance.unwrap_or(2.0 * dc);
    let reach = ds.max(d_outlier);
    let sigma = |row: usize| hits.sigma_noise.map_or(1.0, |sigma| sigma[row]);
    let id = |row: usize| hits.detid.map_or(row as u32, |detid| detid[row]);
    let passes = |&row: &usize| {
        settings
            .energy_cut
            .is_none_or(|cut| hits.energy[row] >= cut * sigma(row))
    };
    let rows: Vec<_> = (0..n).filter(passes).collect();
    let tiles = Tiles::new(hits, &rows);

    let mut rho = vec![0.0; n];
    for &row in &rows {
        let mut sum = 0.0;
        tiles.search(row, dc, |other, d2| {
            if if settings.inclusive {
                d2.sqrt() <= dc
            } else {
                d2 < dc * dc
            } {
                sum += f64::from(hits.energy[other]);
            }
        });
        rho[row] = hits.energy[row] + settings.neighbour_factor * sum as f32;
    }

    let mut links = Links::default();
    (links.nearest_higher, links.delta) = (vec![-1; n], vec![f32::INFINITY; n]);
    let height = |row: usize| (rho[row], id(row));
    for &row in &rows {
        let (mut best, mut best_d2) = (row, f32::INFINITY);
        tiles.search(row, reach, |other, d2| {
            let is_better = || d2 < best_d2 || (d2 == best_d2 && height(other) > height(best));
            if height(other) > height(row) && d2.sqrt() <= reach && is_better() {
                (best, best_d2) = (other, d2);
            }
        });
        if best != row {
            (links.nearest_higher[row], links.delta[row]) = (best as i32, best_d2.sqrt());
        }
    }

    let (mut stack, mut followers) = (Vec::new(), vec![Vec::new(); n]);
    for &row in &rows {
        let is_dense = rho[row] >= settings.kappa * sigma(row);
        if links.delta[row] <= if is_dense { ds } else { d_outlier } {
            followers[links.nearest_higher[row] as usize].push(row);
        } else if is_dense {
            stack.push(row);
        }
    }
    stack.sort_by_key(|&row| (hits.layer[row], id(row)));

    let mut labels = Labels::default();
    (labels.cluster, labels.is_seed) = (vec![NOISE; n], vec![false; n]);
    labels.n_clusters = stack.len();
    for (number, &seed) in (0..).zip(&stack) {
        (labels.cluster[seed], labels.is_seed[seed]) = (number, true);
    }
    while let Some(row) = stack.pop() {
        for &follower in &followers[row] {
            labels.cluster[follower] = labels.cluster[row];
            stack.push(follower);
        }
    }
    labels.rho = rho;
    labels.links = settings.report_links.then_some(links);
    labels
}
