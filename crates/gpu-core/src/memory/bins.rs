//! Size classes, and one stream's idle blocks and counters.

use crate::driver::Memory;

const SMALLEST_BLOCK: usize = 256;
/// Larger requests go to the driver as they are: rounding and keeping them would cost too much.
pub(super) const LARGEST_CACHED: usize = 256 << 20;

/// What the allocator holds of one kind of memory, in bytes.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
#[non_exhaustive]
pub struct MemoryStats {
    /// What live buffers asked for.
    pub requested: usize,
    /// What live buffers occupy, after rounding.
    pub live: usize,
    /// What is kept for reuse, or is waiting for its last user to end.
    pub cached: usize,
}

/// An allocation of the driver. It is not `Clone`, so it can be freed only once.
pub(crate) struct Block {
    pub memory: Memory,
    pub address: u64,
    pub bytes: usize,
}

/// Rounds up to one of four sizes per doubling, which adds less than a quarter.
pub(super) fn bin_size(bytes: usize) -> usize {
    let bytes = bytes.max(SMALLEST_BLOCK);
    let step_less_one = (1 << (bytes.ilog2() - 2)) - 1;
    (bytes + step_less_one) & !step_less_one
}

fn bin_index(memory: Memory, size: usize) -> usize {
    let doublings = (size.ilog2() - SMALLEST_BLOCK.ilog2()) as usize;
    let quarter = (size >> (size.ilog2() - 2)) & 3;
    (doublings * 4 + quarter) * Memory::ALL.len() + memory as usize
}

/// Blocks that a stream may reuse at once, because its own order protects them.
#[derive(Default)]
pub(crate) struct FreeLists {
    bins: Vec<Vec<Block>>,
    stats: [MemoryStats; Memory::ALL.len()],
}

impl FreeLists {
    pub(super) fn stats(&mut self, memory: Memory) -> &mut MemoryStats {
        &mut self.stats[memory as usize]
    }

    pub(super) fn take(&mut self, memory: Memory, size: usize) -> Option<Block> {
        let block = self.bins.get_mut(bin_index(memory, size))?.pop()?;
        self.stats(memory).cached -= size;
        Some(block)
    }

    pub(super) fn put(&mut self, block: Block) {
        let index = bin_index(block.memory, block.bytes);
        if index >= self.bins.len() {
            self.bins.resize_with(index + 1, Vec::new);
        }
        self.stats(block.memory).cached += block.bytes;
        self.bins[index].push(block);
    }

    pub(super) fn take_all(&mut self) -> Vec<Block> {
        self.stats.iter_mut().for_each(|stats| stats.cached = 0);
        self.bins.drain(..).flatten().collect()
    }
}
