//! Named, typed arrays: what goes in and what comes out.

use std::cell::Cell;
use std::ffi::{c_char, c_void};

use crate::arguments::{array, text};
use crate::status::{Result, given, invalid};

/// The type of a column's elements: one of `HEPACCEL_U8` to `HEPACCEL_F32`.
pub type Type = u32;
/// `uint8_t`. Flags are 0 or 1.
pub const HEPACCEL_U8: Type = 1;
/// `uint16_t`.
pub const HEPACCEL_U16: Type = 2;
/// `uint32_t`.
pub const HEPACCEL_U32: Type = 3;
/// `uint64_t`.
pub const HEPACCEL_U64: Type = 4;
/// `int16_t`.
pub const HEPACCEL_I16: Type = 5;
/// `int32_t`.
pub const HEPACCEL_I32: Type = 6;
/// `float`.
pub const HEPACCEL_F32: Type = 7;

/// A named array in host memory.
#[repr(C)]
#[derive(Clone, Copy)]
pub struct Column {
    /// Its name.
    pub name: *const c_char,
    /// The type of its elements.
    pub element: Type,
    /// Its first element.
    pub data: *const c_void,
    /// The number of elements.
    pub len: usize,
}

/// A number of which every bit pattern is a value.
pub(crate) trait Element: 'static {
    const TYPE: Type;
}

macro_rules! elements {
    ($($element:ty: $code:ident),+) => {
        $(impl Element for $element {
            const TYPE: Type = $code;
        })+

        pub(crate) fn check_type(name: &str, found: Type, expected: Type) -> Result<()> {
            let spell = |code| match code {
                $($code => stringify!($code),)+
                _ => "of no known type",
            };
            if found == expected {
                return Ok(());
            }
            Err(invalid(format!("column {name} is {}, not {}", spell(found), spell(expected))))
        }
    };
}

elements!(u8: HEPACCEL_U8, u16: HEPACCEL_U16, u32: HEPACCEL_U32, u64: HEPACCEL_U64, i16: HEPACCEL_I16, i32: HEPACCEL_I32, f32: HEPACCEL_F32);

/// A caller's columns, each with whether it has been asked for.
pub(crate) struct Inputs<'a>(Vec<(&'a str, &'a Column, Cell<bool>)>);

impl<'a> Inputs<'a> {
    /// # Safety
    /// The array, and the names and data of its columns, are valid and unchanged for `'a`.
    pub unsafe fn new(columns: *const Column, n_columns: usize) -> Result<Self> {
        let mut inputs = Self(Vec::new());
        // SAFETY: the caller's promise.
        for column in unsafe { array(columns, n_columns, "the array of columns") }? {
            // SAFETY: the same.
            let name = given(
                unsafe { text(column.name, "a column's name") }?,
                "a column's name",
            )?;
            if inputs.0.iter().any(|(earlier, ..)| *earlier == name) {
                return Err(invalid(format!("column {name} is given twice")));
            }
            inputs.0.push((name, column, Cell::new(false)));
        }
        Ok(inputs)
    }

    pub fn optional<T: Element>(&self, name: &str) -> Result<Option<&'a [T]>> {
        let Some((_, column, is_used)) = self.0.iter().find(|(own, ..)| *own == name) else {
            return Ok(None);
        };
        is_used.set(true);
        check_type(name, column.element, T::TYPE)?;
        // SAFETY: the promise made to `new`, and the type is right.
        unsafe { array(column.data.cast(), column.len, name) }.map(Some)
    }

    pub fn required<T: Element>(&self, name: &str) -> Result<&'a [T]> {
        self.optional(name)?
            .ok_or_else(|| invalid(format!("column {name} is missing")))
    }

    pub fn flags(&self, name: &str) -> Result<Option<Vec<bool>>> {
        let flags = self.optional::<u8>(name)?;
        Ok(flags.map(|flags| flags.iter().map(|&flag| flag != 0).collect()))
    }

    /// Refuses a column that nothing asked for, which is likely misspelt.
    pub fn finish(self) -> Result<()> {
        match self.0.iter().find(|(.., is_used)| !is_used.get()) {
            Some((name, ..)) => Err(invalid(format!(
                "column {name} is not one that this call takes"
            ))),
            None => Ok(()),
        }
    }
}
