//! Seeds of three hits. GPU twin: `itk_add_triplets` in `kernels/itk/gbts_extract.cu`.

use std::sync::atomic::{AtomicU64, Ordering::Relaxed};

use rayon::prelude::*;

use super::extract::start_filter;
use super::graph::LINKS_PER_TASK;
use super::links::{Link, Links};
use super::{Candidates, Event};
use crate::gbts::cuts::{self, TRIPLET_RANK};

/// Makes a candidate of each edge's best link, if that is all that a track could have left, and no
/// longer candidate has any of its nodes.
pub(super) fn triplets(event: &Event, links: &Links, owners: &[AtomicU64]) -> Vec<Candidates> {
    let tasks = links.all.par_chunks(LINKS_PER_TASK).enumerate();
    let tasks = tasks.map(|(task, own)| {
        let mut found = Candidates::default();
        for (first, link) in (task * LINKS_PER_TASK..).zip(own) {
            let run = &links.all[first..][..link.run_length.into()];
            if let Some((rank, nodes)) = best_of(event, run, owners) {
                found.add(rank, nodes, owners);
            }
        }
        found
    });
    tasks.collect()
}

fn best_of(event: &Event, run: &[Link], owners: &[AtomicU64]) -> Option<(u64, [u32; 3])> {
    let Event { job, cells, cuts } = event;
    let is_free = |node: u32| owners[node as usize].load(Relaxed) >= TRIPLET_RANK;
    let top = (run.first()).filter(|top| is_free(top.middle) && is_free(top.outer))?;
    let [middle, outer] = [top.middle, top.outer].map(|node| cells.position(node as usize));
    let tau = (outer.z - middle.z) / (outer.r - middle.r);
    let z0 = middle.z - middle.r * tau;
    let mut crossed = (0..job.layers.len())
        .filter(|&at| job.layers[at].is_connected != 0 && cuts::crosses(z0, tau, job.shape(at)));
    if crossed.nth(3).is_some() {
        return None;
    }
    let start = start_filter(event, top)?;
    let scored = run.iter().filter_map(|link| {
        let inner = cells.position(link.inner as usize);
        if !is_free(link.inner) || !cuts::is_clean_triplet([inner, middle, outer], cuts) {
            return None;
        }
        Some((
            start.with(inner, link.barrels & 1 != 0, cuts)?.score,
            link.inner,
        ))
    });
    let (score, inner) = scored
        .min_by(|a, b| (b.0.total_cmp(&a.0)).then_with(|| event.hit(a.1).cmp(&event.hit(b.1))))?;
    let hits = [top.outer, top.middle].map(|node| event.hit(node));
    let rank = TRIPLET_RANK | cuts::rank_of(score, 3, hits, cuts);
    Some((rank, [inner, top.middle, top.outer]))
}
