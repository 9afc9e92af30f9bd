//! A block in use, and the queued work that touches it.

use std::sync::PoisonError;

use super::CacheMode;
use super::bins::{Block, bin_size};
use crate::driver::{Memory, Operation};
use crate::stream::{Queue, Ticket};
use crate::sync::Mutex;
use crate::sync::atomic::{AtomicBool, Ordering};
use crate::{Error, Result, lock};

/// As a float it is a NaN, and as an index it is out of range.
const JUNK: u8 = 0xff;

#[derive(Clone, Copy, PartialEq)]
pub(crate) enum Access {
    Read,
    Write,
}

/// One queue's latest work on a block.
#[derive(Clone, Copy)]
struct Use {
    queue: &'static Queue,
    last: Ticket,
    last_write: Ticket,
}

impl Use {
    /// The work that must end before another party may have that access.
    fn conflict(&self, access: Access) -> Ticket {
        if access == Access::Write {
            self.last
        } else {
            self.last_write
        }
    }
}

pub(crate) struct Lease {
    block: Block,
    requested: usize,
    /// The allocating queue, with the work by which it may still use the block for an earlier owner.
    home: Use,
    uses: Mutex<Vec<Use>>,
    /// The block is another library's.
    is_foreign: bool,
    /// Another library may use the block, on streams unknown here.
    is_exported: AtomicBool,
}

impl Lease {
    pub fn new(memory: Memory, bytes: usize, queue: &'static Queue) -> Result<Self> {
        let allocator = &queue.device.0.allocator;
        let is_cached = allocator.caches(bytes);
        let size = if is_cached {
            bin_size(bytes)
        } else {
            bytes.max(1)
        };
        let mut lists = lock(&queue.free_lists);
        let (block, ticket) = match is_cached.then(|| lists.take(memory, size)).flatten() {
            // Host memory is listed only when idle, because the host ignores stream order.
            Some(block) => (
                block,
                if memory == Memory::Device {
                    queue.last_ticket()
                } else {
                    0
                },
            ),
            None => {
                drop(lists);
                let block = queue.device.obtain(memory, size)?;
                lists = lock(&queue.free_lists);
                (block, 0)
            }
        };
        let stats = lists.stats(memory);
        stats.requested += bytes;
        stats.live += size;
        drop(lists);
        let home = Use {
            queue,
            last: ticket,
            last_write: ticket,
        };
        let lease = Self {
            block,
            requested: bytes,
            home,
            uses: Mutex::default(),
            is_foreign: false,
            is_exported: AtomicBool::new(false),
        };
        if allocator.mode == CacheMode::Junk {
            lease.fill_with_junk()?;
        }
        Ok(lease)
    }

    pub fn foreign(address: u64, bytes: usize, queue: &'static Queue) -> Self {
        Self {
            block: Block {
                memory: Memory::Device,
                address,
                bytes,
            },
            requested: bytes,
            home: Use {
                queue,
                last: 0,
                last_write: 0,
            },
            uses: Mutex::default(),
            is_foreign: true,
            is_exported: AtomicBool::new(false),
        }
    }

    pub fn export(&self) -> Result<u64> {
        self.is_exported.store(true, Ordering::Relaxed);
        self.settle(Access::Read)?;
        // If nothing wrote the block, its earlier owner's work may still be queued.
        if !self.home.queue.has_passed(self.home.last) {
            self.home.queue.synchronize()?;
        }
        Ok(self.address())
    }

    fn fill_with_junk(&self) -> Result<()> {
        let (
            Block {
                memory,
                address,
                bytes,
            },
            queue,
        ) = (&self.block, self.home.queue);
        if *memory == Memory::Device {
            let fill = Operation::Fill {
                to: *address,
                byte: JUNK,
                bytes: *bytes,
            };
            // SAFETY: the fill covers this block, and is noted as a use of it.
            unsafe { queue.driver().enqueue(queue.handle, &fill) }?;
            self.note_use(queue, queue.take_ticket(), Access::Write);
        } else {
            // SAFETY: the host can address the block, and nothing else uses it yet.
            unsafe { std::ptr::write_bytes(*address as *mut u8, JUNK, *bytes) };
        }
        Ok(())
    }

    pub fn address(&self) -> u64 {
        self.block.address
    }

    /// Makes the lease hold `bytes`, on a new block if need be.
    pub fn enlarge(&mut self, bytes: usize, queue: &'static Queue) -> Result<()> {
        if bytes > self.block.bytes {
            *self = Self::new(self.block.memory, bytes, queue)?;
        } else {
            lock(&self.home.queue.free_lists)
                .stats(self.block.memory)
                .requested += bytes - self.requested;
            self.requested = bytes;
        }
        Ok(())
    }

    /// Makes later work on `queue` follow the other queues' work that conflicts with `access`.
    pub fn order(&self, queue: &Queue, access: Access) -> Result<()> {
        let owner = self.home.queue.device;
        if self.block.memory == Memory::Device && owner != queue.device {
            return Err(Error::WrongDevice {
                owner: owner.ordinal(),
                user: queue.device.ordinal(),
            });
        }
        let uses = lock(&self.uses);
        let mut all = uses.iter().chain([&self.home]);
        all.try_for_each(|other| queue.follow(other.queue, other.conflict(access)))
    }

    pub fn note_use(&self, queue: &'static Queue, ticket: Ticket, access: Access) {
        let last_write = if access == Access::Write { ticket } else { 0 };
        let mut uses = lock(&self.uses);
        match uses.iter_mut().find(|known| known.queue.is(queue)) {
            Some(known) => {
                known.last = known.last.max(ticket);
                known.last_write = known.last_write.max(last_write);
            }
            None => uses.push(Use {
                queue,
                last: ticket,
                last_write,
            }),
        }
    }

    /// Waits until the host may have that access.
    pub fn settle(&self, access: Access) -> Result<()> {
        for known in lock(&self.uses).iter() {
            if !known.queue.has_passed(known.conflict(access)) {
                known.queue.synchronize()?;
            }
        }
        Ok(())
    }
}

impl Drop for Lease {
    fn drop(&mut self) {
        let block = Block { ..self.block };
        let home = self.home.queue;
        if self.is_foreign {
            // A failure has ended the work too, and the owner's next call will tell of it.
            let _ = self.settle(Access::Write);
            return;
        }
        let is_unsettled =
            *self.is_exported.get_mut() && home.driver().synchronize_device().is_err();
        let uses = self.uses.get_mut().unwrap_or_else(PoisonError::into_inner);
        let all = uses.iter().chain([&self.home]);
        let busy = all
            .filter(|known| !known.queue.has_passed(known.last))
            .map(|known| known.queue);
        let is_protected = busy
            .clone()
            .all(|queue| block.memory == Memory::Device && queue.is(home));

        let mut lists = lock(&home.free_lists);
        let stats = lists.stats(block.memory);
        stats.requested -= self.requested;
        stats.live -= block.bytes;
        if is_unsettled {
            return;
        }
        if is_protected && home.device.0.allocator.keeps(stats.cached, block.bytes) {
            return lists.put(block);
        }
        drop(lists);
        // If an event cannot be recorded, nothing proves the block idle: it is never used again.
        if let Ok(last_uses) = busy.map(Queue::record).collect() {
            home.device.park(block, last_uses);
        }
    }
}
