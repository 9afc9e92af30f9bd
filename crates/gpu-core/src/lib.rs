//! Streams, owning buffers, copies and kernel launches for the hepaccel crates.
