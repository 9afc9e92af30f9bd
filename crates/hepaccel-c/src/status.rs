//! Status codes and messages. Nothing unwinds past here.

use std::cell::RefCell;
use std::ffi::{CString, c_char};
use std::fmt::Display;
use std::panic::{AssertUnwindSafe, catch_unwind};

/// How a call ended. Later releases may add failures.
#[repr(C)]
#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Status {
    /// It succeeded.
    Ok = 0,
    /// An argument, a setting or the data cannot be used. The handle is still usable.
    Invalid = 1,
    /// The GPU is missing, or failed.
    Gpu = 2,
    /// The GPU has too little memory. The handle is still usable.
    OutOfMemory = 3,
    /// A fault in hepaccel. Free the handle, and please report the message.
    Internal = 4,
}

pub(crate) struct Failure(Status, String);

pub(crate) type Result<T> = std::result::Result<T, Failure>;

pub(crate) fn invalid(message: impl Display) -> Failure {
    Failure(Status::Invalid, message.to_string())
}

impl From<gpu_core::Error> for Failure {
    fn from(error: gpu_core::Error) -> Self {
        let status = match error {
            gpu_core::Error::UnknownBackend { .. } => Status::Invalid,
            gpu_core::Error::OutOfMemory { .. } => Status::OutOfMemory,
            _ => Status::Gpu,
        };
        Self(status, error.to_string())
    }
}

macro_rules! failures_of {
    ($($component:ident),+) => {$(
        impl From<$component::Error> for Failure {
            fn from(error: $component::Error) -> Self {
                match error {
                    $component::Error::Gpu(cause) => cause.into(),
                    error => invalid(error),
                }
            }
        }
    )+};
}

failures_of!(
    hcal_conditions,
    hgcal_layerclusters,
    itk_offload,
    sistrip_clusters,
    spline_monolith
);

thread_local!(static MESSAGE: RefCell<CString> = RefCell::default());

pub(crate) fn c_string(text: impl Display) -> CString {
    CString::new(text.to_string().replace('\0', "\\0")).unwrap_or_default()
}

/// Runs the body of an entry point.
pub(crate) fn guard(body: impl FnOnce() -> Result<()>) -> Status {
    let Failure(status, message) = match catch_unwind(AssertUnwindSafe(body)) {
        Ok(Ok(())) => return Status::Ok,
        Ok(Err(failure)) => failure,
        Err(panic) => {
            let text = panic.downcast_ref::<String>().map(String::as_str);
            let text = text.or(panic.downcast_ref().copied()).unwrap_or("unknown");
            Failure(Status::Internal, format!("internal error: {text}"))
        }
    };
    // A thread that is ending has no message any more.
    let _ = MESSAGE.try_with(|last| last.replace(c_string(message)));
    status
}

/// Runs the body of an entry point that makes a handle, which is NULL after a failure.
pub(crate) fn make<T>(out: Option<&mut *mut T>, body: impl FnOnce() -> Result<T>) -> Status {
    guard(|| {
        let out = given(out, "the place for the result")?;
        *out = std::ptr::null_mut();
        *out = Box::into_raw(Box::new(body()?));
        Ok(())
    })
}

pub(crate) fn free<T>(handle: Option<Box<T>>) {
    guard(|| {
        drop(handle);
        Ok(())
    });
}

pub(crate) fn given<T>(argument: Option<T>, name: &str) -> Result<T> {
    argument.ok_or_else(|| invalid(format!("{name} is NULL")))
}

/// Why this thread's latest failed call failed. It is valid until the thread's next failure.
#[unsafe(no_mangle)]
pub extern "C" fn hepaccel_last_error() -> *const c_char {
    MESSAGE
        .try_with(|message| message.borrow().as_ptr())
        .unwrap_or(c"".as_ptr())
}

/// The library's version, such as `0.1.0`.
#[unsafe(no_mangle)]
pub extern "C" fn hepaccel_version() -> *const c_char {
    concat!(env!("CARGO_PKG_VERSION"), "\0").as_ptr().cast()
}

#[test]
fn a_panic_becomes_a_status_and_a_message() {
    let mut handle = std::ptr::dangling_mut::<u8>();
    assert_eq!(
        make(Some(&mut handle), || panic!("a fault")),
        Status::Internal
    );
    assert!(handle.is_null());
    assert_eq!(MESSAGE.take().as_c_str(), c"internal error: a fault");
}
