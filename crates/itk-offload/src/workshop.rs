//! The devices of a factory, and the pool of contexts on each.

use std::sync::{Mutex, MutexGuard, PoisonError};

use gpu_core::Device;

use crate::context::TripletWorkspace;
use crate::error::{Error, Result};
use crate::gbts;
use crate::timeline::{StampKind, Timeline};

/// ATLAS's items are numbered in hundreds.
const ID_STEP: u64 = 100;

/// The counts of a factory's work.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
#[non_exhaustive]
pub struct WorkCounters {
    /// Work items made.
    pub created: u64,
    /// Items that ran and gave their result.
    pub succeeded: u64,
    /// Items that ran and gave an error.
    pub failed: u64,
    /// Contexts made, each with its own memory. One is made only when all of its device's are busy.
    pub contexts: u64,
}

/// The memory that one item after another reuses. Each algorithm's is made when it first runs.
pub(crate) struct Context {
    number: u64,
    device: Option<Device>,
    triplets: Option<TripletWorkspace>,
    gbts: Option<gbts::Workspace>,
}

impl Context {
    pub fn triplets(&mut self) -> Result<&mut TripletWorkspace> {
        let made = self.triplets.take().map(Ok);
        let workspace = made.unwrap_or_else(|| TripletWorkspace::new(self.device))?;
        Ok(self.triplets.insert(workspace))
    }

    pub fn gbts(&mut self) -> Result<&mut gbts::Workspace> {
        let made = self.gbts.take().map(Ok);
        let workspace = made.unwrap_or_else(|| gbts::Workspace::new(self.device))?;
        Ok(self.gbts.insert(workspace))
    }
}

/// What a factory shares with its items, which may outlive it.
pub(crate) struct Workshop {
    /// `None` is the CPU.
    pub devices: Vec<Option<Device>>,
    state: Mutex<State>,
}

struct State {
    /// One for each device.
    benches: Vec<Bench>,
    counters: WorkCounters,
    timeline: Timeline,
}

#[derive(Default)]
struct Bench {
    running: usize,
    started: u64,
    idle_contexts: Vec<Context>,
}

impl Workshop {
    /// There must be a device.
    pub fn new(devices: Vec<Option<Device>>) -> Self {
        let state = State {
            benches: devices.iter().map(|_| Bench::default()).collect(),
            counters: WorkCounters::default(),
            timeline: Timeline::default(),
        };
        Self {
            devices,
            state: Mutex::new(state),
        }
    }

    pub fn counters(&self) -> WorkCounters {
        self.state().counters
    }

    pub fn timeline(&self) -> Timeline {
        self.state().timeline.clone()
    }

    pub fn next_id(&self) -> u64 {
        let created = &mut self.state().counters.created;
        *created += 1;
        ID_STEP * (*created - 1)
    }

    /// Runs an item on the device that is least busy, or else has had the fewest.
    pub fn run<T>(&self, id: u64, work: impl FnOnce(&mut Context) -> Result<T>) -> Result<T> {
        let (bench, mut context) = self.start(id);
        let result = work(&mut context);
        // The memory of a failed GPU job is freed, since that may be what was short.
        if matches!(result, Err(Error::Gpu(_))) {
            (context.triplets, context.gbts) = (None, None);
        }
        self.finish(id, bench, context, result.is_ok());
        result
    }

    fn start(&self, id: u64) -> (usize, Context) {
        let state = &mut *self.state();
        let (index, bench) = (state.benches.iter_mut().enumerate())
            .min_by_key(|(_, bench)| (bench.running, bench.started))
            .expect("there is a device");
        bench.running += 1;
        bench.started += 1;
        let context = bench.idle_contexts.pop().unwrap_or_else(|| {
            state.counters.contexts += 1;
            Context {
                number: state.counters.contexts - 1,
                device: self.devices[index],
                triplets: None,
                gbts: None,
            }
        });
        let device = context.device.map(Device::ordinal);
        (state.timeline).stamp(id, StampKind::Started, device, context.number);
        (index, context)
    }

    fn finish(&self, id: u64, bench: usize, context: Context, succeeded: bool) {
        let state = &mut *self.state();
        let (counter, end) = if succeeded {
            (&mut state.counters.succeeded, StampKind::Succeeded)
        } else {
            (&mut state.counters.failed, StampKind::Failed)
        };
        *counter += 1;
        let device = context.device.map(Device::ordinal);
        state.timeline.stamp(id, end, device, context.number);
        state.benches[bench].running -= 1;
        state.benches[bench].idle_contexts.push(context);
    }

    fn state(&self) -> MutexGuard<'_, State> {
        self.state.lock().unwrap_or_else(PoisonError::into_inner)
    }
}

#[cfg(test)]
mod tests {
    use super::Workshop;

    #[test]
    fn items_go_to_the_least_busy_device() {
        let workshop = Workshop::new(vec![None; 3]);
        let [a, b, c, d] = [0, 1, 2, 3].map(|id| workshop.start(id));
        assert_eq!([a.0, b.0, c.0, d.0], [0, 1, 2, 0]);
        workshop.finish(2, c.0, c.1, true);
        let (device, context) = workshop.start(4);
        assert_eq!((device, context.number), (2, 2));
        assert_eq!(workshop.counters().contexts, 4);
    }

    #[test]
    fn idle_devices_take_turns() {
        let workshop = Workshop::new(vec![None; 2]);
        let contexts =
            [0, 1, 2, 3].map(|id| workshop.run(id, |context| Ok(context.number)).unwrap());
        assert_eq!(contexts, [0, 1, 0, 1]);
    }
}
