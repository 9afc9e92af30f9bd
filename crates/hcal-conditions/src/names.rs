//! Enums that users name in flags and manifests.

use std::fmt::Display;

use crate::{Error, Result};

/// The option called `name`, ignoring letter case and punctuation: `LUTCorrs` is `lut-corrs`.
pub(crate) fn find<T: Copy + Display>(what: &'static str, options: &[T], name: &str) -> Result<T> {
    let letters = |text: &str| text.to_lowercase().replace(['-', '_', ' '], "");
    let found = options
        .iter()
        .find(|option| letters(&option.to_string()) == letters(name));
    found.copied().ok_or_else(|| Error::UnknownName {
        what,
        name: name.to_owned(),
        known: options
            .iter()
            .map(T::to_string)
            .collect::<Vec<_>>()
            .join(", "),
    })
}

/// Gives an enum with `ALL` and `name()` its text and serde forms.
macro_rules! named {
    ($type:ty, $what:literal) => {
        impl std::fmt::Display for $type {
            fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
                f.pad(self.name())
            }
        }

        impl std::str::FromStr for $type {
            type Err = crate::Error;

            fn from_str(name: &str) -> crate::Result<Self> {
                crate::names::find($what, Self::ALL, name)
            }
        }

        impl serde::Serialize for $type {
            fn serialize<S: serde::Serializer>(
                &self,
                to: S,
            ) -> std::result::Result<S::Ok, S::Error> {
                to.serialize_str(self.name())
            }
        }

        impl<'de> serde::Deserialize<'de> for $type {
            fn deserialize<D: serde::Deserializer<'de>>(
                from: D,
            ) -> std::result::Result<Self, D::Error> {
                String::deserialize(from)?
                    .parse()
                    .map_err(serde::de::Error::custom)
            }
        }
    };
}
pub(crate) use named;
