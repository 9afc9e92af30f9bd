use std::mem;

use rayon::prelude::*;

use crate::arena::Arena;
use crate::dial::{Dial, check_dials};
use crate::error::{Error, Result, check_limit, listed};
use crate::interpolation::{Interpolation, Row};
use crate::limits::MAX_EVENTS;
use crate::monolith::{LeftOut, Monolith, Outline};
use crate::tile::{Axes, Draft, TILE_EVENTS, Tile};

/// How near 1 all capped points of a response must be for it to count as none.
const FLAT_TOLERANCE: f64 = 1e-5;

/// Builds a [`Monolith`] one response at a time.
///
/// Events come in rising order, and an event's dials in any order. Responses are packed as they
/// arrive, so building takes little more memory than the result. A refused response leaves the
/// builder as it was.
pub struct Builder {
    outline: Outline,
    arena: Arena,
    tiles: Vec<Tile>,
    /// The tiles after `tiles`, which wait to be packed in parallel.
    drafts: Vec<Draft>,
    latest_event: usize,
    histories: Vec<History>,
}

/// The first and the latest event that responded to a dial.
type History = Option<(usize, usize)>;

impl Builder {
    /// Starts a monolith of `n_events` events, numbered from 0, that have no responses yet.
    ///
    /// # Errors
    /// Two dials of one name, caps in the wrong order, or more than 2²⁸ events or 2²⁰ dials.
    pub fn new(dials: Vec<Dial>, n_events: usize) -> Result<Self> {
        check_limit("events", MAX_EVENTS, n_events)?;
        check_dials(&dials)?;
        let histories = vec![None; dials.len()];
        let axes = Axes {
            knots: vec![Vec::new(); dials.len()],
            dials,
        };
        let outline = Outline {
            n_events,
            axes,
            left_out: LeftOut::default(),
        };
        Ok(Self {
            outline,
            arena: Arena::default(),
            tiles: Vec::new(),
            drafts: Vec::new(),
            latest_event: 0,
            histories,
        })
    }

    /// Adds the response of `event` to the dial at position `dial`: the weights `y` at the dial
    /// values `x`, to be capped and interpolated as the dial says. Fewer than two points are no
    /// response.
    ///
    /// # Errors
    /// An event or dial out of range; an event lower than the one before; a second response to the
    /// same dial; numbers that are not finite; knots that do not rise, or that differ as f32 from
    /// those of the dial's other responses; other than two knots for `LinearFunc`.
    pub fn add_graph(&mut self, event: usize, dial: usize, x: &[f64], y: &[f64]) -> Result<()> {
        self.check_place(event, dial)?;
        let refuse = |cause| Err(self.refusal(event, dial, cause));
        if x.len() != y.len() {
            return refuse(format!("has {} knots but {} weights", x.len(), y.len()));
        }
        if x.len() < 2 {
            self.outline.left_out.single_points += u64::from(y.iter().any(|&y| y != 1.0));
            return Ok(());
        }
        let caps = self.outline.axes.dials[dial].caps;
        let capped = y
            .iter()
            .map(|&y| caps.map_or(y, |[low, high]| y.clamp(low, high)));
        if let Some(knot) = capped.clone().position(|y| !is_finite_f32(y)) {
            return refuse(format!("its weight at x = {} is {:e}", x[knot], y[knot]));
        }
        self.accept(event, dial, x)?;
        if caps.is_some() && capped.clone().all(|y| (y - 1.0).abs() <= FLAT_TOLERANCE) {
            self.outline.left_out.flat_responses += 1;
        } else {
            self.draft(event).push_values(event, dial, capped);
        }
        Ok(())
    }

    /// Adds a response whose coefficients are ready: one [`Row`] for each segment between `knots`.
    /// A further row for the last knot, as MaCh3 keeps, is ignored whatever it holds. The row of a
    /// `LinearFunc` dial is `[value at 0, slope, 0, 0]`. Caps do not apply.
    ///
    /// # Errors
    /// As for [`add_graph`](Self::add_graph); also fewer than two knots, or the wrong number of
    /// rows.
    pub fn add_rows(
        &mut self,
        event: usize,
        dial: usize,
        knots: &[f64],
        rows: &[Row],
    ) -> Result<()> {
        self.check_place(event, dial)?;
        let refuse = |cause| Err(self.refusal(event, dial, cause));
        let n_knots = knots.len();
        if n_knots < 2 || !(n_knots - 1..=n_knots).contains(&rows.len()) {
            return refuse(format!(
                "{} rows do not make a curve on {n_knots} knots",
                rows.len()
            ));
        }
        let rows = &rows[..n_knots - 1];
        if let Some(segment) = rows
            .iter()
            .position(|row| row.iter().any(|c| !c.is_finite()))
        {
            return refuse(format!(
                "the row of segment {segment} is {:?}",
                rows[segment]
            ));
        }
        self.accept(event, dial, knots)?;
        self.draft(event).push_rows(event, dial, rows);
        Ok(())
    }

    /// Packs what remains and gives the monolith.
    pub fn finish(mut self) -> Monolith {
        self.pack_drafts();
        self.tiles
            .resize_with(self.outline.n_events.div_ceil(TILE_EVENTS), Tile::default);
        Monolith::new(self.outline, self.tiles)
    }

    pub(crate) fn left_out(&mut self) -> &mut LeftOut {
        &mut self.outline.left_out
    }

    pub(crate) fn refusal(&self, event: usize, dial: usize, cause: String) -> Error {
        let dial = self.outline.axes.dials[dial].name.clone();
        Error::Response {
            event: event as u64,
            dial,
            cause,
            row: None,
        }
    }

    fn check_place(&self, event: usize, dial: usize) -> Result<()> {
        let Some(history) = self.histories.get(dial) else {
            let cause = format!(
                "there are only {} dials, numbered from 0",
                self.histories.len()
            );
            return Err(Error::dial(&dial.to_string(), cause));
        };
        let cause = if event >= self.outline.n_events {
            format!(
                "there are only {} events, numbered from 0",
                self.outline.n_events
            )
        } else if event < self.latest_event {
            format!(
                "comes after event {}, but events must rise",
                self.latest_event
            )
        } else if history.is_some_and(|(_, latest)| latest == event) {
            "has a response already".to_owned()
        } else {
            return Ok(());
        };
        Err(self.refusal(event, dial, cause))
    }

    /// Holds `x` to the dial's knots, which its first response sets, and notes the response.
    fn accept(&mut self, event: usize, dial: usize, x: &[f64]) -> Result<()> {
        let axes = &self.outline.axes;
        let as_f32 = |&knot: &f64| knot as f32;
        let first_event = self.histories[dial].map_or(event, |(first, _)| first);
        if !x.iter().map(as_f32).eq(axes.knots[dial].iter().map(as_f32)) {
            check_knots(x, axes.dials[dial].interpolation)
                .map_err(|cause| self.refusal(event, dial, cause))?;
            if self.histories[dial].is_some() {
                let [ours, theirs] = [x, &axes.knots[dial]].map(|x| listed(x.iter().map(as_f32)));
                let cause = format!("its knots {ours} differ from event {first_event}'s, {theirs}");
                return Err(self.refusal(event, dial, cause));
            }
            self.outline.axes.knots[dial] = x.to_vec();
        }
        self.histories[dial] = Some((first_event, event));
        self.latest_event = event;
        Ok(())
    }

    fn draft(&mut self, event: usize) -> &mut Draft {
        let tile = event / TILE_EVENTS;
        while self.tiles.len() + self.drafts.len() <= tile {
            // Drafts are kept to a small share of what is packed, which bounds the extra memory.
            if self.drafts.len() > (self.tiles.len() / 8).min(4 * rayon::current_num_threads()) {
                self.pack_drafts();
            }
            self.drafts.push(Draft::default());
        }
        &mut self.drafts[tile - self.tiles.len()]
    }

    fn pack_drafts(&mut self) {
        let _span = tracing::debug_span!("splines.pack_tiles").entered();
        let (axes, arena) = (&self.outline.axes, &self.arena);
        let drafts = mem::take(&mut self.drafts);
        self.tiles
            .par_extend(drafts.into_par_iter().map(|draft| draft.pack(axes, arena)));
    }
}

pub(crate) fn is_finite_f32(value: f64) -> bool {
    (value as f32).is_finite()
}

/// Says why two or more knots cannot be a dial's. Segments are chosen in f32, so they rise as f32.
pub(crate) fn check_knots(x: &[f64], interpolation: Interpolation) -> Result<(), String> {
    if let Some(knot) = x.iter().find(|&&knot| !is_finite_f32(knot)) {
        return Err(format!("it has a knot at x = {knot:e}"));
    }
    if let Some(pair) = x.windows(2).find(|pair| pair[0] as f32 >= pair[1] as f32) {
        return Err(format!(
            "its knots must rise, but x = {} follows x = {}",
            pair[1], pair[0]
        ));
    }
    if interpolation == Interpolation::LinearFunc && x.len() != 2 {
        return Err(format!("LinearFunc needs exactly 2 knots, not {}", x.len()));
    }
    Ok(())
}
