//! The Gaussian prior, as Cholesky factors of the blocks of parameters that are correlated.

use std::collections::{BTreeMap, HashMap};

use crate::error::{Error, Result, check_limit};
use crate::limits::MAX_CORRELATED;
use crate::parameter::{Kind, Parameter};
use crate::parameters::listed;

/// How far the two listings of a correlation may differ, and one may exceed 1.
const CORRELATION_TOLERANCE: f64 = 1.2e-7;
/// MaCh3 adds this to the diagonal, at most so many times, until the matrix can be factorised.
const REPAIR_STEP: f64 = 1e-9;
const MAX_REPAIR_STEPS: u32 = 100_000;
/// Correlations with an eigenvalue below minus this are wrong, not merely rounded.
const CLEARLY_INDEFINITE: f64 = 0.01;

#[derive(Debug)]
pub(crate) struct Prior {
    /// `None` for a flat prior.
    centres: Vec<Option<f64>>,
    blocks: Vec<Block>,
}

/// Parameters that are correlated with each other and with no others.
#[derive(Debug)]
struct Block {
    members: Vec<usize>,
    covariance: Vec<f64>,
    /// The lower Cholesky factor. Like `covariance` it is square, and lies row by row.
    factor: Vec<f64>,
}

impl Prior {
    pub fn new(parameters: &[Parameter], warnings: &mut Vec<String>) -> Result<Self> {
        let correlations = correlations(parameters)?;
        let blocks = (connected(&correlations).into_iter())
            .map(|members| Block::new(members, parameters, &correlations));
        // MaCh3 keeps oscillation parameters in a matrix of their own, so a repair of the others
        // does not swamp their tiny variances.
        let is_oscillation = |&member: &usize| parameters[member].kind == Kind::Oscillation;
        let (mut oscillation, mut blocks): (Vec<_>, Vec<_>) =
            (blocks.collect::<Result<Vec<_>>>()?.into_iter())
                .partition(|block| block.members.iter().all(is_oscillation));
        factorise(&mut blocks, parameters, warnings)?;
        factorise(&mut oscillation, parameters, warnings)?;
        blocks.append(&mut oscillation);
        let centre = |parameter: &Parameter| (!parameter.flat_prior).then_some(parameter.centre);
        Ok(Self {
            centres: parameters.iter().map(centre).collect(),
            blocks,
        })
    }

    pub fn covariance(&self) -> Vec<f64> {
        let n = self.centres.len();
        let mut covariance = vec![0.0; n * n];
        for block in &self.blocks {
            let rows = block.covariance.chunks(block.members.len());
            for (row, values) in block.members.iter().zip(rows) {
                for (column, value) in block.members.iter().zip(values) {
                    covariance[row * n + column] = *value;
                }
            }
        }
        covariance
    }

    /// Half the χ² of `point`. Its derivatives are added to `gradient`.
    pub fn penalty(&self, point: &[f64], mut gradient: Option<&mut [f64]>) -> f64 {
        let (mut penalty, mut pulls) = (0.0, Vec::new());
        for block in &self.blocks {
            let rows = block.factor.chunks(block.members.len());
            let rows = block.members.iter().zip(rows).enumerate();
            pulls.clear();
            for (place, (&member, row)) in rows.clone() {
                let offset = self.centres[member].map_or(0.0, |centre| point[member] - centre);
                pulls.push((offset - dot(&row[..place], &pulls)) / row[place]);
            }
            penalty += 0.5 * dot(&pulls, &pulls);
            let Some(gradient) = &mut gradient else {
                continue;
            };
            for (place, (&member, row)) in rows.rev() {
                let slope = pulls[place] / row[place];
                for (pull, element) in pulls.iter_mut().zip(&row[..place]) {
                    *pull -= slope * element;
                }
                if self.centres[member].is_some() {
                    gradient[member] += slope;
                }
            }
        }
        penalty
    }
}

impl Block {
    fn new(
        members: Vec<usize>,
        parameters: &[Parameter],
        correlations: &[BTreeMap<usize, f64>],
    ) -> Result<Self> {
        check_limit("correlated parameters", MAX_CORRELATED, members.len())?;
        let element = |row: usize, column: usize| {
            let listed = correlations[row.max(column)].get(&row.min(column));
            let correlation = listed.map_or(f64::from(row == column), |&listed| listed);
            correlation * parameters[row].sigma * parameters[column].sigma
        };
        let covariance: Vec<_> = (members.iter())
            .flat_map(|&row| members.iter().map(move |&column| element(row, column)))
            .collect();
        Ok(Self {
            factor: vec![0.0; covariance.len()],
            covariance,
            members,
        })
    }

    /// Factorises the covariance with each variance changed by `widen`, or gives the parameter at
    /// which that fails.
    fn factorise(&mut self, widen: impl Fn(f64) -> f64) -> Result<(), usize> {
        // A pivot that is only rounding error would pass or fail by chance.
        const SMALLEST_PIVOT: f64 = 1e-13;
        let n = self.members.len();
        for (place, wanted) in self.covariance.chunks(n).enumerate() {
            let (earlier, row) = self.factor.split_at_mut(place * n);
            for (column, other) in earlier.chunks(n).enumerate() {
                row[column] = (wanted[column] - dot(&row[..column], other)) / other[column];
            }
            let pivot = widen(wanted[place]) - dot(&row[..place], row);
            if pivot.is_nan() || pivot <= SMALLEST_PIVOT * wanted[place] {
                return Err(self.members[place]);
            }
            row[place] = pivot.sqrt();
        }
        Ok(())
    }

    /// The fewest repair steps that let it be factorised.
    fn repair_steps(&mut self) -> Result<u32, usize> {
        let widened = |steps: u32| move |variance| variance + f64::from(steps) * REPAIR_STEP;
        if self.factorise(widened(0)).is_ok() {
            return Ok(0);
        }
        self.factorise(|variance| variance * (1.0 + CLEARLY_INDEFINITE))?;
        self.factorise(widened(MAX_REPAIR_STEPS))?;
        let (mut failing, mut working) = (0, MAX_REPAIR_STEPS);
        while working - failing > 1 {
            let steps = (2 * failing + 1).min(failing.midpoint(working));
            match self.factorise(widened(steps)) {
                Ok(()) => working = steps,
                Err(_) => failing = steps,
            }
        }
        Ok(working)
    }
}

/// Factorises the blocks of one matrix, widening its whole diagonal if any block needs that.
fn factorise(
    blocks: &mut [Block],
    parameters: &[Parameter],
    warnings: &mut Vec<String>,
) -> Result<()> {
    let indefinite = |member: usize| {
        let cause = "its correlations with the parameters before it make the covariance indefinite";
        Error::parameter(&parameters[member].name, cause)
    };
    let (mut steps, mut singular) = (0, Vec::new());
    for block in blocks.iter_mut() {
        let needed = block.repair_steps().map_err(indefinite)?;
        if needed > 0 {
            steps = steps.max(needed);
            singular.extend(block.members.iter().map(|&member| &parameters[member]));
        }
    }
    let Some(names) = listed(singular.into_iter()) else {
        return Ok(());
    };
    let shift = f64::from(steps) * REPAIR_STEP;
    warnings.push(format!(
        "the covariance of {names} is not positive definite; as in MaCh3, {shift:.1e} is added to \
         the diagonal"
    ));
    for block in blocks {
        let diagonal = block.covariance.iter_mut().step_by(block.members.len() + 1);
        diagonal.for_each(|variance| *variance += shift);
        block.factorise(|variance| variance).map_err(indefinite)?;
    }
    Ok(())
}

/// For each parameter, the others that it is correlated with.
fn correlations(parameters: &[Parameter]) -> Result<Vec<BTreeMap<usize, f64>>> {
    let names = parameters.iter().map(|parameter| parameter.name.as_str());
    let positions: HashMap<_, _> = names.zip(0..).collect();
    let mut all = vec![BTreeMap::new(); parameters.len()];
    for (index, parameter) in parameters.iter().enumerate() {
        for (name, value) in &parameter.correlations {
            let refuse = |why: &str| {
                let cause = format!("its correlation {value:?} with {name:?} {why}");
                Err(Error::parameter(&parameter.name, cause))
            };
            let Some(&other) = positions.get(name.as_str()) else {
                return refuse("names no parameter");
            };
            if value.is_nan() || value.abs() > 1.0 + CORRELATION_TOLERANCE {
                return refuse("is not from -1 to 1");
            }
            if other != index
                && all[index]
                    .insert(other, *value)
                    .is_some_and(|old| old != *value)
            {
                return refuse("is listed twice, with different values");
            }
        }
    }
    for (index, listed) in all.iter().enumerate() {
        for (&other, value) in listed {
            let returned = all[other].get(&index).copied();
            if (returned.unwrap_or(0.0) - value).abs() > CORRELATION_TOLERANCE {
                let cause = format!(
                    "its correlation with {:?} is {value:?}, but that parameter lists {}",
                    parameters[other].name,
                    returned.map_or("none".to_owned(), |value| format!("{value:?}"))
                );
                return Err(Error::parameter(&parameters[index].name, cause));
            }
        }
    }
    for listed in &mut all {
        listed.retain(|_, value| *value != 0.0);
    }
    Ok(all)
}

/// The groups that correlations join, each in rising order.
fn connected(correlations: &[BTreeMap<usize, f64>]) -> Vec<Vec<usize>> {
    let mut is_placed = vec![false; correlations.len()];
    let mut groups = Vec::new();
    for first in 0..correlations.len() {
        let (mut members, mut waiting) = (Vec::new(), vec![first]);
        while let Some(member) = waiting.pop() {
            if !std::mem::replace(&mut is_placed[member], true) {
                members.push(member);
                waiting.extend(correlations[member].keys());
            }
        }
        if !members.is_empty() {
            members.sort_unstable();
            groups.push(members);
        }
    }
    groups
}

/// The scalar product of `short` with the start of `long`, in four strands that vectorise.
fn dot(short: &[f64], long: &[f64]) -> f64 {
    let (fours, rest) = short.as_chunks::<4>();
    let (other_fours, other_rest) = long[..short.len()].as_chunks::<4>();
    let mut sums = [0.0; 4];
    for (a, b) in fours.iter().zip(other_fours) {
        sums = std::array::from_fn(|strand| sums[strand] + a[strand] * b[strand]);
    }
    let sum = (sums[0] + sums[1]) + (sums[2] + sums[3]);
    (rest.iter().zip(other_rest)).fold(sum, |sum, (a, b)| sum + a * b)
}
