//! Stands in for `find_cuda_helper`, which fails the build on a machine without a CUDA toolkit.

/// Links nothing: the driver is loaded at run time.
pub fn include_cuda() {}
