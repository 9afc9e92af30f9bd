//! Graph-based seeding without the factory's protocol.

use std::fmt;

use gpu_core::{Backend, Device};

use super::{GbtsJob, GbtsSettings, HitGraph, Workspace};
use crate::connections::ConnectionTable;
use crate::detector::DetectorModel;
use crate::error::{Error, Result};
use crate::hits::Hits;
use crate::resident::{DeviceHits, DeviceSeeds};
use crate::seeds::Seeds;
use crate::words::Words;

/// Finds the graph-based seeds of one event after another, reusing its memory.
///
/// It gives the seeds that a [`WorkFactory`](crate::WorkFactory) gives.
pub struct GbtsSeeder {
    device: Option<Device>,
    workspace: Workspace,
    job: GbtsJob,
}

impl GbtsSeeder {
    /// A seeder for one detector.
    ///
    /// # Errors
    /// If a setting is outside its range, no connection joins two layers of the model, or the GPU
    /// asked for cannot be used.
    pub fn new(
        model: &DetectorModel,
        connections: &ConnectionTable,
        settings: GbtsSettings,
        backend: Backend,
    ) -> Result<Self> {
        let mut job = GbtsJob::new(model, connections, settings)?;
        let device = backend.device()?;
        job.hits.words = Words::new(device)?;
        Ok(Self {
            device,
            workspace: Workspace::new(device)?,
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
        self.job.set_hits(hits, self.job.settings.beam)?;
        self.workspace.seeds(&self.job)
    }

    /// Builds the graph of one event, and extracts no seeds.
    ///
    /// # Errors
    /// As [`GbtsSeeder::run`].
    pub fn graph(&mut self, hits: &Hits) -> Result<HitGraph> {
        self.job.set_hits(hits, self.job.settings.beam)?;
        self.workspace.graph(&self.job)
    }

    /// Finds the seeds of hits that are on its GPU, and leaves them there.
    ///
    /// # Errors
    /// As [`GbtsSeeder::run`], and if the seeder runs on the CPU or the hits are on another GPU.
    pub fn run_on_device(&mut self, hits: &DeviceHits) -> Result<DeviceSeeds> {
        let Workspace::Cuda(workspace) = &mut self.workspace else {
            return Err(Error::NoGpu);
        };
        match workspace.run_on_device(&mut self.job, hits)? {
            Some(seeds) => Ok(seeds),
            None => hits.through_host(&workspace.stream().clone(), |hits| self.run(hits)),
        }
    }
}

impl fmt::Debug for GbtsSeeder {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("GbtsSeeder")
            .field("device", &self.device)
            .field("settings", &self.job.settings)
            .finish_non_exhaustive()
    }
}
