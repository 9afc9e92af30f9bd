use serde::{Deserialize, Serialize};

/// How a [`Reweighter`](crate::Reweighter) works.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(default, deny_unknown_fields)]
#[non_exhaustive]
pub struct Settings {
    /// Give every event one weight per dial (1 where it has no response) instead of their product.
    pub per_dial: bool,
}
