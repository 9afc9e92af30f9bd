//! Stands in for `cust_raw`, which links the driver, so that a program starts on a machine without one.

pub use cudarc::driver::sys::*;
