use std::collections::BTreeMap;

use spline_monolith::Monolith;

use crate::binned::BinnedSplines;
use crate::modes::Modes;

/// A histogram of selected events, and the data that it is compared with.
#[derive(Clone, Debug)]
#[non_exhaustive]
pub struct Sample<'a> {
    /// What users call it. No two samples of a model share one.
    pub name: String,
    /// What [`Parameter::samples`](crate::Parameter::samples) is matched against.
    pub handler: String,
    /// The histogram's axes. Bins are numbered with the **first** axis running fastest, as in
    /// MaCh3. Without any there is one bin.
    pub axes: Vec<Axis>,
    /// An event must pass all of these.
    pub cuts: Vec<Cut>,
    /// The simulated events: an input for each oscillation channel.
    pub inputs: Vec<Input<'a>>,
    /// What was observed.
    pub data: Data<'a>,
}

impl<'a> Sample<'a> {
    /// A sample that is its own handler, without cuts, and with Asimov data.
    pub fn new(name: impl Into<String>, axes: Vec<Axis>, inputs: Vec<Input<'a>>) -> Self {
        let name = name.into();
        Self {
            handler: name.clone(),
            name,
            axes,
            cuts: Vec::new(),
            inputs,
            data: Data::Asimov,
        }
    }
}

/// One dimension of a histogram. A bin holds low ≤ value < high, and there are no overflow bins.
#[derive(Clone, Debug, PartialEq)]
#[non_exhaustive]
pub struct Axis {
    /// The variable that is binned.
    pub variable: String,
    /// Two or more rising edges.
    pub edges: Vec<f64>,
}

impl Axis {
    /// An axis with these fields.
    pub fn new(variable: impl Into<String>, edges: Vec<f64>) -> Self {
        Self {
            variable: variable.into(),
            edges,
        }
    }
}

/// Says why these cannot be an axis's edges.
pub(crate) fn check_edges(edges: &[f64]) -> Result<(), String> {
    if edges.len() < 2 {
        return Err(format!("needs at least two edges, not {edges:?}"));
    }
    let is_rising = |[low, high]: &&[f64; 2]| low < high;
    match edges.array_windows().find(|pair| !is_rising(pair)) {
        Some([low, high]) => Err(format!("must have rising edges, but {high} follows {low}")),
        None => Ok(()),
    }
}

/// Keeps the events with low ≤ value < high.
#[derive(Clone, Debug, PartialEq)]
#[non_exhaustive]
pub struct Cut {
    /// The variable that is tested.
    pub variable: String,
    /// `[low, high]`. Either may be infinite.
    pub range: [f64; 2],
}

impl Cut {
    /// A cut with these fields.
    pub fn new(variable: impl Into<String>, range: [f64; 2]) -> Self {
        Self {
            variable: variable.into(),
            range,
        }
    }
}

/// A variable's values.
#[derive(Clone, Copy, Debug)]
#[non_exhaustive]
pub enum Column<'a> {
    /// One for each event.
    Values(&'a [f64]),
    /// The same for all.
    Constant(f64),
}

/// Weighted events, as columns.
#[derive(Clone, Debug)]
#[non_exhaustive]
pub struct Events<'a> {
    /// The number of events.
    pub n_events: usize,
    /// The variables, by name. Only those that a bin, cut, filter or spline axis names are read.
    pub columns: BTreeMap<String, Column<'a>>,
    /// Each event's weight before any parameter acts.
    pub weight: Column<'a>,
}

impl<'a> Events<'a> {
    /// Events of weight 1, with no variables yet.
    pub fn new(n_events: usize) -> Self {
        Self {
            n_events,
            columns: BTreeMap::new(),
            weight: Column::Constant(1.0),
        }
    }

    /// Adds a variable with a value for each event.
    #[must_use]
    pub fn with(mut self, variable: impl Into<String>, values: &'a [f64]) -> Self {
        self.columns.insert(variable.into(), Column::Values(values));
        self
    }
}

/// Simulated events with their responses to the spline parameters.
#[derive(Clone, Debug)]
#[non_exhaustive]
pub struct Input<'a> {
    /// The events.
    pub events: Events<'a>,
    /// Their event-by-event responses. Each dial belongs to the spline parameter of its name or,
    /// failing that, of its spline name. Events past the monolith's last have none.
    pub splines: Option<Monolith>,
    /// Responses that the events of a mode and kinematic bin share. They need `modes`.
    pub binned_splines: Option<&'a BinnedSplines>,
    /// The variable on each axis of `binned_splines`. An axis of one bin at the end needs none.
    pub spline_axes: Vec<String>,
    /// Maps the variable `mode` from generator codes to mode numbers. Without it, `mode` holds
    /// the numbers.
    pub modes: Option<&'a Modes>,
}

impl<'a> Input<'a> {
    /// Events without splines.
    pub fn new(events: Events<'a>) -> Self {
        Self {
            events,
            splines: None,
            binned_splines: None,
            spline_axes: Vec::new(),
            modes: None,
        }
    }
}

/// What a sample observed.
#[derive(Clone, Debug)]
#[non_exhaustive]
pub enum Data<'a> {
    /// The prediction at the prior centres.
    Asimov,
    /// A count for each bin. It need not be whole.
    Counts(Vec<f64>),
    /// Events, which go through the sample's cuts and bins.
    Events(Events<'a>),
}
