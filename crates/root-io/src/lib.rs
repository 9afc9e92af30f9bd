#![doc = include_str!("../README.md")]
#![forbid(unsafe_code)]

mod basket;
mod branch;
mod compression;
mod cursor;
mod description;
mod error;
mod file;
mod key;
mod layout;
mod ntuple;
mod number;
mod objects;
mod source;
mod streamers;
mod table;
mod tree;
mod write;

pub use branch::{Branch, Column};
pub use cursor::Cursor;
pub use error::Error;
pub use file::File;
pub use key::Key;
pub use number::{Number, NumberType, Numbers};
pub use table::{Array, Field};
pub use tree::Tree;
pub use write::{Entries, FileWriter, PackedBasket, TreeWriter};
