//! CLUE on one layer: from the searches' results to roles and labels.

use super::density::{Neighbourhood, densities};
use super::grid::Grid;
use super::nearest::nearest_higher;
use crate::rules::Rules;
use crate::{Hits, Labels, NOISE, TileDensity};

/// With so many points to a cell, sorting them into smaller cells costs less than it saves.
const CROWDED: usize = 48;
/// Cells shrink by no more than this, because a layer may have sparse parts too.
const MOST_SHRINKING: f32 = 16.0;

/// A follower whose cluster is not known yet holds this label minus the row it follows.
const FOLLOWS: i32 = NOISE - 1;

/// One layer's part of the output columns.
pub(super) struct LayerLabels<'a> {
    first_row: usize,
    pub n_below_cut: usize,
    pub cluster: &'a mut [i32],
    is_seed: &'a mut [bool],
    rho: &'a mut [f32],
    links: Option<(&'a mut [i32], &'a mut [f32])>,
}

impl<'a> LayerLabels<'a> {
    /// Divides the columns wherever the sorted `layer` changes.
    pub fn split(labels: &'a mut Labels, layer: &[i32]) -> Vec<Self> {
        let links = labels.links.as_mut();
        let mut rest = Self {
            first_row: 0,
            n_below_cut: 0,
            cluster: &mut labels.cluster,
            is_seed: &mut labels.is_seed,
            rho: &mut labels.rho,
            links: links.map(|links| (&mut links.nearest_higher[..], &mut links.delta[..])),
        };
        let mut layers = Vec::new();
        while let remaining @ [first, ..] = &layer[rest.first_row..] {
            let n = remaining.partition_point(|layer| layer == first);
            layers.push(Self {
                first_row: rest.first_row,
                n_below_cut: 0,
                cluster: take(&mut rest.cluster, n),
                is_seed: take(&mut rest.is_seed, n),
                rho: take(&mut rest.rho, n),
                links: rest
                    .links
                    .as_mut()
                    .map(|(rows, deltas)| (take(rows, n), take(deltas, n))),
            });
            rest.first_row += n;
        }
        layers
    }

    /// Labels the layer, all noise so far, numbering its clusters from 0, and returns how many there are.
    pub fn fill(&mut self, hits: &Hits, rules: &Rules) -> i32 {
        let settings = &rules.settings;
        let rows = self.first_row..self.first_row + self.cluster.len();
        let of_kind = |is_tile: bool| {
            let passes = |row| {
                settings
                    .energy_cut
                    .is_none_or(|cut| !hits.is_below(cut, row))
            };
            rows.clone()
                .filter(move |&row| hits.is_tile(row) == is_tile && passes(row))
        };
        self.n_below_cut = self.cluster.len();

        let axes = if rules.swaps_axes() {
            [hits.y, hits.x]
        } else {
            [hits.x, hits.y]
        };
        let silicon = Grid::new(axes, hits.energy, of_kind(false), rules.silicon);
        self.link(
            silicon,
            axes,
            Neighbourhood::Disc(rules.falloff),
            hits,
            rules,
        );
        if let (Some(eta), Some(phi), Some(ieta), Some(iphi)) =
            (hits.eta, hits.phi, hits.ieta, hits.iphi)
        {
            let tiles = Grid::new([eta, phi], hits.energy, of_kind(true), rules.tiles);
            let neighbourhood = match settings.scintillator {
                TileDensity::TwoByTwo => Neighbourhood::BestQuadrant { ieta, iphi },
                TileDensity::Flat => Neighbourhood::Disc(None),
            };
            self.link(tiles, [eta, phi], neighbourhood, hits, rules);
        }

        let mut n_clusters = 0;
        for (label, &is_seed) in self.cluster.iter_mut().zip(&*self.is_seed) {
            *label = if is_seed { n_clusters } else { *label };
            n_clusters += i32::from(is_seed);
        }
        resolve_followers(self.cluster);
        n_clusters
    }

    /// Makes each of the grid's points a seed, an outlier or a follower.
    fn link(
        &mut self,
        mut grid: Grid,
        axes: [&[f32]; 2],
        neighbourhood: Neighbourhood,
        hits: &Hits,
        rules: &Rules,
    ) {
        if grid.crowding > CROWDED && grid.plane.cell_size > grid.plane.density_radius {
            grid = grid.with_cells(axes, hits.energy, grid.plane.density_radius);
        }
        let mut rho = densities(&grid, neighbourhood, rules.settings.neighbour_factor);
        for (&row, &rho) in grid.row[..grid.len].iter().zip(&rho) {
            self.rho[row as usize - self.first_row] = rho;
        }
        // In a crowd, the nearest higher hit is much nearer than dc.
        if grid.crowding > CROWDED {
            let shrinking = (grid.crowding as f32 / 4.0).sqrt().min(MOST_SHRINKING);
            grid = grid.with_cells(axes, hits.energy, grid.plane.cell_size / shrinking);
            rho = grid
                .row
                .iter()
                .map(|&row| self.rho[row as usize - self.first_row])
                .collect();
        }
        let (higher, d2) = nearest_higher(&grid, &rho);
        self.n_below_cut -= grid.len;
        for (point, &row) in grid.row[..grid.len].iter().enumerate() {
            let hit = row as usize - self.first_row;
            let dense = rho[point] >= rules.settings.kappa * hits.sigma(row as usize);
            let limit = if dense {
                grid.plane.seed_d2
            } else {
                grid.plane.outlier_d2
            };
            let found = higher[point] >= 0;
            let follows = found & (d2[point] <= limit);
            let followed = higher[point] - self.first_row as i32;
            self.is_seed[hit] = dense & !follows;
            self.cluster[hit] = if follows { FOLLOWS - followed } else { NOISE };
            if let Some((nearest_higher, delta)) = &mut self.links
                && found
            {
                nearest_higher[hit] = higher[point];
                delta[hit] = d2[point].sqrt();
            }
        }
    }
}

fn take<'a, T>(column: &mut &'a mut [T], n: usize) -> &'a mut [T] {
    let (head, tail) = std::mem::take(column).split_at_mut(n);
    *column = tail;
    head
}

/// Gives each follower the label at the top of its chain. No link is walked more than twice.
fn resolve_followers(labels: &mut [i32]) {
    for start in 0..labels.len() {
        let mut top = labels[start];
        while top <= FOLLOWS {
            top = labels[(FOLLOWS - top) as usize];
        }
        let mut hit = start;
        while labels[hit] <= FOLLOWS {
            hit = (FOLLOWS - std::mem::replace(&mut labels[hit], top)) as usize;
        }
    }
}
