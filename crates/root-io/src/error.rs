//! What can go wrong, and where.

use std::fmt::Display;

pub(crate) type Result<T> = std::result::Result<T, Error>;

/// How many similar names a failed look-up offers.
const SUGGESTIONS: usize = 3;

/// The remedy for the obsolete and experimental parts of the format.
pub(crate) const REWRITE: &str =
    "write the data again with a current ROOT and its default settings";

/// Why a read failed. Messages name the place, starting with the path given to
/// [`File::open`](crate::File::open).
#[derive(Debug, thiserror::Error)]
#[non_exhaustive]
pub enum Error {
    /// The operating system could not open or read the file.
    #[error(transparent)]
    Io(#[from] std::io::Error),
    /// The input does not start with ROOT's signature.
    #[error("{}not a ROOT file: {}", lead(place), describe_start(found))]
    #[non_exhaustive]
    NotRoot {
        /// The file's path, if it is known.
        place: String,
        /// The first bytes of the input.
        found: Vec<u8>,
    },
    /// The bytes contradict the format or each other.
    #[error("{}damaged at byte {position}: {cause}", lead(place))]
    #[non_exhaustive]
    Damaged {
        /// The key, tree, branch or basket being read.
        place: String,
        /// Counted from the start of the innermost record that `place` names, else of the file.
        position: u64,
        /// What was found there.
        cause: String,
    },
    /// No key or branch has the name asked for.
    #[error("{}no {kind} named {name:?}; {}", lead(place), offer(nearest))]
    #[non_exhaustive]
    Missing {
        /// The file or tree that was searched.
        place: String,
        /// `"key"`, `"tree"` or `"branch"`.
        kind: &'static str,
        /// The name asked for.
        name: String,
        /// The most similar names that exist, best first.
        nearest: Vec<String>,
    },
    /// The file is sound, but uses a part of the format that this crate does not read.
    #[error("{}{feature} is not supported; {remedy}", lead(place))]
    #[non_exhaustive]
    Unsupported {
        /// The key, tree, branch or basket being read.
        place: String,
        /// The part of the format.
        feature: String,
        /// What to do instead.
        remedy: &'static str,
    },
    /// The request does not fit what is stored: another class, type or number of entries.
    #[error("{}{cause}", lead(place))]
    #[non_exhaustive]
    Mismatch {
        /// The key, tree or branch being read.
        place: String,
        /// What was asked for and what is there.
        cause: String,
    },
}

impl Error {
    /// Puts `outer` in front of the error's place, such as the entry a [`Cursor`](crate::Cursor) was reading.
    #[must_use]
    pub fn within(mut self, outer: impl Display) -> Self {
        match &mut self {
            Self::Io(error) => {
                *error = std::io::Error::new(error.kind(), format!("{outer}: {error}"))
            }
            Self::NotRoot { place, .. }
            | Self::Damaged { place, .. }
            | Self::Missing { place, .. }
            | Self::Unsupported { place, .. }
            | Self::Mismatch { place, .. } => {
                let separator = if place.is_empty() { "" } else { ", " };
                *place = format!("{outer}{separator}{place}");
            }
        }
        self
    }

    pub(crate) fn damaged(position: u64, cause: impl Into<String>) -> Self {
        Self::Damaged {
            place: String::new(),
            position,
            cause: cause.into(),
        }
    }

    pub(crate) fn unsupported(feature: impl Into<String>, remedy: &'static str) -> Self {
        Self::Unsupported {
            place: String::new(),
            feature: feature.into(),
            remedy,
        }
    }

    pub(crate) fn mismatch(cause: impl Into<String>) -> Self {
        Self::Mismatch {
            place: String::new(),
            cause: cause.into(),
        }
    }

    pub(crate) fn missing<'a>(
        kind: &'static str,
        name: &str,
        known: impl Iterator<Item = &'a str>,
    ) -> Self {
        let wanted = name.to_lowercase();
        let distance = |candidate: &str| strsim::osa_distance(&wanted, &candidate.to_lowercase());
        let mut ranked: Vec<_> = known
            .map(|path| (distance(path).min(distance(last_part(path))), path))
            .collect();
        ranked.sort_unstable();
        ranked.dedup();
        let nearest = ranked
            .iter()
            .take(SUGGESTIONS)
            .map(|(_, path)| path.to_string())
            .collect();
        Self::Missing {
            place: String::new(),
            kind,
            name: name.to_owned(),
            nearest,
        }
    }
}

/// The part of a path after its last `/`.
fn last_part(path: &str) -> &str {
    path.rsplit_once('/').map_or(path, |(_, name)| name)
}

fn lead(place: &str) -> String {
    if place.is_empty() {
        String::new()
    } else {
        format!("{place}: ")
    }
}

fn describe_start(found: &[u8]) -> String {
    if found.is_empty() {
        "it is empty".to_owned()
    } else {
        format!(
            "it starts with \"{}\" instead of \"root\"",
            found.escape_ascii()
        )
    }
}

fn offer(nearest: &[String]) -> String {
    if nearest.is_empty() {
        "there is none at all".to_owned()
    } else {
        format!("closest: {}", nearest.join(", "))
    }
}
