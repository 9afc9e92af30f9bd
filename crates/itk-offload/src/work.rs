//! Work items.

use std::fmt;
use std::sync::Arc;

use crate::buffer::{BufferKind, OffloadBuffer, Record};
use crate::context::SharedModel;
use crate::cuda::Transfer;
use crate::error::Result;
use crate::workshop::{Context, Workshop};

pub(crate) enum Algorithm {
    Triplets(Arc<SharedModel>, Transfer),
    Gbts,
}

/// One event's job. It can be sent to any thread, and holds a context only while it runs.
#[must_use = "nothing is seeded until the item is run"]
pub struct Work {
    id: u64,
    workshop: Arc<Workshop>,
    input: OffloadBuffer,
    algorithm: Algorithm,
}

impl Work {
    pub(crate) fn new(workshop: Arc<Workshop>, input: OffloadBuffer, algorithm: Algorithm) -> Self {
        Self {
            id: workshop.next_id(),
            workshop,
            input,
            algorithm,
        }
    }

    /// Its id: 0, 100, 200 and so on, in the order in which the factory made the items.
    pub fn id(&self) -> u64 {
        self.id
    }

    /// Runs the job to its end, and returns a buffer that holds the [seeds](OffloadBuffer::seeds)
    /// or the [graph](OffloadBuffer::graph).
    ///
    /// # Errors
    /// If a hit lies on a layer that the model lacks, the hits are too dense, or the GPU fails.
    pub fn run(self) -> Result<OffloadBuffer> {
        let _span = tracing::info_span!("itk.work", id = self.id).entered();
        let output = self.workshop.run(self.id, |context| self.run_in(context));
        output.map(Record::into_buffer)
    }

    fn run_in(&self, context: &mut Context) -> Result<Record> {
        Ok(match (&self.algorithm, &*self.input.0) {
            (Algorithm::Triplets(model, transfer), _) => {
                let job = self.input.job()?;
                Record::Seeds(context.triplets()?.find_triplets(job, model, *transfer)?)
            }
            (Algorithm::Gbts, Record::GbtsJob(job)) => Record::Seeds(context.gbts()?.seeds(job)?),
            (Algorithm::Gbts, Record::GraphJob(job)) => Record::Graph(context.gbts()?.graph(job)?),
            (Algorithm::Gbts, _) => return Err(self.input.is_not(BufferKind::GbtsJob)),
        })
    }
}

impl fmt::Debug for Work {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Work")
            .field("id", &self.id)
            .finish_non_exhaustive()
    }
}
