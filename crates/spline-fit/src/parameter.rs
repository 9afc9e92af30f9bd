use spline_monolith::{Dial, Interpolation};

use crate::error::{Error, Result};

/// One parameter of a fit, with its prior and how a chain moves it.
#[derive(Clone, Debug, PartialEq)]
#[non_exhaustive]
pub struct Parameter {
    /// What users call it: MaCh3's `FancyName`.
    pub name: String,
    /// How it changes the events' weights.
    pub kind: Kind,
    /// A free label: MaCh3's `ParameterGroup`.
    pub group: String,
    /// The centre of its prior, and where a fit starts: MaCh3's `PreFitValue`.
    pub centre: f64,
    /// The width of its prior, above 0: MaCh3's `Error`. A flat prior uses it only as a scale.
    pub sigma: f64,
    /// The lowest and highest allowed values. They may be infinite.
    pub bounds: [f64; 2],
    /// Scales its part of a Metropolis proposal.
    pub step_scale: f64,
    /// It adds nothing to the prior penalty.
    pub flat_prior: bool,
    /// It never leaves its centre.
    pub fixed: bool,
    /// A proposal that leaves this range comes back in at its other end.
    pub circular: Option<[f64; 2]>,
    /// Half of the proposals are mirrored about this value.
    pub flip: Option<f64>,
    /// The sample handlers that it applies to: whole names in any letter case, where `*` stands
    /// for any text. Without any it applies to all.
    pub samples: Vec<String>,
    /// Its prior's correlation with other parameters, each of which must list this one too.
    pub correlations: Vec<(String, f64)>,
}

/// How a parameter changes the events' weights.
#[derive(Clone, Debug, PartialEq)]
#[non_exhaustive]
pub enum Kind {
    /// Its value multiplies the weight of every event that passes the filter.
    Norm(Filter),
    /// Events respond to it through splines.
    Spline {
        /// The name that spline files know it by, its interpolation and its caps.
        dial: Dial,
        /// The modes that its binned splines apply to; without any, all. Event-by-event splines
        /// apply to the events that have them.
        modes: Vec<i64>,
    },
    /// A shift of the kinematics. It acts only through [`EventWeights`](crate::EventWeights).
    Functional,
    /// An oscillation parameter. It acts only through [`EventWeights`](crate::EventWeights).
    Oscillation,
}

impl Kind {
    /// A spline parameter that files call `spline_name`, without caps and for all modes.
    pub fn spline(spline_name: impl Into<String>, interpolation: Interpolation) -> Self {
        Self::Spline {
            dial: Dial::new(spline_name, interpolation),
            modes: Vec::new(),
        }
    }

    /// Whether it acts only through [`EventWeights`](crate::EventWeights).
    pub fn needs_callback(&self) -> bool {
        matches!(self, Self::Functional | Self::Oscillation)
    }
}

/// The events that a norm applies to. An empty list passes all.
#[derive(Clone, Debug, Default, PartialEq)]
#[non_exhaustive]
pub struct Filter {
    /// Values of the variable `mode`, after [`Modes`](crate::Modes) has mapped it.
    pub modes: Vec<i64>,
    /// Values of the variable `target`.
    pub targets: Vec<i64>,
    /// Values of the variable `flavour`.
    pub flavours: Vec<i64>,
    /// Values of the variable `flavour_unosc`.
    pub flavours_unosc: Vec<i64>,
    /// Variables, each of which must lie in one of its ranges: low < value ≤ high.
    pub cuts: Vec<(String, Vec<[f64; 2]>)>,
}

/// The variable that holds an event's interaction mode.
pub(crate) const MODE: &str = "mode";

impl Filter {
    /// The lists that are not empty, each with the variable that it tests.
    pub(crate) fn lists(&self) -> impl Iterator<Item = (&'static str, &[i64])> {
        [
            (MODE, &self.modes[..]),
            ("target", &self.targets),
            ("flavour", &self.flavours),
            ("flavour_unosc", &self.flavours_unosc),
        ]
        .into_iter()
        .filter(|(_, allowed)| !allowed.is_empty())
    }

    pub(crate) fn variables(&self) -> impl Iterator<Item = &str> {
        let listed = self.lists().map(|(variable, _)| -> &str { variable });
        listed.chain(self.cuts.iter().map(|(variable, _)| variable.as_str()))
    }
}

impl Parameter {
    /// A free, unbounded parameter of all samples, with a Gaussian prior and a step scale of 1.
    pub fn new(name: impl Into<String>, kind: Kind, centre: f64, sigma: f64) -> Self {
        Self {
            name: name.into(),
            kind,
            group: String::new(),
            centre,
            sigma,
            bounds: [f64::NEG_INFINITY, f64::INFINITY],
            step_scale: 1.0,
            flat_prior: false,
            fixed: false,
            circular: None,
            flip: None,
            samples: Vec::new(),
            correlations: Vec::new(),
        }
    }

    /// Whether it applies to the samples of this handler.
    pub fn applies_to(&self, handler: &str) -> bool {
        let handler = handler.to_lowercase();
        let is_match = |pattern: &String| matches(&pattern.to_lowercase(), &handler);
        self.samples.is_empty() || self.samples.iter().any(is_match)
    }

    pub(crate) fn check(&self) -> Result<()> {
        let is_range = |[low, high]: [f64; 2]| low <= high;
        let is_circle = |[low, high]: [f64; 2]| low < high && (high - low).is_finite();
        let bad_cut = match &self.kind {
            Kind::Norm(filter) => (filter.cuts.iter())
                .find(|(_, ranges)| ranges.is_empty() || !ranges.iter().copied().all(is_range)),
            _ => None,
        };
        let cause = if !(self.centre as f32).is_finite() {
            format!("its prior centre is {:?}", self.centre)
        } else if !(self.sigma > 0.0 && self.sigma.powi(2).is_normal()) {
            format!("its prior width must be above 0, not {:?}", self.sigma)
        } else if !is_range(self.bounds) {
            format!("its bounds must be low then high, not {:?}", self.bounds)
        } else if !(self.step_scale >= 0.0 && self.step_scale.is_finite()) {
            format!("its step scale is {:?}", self.step_scale)
        } else if let Some(range) = self.circular.filter(|&range| !is_circle(range)) {
            format!("its circular bounds must be finite, low then high, not {range:?}")
        } else if let Some(flip) = self.flip.filter(|flip| !flip.is_finite()) {
            format!("it is flipped about {flip}")
        } else if let Some((variable, ranges)) = bad_cut {
            format!("its cut on {variable:?} must have ranges from low to high, not {ranges:?}")
        } else {
            return self.check_bounds(self.centre);
        };
        Err(Error::parameter(&self.name, cause))
    }

    pub(crate) fn check_bounds(&self, value: f64) -> Result<()> {
        let [low, high] = self.bounds;
        if !(low..=high).contains(&value) {
            let cause = format!("{value:?} is outside its bounds, {low:?} to {high:?}");
            return Err(Error::parameter(&self.name, cause));
        }
        Ok(())
    }
}

/// Whether all of `name` fits `pattern`, in which `*` stands for any text.
fn matches(pattern: &str, name: &str) -> bool {
    let Some((first, later)) = pattern.split_once('*') else {
        return pattern == name;
    };
    let (middle, last) = later.rsplit_once('*').unwrap_or(("", later));
    let inner = name
        .strip_prefix(first)
        .and_then(|rest| rest.strip_suffix(last));
    let after_middle = inner.and_then(|inner| {
        let mut pieces = middle.split('*');
        pieces.try_fold(inner, |rest, piece| Some(rest.split_once(piece)?.1))
    });
    after_middle.is_some()
}
