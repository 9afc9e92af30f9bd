//! Replays a batch that recurs as one launch.

use crate::driver::{Operation, Replay};
use crate::{Batch, Device, Result};

/// Submits batches as a CUDA graph, which costs one launch however many steps they have.
///
/// Keep one for each batch that recurs. Each submission is compared with the last: steps whose
/// sizes, addresses or arguments changed are patched, and a different sequence is built anew. So a
/// graph never runs on a buffer that has moved or gone.
#[derive(Default)]
pub struct Graph(Option<Built>);

struct Built {
    device: Device,
    operations: Vec<Operation>,
    replay: Box<dyn Replay>,
}

impl Graph {
    /// An empty graph. It needs no GPU yet.
    pub fn new() -> Self {
        Self::default()
    }

    /// Queues the batch, and returns without waiting for it.
    ///
    /// # Errors
    /// As [`Batch::submit`].
    pub fn submit(&mut self, batch: Batch<'_>) -> Result<()> {
        batch.submit_with(|queue, operations| {
            if operations.is_empty() {
                return Ok(());
            }
            let device = queue.device;
            let patched = self
                .0
                .take()
                .and_then(|built| built.patched(device, &operations));
            let replay = patched.map_or_else(|| queue.driver().instantiate(&operations), Ok)?;
            let built = self.0.insert(Built {
                device,
                operations,
                replay,
            });
            // SAFETY: the graph now holds exactly the batch's steps, as in `Batch::submit`.
            unsafe { built.replay.launch(queue.handle) }
        })
    }
}

impl Built {
    /// `None` if the driver cannot turn this graph into those operations.
    fn patched(mut self, device: Device, operations: &[Operation]) -> Option<Box<dyn Replay>> {
        if self.device != device || self.operations.len() != operations.len() {
            return None;
        }
        for (step, (old, new)) in self.operations.iter().zip(operations).enumerate() {
            if std::mem::discriminant(old) != std::mem::discriminant(new) {
                return None;
            }
            if old != new {
                self.replay.update(step, new).ok()?;
            }
        }
        Some(self.replay)
    }
}
