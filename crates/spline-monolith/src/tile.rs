//! The unit of storage: the responses of up to [`TILE_EVENTS`] consecutive events.

use std::alloc::{Layout, handle_alloc_error};

use bytemuck::{Pod, Zeroable};

use crate::arena::{Arena, Rows};
use crate::dial::Dial;
use crate::interpolation::{Interpolation, Interpolator, Row};

/// The events of a full tile.
pub const TILE_EVENTS: usize = 1024;

/// The dials of a monolith, and the knots that all responses of each share.
#[derive(Clone, Debug, PartialEq)]
pub(crate) struct Axes {
    pub dials: Vec<Dial>,
    /// Empty for a dial that nothing responds to.
    pub knots: Vec<Vec<f64>>,
}

impl Axes {
    pub fn n_segments(&self, dial: u32) -> usize {
        self.knots[dial as usize].len().saturating_sub(1)
    }

    /// Sorts dials into the order of the product: MaCh3 multiplies `LinearFunc` responses last.
    pub fn rank(&self, dial: u32) -> (bool, u32) {
        (
            self.dials[dial as usize].interpolation == Interpolation::LinearFunc,
            dial,
        )
    }
}

/// The responses of a tile's events to one dial.
#[derive(Clone, Copy, Debug, PartialEq, Pod, Zeroable)]
#[repr(C)]
pub(crate) struct Run {
    pub dial: u32,
    /// At least 1.
    pub n_responses: u32,
}

#[derive(Debug, Default, PartialEq)]
pub(crate) struct Tile {
    /// In the order of the product.
    pub runs: Vec<Run>,
    /// Each response's event, counted from the tile's first: run after run, rising within each.
    pub events: Vec<u16>,
    /// By run, then segment, then response, so that a step reads one stretch of each run.
    pub rows: Rows,
}

/// A run with its part of the tile's arrays.
pub(crate) struct RunView<'a> {
    pub dial: usize,
    pub events: &'a [u16],
    pub rows: &'a [Row],
}

impl<'a> RunView<'a> {
    /// One row for each of `events`.
    pub fn segment(&self, segment: usize) -> &'a [Row] {
        &self.rows[segment * self.events.len()..][..self.events.len()]
    }
}

impl Tile {
    pub fn runs<'a>(&'a self, axes: &'a Axes) -> impl Iterator<Item = RunView<'a>> {
        let (mut later_events, mut later_rows) = (&self.events[..], &self.rows[..]);
        self.runs.iter().map(move |run| {
            let (events, rows);
            (events, later_events) = later_events.split_at(run.n_responses as usize);
            (rows, later_rows) = later_rows.split_at(events.len() * axes.n_segments(run.dial));
            RunView {
                dial: run.dial as usize,
                events,
                rows,
            }
        })
    }
}

/// A tile's responses as they arrived, in rising order of event.
#[derive(Default)]
pub(crate) struct Draft {
    responses: Vec<Drafted>,
    values: Vec<f64>,
    rows: Vec<Row>,
}

struct Drafted {
    dial: u32,
    event: u16,
    /// Whether `start` points into `rows` rather than `values`.
    is_ready: bool,
    start: usize,
}

impl Draft {
    /// Adds a response by its value at each of the dial's knots.
    pub fn push_values(&mut self, event: usize, dial: usize, values: impl Iterator<Item = f64>) {
        self.push(event, dial, false, self.values.len());
        self.values.extend(values);
    }

    /// Adds a response by its row for each of the dial's segments.
    pub fn push_rows(&mut self, event: usize, dial: usize, rows: &[Row]) {
        self.push(event, dial, true, self.rows.len());
        self.rows.extend_from_slice(rows);
    }

    fn push(&mut self, event: usize, dial: usize, is_ready: bool, start: usize) {
        let event = (event % TILE_EVENTS) as u16;
        self.responses.push(Drafted {
            dial: dial as u32,
            event,
            is_ready,
            start,
        });
    }

    pub fn pack(mut self, axes: &Axes, arena: &Arena) -> Tile {
        // A stable sort, which keeps each dial's events rising.
        self.responses
            .sort_by_cached_key(|response| axes.rank(response.dial));
        let n_rows = self
            .responses
            .iter()
            .map(|response| axes.n_segments(response.dial))
            .sum();
        // Memory that has run out ends the process here as it does for any `Vec`.
        let mut packed = arena.take(n_rows).unwrap_or_else(|_| {
            handle_alloc_error(Layout::array::<Row>(n_rows).unwrap_or(Layout::new::<Row>()))
        });
        let rows = &mut *packed;
        let mut runs = Vec::new();
        let mut first_row = 0;
        let mut interpolator = Interpolator::default();
        for run in self.responses.chunk_by(|a, b| a.dial == b.dial) {
            let dial = run[0].dial;
            let knots = &axes.knots[dial as usize];
            let kind = axes.dials[dial as usize].interpolation;
            for (place, response) in run.iter().enumerate() {
                let mut store = |segment, row| rows[first_row + segment * run.len() + place] = row;
                if response.is_ready {
                    let ready = &self.rows[response.start..][..knots.len() - 1];
                    ready
                        .iter()
                        .enumerate()
                        .for_each(|(segment, &row)| store(segment, row));
                } else {
                    let values = &self.values[response.start..][..knots.len()];
                    interpolator.rows(kind, knots, values, |segment, row| {
                        store(segment, row.map(|term| term as f32));
                    });
                }
            }
            first_row += run.len() * axes.n_segments(dial);
            runs.push(Run {
                dial,
                n_responses: run.len() as u32,
            });
        }
        let events = self
            .responses
            .iter()
            .map(|response| response.event)
            .collect();
        Tile {
            runs,
            events,
            rows: packed,
        }
    }
}
