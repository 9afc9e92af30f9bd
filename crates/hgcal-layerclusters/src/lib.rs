//! CLUE layer clusters for the CMS HGCal, on CPU and GPU.
