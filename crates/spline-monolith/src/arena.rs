//! Host memory for coefficient rows.
//!
//! A step reads a few kilobytes of each run and jumps over the rest, so with ordinary pages it spends
//! half its time finding them. Tiles therefore share large slabs, on huge pages where there are any.

use std::io;
use std::ops::{Deref, DerefMut};
use std::slice;
use std::sync::{Arc, Mutex, PoisonError};

use memmap2::{MmapMut, MmapRaw};

use crate::interpolation::Row;

/// Slabs double between these sizes, so that a small monolith takes little memory.
const SMALLEST_SLAB_BYTES: usize = 64 << 10;
const LARGEST_SLAB_BYTES: usize = 128 << 20;

/// Hands out rows, to any number of threads. Pages that are never written take no memory.
#[derive(Default)]
pub(crate) struct Arena {
    /// The latest slab, and how many of its rows are taken.
    open: Mutex<Option<(Arc<MmapRaw>, usize)>>,
}

/// Rows that nothing else refers to. The last of a slab's to be dropped frees it.
#[derive(Debug, Default)]
pub(crate) struct Rows {
    slab: Option<Arc<MmapRaw>>,
    start: usize,
    len: usize,
}

impl Arena {
    /// `len` rows of zeros.
    pub fn take(&self, len: usize) -> io::Result<Rows> {
        if len == 0 {
            return Ok(Rows::default());
        }
        let mut open = self.open.lock().unwrap_or_else(PoisonError::into_inner);
        let (slab, taken) = match &mut *open {
            Some((slab, taken)) if len <= slab.len() / size_of::<Row>() - *taken => (&*slab, taken),
            full => {
                let previous = full.as_ref().map_or(0, |(slab, _)| slab.len());
                let usual = (2 * previous).clamp(SMALLEST_SLAB_BYTES, LARGEST_SLAB_BYTES);
                let slab = new_slab(usual.max(len.saturating_mul(size_of::<Row>())))?;
                let (slab, taken) = full.insert((Arc::new(slab), 0));
                (&*slab, taken)
            }
        };
        let start = *taken;
        *taken += len;
        Ok(Rows {
            slab: Some(slab.clone()),
            start,
            len,
        })
    }
}

fn new_slab(bytes: usize) -> io::Result<MmapRaw> {
    let slab = MmapMut::map_anon(bytes)?;
    // A system without huge pages refuses, and is only slower.
    #[cfg(target_os = "linux")]
    let _ = slab.advise(memmap2::Advice::HugePage);
    Ok(slab.into())
}

impl Rows {
    fn first(&self) -> *mut Row {
        match &self.slab {
            Some(slab) => slab.as_mut_ptr().cast::<Row>().wrapping_add(self.start),
            None => std::ptr::dangling_mut(),
        }
    }
}

impl Deref for Rows {
    type Target = [Row];

    fn deref(&self) -> &[Row] {
        // SAFETY: the rows lie in a page-aligned slab that `self` keeps mapped, any bits are a row,
        // and the arena gave this range to nobody else.
        unsafe { slice::from_raw_parts(self.first(), self.len) }
    }
}

impl DerefMut for Rows {
    fn deref_mut(&mut self) -> &mut [Row] {
        // SAFETY: as in `deref`, and `self` is borrowed exclusively.
        unsafe { slice::from_raw_parts_mut(self.first(), self.len) }
    }
}

impl PartialEq for Rows {
    fn eq(&self, other: &Self) -> bool {
        **self == **other
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn rows_start_as_zeros_never_overlap_and_outlive_the_arena() {
        let arena = Arena::default();
        let slab_rows = SMALLEST_SLAB_BYTES / size_of::<Row>();
        let lengths = [0, 1, slab_rows - 1, 1, 5 * slab_rows, 0, 7, 7];
        let taken = lengths.map(|len| arena.take(len).unwrap());
        drop(arena);
        let mut marked = Vec::new();
        for (mark, mut rows) in (1_u8..).map(f32::from).zip(taken) {
            assert!(rows.iter().all(|row| *row == [0.0; 4]));
            rows.fill([mark; 4]);
            marked.push((mark, rows));
        }
        for ((mark, rows), len) in marked.into_iter().zip(lengths) {
            assert!(*rows == vec![[mark; 4]; len]);
        }
    }

    #[test]
    fn an_impossible_size_is_an_error() {
        assert!(Arena::default().take(usize::MAX).is_err());
    }
}
