//! What triplet seeding runs with: a detector model that is shared, and memory that is not.

use gpu_core::{Device, DeviceBuffer, EsProduct, Stream};

use crate::cuda::Transfer;
use crate::detector::DetectorModel;
use crate::error::Result;
use crate::job::Job;
use crate::kernels::LayerShape;
use crate::seeds::Seeds;
use crate::{cpu, cuda};

/// A detector model, with a copy on each device that has used it.
pub(crate) struct SharedModel {
    pub model: DetectorModel,
    shapes: Vec<LayerShape>,
    on_devices: EsProduct<DeviceBuffer<LayerShape>>,
}

impl SharedModel {
    /// Uploads to `devices` at once, so that a failure shows here and not in the first event.
    pub fn new(model: DetectorModel, devices: &[Option<Device>]) -> Result<Self> {
        let shared = Self {
            shapes: model.shapes(),
            model,
            on_devices: EsProduct::new(),
        };
        for &device in devices.iter().flatten() {
            shared.on_device(&Stream::new(device)?)?;
        }
        Ok(shared)
    }

    pub fn on_device(&self, stream: &Stream) -> gpu_core::Result<&DeviceBuffer<LayerShape>> {
        self.on_devices.get(stream, |stream| {
            DeviceBuffer::from_slice(&self.shapes, stream)
        })
    }
}

/// The memory, and on a GPU the stream, that one event after another reuses.
pub(crate) enum TripletWorkspace {
    Cpu(Box<cpu::Workspace>),
    Cuda(Box<cuda::Workspace>),
}

impl TripletWorkspace {
    pub fn new(device: Option<Device>) -> Result<Self> {
        Ok(match device {
            None => Self::Cpu(Box::default()),
            Some(device) => Self::Cuda(Box::new(cuda::Workspace::new(device)?)),
        })
    }

    pub fn find_triplets(
        &mut self,
        job: &Job,
        shared: &SharedModel,
        transfer: Transfer,
    ) -> Result<Seeds> {
        let plan = job.plan(&shared.model)?;
        if job.hits.ids.is_empty() {
            return Ok(Seeds::default());
        }
        match self {
            Self::Cpu(workspace) => workspace.run(job, &plan, &shared.shapes),
            Self::Cuda(workspace) => {
                let shapes = shared.on_device(workspace.stream())?;
                workspace.run(job, &plan, shapes, transfer)
            }
        }
    }
}
