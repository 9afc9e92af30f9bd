//! Particle-physics GPU components as jobs from files to files.
