//! Results as named columns.

use hep_tables::{EventId, Values};

/// Named columns of equal length.
pub(crate) type Table = Vec<(String, Values)>;

/// Makes a [`Table`] from `"name": values` pairs.
macro_rules! table {
    ($($name:literal: $values:expr),* $(,)?) => {
        Vec::from([$(($name.to_owned(), hep_tables::Values::from($values))),*])
    };
}
pub(crate) use table;

pub(crate) fn n_rows(table: &Table) -> usize {
    table.first().map_or(0, |(_, values)| values.len())
}

/// Puts the columns of an event's id in front.
pub(crate) fn with_id(id: EventId, table: Table) -> Table {
    let n_rows = n_rows(&table);
    let keys = [("run", id.run), ("event", id.event)].into_iter();
    let keys =
        keys.filter_map(|(name, value)| Some((name.to_owned(), vec![value?; n_rows].into())));
    keys.chain(table).collect()
}
