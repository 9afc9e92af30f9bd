#![doc = include_str!("../README.md")]

mod cell;
mod error;
mod events;
mod file;
mod header;
mod line_ends;
mod reader;
mod rows;
mod schema;
mod writer;

pub use cell::Cell;
pub use error::{Error, Result};
pub use events::{EventId, Events, Grouping};
pub use file::{AtomicFile, extension, open};
pub use reader::Reader;
pub use rows::Rows;
pub use schema::{Renames, Schema};
pub use writer::{Values, Writer};
