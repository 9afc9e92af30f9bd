//! The tree of an RNTuple's fields, and the columns that hold them.

use super::envelope::Reader;
use super::pages::{column_type, is_index};
use crate::error::{Error, Result};
use crate::key::{MAX_PATH_BYTES, name_too_long};

// A field's role.
const PLAIN: u16 = 0;
const COLLECTION: u16 = 1;
const RECORD: u16 = 2;
const IS_ARRAY: u16 = 1;
const IS_DEFERRED: u16 = 1;
const CHARACTER: u16 = 0x02;
const MAX_LEVELS: usize = 8;
/// These are stored as collections of none or one, and must not pass for lists.
const NULLABLE: [&str; 2] = ["std::optional<", "std::unique_ptr<"];

#[derive(Default)]
pub(super) struct Schema {
    fields: Vec<Field>,
    columns: Vec<Column>,
}

struct Field {
    /// Its own id at the top.
    parent: usize,
    role: u16,
    name: String,
    type_name: String,
    array_length: Option<u64>,
    /// Its own, or for a projected field those of its source.
    columns: Vec<usize>,
}

struct Column {
    code: u16,
    /// A field may be stored in several ways, and each cluster picks one.
    representation: u16,
    /// Whether it was added after the first entry.
    begins_late: bool,
}

#[derive(Clone, Debug)]
pub(super) enum Level {
    Fixed(usize),
    /// The columns that may hold where its lists end.
    Indexed(Vec<usize>),
    /// Stored likewise, but each list has one value or is a null.
    Nullable(Vec<usize>),
}

/// The way from the top to a field.
#[derive(Clone, Debug, Default)]
pub(super) struct Path {
    pub name: String,
    /// The field's type, or that of the first on the way that cannot be read.
    pub type_name: String,
    pub is_readable: bool,
    pub is_text: bool,
    pub levels: Vec<Level>,
    /// The columns that may hold its values.
    pub values: Vec<usize>,
    /// Whether the next field on the way is a member, and so has a name.
    is_record: bool,
}

impl Path {
    /// How many levels of lists lie around its numbers or texts, if it can be read.
    pub fn depth(&self) -> Option<usize> {
        let lists = self
            .levels
            .iter()
            .filter(|level| !matches!(level, Level::Nullable(_)));
        self.is_readable
            .then(|| lists.count() - usize::from(self.is_text))
    }
}

impl Schema {
    /// Adds the fields and columns of the header or of the footer.
    pub fn extend(&mut self, mut reader: Reader<'_>) -> Result<()> {
        self.fields.extend(reader.records(|mut record| {
            record.skip(4 + 4)?; // versions
            let (parent, role, flags) = (record.u32()? as usize, record.u16()?, record.u16()?);
            let (name, type_name) = (record.string()?, record.string()?);
            record.string()?; // alias of the type
            record.string()?; // description
            let array_length = (flags & IS_ARRAY != 0).then(|| record.u64()).transpose()?;
            Ok(Field {
                parent,
                role,
                name,
                type_name,
                array_length,
                columns: Vec::new(),
            })
        })?);
        reader.records(|mut record| {
            let (code, _bits, field, flags) =
                (record.u16()?, record.u16()?, record.u32()?, record.u16()?);
            let representation = record.u16()?;
            let begins_late = flags & IS_DEFERRED != 0 && record.u64()?.cast_signed() > 0;
            self.columns.push(Column {
                code,
                representation,
                begins_late,
            });
            self.attach(self.columns.len() - 1, field, &record)
        })?;
        reader.records(|mut alias| self.attach(alias.u32()? as usize, alias.u32()?, &alias))?;
        Ok(())
    }

    fn attach(&mut self, column: usize, field: u32, record: &Reader<'_>) -> Result<()> {
        let owner = self
            .fields
            .get_mut(field as usize)
            .filter(|_| column < self.columns.len());
        let owner = owner.ok_or_else(|| {
            record.damaged(format!("there is no field {field} with a column {column}"))
        })?;
        owner.columns.push(column);
        Ok(())
    }

    pub fn types(&self) -> Vec<u16> {
        self.columns.iter().map(|column| column.code).collect()
    }

    /// The path of each field that has no others below it.
    pub fn leaves(&self) -> Result<Vec<Path>> {
        let top = Path {
            is_readable: true,
            is_record: true,
            ..Path::default()
        };
        let (mut paths, mut is_leaf) = (Vec::new(), vec![true; self.fields.len()]);
        for (id, field) in self.fields.iter().enumerate() {
            let parent = match paths.get(field.parent) {
                Some(parent) => parent,
                None if field.parent == id => &top,
                None => {
                    return Err(Error::damaged(
                        0,
                        format!("field {id} comes before its parent"),
                    ));
                }
            };
            is_leaf[field.parent] = field.parent == id;
            let path = self.descend(parent.clone(), field)?;
            paths.push(path);
        }
        let leaves = paths
            .into_iter()
            .zip(is_leaf)
            .filter(|(_, is_leaf)| *is_leaf);
        let finish = |(path, _): (Path, _)| Path {
            is_readable: path.is_readable && !path.values.is_empty(),
            ..path
        };
        Ok(leaves.map(finish).collect())
    }

    fn descend(&self, mut path: Path, field: &Field) -> Result<Path> {
        // A base class is a member whose name starts with a colon.
        if path.is_record && !field.name.starts_with(':') {
            path.name += if path.name.is_empty() { "" } else { "." };
            path.name += &field.name;
        }
        if path.name.len().max(field.type_name.len()) >= MAX_PATH_BYTES {
            return Err(name_too_long());
        }
        path.is_record = field.role == RECORD;
        if !path.is_readable {
            return Ok(path);
        }
        let columns = || field.columns.iter().map(|&id| &self.columns[id]);
        let (indices, values): (Vec<_>, Vec<_>) = field
            .columns
            .iter()
            .partition(|&&id| is_index(self.columns[id].code));
        let fault = if columns().any(|column| column_type(column.code).is_none()) {
            " of reduced precision or varying type"
        } else if columns().any(|column| column.begins_late) {
            " added after the first entry"
        } else {
            ""
        };
        path.type_name = format!("{}{fault}", field.type_name);
        let n_ways = columns()
            .map(|column| usize::from(column.representation) + 1)
            .max()
            .unwrap_or(0);
        let is_text = |&id: &usize| self.columns[id].code == CHARACTER;
        let length = field
            .array_length
            .and_then(|length| usize::try_from(length).ok());
        path.is_readable = path.values.is_empty()
            && fault.is_empty()
            && path.levels.len() < MAX_LEVELS
            && indices.len().max(values.len()) <= n_ways.min(MAX_LEVELS);
        let is_nullable = NULLABLE
            .iter()
            .any(|name| field.type_name.starts_with(name));
        match (field.role, length, indices.is_empty(), values.is_empty()) {
            _ if !path.is_readable => {}
            (PLAIN | RECORD, None, true, true) => {}
            (PLAIN, None, true, false) => path.values = values,
            (PLAIN, Some(length @ 1..), true, true) => path.levels.push(Level::Fixed(length)),
            (COLLECTION, None, false, true) if is_nullable => {
                path.levels.push(Level::Nullable(indices))
            }
            (COLLECTION, None, false, true) => path.levels.push(Level::Indexed(indices)),
            (PLAIN, None, false, false) if values.iter().all(is_text) => {
                path.levels.push(Level::Indexed(indices));
                (path.values, path.is_text) = (values, true);
            }
            _ => path.is_readable = false,
        }
        Ok(path)
    }
}
