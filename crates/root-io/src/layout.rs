//! How the entries of a branch hold numbers, worked out from its leaf or its C++ type.

use std::borrow::Cow;

use crate::cursor::Cursor;
use crate::error::Result;
use crate::number::NumberType::{self, *};
use crate::objects::Object;

#[derive(Clone, Copy, Debug)]
pub(crate) struct Layout {
    pub number: NumberType,
    pub shape: Shape,
}

#[derive(Clone, Copy, Debug, PartialEq)]
pub(crate) enum Shape {
    /// This many values; 1 for a scalar.
    Fixed(usize),
    /// One leaf of a list: `length` values that start at `offset` in an entry of `entry_size` bytes.
    Field {
        length: usize,
        offset: usize,
        entry_size: usize,
    },
    /// As many values as the entry has room for.
    Counted,
    /// A presence byte, then as `Counted`.
    Pointed,
    /// A block with a count and that many values.
    Vector,
}

/// What a `TLeaf` says about its branch.
pub(crate) struct Leaf<'a> {
    pub name: Cow<'a, str>,
    class: &'a str,
    /// `None` if the leaf states no length, as for a pointer member in a split collection.
    shape: Option<Shape>,
    unsigned: bool,
}

impl<'a> Leaf<'a> {
    pub(crate) fn parse(mut object: Object<'a>) -> Result<Self> {
        let mut leaf = object.body.block()?.block()?;
        let name = leaf.tnamed()?;
        let length = usize::try_from(leaf.number::<i32>()?).ok();
        leaf.bytes(4 + 4 + 1)?; // size of a value, offset, whether it has a range
        let unsigned = leaf.number()?;
        let has_counter = leaf.number::<u32>()? != 0;
        let shape = if has_counter {
            Some(Shape::Counted)
        } else {
            length.map(Shape::Fixed)
        };
        Ok(Self {
            name,
            class: object.class,
            shape,
            unsigned,
        })
    }

    /// What to call a leaf that has no [`Layout`].
    pub(crate) fn type_name(&self) -> &str {
        match self.class {
            "TLeafC" => "char*",
            "TLeafF16" => "Float16_t",
            "TLeafD32" => "Double32_t",
            other => other,
        }
    }
}

impl Layout {
    /// The layout of a plain branch with this one leaf.
    pub(crate) fn of_leaf(leaf: &Leaf<'_>) -> Option<Self> {
        let (signed, unsigned) = match leaf.class {
            "TLeafO" => (Bool, Bool),
            "TLeafB" => (I8, U8),
            "TLeafS" => (I16, U16),
            "TLeafI" => (I32, U32),
            "TLeafL" | "TLeafG" => (I64, U64),
            "TLeafF" => (F32, F32),
            "TLeafD" => (F64, F64),
            _ => return None,
        };
        Some(Self {
            number: if leaf.unsigned { unsigned } else { signed },
            shape: leaf.shape?,
        })
    }

    /// The layout of each leaf of a list such as `x/F:n/I`, if all are numeric and of fixed length.
    pub(crate) fn of_leaf_list(leaves: &[Leaf<'_>]) -> Option<Vec<Self>> {
        let mut fields = Vec::new();
        let mut entry_size = 0usize;
        for leaf in leaves {
            let Self {
                number,
                shape: Shape::Fixed(length),
            } = Self::of_leaf(leaf)?
            else {
                return None;
            };
            fields.push((number, length, entry_size));
            entry_size = entry_size.checked_add(length.checked_mul(number.size())?)?;
        }
        let layout = |(number, length, offset)| Self {
            number,
            shape: Shape::Field {
                length,
                offset,
                entry_size,
            },
        };
        Some(fields.into_iter().map(layout).collect())
    }

    /// The layout of a numeric member of a split class, from ROOT's code for its type.
    ///
    /// Codes go up by 20 for a fixed array and by 40 for an array held by pointer.
    pub(crate) fn of_member(type_code: i32, leaf: &Leaf<'_>, in_collection: bool) -> Option<Self> {
        let number = match type_code % 20 {
            1 => I8,
            2 => I16,
            3 | 6 => I32,
            4 | 16 => I64,
            5 => F32,
            8 => F64,
            11 => U8,
            12 => U16,
            13 => U32,
            14 | 17 => U64,
            18 => Bool,
            _ => return None,
        };
        let shape = match (type_code / 20, in_collection) {
            (0 | 1, false) => leaf.shape?,
            (0 | 1, true) => Shape::Counted,
            (2, false) => Shape::Pointed,
            _ => return None,
        };
        Some(Self { number, shape })
    }

    /// The layout of a C++ type such as `vector<float>`.
    pub(crate) fn of_container(type_name: &str) -> Option<Self> {
        let (container, arguments) = type_name.strip_suffix('>')?.split_once('<')?;
        // An allocator may follow, as in the snapshots of early RDataFrame versions.
        let element = arguments.split(',').next()?;
        let number = match element {
            "bool" | "Bool_t" => Bool,
            "char" | "signed char" | "Char_t" | "int8_t" => I8,
            "unsigned char" | "UChar_t" | "uint8_t" => U8,
            "short" | "Short_t" | "int16_t" => I16,
            "unsigned short" | "UShort_t" | "uint16_t" => U16,
            "int" | "Int_t" | "int32_t" => I32,
            "unsigned int" | "UInt_t" | "uint32_t" => U32,
            "long" | "long long" | "Long_t" | "Long64_t" | "int64_t" => I64,
            "unsigned long" | "unsigned long long" | "ULong_t" | "ULong64_t" | "uint64_t" => U64,
            "float" | "Float_t" => F32,
            "double" | "Double_t" => F64,
            _ => return None,
        };
        matches!(container, "vector" | "ROOT::VecOps::RVec").then_some(Self {
            number,
            shape: Shape::Vector,
        })
    }

    /// The number of values in an entry, unless it varies.
    pub(crate) fn length(self) -> Option<usize> {
        match self.shape {
            Shape::Fixed(length) | Shape::Field { length, .. } => Some(length),
            Shape::Counted | Shape::Pointed | Shape::Vector => None,
        }
    }

    pub(crate) fn type_name(self) -> String {
        let number = self.number;
        match self.length() {
            Some(1) => number.to_string(),
            Some(length) => format!("{number}[{length}]"),
            None => format!("{number}[]"),
        }
    }

    /// The bytes of the values in one entry, checked against the number it should have.
    #[inline]
    pub(crate) fn values(self, entry: &[u8]) -> Result<&[u8]> {
        let size = self.number.size();
        let mut cursor = Cursor::new(entry);
        let count = match self.shape {
            Shape::Fixed(length) => length,
            Shape::Field {
                length,
                offset,
                entry_size,
            } => {
                if entry.len() != entry_size {
                    let found = entry.len();
                    return Err(cursor.damaged(format!(
                        "the leaves take {entry_size} bytes, but there are {found}"
                    )));
                }
                return Ok(&entry[offset..][..length * size]);
            }
            Shape::Counted => entry.len() / size,
            Shape::Pointed => {
                cursor.bytes(1)?;
                cursor.remaining() / size
            }
            Shape::Vector => {
                let count = cursor.clone().block()?.count()?;
                cursor.bytes(4 + 2 + 4)?; // byte count, version, count
                count
            }
        };
        let found = cursor.remaining();
        if count.checked_mul(size) != Some(found) {
            return Err(cursor.damaged(format!(
                "{found} bytes are not {count} values of {}",
                self.number
            )));
        }
        cursor.bytes(found)
    }
}
