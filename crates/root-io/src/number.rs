//! The numeric types of a ROOT file and the conversions between them.

use std::fmt;
use std::ops::Range;

use crate::branch::Branch;
use crate::error::{Error, Result};

/// A type that values can be read as: `bool`, the integers of 8 to 64 bits, `f32` and `f64`.
pub trait Number: Stored {}

/// Seals [`Number`]: the crate does not export it.
pub trait Stored: Copy + fmt::Display {
    const TYPE: NumberType;
    /// Reads a big-endian value from exactly `size_of::<Self>()` bytes.
    fn decode(bytes: &[u8]) -> Self;
    /// Writes it likewise.
    fn encode(self, bytes: &mut [u8]);
    fn from_integer(value: i128) -> Option<Self>;
    fn from_float(value: f64) -> Option<Self> {
        (value.fract() == 0.0)
            .then_some(value as i128)
            .and_then(Self::from_integer)
    }
    fn convert<T: Stored>(self) -> Option<T>;
}

macro_rules! number_types {
    ($($variant:ident: $rust:ident),*) => {
        /// How a branch stores its numbers. Displays as the Rust type's name.
        #[derive(Clone, Copy, Debug, PartialEq, Eq)]
        #[non_exhaustive]
        pub enum NumberType {
            $(#[doc = concat!("`", stringify!($rust), "`")] $variant,)*
        }

        /// Numbers in their stored type.
        #[derive(Clone, Debug, PartialEq)]
        pub enum Numbers {
            $(#[doc = concat!("`", stringify!($rust), "`")] $variant(Vec<$rust>),)*
        }

        impl Numbers {
            pub(crate) fn len(&self) -> usize {
                match self { $(Self::$variant(values) => values.len(),)* }
            }

            pub(crate) fn number_type(&self) -> NumberType {
                match self { $(Self::$variant(_) => NumberType::$variant,)* }
            }

            /// Appends them, big-endian.
            pub(crate) fn encode(&self, out: &mut Vec<u8>) {
                match self { $(Self::$variant(values) => encode_all(values, out),)* }
            }
        }

        impl NumberType {
            pub(crate) fn big_endian(self, bytes: &[u8]) -> Numbers {
                match self { $(Self::$variant => Numbers::$variant(decode_all(bytes).collect()),)* }
            }

            /// Entries of a branch of this type, and their offsets.
            pub(crate) fn read(self, branch: &Branch, entries: Range<u64>) -> Result<(Numbers, Vec<usize>)> {
                match self {
                    $(Self::$variant => branch.values(entries).map(|column| (Numbers::$variant(column.values), column.offsets)),)*
                }
            }

            pub(crate) fn size(self) -> usize {
                match self { $(Self::$variant => size_of::<$rust>(),)* }
            }

            /// Appends the values of this type in `bytes` to `out`, converted.
            pub(crate) fn append<T: Number>(self, bytes: &[u8], out: &mut Vec<T>) -> Result<()> {
                match self { $(Self::$variant => append::<$rust, T>(bytes, out),)* }
            }
        }

        impl fmt::Display for NumberType {
            fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
                f.pad(match self { $(Self::$variant => stringify!($rust),)* })
            }
        }

        $(impl Number for $rust {})*
    };
}

number_types!(Bool: bool, I8: i8, U8: u8, I16: i16, U16: u16, I32: i32, U32: u32, I64: i64, U64: u64, F32: f32, F64: f64);

macro_rules! stored {
    ($($variant:ident: $rust:ident),*; $conversions:tt) => { $(stored!(@one $variant $rust $conversions);)* };
    (@one $variant:ident $rust:ident { $($conversions:tt)* }) => {
        impl Stored for $rust {
            const TYPE: NumberType = NumberType::$variant;
            #[inline]
            fn decode(bytes: &[u8]) -> Self {
                Self::from_be_bytes(bytes.try_into().expect("callers cut the bytes to size"))
            }
            #[inline]
            fn encode(self, bytes: &mut [u8]) {
                bytes.copy_from_slice(&self.to_be_bytes());
            }
            $($conversions)*
        }
    };
}

stored!(I8: i8, U8: u8, I16: i16, U16: u16, I32: i32, U32: u32, I64: i64, U64: u64; {
    #[inline]
    fn from_integer(value: i128) -> Option<Self> {
        value.try_into().ok()
    }
    fn convert<T: Stored>(self) -> Option<T> {
        T::from_integer(self.into())
    }
});

stored!(F32: f32, F64: f64; {
    #[inline]
    fn from_integer(value: i128) -> Option<Self> {
        Some(value as Self)
    }
    #[inline]
    fn from_float(value: f64) -> Option<Self> {
        let rounded = value as Self;
        (rounded.is_finite() == value.is_finite()).then_some(rounded)
    }
    #[allow(clippy::useless_conversion, reason = "f32 shares this body")]
    fn convert<T: Stored>(self) -> Option<T> {
        T::from_float(self.into())
    }
});

impl Stored for bool {
    const TYPE: NumberType = NumberType::Bool;
    #[inline]
    fn decode(bytes: &[u8]) -> Self {
        bytes != [0]
    }
    #[inline]
    fn encode(self, bytes: &mut [u8]) {
        bytes[0] = self.into();
    }
    #[inline]
    fn from_integer(value: i128) -> Option<Self> {
        matches!(value, 0 | 1).then_some(value == 1)
    }
    fn convert<T: Stored>(self) -> Option<T> {
        T::from_integer(self.into())
    }
}

pub(crate) fn decode_all<T: Stored>(bytes: &[u8]) -> impl Iterator<Item = T> {
    bytes.chunks_exact(size_of::<T>()).map(T::decode)
}

pub(crate) fn encode_all<T: Stored>(values: &[T], out: &mut Vec<u8>) {
    let start = out.len();
    out.resize(start + size_of_val(values), 0);
    for (value, bytes) in values
        .iter()
        .zip(out[start..].chunks_exact_mut(size_of::<T>()))
    {
        value.encode(bytes);
    }
}

fn append<S: Stored, T: Stored>(bytes: &[u8], out: &mut Vec<T>) -> Result<()> {
    if S::TYPE == T::TYPE {
        out.extend(decode_all::<T>(bytes));
        return Ok(());
    }
    out.reserve(bytes.len() / size_of::<S>());
    for value in decode_all::<S>(bytes) {
        let unfit = || {
            Error::mismatch(format!(
                "the {} value {value} does not fit {}",
                S::TYPE,
                T::TYPE
            ))
        };
        out.push(value.convert().ok_or_else(unfit)?);
    }
    Ok(())
}
