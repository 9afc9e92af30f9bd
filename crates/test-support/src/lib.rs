//! What the tests and benchmarks of every crate share.
