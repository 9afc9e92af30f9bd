//! A column in memory.

use std::mem::discriminant;
use std::ops::Range;

/// A column to write. `Vec`s and iterators of numbers and strings convert into it, and ROOT and
/// Parquet files keep its type.
#[derive(Clone, Debug, PartialEq)]
#[non_exhaustive]
pub enum Values {
    /// Flags. CSV has 0 and 1.
    Bool(Vec<bool>),
    /// Unsigned integers of 8 bits.
    U8(Vec<u8>),
    /// Unsigned integers of 16 bits.
    U16(Vec<u16>),
    /// Unsigned integers of 32 bits.
    U32(Vec<u32>),
    /// Unsigned integers of 64 bits.
    Unsigned(Vec<u64>),
    /// Signed integers of 32 bits.
    I32(Vec<i32>),
    /// Signed integers of 64 bits.
    Signed(Vec<i64>),
    /// Floats. CSV has the fewest digits that read back exactly.
    F32(Vec<f32>),
    /// Doubles, written likewise.
    F64(Vec<f64>),
    /// Text. In CSV, what a spreadsheet would run as a formula gets a leading `'`.
    Text(Vec<String>),
    /// Text from a fixed set, which needs no allocation per row.
    Labels(Vec<&'static str>),
    /// A list per row, blank-separated in CSV. See [`Values::lists`].
    #[non_exhaustive]
    Lists {
        /// Where each list begins in `items`, and where the last ends.
        bounds: Vec<usize>,
        /// All the lists, one after another.
        items: Box<Values>,
    },
}

macro_rules! columns {
    ($($variant:ident: $value:ty),+) => {
        $(
            impl FromIterator<$value> for Values {
                fn from_iter<I: IntoIterator<Item = $value>>(values: I) -> Self {
                    Self::$variant(values.into_iter().collect())
                }
            }

            impl From<&[$value]> for Values {
                fn from(values: &[$value]) -> Self {
                    Self::$variant(values.to_vec())
                }
            }

            impl From<Vec<$value>> for Values {
                fn from(values: Vec<$value>) -> Self {
                    Self::$variant(values)
                }
            }
        )+

        impl Values {
            /// The number of rows.
            pub fn len(&self) -> usize {
                match self {
                    $(Self::$variant(values) => values.len(),)+
                    Self::Lists { bounds, .. } => bounds.len().saturating_sub(1),
                }
            }

            /// The memory that the values take.
            pub(crate) fn n_bytes(&self) -> usize {
                let text_bytes = match self {
                    Self::Text(texts) => texts.iter().map(String::len).sum(),
                    _ => 0,
                };
                text_bytes + match self {
                    $(Self::$variant(values) => size_of_val(&values[..]),)+
                    Self::Lists { bounds, items } => size_of_val(&bounds[..]) + items.n_bytes(),
                }
            }

            /// A column of the same type without rows.
            pub(crate) fn blank(&self) -> Self {
                match self {
                    $(Self::$variant(_) => Self::$variant(Vec::new()),)+
                    Self::Lists { items, .. } => items.blank().nest(vec![0]),
                }
            }

            /// A copy of those rows, in that order.
            pub(crate) fn select(&self, rows: &[usize]) -> Self {
                match self {
                    $(Self::$variant(values) => rows.iter().map(|&row| <$value>::clone(&values[row])).collect(),)+
                    Self::Lists { .. } => {
                        let mut selection = self.blank();
                        rows.iter().for_each(|&row| selection.extend(self, row..row + 1));
                        selection
                    }
                }
            }

            /// Whether a row differs from the one before.
            pub(crate) fn changes_at(&self, row: usize) -> bool {
                match self {
                    $(Self::$variant(values) => values[row] != values[row - 1],)+
                    Self::Lists { .. } => self.slice(row..row + 1) != self.slice(row - 1..row),
                }
            }

            /// Appends rows of a column of the same type.
            pub(crate) fn extend(&mut self, other: &Self, rows: Range<usize>) {
                match (self, other) {
                    $((Self::$variant(values), Self::$variant(more)) => values.extend_from_slice(&more[rows]),)+
                    (Self::Lists { bounds, items }, Self::Lists { bounds: more, items: more_items }) => {
                        let (first, before) = (more[rows.start], items.len());
                        bounds.extend(more[rows.start + 1..=rows.end].iter().map(|end| end - first + before));
                        items.extend(more_items, first..more[rows.end]);
                    }
                    _ => panic!("the type of a column changed"),
                }
            }
        }
    };
}

columns!(Bool: bool, U8: u8, U16: u16, U32: u32, Unsigned: u64, I32: i32, Signed: i64, F32: f32, F64: f64, Text: String, Labels: &'static str);

impl Values {
    /// A column of lists of numbers.
    pub fn lists<T: Copy>(lists: impl IntoIterator<Item: IntoIterator<Item = T>>) -> Self
    where
        Self: From<Vec<T>>,
    {
        let (mut bounds, mut items) = (vec![0], Vec::new());
        for list in lists {
            items.extend(list);
            bounds.push(items.len());
        }
        Self::from(items).nest(bounds)
    }

    /// Whether there are no rows.
    pub fn is_empty(&self) -> bool {
        self.len() == 0
    }

    /// Cuts the rows into lists. `bounds` ascends from 0 to their number.
    pub(crate) fn nest(self, bounds: Vec<usize>) -> Self {
        let items = Box::new(self);
        Self::Lists { bounds, items }
    }

    pub(crate) fn slice(&self, rows: Range<usize>) -> Self {
        let mut slice = self.blank();
        slice.extend(self, rows);
        slice
    }

    /// The same lists, with each value as text.
    pub(crate) fn into_text(self) -> Self {
        match self {
            Self::Lists { bounds, items } => items.into_text().nest(bounds),
            Self::Text(_) => self,
            _ => (0..self.len()).map(|row| self.text(row)).collect(),
        }
    }

    pub(crate) fn has_type_of(&self, other: &Self) -> bool {
        match (self, other) {
            (Self::Lists { items, .. }, Self::Lists { items: others, .. }) => {
                items.has_type_of(others)
            }
            _ => discriminant(self) == discriminant(other),
        }
    }

    /// Appends a row's text, without quotes.
    #[inline]
    pub(crate) fn format(&self, row: usize, text: &mut Vec<u8>) {
        let (mut integer, mut float) = (itoa::Buffer::new(), zmij::Buffer::new());
        let cell = match self {
            Self::Bool(values) => integer.format(u8::from(values[row])),
            Self::U8(values) => integer.format(values[row]),
            Self::U16(values) => integer.format(values[row]),
            Self::U32(values) => integer.format(values[row]),
            Self::Unsigned(values) => integer.format(values[row]),
            Self::I32(values) => integer.format(values[row]),
            Self::Signed(values) => integer.format(values[row]),
            Self::F32(values) => float.format(values[row]),
            Self::F64(values) => float.format(values[row]),
            Self::Text(values) => &values[row],
            Self::Labels(values) => values[row],
            Self::Lists { bounds, items } => {
                for item in bounds[row]..bounds[row + 1] {
                    text.extend((item > bounds[row]).then_some(b' '));
                    items.format(item, text);
                }
                return;
            }
        };
        text.extend_from_slice(cell.as_bytes());
    }

    pub(crate) fn text(&self, row: usize) -> String {
        let mut text = Vec::new();
        self.format(row, &mut text);
        String::from_utf8_lossy(&text).into_owned()
    }
}
