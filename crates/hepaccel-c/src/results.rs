//! What a component gives back: columns and warnings.

use std::any::Any;
use std::ffi::{CStr, CString, c_char, c_void};
use std::fmt::Display;

use crate::arguments::text;
use crate::columns::{Column, Element, Type, check_type};
use crate::status::{Status, c_string, free, given, guard, invalid};

/// Columns and warnings. They outlive the handle that made them.
#[derive(Default)]
pub struct Results {
    columns: Vec<(&'static CStr, Column, Box<dyn Any>)>,
    warnings: Vec<CString>,
}

impl Results {
    pub(crate) fn add<T: Element>(&mut self, name: &'static CStr, values: Vec<T>) -> &mut Self {
        let column = Column {
            name: name.as_ptr(),
            element: T::TYPE,
            data: values.as_ptr().cast(),
            len: values.len(),
        };
        self.columns.push((name, column, Box::new(values)));
        self
    }

    pub(crate) fn warn(&mut self, warnings: impl IntoIterator<Item: Display>) {
        self.warnings.extend(warnings.into_iter().map(c_string));
    }

    /// Warns of `count` things, unless there are none.
    pub(crate) fn warn_of(&mut self, count: u64, what: &str) {
        self.warn((count > 0).then(|| format!("{count} {what}")));
    }
}

/// Finds a column, whose type must be `element`. Its data is valid until the results are freed.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn hepaccel_results_column(
    results: Option<&Results>,
    name: *const c_char,
    element: Type,
    data: Option<&mut *const c_void>,
    len: Option<&mut usize>,
) -> Status {
    guard(|| {
        // SAFETY: the header's rules.
        let name = given(unsafe { text(name, "name") }?, "name")?;
        let columns = &given(results, "results")?.columns;
        let names = || columns.iter().map(|(name, ..)| name.to_string_lossy());
        let Some(at) = names().position(|own| own == name) else {
            let names = names().collect::<Vec<_>>().join(", ");
            return Err(invalid(format!("there is no column {name}, only {names}")));
        };
        let column = columns[at].1;
        check_type(name, column.element, element)?;
        (*given(data, "data")?, *given(len, "len")?) = (column.data, column.len);
        Ok(())
    })
}

/// The column at a position from 0, or NULL past the last.
#[unsafe(no_mangle)]
pub extern "C" fn hepaccel_results_column_at(
    results: Option<&Results>,
    position: usize,
) -> Option<&Column> {
    Some(&results?.columns.get(position)?.1)
}

/// The warning at a position from 0, or NULL past the last. They tell of all that was left out.
#[unsafe(no_mangle)]
pub extern "C" fn hepaccel_results_warning(
    results: Option<&Results>,
    position: usize,
) -> *const c_char {
    let warning = results.and_then(|results| results.warnings.get(position));
    warning.map_or(std::ptr::null(), |warning| warning.as_ptr())
}

/// Frees results.
#[unsafe(no_mangle)]
pub extern "C" fn hepaccel_results_free(results: Option<Box<Results>>) {
    free(results);
}
