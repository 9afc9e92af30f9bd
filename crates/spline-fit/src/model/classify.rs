//! Sorts events into classes by the norms and binned splines that apply to them.

use std::collections::{BTreeMap, HashMap};

use super::select::{Fault, bin_on_axis};
use crate::binned::{BinnedSplines, Family, Response};
use crate::classes::{self, Classes, Knob};
use crate::kernels::{Cubic, Curve};
use crate::limits::MAX_CURVES;
use crate::parameter::{Filter, Kind, MODE};
use crate::parameters::Parameters;
use crate::sample::{Column, Input};

/// The curve of every norm, which lies first among the cubics.
const IDENTITY: Cubic = Cubic {
    terms: [0.0, 1.0, 0.0, 0.0],
};

/// What the norms and binned splines do to an event.
#[derive(Clone, Copy)]
pub(super) struct Membership {
    pub class: u32,
    /// The product of those that are fixed.
    pub constant: f64,
}

/// Builds the classes of all inputs.
pub(super) struct Classifier<'a> {
    parameters: &'a Parameters,
    pub classes: Classes,
    /// Which parameters apply to some event.
    pub is_used: Vec<bool>,
    class_numbers: HashMap<Vec<[u32; 2]>, u32>,
    knob_numbers: HashMap<(usize, Vec<u64>), u32>,
    /// For each response and parameter, its first cubic and its knob.
    drawn: HashMap<(*const Response, usize), [u32; 2]>,
}

/// The variables of one input that decide an event's class.
struct Deciders<'a> {
    norms: Vec<(usize, &'a Filter)>,
    /// Each with the sorted values at which a filter's answer can change.
    variables: BTreeMap<&'a str, (Column<'a>, Vec<f64>)>,
    /// For each mode, the parameters that have binned splines for it.
    families: Vec<Vec<(usize, &'a Family)>>,
    /// The edges of each spline axis, and its variable if it needs one.
    axes: Vec<(&'a [f64], Option<Column<'a>>)>,
}

impl<'a> Classifier<'a> {
    pub fn new(parameters: &'a Parameters) -> Self {
        Self {
            parameters,
            classes: Classes {
                knobs: Vec::new(),
                starts: vec![0, 0],
                curves: Vec::new(),
                cubics: vec![IDENTITY],
            },
            is_used: vec![false; parameters.len()],
            class_numbers: HashMap::from([(Vec::new(), 0)]),
            knob_numbers: HashMap::new(),
            drawn: HashMap::new(),
        }
    }

    /// The membership of each of the `selected` events. `notes` gains what a user should be told.
    pub fn classify(
        &mut self,
        handler: &str,
        input: &Input,
        selected: &[usize],
        notes: &mut Vec<String>,
    ) -> Result<Vec<Membership>, Fault> {
        let modes = mode_numbers(input, selected, notes)?;
        let deciders = Deciders::new(self.parameters, handler, input, modes.as_deref())?;
        // Events that no filter or spline axis can tell apart are looked at once.
        let mut known: HashMap<Vec<usize>, Membership> = HashMap::new();
        let (mut signature, mut memberships, mut n_outside) = (Vec::new(), Vec::new(), 0);
        for &event in selected {
            let n_inside = deciders.sign(event, &mut signature);
            n_outside += usize::from(n_inside < deciders.axes.len());
            let membership = match known.get(&signature) {
                Some(&membership) => membership,
                None => {
                    let membership = self.membership(&deciders, event, &signature[..n_inside])?;
                    *known.entry(signature.clone()).or_insert(membership)
                }
            };
            memberships.push(membership);
        }
        if n_outside > 0 {
            notes.push(format!(
                "{n_outside} events are outside the binned splines' axes, and have none"
            ));
        }
        Ok(memberships)
    }

    /// `bin` is shorter than the axes if the event is outside them.
    fn membership(
        &mut self,
        deciders: &Deciders,
        event: usize,
        bin: &[usize],
    ) -> Result<Membership, Fault> {
        let mut curves = Vec::new();
        for &(parameter, filter) in &deciders.norms {
            if deciders.passes(filter, event) {
                curves.push([0, self.knob(parameter, &[])]);
            }
        }
        let families = (!deciders.families.is_empty())
            .then(|| deciders.families.get(deciders.value(MODE, event) as usize));
        for &(parameter, family) in families.flatten().into_iter().flatten() {
            if let Some(response) = family.responses.get(bin) {
                curves.push(self.draw(parameter, &family.knots, response));
            }
        }

        let mut constant = 1.0;
        curves.retain(|&[first_cubic, knob]| {
            let knob = &self.classes.knobs[knob as usize];
            let parameter = &self.parameters[knob.parameter];
            self.is_used[knob.parameter] = true;
            if parameter.fixed {
                let cubics = &self.classes.cubics[first_cubic as usize..];
                constant *= classes::evaluate(cubics, knob.step(parameter.centre)).0;
            }
            !parameter.fixed
        });
        let classes = &mut self.classes;
        if (classes.curves.len() + curves.len()).max(classes.cubics.len()) > MAX_CURVES {
            let cause =
                format!("its norms and binned splines pass the limit of {MAX_CURVES} curves");
            return Err(Fault::new(cause));
        }
        let class = *self
            .class_numbers
            .entry(curves)
            .or_insert_with_key(|curves| {
                let curve = |&[first_cubic, knob]: &[u32; 2]| Curve { first_cubic, knob };
                classes.curves.extend(curves.iter().map(curve));
                classes.starts.push(classes.curves.len() as u32);
                classes.len() as u32 - 1
            });
        Ok(Membership { class, constant })
    }

    fn knob(&mut self, parameter: usize, knots: &[f64]) -> u32 {
        let key = (parameter, knots.iter().map(|knot| knot.to_bits()).collect());
        *self.knob_numbers.entry(key).or_insert_with(|| {
            let knots = knots.to_vec();
            self.classes.knobs.push(Knob { parameter, knots });
            self.classes.knobs.len() as u32 - 1
        })
    }

    fn draw(&mut self, parameter: usize, knots: &[f64], response: &Response) -> [u32; 2] {
        let key = (std::ptr::from_ref(response), parameter);
        if let Some(&curve) = self.drawn.get(&key) {
            return curve;
        }
        let curve = [
            self.classes.cubics.len() as u32,
            self.knob(parameter, knots),
        ];
        if let Kind::Spline { dial, .. } = &self.parameters[parameter].kind {
            let rows = response.rows(knots, dial).into_iter();
            self.classes
                .cubics
                .extend(rows.map(|terms| Cubic { terms }));
        }
        *self.drawn.entry(key).or_insert(curve)
    }
}

/// The mode of each selected event, if the input maps generator codes. A code without a mode gets
/// the number after the last.
fn mode_numbers(
    input: &Input,
    selected: &[usize],
    notes: &mut Vec<String>,
) -> Result<Option<Vec<f64>>, Fault> {
    let Some(modes) = input
        .modes
        .filter(|_| input.events.columns.contains_key(MODE))
    else {
        return Ok(None);
    };
    let codes = input.events.variable(MODE)?;
    let mut numbers = vec![0.0; input.events.n_events];
    let mut tally = BTreeMap::new();
    for &event in selected {
        let code = codes.at(event);
        if code.fract() != 0.0 {
            return Err(Fault::at(
                event,
                format!("its mode {code} is not a whole number"),
            ));
        }
        let code = code.abs() as i64;
        let (number, count) = tally.entry(code).or_insert_with(|| (modes.number(code), 0));
        numbers[event] = number.unwrap_or(modes.modes.len()) as f64;
        *count += 1;
    }
    tally.retain(|_, (number, _)| number.is_none());
    let n_unmapped: usize = tally.values().map(|(_, count)| count).sum();
    if n_unmapped > 0 {
        let codes: Vec<_> = tally.keys().take(16).collect();
        notes.push(format!(
            "{n_unmapped} events are kept without a mode, as none has their generator codes, such as {codes:?}"
        ));
    }
    Ok(Some(numbers))
}

impl<'a> Deciders<'a> {
    fn new(
        parameters: &'a Parameters,
        handler: &str,
        input: &'a Input,
        modes: Option<&'a [f64]>,
    ) -> Result<Self, Fault> {
        let mut deciders = Self {
            norms: Vec::new(),
            variables: BTreeMap::new(),
            families: Vec::new(),
            axes: Vec::new(),
        };
        let mut turns: BTreeMap<&str, (String, Vec<f64>)> = BTreeMap::new();
        let mut add_turns = |variable, user: &str, values: &mut dyn Iterator<Item = f64>| {
            let (_, known) = turns
                .entry(variable)
                .or_insert_with(|| (user.to_owned(), Vec::new()));
            known.extend(values);
        };
        for (index, parameter) in parameters.iter().enumerate() {
            let (Kind::Norm(filter), true) = (&parameter.kind, parameter.applies_to(handler))
            else {
                continue;
            };
            deciders.norms.push((index, filter));
            let user = format!("the norm {:?}", parameter.name);
            for (variable, allowed) in filter.lists() {
                add_turns(
                    variable,
                    &user,
                    &mut allowed.iter().map(|&value| value as f64),
                );
            }
            for (variable, ranges) in &filter.cuts {
                add_turns(variable, &user, &mut ranges.iter().flatten().copied());
            }
        }
        if let Some(splines) = input.binned_splines {
            deciders.add_binned(parameters, handler, input, splines)?;
            add_turns(
                MODE,
                "binned splines",
                &mut (0..deciders.families.len()).map(|mode| mode as f64),
            );
        }
        for (variable, (user, mut values)) in turns {
            let column = match modes.filter(|_| variable == MODE) {
                Some(modes) => Column::Values(modes),
                None => input.events.variable(variable).map_err(|fault| Fault {
                    cause: format!("{} (needed for {user})", fault.cause),
                    ..fault
                })?,
            };
            values.sort_by(f64::total_cmp);
            values.dedup();
            deciders.variables.insert(variable, (column, values));
        }
        Ok(deciders)
    }

    fn add_binned(
        &mut self,
        parameters: &Parameters,
        handler: &str,
        input: &Input<'a>,
        splines: &'a BinnedSplines,
    ) -> Result<(), Fault> {
        let modes = input
            .modes
            .ok_or_else(|| Fault::new("binned splines need the modes"))?;
        let (axes, names) = (splines.axes(), &input.spline_axes);
        if (axes.get(names.len()..))
            .is_none_or(|unnamed| unnamed.iter().any(|edges| edges.len() > 2))
        {
            let shape: Vec<_> = axes.iter().map(|edges| edges.len() - 1).collect();
            return Err(Fault::new(format!(
                "its binned splines have axes of {shape:?} bins, but its spline axes are {names:?}"
            )));
        }
        for (axis, edges) in axes.iter().enumerate() {
            let column = names.get(axis).map(|name| input.events.variable(name));
            self.axes.push((edges, column.transpose()?));
        }
        self.families = vec![Vec::new(); modes.modes.len()];
        for (index, parameter) in parameters.iter().enumerate() {
            let (
                Kind::Spline {
                    dial,
                    modes: listed,
                },
                true,
            ) = (&parameter.kind, parameter.applies_to(handler))
            else {
                continue;
            };
            for (number, mode) in modes.modes.iter().enumerate() {
                if listed.is_empty() || listed.contains(&(number as i64)) {
                    let family = splines.family(&dial.spline_name, &mode.spline_suffix);
                    self.families[number].extend(family.map(|family| (index, family)));
                }
            }
        }
        Ok(())
    }

    fn value(&self, variable: &str, event: usize) -> f64 {
        self.variables[variable].0.at(event)
    }

    fn passes(&self, filter: &Filter, event: usize) -> bool {
        let is_listed = |(variable, allowed): (_, &[i64])| {
            let value = self.value(variable, event);
            allowed.iter().any(|&allowed| allowed as f64 == value)
        };
        let is_in_range = |(variable, ranges): &(String, Vec<[f64; 2]>)| {
            let value = self.value(variable, event);
            ranges
                .iter()
                .any(|&[low, high]| low < value && value <= high)
        };
        filter.lists().all(is_listed) && filter.cuts.iter().all(is_in_range)
    }

    /// Writes what decides the event's class: its bins on the spline axes that it is inside of, then
    /// where each variable lies among its turns. Gives the number of those bins.
    fn sign(&self, event: usize, signature: &mut Vec<usize>) -> usize {
        signature.clear();
        signature.extend(self.axes.iter().map_while(|(edges, column)| {
            column.map_or(Some(0), |column| bin_on_axis(edges, column.at(event)))
        }));
        let n_inside = signature.len();
        signature.extend(self.variables.values().map(|(column, turns)| {
            let value = column.at(event);
            let n_below = turns.partition_point(|&turn| turn < value);
            2 * n_below + usize::from(turns.get(n_below) == Some(&value))
        }));
        n_inside
    }
}
