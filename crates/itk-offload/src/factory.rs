//! The work factory: job codes and buffers in, work items out.

use std::fmt;
use std::sync::{Arc, PoisonError, RwLock};

use gpu_core::{Backend, Device};

use crate::buffer::{BufferKind, OffloadBuffer, Record, export_gbts, export_triplets};
use crate::connections::ConnectionTable;
use crate::context::SharedModel;
use crate::cuda::Transfer;
use crate::detector::DetectorModel;
use crate::error::{Error, Result};
use crate::gbts::GbtsSettings;
use crate::hits::Hits;
use crate::settings::TripletSettings;
use crate::timeline::Timeline;
use crate::words::Words;
use crate::work::{Algorithm, Work};
use crate::workshop::{WorkCounters, Workshop};

/// Names a job, with the numbers of ATLAS's trigger.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub struct JobCode(pub u32);

impl JobCode {
    /// Stores a detector model.
    pub const SIL_LAYERS_EXPORT: Self = Self(10020);
    /// Finds triplet seeds. On a GPU, the hits and the seeds lie in managed memory.
    pub const MAKE_SEEDS: Self = Self(14001);
    /// Finds the same seeds. On a GPU, they travel by explicit copies, which is quicker.
    pub const FIND_SEEDS: Self = Self(14000);
    /// Finds graph-based seeds, or only their graph.
    pub const RUN_GBTS: Self = Self(16000);
}

/// What [`WorkFactory::create_work`] did.
#[derive(Debug)]
#[non_exhaustive]
pub enum Created {
    /// The detector model is stored, and nothing is left to run.
    ModelStored,
    /// An item that waits to be run.
    Work(Work),
}

impl Created {
    /// The work item, if the job made one.
    pub fn into_work(self) -> Option<Work> {
        match self {
            Self::ModelStored => None,
            Self::Work(work) => Some(work),
        }
    }
}

/// Turns job codes and offload buffers into work items, which may run at the same time.
///
/// Once configured it can be shared between threads, with no lock around it.
#[derive(Default)]
pub struct WorkFactory {
    workshop: Option<Arc<Workshop>>,
    model: RwLock<Option<Arc<SharedModel>>>,
}

impl WorkFactory {
    /// A factory that is not yet configured.
    pub fn new() -> Self {
        Self::default()
    }

    /// The id by which ATLAS's trigger knows the ITk factory, `0x1020_0000`.
    pub fn id(&self) -> u32 {
        0x1020_0000
    }

    /// Chooses where work runs, and returns the GPUs, of which there are none for the CPU.
    /// [`Backend::Auto`] and [`Backend::Gpus`] take every GPU.
    ///
    /// Configuring again keeps the detector model, and starts new counters and a new timeline.
    ///
    /// # Errors
    /// If the GPU asked for cannot be used. The factory is then unchanged.
    pub fn configure(&mut self, backend: Backend) -> Result<Vec<Device>> {
        let devices = backend.devices()?;
        self.configure_devices(&devices);
        Ok(devices)
    }

    /// As [`WorkFactory::configure`], with these GPUs, or with the CPU if there are none.
    pub fn configure_devices(&mut self, devices: &[Device]) {
        let devices = match devices {
            [] => vec![None],
            _ => devices.iter().copied().map(Some).collect(),
        };
        self.workshop = Some(Arc::new(Workshop::new(devices)));
    }

    /// The job codes that it serves.
    pub fn provided_algorithms(&self) -> &'static [JobCode] {
        &[
            JobCode::SIL_LAYERS_EXPORT,
            JobCode::MAKE_SEEDS,
            JobCode::FIND_SEEDS,
            JobCode::RUN_GBTS,
        ]
    }

    /// As [`OffloadBuffer::triplet_job`], but in pinned memory if work runs on GPUs, which spares the
    /// item a copy.
    ///
    /// # Errors
    /// As that, and if the factory is not configured or no memory can be pinned.
    pub fn triplet_job(&self, hits: &Hits, settings: TripletSettings) -> Result<OffloadBuffer> {
        Ok(Record::TripletJob(export_triplets(hits, settings, self.words()?)?).into_buffer())
    }

    /// As [`OffloadBuffer::gbts_job`], but in pinned memory if work runs on GPUs.
    ///
    /// # Errors
    /// As that, and if the factory is not configured or no memory can be pinned.
    pub fn gbts_job(
        &self,
        hits: &Hits,
        model: &DetectorModel,
        connections: &ConnectionTable,
        settings: GbtsSettings,
    ) -> Result<OffloadBuffer> {
        let job = export_gbts(hits, model, connections, settings, self.words()?)?;
        Ok(Record::GbtsJob(job).into_buffer())
    }

    /// Stores a detector model, or makes an item that seeds an event.
    ///
    /// An item keeps the model that was stored when it was made.
    ///
    /// # Errors
    /// If the factory is not configured, the code is not served, the buffer is of the wrong kind, a
    /// triplet job comes before any model, or the GPU fails.
    pub fn create_work(&self, code: JobCode, input: &OffloadBuffer) -> Result<Created> {
        let workshop = self.workshop.as_ref().ok_or(Error::NotConfigured)?;
        let algorithm = match code {
            JobCode::SIL_LAYERS_EXPORT => return self.store_model(input, workshop),
            JobCode::MAKE_SEEDS => self.triplets(input, Transfer::Managed)?,
            JobCode::FIND_SEEDS => self.triplets(input, Transfer::Copies)?,
            JobCode::RUN_GBTS => match input.kind() {
                BufferKind::GbtsJob | BufferKind::GraphJob => Algorithm::Gbts,
                _ => return Err(input.is_not(BufferKind::GbtsJob)),
            },
            JobCode(code) => return Err(Error::UnknownJob { code }),
        };
        Ok(Created::Work(Work::new(
            workshop.clone(),
            input.clone(),
            algorithm,
        )))
    }

    /// Sends a buffer with the job code that its kind calls for, and runs the item, if there is one.
    /// So buffers that were [saved](OffloadBuffer::to_bytes) in their order give their outputs again.
    ///
    /// # Errors
    /// Those of [`WorkFactory::create_work`] and [`Work::run`].
    pub fn replay(&self, input: &OffloadBuffer) -> Result<Option<OffloadBuffer>> {
        let code = match input.kind() {
            BufferKind::DetectorModel => JobCode::SIL_LAYERS_EXPORT,
            BufferKind::TripletJob => JobCode::FIND_SEEDS,
            _ => JobCode::RUN_GBTS,
        };
        let work = self.create_work(code, input)?.into_work();
        work.map(Work::run).transpose()
    }

    /// The counts of its work so far.
    pub fn counters(&self) -> WorkCounters {
        self.workshop
            .as_deref()
            .map(Workshop::counters)
            .unwrap_or_default()
    }

    /// When its latest work items started and ended.
    pub fn timeline(&self) -> Timeline {
        self.workshop
            .as_deref()
            .map(Workshop::timeline)
            .unwrap_or_default()
    }

    fn words(&self) -> Result<Words> {
        let workshop = self.workshop.as_ref().ok_or(Error::NotConfigured)?;
        Ok(Words::new(workshop.devices[0])?)
    }

    fn triplets(&self, input: &OffloadBuffer, transfer: Transfer) -> Result<Algorithm> {
        input.job()?;
        let model = self.model.read().unwrap_or_else(PoisonError::into_inner);
        let model = model.clone().ok_or(Error::NoDetectorModel)?;
        Ok(Algorithm::Triplets(model, transfer))
    }

    fn store_model(&self, input: &OffloadBuffer, workshop: &Workshop) -> Result<Created> {
        let model = SharedModel::new(input.model()?.clone(), &workshop.devices)?;
        *self.model.write().unwrap_or_else(PoisonError::into_inner) = Some(Arc::new(model));
        Ok(Created::ModelStored)
    }
}

impl fmt::Debug for WorkFactory {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("WorkFactory")
            .field("counters", &self.counters())
            .finish_non_exhaustive()
    }
}
