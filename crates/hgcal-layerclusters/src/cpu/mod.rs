//! The CPU path: layers in parallel, and eight hits to a vector within each.

mod density;
mod exact_sum;
mod grid;
mod lanes;
mod layer;
mod measure;
mod members;
mod nearest;
mod time;

use rayon::prelude::*;

use self::layer::LayerLabels;
pub(crate) use self::measure::measure;
pub(crate) use self::members::group;
pub(crate) use self::time::{TOLERANCE_NS, WINDOW_NS};
use crate::rules::Rules;
use crate::{Hits, Labels, Links, NOISE};

/// The fewest elements of a plain copy that are worth a thread.
const MIN_TASK: usize = 1 << 13;

/// Runs CLUE on checked hits, whose order is from [`Hits::order`].
pub(crate) fn label(hits: &Hits, order: Option<&[u32]>, rules: &Rules) -> Labels {
    let _span = tracing::info_span!("hgcal.label", hits = hits.len()).entered();
    let Some(order) = order else {
        return label_in_order(hits, rules);
    };
    let needed = Hits {
        z: None,
        detid: None,
        time: None,
        time_error: None,
        ..*hits
    };
    let columns = needed.columns().map(|column| Some(gather(column?, order)));
    let sorted = Hits::from_columns(columns.each_ref().map(Option::as_deref));
    restore_rows(&label_in_order(&sorted, rules), order)
}

/// As `vec!`, which on many threads would be a good part of the whole time.
fn filled<T: Copy + Send + Sync>(value: T, len: usize) -> Vec<T> {
    (0..len)
        .into_par_iter()
        .with_min_len(MIN_TASK)
        .map(|_| value)
        .collect()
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
        cluster: filled(NOISE, n),
        is_seed: filled(false, n),
        rho: filled(0.0, n),
        links: rules.settings.report_links.then(|| Links {
            nearest_higher: filled(-1, n),
            delta: filled(f32::INFINITY, n),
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
