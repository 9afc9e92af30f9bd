//! ATLAS ITk track seeding behind a work factory, on CPU and GPU.
