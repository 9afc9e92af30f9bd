//! The flat arrays in which MaCh3 holds a monolith.

use std::ops::Range;

use crate::builder::Builder;
use crate::dial::Dial;
use crate::error::{Error, Result, check_length, check_limit};
use crate::interpolation::Interpolation;
use crate::limits::MAX_DIALS;
use crate::monolith::Monolith;

/// A straight line has no knots, but a dial with responses needs some.
const LINE_KNOTS: [f64; 2] = [0.0, 1.0];

/// The arrays that MaCh3 hands to its GPU, under their names there. Responses lie event by event.
#[derive(Clone, Copy, Debug, Default)]
#[non_exhaustive]
pub struct FlatArrays<'a> {
    /// `nParams`: the number of dials.
    pub n_dials: usize,
    /// `coeff_x`: each dial's knots, padded to one length.
    pub knots: &'a [f32],
    /// `coeff_many`: `y, b, c, d` for each knot of each cubic response.
    pub cubic_coefficients: &'a [f32],
    /// `nKnots_arr`: each cubic response's first row of four coefficients.
    pub cubic_first_rows: &'a [u32],
    /// `paramNo_arr`: each cubic response's dial.
    pub cubic_dials: &'a [i16],
    /// `cpu_nParamPerEvent`: for each event, the number of its cubic responses and then its first.
    pub cubic_spans: &'a [u32],
    /// `cpu_coeff_TF1_many`: for each linear response, its slope and then its value at 0.
    pub linear_coefficients: &'a [f32],
    /// `cpu_paramNo_TF1_arr`: each linear response's dial.
    pub linear_dials: &'a [i16],
    /// `cpu_nParamPerEvent_tf1`: as `cubic_spans`. It may be empty if no response is linear.
    pub linear_spans: &'a [u32],
}

impl Monolith {
    /// Packs MaCh3's arrays, whose coefficients are used as they are. The dials are named `0`, `1`
    /// and so on, and each has as many knots as its first response has rows.
    ///
    /// # Errors
    /// Arrays that contradict each other, or a response that [`Builder::add_rows`] refuses.
    pub fn from_flat(arrays: FlatArrays) -> Result<Self> {
        let _span = tracing::info_span!("splines.from_flat").entered();
        check_limit("dials", MAX_DIALS, arrays.n_dials)?;
        let mut dials = numbered_dials(arrays.n_dials);
        for &dial in arrays.linear_dials {
            if let Some(dial) = dials.get_mut(dial as usize) {
                dial.interpolation = Interpolation::LinearFunc;
            }
        }
        arrays.build(dials, &arrays.find_knots()?)
    }
}

pub(crate) fn numbered_dials(n_dials: usize) -> Vec<Dial> {
    let numbered = |dial: usize| Dial::new(dial.to_string(), Interpolation::default());
    (0..n_dials).map(numbered).collect()
}

impl FlatArrays<'_> {
    fn find_knots(&self) -> Result<Vec<Vec<f64>>> {
        let pitch = self.knots.len().checked_div(self.n_dials).unwrap_or(0);
        check_length("values in coeff_x", pitch * self.n_dials, self.knots.len())?;
        let starts = self.cubic_first_rows.iter().map(|&row| row as usize);
        let ends = starts
            .clone()
            .skip(1)
            .chain([self.cubic_coefficients.len() / 4]);
        let mut all = vec![Vec::new(); self.n_dials];
        for (&dial, (start, end)) in self.cubic_dials.iter().zip(starts.zip(ends)) {
            let Some(knots) = all.get_mut(dial as usize).filter(|knots| knots.is_empty()) else {
                continue;
            };
            if !(2..=pitch).contains(&end.saturating_sub(start)) {
                return Err(contradiction(format!(
                    "a response to dial {dial} has the rows {start}..{end}, but coeff_x has room \
                     for 2 to {pitch} knots"
                )));
            }
            let own = &self.knots[dial as usize * pitch..][..end - start];
            knots.extend(own.iter().map(|&knot| f64::from(knot)));
        }
        Ok(all)
    }

    /// Responses and rows must follow each other without gap or overlap, so that none is lost or
    /// used twice. `knots` has a list for each dial, which is empty unless it has cubic responses.
    pub(crate) fn build(&self, dials: Vec<Dial>, knots: &[Vec<f64>]) -> Result<Monolith> {
        let n_events = self.cubic_spans.len() / 2;
        let (n_cubic, n_linear) = (self.cubic_dials.len(), self.linear_dials.len());
        check_length("values in nKnots_arr", n_cubic, self.cubic_first_rows.len())?;
        check_length(
            "values in cpu_nParamPerEvent",
            2 * n_events,
            self.cubic_spans.len(),
        )?;
        check_length(
            "linear coefficients",
            2 * n_linear,
            self.linear_coefficients.len(),
        )?;
        if n_linear > 0 {
            check_length(
                "values in cpu_nParamPerEvent_tf1",
                2 * n_events,
                self.linear_spans.len(),
            )?;
        }
        if let Some((dial, _)) = (dials.iter().zip(knots)).find(|(dial, knots)| {
            dial.interpolation == Interpolation::LinearFunc && !knots.is_empty()
        }) {
            return Err(Error::dial(
                &dial.name,
                "is LinearFunc, but was saved as a spline",
            ));
        }

        let mut builder = Builder::new(dials, n_events)?;
        let all_rows = self.cubic_coefficients.as_chunks().0;
        let (mut cubic_left, mut linear_left, mut n_rows) = (0..n_cubic, 0..n_linear, 0);
        for event in 0..n_events {
            for response in take(self.cubic_spans, event, &mut cubic_left)? {
                let dial = self.cubic_dials[response];
                let Some(knots) = knots.get(dial as usize).filter(|knots| !knots.is_empty()) else {
                    let cause =
                        format!("event {event} responds to dial {dial}, which has no knots");
                    return Err(contradiction(cause));
                };
                let first_row = self.cubic_first_rows[response] as usize;
                let rows = first_row..first_row + knots.len();
                if rows.start != n_rows || rows.end > all_rows.len() {
                    return Err(contradiction(format!(
                        "event {event}, dial {dial} has the rows {rows:?}, but {n_rows}..{} are \
                         left; do the dial's responses differ in their number of knots?",
                        all_rows.len()
                    )));
                }
                n_rows = rows.end;
                builder.add_rows(event, dial as usize, knots, &all_rows[rows])?;
            }
            for response in take(self.linear_spans, event, &mut linear_left)? {
                let [slope, at_zero] = self.linear_coefficients.as_chunks().0[response];
                let dial = self.linear_dials[response] as u16;
                builder.add_rows(
                    event,
                    dial.into(),
                    &LINE_KNOTS,
                    &[[at_zero, slope, 0.0, 0.0]],
                )?;
            }
        }
        let counted = cubic_left.start + linear_left.start;
        check_length(
            "responses, as the events count them",
            counted,
            n_cubic + n_linear,
        )?;
        Ok(builder.finish())
    }
}

/// An event's responses, which must be the first of those that are left.
fn take(spans: &[u32], event: usize, left: &mut Range<usize>) -> Result<Range<usize>> {
    let Some(&[count @ 1..=u32::MAX, first]) = spans.as_chunks().0.get(event) else {
        return Ok(0..0);
    };
    let responses = first as usize..first as usize + count as usize;
    if responses.start != left.start || responses.end > left.end {
        let cause = format!("event {event} has the responses {responses:?}, but {left:?} are left");
        return Err(contradiction(cause));
    }
    left.start = responses.end;
    Ok(responses)
}

pub(crate) fn contradiction(cause: String) -> Error {
    Error::Format(format!(
        "the monolith's arrays contradict each other: {cause}"
    ))
}
