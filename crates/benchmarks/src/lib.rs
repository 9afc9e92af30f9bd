//! The criterion benchmarks of every component.
