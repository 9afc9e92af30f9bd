//! Reads the wanted columns of a store side by side, a few megabytes at a time, on all cores.

use std::ops::Range;
use std::path::Path;

use rayon::prelude::*;

use super::cells::{Cells, Column};
use super::{Chunk, Field, SIZE_SUFFIX, Store};
use crate::block::{self, Block};
use crate::cell::convert;
use crate::events::KEYS;
use crate::names::Source;
use crate::{Error, EventId, Position, Renames, Result, Schema, Values};

/// The column of entry numbers, which a rename can ask for unless the table stores one of that name.
const ENTRY: &str = "entry";
/// The size that blocks grow to. Nothing says beforehand how large an entry is.
const BLOCK_BYTES: usize = 16 << 20;
const FIRST_BLOCK_ENTRIES: u64 = 4;
const MAX_GROWTH: u64 = 8;

pub(crate) struct Input {
    pub is_entry_per_event: bool,
    store: Box<dyn Store>,
    /// One for each of the source's columns.
    columns: Vec<Wanted>,
    /// The entries still to be read.
    entries: Range<u64>,
    block_entries: u64,
    n_rows_read: u64,
}

struct Wanted {
    /// `None` for the entry numbers.
    values: Option<Cursor>,
    /// The lengths of its lists, if the file joins those of an entry.
    sizes: Option<Cursor>,
    is_spread: bool,
}

/// Reads a field, and keeps the chunk in which it stopped.
struct Cursor {
    field: usize,
    open: Option<Open>,
}

/// The first entry that a chunk has not given yet, and the chunk.
type Open = (u64, Box<dyn Chunk>);

impl Cursor {
    fn new(field: usize) -> Self {
        Self { field, open: None }
    }

    fn read(&mut self, store: &dyn Store, entries: Range<u64>) -> Result<Values> {
        let (field, chunks) = (self.field, store.chunks(self.field));
        let first = chunks.partition_point(|chunk| chunk.end <= entries.start);
        let end = chunks.partition_point(|chunk| chunk.start < entries.end);
        let resumable = chunks[first].start..=entries.start;
        let mut open = self
            .open
            .take()
            .filter(|(next, _)| resumable.contains(next));
        let filled = (first..end).filter(|&at| !chunks[at].is_empty());
        let tasks: Vec<_> = filled.map(|at| (at, open.take())).collect();
        let read = |(at, open): (usize, Option<Open>)| {
            let mut chunk = open.map_or_else(|| store.open(field, at), |(_, chunk)| Ok(chunk))?;
            let held = &chunks[at];
            let (start, end) = (entries.start.max(held.start), entries.end.min(held.end));
            let values = chunk.read((start - held.start) as usize..(end - held.start) as usize)?;
            Ok((values, (end < held.end).then_some((end, chunk))))
        };
        let parts: Vec<Result<_>> = tasks.into_par_iter().map(read).collect();
        let mut all = None::<Values>;
        for part in parts {
            let values;
            (values, self.open) = part?;
            all = Some(match all {
                Some(all) => join(all, values),
                None => values,
            });
        }
        Ok(all.expect("the chunks cover the entries"))
    }
}

fn join(mut first: Values, mut second: Values) -> Values {
    // A chunk of integers with nulls comes as text.
    if !first.has_type_of(&second) {
        (first, second) = (first.into_text(), second.into_text());
    }
    first.extend(&second, 0..second.len());
    first
}

impl Wanted {
    fn plan(fields: &[Field], field: usize, is_list: bool) -> std::result::Result<Self, String> {
        let Some(Field { name, depth }) = fields.get(field) else {
            return Ok(Self {
                values: None,
                sizes: None,
                is_spread: false,
            });
        };
        let depth = match depth {
            Ok(depth @ 0..=2) => *depth,
            Ok(depth) => {
                return Err(format!(
                    "the column {name:?} has lists {depth} deep, and the limit is 2"
                ));
            }
            Err(type_name) => {
                return Err(format!(
                    "the column {name:?} holds {type_name}, which cannot be read"
                ));
            }
        };
        let holds_sizes = |other: &Field| {
            other.name.strip_suffix(SIZE_SUFFIX) == Some(name) && other.depth == Ok(1)
        };
        let sizes = fields
            .iter()
            .position(holds_sizes)
            .filter(|_| is_list && depth == 1);
        Ok(Self {
            values: Some(Cursor::new(field)),
            sizes: sizes.map(Cursor::new),
            is_spread: depth > usize::from(is_list) || sizes.is_some(),
        })
    }

    /// A row for each entry.
    fn read(&mut self, store: &dyn Store, source: &Source, entries: Range<u64>) -> Result<Values> {
        let Some(cursor) = &mut self.values else {
            return Ok(entries.collect());
        };
        let values = cursor.read(store, entries.clone())?;
        let Some(sizes) = &mut self.sizes else {
            return Ok(values);
        };
        split_lists(values, sizes.read(store, entries.clone())?).map_err(|entry| {
            let (name, sizes) = (&source.names[cursor.field], &source.names[sizes.field]);
            let problem = format!("{sizes} does not add up to the length of {name}");
            Error::content(
                &source.path,
                Position::Entry(entries.start + entry as u64),
                problem,
            )
        })
    }
}

/// Cuts each entry's list into lists of the given sizes. The error is the entry where that fails.
fn split_lists(joined: Values, sizes: Values) -> std::result::Result<Values, usize> {
    let (
        Values::Lists {
            bounds: ends,
            items,
        },
        Values::Lists {
            bounds: rows,
            items: sizes,
        },
    ) = (joined, sizes)
    else {
        return Err(0);
    };
    let mut lengths = vec![0u32; sizes.len()];
    convert(&sizes, 0..sizes.len(), &mut lengths)
        .map_err(|(row, _)| rows.partition_point(|&start| start <= row) - 1)?;
    let mut bounds = vec![0];
    bounds.extend(lengths.iter().scan(0, |end, &length| {
        *end += length as usize;
        Some(*end)
    }));
    match (1..rows.len()).find(|&entry| bounds[rows[entry]] != ends[entry]) {
        Some(next_entry) => Err(next_entry - 1),
        None => Ok(items.nest(bounds).nest(rows)),
    }
}

impl Input {
    pub fn open(
        store: Box<dyn Store>,
        path: &Path,
        schema: &Schema,
        renames: &Renames,
    ) -> Result<(Source, Self)> {
        let refuse = |problem: String| Error::content(path, Position::File, problem);
        let fields = store.fields();
        let names = fields.iter().map(|field| field.name.clone()).collect();
        let mut source = Source::new(path, Position::File, names);
        let is_entry = |name: &String| name.eq_ignore_ascii_case(ENTRY);
        let mut renamed = schema.names.iter().flat_map(|ours| renames.of(ours));
        if renamed.any(|rename| is_entry(&rename.theirs)) && !source.names.iter().any(is_entry) {
            source.names.push(ENTRY.to_owned());
        }
        source.locate(schema, renames)?;
        let plan = |(ours, field): &(String, usize)| {
            Wanted::plan(&fields, *field, schema.lists.contains(ours))
        };
        let columns: std::result::Result<Vec<_>, _> = source.columns.iter().map(plan).collect();
        let mut columns = columns.map_err(refuse)?;
        let is_jagged = columns.iter().any(|column| column.is_spread);
        let event = KEYS[1].to_owned();
        if is_jagged && schema.names.contains(&event) && source.column(&event).is_none() {
            source.columns.push((event, source.names.len()));
            columns.push(Wanted::plan(&fields, source.names.len(), false).map_err(refuse)?);
            source.names.push(ENTRY.to_owned());
        }
        source.check_required(schema, renames)?;

        let cursors = columns
            .iter()
            .flat_map(|column| column.values.iter().chain(&column.sizes));
        let n_entries = |cursor: &Cursor| {
            store
                .chunks(cursor.field)
                .last()
                .map_or(0, |chunk| chunk.end)
        };
        let mut lengths = cursors.map(|cursor| (&source.names[cursor.field], n_entries(cursor)));
        let Some((name, length)) = lengths.next() else {
            let wanted = schema.names.first().map_or("", String::as_str);
            return Err(source.lacks(wanted, wanted));
        };
        if let Some((other, found)) = lengths.find(|&(_, found)| found != length) {
            return Err(refuse(format!(
                "the column {name:?} has {length} entries, but {other:?} has {found}"
            )));
        }
        let mut keys = KEYS.iter().filter_map(|key| source.column(key));
        let input = Self {
            is_entry_per_event: is_jagged && keys.all(|key| !columns[key].is_spread),
            store,
            columns,
            entries: 0..length,
            block_entries: FIRST_BLOCK_ENTRIES,
            n_rows_read: 0,
        };
        Ok((source, input))
    }

    pub fn fraction_read(&self) -> f64 {
        self.entries.start as f64 / self.entries.end.max(1) as f64
    }

    /// The next block; `None` at the end.
    pub fn read(&mut self, source: &Source, finds_events: bool) -> Result<Option<Block>> {
        self.read_columns(source, |_| true)?
            .map(|cells| Block::new(block::Cells::Typed(cells), source, finds_events))
            .transpose()
    }

    fn read_columns(
        &mut self,
        source: &Source,
        wants: impl Fn(usize) -> bool,
    ) -> Result<Option<Cells>> {
        let first_entry = self.entries.start;
        let n_entries = self.block_entries.min(self.entries.end - first_entry);
        if n_entries == 0 {
            return Ok(None);
        }
        self.entries.start += n_entries;
        let (store, entries) = (&*self.store, first_entry..self.entries.start);
        let columns: Vec<_> = self
            .columns
            .iter_mut()
            .enumerate()
            .map(|(at, column)| wants(at).then_some(column))
            .collect();
        let read = |column: Option<&mut Wanted>| {
            column.map(|column| column.read(store, source, entries.clone()))
        };
        let read: Vec<_> = columns.into_par_iter().map(read).collect();
        let mut cells = Cells {
            first_entry,
            n_entries: n_entries as usize,
            first_row: self.n_rows_read,
            n_bytes: 0,
            is_entry_per_event: self.is_entry_per_event,
            bounds: None,
            columns: Vec::new(),
        };
        for (wanted, values) in self.columns.iter().zip(read) {
            let values = values.unwrap_or(Ok(Values::U8(Vec::new())))?;
            cells.n_bytes += values.n_bytes();
            add_column(&mut cells, values, wanted.is_spread, source)?;
        }
        self.n_rows_read += cells.n_rows() as u64;
        let fitting = n_entries * BLOCK_BYTES as u64 / cells.n_bytes.max(1) as u64;
        self.block_entries = fitting.clamp(1, n_entries * MAX_GROWTH);
        Ok(Some(cells))
    }

    /// Passes over the first `count` events, and returns how many there were. It tells `admit` each
    /// id that it has to read. `None` if there is no quicker way than to read them.
    pub fn skip_events(
        &mut self,
        source: &Source,
        count: u64,
        admit: &mut dyn FnMut(EventId, Position) -> Result<()>,
    ) -> Result<Option<u64>> {
        let keys = KEYS.map(|key| source.column(key));
        if self.is_entry_per_event {
            let skipped = count.min(self.entries.end - self.entries.start);
            self.entries.start += skipped;
            return Ok(Some(skipped));
        }
        if keys == [None; 2] || self.columns.iter().any(|column| column.is_spread) {
            return Ok(None);
        }
        let (mut skipped, mut last) = (0, None);
        while let Some(cells) = self.read_columns(source, |column| keys.contains(&Some(column)))? {
            let first_entry = cells.first_entry;
            for (id, rows) in Block::new(block::Cells::Typed(cells), source, true)?.stretches {
                let entry = first_entry + rows.start as u64;
                if last.replace(id) == Some(id) {
                    continue;
                }
                if skipped == count {
                    (self.entries.start, self.block_entries) = (entry, FIRST_BLOCK_ENTRIES);
                    return Ok(Some(skipped));
                }
                admit(id, Position::Entry(entry))?;
                skipped += 1;
            }
        }
        Ok(Some(skipped))
    }
}

/// Adds a column that has a row for each entry, spreading it over rows if it is jagged.
fn add_column(cells: &mut Cells, values: Values, is_spread: bool, source: &Source) -> Result<()> {
    let values = match values {
        Values::Lists { bounds, items } if is_spread => {
            let known = cells.bounds.get_or_insert_with(|| bounds.clone());
            if let Some(entry) =
                (0..cells.n_entries).find(|&entry| known[entry + 1] != bounds[entry + 1])
            {
                let first = cells.columns.iter().position(|column| column.is_spread);
                let problem = format!(
                    "the column {:?} has {} values, but {:?} has {}",
                    source.their_name(first.unwrap_or(0)),
                    known[entry + 1] - known[entry],
                    source.their_name(cells.columns.len()),
                    bounds[entry + 1] - bounds[entry],
                );
                let position = Position::Entry(cells.first_entry + entry as u64);
                return Err(Error::content(&source.path, position, problem));
            }
            *items
        }
        values => values,
    };
    cells.columns.push(Column { values, is_spread });
    Ok(())
}
