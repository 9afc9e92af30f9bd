//! Plain serial CLUE in the originals' layout: 5 cm tiles of row lists, follower lists and a stack.
//! It is the tests' reference and the benchmarks' baseline. Sums are in `f64`.

use hgcal_layerclusters::{Hits, Labels, Links, NOISE, Settings};

const TILE_CM: f32 = 5.0;
const EDGE_CM: f32 = 285.0;
const TILES_ACROSS: usize = (2.0 * EDGE_CM / TILE_CM) as usize;

struct Tiles<'a> {
    hits: &'a Hits<'a>,
    /// The first tile of each hit's layer.
    first_tile: Vec<usize>,
    rows: Vec<Vec<u32>>,
}

fn tile(coordinate: f32) -> usize {
    (((coordinate + EDGE_CM) / TILE_CM) as usize).min(TILES_ACROSS - 1)
}

impl<'a> Tiles<'a> {
    fn new(hits: &'a Hits<'a>, rows: &[usize]) -> Self {
        let mut layers = hits.layer.to_vec();
        layers.sort_unstable();
        layers.dedup();
        let per_layer = TILES_ACROSS * TILES_ACROSS;
        let first_of = |layer| per_layer * layers.binary_search(layer).unwrap();
        let first_tile: Vec<_> = hits.layer.iter().map(first_of).collect();
        let mut tiles = vec![Vec::new(); per_layer * layers.len()];
        for &row in rows {
            tiles[first_tile[row] + tile(hits.x[row]) * TILES_ACROSS + tile(hits.y[row])]
                .push(row as u32);
        }
        Self {
            hits,
            first_tile,
            rows: tiles,
        }
    }

    /// Visits the other hits of the tiles within `radius`, with their offsets.
    fn search(&self, row: usize, radius: f32, mut visit: impl FnMut(usize, f32, f32)) {
        let (x, y, half) = (self.hits.x[row], self.hits.y[row], 1.001 * radius);
        let lines = tile(y - half)..tile(y + half) + 1;
        for column in tile(x - half)..tile(x + half) + 1 {
            let tiles = &self.rows[self.first_tile[row] + column * TILES_ACROSS..][lines.clone()];
            for other in tiles.iter().flatten().map(|&other| other as usize) {
                if other != row {
                    visit(other, x - self.hits.x[other], y - self.hits.y[other]);
                }
            }
        }
    }
}

fn squared(dx: f32, dy: f32) -> f32 {
    dx.mul_add(dx, dy * dy)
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
        tiles.search(row, dc, |other, dx, dy| {
            let d2 = squared(dx, dy);
            let is_near = if settings.inclusive {
                d2.sqrt() <= dc
            } else {
                d2 < dc * dc
            };
            sum += f64::from(hits.energy[other]) * f64::from(u8::from(is_near));
        });
        rho[row] = hits.energy[row] + settings.neighbour_factor * sum as f32;
    }

    let mut links = Links::default();
    (links.nearest_higher, links.delta) = (vec![-1; n], vec![f32::INFINITY; n]);
    let height = |row: usize| (rho[row], id(row));
    for &row in &rows {
        let (own, mut best, mut best_d2) = (height(row), row, f32::INFINITY);
        tiles.search(row, reach, |other, dx, dy| {
            if height(other) > own {
                let d2 = squared(dx, dy);
                if d2 < best_d2 || (d2 == best_d2 && height(other) > height(best)) {
                    (best, best_d2) = (other, d2);
                }
            }
        });
        if best_d2.sqrt() <= reach {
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
    labels.n_below_cut = n - rows.len();
    labels.rho = rho;
    labels.links = settings.report_links.then_some(links);
    labels
}
