//! Results that Python takes over without a copy.

use std::sync::Mutex;

use gpu_core::{DeviceBuffer, Element};
use pyo3::exceptions::PyAttributeError;
use pyo3::intern;
use pyo3::prelude::*;
use pyo3::types::PyDict;

use crate::error::Result;

/// Named arrays; `None` for those that the settings leave out.
pub type Columns = Vec<(&'static str, Option<Array>)>;

/// [`Columns`] from fields of a struct, and then from `name: values` pairs.
macro_rules! columns {
    ($from:expr => $($field:ident),* $(; $($name:ident: $values:expr),+)?) => {
        vec![
            $((stringify!($field), $crate::output::IntoArray::into_array($from.$field)?),)*
            $($((stringify!($name), $crate::output::IntoArray::into_array($values)?),)+)?
        ]
    };
}

/// Memory of ours, which NumPy, CuPy or PyTorch wraps and keeps alive.
#[pyclass(frozen, module = "hepaccel._native")]
pub struct Array {
    _owner: Mutex<Box<dyn Send>>,
    address: u64,
    #[pyo3(get)]
    size: usize,
    #[pyo3(get)]
    typestr: &'static str,
    is_on_gpu: bool,
    is_read_only: bool,
}

#[pymethods]
impl Array {
    #[getter]
    fn __array_interface__<'py>(&self, py: Python<'py>) -> PyResult<Bound<'py, PyDict>> {
        self.interface(py, false)
    }

    /// It names no stream, since the values are complete.
    #[getter]
    fn __cuda_array_interface__<'py>(&self, py: Python<'py>) -> PyResult<Bound<'py, PyDict>> {
        self.interface(py, true)
    }
}

impl Array {
    fn new<T: Scalar>(address: u64, size: usize, owner: impl Send + 'static) -> Self {
        Self {
            _owner: Mutex::new(Box::new(owner)),
            address,
            size,
            typestr: T::TYPESTR,
            is_on_gpu: false,
            is_read_only: false,
        }
    }

    /// # Safety
    /// The values stay as they are, and where they are, for as long as `owner` lives.
    pub unsafe fn read_only<T: Scalar>(values: *const [T], owner: impl Send + 'static) -> Self {
        let array = Self::new::<T>(values.expose_provenance() as u64, values.len(), owner);
        Self {
            is_read_only: true,
            ..array
        }
    }

    fn interface<'py>(&self, py: Python<'py>, is_for_gpu: bool) -> PyResult<Bound<'py, PyDict>> {
        if is_for_gpu != self.is_on_gpu {
            return Err(PyAttributeError::new_err("the array is in other memory"));
        }
        let interface = PyDict::new(py);
        interface.set_item(intern!(py, "data"), (self.address, self.is_read_only))?;
        interface.set_item(intern!(py, "shape"), (self.size,))?;
        interface.set_item(intern!(py, "typestr"), self.typestr)?;
        interface.set_item(intern!(py, "version"), 3)?;
        Ok(interface)
    }
}

pub trait Scalar: Send + 'static {
    /// NumPy's name for the type.
    const TYPESTR: &str;
}

macro_rules! scalars {
    ($($scalar:ty: $typestr:literal),+) => {
        $(impl Scalar for $scalar { const TYPESTR: &str = $typestr; })+
    };
}

scalars!(bool: "|b1", u8: "|u1", u16: "<u2", u32: "<u4", u64: "<u8", i32: "<i4", i64: "<i8", f32: "<f4", f64: "<f8");

pub trait IntoArray {
    fn into_array(self) -> Result<Option<Array>>;
}

impl<T: Scalar> From<Vec<T>> for Array {
    fn from(mut values: Vec<T>) -> Self {
        Self::new::<T>(
            values.as_mut_ptr().expose_provenance() as u64,
            values.len(),
            values,
        )
    }
}

impl<T: Scalar> IntoArray for Vec<T> {
    fn into_array(self) -> Result<Option<Array>> {
        Ok(Some(self.into()))
    }
}

impl<T: Scalar + Element> IntoArray for DeviceBuffer<T> {
    fn into_array(self) -> Result<Option<Array>> {
        let address = if self.is_empty() { 0 } else { self.export()? };
        let array = Array::new::<T>(address, self.len(), self);
        Ok(Some(Array {
            is_on_gpu: true,
            ..array
        }))
    }
}

/// Bytes that are 0 or 1.
pub struct DeviceFlags(pub DeviceBuffer<u8>);

impl IntoArray for DeviceFlags {
    fn into_array(self) -> Result<Option<Array>> {
        let bytes = self.0.into_array()?;
        Ok(bytes.map(|bytes| Array {
            typestr: bool::TYPESTR,
            ..bytes
        }))
    }
}

impl<T: IntoArray> IntoArray for Option<T> {
    fn into_array(self) -> Result<Option<Array>> {
        self.map_or(Ok(None), T::into_array)
    }
}
