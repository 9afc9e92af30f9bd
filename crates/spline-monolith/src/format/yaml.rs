//! What every reader of MaCh3's YAML files needs.

use std::io::Read;

use serde::Deserialize;
use serde::de::DeserializeOwned;

use crate::error::{Error, Result};

/// Enough for 4,000 parameters that are all correlated with each other.
const MAX_NODES: usize = 50_000_000;

/// Reads a whole document. `kind` says what it should have been, should it not be.
pub fn read_yaml<T: DeserializeOwned>(mut reader: impl Read, kind: &str) -> Result<T> {
    let mut text = Vec::new();
    reader.read_to_end(&mut text)?;
    let options = serde_saphyr::options! {
        budget: serde_saphyr::budget! {
            max_nodes: MAX_NODES,
            max_events: 2 * MAX_NODES,
            max_total_scalar_bytes: 20 * MAX_NODES,
        },
        // As in the YAML library that MaCh3 reads these files with.
        duplicate_keys: serde_saphyr::DuplicateKeyPolicy::FirstWins,
        non_finite_float_policy: serde_saphyr::NonFiniteFloatPolicy::PassThrough,
    };
    serde_saphyr::from_slice_with_options(&text, options)
        .map_err(|error| Error::Format(format!("not a {kind}: {}", yaml_message(error))))
}

/// What is wrong with a YAML file, without the "error:" that a program adds itself.
pub fn yaml_message(error: serde_saphyr::Error) -> String {
    let message = error.render_with_formatter(&serde_saphyr::UserMessageFormatter);
    message.trim_start_matches("error: ").to_owned()
}

/// A number, with or without quotes, as MaCh3 takes it.
#[derive(Deserialize)]
#[serde(try_from = "String")]
pub struct Number(pub f64);

impl TryFrom<String> for Number {
    type Error = String;

    fn try_from(text: String) -> Result<Self, String> {
        let number = match text.trim().to_lowercase().as_str() {
            ".inf" | "+.inf" => Ok(f64::INFINITY),
            "-.inf" => Ok(f64::NEG_INFINITY),
            ".nan" => Ok(f64::NAN),
            plain => plain.parse(),
        };
        number
            .map(Self)
            .map_err(|_| format!("{text:?} is not a number"))
    }
}

/// Says why a key that would be passed over cannot be: it is nearly one of the `known` keys.
pub fn check_spelling(key: &str, known: &[&str]) -> Result<(), String> {
    let distance = |known: &str| strsim::osa_distance(&key.to_lowercase(), &known.to_lowercase());
    // Short names allow one slip only, since experiments add keys such as `FDSplineName`.
    let is_near = |known: &&&str| distance(known) <= if known.len() <= 10 { 1 } else { 3 };
    match known
        .iter()
        .filter(is_near)
        .min_by_key(|known| distance(known))
    {
        Some(known) => Err(format!("unknown key {key:?}; did you mean {known}?")),
        None => Ok(()),
    }
}
