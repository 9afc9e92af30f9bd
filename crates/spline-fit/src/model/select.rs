//! Checks a sample's columns, and finds the bin of each event that passes its cuts.

use rayon::prelude::*;

use crate::error::{Error, Result, closest};
use crate::limits::{MAX_BINS, MAX_COUNT};
use crate::sample::{Column, Data, Events, Sample, check_edges};

/// What is wrong with some events, before it is known whose they are.
pub(super) struct Fault {
    pub event: Option<usize>,
    pub cause: String,
}

impl Fault {
    pub fn new(cause: impl Into<String>) -> Self {
        Self {
            event: None,
            cause: cause.into(),
        }
    }

    pub fn at(event: usize, cause: String) -> Self {
        Self {
            event: Some(event),
            cause: format!("event {event}: {cause}"),
        }
    }

    pub fn in_input(self, sample: &Sample, input: usize) -> Error {
        Error::Input {
            sample: sample.name.clone(),
            input,
            event: self.event,
            cause: self.cause,
        }
    }
}

impl Column<'_> {
    #[inline]
    pub(super) fn at(&self, event: usize) -> f64 {
        match self {
            Self::Values(values) => values[event],
            Self::Constant(value) => *value,
        }
    }
}

impl<'a> Events<'a> {
    /// A variable that has a finite value for each event.
    pub(super) fn variable(&self, name: &str) -> Result<Column<'a>, Fault> {
        let Some(&column) = self.columns.get(name) else {
            let known = closest(name, self.columns.keys().map(String::as_str));
            return Err(Fault::new(format!(
                "there is no variable {name:?}; closest: {known}"
            )));
        };
        self.checked(column, &format!("{name:?}"), f64::MAX)
    }

    pub(super) fn weights(&self) -> Result<Column<'a>, Fault> {
        self.checked(self.weight, "the weight", f32::MAX.into())
    }

    fn checked(&self, column: Column<'a>, name: &str, limit: f64) -> Result<Column<'a>, Fault> {
        if let Column::Values(values) = column
            && values.len() != self.n_events
        {
            let (found, wanted) = (values.len(), self.n_events);
            return Err(Fault::new(format!(
                "{name} has {found} values for {wanted} events"
            )));
        }
        match (0..self.n_events).find(|&event| !(-limit..=limit).contains(&column.at(event))) {
            Some(event) => Err(Fault::at(
                event,
                format!("{name} is {:?}", column.at(event)),
            )),
            None => Ok(column),
        }
    }
}

/// The bin that holds low ≤ value < high.
pub(super) fn bin_on_axis(edges: &[f64], value: f64) -> Option<usize> {
    let n_below = edges.partition_point(|&edge| edge <= value);
    (1..edges.len()).contains(&n_below).then(|| n_below - 1)
}

impl Sample<'_> {
    /// Checks the axes and cuts.
    pub(super) fn count_bins(&self) -> Result<usize> {
        let refuse = |cause| Error::sample(&self.name, cause);
        for cut in &self.cuts {
            let ([low, high], variable) = (cut.range, &cut.variable);
            if low.partial_cmp(&high).is_none_or(|order| order.is_ge()) {
                let cause =
                    format!("its cut on {variable:?} must be low then high, not {low} then {high}");
                return Err(refuse(cause));
            }
        }
        self.axes.iter().try_fold(1_usize, |n_bins, axis| {
            check_edges(&axis.edges)
                .map_err(|cause| refuse(format!("its axis {:?} {cause}", axis.variable)))?;
            Some(n_bins.saturating_mul(axis.edges.len() - 1))
                .filter(|&n_bins| n_bins <= MAX_BINS)
                .ok_or_else(|| refuse(format!("it has more than the limit of {MAX_BINS} bins")))
        })
    }

    /// Each event's bin, if it has one and passes the cuts.
    pub(super) fn select(&self, events: &Events) -> Result<Vec<Option<u32>>, Fault> {
        let cuts = (self.cuts.iter())
            .map(|cut| Ok((events.variable(&cut.variable)?, cut.range[0]..cut.range[1])))
            .collect::<Result<Vec<_>, _>>()?;
        let axes = (self.axes.iter())
            .map(|axis| Ok((events.variable(&axis.variable)?, &axis.edges)))
            .collect::<Result<Vec<_>, _>>()?;
        let bin = |event| {
            let passes = cuts
                .iter()
                .all(|(column, range)| range.contains(&column.at(event)));
            let bin = axes.iter().try_rfold(0, |slower, (column, edges)| {
                Some(slower * (edges.len() - 1) + bin_on_axis(edges, column.at(event))?)
            });
            bin.filter(|_| passes).map(|bin| bin as u32)
        };
        Ok((0..events.n_events).into_par_iter().map(bin).collect())
    }

    /// The data in each bin; `None` for Asimov data.
    pub(super) fn observed(&self, n_bins: usize) -> Result<Option<Vec<f64>>> {
        let refuse = |cause| Error::sample(&self.name, cause);
        let counts = match &self.data {
            Data::Asimov => return Ok(None),
            Data::Counts(counts) => counts.clone(),
            Data::Events(events) => {
                let in_data = |fault: Fault| refuse(format!("its data: {}", fault.cause));
                let weights = events.weights().map_err(in_data)?;
                let mut counts = vec![0.0; n_bins];
                for (event, bin) in self
                    .select(events)
                    .map_err(in_data)?
                    .into_iter()
                    .enumerate()
                {
                    if let Some(bin) = bin {
                        counts[bin as usize] += weights.at(event);
                    }
                }
                counts
            }
        };
        if counts.len() != n_bins {
            return Err(refuse(format!(
                "it has {n_bins} bins, but {} counts of data",
                counts.len()
            )));
        }
        check_counts(&self.name, &counts)?;
        Ok(Some(counts))
    }
}

pub(crate) fn check_counts(sample: &str, counts: &[f64]) -> Result<()> {
    match counts
        .iter()
        .position(|count| !(0.0..=MAX_COUNT).contains(count))
    {
        Some(bin) => Err(Error::sample(
            sample,
            format!(
                "the data of bin {bin} must be from 0 to {MAX_COUNT:e}, not {:?}",
                counts[bin]
            ),
        )),
        None => Ok(()),
    }
}
