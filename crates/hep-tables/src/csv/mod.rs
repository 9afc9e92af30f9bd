//! Tables as text.

mod bytes;
mod cells;
mod decimal;
mod format;
mod header;
mod input;

pub(crate) use cells::Cells;
pub(crate) use decimal::Decimal;
pub(crate) use format::{format_rows, header};
pub(crate) use input::{Input, column_names};
