use std::collections::{HashMap, HashSet};

use serde::{Deserialize, Serialize};

use crate::error::{Error, Result, check_limit, listed};
use crate::interpolation::Interpolation;
use crate::limits::MAX_DIALS;

/// A nuisance parameter that events respond to.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[non_exhaustive]
pub struct Dial {
    /// What users call it: MaCh3's `FancyName`. No two dials of a monolith share one.
    pub name: String,
    /// What spline files call it: MaCh3's `SplineName`.
    pub spline_name: String,
    /// How its responses are interpolated.
    pub interpolation: Interpolation,
    /// Bounds `[low, high]` that clamp every point's weight before the curve is drawn. With caps,
    /// a response whose points are all within 1e-5 of 1 is left out.
    pub caps: Option<[f64; 2]>,
    /// The centre of its prior, which [`Monolith::point`](crate::Monolith::point) falls back on.
    pub centre: Option<f64>,
}

impl Dial {
    /// A dial with one name for users and files, no caps and no prior centre.
    pub fn new(name: impl Into<String>, interpolation: Interpolation) -> Self {
        let name = name.into();
        Self {
            spline_name: name.clone(),
            name,
            interpolation,
            caps: None,
            centre: None,
        }
    }
}

/// Where a reader gets the dials of the monolith that it builds.
#[derive(Clone, Copy, Debug)]
#[non_exhaustive]
pub enum Dials<'a> {
    /// These, in this order. The input refers to each by its `spline_name`, its `name` or its
    /// position from 0. A dial that the input never mentions has no responses.
    Declared(&'a [Dial]),
    /// Whichever the input mentions, all with this interpolation.
    Found(Interpolation),
}

/// Refuses repeated names, caps in the wrong order and centres that are not finite.
pub fn check_dials(dials: &[Dial]) -> Result<()> {
    check_limit("dials", MAX_DIALS, dials.len())?;
    let mut names = HashSet::new();
    for dial in dials {
        if !names.insert(&dial.name) {
            return Err(Error::dial(&dial.name, "is declared twice"));
        }
        if let Some([low, high]) = dial.caps
            && !low.partial_cmp(&high).is_some_and(|order| order.is_le())
        {
            let cause = format!("its knot caps must be low then high, not {low} then {high}");
            return Err(Error::dial(&dial.name, cause));
        }
        if let Some(centre) = dial.centre.filter(|centre| !centre.is_finite()) {
            return Err(Error::dial(
                &dial.name,
                format!("its prior centre is {centre}"),
            ));
        }
    }
    Ok(())
}

/// A dial's position written as a number, also as tools that hold it in a float write it: `3.0`.
pub(crate) fn position(label: &str) -> Option<usize> {
    let (whole, fraction) = label.split_once('.').unwrap_or((label, ""));
    whole
        .parse()
        .ok()
        .filter(|_| fraction.bytes().all(|digit| digit == b'0'))
}

/// Finds dials by what an input calls them.
pub(crate) struct DialIndex<'a> {
    dials: &'a [Dial],
    /// The dials under each spelling, one table for each of [`Self::spellings`].
    tables: [HashMap<String, Vec<usize>>; 4],
}

impl<'a> DialIndex<'a> {
    /// For the labels of a spline file, which are spline names before they are names.
    pub fn for_files(dials: &'a [Dial]) -> Self {
        Self::new(dials, |dial| [&dial.spline_name, &dial.name])
    }

    /// For what users type, which is a name before it is a spline name.
    pub fn for_users(dials: &'a [Dial]) -> Self {
        Self::new(dials, |dial| [&dial.name, &dial.spline_name])
    }

    fn new(dials: &'a [Dial], names: impl Fn(&Dial) -> [&str; 2]) -> Self {
        let mut tables: [HashMap<_, Vec<_>>; 4] = Default::default();
        for (index, dial) in dials.iter().enumerate() {
            for (table, spelling) in tables.iter_mut().zip(Self::spellings(names(dial))) {
                table.entry(spelling).or_default().push(index);
            }
        }
        Self { dials, tables }
    }

    /// In order of preference: letter case is ignored only when nothing matches exactly.
    fn spellings([first, second]: [&str; 2]) -> [String; 4] {
        [
            first.to_owned(),
            second.to_owned(),
            first.to_lowercase(),
            second.to_lowercase(),
        ]
    }

    /// The dial that `label` means, if any. It is an error if it could mean several.
    pub fn find(&self, label: &str) -> Result<Option<usize>> {
        let label = label.trim();
        let mut candidates = self.tables.iter().zip(Self::spellings([label; 2]));
        match candidates
            .find_map(|(table, spelling)| table.get(&spelling))
            .map(Vec::as_slice)
        {
            None => Ok(position(label).filter(|&index| index < self.dials.len())),
            Some(&[index]) => Ok(Some(index)),
            Some(several) => {
                let names = listed(several.iter().map(|&index| &self.dials[index].name));
                Err(Error::dial(label, format!("could mean any of {names}")))
            }
        }
    }

    pub fn require(&self, label: &str) -> Result<usize> {
        self.find(label)?.ok_or_else(|| {
            let names = listed(self.dials.iter().map(|dial| {
                let Dial {
                    name, spline_name, ..
                } = dial;
                if name == spline_name {
                    name.clone()
                } else {
                    format!("{name} ({spline_name})")
                }
            }));
            Error::dial(
                label,
                format!("is not among the {} dials {names}", self.dials.len()),
            )
        })
    }
}
