//! Work items, and the pool of contexts that they run in.

use std::fmt;
use std::sync::{Arc, Mutex, MutexGuard, PoisonError};

use gpu_core::Device;

use crate::buffer::OffloadBuffer;
use crate::context::{Context, SharedModel};
use crate::cuda::Transfer;
use crate::error::{Error, Result};
use crate::seeds::Seeds;
use crate::timeline::{StampKind, Timeline};

/// ATLAS's items are numbered in hundreds.
const ID_STEP: u64 = 100;

/// The counts of a factory's work.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
#[non_exhaustive]
pub struct WorkCounters {
    /// Work items made.
    pub created: u64,
    /// Items that ran and gave seeds.
    pub succeeded: u64,
    /// Items that ran and gave an error.
    pub failed: u64,
    /// Contexts made, each with its own memory and stream. One is made only when all are busy.
    pub contexts: u64,
}

/// What a factory shares with its items, which may outlive it.
pub(crate) struct Workshop {
    pub device: Option<Device>,
    state: Mutex<State>,
}

#[derive(Default)]
struct State {
    idle_contexts: Vec<Context>,
    counters: WorkCounters,
    timeline: Timeline,
}

impl Workshop {
    pub fn new(device: Option<Device>) -> Self {
        Self {
            device,
            state: Mutex::default(),
        }
    }

    pub fn counters(&self) -> WorkCounters {
        self.state().counters
    }

    pub fn timeline(&self) -> Timeline {
        self.state().timeline.clone()
    }

    fn state(&self) -> MutexGuard<'_, State> {
        self.state.lock().unwrap_or_else(PoisonError::into_inner)
    }

    fn with_context(&self, run: impl FnOnce(&mut Context) -> Result<Seeds>) -> Result<Seeds> {
        let idle = self.state().idle_contexts.pop();
        let make = || Context::new(self.device).inspect(|_| self.state().counters.contexts += 1);
        let mut context = idle.map_or_else(make, Ok)?;
        let result = run(&mut context);
        // Dropping the context of a failed GPU job frees its memory, which may be what was short.
        if !matches!(result, Err(Error::Gpu(_))) {
            self.state().idle_contexts.push(context);
        }
        result
    }
}

/// One event's job. It can be sent to any thread, and holds a context only while it runs.
#[must_use = "nothing is seeded until the item is run"]
pub struct Work {
    id: u64,
    workshop: Arc<Workshop>,
    model: Arc<SharedModel>,
    input: OffloadBuffer,
    transfer: Transfer,
}

impl Work {
    pub(crate) fn new(
        workshop: Arc<Workshop>,
        model: Arc<SharedModel>,
        input: OffloadBuffer,
        transfer: Transfer,
    ) -> Self {
        let mut state = workshop.state();
        let id = ID_STEP * state.counters.created;
        state.counters.created += 1;
        drop(state);
        Self {
            id,
            workshop,
            model,
            input,
            transfer,
        }
    }

    /// Its id: 0, 100, 200 and so on, in the order in which the factory made the items.
    pub fn id(&self) -> u64 {
        self.id
    }

    /// Runs the job to its end, and returns a buffer that holds the [seeds](OffloadBuffer::seeds).
    ///
    /// # Errors
    /// If a hit lies on a layer that the model lacks, the hits are too dense, or the GPU fails.
    pub fn run(self) -> Result<OffloadBuffer> {
        let _span = tracing::info_span!("itk.work", id = self.id).entered();
        self.workshop
            .state()
            .timeline
            .stamp(self.id, StampKind::Started);
        let result = self.workshop.with_context(|context| {
            context.find_triplets(self.input.job()?, &self.model, self.transfer)
        });
        let State {
            counters, timeline, ..
        } = &mut *self.workshop.state();
        let (counter, end) = match result {
            Ok(_) => (&mut counters.succeeded, StampKind::Succeeded),
            Err(_) => (&mut counters.failed, StampKind::Failed),
        };
        *counter += 1;
        timeline.stamp(self.id, end);
        result.map(OffloadBuffer::from_seeds)
    }
}

impl fmt::Debug for Work {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Work")
            .field("id", &self.id)
            .finish_non_exhaustive()
    }
}
