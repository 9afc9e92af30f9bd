//! CMS HCAL calibration constants and method-0 energies, on CPU and GPU.
