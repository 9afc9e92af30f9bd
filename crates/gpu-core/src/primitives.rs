//! The device-wide prefix sum and sort.

use crate::kernels::{
    BLOCK, CoreScan, CoreSortCount, CoreSortScatter, DIGIT_BITS, Digit, N_DIGITS, TILE,
};
use crate::{Batch, DeviceBuffer, Error, Launch, Result, Stream};

/// Keeps the kernels' 32-bit indices from wrapping.
const MAX_LEN: usize = 1 << 31;

fn tile_count(len: usize) -> Result<usize> {
    if len > MAX_LEN {
        return Err(Error::TooLarge {
            len,
            limit: MAX_LEN,
        });
    }
    Ok(len.div_ceil(TILE as usize))
}

/// An exclusive prefix sum on the device, with its scratch memory.
#[derive(Debug)]
pub struct Scan {
    state: DeviceBuffer<u64>,
}

impl Scan {
    /// Allocates the smallest scratch memory; it grows with use.
    ///
    /// # Errors
    /// If memory is short.
    pub fn new(stream: &Stream) -> Result<Self> {
        Ok(Self {
            state: DeviceBuffer::new(0, stream)?,
        })
    }

    /// Replaces each of the first `len` values by the wrapping sum of those before it. For the
    /// total, include one more element.
    ///
    /// # Errors
    /// If `len` passes the buffer's end or 2³¹, or memory is short.
    pub fn exclusive_sum<'a>(
        &'a mut self,
        batch: &mut Batch<'a>,
        values: &'a DeviceBuffer<u32>,
        len: usize,
    ) -> Result<()> {
        self.reserve(len, batch.stream())?;
        self.enqueue(batch, values, len)
    }

    fn reserve(&mut self, len: usize, stream: &Stream) -> Result<()> {
        self.state.grow(1 + tile_count(len)?, stream)
    }

    fn enqueue<'a>(
        &'a self,
        batch: &mut Batch<'a>,
        values: &'a DeviceBuffer<u32>,
        len: usize,
    ) -> Result<()> {
        values.0.region(0..len)?;
        let n_tiles = tile_count(len)?;
        batch.fill_range(&self.state, 0..1 + n_tiles, 0)?;
        let scan = CoreScan {
            values: batch.output(values),
            n: len as u32,
            state: batch.output(&self.state),
        };
        // SAFETY: both lengths were checked above, and the state is zeroed.
        unsafe { batch.launch(Launch::blocks(n_tiles, BLOCK), scan) }
    }
}

/// A stable sort of (key, value) pairs on the device, with its scratch memory.
#[derive(Debug)]
pub struct RadixSort {
    keys: DeviceBuffer<u64>,
    values: DeviceBuffer<u32>,
    counts: DeviceBuffer<u32>,
    scan: Scan,
}

impl RadixSort {
    /// Allocates the smallest scratch memory; it grows with use.
    ///
    /// # Errors
    /// If memory is short.
    pub fn new(stream: &Stream) -> Result<Self> {
        Ok(Self {
            keys: DeviceBuffer::new(0, stream)?,
            values: DeviceBuffer::new(0, stream)?,
            counts: DeviceBuffer::new(0, stream)?,
            scan: Scan::new(stream)?,
        })
    }

    /// Sorts the first `len` pairs in place by the low `key_bits` bits of the key. Every 8 bits
    /// cost a pass.
    ///
    /// # Errors
    /// If `len` passes a buffer's end or 2³¹, or memory is short.
    pub fn sort_pairs<'a>(
        &'a mut self,
        batch: &mut Batch<'a>,
        keys: &'a DeviceBuffer<u64>,
        values: &'a DeviceBuffer<u32>,
        len: usize,
        key_bits: u32,
    ) -> Result<()> {
        keys.0.region(0..len)?;
        values.0.region(0..len)?;
        let n_tiles = tile_count(len)?;
        let n_counts = n_tiles * N_DIGITS as usize;
        self.keys.grow(len, batch.stream())?;
        self.values.grow(len, batch.stream())?;
        self.counts.grow(n_counts, batch.stream())?;
        self.scan.reserve(n_counts, batch.stream())?;

        let (shape, n, key_bits) = (
            Launch::blocks(n_tiles, BLOCK),
            len as u32,
            key_bits.min(u64::BITS),
        );
        let (mut from, mut to) = ((keys, values), (&self.keys, &self.values));
        for shift in (0..key_bits).step_by(DIGIT_BITS as usize) {
            let digit = Digit {
                shift,
                mask: (1 << DIGIT_BITS.min(key_bits - shift)) - 1,
            };
            let (keys, counts) = (batch.input(from.0), batch.output(&self.counts));
            // SAFETY: there are `len` keys, and room for a count per digit and tile.
            unsafe {
                batch.launch(
                    shape,
                    CoreSortCount {
                        keys,
                        n,
                        digit,
                        counts,
                    },
                )
            }?;
            self.scan.enqueue(batch, &self.counts, n_counts)?;
            let scatter = CoreSortScatter {
                keys,
                values: batch.input(from.1),
                n,
                digit,
                starts: counts,
                sorted_keys: batch.output(to.0),
                sorted_values: batch.output(to.1),
            };
            // SAFETY: the summed counts of these same keys place each pair once, below `len`.
            unsafe { batch.launch(shape, scatter) }?;
            (from, to) = (to, from);
        }
        if !std::ptr::eq(from.0, keys) {
            batch.copy_range(from.0, 0..len, keys, 0)?;
            batch.copy_range(from.1, 0..len, values, 0)?;
        }
        Ok(())
    }
}
