//! Triplet seeding on the CPU: rayon over the middle hits, SIMD over their candidates.

pub(crate) mod cells;
mod confirm;
mod doublets;
pub(crate) mod lanes;
mod triplets;

use bytemuck::Zeroable;
use fearless_simd::{Level, dispatch};
use rayon::prelude::*;

use self::cells::Cells;
use self::triplets::{Found, Searcher};
use crate::error::Result;
use crate::estimate::{estimate, signed_pt};
use crate::job::{Job, Plan};
use crate::kernels::{LayerShape, Seed, SeedParameters, Totals, TripletRecord};
use crate::seeds::Seeds;

const HITS_PER_TASK: usize = 256;

/// Enters rayon's pool once, and not at each parallel loop, which would put this thread to sleep and
/// wake it again.
pub(crate) fn in_pool<T: Send>(work: impl FnOnce() -> T + Send) -> T {
    let span = tracing::Span::current();
    rayon::scope(|_| span.in_scope(work))
}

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
        in_pool(|| self.run_stages(job, plan, shapes))
    }

    fn run_stages(&mut self, job: &Job, plan: &Plan, shapes: &[LayerShape]) -> Result<Seeds> {
        tracing::info_span!("itk.sort").in_scope(|| {
            self.cells
                .fill(&job.hits, &plan.grid, shapes, plan.cuts.slices)
        });
        let totals =
            tracing::info_span!("itk.triplets").in_scope(|| self.search(job, plan, shapes))?;
        let columns = job.hits.columns();
        if job.settings.second_confirmation {
            let _span = tracing::info_span!("itk.confirm").entered();
            confirm::confirm(&mut self.seeds, |hit| {
                let layer = &plan.grid.layers[usize::from(columns.layer[hit as usize])];
                shapes[layer.shape as usize].is_barrel != 0
            });
        }
        let record = |seed: &Seed| {
            let hits = [seed.inner, seed.middle, seed.outer];
            let positions = hits.map(|hit| columns.position(hit as usize));
            let parameters = SeedParameters {
                pt: signed_pt(seed.inverse_pt),
                ..estimate(positions, seed.quality, plan.cuts.pt_per_diameter)
            };
            TripletRecord { hits, parameters }
        };
        let records: Vec<_> = self
            .seeds
            .par_iter()
            .with_min_len(HITS_PER_TASK)
            .map(record)
            .collect();
        Ok(Seeds::from_triplets(&records, &totals, &job.hits.ids))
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
        self.tasks
            .par_iter_mut()
            .enumerate()
            .with_max_len(2)
            .try_for_each_init(Searcher::default, |searcher, (task, found)| {
                let places = task * HITS_PER_TASK..len.min((task + 1) * HITS_PER_TASK);
                dispatch!(level, _ => searcher.search(&hits, places, found))
            })?;

        let mut totals = Totals {
            wide_hits: (job.hits.len() - len) as u32,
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
        self.seeds.par_sort_by_key(|seed| seed.middle);
        Ok(totals)
    }
}
