//! C's strings and arrays as Rust's.

use std::ffi::{CStr, c_char};

use gpu_core::Backend;
use serde::de::DeserializeOwned;

use crate::status::{Result, invalid};

/// # Safety
/// `text` is NULL or a C string that outlives `'a`.
pub(crate) unsafe fn text<'a>(text: *const c_char, name: &str) -> Result<Option<&'a str>> {
    // SAFETY: the caller's promise.
    let text = (!text.is_null()).then(|| unsafe { CStr::from_ptr(text) }.to_str());
    text.transpose()
        .map_err(|cause| invalid(format!("{name}: {cause}")))
}

/// Checks what can be checked of an array.
fn check_array<T>(data: *const T, len: usize, name: &str) -> Result<()> {
    let problem = match len {
        0 => return Ok(()),
        _ if data.is_null() => "is NULL",
        _ if !data.is_aligned() => "is not aligned for its type",
        _ if len > isize::MAX as usize / size_of::<T>() => "is longer than memory",
        _ => return Ok(()),
    };
    Err(invalid(format!("{name} {problem}")))
}

/// # Safety
/// `data` is NULL or has `len` elements, which stay unchanged for `'a`.
pub(crate) unsafe fn array<'a, T>(data: *const T, len: usize, name: &str) -> Result<&'a [T]> {
    check_array(data, len, name)?;
    if len == 0 {
        return Ok(&[]);
    }
    // SAFETY: the caller's promise, and the checks.
    Ok(unsafe { std::slice::from_raw_parts(data, len) })
}

/// # Safety
/// As [`text`].
pub(crate) unsafe fn settings<T: DeserializeOwned + Default>(json: *const c_char) -> Result<T> {
    // SAFETY: the caller's promise.
    let json = unsafe { text(json, "settings") }?.filter(|json| !json.trim().is_empty());
    let settings = json.map_or_else(|| Ok(T::default()), serde_json::from_str);
    settings.map_err(|cause| invalid(format!("settings: {cause}")))
}

/// # Safety
/// As [`text`].
pub(crate) unsafe fn backend(device: *const c_char) -> Result<Backend> {
    // SAFETY: the caller's promise.
    Ok(unsafe { text(device, "device") }?
        .unwrap_or("auto")
        .parse()?)
}
