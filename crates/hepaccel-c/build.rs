//! Links the library as it is installed.

fn main() {
    if std::env::var("CARGO_CFG_TARGET_OS").is_ok_and(|os| os == "linux") {
        println!("cargo::rustc-cdylib-link-arg=-Wl,-soname,libhepaccel.so");
        // Its worker threads outlive `dlclose`, so their code must too.
        println!("cargo::rustc-cdylib-link-arg=-Wl,-z,nodelete");
    }
}
