/// An experiment's interaction modes. A mode's number is its position.
#[derive(Clone, Debug, Default, PartialEq)]
#[non_exhaustive]
pub struct Modes {
    /// The modes, in order.
    pub modes: Vec<Mode>,
}

/// One interaction mode.
#[derive(Clone, Debug, PartialEq)]
#[non_exhaustive]
pub struct Mode {
    /// Its name in the modes file.
    pub name: String,
    /// The generator's codes that belong to it, whatever their sign.
    pub codes: Vec<i64>,
    /// What the names of its binned splines call it.
    pub spline_suffix: String,
}

impl Mode {
    /// A mode with these fields.
    pub fn new(name: impl Into<String>, codes: Vec<i64>, spline_suffix: impl Into<String>) -> Self {
        Self {
            name: name.into(),
            codes,
            spline_suffix: spline_suffix.into(),
        }
    }
}

impl Modes {
    /// These modes, numbered from 0.
    pub fn new(modes: Vec<Mode>) -> Self {
        Self { modes }
    }

    /// The number of the first mode that has this generator code.
    pub fn number(&self, code: i64) -> Option<usize> {
        let is_code = |known: &i64| known.unsigned_abs() == code.unsigned_abs();
        (self.modes.iter()).position(|mode| mode.codes.iter().any(is_code))
    }
}
