//! The spline entries of MaCh3's systematics YAML.

use std::collections::BTreeMap;
use std::io::{Read, Write};

use serde::Deserialize;
use serde::de::IgnoredAny;

use crate::dial::{Dial, check_dials};
use crate::error::{Error, Result, listed};
use crate::interpolation::Interpolation;

/// What MaCh3 takes for a knot cap that is not given.
const DEFAULT_CAPS: [f64; 2] = [-9999.0, 9999.0];
/// Enough for 4,000 parameters that are all correlated with each other.
const MAX_YAML_NODES: usize = 50_000_000;
const TYPES: [&str; 4] = ["Spline", "Norm", "Functional", "Oscillation"];
/// The keys whose absence silently changes a dial.
const OPTIONAL_KEYS: [&str; 5] = [
    "SplineInformation",
    "SplineName",
    "InterpolationType",
    "SplineKnotLowBound",
    "SplineKnotUpBound",
];

/// The keys of a map that we have no use for. Real files have many.
type OtherKeys = BTreeMap<String, IgnoredAny>;

#[derive(Deserialize)]
#[serde(rename_all = "PascalCase")]
struct File {
    #[serde(deserialize_with = "Option::deserialize")] // May be empty, but not absent.
    systematics: Option<Vec<Entry>>,
}

#[derive(Deserialize)]
#[serde(rename_all = "PascalCase")]
struct Entry {
    systematic: Systematic,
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

#[derive(Deserialize)]
#[serde(rename_all = "PascalCase")]
struct Names {
    fancy_name: String,
}

#[derive(Deserialize)]
#[serde(rename_all = "PascalCase")]
struct ParameterValues {
    pre_fit_value: Option<Number>,
}

#[derive(Default, Deserialize)]
#[serde(rename_all = "PascalCase")]
struct SplineInformation {
    spline_name: Option<String>,
    interpolation_type: Option<String>,
    spline_knot_low_bound: Option<Number>,
    spline_knot_up_bound: Option<Number>,
    #[serde(flatten)]
    other_keys: OtherKeys,
}

/// A number, with or without quotes, as MaCh3 takes it.
#[derive(Deserialize)]
#[serde(try_from = "String")]
struct Number(f64);

impl TryFrom<String> for Number {
    type Error = String;

    fn try_from(text: String) -> Result<Self, String> {
        let number = serde_saphyr::from_str(&text).map(Self);
        number.map_err(|_| format!("{text:?} is not a number"))
    }
}

/// Says why a key that would be passed over cannot be: it is misspelt or in the wrong place.
fn check_other_key(key: &str) -> Result<(), String> {
    let distance = |known: &&str| strsim::osa_distance(&key.to_lowercase(), &known.to_lowercase());
    let nearest = OPTIONAL_KEYS.into_iter().min_by_key(distance);
    // The short name allows one slip only, since experiments add keys such as `FDSplineName`.
    match nearest.filter(|known| distance(known) <= if *known == "SplineName" { 1 } else { 3 }) {
        None => Ok(()),
        Some(known) if known == key => Err(format!("{key} belongs under SplineInformation")),
        Some(known) => Err(format!("unknown key {key:?}; did you mean {known}?")),
    }
}

impl Systematic {
    /// `None` for a parameter of another type.
    fn into_dial(self) -> Result<Option<Dial>> {
        let name = self.names.fancy_name;
        let is_spline = match self.r#type {
            Some(text) if !TYPES.iter().any(|kind| kind.eq_ignore_ascii_case(&text)) => {
                let cause = format!("its Type {text:?} is none of {}", listed(TYPES));
                return Err(Error::dial(&name, cause));
            }
            Some(text) => text.eq_ignore_ascii_case("Spline"),
            None => self.spline_information.is_some(),
        };
        if !is_spline {
            return Ok(None);
        }
        let spline = self.spline_information.unwrap_or_default();
        for key in self.other_keys.keys().chain(spline.other_keys.keys()) {
            check_other_key(key).map_err(|cause| Error::dial(&name, cause))?;
        }
        let interpolation = match spline.interpolation_type {
            Some(text) => text
                .parse()
                .map_err(|e: Error| Error::dial(&name, e.to_string()))?,
            None => Interpolation::default(),
        };
        let caps = [
            spline
                .spline_knot_low_bound
                .map_or(DEFAULT_CAPS[0], |cap| cap.0),
            spline
                .spline_knot_up_bound
                .map_or(DEFAULT_CAPS[1], |cap| cap.0),
        ];
        Ok(Some(Dial {
            spline_name: spline.spline_name.unwrap_or_else(|| name.clone()),
            name,
            interpolation,
            caps: (caps != DEFAULT_CAPS).then_some(caps),
            centre: self
                .parameter_values
                .and_then(|values| Some(values.pre_fit_value?.0)),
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
pub fn read_systematics(mut reader: impl Read) -> Result<Vec<Dial>> {
    let _span = tracing::info_span!("splines.read_systematics").entered();
    let mut text = Vec::new();
    reader.read_to_end(&mut text)?;
    let options = serde_saphyr::options! {
        budget: serde_saphyr::budget! {
            max_nodes: MAX_YAML_NODES,
            max_events: 2 * MAX_YAML_NODES,
            max_total_scalar_bytes: 20 * MAX_YAML_NODES,
        },
        // As in the YAML library that MaCh3 reads these files with.
        duplicate_keys: serde_saphyr::DuplicateKeyPolicy::FirstWins,
        non_finite_float_policy: serde_saphyr::NonFiniteFloatPolicy::PassThrough,
    };
    let file: Option<File> =
        serde_saphyr::from_slice_with_options(&text, options).map_err(|error| {
            let cause = error.render_with_formatter(&serde_saphyr::UserMessageFormatter);
            Error::Format(format!("not a MaCh3 systematics file: {cause}"))
        })?;
    let entries = file.and_then(|file| file.systematics).into_iter().flatten();
    let dials = entries
        .filter_map(|entry| entry.systematic.into_dial().transpose())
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
