use std::collections::BTreeMap;

use crate::{Column, Kind, table};

/// The properties of each type of silicon photomultiplier. Prints as a conditions file.
#[derive(Clone, Debug, Default, PartialEq)]
pub struct SipmCharacteristics {
    rows: BTreeMap<i32, [u32; 8]>,
}

impl SipmCharacteristics {
    /// `[c0, c1, c2]` of a type: with `x` pixels fired, the charge is too low by the factor
    /// `c0 + c1 x + c2 x²`.
    pub fn saturation(&self, sipm_type: i32) -> Option<[f32; 3]> {
        let &[_, _, c0, c1, c2, ..] = self.rows.get(&sipm_type)?;
        Some([c0, c1, c2].map(f32::from_bits))
    }

    /// The values as named columns, in order of type.
    pub fn columns(&self) -> Vec<(String, Column)> {
        let rows: Vec<_> = self.rows().map(|row| &row[..]).collect();
        table::columns(Kind::SipmCharacteristics, &rows)
    }

    /// Returns whether the row replaced one of the same type.
    pub(crate) fn insert(&mut self, words: [u32; 8]) -> bool {
        self.rows.insert(words[0].cast_signed(), words).is_some()
    }

    pub(crate) fn rows(&self) -> impl Iterator<Item = &[u32; 8]> {
        self.rows.values()
    }
}
