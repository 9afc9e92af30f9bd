//! Tables as people save them, and as we write them.

mod public_data;
mod reading;
mod writing;
