//! Reads Parquet's leaf columns, and turns their levels into lists.

use std::io;
use std::ops::Range;
use std::path::{Path, PathBuf};
use std::sync::Arc;
use std::sync::atomic::{AtomicI64, Ordering};

use parquet::basic::{ConvertedType, Repetition, Type as Physical};
use parquet::column::reader::{ColumnReader, ColumnReaderImpl, get_column_reader};
use parquet::data_type::DataType;
use parquet::errors::{ParquetError, Result};
use parquet::file::metadata::ParquetMetaData;
use parquet::file::reader::Length;
use parquet::file::serialized_reader::SerializedPageReader;
use parquet::schema::types::{ColumnDescPtr, Type};

use super::guard::{ALWAYS_ALLOWED_BYTES, CheckedPages, MAX_RATIO, Source, guarded, refusal};
use crate::file::open_seekable;
use crate::typed::{Chunk, Field, Store};
use crate::{Error, Values};

/// What a value counts for against the limit on unpacked bytes.
const BYTES_PER_VALUE: u64 = 4;

struct Parquet {
    path: PathBuf,
    source: Source,
    metadata: ParquetMetaData,
    leaves: Vec<Leaf>,
    row_groups: Vec<Range<u64>>,
}

#[derive(Clone, Default)]
struct Leaf {
    name: String,
    /// For each list around it, outermost first, the definition level from which it has an element.
    lists: Vec<i16>,
    /// The level of a value that is not null.
    definition: i16,
}

fn unreadable(path: &Path, place: &str, error: ParquetError) -> Error {
    let cause = match error {
        ParquetError::General(cause) | ParquetError::EOF(cause) | ParquetError::NYI(cause) => cause,
        ParquetError::External(cause) => cause.to_string(),
        other => other.to_string(),
    };
    Error::read(
        path,
        io::Error::new(io::ErrorKind::InvalidData, format!("{place}{cause}")),
    )
}

pub(crate) fn open(path: &Path) -> crate::Result<Box<dyn Store>> {
    let source = Source::new(open_seekable(path)?).map_err(|cause| Error::read(path, cause))?;
    let metadata =
        guarded(|| super::footer::read(&source)).map_err(|error| unreadable(path, "", error))?;
    let mut leaves = Vec::new();
    for field in metadata.file_metadata().schema().get_fields() {
        find_leaves(field, Leaf::default(), 0, &mut leaves);
    }
    leaves.truncate(metadata.file_metadata().schema_descr().num_columns());
    let mut end = 0u64;
    let row_groups = metadata.row_groups().iter().map(|group| {
        let start = end;
        end = end.saturating_add(group.num_rows().max(0) as u64);
        start..end
    });
    let row_groups: Vec<_> = row_groups.collect();
    let stated = metadata.file_metadata().num_rows();
    if u64::try_from(stated) != Ok(end) {
        let cause = format!("its footer says it has {stated} rows, but its row groups have {end}");
        return Err(unreadable(path, "", refusal(cause)));
    }
    Ok(Box::new(Parquet {
        path: path.to_owned(),
        source,
        metadata,
        leaves,
        row_groups,
    }))
}

/// `n_wrappers` says how many levels from here down belong to a list's encoding, and have no name.
fn find_leaves(node: &Type, mut leaf: Leaf, n_wrappers: usize, leaves: &mut Vec<Leaf>) {
    let info = node.get_basic_info();
    if n_wrappers == 0 {
        leaf.name += if leaf.name.is_empty() { "" } else { "." };
        leaf.name += node.name();
    }
    if info.has_repetition() && info.repetition() != Repetition::REQUIRED {
        leaf.definition += 1;
        leaf.lists
            .extend((info.repetition() == Repetition::REPEATED).then_some(leaf.definition));
    }
    if node.is_primitive() {
        return leaves.push(leaf);
    }
    let n_wrappers = match (info.converted_type(), node.get_fields().len()) {
        (ConvertedType::LIST, _) => 2,
        (_, 1) => n_wrappers.saturating_sub(1),
        _ => 0,
    };
    for child in node.get_fields() {
        find_leaves(child, leaf.clone(), n_wrappers, leaves);
    }
}

impl Parquet {
    fn column(&self, field: usize) -> ColumnDescPtr {
        self.metadata.file_metadata().schema_descr().column(field)
    }
}

impl Store for Parquet {
    fn fields(&self) -> Vec<Field> {
        let describe = |(field, leaf): (usize, &Leaf)| {
            let column = self.column(field);
            let depth = match (column.physical_type(), column.converted_type()) {
                (_, ConvertedType::DECIMAL) => Err("decimals".to_owned()),
                (physical @ (Physical::INT96 | Physical::FIXED_LEN_BYTE_ARRAY), _) => {
                    Err(physical.to_string())
                }
                _ => Ok(leaf.lists.len()),
            };
            Field {
                name: leaf.name.clone(),
                depth,
            }
        };
        self.leaves.iter().enumerate().map(describe).collect()
    }

    fn chunks(&self, _: usize) -> &[Range<u64>] {
        &self.row_groups
    }

    fn open(&self, field: usize, chunk: usize) -> crate::Result<Box<dyn Chunk>> {
        let (leaf, column) = (self.leaves[field].clone(), self.column(field));
        let place = format!("column {:?}, row group {chunk}: ", leaf.name);
        let allowance = Arc::new(AtomicI64::new(0));
        let pages = guarded(|| {
            let (source, group) = (
                Arc::new(self.source.clone()),
                self.metadata.row_group(chunk),
            );
            let pages = SerializedPageReader::new(
                source,
                group.column(field),
                group.num_rows() as usize,
                None,
            )?;
            Ok(CheckedPages {
                pages: Box::new(pages),
                allowance: allowance.clone(),
            })
        });
        let pages = pages.map_err(|error| unreadable(&self.path, &place, error))?;
        use ConvertedType::{UINT_8, UINT_16, UINT_32, UINT_64};
        Ok(Box::new(ColumnChunk {
            path: self.path.clone(),
            place,
            leaf,
            is_unsigned: matches!(
                column.converted_type(),
                UINT_8 | UINT_16 | UINT_32 | UINT_64
            ),
            reader: get_column_reader(column, Box::new(pages)),
            next: 0,
            max_bytes: ALWAYS_ALLOWED_BYTES + MAX_RATIO * self.source.len(),
            allowance,
        }))
    }
}

struct ColumnChunk {
    path: PathBuf,
    place: String,
    leaf: Leaf,
    is_unsigned: bool,
    reader: ColumnReader,
    next: usize,
    /// What one read may unpack.
    max_bytes: u64,
    allowance: Arc<AtomicI64>,
}

impl Chunk for ColumnChunk {
    fn read(&mut self, entries: Range<usize>) -> crate::Result<Values> {
        guarded(|| self.decode(entries)).map_err(|error| unreadable(&self.path, &self.place, error))
    }
}

/// One read, and the levels that it gave.
struct Batch<'a> {
    n_skipped: usize,
    n_entries: usize,
    definition: Vec<i16>,
    repetition: Vec<i16>,
    allowance: &'a AtomicI64,
    max_values: i64,
}

impl Batch<'_> {
    fn read<T: DataType>(&mut self, reader: &mut ColumnReaderImpl<T>) -> Result<Vec<T::T>> {
        let mut values = Vec::new();
        // Skipping holds nothing in memory.
        self.allowance.store(i64::MAX, Ordering::Relaxed);
        let n_skipped = reader.skip_records(self.n_skipped)?;
        self.allowance.store(self.max_values, Ordering::Relaxed);
        let (n_read, ..) = reader.read_records(
            self.n_entries,
            Some(&mut self.definition),
            Some(&mut self.repetition),
            &mut values,
        )?;
        if (n_skipped, n_read) != (self.n_skipped, self.n_entries) {
            return Err(refusal("it has fewer rows than its row group"));
        }
        Ok(values)
    }
}

impl ColumnChunk {
    fn decode(&mut self, entries: Range<usize>) -> Result<Values> {
        let mut batch = Batch {
            n_skipped: entries.start - self.next,
            n_entries: entries.len(),
            definition: Vec::new(),
            repetition: Vec::new(),
            allowance: &self.allowance,
            max_values: (self.max_bytes / BYTES_PER_VALUE) as i64,
        };
        self.next = entries.end;
        let values: Values = match (&mut self.reader, self.is_unsigned) {
            (ColumnReader::BoolColumnReader(reader), _) => batch.read(reader)?.into(),
            (ColumnReader::Int32ColumnReader(reader), false) => batch.read(reader)?.into(),
            (ColumnReader::Int32ColumnReader(reader), true) => batch
                .read(reader)?
                .into_iter()
                .map(i32::cast_unsigned)
                .collect(),
            (ColumnReader::Int64ColumnReader(reader), false) => batch.read(reader)?.into(),
            (ColumnReader::Int64ColumnReader(reader), true) => batch
                .read(reader)?
                .into_iter()
                .map(i64::cast_unsigned)
                .collect(),
            (ColumnReader::FloatColumnReader(reader), _) => batch.read(reader)?.into(),
            (ColumnReader::DoubleColumnReader(reader), _) => batch.read(reader)?.into(),
            (ColumnReader::ByteArrayColumnReader(reader), _) => {
                let texts = batch.read(reader)?;
                if texts.iter().map(|text| text.len() as u64).sum::<u64>() > self.max_bytes {
                    return Err(refusal(
                        "it unpacks to more text than the limit for a file of its size",
                    ));
                }
                texts
                    .iter()
                    .map(|text| String::from_utf8_lossy(text.data()).into_owned())
                    .collect()
            }
            _ => return Err(refusal("its type cannot be read")),
        };
        let values = self
            .leaf
            .assemble(values, &batch.definition, &batch.repetition);
        values
            .filter(|values| values.len() == entries.len())
            .ok_or_else(|| refusal("its levels do not fit its values"))
    }
}

impl Leaf {
    /// Puts the nulls back between the values, and the lists around them. A null list is empty.
    fn assemble(
        &self,
        mut values: Values,
        definition: &[i16],
        repetition: &[i16],
    ) -> Option<Values> {
        let innermost = self.lists.last().copied().unwrap_or(0);
        let mut bounds = vec![Vec::new(); self.lists.len()];
        let count = |levels: &[i16]| levels.iter().filter(|&&level| level >= innermost).count();
        // Only a level that begins a list needs a look; those between are counted in bulk.
        let (mut n_items, mut n_counted) = (0, 0);
        let begins_list = |&at: &usize| (repetition[at] as usize) < self.lists.len();
        for at in (0..repetition.len()).filter(begins_list) {
            n_items += count(definition.get(n_counted..at)?);
            n_counted = at;
            for depth in repetition[at] as usize..self.lists.len() {
                let start = bounds.get(depth + 1).map_or(n_items, Vec::len);
                bounds[depth].push(start);
                if *definition.get(at)? < self.lists[depth] {
                    break;
                }
            }
        }
        if self.definition > 0 && n_items + count(&definition[n_counted..]) != values.len() {
            let items = definition.iter().filter(|&&level| level >= innermost);
            values = with_nulls(&values, items.map(|&level| level == self.definition))?;
        }
        bounds.into_iter().try_rfold(values, |values, mut bounds| {
            bounds.push(values.len());
            (bounds[0] == 0).then(|| values.nest(bounds))
        })
    }
}

/// A null becomes NaN. Other types have no such value, so they become text with empty cells.
fn with_nulls(values: &Values, is_present: impl Iterator<Item = bool>) -> Option<Values> {
    fn spread<T: Clone>(
        values: &[T],
        is_present: impl Iterator<Item = bool>,
        null: T,
    ) -> Option<Vec<T>> {
        let mut values = values.iter().cloned();
        is_present
            .map(|is_present| {
                if is_present {
                    values.next()
                } else {
                    Some(null.clone())
                }
            })
            .collect()
    }
    match values {
        Values::F32(floats) => spread(floats, is_present, f32::NAN).map(Values::from),
        Values::F64(floats) => spread(floats, is_present, f64::NAN).map(Values::from),
        _ => {
            let texts: Vec<_> = (0..values.len()).map(|row| values.text(row)).collect();
            spread(&texts, is_present, String::new()).map(Values::from)
        }
    }
}
