//! How the entries of a branch hold numbers, worked out from its leaf or its C++ type.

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
    /// As many values as the entry has room for.
    Counted,
    /// A presence byte, then as `Counted`.
    Pointed,
    /// A block with a count and that many values.
    Vector,
}

/// What a `TLeaf` says about its branch.
pub(crate) struct Leaf<'a> {
    pub class: &'a str,
    /// `None` if the leaf states no length, as for a pointer member in a split collection.
    shape: Option<Shape>,
    unsigned: bool,
}

impl<'a> Leaf<'a> {
    pub(crate) fn parse(mut object: Object<'a>) -> Result<Self> {
        let mut leaf = object.body.block()?.block()?;
        leaf.tnamed()?;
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
            class: object.class,
            shape,
            unsigned,
        })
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
        let (container, element) = type_name.strip_suffix('>')?.split_once('<')?;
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

    pub(crate) fn type_name(self) -> String {
        let number = self.number;
        match self.shape {
            Shape::Fixed(1) => number.to_string(),
            Shape::Fixed(length) => format!("{number}[{length}]"),
            Shape::Counted | Shape::Pointed | Shape::Vector => format!("{number}[]"),
        }
    }

    /// The bytes of the values in one entry, checked against the number it should have.
    #[inline]
    pub(crate) fn values(self, entry: &[u8]) -> Result<&[u8]> {
        let size = self.number.size();
        let mut cursor = Cursor::new(entry);
        let count = match self.shape {
            Shape::Fixed(length) => length,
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
