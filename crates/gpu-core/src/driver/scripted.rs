//! A driver of two devices over host memory, as late and as unreliable as a test wants.
//!
//! Queued work runs only when something waits for it, so a missing wait shows as wrong data.

use std::collections::{BTreeMap, HashMap, VecDeque};
use std::ffi::CStr;
use std::sync::Arc;

use super::{Driver, Handle, Memory, Operation, Properties, Replay};
use crate::kernel::Image;
use crate::memory::CacheMode;
use crate::sync::{Mutex, MutexGuard};
use crate::{Device, Error, Result, Stream, lock};

pub const OUT_OF_MEMORY: u32 = 2;
pub const INVALID_HANDLE: u32 = 400;
pub const LAUNCH_FAILED: u32 = 719;

/// The test's hold on both devices.
#[derive(Clone)]
pub struct Script {
    world: Arc<Mutex<World>>,
    pub devices: [Device; 2],
}

type Hook = Box<dyn FnOnce() + Send>;
/// A stream, and how many of its steps come before the point.
type Point = (Handle, usize);

#[derive(Default)]
struct World {
    blocks: BTreeMap<u64, Vec<u128>>,
    capacity: Option<usize>,
    streams: Vec<Steps>,
    events: Vec<(usize, Option<Point>)>,
    calls: Vec<&'static str>,
    failures: HashMap<&'static str, u32>,
    hooks: HashMap<&'static str, Hook>,
}

struct Steps {
    ordinal: usize,
    n_done: usize,
    pending: VecDeque<Step>,
}

enum Step {
    Run(Operation),
    Wait(Point),
}

impl Script {
    pub fn new(mode: CacheMode) -> Self {
        let world = Arc::<Mutex<World>>::default();
        let devices = [0, 1].map(|ordinal| {
            let properties = Properties {
                name: "scripted".to_owned(),
                capability: (9, 0),
                multiprocessors: 1,
                memory_bytes: usize::MAX,
            };
            let world = Arc::clone(&world);
            Device::over(
                ordinal,
                Box::new(Scripted { ordinal, world }),
                properties,
                mode,
            )
        });
        Self { world, devices }
    }

    pub fn stream(&self, ordinal: usize) -> Stream {
        Stream::new(self.devices[ordinal]).unwrap()
    }

    /// The driver calls made since this was last asked.
    pub fn take_calls(&self) -> Vec<&'static str> {
        std::mem::take(&mut lock(&self.world).calls)
    }

    /// Makes every call of that name fail with a code, or succeed again.
    pub fn fail(&self, call: &'static str, code: Option<u32>) {
        let failures = &mut lock(&self.world).failures;
        match code {
            Some(code) => failures.insert(call, code),
            None => failures.remove(call),
        };
    }

    /// Runs `hook` at the start of the next call of that name, as another thread might.
    pub fn during(&self, call: &'static str, hook: impl FnOnce() + Send + 'static) {
        lock(&self.world).hooks.insert(call, Box::new(hook));
    }

    pub fn set_capacity(&self, bytes: usize) {
        lock(&self.world).capacity = Some(bytes);
    }

    pub fn allocated_bytes(&self) -> usize {
        lock(&self.world).allocated_bytes()
    }

    /// Lets the stream catch up, without the library seeing it.
    pub fn run(&self, stream: &Stream) {
        let mut world = lock(&self.world);
        let end = world.end_of(stream.queue().handle);
        world.run_to(end);
    }
}

impl World {
    fn allocated_bytes(&self) -> usize {
        self.blocks
            .values()
            .map(|block| size_of_val(&block[..]))
            .sum()
    }

    fn end_of(&self, stream: Handle) -> Point {
        let steps = &self.streams[stream];
        (stream, steps.n_done + steps.pending.len())
    }

    fn run_to(&mut self, (stream, n_steps): Point) {
        while self.streams[stream].n_done < n_steps {
            match self.streams[stream].pending.pop_front().unwrap() {
                Step::Wait(point) => self.run_to(point),
                Step::Run(operation) => self.execute(&operation),
            }
            self.streams[stream].n_done += 1;
        }
    }

    fn execute(&self, operation: &Operation) {
        // SAFETY: `checked` proves that each range lies in a live block.
        unsafe {
            match *operation {
                Operation::Copy { from, to, bytes } => {
                    std::ptr::copy(self.checked(from, bytes), self.checked(to, bytes), bytes);
                }
                Operation::Fill { to, byte, bytes } => {
                    self.checked(to, bytes).write_bytes(byte, bytes);
                }
                Operation::Kernel { name, .. } => panic!("{name:?} needs a real GPU"),
            }
        }
    }

    fn checked(&self, address: u64, bytes: usize) -> *mut u8 {
        let block = self.blocks.range(..=address).next_back();
        let end = block.map_or(0, |(start, block)| start + size_of_val(&block[..]) as u64);
        assert!(
            address + bytes as u64 <= end,
            "queued work touched freed memory"
        );
        address as *mut u8
    }
}

struct Scripted {
    ordinal: usize,
    world: Arc<Mutex<World>>,
}

fn failure(call: &str, code: u32) -> Error {
    Error::Driver {
        call: call.to_owned(),
        code,
        name: "scripted".to_owned(),
    }
}

impl Scripted {
    fn call(&self, name: &'static str) -> Result<MutexGuard<'_, World>> {
        let hook = lock(&self.world).hooks.remove(name);
        if let Some(hook) = hook {
            hook();
        }
        let mut world = lock(&self.world);
        world.calls.push(name);
        match world.failures.get(name) {
            Some(&code) => Err(failure(name, code)),
            None => Ok(world),
        }
    }
}

impl Driver for Scripted {
    fn allocate(&self, _: Memory, bytes: usize) -> Result<u64> {
        let mut world = self.call("allocate")?;
        if world
            .capacity
            .is_some_and(|capacity| world.allocated_bytes() + bytes > capacity)
        {
            return Err(failure("allocate", OUT_OF_MEMORY));
        }
        let mut block = vec![0; bytes.div_ceil(size_of::<u128>())];
        let address = block.as_mut_ptr() as u64;
        world.blocks.insert(address, block);
        Ok(address)
    }

    unsafe fn free(&self, _: Memory, address: u64) -> Result<()> {
        let block = self.call("free")?.blocks.remove(&address);
        assert!(block.is_some(), "a block was freed twice");
        Ok(())
    }

    fn free_bytes(&self) -> Result<usize> {
        let world = self.call("free_bytes")?;
        Ok(world.capacity.unwrap_or(usize::MAX) - world.allocated_bytes())
    }

    fn prefetch(&self, _: Handle, _: u64, _: usize) -> Result<()> {
        self.call("prefetch").map(drop)
    }

    fn create_stream(&self) -> Result<Handle> {
        let streams = &mut self.call("create_stream")?.streams;
        streams.push(Steps {
            ordinal: self.ordinal,
            n_done: 0,
            pending: VecDeque::new(),
        });
        Ok(streams.len() - 1)
    }

    fn synchronize_stream(&self, stream: Handle) -> Result<()> {
        let mut world = self.call("synchronize_stream")?;
        let end = world.end_of(stream);
        world.run_to(end);
        Ok(())
    }

    fn synchronize_device(&self) -> Result<()> {
        let mut world = self.call("synchronize_device")?;
        for stream in 0..world.streams.len() {
            let end = world.end_of(stream);
            world.run_to(end);
        }
        Ok(())
    }

    fn create_event(&self) -> Result<Handle> {
        let events = &mut self.call("create_event")?.events;
        events.push((self.ordinal, None));
        Ok(events.len() - 1)
    }

    fn record_event(&self, event: Handle, stream: Handle) -> Result<()> {
        let mut world = self.call("record_event")?;
        if world.events[event].0 != world.streams[stream].ordinal {
            return Err(failure("record_event", INVALID_HANDLE));
        }
        world.events[event].1 = Some(world.end_of(stream));
        Ok(())
    }

    fn event_is_complete(&self, event: Handle) -> Result<bool> {
        let world = self.call("event_is_complete")?;
        let point = world.events[event].1;
        Ok(point.is_none_or(|(stream, n_steps)| world.streams[stream].n_done >= n_steps))
    }

    fn synchronize_event(&self, event: Handle) -> Result<()> {
        let mut world = self.call("synchronize_event")?;
        if let Some(point) = world.events[event].1 {
            world.run_to(point);
        }
        Ok(())
    }

    fn wait_for_event(&self, stream: Handle, event: Handle) -> Result<()> {
        let mut world = self.call("wait_for_event")?;
        let wait = world.events[event].1.map(Step::Wait);
        world.streams[stream].pending.extend(wait);
        Ok(())
    }

    fn function(&self, _: &'static Image, _: &'static CStr) -> Result<Handle> {
        Err(Error::NoKernels)
    }

    unsafe fn enqueue(&self, stream: Handle, operation: &Operation) -> Result<()> {
        let step = Step::Run(operation.clone());
        self.call("enqueue")?.streams[stream]
            .pending
            .push_back(step);
        Ok(())
    }

    fn instantiate(&'static self, operations: &[Operation]) -> Result<Box<dyn Replay>> {
        drop(self.call("instantiate")?);
        Ok(Box::new(ScriptedGraph(self, operations.to_vec())))
    }
}

struct ScriptedGraph(&'static Scripted, Vec<Operation>);

impl Replay for ScriptedGraph {
    fn update(&mut self, step: usize, operation: &Operation) -> Result<()> {
        drop(self.0.call("update")?);
        self.1[step] = operation.clone();
        Ok(())
    }

    unsafe fn launch(&self, stream: Handle) -> Result<()> {
        let steps = self.1.iter().cloned().map(Step::Run);
        self.0.call("launch")?.streams[stream].pending.extend(steps);
        Ok(())
    }
}
