//! Compiles the CUDA kernels and generates their Rust bindings.
