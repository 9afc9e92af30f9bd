/// What can go wrong while building or evaluating a likelihood.
#[derive(Debug, thiserror::Error)]
#[non_exhaustive]
pub enum Error {
    /// A parameter that is unknown, declared wrongly or given an unusable value.
    #[error("parameter {parameter:?}: {cause}")]
    #[non_exhaustive]
    Parameter {
        /// The parameter's name, as it was given.
        parameter: String,
        /// What is wrong with it.
        cause: String,
    },
    /// A sample whose bins, cuts or data cannot be used.
    #[error("sample {sample:?}: {cause}")]
    #[non_exhaustive]
    Sample {
        /// The sample's name.
        sample: String,
        /// What is wrong with it.
        cause: String,
    },
    /// An input whose columns or splines cannot be used.
    #[error("sample {sample:?}, input {input}: {cause}")]
    #[non_exhaustive]
    Input {
        /// The sample's name.
        sample: String,
        /// The input's position in the sample, from 0.
        input: usize,
        /// The event at fault, counted from 0, if there is one. `cause` names it too.
        event: Option<usize>,
        /// What is wrong.
        cause: String,
    },
    /// A list whose length does not suit the model.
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
    /// More of something than a model holds.
    #[error("{found} {what} are more than the limit of {limit}")]
    #[non_exhaustive]
    Limit {
        /// What was counted.
        what: &'static str,
        /// The most that is accepted.
        limit: usize,
        /// How many were asked for.
        found: usize,
    },
    /// A setting or a start that the minimiser or a sampler cannot use.
    #[error("{0}")]
    Setting(String),
    /// A checkpoint that is damaged, of a newer version or of another run.
    #[error("the checkpoint cannot be used: {0}")]
    Checkpoint(String),
    /// A name or a file whose content is not what its format promises.
    #[error("{0}")]
    Format(String),
    /// The caller's [`EventWeights`](crate::EventWeights) failed.
    #[error("the callback for event weights failed: {0}")]
    Callback(Box<dyn std::error::Error + Send + Sync>),
    /// The question of [`set_interrupt`](crate::Likelihood::set_interrupt) was answered `true`.
    #[error("interrupted")]
    Interrupted,
    /// Reading or writing failed.
    #[error(transparent)]
    Io(#[from] std::io::Error),
    /// A ROOT file could not be read.
    #[error(transparent)]
    Root(#[from] root_io::Error),
    /// A spline is unusable.
    #[error(transparent)]
    Splines(#[from] spline_monolith::Error),
    /// The GPU is missing, out of memory or failed.
    #[error(transparent)]
    Gpu(#[from] gpu_core::Error),
}

impl Error {
    pub(crate) fn parameter(parameter: &str, cause: impl Into<String>) -> Self {
        Self::Parameter {
            parameter: parameter.to_owned(),
            cause: cause.into(),
        }
    }

    pub(crate) fn sample(sample: &str, cause: impl Into<String>) -> Self {
        Self::Sample {
            sample: sample.to_owned(),
            cause: cause.into(),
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

pub(crate) fn check_limit(what: &'static str, limit: usize, found: usize) -> Result<()> {
    if found > limit {
        return Err(Error::Limit { what, limit, found });
    }
    Ok(())
}

/// The few names most like `wanted`, for a message.
pub(crate) fn closest<'a>(wanted: &str, names: impl IntoIterator<Item = &'a str>) -> String {
    const SHOWN: usize = 5;
    let wanted = wanted.to_lowercase();
    let mut names: Vec<_> = names.into_iter().collect();
    names.sort_by_cached_key(|name| strsim::osa_distance(&name.to_lowercase(), &wanted));
    names.truncate(SHOWN);
    format!("{names:?}")
}
