//! The CPU path: layers in parallel, and eight hits to a vector within each.

mod exact_sum;
mod grid;
mod layer;
mod measure;
mod search;

use rayon::prelude::*;

use self::layer::LayerLabels;
pub(crate) use self::measure::measure;
use crate::settings::Rules;
use crate::{Error, Hits, Labels, Links, NOISE};

/// Checks the hits and runs CLUE on them.
pub(crate) fn label(hits: &Hits, rules: &Rules) -> Result<Labels, Error> {
    let _span = tracing::info_span!("hgcal_label", hits = hits.len()).entered();
    hits.check_lengths()?;
    hits.check_values()?;
    let Some(order) = hits.order()? else {
        return Ok(label_in_order(hits, rules));
    };
    let [x, y, energy] = [hits.x, hits.y, hits.energy].map(|column| gather(column, &order));
    let layer = gather(hits.layer, &order);
    let sigma_noise = hits.sigma_noise.map(|column| gather(column, &order));
    let mut sorted = Hits::new(&x, &y, &layer, &energy);
    sorted.sigma_noise = sigma_noise.as_deref();
    Ok(restore_rows(&label_in_order(&sorted, rules), &order))
}

fn gather<T: Copy + Send + Sync>(column: &[T], rows: &[u32]) -> Vec<T> {
    rows.par_iter().map(|&row| column[row as usize]).collect()
}

/// Takes the labels of the hits `order[0]`, `order[1]` and so on back to the input's order.
fn restore_rows(sorted: &Labels, order: &[u32]) -> Labels {
    let mut ranks = vec![0; order.len()];
    for (rank, &row) in (0..).zip(order) {
        ranks[row as usize] = rank;
    }
    let row_of = |rank: i32| usize::try_from(rank).map_or(rank, |rank| order[rank] as i32);
    Labels {
        n_clusters: sorted.n_clusters,
        n_below_cut: sorted.n_below_cut,
        cluster: gather(&sorted.cluster, &ranks),
        is_seed: gather(&sorted.is_seed, &ranks),
        rho: gather(&sorted.rho, &ranks),
        links: sorted.links.as_ref().map(|links| Links {
            nearest_higher: gather(&links.nearest_higher, &ranks)
                .into_iter()
                .map(row_of)
                .collect(),
            delta: gather(&links.delta, &ranks),
        }),
    }
}

/// CLUE on hits sorted by layer and id, so that comparing rows is comparing ids.
fn label_in_order(hits: &Hits, rules: &Rules) -> Labels {
    let n = hits.len();
    let mut labels = Labels {
        n_clusters: 0,
        n_below_cut: 0,
        cluster: vec![0; n],
        is_seed: vec![false; n],
        rho: vec![0.0; n],
        links: rules.settings.report_links.then(|| Links {
            nearest_higher: vec![-1; n],
            delta: vec![f32::INFINITY; n],
        }),
    };
    let mut layers = LayerLabels::split(&mut labels, hits.layer);
    let mut firsts: Vec<_> = layers
        .par_iter_mut()
        .map(|layer| layer.fill(hits, rules))
        .collect();
    let mut n_clusters = 0;
    for first in &mut firsts {
        n_clusters += std::mem::replace(first, n_clusters);
    }
    layers
        .par_iter_mut()
        .zip(firsts)
        .for_each(|(layer, first)| {
            for label in layer.cluster.iter_mut() {
                *label += if *label == NOISE { 0 } else { first };
            }
        });
    labels.n_below_cut = layers.iter().map(|layer| layer.n_below_cut).sum();
    labels.n_clusters = n_clusters as usize;
    labels
}
