use std::collections::{BTreeSet, HashSet};
use std::sync::Arc;

use spline_monolith::Dial;
use spline_monolith::internals::check_dials;

use crate::error::{Error, Result, check_length, check_limit, closest};
use crate::limits::MAX_PARAMETERS;
use crate::parameter::{Kind, Parameter};
use crate::prior::Prior;

/// A checked list of parameters, with their joint prior. A point is one value for each, in order.
///
/// It dereferences to the list. Clones share their storage.
#[derive(Clone, Debug)]
pub struct Parameters(Arc<Checked>);

#[derive(Debug)]
struct Checked {
    list: Vec<Parameter>,
    prior: Prior,
    warnings: Vec<String>,
}

impl std::ops::Deref for Parameters {
    type Target = [Parameter];

    fn deref(&self) -> &[Parameter] {
        &self.0.list
    }
}

impl Parameters {
    /// Checks the parameters and factorises their covariance. One that is only just not positive
    /// definite is repaired, with a warning.
    ///
    /// # Errors
    /// Naming the parameter: a name used twice, a number that is not finite, a width that is not
    /// above 0, a centre outside the bounds, a correlation that is unknown or not returned, or a
    /// covariance that is clearly indefinite.
    pub fn new(mut list: Vec<Parameter>) -> Result<Self> {
        check_limit("parameters", MAX_PARAMETERS, list.len())?;
        let mut names = HashSet::new();
        for parameter in &mut list {
            parameter.check()?;
            if !names.insert(parameter.name.clone()) {
                return Err(Error::parameter(&parameter.name, "is declared twice"));
            }
            if let Kind::Spline { dial, .. } = &mut parameter.kind {
                dial.name.clone_from(&parameter.name);
                dial.centre = Some(parameter.centre);
                check_dials(std::slice::from_ref(dial))?;
            }
        }
        let mut warnings = Vec::new();
        let may_be_negative = |parameter: &&Parameter| {
            matches!(parameter.kind, Kind::Norm(_)) && parameter.bounds[0] < 0.0
        };
        if let Some(names) = listed(list.iter().filter(may_be_negative)) {
            warnings.push(format!("norms whose bounds allow negative values: {names}"));
        }
        let prior = Prior::new(&list, &mut warnings)?;
        Ok(Self(Arc::new(Checked {
            list,
            prior,
            warnings,
        })))
    }

    /// What a user should be told: norms that may be negative, and a repaired covariance.
    pub fn warnings(&self) -> &[String] {
        &self.0.warnings
    }

    /// The position of a parameter. Letter case is ignored if no name matches exactly.
    ///
    /// # Errors
    /// There is none of that name, or there are several.
    pub fn position(&self, name: &str) -> Result<usize> {
        let names = || self.iter().map(|parameter| parameter.name.as_str());
        if let Some(exact) = names().position(|known| known == name) {
            return Ok(exact);
        }
        let wanted = name.trim().to_lowercase();
        let mut alike = (names().enumerate()).filter(|(_, known)| known.to_lowercase() == wanted);
        match (alike.next(), alike.next()) {
            (Some((index, _)), None) => Ok(index),
            _ => Err(Error::parameter(
                name,
                format!("is not declared; closest: {}", closest(name, names())),
            )),
        }
    }

    /// The point at the prior centres.
    pub fn centres(&self) -> Vec<f64> {
        self.iter().map(|parameter| parameter.centre).collect()
    }

    /// The point at these values, and elsewhere at the prior centres.
    ///
    /// # Errors
    /// A name that is unknown or given twice.
    pub fn point(&self, named: &[(&str, f64)]) -> Result<Vec<f64>> {
        let (mut point, mut given) = (self.centres(), HashSet::new());
        for &(name, value) in named {
            let index = self.position(name)?;
            if !given.insert(index) {
                return Err(Error::parameter(name, "is given two values"));
            }
            point[index] = value;
        }
        Ok(point)
    }

    /// Checks that a point lies within the bounds.
    ///
    /// # Errors
    /// The wrong number of values, or the first that is outside, by name.
    pub fn check_bounds(&self, point: &[f64]) -> Result<()> {
        check_length("parameter values", self.len(), point.len())?;
        (self.iter().zip(point)).try_for_each(|(parameter, &value)| parameter.check_bounds(value))
    }

    /// The prior's covariance after any repair, row by row. It is positive definite, and covers
    /// fixed parameters and flat priors too.
    pub fn covariance(&self) -> Vec<f64> {
        self.0.prior.covariance()
    }

    /// The prior's part of −ln L at a point: half its χ², with flat priors left out.
    ///
    /// # Errors
    /// The wrong number of values.
    pub fn penalty(&self, point: &[f64]) -> Result<f64> {
        check_length("parameter values", self.len(), point.len())?;
        Ok(self.0.prior.penalty(point, None))
    }

    /// The dials of the spline parameters, in order: what a spline file is read with.
    pub fn dials(&self) -> Vec<Dial> {
        let dial = |parameter: &Parameter| match &parameter.kind {
            Kind::Spline { dial, .. } => Some(dial.clone()),
            _ => None,
        };
        self.iter().filter_map(dial).collect()
    }

    /// The variables that the norms of this handler test, which its inputs must have.
    pub fn variables(&self, handler: &str) -> Vec<&str> {
        let mut variables = BTreeSet::new();
        for parameter in self.iter().filter(|p| p.applies_to(handler)) {
            if let Kind::Norm(filter) = &parameter.kind {
                variables.extend(filter.variables());
            }
        }
        variables.into_iter().collect()
    }

    pub(crate) fn prior(&self) -> &Prior {
        &self.0.prior
    }
}

/// The first few names, for a message; `None` if there are none.
pub(crate) fn listed<'a>(parameters: impl Iterator<Item = &'a Parameter>) -> Option<String> {
    const SHOWN: usize = 8;
    let names: Vec<_> = parameters.map(|parameter| &parameter.name).collect();
    match names.len() {
        0 => None,
        1..=SHOWN => Some(format!("{names:?}")),
        all => Some(format!("{:?} and {} more", &names[..SHOWN], all - SHOWN)),
    }
}
