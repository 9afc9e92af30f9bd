//! Matches the dials of event-by-event splines to parameters, and folds in those that are fixed.

use std::collections::BTreeMap;

use rayon::prelude::*;
use spline_monolith::internals::{self, Source, TILE_EVENTS};
use spline_monolith::{Dial, Monolith};

use super::select::Fault;
use crate::error::{Result, closest};
use crate::parameter::Kind;
use crate::parameters::Parameters;

/// An input's splines, with the parameter of each dial that has responses and applies to it.
pub(super) struct Matched<'a> {
    pub monolith: &'a Monolith,
    parameters: Vec<Option<usize>>,
}

impl<'a> Matched<'a> {
    pub fn new(
        monolith: &'a Monolith,
        parameters: &Parameters,
        handler: &str,
    ) -> Result<Self, Fault> {
        let splines = || {
            (parameters.iter().enumerate()).filter_map(|(index, parameter)| match &parameter.kind {
                Kind::Spline { dial, .. } => Some((index, dial)),
                _ => None,
            })
        };
        let by_name: BTreeMap<_, _> = splines().map(|(index, dial)| (&dial.name, index)).collect();
        let mut is_taken = vec![false; parameters.len()];
        let mut find = |(dial, n_responses): (&Dial, usize)| {
            if n_responses == 0 {
                return Ok(None);
            }
            let by_spline_name = || {
                let namesakes =
                    splines().filter(|(_, known)| known.spline_name == dial.spline_name);
                let best =
                    namesakes.min_by_key(|&(index, _)| !parameters[index].applies_to(handler));
                best.map(|(index, _)| index)
            };
            let Some(index) = by_name.get(&dial.name).copied().or_else(by_spline_name) else {
                let known = closest(&dial.name, splines().map(|(_, dial)| &*dial.spline_name));
                let cause = format!(
                    "the dial {:?} is no spline parameter; closest: {known}",
                    dial.name
                );
                return Err(Fault::new(cause));
            };
            if std::mem::replace(&mut is_taken[index], true) {
                let name = &parameters[index].name;
                return Err(Fault::new(format!(
                    "two of its dials belong to the parameter {name:?}"
                )));
            }
            Ok(parameters[index].applies_to(handler).then_some(index))
        };
        let dials = monolith.dials().iter().zip(monolith.response_counts());
        Ok(Self {
            monolith,
            parameters: dials.map(&mut find).collect::<Result<_, _>>()?,
        })
    }

    /// Multiplies the events' weights by their responses to fixed parameters. Gives the fixed
    /// parameters that some event responds to.
    pub fn fold_fixed(&self, parameters: &Parameters, weights: &mut [f64]) -> Result<Vec<usize>> {
        let fixed: Vec<_> = (self.parameters.iter())
            .map(|parameter| parameter.filter(|&index| parameters[index].fixed))
            .collect();
        let step = |(dial, parameter): (usize, &Option<usize>)| {
            let centre = parameter.map_or(0.0, |index| parameters[index].centre);
            internals::step(self.monolith, dial, centre, None)
        };
        let steps = fixed
            .iter()
            .enumerate()
            .map(step)
            .collect::<Result<Vec<_>, _>>()?;
        let tiles = weights[..self.monolith.n_events()].par_chunks_mut(TILE_EVENTS);
        tiles.enumerate().for_each(|(tile, weights)| {
            let stretches = internals::stretches(self.monolith, tile, &steps);
            for stretch in stretches.filter(|stretch| fixed[stretch.dial].is_some()) {
                let u = f64::from(steps[stretch.dial].offset);
                for (&event, row) in stretch.events.iter().zip(stretch.rows) {
                    let [y, b, c, d] = row.map(f64::from);
                    weights[usize::from(event)] *= y + u * (b + u * (c + u * d));
                }
            }
        });
        Ok(fixed.into_iter().flatten().collect())
    }
}

/// One monolith with the free dials of all inputs, whose events go to the given places, and the
/// parameter of each of its dials. A parameter has a dial for each set of knots that it meets.
pub(super) fn merge(
    inputs: &[(&Matched, &[u32])],
    parameters: &Parameters,
    n_events: usize,
) -> Result<(Monolith, Vec<usize>)> {
    let key = |matched: &Matched, dial: usize| {
        let parameter = matched.parameters[dial].filter(|&index| !parameters[index].fixed)?;
        let knots = matched.monolith.knots(dial).iter();
        let knots: Vec<_> = knots.map(|&knot| (knot as f32).to_bits()).collect();
        Some((
            parameter,
            matched.monolith.dials()[dial].interpolation as u8,
            knots,
        ))
    };
    let mut distinct = BTreeMap::new();
    for (matched, _) in inputs {
        for (index, dial) in matched.monolith.dials().iter().enumerate() {
            distinct.extend(
                key(matched, index).map(|key| (key, (dial, matched.monolith.knots(index)))),
            );
        }
    }
    let keys: Vec<_> = distinct.keys().collect();
    let new_dials = |(matched, _): &(&Matched, _)| -> Vec<_> {
        let new_dial = |dial| keys.binary_search(&&key(matched, dial)?).ok();
        (0..matched.parameters.len()).map(new_dial).collect()
    };
    let new_dials: Vec<_> = inputs.iter().map(new_dials).collect();
    let sources: Vec<_> = (inputs.iter().zip(&new_dials))
        .map(|(&(matched, events), dials)| Source {
            monolith: matched.monolith,
            dials,
            events,
        })
        .collect();
    let dials = distinct.iter().map(|(&(parameter, ..), &(dial, knots))| {
        (
            Dial::new(&parameters[parameter].name, dial.interpolation),
            knots.to_vec(),
        )
    });
    let monolith = internals::gather(dials.collect(), n_events, &sources)?;
    Ok((monolith, keys.iter().map(|key| key.0).collect()))
}
