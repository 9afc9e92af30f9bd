/// What can go wrong while building, reading or evaluating a monolith.
#[derive(Debug, thiserror::Error)]
#[non_exhaustive]
pub enum Error {
    /// A response that cannot be used: bad knots or values, a repeat, an event out of range.
    #[error("event {event}, dial {dial:?}: {cause}")]
    #[non_exhaustive]
    Response {
        /// The event's number.
        event: u64,
        /// The dial's name.
        dial: String,
        /// What is wrong with the response.
        cause: String,
        /// The row at fault, when the input was columns.
        row: Option<usize>,
    },
    /// A dial that is unknown, declared wrongly or given no usable value.
    #[error("dial {dial:?}: {cause}")]
    #[non_exhaustive]
    Dial {
        /// The dial's name, as it was given.
        dial: String,
        /// What is wrong with it.
        cause: String,
        /// The first row that names it, when the input was columns.
        row: Option<usize>,
    },
    /// A name that is none of the interpolation types.
    #[error(
        "unknown interpolation type {0:?}; the types are TSpline3, Linear, Monotonic, Akima, \
         KochanekBartels and LinearFunc"
    )]
    Interpolation(String),
    /// A list whose length does not suit the monolith or the other columns.
    #[error("expected {expected} {what}, found {found}")]
    #[non_exhaustive]
    Length {
        /// What was counted.
        what: &'static str,
        /// How many are needed.
        expected: usize,
        /// How many were given.
        found: usize,
    },
    /// More of something than a monolith holds.
    #[error("{found} {what} are more than the limit of {limit}")]
    #[non_exhaustive]
    Limit {
        /// What was counted.
        what: &'static str,
        /// The most that is accepted.
        limit: u64,
        /// How many were asked for.
        found: u64,
    },
    /// A file whose content is not what its format promises.
    #[error("{0}")]
    Format(String),
    /// Reading or writing failed.
    #[error(transparent)]
    Io(#[from] std::io::Error),
    /// A ROOT file could not be read.
    #[error(transparent)]
    Root(#[from] root_io::Error),
    /// The GPU is missing, out of memory or failed.
    #[error(transparent)]
    Gpu(#[from] gpu_core::Error),
}

impl Error {
    /// The input row at fault, counted from 0, when the input was [`KnotColumns`](crate::KnotColumns).
    pub fn row(&self) -> Option<usize> {
        match self {
            Self::Response { row, .. } | Self::Dial { row, .. } => *row,
            _ => None,
        }
    }

    pub(crate) fn at_row(mut self, at: usize) -> Self {
        if let Self::Response { row, .. } | Self::Dial { row, .. } = &mut self {
            *row = Some(at);
        }
        self
    }

    pub(crate) fn dial(dial: &str, cause: impl Into<String>) -> Self {
        Self::Dial {
            dial: dial.to_owned(),
            cause: cause.into(),
            row: None,
        }
    }
}

/// The result of a call into this crate.
pub type Result<T, E = Error> = std::result::Result<T, E>;

pub(crate) fn check_length(what: &'static str, expected: usize, found: usize) -> Result<()> {
    if found != expected {
        return Err(Error::Length {
            what,
            expected,
            found,
        });
    }
    Ok(())
}

pub(crate) fn check_limit(what: &'static str, limit: u64, found: usize) -> Result<()> {
    let found = found as u64;
    if found > limit {
        return Err(Error::Limit { what, limit, found });
    }
    Ok(())
}

/// The start of a list, for a message.
pub(crate) fn listed<T: std::fmt::Debug>(items: impl IntoIterator<Item = T>) -> String {
    const SHOWN: usize = 16;
    let mut items = items.into_iter();
    let mut shown: Vec<_> = items
        .by_ref()
        .take(SHOWN)
        .map(|item| format!("{item:?}"))
        .collect();
    if items.next().is_some() {
        shown.push("...".to_owned());
    }
    format!("[{}]", shown.join(", "))
}
