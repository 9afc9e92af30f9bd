//! The spline entries of MaCh3's systematics YAML.

use std::collections::BTreeMap;
use std::io::{Read, Write};

use serde::Deserialize;
use serde::de::{DeserializeOwned, IgnoredAny};

use super::yaml::{Number, check_spelling, read_yaml};
use crate::dial::{Dial, check_dials};
use crate::error::{Error, Result, listed};
use crate::interpolation::Interpolation;

/// What MaCh3 takes for a knot cap that is not given.
const DEFAULT_CAPS: [f64; 2] = [-9999.0, 9999.0];
const TYPES: [&str; 4] = ["Spline", "Norm", "Functional", "Oscillation"];
/// The keys whose absence silently changes a dial.
const OPTIONAL_KEYS: [&str; 6] = [
    "SplineInformation",
    "SplineName",
    "InterpolationType",
    "SplineKnotLowBound",
    "SplineKnotUpBound",
    "Mode",
];

/// The keys of a map that we have no use for. Real files have many.
type OtherKeys = BTreeMap<String, IgnoredAny>;

/// A systematics file whose parameters are read as `T`.
#[derive(Deserialize)]
#[serde(rename_all = "PascalCase", bound = "T: DeserializeOwned")]
pub struct SystematicsFile<T> {
    #[serde(deserialize_with = "Option::deserialize")] // May be empty, but not absent.
    systematics: Option<Vec<Entry<T>>>,
}

#[derive(Deserialize)]
#[serde(rename_all = "PascalCase")]
struct Entry<T> {
    systematic: T,
}

impl<T: DeserializeOwned> SystematicsFile<T> {
    /// Its parameters, in order.
    pub fn read(reader: impl Read) -> Result<impl Iterator<Item = T>> {
        let file: Option<Self> = read_yaml(reader, "MaCh3 systematics file")?;
        let entries = file.and_then(|file| file.systematics).into_iter().flatten();
        Ok(entries.map(|entry| entry.systematic))
    }
}

#[derive(Deserialize)]
#[serde(rename_all = "PascalCase")]
struct Systematic {
    names: Names,
    r#type: Option<String>,
    parameter_values: Option<ParameterValues>,
    spline_information: Option<SplineInformation>,
    #[serde(flatten)]
    other_keys: OtherKeys,
}

/// A parameter's `Names`.
#[derive(Deserialize)]
#[serde(rename_all = "PascalCase")]
pub struct Names {
    /// What users call it.
    pub fancy_name: String,
}

/// A parameter's `ParameterValues`.
#[derive(Deserialize)]
#[serde(rename_all = "PascalCase")]
pub struct ParameterValues {
    /// The centre of its prior.
    pub pre_fit_value: Option<Number>,
}

/// A parameter's `SplineInformation`.
#[derive(Default, Deserialize)]
#[serde(rename_all = "PascalCase")]
pub struct SplineInformation {
    spline_name: Option<String>,
    interpolation_type: Option<String>,
    spline_knot_low_bound: Option<Number>,
    spline_knot_up_bound: Option<Number>,
    /// The modes of its binned splines.
    pub mode: Option<Vec<i64>>,
    #[serde(flatten)]
    other_keys: OtherKeys,
}

impl SplineInformation {
    /// The dial of the parameter `name`, which has these unread keys beside this one.
    pub fn into_dial<'a>(
        self,
        name: &str,
        outer_keys: impl Iterator<Item = &'a String>,
    ) -> Result<Dial, String> {
        for key in outer_keys.filter(|key| *key != "Mode") {
            if OPTIONAL_KEYS.contains(&key.as_str()) {
                return Err(format!("{key} belongs under SplineInformation"));
            }
            check_spelling(key, &OPTIONAL_KEYS)?;
        }
        for key in self.other_keys.keys() {
            check_spelling(key, &OPTIONAL_KEYS)?;
        }
        let interpolation = match self.interpolation_type {
            Some(text) => text.parse().map_err(|error: Error| error.to_string())?,
            None => Interpolation::default(),
        };
        let caps = [
            (self.spline_knot_low_bound).map_or(DEFAULT_CAPS[0], |cap| cap.0),
            (self.spline_knot_up_bound).map_or(DEFAULT_CAPS[1], |cap| cap.0),
        ];
        Ok(Dial {
            spline_name: self.spline_name.unwrap_or_else(|| name.to_owned()),
            caps: (caps != DEFAULT_CAPS).then_some(caps),
            ..Dial::new(name, interpolation)
        })
    }
}

/// MaCh3's spelling of a parameter's `Type`. Without one, only a spline can be recognised.
pub fn parameter_type(
    text: Option<&str>,
    has_spline_information: bool,
) -> Result<Option<&'static str>, String> {
    let Some(text) = text else {
        return Ok(has_spline_information.then_some("Spline"));
    };
    let known = TYPES
        .into_iter()
        .find(|kind| kind.eq_ignore_ascii_case(text));
    (known.map(Some)).ok_or_else(|| format!("its Type {text:?} is none of {}", listed(TYPES)))
}

impl Systematic {
    /// `None` for a parameter of another type.
    fn into_dial(self) -> Result<Option<Dial>> {
        let name = self.names.fancy_name;
        let refuse = |cause| Error::dial(&name, cause);
        let kind = parameter_type(self.r#type.as_deref(), self.spline_information.is_some());
        if kind.map_err(refuse)? != Some("Spline") {
            return Ok(None);
        }
        let spline = self.spline_information.unwrap_or_default();
        Ok(Some(Dial {
            centre: (self.parameter_values).and_then(|values| Some(values.pre_fit_value?.0)),
            ..(spline.into_dial(&name, self.other_keys.keys())).map_err(refuse)?
        }))
    }
}

/// Reads the parameters of type `Spline` from a MaCh3 systematics file, in the file's order. Other
/// parameters, and keys that do not bear on the weights, are passed over. For several files, join
/// the lists.
///
/// # Errors
/// The text is not such a file (the message shows the line), a `Type` or `InterpolationType` is
/// unknown, a spline's key is misspelt, a name is used twice, or caps are in the wrong order.
pub fn read_systematics(reader: impl Read) -> Result<Vec<Dial>> {
    let _span = tracing::info_span!("splines.read_systematics").entered();
    let dials = SystematicsFile::<Systematic>::read(reader)?
        .filter_map(|entry| entry.into_dial().transpose())
        .collect::<Result<Vec<_>>>()?;
    check_dials(&dials)?;
    Ok(dials)
}

/// Writes dials as a MaCh3 systematics file. The keys that a [`Dial`] does not hold describe a prior
/// of width 1, bounded 3 from its centre, which is 0 unless the dial has one.
///
/// # Errors
/// The writer fails.
pub fn write_systematics(dials: &[Dial], mut writer: impl Write) -> Result<()> {
    writeln!(
        writer,
        "Systematics:{}",
        if dials.is_empty() { " []" } else { "" }
    )?;
    for Dial {
        name,
        spline_name,
        interpolation,
        caps,
        centre,
    } in dials
    {
        let [name, spline_name] = [name, spline_name].map(|text| text.replace('\'', "''"));
        let centre = centre.unwrap_or_default();
        let [low, high] = caps
            .unwrap_or(DEFAULT_CAPS)
            .map(|cap| cap.clamp(f64::MIN, f64::MAX));
        writeln!(
            writer,
            "- Systematic:
    Names: {{FancyName: '{name}'}}
    Type: Spline
    ParameterGroup: Xsec
    ParameterValues: {{PreFitValue: {centre:?}}}
    Error: 1.0
    ParameterBounds: [{:?}, {:?}]
    StepScale: {{MCMC: 0.2}}
    SplineInformation:
      SplineName: '{spline_name}'
      InterpolationType: {interpolation}
      SplineKnotLowBound: {low:?}
      SplineKnotUpBound: {high:?}",
            centre - 3.0,
            centre + 3.0,
        )?;
    }
    Ok(())
}
