//! Triplet seeding on the CPU: rayon over the middle hits, SIMD over their candidates.

mod cells;
mod confirm;
mod doublets;
mod lanes;
mod triplets;

use bytemuck::Zeroable;
use fearless_simd::{Level, dispatch};
use rayon::prelude::*;

use self::cells::Cells;
use self::triplets::{Found, Searcher};
use crate::error::Result;
use crate::job::{Job, Plan};
use crate::kernels::{LayerShape, Seed, Totals};
use crate::seeds::Seeds;

const HITS_PER_TASK: usize = 256;

/// The sorted event.
struct SortedHits<'a> {
    cells: &'a Cells,
    plan: &'a Plan,
    shapes: &'a [LayerShape],
}

/// The memory that one event after another reuses.
#[derive(Default)]
pub(crate) struct Workspace {
    cells: Cells,
    tasks: Vec<Found>,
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
            cells: &self.cells,
            plan,
            shapes,
        };
        let len = self.cells.tags.len();
        let level = Level::new();
        self.tasks
            .resize_with(len.div_ceil(HITS_PER_TASK), Found::default);
        self.tasks.par_iter_mut().enumerate().try_for_each_init(
            Searcher::default,
            |searcher, (task, found)| {
                let places = task * HITS_PER_TASK..len.min((task + 1) * HITS_PER_TASK);
                dispatch!(level, _ => searcher.search(&hits, places, found))
            },
        )?;

        let mut totals = Totals {
            wide_hits: (job.points.len() - len) as u32,
            ..Totals::zeroed()
        };
        self.seeds.clear();
        for found in &self.tasks {
            self.seeds.extend_from_slice(&found.seeds);
            totals.middle_hits += found.middle_hits;
            totals.inner_doublets += found.inner_doublets;
            totals.outer_doublets += found.outer_doublets;
        }
        // Stable, so that the seeds of a middle hit stay best first.
        self.seeds.sort_by_key(|seed| seed.middle);
        Ok(totals)
    }
}
