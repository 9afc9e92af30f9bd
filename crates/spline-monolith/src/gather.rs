//! Builds a monolith from chosen events and dials of others, in a new order.

use std::io;

use rayon::prelude::*;

use crate::arena::Arena;
use crate::dial::Dial;
use crate::error::{Result, check_limit};
use crate::interpolation::Row;
use crate::limits::{MAX_DIALS, MAX_EVENTS};
use crate::monolith::{LeftOut, Monolith, Outline};
use crate::tile::{Axes, Run, RunView, TILE_EVENTS, Tile};

/// The place of an event that is not gathered.
pub const LEFT_OUT: u32 = u32::MAX;

/// A monolith to gather from.
pub struct Source<'a> {
    /// Where the responses are.
    pub monolith: &'a Monolith,
    /// For each of its dials, the new one, which has the same knots. No two share one.
    pub dials: &'a [Option<usize>],
    /// For each of its events, the new one or [`LEFT_OUT`]. No two events of any sources share one.
    pub events: &'a [u32],
}

/// A run of a source, and the new places of its tile's events.
struct OldRun<'a> {
    run: RunView<'a>,
    places: &'a [u32],
}

/// The room of a run in its new tile.
struct NewRun<'a> {
    events: &'a mut [u16],
    rows: &'a mut [Row],
}

/// A response on its way.
struct Move {
    place: u32,
    old_run: u32,
    index: u16,
}

/// A monolith of `n_events` events and these dials, each with its knots.
pub fn gather(
    dials: Vec<(Dial, Vec<f64>)>,
    n_events: usize,
    sources: &[Source],
) -> Result<Monolith> {
    let _span = tracing::info_span!("splines.gather").entered();
    check_limit("events", MAX_EVENTS, n_events)?;
    check_limit("dials", MAX_DIALS, dials.len())?;
    let (dials, knots) = dials.into_iter().unzip();
    let axes = Axes { dials, knots };
    let old_runs = runs_by_dial(sources, axes.dials.len());
    let mut tiles = empty_tiles(&axes, n_events.div_ceil(TILE_EVENTS), &old_runs)?;

    let mut new_runs: Vec<Vec<NewRun>> = old_runs.iter().map(|_| Vec::new()).collect();
    for tile in &mut tiles {
        let (mut later_events, mut later_rows) = (&mut tile.events[..], &mut tile.rows[..]);
        for run in &tile.runs {
            let (events, rows);
            (events, later_events) = later_events.split_at_mut(run.n_responses as usize);
            (rows, later_rows) = later_rows.split_at_mut(events.len() * axes.n_segments(run.dial));
            new_runs[run.dial as usize].push(NewRun { events, rows });
        }
    }
    // A dial at a time, so that the scattered reads stay within the cache.
    (old_runs.par_iter().zip(new_runs)).for_each(|(old, new)| move_dial(old, new));
    let outline = Outline {
        n_events,
        axes,
        left_out: LeftOut::default(),
    };
    Ok(Monolith::new(outline, tiles))
}

fn runs_by_dial<'a>(sources: &'a [Source], n_dials: usize) -> Vec<Vec<OldRun<'a>>> {
    let mut runs: Vec<Vec<OldRun>> = (0..n_dials).map(|_| Vec::new()).collect();
    for source in sources {
        let tiles = source.monolith.0.tiles.iter();
        for (tile, places) in tiles.zip(source.events.chunks(TILE_EVENTS)) {
            for run in tile.runs(source.monolith.axes()) {
                if let Some(dial) = source.dials[run.dial] {
                    runs[dial].push(OldRun { run, places });
                }
            }
        }
    }
    runs
}

fn moves<'a>(old_runs: &'a [OldRun]) -> impl Iterator<Item = Move> + 'a {
    let of_run = |(old_run, old): (u32, &'a OldRun)| {
        (0..).zip(old.run.events).map(move |(index, &event)| Move {
            place: old.places[usize::from(event)],
            old_run,
            index,
        })
    };
    let all = (0..).zip(old_runs).flat_map(of_run);
    all.filter(|moved| moved.place != LEFT_OUT)
}

/// Tiles with their runs, and with room for the responses.
fn empty_tiles(axes: &Axes, n_tiles: usize, old_runs: &[Vec<OldRun>]) -> io::Result<Vec<Tile>> {
    let count = |old_runs: &Vec<OldRun>| {
        let mut counts = vec![0_u32; n_tiles];
        moves(old_runs).for_each(|moved| counts[moved.place as usize / TILE_EVENTS] += 1);
        (counts.into_iter().enumerate())
            .filter(|&(_, count)| count > 0)
            .collect()
    };
    let counts: Vec<Vec<_>> = old_runs.par_iter().map(count).collect();
    let mut runs = vec![Vec::new(); n_tiles];
    for (dial, counts) in (0..).zip(counts) {
        for (tile, n_responses) in counts {
            runs[tile].push(Run { dial, n_responses });
        }
    }
    let arena = Arena::default();
    let tile = |mut runs: Vec<Run>| {
        runs.sort_by_key(|run| axes.rank(run.dial));
        let n_responses = |run: &Run| run.n_responses as usize;
        let n_rows = |run: &Run| n_responses(run) * axes.n_segments(run.dial);
        Ok(Tile {
            events: vec![0; runs.iter().map(n_responses).sum()],
            rows: arena.take(runs.iter().map(n_rows).sum())?,
            runs,
        })
    };
    runs.into_iter().map(tile).collect()
}

fn move_dial(old_runs: &[OldRun], mut new_runs: Vec<NewRun>) {
    let mut moves: Vec<_> = moves(old_runs).collect();
    moves.sort_unstable_by_key(|moved| moved.place);
    let events = new_runs.iter_mut().flat_map(|run| run.events.iter_mut());
    for (event, moved) in events.zip(&moves) {
        *event = (moved.place as usize % TILE_EVENTS) as u16;
    }
    let n_segments = (new_runs.first()).map_or(0, |run| run.rows.len() / run.events.len());
    for segment in 0..n_segments {
        let old_rows: Vec<_> = old_runs
            .iter()
            .map(|old| old.run.segment(segment))
            .collect();
        let mut moves = moves.iter();
        for NewRun { events, rows } in &mut new_runs {
            let rows = &mut rows[segment * events.len()..][..events.len()];
            for (row, moved) in rows.iter_mut().zip(&mut moves) {
                *row = old_rows[moved.old_run as usize][usize::from(moved.index)];
            }
        }
    }
}
