//! Compiles the kernels and generates their bindings.

fn main() {
    kernel_build::build("strips");
}
