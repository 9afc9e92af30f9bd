//! Compiles the likelihood's kernels and generates their bindings.

fn main() {
    // They include the monolith's header.
    let splines = kernel_build::workspace_dir().join("kernels/splines");
    println!("cargo::rerun-if-changed={}", splines.display());
    kernel_build::build("fit");
}
