//! Triplet seeding on the CPU: rayon over the middle hits, SIMD over their candidates.

mod cells;
mod confirm;
mod search;

use bytemuck::Zeroable;
use fearless_simd::{Level, dispatch};
use rayon::prelude::*;

use self::cells::Cells;
use self::search::{Searcher, SortedHits};
use crate::error::Result;
use crate::job::{Job, Plan};
use crate::kernels::{LayerShape, Seed, Totals};
use crate::seeds::Seeds;

/// Candidates tested at once.
const LANES: usize = 16;
const HITS_PER_TASK: usize = 256;

/// The memory that one event after another reuses.
#[derive(Default)]
pub(crate) struct Workspace {
    cells: Cells,
    searchers: Vec<Searcher>,
    seeds: Vec<Seed>,
}

impl Workspace {
    pub fn run(&mut self, job: &Job, plan: &Plan, shapes: &[LayerShape]) -> Result<Seeds> {
        tracing::info_span!("itk.sort").in_scope(|| self.cells.fill(&job.points, plan, shapes));
        let totals =
            tracing::info_span!("itk.triplets").in_scope(|| self.search(job, plan, shapes))?;
        if job.settings.second_confirmation {
            let _span = tracing::info_span!("itk.confirm").entered();
            confirm::confirm(&mut self.seeds, |hit| {
                let layer = &plan.layers[job.points[hit as usize].layer as usize];
                shapes[layer.shape as usize].is_barrel != 0
            });
        }
        Ok(Seeds::from_triplets(&self.seeds, &totals, &job.ids))
    }

    fn search(&mut self, job: &Job, plan: &Plan, shapes: &[LayerShape]) -> Result<Totals> {
        let hits = SortedHits {
            points: &job.points,
            cells: &self.cells,
            plan,
            shapes,
        };
        let len = self.cells.hit.len();
        let level = Level::new();
        self.searchers
            .resize_with(len.div_ceil(HITS_PER_TASK), Searcher::default);
        self.searchers
            .par_iter_mut()
            .enumerate()
            .try_for_each(|(task, searcher)| {
                let places = task * HITS_PER_TASK..len.min((task + 1) * HITS_PER_TASK);
                dispatch!(level, _ => searcher.search(&hits, places))
            })?;

        let mut totals = Totals {
            wide_hits: (job.points.len() - len) as u32,
            ..Totals::zeroed()
        };
        self.seeds.clear();
        for searcher in &self.searchers {
            self.seeds.extend_from_slice(&searcher.seeds);
            totals.middle_hits += searcher.middle_hits;
            totals.inner_doublets += searcher.inner_doublets;
            totals.outer_doublets += searcher.outer_doublets;
        }
        // Stable, so that the seeds of a middle hit stay best first.
        self.seeds.sort_by_key(|seed| seed.middle);
        Ok(totals)
    }
}
