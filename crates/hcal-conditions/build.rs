//! Compiles `kernels/hcal`.

fn main() {
    kernel_build::build("hcal");
}
