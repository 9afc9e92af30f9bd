//! Builds the kernels and their bindings.

fn main() {
    kernel_build::build("itk");
}
