//! Evaluation on the host, a tile of events to a thread at a time.

mod backward;
mod fill;

use bytemuck::Zeroable;
use rayon::prelude::*;
use spline_monolith::internals::TILE_EVENTS;

use crate::engine::{self, Extra, Point, Results, Target};
use crate::error::Result;
use crate::kernels::{Bin, CHUNK_BINS, ChunkResult, LOW_MC, Oddities};
use crate::model::{GROUP, Storage};
use crate::settings::NegativeWeights;
use crate::spans::fold_halves;
use backward::TileSlopes;
use fill::{TileSums, fill};

/// The points that are evaluated while a tile's rows are in the cache.
const MAX_POINTS: usize = 32;
/// The events, responses, curves or bins that are worth waking another thread for.
const TASK_SIZE: usize = 40_000;
/// What a bin's statistic costs, in those units.
const BIN_COST: usize = 30;

pub(crate) struct Engine {
    target: Target,
    /// In place of the model's.
    bases: Option<Vec<f64>>,
    chunks: Vec<ChunkResult>,
    bins: Vec<Bin>,
    tile_slopes: Vec<TileSlopes>,
    by_dial: Vec<f64>,
    by_knob: Vec<f64>,
}

/// The events' weights at one point, but for their own responses.
struct Scales<'a> {
    bases: &'a [f64],
    classes: Option<&'a [u32]>,
    factors: Vec<f64>,
    keeps_negative: bool,
}

impl Scales<'_> {
    #[inline(always)]
    fn of_group(&self, group: usize) -> [f64; GROUP] {
        let mut scales = self.bases.as_chunks().0[group];
        if let Some(classes) = self.classes {
            for (scale, &class) in scales
                .iter_mut()
                .zip(&classes.as_chunks::<GROUP>().0[group])
            {
                *scale *= self.factors[class as usize];
            }
        }
        scales
    }

    #[inline(always)]
    fn is_filled(&self, weight: f64) -> bool {
        weight.is_finite() & ((weight >= 0.0) | self.keeps_negative)
    }
}

/// The fewest of `n_items` that a task should take, if they cost `cost` in all.
fn task_length(n_items: usize, cost: usize) -> usize {
    (TASK_SIZE * n_items).div_ceil(cost.max(1)).max(1)
}

impl Engine {
    pub fn new(target: &Target) -> Self {
        Self {
            target: target.clone(),
            bases: None,
            chunks: Vec::new(),
            bins: Vec::new(),
            tile_slopes: Vec::new(),
            by_dial: Vec::new(),
            by_knob: Vec::new(),
        }
    }
}

impl engine::Engine for Engine {
    fn set_target(&mut self, target: &Target) -> Result<()> {
        self.target.clone_from(target);
        Ok(())
    }

    fn set_bases(&mut self, bases: &[f64]) -> Result<()> {
        bases.clone_into(self.bases.get_or_insert_default());
        Ok(())
    }

    fn start(&mut self, model: &Storage, points: &[Point], extra: Extra) -> Result<usize> {
        let points = &points[..points.len().min(MAX_POINTS)];
        let (n_points, n_tiles, classes) = (points.len(), model.n_tiles(), &model.classes);
        let scales_at = |point: &Point| Scales {
            bases: self.bases.as_ref().unwrap_or(&model.bases),
            classes: model.event_classes.as_deref(),
            factors: ((0..classes.len()).into_par_iter())
                .with_min_len(task_length(classes.len(), 3 * classes.curves.len()))
                .map(|class| classes.factor(class, &point.knobs))
                .collect(),
            keeps_negative: self.target.settings.negative_weights == NegativeWeights::Keep,
        };
        let scales: Vec<_> = points.iter().map(scales_at).collect();

        let cost = n_points * (model.n_responses + model.bases.len());
        let tasks = (0..n_tiles * n_points).into_par_iter();
        let tasks = tasks.with_min_len(task_length(n_tiles * n_points, cost));
        let fill_task = |task: usize| {
            let point = task % n_points;
            fill(model, task / n_points, &points[point].dials, &scales[point])
        };
        let (tiles, products): (Vec<TileSums>, Vec<[f32; TILE_EVENTS]>) = match extra {
            Extra::Slopes => tasks.map(fill_task).unzip(),
            _ => (tasks.map(|task| fill_task(task).0).collect(), Vec::new()),
        };

        let of_point = |point: usize| tiles.iter().skip(point).step_by(n_points);
        let compared: Vec<_> = ((0..n_points).into_par_iter())
            .with_min_len(task_length(
                1,
                BIN_COST * model.n_bins() + model.group_bins.len(),
            ))
            .map(|point| compare(model, &self.target, of_point(point)))
            .collect();
        self.chunks.clear();
        for (chunks, bins) in compared {
            self.chunks.extend(chunks);
            self.bins = bins;
        }
        if extra == Extra::Slopes {
            (self.by_dial, self.by_knob) = backward::slopes(
                model,
                &points[0],
                &scales[0],
                &products,
                &self.bins,
                &mut self.tile_slopes,
            );
        }
        Ok(n_points)
    }

    fn results(&mut self) -> Result<Results<'_>> {
        Ok(Results {
            chunks: &self.chunks,
            by_dial: &self.by_dial,
            by_knob: &self.by_knob,
        })
    }

    fn bins(&mut self) -> Result<Vec<Bin>> {
        Ok(self.bins.clone())
    }
}

/// Sums one point's groups into bins, and compares those with the data.
fn compare<'a>(
    model: &Storage,
    target: &Target,
    tiles: impl Iterator<Item = &'a TileSums> + Clone,
) -> (Vec<ChunkResult>, Vec<Bin>) {
    let summed = |of_tile: fn(&TileSums) -> &[f64]| {
        let groups: Vec<_> = tiles.clone().map(of_tile).collect();
        model.bin_spans.sum(&groups.concat())
    };
    let mc = summed(|tile| &tile.mc);
    let w2 = (target.frozen_w2.clone()).unwrap_or_else(|| summed(|tile| &tile.w2));
    let terms: Vec<_> = ((0..mc.len()).into_par_iter())
        .with_min_len(task_length(1, BIN_COST))
        .map(|bin| {
            target
                .settings
                .statistic
                .term(target.data[bin], mc[bin], w2[bin])
        })
        .collect();
    let mut oddities = Some(Oddities {
        negative: tiles.clone().map(|tile| tile.oddities.negative).sum(),
        non_finite: tiles.clone().map(|tile| tile.oddities.non_finite).sum(),
    });
    let chunk = |&[start, end]: &[u32; 2]| {
        let bins = start as usize..end as usize;
        let mut values = [0.0; CHUNK_BINS as usize];
        (values.iter_mut().zip(&terms[bins.clone()])).for_each(|(value, term)| *value = term.value);
        ChunkResult {
            statistic: fold_halves(values),
            low_mc: bins
                .filter(|&bin| mc[bin] < LOW_MC && target.data[bin] > LOW_MC)
                .count() as u64,
            oddities: oddities.take().unwrap_or_else(Oddities::zeroed),
        }
    };
    let bins = terms
        .iter()
        .zip(mc.iter().zip(w2))
        .map(|(term, (&mc, w2))| Bin {
            mc,
            w2,
            by_mc: term.by_mc,
            by_w2: if target.frozen_w2.is_some() {
                0.0
            } else {
                term.by_w2
            },
        });
    (
        model.chunk_starts.array_windows().map(chunk).collect(),
        bins.collect(),
    )
}
