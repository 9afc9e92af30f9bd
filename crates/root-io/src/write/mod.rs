//! Writes files of trees and texts, in the class versions of ROOT 6.26.

mod buffer;
mod classes;
mod file;
mod tree;

pub use file::FileWriter;
pub use tree::{Entries, PackedBasket, TreeWriter};
