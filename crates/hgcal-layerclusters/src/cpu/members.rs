//! Each cluster's list of hits. The twin of the lists in `kernels/hgcal/lists.cu`.

use rayon::prelude::*;

use crate::{Members, NOISE};

/// Lists the hits of each cluster, in the order that [`Hits::order`](crate::Hits::order) gave.
pub(crate) fn group(cluster: &[i32], n_clusters: usize, order: Option<&[u32]>) -> Members {
    let mut offsets = vec![0u32; n_clusters + 1];
    for &label in cluster.iter().filter(|&&label| label != NOISE) {
        offsets[label as usize] += 1;
    }
    for index in 0..n_clusters {
        offsets[index + 1] += offsets[index];
    }
    let mut rows = vec![0; offsets[n_clusters] as usize];
    for rank in (0..cluster.len()).rev() {
        let row = order.map_or(rank as u32, |order| order[rank]);
        if let Ok(label) = usize::try_from(cluster[row as usize]) {
            offsets[label] -= 1;
            rows[offsets[label] as usize] = row;
        }
    }
    Members { offsets, rows }
}

impl Members {
    pub(super) fn par_iter(&self) -> impl IndexedParallelIterator<Item = &[u32]> {
        self.offsets
            .par_windows(2)
            .map(|span| &self.rows[span[0] as usize..span[1] as usize])
    }
}
