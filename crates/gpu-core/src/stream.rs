//! Streams and events.

use std::fmt;
use std::sync::Arc;

use crate::driver::{Driver, Handle};
use crate::memory::FreeLists;
use crate::sync::Mutex;
use crate::sync::atomic::{AtomicU64, Ordering};
use crate::{Batch, Device, Result, lock};

/// A queue of work on one GPU, with no implicit order against any other. Clones share the queue.
///
/// Streams come from a pool and go back to it, perhaps with work still queued.
#[derive(Clone)]
pub struct Stream(Arc<Borrowed>);

struct Borrowed(&'static Queue);

impl Drop for Borrowed {
    fn drop(&mut self) {
        lock(&self.0.device.0.idle_queues).push(self.0);
    }
}

/// Numbers a queue's submissions from 1. It lets the host tell that work is over without a driver call.
pub(crate) type Ticket = u64;

/// The driver's stream. It is never destroyed, so buffers may outlive the [`Stream`] they came from.
#[repr(align(128))] // Threads with a stream each share no cache line.
pub(crate) struct Queue {
    pub device: Device,
    pub handle: Handle,
    pub free_lists: Mutex<FreeLists>,
    submitted: AtomicU64,
    completed: AtomicU64,
    /// How far into other queues this one has been made to wait.
    awaited: Mutex<Vec<(&'static Queue, Ticket)>>,
}

impl Stream {
    /// Takes a stream that nobody else holds.
    ///
    /// # Errors
    /// If the pool is empty and the driver fails.
    pub fn new(device: Device) -> Result<Self> {
        let idle = lock(&device.0.idle_queues).pop();
        let queue = idle.map_or_else(|| Queue::create(device), Ok)?;
        Ok(Self(Arc::new(Borrowed(queue))))
    }

    /// The GPU that it runs on.
    pub fn device(&self) -> Device {
        self.queue().device
    }

    /// Starts collecting work for this stream.
    pub fn batch<'a>(&self) -> Batch<'a> {
        Batch::new(self.clone())
    }

    /// Waits for all the work submitted so far.
    ///
    /// # Errors
    /// If any of it failed.
    pub fn synchronize(&self) -> Result<()> {
        self.queue().synchronize()
    }

    /// Marks the end of the work submitted so far.
    ///
    /// # Errors
    /// If the driver fails.
    pub fn record(&self) -> Result<Event> {
        self.queue().record()
    }

    /// Makes later work on this stream wait for an event of any stream. The host does not wait.
    ///
    /// # Errors
    /// If the driver fails.
    pub fn wait(&self, event: &Event) -> Result<()> {
        self.queue().wait(event)
    }

    #[inline]
    pub(crate) fn queue(&self) -> &'static Queue {
        self.0.0
    }
}

impl fmt::Debug for Stream {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(
            f,
            "stream {:#x} on {:?}",
            self.queue().handle,
            self.device()
        )
    }
}

impl Queue {
    fn create(device: Device) -> Result<&'static Self> {
        let queue: &'static Self = Box::leak(Box::new(Self {
            device,
            handle: device.0.driver.create_stream()?,
            free_lists: Mutex::default(),
            submitted: AtomicU64::new(0),
            completed: AtomicU64::new(0),
            awaited: Mutex::default(),
        }));
        lock(&device.0.all_queues).push(queue);
        Ok(queue)
    }

    pub fn driver(&self) -> &'static dyn Driver {
        &*self.device.0.driver
    }

    pub fn is(&self, other: &Self) -> bool {
        std::ptr::eq(self, other)
    }

    /// Numbers work that the driver has already been given.
    pub fn take_ticket(&self) -> Ticket {
        self.submitted.fetch_add(1, Ordering::AcqRel) + 1
    }

    pub fn last_ticket(&self) -> Ticket {
        self.submitted.load(Ordering::Acquire)
    }

    /// Whether the host has seen that work end.
    pub fn has_passed(&self, ticket: Ticket) -> bool {
        self.completed.load(Ordering::Acquire) >= ticket
    }

    fn note_passed(&self, ticket: Ticket) {
        self.completed.fetch_max(ticket, Ordering::AcqRel);
    }

    pub fn synchronize(&self) -> Result<()> {
        let ticket = self.last_ticket();
        self.driver().synchronize_stream(self.handle)?;
        self.note_passed(ticket);
        Ok(())
    }

    pub fn record(&'static self) -> Result<Event> {
        self.record_on(self.handle)
    }

    /// Makes later work here follow what is queued on another library's stream.
    pub fn follow_foreign(&'static self, stream: Handle) -> Result<()> {
        let event = self.record_on(stream)?;
        self.driver().wait_for_event(self.handle, event.handle)
    }

    fn record_on(&'static self, stream: Handle) -> Result<Event> {
        let idle = lock(&self.device.0.idle_events).pop();
        let handle = idle.map_or_else(|| self.driver().create_event(), Ok)?;
        let event = Event {
            queue: self,
            handle,
            ticket: self.last_ticket(),
        };
        self.driver().record_event(handle, stream)?;
        Ok(event)
    }

    fn wait(&self, event: &Event) -> Result<()> {
        self.driver().wait_for_event(self.handle, event.handle)?;
        let mut awaited = lock(&self.awaited);
        match awaited.iter_mut().find(|(queue, _)| queue.is(event.queue)) {
            Some((_, ticket)) => *ticket = event.ticket.max(*ticket),
            None => awaited.push((event.queue, event.ticket)),
        }
        Ok(())
    }

    /// Whether later work here is already certain to follow that work of `other`.
    pub fn follows(&self, other: &Self, ticket: Ticket) -> bool {
        let covers = |&(queue, awaited): &(&Self, Ticket)| queue.is(other) && awaited >= ticket;
        self.is(other) || other.has_passed(ticket) || lock(&self.awaited).iter().any(covers)
    }

    /// Makes later work here follow that work of `other`.
    pub fn follow(&self, other: &'static Self, ticket: Ticket) -> Result<()> {
        if self.follows(other, ticket) {
            Ok(())
        } else {
            self.wait(&other.record()?)
        }
    }
}

/// A point in a stream's work.
pub struct Event {
    pub(crate) queue: &'static Queue,
    pub(crate) ticket: Ticket,
    handle: Handle,
}

impl Event {
    /// Whether the stream has passed the point.
    ///
    /// # Errors
    /// If work before it failed.
    pub fn is_complete(&self) -> Result<bool> {
        let is_complete = self.queue.driver().event_is_complete(self.handle)?;
        if is_complete {
            self.queue.note_passed(self.ticket);
        }
        Ok(is_complete)
    }

    /// Waits until the stream has passed the point.
    ///
    /// # Errors
    /// If work before it failed.
    pub fn synchronize(&self) -> Result<()> {
        self.queue.driver().synchronize_event(self.handle)?;
        self.queue.note_passed(self.ticket);
        Ok(())
    }
}

impl Drop for Event {
    // A busy event may be recorded again: waits already queued keep the point they saw.
    fn drop(&mut self) {
        lock(&self.queue.device.0.idle_events).push(self.handle);
    }
}
