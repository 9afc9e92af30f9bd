//! CMS silicon-strip raw data to clusters, on CPU and GPU.
