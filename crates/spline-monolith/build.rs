//! Compiles the spline kernels and generates their bindings.

fn main() {
    kernel_build::build("splines");
}
