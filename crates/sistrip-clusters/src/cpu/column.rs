//! Scratch for one tile's digis or candidates.

use std::ops::Range;

use fearless_simd::i32x16;
use fearless_simd::prelude::*;

pub(super) const LANES: usize = 16;
/// The surplus also keeps the columns' starts in different sets of the cache.
const ROOM: usize = (1 << 16) + 20 * LANES;

/// Long enough for a vector at any 16-bit index, which therefore needs no bounds check. Only the
/// pages that a tile reaches are ever touched.
#[derive(bytemuck::Zeroable)]
pub(super) struct Column<T>([T; ROOM]);

impl<T: Copy> Column<T> {
    #[inline(always)]
    pub fn at(&self, index: u16) -> T {
        self.0[usize::from(index)]
    }

    #[inline(always)]
    pub fn set(&mut self, index: u16, value: T) {
        self.0[usize::from(index)] = value;
    }

    #[inline(always)]
    pub fn range(&self, range: Range<u16>) -> &[T] {
        &self.0[range.start.into()..range.end.into()]
    }

    #[inline(always)]
    pub fn range_mut(&mut self, range: Range<u16>) -> &mut [T] {
        &mut self.0[range.start.into()..range.end.into()]
    }

    #[inline(always)]
    pub fn lanes(&self, index: u16) -> &[T] {
        &self.0[usize::from(index)..][..LANES]
    }

    #[inline(always)]
    pub fn lanes_mut(&mut self, index: u16) -> &mut [T] {
        &mut self.0[usize::from(index)..][..LANES]
    }
}

impl Column<i32> {
    #[inline(always)]
    pub fn load<S: Simd>(&self, simd: S, index: u16) -> i32x16<S> {
        i32x16::from_slice(simd, self.lanes(index))
    }

    #[inline(always)]
    pub fn store<S: Simd>(&mut self, index: u16, values: i32x16<S>) {
        values.store_slice(self.lanes_mut(index));
    }
}
