//! Results that Python takes over without a copy.

use std::ffi::{CStr, c_int};
use std::ptr;
use std::sync::Mutex;

use gpu_core::{DeviceBuffer, Element};
use pyo3::exceptions::{PyAttributeError, PyBufferError};
use pyo3::prelude::*;
use pyo3::types::PyDict;
use pyo3::{ffi, intern};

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
    size: isize,
    item_bytes: isize,
    #[pyo3(get)]
    typestr: &'static str,
    format: &'static CStr,
    is_on_gpu: bool,
    is_read_only: bool,
}

#[pymethods]
impl Array {
    /// # Safety
    /// `view` is room for a buffer's description, as the interpreter passes it.
    unsafe fn __getbuffer__(
        this: Bound<'_, Self>,
        view: *mut ffi::Py_buffer,
        flags: c_int,
    ) -> PyResult<()> {
        let array = this.get();
        if array.is_on_gpu {
            return Err(PyBufferError::new_err("the array is on a GPU"));
        }
        let values = ptr::with_exposed_provenance_mut(array.address as usize);
        let (n_bytes, is_read_only) = (array.size * array.item_bytes, array.is_read_only.into());
        // SAFETY: the view holds a reference to the array, which is frozen and owns the values.
        let view = unsafe {
            if ffi::PyBuffer_FillInfo(view, this.as_ptr(), values, n_bytes, is_read_only, flags) < 0
            {
                return Err(PyErr::fetch(this.py()));
            }
            &mut *view
        };
        if !view.format.is_null() && !view.shape.is_null() {
            (view.format, view.itemsize) = (array.format.as_ptr().cast_mut(), array.item_bytes);
            view.shape = ptr::from_ref(&array.size).cast_mut();
        }
        Ok(())
    }

    /// It names no stream, since the values are complete.
    #[getter]
    fn __cuda_array_interface__<'py>(&self, py: Python<'py>) -> PyResult<Bound<'py, PyDict>> {
        if !self.is_on_gpu {
            return Err(PyAttributeError::new_err("the array is on the host"));
        }
        let interface = PyDict::new(py);
        interface.set_item(intern!(py, "data"), (self.address, self.is_read_only))?;
        interface.set_item(intern!(py, "shape"), (self.size,))?;
        interface.set_item(intern!(py, "typestr"), self.typestr)?;
        interface.set_item(intern!(py, "version"), 3)?;
        Ok(interface)
    }
}

impl Array {
    fn new<T: Scalar>(address: u64, size: usize, owner: impl Send + 'static) -> Self {
        Self {
            _owner: Mutex::new(Box::new(owner)),
            address,
            size: size as isize,
            item_bytes: size_of::<T>() as isize,
            typestr: T::TYPESTR,
            format: T::FORMAT,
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
}

pub trait Scalar: Send + 'static {
    /// NumPy's name for the type.
    const TYPESTR: &str;
    /// The buffer protocol's.
    const FORMAT: &CStr;
}

macro_rules! scalars {
    ($($scalar:ty: $typestr:literal $format:literal),+) => {
        $(impl Scalar for $scalar {
            const TYPESTR: &str = $typestr;
            const FORMAT: &CStr = $format;
        })+
    };
}

scalars!(
    bool: "|b1" c"?", u8: "|u1" c"B", u16: "<u2" c"H", u32: "<u4" c"I", u64: "<u8" c"L",
    i32: "<i4" c"i", i64: "<i8" c"l", f32: "<f4" c"f", f64: "<f8" c"d"
);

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
