use std::collections::BTreeMap;

use spline_monolith::internals::Interpolator;
use spline_monolith::{Dial, Interpolation};

use crate::error::{Error, Result};
use crate::sample::check_edges;

/// How near 1 all points of a response must be, before capping, for it to count as none.
const FLAT: std::ops::RangeInclusive<f64> = 0.99999..=1.00001;

/// Responses that the events of an interaction mode and a kinematic bin share.
///
/// They are evaluated in double precision, and each stops at 0. An event outside the axes has none.
#[derive(Clone, Debug, PartialEq)]
pub struct BinnedSplines {
    axes: Vec<Vec<f64>>,
    families: BTreeMap<String, Family>,
}

/// The responses of one mode to one dial.
#[derive(Clone, Debug, PartialEq)]
pub(crate) struct Family {
    pub knots: Vec<f64>,
    /// By their bin on each axis.
    pub responses: BTreeMap<Vec<usize>, Response>,
}

#[derive(Clone, Debug, PartialEq)]
pub(crate) struct Response {
    pub values: Vec<f64>,
    /// A row for each segment, if it came as a `TSpline3`.
    pub stored: Option<Vec<[f64; 4]>>,
}

/// Files separate the words of a name by either mark.
fn family_key(label: &str) -> String {
    label.replace('.', "_")
}

impl BinnedSplines {
    /// No responses yet, on axes with these edges. A bin holds low ≤ value < high.
    ///
    /// # Errors
    /// An axis with fewer than two edges, or edges that do not rise.
    pub fn new(axes: Vec<Vec<f64>>) -> Result<Self> {
        for (axis, edges) in axes.iter().enumerate() {
            check_edges(edges)
                .map_err(|cause| Error::Format(format!("spline axis {axis} {cause}")))?;
        }
        Ok(Self {
            axes,
            families: BTreeMap::new(),
        })
    }

    /// The edges of each axis.
    pub fn axes(&self) -> &[Vec<f64>] {
        &self.axes
    }

    /// Adds the weights `y` at the dial values `x`, for one bin on each axis, counted from 0. They
    /// are capped and interpolated as the parameter says. Of two for one place, the first stays.
    ///
    /// # Errors
    /// A bin outside the axes, numbers that are not finite, or knots that do not rise or that differ
    /// from those of the same dial and mode.
    pub fn add(
        &mut self,
        spline_name: &str,
        mode_suffix: &str,
        bin: &[usize],
        x: &[f64],
        y: &[f64],
    ) -> Result<()> {
        let response = Response {
            values: y.to_vec(),
            stored: None,
        };
        self.insert(&format!("{spline_name}.{mode_suffix}"), bin, x, response)
    }

    /// `label` is the spline name and the mode's suffix.
    pub(crate) fn insert(
        &mut self,
        label: &str,
        bin: &[usize],
        x: &[f64],
        response: Response,
    ) -> Result<()> {
        let refuse = |cause: String| {
            Err(Error::Format(format!(
                "spline {label:?}, bin {bin:?}: {cause}"
            )))
        };
        let shape: Vec<_> = self.axes.iter().map(|edges| edges.len() - 1).collect();
        if bin.len() != shape.len() || bin.iter().zip(&shape).any(|(bin, n_bins)| bin >= n_bins) {
            return refuse(format!("the axes have {shape:?} bins"));
        }
        let y = &response.values;
        if x.len() != y.len() {
            return refuse(format!("it has {} knots but {} weights", x.len(), y.len()));
        }
        let stored = response.stored.iter().flatten().flatten();
        if let Some(number) = x
            .iter()
            .chain(y)
            .chain(stored)
            .find(|number| !number.is_finite())
        {
            return refuse(format!("it holds {number}"));
        }
        if x.len() < 2 || y.iter().all(|y| FLAT.contains(y)) {
            return Ok(());
        }
        if !x.is_sorted_by(|a, b| a < b) {
            return refuse(format!("its knots {x:?} do not rise"));
        }
        let family = (self.families.entry(family_key(label))).or_insert_with(|| Family {
            knots: x.to_vec(),
            responses: BTreeMap::new(),
        });
        let as_f32 = |&knot: &f64| knot as f32;
        if !x.iter().map(as_f32).eq(family.knots.iter().map(as_f32)) {
            return refuse(format!(
                "its knots {x:?} differ from other bins', {:?}",
                family.knots
            ));
        }
        family.responses.entry(bin.to_vec()).or_insert(response);
        Ok(())
    }

    pub(crate) fn family(&self, spline_name: &str, mode_suffix: &str) -> Option<&Family> {
        self.families
            .get(&family_key(&format!("{spline_name}.{mode_suffix}")))
    }
}

impl Response {
    /// A row for each segment, capped and interpolated as the dial says.
    pub fn rows(&self, knots: &[f64], dial: &Dial) -> Vec<[f64; 4]> {
        let stored = self.stored.as_ref().filter(|_| dial.caps.is_none());
        let kind = match (dial.interpolation, stored) {
            (Interpolation::TSpline3, Some(stored)) => return stored.clone(),
            (Interpolation::LinearFunc, _) => Interpolation::Linear,
            (kind, _) => kind,
        };
        let cap = |&y: &f64| dial.caps.map_or(y, |[low, high]| y.clamp(low, high));
        let values: Vec<_> = self.values.iter().map(cap).collect();
        let mut rows = Vec::new();
        Interpolator::default().rows(kind, knots, &values, |_, row| rows.push(row));
        if matches!(kind, Interpolation::Monotonic | Interpolation::Akima) {
            // As in MaCh3, a segment that was stored straight stays straight.
            let pairs = rows.iter_mut().zip(stored.into_iter().flatten());
            for (row, stored) in pairs.filter(|(_, stored)| stored[2..] == [0.0; 2]) {
                *row = *stored;
            }
        }
        rows
    }
}
