//! Event-by-event spline reweighting, on CPU and GPU.
