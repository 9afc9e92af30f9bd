//! Writes Parquet without nulls, compressed with ZSTD.

use std::io;
use std::sync::Arc;

use bytes::Bytes;
use parquet::basic::{
    Compression, ConvertedType, LogicalType, Repetition, Type as Physical, ZstdLevel,
};
use parquet::column::writer::{ColumnCloseResult, ColumnWriter, get_column_writer};
use parquet::data_type::ByteArray;
use parquet::errors::{ParquetError, Result};
use parquet::file::metadata::KeyValue;
use parquet::file::properties::{EnabledStatistics, WriterProperties, WriterPropertiesPtr};
use parquet::file::writer::{SerializedFileWriter, SerializedPageWriter, TrackedWrite};
use parquet::schema::types::{ColumnDescPtr, Type};
use rayon::prelude::*;

use crate::typed::METADATA_KEY;
use crate::typed::output::{Group, Shape};
use crate::{AtomicFile, Values};

pub(crate) struct Sink {
    /// The file, until its columns are final and `writer` takes it.
    file: Option<AtomicFile>,
    writer: Option<SerializedFileWriter<AtomicFile>>,
}

/// Keeps the kind of the system's errors, such as a full disk.
fn io_error(error: ParquetError) -> io::Error {
    match error {
        ParquetError::External(cause) => cause
            .downcast()
            .map_or_else(io::Error::other, |cause| *cause),
        other => io::Error::other(other),
    }
}

impl Sink {
    pub fn new(file: AtomicFile) -> Self {
        Self {
            file: Some(file),
            writer: None,
        }
    }

    pub(in crate::typed) fn write(&mut self, shape: &Shape, groups: Vec<Group>) -> io::Result<()> {
        if let Some(file) = self.file.take() {
            self.writer = Some(start(file, shape).map_err(io_error)?);
        }
        let writer = self.writer.as_mut().ok_or(io::ErrorKind::InvalidInput)?;
        write_groups(writer, groups).map_err(io_error)
    }

    pub fn finish(self, metadata: Option<String>) -> io::Result<AtomicFile> {
        let mut writer = self.writer.ok_or(io::ErrorKind::InvalidInput)?;
        if let Some(text) = metadata {
            writer.append_key_value_metadata(KeyValue::new(METADATA_KEY.to_owned(), text));
        }
        writer.into_inner().map_err(io_error)
    }
}

fn start(file: AtomicFile, shape: &Shape) -> Result<SerializedFileWriter<AtomicFile>> {
    let fields = shape
        .names
        .iter()
        .zip(&shape.blanks)
        .map(|(name, values)| field(name, values));
    let schema = Type::group_type_builder("schema")
        .with_fields(fields.collect::<Result<_>>()?)
        .build()?;
    let mut properties = WriterProperties::builder()
        .set_compression(Compression::ZSTD(ZstdLevel::try_new(1)?))
        .set_dictionary_enabled(false)
        .set_statistics_enabled(EnabledStatistics::None)
        .set_offset_index_disabled(true);
    // The ids' ranges let other readers pass over row groups.
    for key in crate::events::KEYS {
        properties = properties.set_column_statistics_enabled(key.into(), EnabledStatistics::Chunk);
    }
    SerializedFileWriter::new(file, Arc::new(schema), Arc::new(properties.build()))
}

fn field(name: &str, values: &Values) -> Result<Arc<Type>> {
    let (physical, meaning) = match values {
        Values::Bool(_) => (Physical::BOOLEAN, ConvertedType::NONE),
        Values::U8(_) => (Physical::INT32, ConvertedType::UINT_8),
        Values::U16(_) => (Physical::INT32, ConvertedType::UINT_16),
        Values::U32(_) => (Physical::INT32, ConvertedType::UINT_32),
        Values::Unsigned(_) => (Physical::INT64, ConvertedType::UINT_64),
        Values::I32(_) => (Physical::INT32, ConvertedType::NONE),
        Values::Signed(_) => (Physical::INT64, ConvertedType::NONE),
        Values::F32(_) => (Physical::FLOAT, ConvertedType::NONE),
        Values::F64(_) => (Physical::DOUBLE, ConvertedType::NONE),
        Values::Text(_) | Values::Labels(_) => (Physical::BYTE_ARRAY, ConvertedType::UTF8),
        Values::Lists { items, .. } => {
            let list = Type::group_type_builder("list").with_repetition(Repetition::REPEATED);
            let list = list.with_fields(vec![field("element", items)?]).build()?;
            let outer = Type::group_type_builder(name).with_repetition(Repetition::REQUIRED);
            let outer = outer
                .with_logical_type(Some(LogicalType::List))
                .with_fields(vec![Arc::new(list)]);
            return outer.build().map(Arc::new);
        }
    };
    let leaf = Type::primitive_type_builder(name, physical).with_repetition(Repetition::REQUIRED);
    leaf.with_converted_type(meaning).build().map(Arc::new)
}

fn write_groups(writer: &mut SerializedFileWriter<AtomicFile>, groups: Vec<Group>) -> Result<()> {
    let (columns, properties) = (writer.schema_descr().columns(), writer.properties());
    let pack_group = |group: Group| {
        let group = group.into_par_iter().zip(columns);
        group
            .map(|(values, column)| pack(values, column.clone(), properties.clone()))
            .collect()
    };
    let packed: Vec<Result<Vec<_>>> = groups.into_par_iter().map(pack_group).collect();
    for chunks in packed {
        let mut row_group = writer.next_row_group()?;
        for (bytes, description) in chunks? {
            row_group.append_column(&bytes, description)?;
        }
        row_group.close()?;
    }
    Ok(())
}

/// Parquet's form of lists: for each value or empty list, how many lists around it are not empty,
/// and how many of them it does not begin.
#[derive(Default)]
struct Levels {
    definition: Vec<i16>,
    repetition: Vec<i16>,
}

impl Levels {
    fn push_list(&mut self, bounds: &[Vec<usize>], list: usize, depth: i16, repetition: i16) {
        let items = bounds[0][list]..bounds[0][list + 1];
        if items.is_empty() {
            self.definition.push(depth);
            self.repetition.push(repetition);
        } else if bounds.len() == 1 {
            let end = self.definition.len() + items.len();
            self.definition.resize(end, depth + 1);
            self.repetition.push(repetition);
            self.repetition.resize(end, depth + 1);
        } else {
            for item in items.clone() {
                let repetition = if item == items.start {
                    repetition
                } else {
                    depth + 1
                };
                self.push_list(&bounds[1..], item, depth + 1, repetition);
            }
        }
    }
}

fn pack(
    mut values: Values,
    column: ColumnDescPtr,
    properties: WriterPropertiesPtr,
) -> Result<(Bytes, ColumnCloseResult)> {
    let (n_entries, mut all_bounds, mut levels) = (values.len(), Vec::new(), Levels::default());
    while let Values::Lists { bounds, items } = values {
        all_bounds.push(bounds);
        values = *items;
    }
    let is_nested = !all_bounds.is_empty();
    if is_nested {
        (0..n_entries).for_each(|entry| levels.push_list(&all_bounds, entry, 0, 0));
    }
    let mut bytes = TrackedWrite::new(Vec::new());
    let mut writer = get_column_writer(
        column,
        properties,
        Box::new(SerializedPageWriter::new(&mut bytes)),
    );
    macro_rules! write {
        ($writer:ident, $values:expr) => {
            $writer.write_batch(
                &$values,
                is_nested.then_some(&levels.definition[..]),
                is_nested.then_some(&levels.repetition[..]),
            )
        };
        ($writer:ident, $values:ident, $convert:expr) => {
            write!(
                $writer,
                $values.into_iter().map($convert).collect::<Vec<_>>()
            )
        };
    }
    match (&mut writer, values) {
        (ColumnWriter::BoolColumnWriter(writer), Values::Bool(values)) => write!(writer, values),
        (ColumnWriter::Int32ColumnWriter(writer), Values::U8(values)) => {
            write!(writer, values, i32::from)
        }
        (ColumnWriter::Int32ColumnWriter(writer), Values::U16(values)) => {
            write!(writer, values, i32::from)
        }
        (ColumnWriter::Int32ColumnWriter(writer), Values::U32(values)) => {
            write!(writer, values, u32::cast_signed)
        }
        (ColumnWriter::Int32ColumnWriter(writer), Values::I32(values)) => write!(writer, values),
        (ColumnWriter::Int64ColumnWriter(writer), Values::Unsigned(values)) => {
            write!(writer, values, u64::cast_signed)
        }
        (ColumnWriter::Int64ColumnWriter(writer), Values::Signed(values)) => write!(writer, values),
        (ColumnWriter::FloatColumnWriter(writer), Values::F32(values)) => write!(writer, values),
        (ColumnWriter::DoubleColumnWriter(writer), Values::F64(values)) => write!(writer, values),
        (ColumnWriter::ByteArrayColumnWriter(writer), Values::Text(texts)) => {
            write!(writer, texts, |text| ByteArray::from(text.into_bytes()))
        }
        (ColumnWriter::ByteArrayColumnWriter(writer), Values::Labels(labels)) => {
            write!(writer, labels, |label| ByteArray::from(Bytes::from(label)))
        }
        _ => unreachable!("the schema was made from these columns"),
    }?;
    let description = writer.close()?;
    Ok((bytes.into_inner()?.into(), description))
}
