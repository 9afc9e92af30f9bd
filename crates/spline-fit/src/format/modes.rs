//! MaCh3's file of interaction modes.

use std::collections::BTreeMap;
use std::io::Read;

use serde::Deserialize;
use serde::de::IgnoredAny;
use spline_monolith::internals::read_yaml;

use crate::error::{Error, Result};
use crate::modes::{Mode, Modes};

#[derive(Deserialize)]
struct File {
    #[serde(rename = "MaCh3Modes")]
    names: Vec<String>,
    #[serde(flatten)]
    entries: BTreeMap<String, Entry>,
}

#[derive(Deserialize)]
#[serde(untagged)]
enum Entry {
    Mode {
        #[serde(rename = "GeneratorMaping", alias = "GeneratorMapping")]
        codes: Vec<i64>,
        #[serde(rename = "SplineSuffix", default)]
        suffix: String,
    },
    Other(IgnoredAny),
}

/// Reads the modes that `MaCh3Modes` lists, each with its `GeneratorMaping` and `SplineSuffix`.
///
/// # Errors
/// The text is not such a file (the message shows the line), or a listed mode is not described.
pub fn read_modes(reader: impl Read) -> Result<Modes> {
    let File { names, entries } = read_yaml(reader, "MaCh3 modes file")?;
    let mode = |name: String| match entries.get(&name) {
        Some(Entry::Mode { codes, suffix }) => Ok(Mode::new(name, codes.clone(), suffix)),
        _ => Err(Error::Format(format!(
            "the mode {name:?} needs an entry whose GeneratorMaping is a list of whole numbers, and \
             whose SplineSuffix is text"
        ))),
    };
    Ok(Modes::new(
        names.into_iter().map(mode).collect::<Result<_>>()?,
    ))
}
