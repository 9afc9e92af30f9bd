//! Triplet seeding without the factory's protocol.

use std::fmt;

use gpu_core::{Backend, Device};

use crate::context::{SharedModel, TripletWorkspace};
use crate::cuda::Transfer;
use crate::detector::DetectorModel;
use crate::error::{Error, Result};
use crate::hits::Hits;
use crate::job::Job;
use crate::resident::{DeviceHits, DeviceSeeds};
use crate::seeds::Seeds;
use crate::settings::TripletSettings;
use crate::words::Words;

/// Finds the triplet seeds of one event after another, reusing its memory.
///
/// It gives the seeds that a [`WorkFactory`](crate::WorkFactory) gives.
pub struct TripletSeeder {
    device: Option<Device>,
    model: SharedModel,
    workspace: TripletWorkspace,
    job: Job,
}

impl TripletSeeder {
    /// A seeder for one detector.
    ///
    /// # Errors
    /// If a setting is outside its range, or the GPU asked for cannot be used.
    pub fn new(model: &DetectorModel, settings: TripletSettings, backend: Backend) -> Result<Self> {
        let mut job = Job::new(settings)?;
        let device = backend.device()?;
        job.hits.words = Words::new(device)?;
        Ok(Self {
            device,
            model: SharedModel::new(model.clone(), &[device])?,
            workspace: TripletWorkspace::new(device)?,
            job,
        })
    }

    /// The GPU that it runs on, or `None` for the CPU.
    pub fn device(&self) -> Option<Device> {
        self.device
    }

    /// Finds the seeds of one event.
    ///
    /// # Errors
    /// If the hits break a rule of [`Hits`], lie on a layer that the model lacks or are too dense,
    /// or if the GPU fails.
    pub fn run(&mut self, hits: &Hits) -> Result<Seeds> {
        self.job.hits.set(hits, self.job.settings.beam)?;
        self.workspace
            .find_triplets(&self.job, &self.model, Transfer::Copies)
    }

    /// Finds the seeds of hits that are on its GPU, and leaves them there.
    ///
    /// # Errors
    /// As [`TripletSeeder::run`], and if the seeder runs on the CPU or the hits are on another GPU.
    pub fn run_on_device(&mut self, hits: &DeviceHits) -> Result<DeviceSeeds> {
        let TripletWorkspace::Cuda(workspace) = &mut self.workspace else {
            return Err(Error::NoGpu);
        };
        match workspace.run_on_device(&mut self.job, &self.model, hits)? {
            Some(seeds) => Ok(seeds),
            None => hits.through_host(&workspace.stream().clone(), |hits| self.run(hits)),
        }
    }
}

impl fmt::Debug for TripletSeeder {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("TripletSeeder")
            .field("device", &self.device)
            .field("settings", &self.job.settings)
            .finish_non_exhaustive()
    }
}
