use std::borrow::Cow;
use std::collections::BTreeSet;

use rayon::prelude::*;

use crate::builder::Builder;
use crate::dial::{Dial, DialIndex, Dials, position};
use crate::error::{Error, Result, check_length, check_limit};
use crate::interpolation::Interpolation;
use crate::limits::{MAX_COLUMN_ROWS, MAX_DIALS, MAX_EVENTS};
use crate::monolith::Monolith;

/// A table with one row for each point of each response, in any order.
#[derive(Clone, Copy, Debug)]
pub struct KnotColumns<'a> {
    /// The event's number, from 0.
    pub event: &'a [u64],
    /// The dial, as an index into `labels`.
    pub dial: &'a [u32],
    /// The dial value of the point.
    pub x: &'a [f64],
    /// The event's weight at that value.
    pub y: &'a [f64],
    /// What the table calls each dial that it mentions: a name, or its position from 0 as text.
    pub labels: &'a [String],
}

impl Monolith {
    /// Builds a monolith from a table of points. The order of the rows does not matter.
    ///
    /// `n_events` is the total, events without responses included; by default the highest event of
    /// the table is the last. With [`Dials::Found`], labels that are all numbers are positions, and
    /// one that is skipped is a dial without responses. Otherwise they are names, and the dials are
    /// in alphabetical order, a number at the end counting by its value (`d2` before `d10`).
    ///
    /// # Errors
    /// Columns of unequal length, a label that is none of the declared dials, the same `x` twice in
    /// a response, and whatever [`Builder::add_graph`] refuses. [`Error::row`] gives the row.
    pub fn from_columns(
        columns: KnotColumns<'_>,
        dials: Dials<'_>,
        n_events: Option<usize>,
    ) -> Result<Self> {
        let _span = tracing::info_span!("splines.from_columns").entered();
        let KnotColumns {
            event,
            dial,
            x,
            y,
            labels,
        } = columns;
        check_limit("rows", MAX_COLUMN_ROWS, event.len())?;
        check_length("rows in the dial column", event.len(), dial.len())?;
        check_length("rows in the x column", event.len(), x.len())?;
        check_length("rows in the y column", event.len(), y.len())?;
        if let Some(row) = dial.iter().position(|&code| code as usize >= labels.len()) {
            let cause = format!("is no index into the {} labels", labels.len());
            return Err(Error::dial(&dial[row].to_string(), cause).at_row(row));
        }
        let (dials, dial_of_label) = identify_dials(columns, dials)?;
        let n_events = match n_events {
            Some(stated) => stated,
            None => count_events(columns)?,
        };
        let mut builder = Builder::new(dials.into_owned(), n_events)?;

        let response = |row: u32| {
            (
                event[row as usize],
                dial_of_label[dial[row as usize] as usize],
            )
        };
        let mut order: Vec<u32> = (0..event.len() as u32).collect();
        order.par_sort_unstable_by_key(|&row| (response(row), row));
        let (mut knots, mut weights) = (Vec::new(), Vec::new());
        for rows in order.chunk_by_mut(|&a, &b| response(a) == response(b)) {
            let first_row = rows[0] as usize;
            let (event, dial) = response(rows[0]);
            let event = usize::try_from(event).unwrap_or(usize::MAX);
            rows.sort_by(|&a, &b| x[a as usize].total_cmp(&x[b as usize]));
            knots.clear();
            knots.extend(rows.iter().map(|&row| x[row as usize]));
            weights.clear();
            weights.extend(rows.iter().map(|&row| y[row as usize]));
            if let Some(repeat) = knots.windows(2).position(|pair| pair[0] == pair[1]) {
                let cause = format!("has two points at x = {}", knots[repeat]);
                return Err(builder
                    .refusal(event, dial, cause)
                    .at_row(rows[repeat + 1] as usize));
            }
            builder
                .add_graph(event, dial, &knots, &weights)
                .map_err(|error| {
                    let mut rows = rows.iter().map(|&row| row as usize);
                    let not_finite = rows.find(|&row| !x[row].is_finite() || !y[row].is_finite());
                    error.at_row(not_finite.unwrap_or(first_row))
                })?;
        }
        Ok(builder.finish())
    }
}

fn count_events(columns: KnotColumns<'_>) -> Result<usize> {
    if let Some(row) = columns.event.iter().position(|&event| event >= MAX_EVENTS) {
        return Err(Error::Response {
            event: columns.event[row],
            dial: columns.labels[columns.dial[row] as usize].clone(),
            cause: format!("events are numbered from 0, and there can be at most {MAX_EVENTS}"),
            row: Some(row),
        });
    }
    Ok(columns
        .event
        .iter()
        .max()
        .map_or(0, |&last| last as usize + 1))
}

/// The monolith's dials, and which of them each label means.
fn identify_dials<'a>(
    columns: KnotColumns<'_>,
    dials: Dials<'a>,
) -> Result<(Cow<'a, [Dial]>, Vec<usize>)> {
    let locate = |error: Error, label: usize| match columns
        .dial
        .iter()
        .position(|&code| code as usize == label)
    {
        Some(row) => error.at_row(row),
        None => error,
    };
    if let Some(blank) = columns
        .labels
        .iter()
        .position(|label| label.trim().is_empty())
    {
        return Err(locate(
            Error::dial("", "a dial needs a name or a number"),
            blank,
        ));
    }
    let dials = match dials {
        Dials::Declared(declared) => Cow::Borrowed(declared),
        Dials::Found(interpolation) => Cow::Owned(found_dials(columns.labels, interpolation)?),
    };
    let index = DialIndex::for_files(&dials);
    let dial_of_label = (columns.labels.iter().enumerate())
        .map(|(code, label)| index.require(label).map_err(|error| locate(error, code)))
        .collect::<Result<_>>()?;
    Ok((dials, dial_of_label))
}

fn found_dials(labels: &[String], interpolation: Interpolation) -> Result<Vec<Dial>> {
    let labels = labels.iter().map(|label| label.trim());
    if let Some(positions) = labels.clone().map(position).collect::<Option<Vec<_>>>() {
        let n_dials = positions
            .iter()
            .max()
            .map_or(0, |last| last.saturating_add(1));
        check_limit("dials", MAX_DIALS, n_dials)?;
        return Ok((0..n_dials)
            .map(|dial| Dial::new(dial.to_string(), interpolation))
            .collect());
    }
    let sorted: BTreeSet<_> = labels
        .map(|name| {
            let stem = name.trim_end_matches(|letter: char| letter.is_ascii_digit());
            (
                stem.to_lowercase(),
                name[stem.len()..].parse::<u128>().ok(),
                name,
            )
        })
        .collect();
    Ok(sorted
        .into_iter()
        .map(|(.., name)| Dial::new(name, interpolation))
        .collect())
}
