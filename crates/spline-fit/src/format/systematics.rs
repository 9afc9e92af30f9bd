//! MaCh3's systematics YAML.

use std::collections::BTreeMap;
use std::io::Read;

use serde::Deserialize;
use serde::de::IgnoredAny;
use spline_monolith::internals::{
    Names, Number, ParameterValues, SplineInformation, SystematicsFile, check_spelling,
    parameter_type,
};

use crate::error::{Error, Result};
use crate::parameter::{Filter, Kind, Parameter};

/// The keys whose absence silently changes a parameter.
const OPTIONAL_KEYS: [&str; 13] = [
    "ParameterBounds",
    "StepScale",
    "FlatPrior",
    "FixParam",
    "Correlations",
    "SampleNames",
    "SpecialProposal",
    "SplineInformation",
    "Mode",
    "TargetNuclei",
    "NeutrinoFlavour",
    "NeutrinoFlavourUnosc",
    "KinematicCuts",
];

/// A list that may be absent or blank.
type List<T> = Option<Vec<T>>;

#[derive(Deserialize)]
#[serde(rename_all = "PascalCase")]
struct Systematic {
    names: Names,
    r#type: Option<String>,
    parameter_group: Option<String>,
    parameter_values: Option<ParameterValues>,
    error: Option<Number>,
    parameter_bounds: Option<[Option<Number>; 2]>,
    step_scale: Option<StepScale>,
    flat_prior: Option<bool>,
    fix_param: Option<bool>,
    correlations: List<BTreeMap<String, Number>>,
    sample_names: List<String>,
    special_proposal: Option<SpecialProposal>,
    spline_information: Option<SplineInformation>,
    mode: List<i64>,
    target_nuclei: List<i64>,
    neutrino_flavour: List<i64>,
    neutrino_flavour_unosc: List<i64>,
    kinematic_cuts: List<BTreeMap<String, Ranges>>,
    #[serde(flatten)]
    other_keys: BTreeMap<String, IgnoredAny>,
}

#[derive(Deserialize)]
#[serde(
    untagged,
    expecting = "a StepScale must be a number, or a map that has one under MCMC"
)]
enum StepScale {
    Bare(f64),
    ByMethod {
        #[serde(rename = "MCMC")]
        mcmc: f64,
    },
}

#[derive(Deserialize)]
#[serde(untagged, expecting = "a cut must be [low, high], or a list of those")]
enum Ranges {
    One([f64; 2]),
    Several(Vec<[f64; 2]>),
}

#[derive(Default, Deserialize)]
#[serde(rename_all = "PascalCase", deny_unknown_fields)]
struct SpecialProposal {
    circular_bounds: Option<[Number; 2]>,
    flip_parameter: Option<Number>,
}

impl Systematic {
    fn into_parameter(self) -> Result<Parameter> {
        let name = self.names.fancy_name;
        let refuse = |cause: String| Error::parameter(&name, cause);
        for key in self.other_keys.keys() {
            check_spelling(key, &OPTIONAL_KEYS).map_err(refuse)?;
        }
        let kind = match parameter_type(self.r#type.as_deref(), self.spline_information.is_some())
            .map_err(refuse)?
        {
            Some("Spline") => {
                let mut information = self.spline_information.unwrap_or_default();
                Kind::Spline {
                    modes: information.mode.take().unwrap_or_default(),
                    dial: information
                        .into_dial(&name, self.other_keys.keys())
                        .map_err(refuse)?,
                }
            }
            Some("Norm") => Kind::Norm(Filter {
                modes: self.mode.unwrap_or_default(),
                targets: self.target_nuclei.unwrap_or_default(),
                flavours: self.neutrino_flavour.unwrap_or_default(),
                flavours_unosc: self.neutrino_flavour_unosc.unwrap_or_default(),
                cuts: (self.kinematic_cuts.into_iter().flatten().flatten())
                    .map(|(variable, ranges)| match ranges {
                        Ranges::One(range) => (variable, vec![range]),
                        Ranges::Several(ranges) => (variable, ranges),
                    })
                    .collect(),
            }),
            Some("Functional") => Kind::Functional,
            Some(_) => Kind::Oscillation,
            None => return Err(refuse("it has no Type".to_owned())),
        };
        let required = |number: Option<Number>, key: &str| {
            number
                .map(|number| number.0)
                .ok_or_else(|| refuse(format!("it has no {key}")))
        };
        let centre = self
            .parameter_values
            .and_then(|values| values.pre_fit_value);
        let centre = required(centre, "PreFitValue under ParameterValues")?;
        let [low, high] = self.parameter_bounds.unwrap_or_default();
        let proposal = self.special_proposal.unwrap_or_default();
        Ok(Parameter {
            kind,
            group: self.parameter_group.unwrap_or_default(),
            centre,
            sigma: required(self.error, "Error")?,
            bounds: [
                low.map_or(f64::NEG_INFINITY, |low| low.0),
                high.map_or(f64::INFINITY, |high| high.0),
            ],
            step_scale: match self.step_scale {
                Some(StepScale::Bare(scale) | StepScale::ByMethod { mcmc: scale }) => scale,
                None => 1.0,
            },
            flat_prior: self.flat_prior.unwrap_or_default(),
            fixed: self.fix_param.unwrap_or_default(),
            circular: (proposal.circular_bounds).map(|bounds| bounds.map(|bound| bound.0)),
            flip: proposal.flip_parameter.map(|flip| flip.0),
            samples: self.sample_names.unwrap_or_default(),
            correlations: (self.correlations.into_iter().flatten().flatten())
                .map(|(other, correlation)| (other, correlation.0))
                .collect(),
            name,
        })
    }
}

/// Reads the parameters of a MaCh3 systematics file, in its order. Join the lists of several files,
/// then give them to [`Parameters::new`](crate::Parameters::new), which checks their numbers.
///
/// Keys that do not bear on the fit are passed over, unless they look like a misspelling.
///
/// # Errors
/// The text is not such a file (the message shows the line); or, naming the parameter, a `Type`,
/// `Error` or `PreFitValue` is missing, a type is unknown, or a key is misspelt.
pub fn read_systematics(reader: impl Read) -> Result<Vec<Parameter>> {
    let _span = tracing::info_span!("fit.read_systematics").entered();
    let entries = SystematicsFile::<Systematic>::read(reader)?;
    entries.map(Systematic::into_parameter).collect()
}
