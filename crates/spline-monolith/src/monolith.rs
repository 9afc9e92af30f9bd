use std::fmt;
use std::sync::Arc;

use gpu_core::EsProduct;

use crate::cuda::DeviceMonolith;
use crate::dial::{Dial, DialIndex};
use crate::error::{Error, Result, listed};
use crate::interpolation::Row;
use crate::step::Origins;
use crate::tile::{Axes, TILE_EVENTS, Tile};

/// Every response of a sample of events, packed for evaluation.
///
/// It never changes once built. Clones share the storage, on the host and on each device.
#[derive(Clone)]
pub struct Monolith(pub(crate) Arc<Storage>);

pub(crate) struct Storage {
    pub outline: Outline,
    pub tiles: Vec<Tile>,
    pub origins: Vec<Origins>,
    pub on_devices: EsProduct<DeviceMonolith>,
}

/// All of a monolith but its responses.
#[derive(Debug, PartialEq)]
pub(crate) struct Outline {
    pub n_events: usize,
    pub axes: Axes,
    pub left_out: LeftOut,
}

/// What the input held that the monolith does not.
#[derive(Clone, Debug, Default, PartialEq)]
#[non_exhaustive]
pub struct LeftOut {
    /// Graphs of a single point whose weight is not 1. Like any single point they count as no
    /// response, so that weight is lost.
    pub single_points: u64,
    /// Responses of dials with caps whose capped points are all within 1e-5 of 1.
    pub flat_responses: u64,
    /// Graphs that follow the first of their `TClonesArray`. As in MaCh3, only the first counts.
    pub further_graphs: u64,
    /// Branches of graphs that belong to none of the declared dials.
    pub branches: Vec<String>,
}

impl Monolith {
    pub(crate) fn new(outline: Outline, tiles: Vec<Tile>) -> Self {
        let Axes { dials, knots } = &outline.axes;
        let origins = dials
            .iter()
            .zip(knots)
            .map(|(dial, knots)| Origins::new(dial, knots));
        Self(Arc::new(Storage {
            origins: origins.collect(),
            outline,
            tiles,
            on_devices: EsProduct::new(),
        }))
    }

    pub(crate) fn axes(&self) -> &Axes {
        &self.0.outline.axes
    }

    /// The number of events, with or without responses.
    pub fn n_events(&self) -> usize {
        self.0.outline.n_events
    }

    /// The dials, in the order in which their values are given.
    #[inline]
    pub fn dials(&self) -> &[Dial] {
        &self.axes().dials
    }

    /// The knots of the dial at this position: none if it was given no graph, or does not exist.
    #[inline]
    pub fn knots(&self, dial: usize) -> &[f64] {
        self.axes().knots.get(dial).map_or(&[], Vec::as_slice)
    }

    /// For each dial, how many events respond to it.
    pub fn response_counts(&self) -> Vec<usize> {
        let mut counts = vec![0; self.dials().len()];
        for run in self.0.tiles.iter().flat_map(|tile| &tile.runs) {
            counts[run.dial as usize] += run.n_responses as usize;
        }
        counts
    }

    /// What was left out while the monolith was built.
    pub fn left_out(&self) -> &LeftOut {
        &self.0.outline.left_out
    }

    /// What a user should be told about the input, a line for each kind: whatever was left out,
    /// and the dials that change no weight.
    pub fn warnings(&self) -> Vec<String> {
        let left_out = self.left_out();
        let count = |count: u64| (count > 0).then(|| count.to_string());
        let list = |names: &[String]| (!names.is_empty()).then(|| listed(names));
        let dials = self.dials().iter().zip(self.response_counts());
        let idle: Vec<_> = dials
            .filter(|(_, n_responses)| *n_responses == 0)
            .map(|(dial, _)| dial.name.clone())
            .collect();
        [
            (
                "graphs of a single point that is not 1, taken as no response",
                count(left_out.single_points),
            ),
            (
                "responses that are flat once capped, taken as no response",
                count(left_out.flat_responses),
            ),
            (
                "graphs that follow the first of their array, not read",
                count(left_out.further_graphs),
            ),
            (
                "branches of graphs that no declared dial names, not read",
                list(&left_out.branches),
            ),
            ("dials that no event responds to", list(&idle)),
        ]
        .into_iter()
        .filter_map(|(kind, found)| Some(format!("{kind}: {}", found?)))
        .collect()
    }

    /// An event's responses in the order of the product: each one's dial and its row for every
    /// segment. An event that does not exist has none.
    pub fn responses(&self, event: usize) -> impl Iterator<Item = (usize, Vec<Row>)> {
        let tile = self.0.tiles.get(event / TILE_EVENTS);
        tile.into_iter()
            .flat_map(|tile| tile.runs(self.axes()))
            .filter_map(move |run| {
                let place = run
                    .events
                    .binary_search(&((event % TILE_EVENTS) as u16))
                    .ok()?;
                Some((
                    run.dial,
                    run.rows[place..]
                        .iter()
                        .step_by(run.events.len())
                        .copied()
                        .collect(),
                ))
            })
    }

    /// A value for every dial, from values given by name. Dials that are not named take the centre
    /// of their prior.
    ///
    /// # Errors
    /// A name that is unknown or given twice; a dial that has responses, but no value or centre.
    pub fn point(&self, named: &[(&str, f64)]) -> Result<Vec<f64>> {
        let index = DialIndex::for_users(self.dials());
        let mut given = vec![None; self.dials().len()];
        for &(name, value) in named {
            if given[index.require(name)?].replace(value).is_some() {
                return Err(Error::dial(name, "is given two values"));
            }
        }
        let dials = self.dials().iter().zip(given).zip(self.response_counts());
        dials
            .map(|((dial, value), n_responses)| {
                value
                    .or(dial.centre)
                    .or((n_responses == 0).then_some(0.0))
                    .ok_or_else(|| {
                        Error::dial(&dial.name, "is given no value, and has no prior centre")
                    })
            })
            .collect()
    }
}

impl PartialEq for Monolith {
    fn eq(&self, other: &Self) -> bool {
        self.0.outline == other.0.outline && self.0.tiles == other.0.tiles
    }
}

impl fmt::Debug for Monolith {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        formatter
            .debug_struct("Monolith")
            .field("n_events", &self.n_events())
            .field("dials", &self.dials())
            .field("response_counts", &self.response_counts())
            .finish_non_exhaustive()
    }
}
