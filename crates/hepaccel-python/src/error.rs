//! The libraries' errors as exceptions.

use std::fmt::Display;
use std::io;

use pyo3::{PyErr, import_exception};

use crate::calls;

import_exception!(hepaccel, GpuError);
import_exception!(hepaccel, InputError);

pub type Result<T> = std::result::Result<T, Error>;

/// An exception, which can be made without the GIL.
#[derive(Debug)]
pub struct Error(PyErr);

impl Error {
    pub fn input(message: impl Display) -> Self {
        Self(InputError::new_err(message.to_string()))
    }

    /// The subclass of `OSError` that suits `cause`, if the system reported it.
    pub fn system(cause: &io::Error, message: impl Display) -> Self {
        match cause.raw_os_error() {
            Some(code) => Self(pyo3::exceptions::PyOSError::new_err((
                code,
                message.to_string(),
            ))),
            None => Self::input(message),
        }
    }
}

impl From<Error> for PyErr {
    fn from(error: Error) -> Self {
        error.0
    }
}

impl From<PyErr> for Error {
    fn from(error: PyErr) -> Self {
        Self(error)
    }
}

impl From<gpu_core::Error> for Error {
    fn from(error: gpu_core::Error) -> Self {
        match error {
            gpu_core::Error::UnknownBackend { .. } => Self::input(error),
            _ => Self(GpuError::new_err(error.to_string())),
        }
    }
}

macro_rules! gpu_or_input {
    ($($library:ident),+) => {$(
        impl From<$library::Error> for Error {
            fn from(error: $library::Error) -> Self {
                match error {
                    $library::Error::Gpu(cause) => cause.into(),
                    _ => Self::input(error),
                }
            }
        }
    )+};
}

gpu_or_input!(
    hcal_conditions,
    hgcal_layerclusters,
    itk_offload,
    sistrip_clusters,
    spline_monolith
);

impl From<spline_fit::Error> for Error {
    fn from(error: spline_fit::Error) -> Self {
        match error {
            spline_fit::Error::Gpu(cause) => cause.into(),
            spline_fit::Error::Splines(cause) => cause.into(),
            spline_fit::Error::Interrupted => calls::interruption().into(),
            spline_fit::Error::Callback(cause) => match cause.downcast::<PyErr>() {
                Ok(exception) => Self(*exception),
                Err(cause) => Self::input(cause),
            },
            _ => Self::input(error),
        }
    }
}

impl From<hep_tables::Error> for Error {
    fn from(error: hep_tables::Error) -> Self {
        match &error {
            hep_tables::Error::Read { cause, .. } | hep_tables::Error::Write { cause, .. } => {
                Self::system(cause, &error)
            }
            _ => Self::input(error),
        }
    }
}

impl From<hepaccel::Error> for Error {
    fn from(error: hepaccel::Error) -> Self {
        match error {
            hepaccel::Error::Gpu(cause) => cause.into(),
            hepaccel::Error::Table(cause) => cause.into(),
            hepaccel::Error::Interrupted => calls::interruption().into(),
            _ => Self::input(error),
        }
    }
}
