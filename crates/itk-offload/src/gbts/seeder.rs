//! Graph-based seeding without the factory's protocol.

use std::fmt;

use gpu_core::{Backend, Device};

use super::{GbtsJob, GbtsSettings, HitGraph, ResidentHits, ResidentSeeds, Workspace};
use crate::connections::ConnectionTable;
use crate::detector::DetectorModel;
use crate::error::{Error, Result};
use crate::hits::Hits;
use crate::seeds::Seeds;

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
        let job = GbtsJob::new(model, connections, settings)?;
        let device = backend.device()?;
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

    /// Copies an event to the GPU, with this seeder's detector and settings.
    ///
    /// # Errors
    /// As [`GbtsSeeder::run`], and if the seeder runs on the CPU.
    pub fn upload(&self, hits: &Hits) -> Result<ResidentHits> {
        let Workspace::Cuda(workspace) = &self.workspace else {
            return Err(Error::NoGpu);
        };
        let mut job = self.job.clone();
        job.set_hits(hits, job.settings.beam)?;
        let words = workspace.upload(&job)?;
        Ok(ResidentHits { job, words })
    }

    /// Finds the seeds of an event that is on the GPU, waits for them, and leaves them there.
    ///
    /// # Errors
    /// If the hits are too dense or on another GPU, the seeder runs on the CPU, or the GPU fails.
    pub fn run_resident<'a>(&'a mut self, hits: &'a ResidentHits) -> Result<ResidentSeeds<'a>> {
        match &mut self.workspace {
            Workspace::Cuda(workspace) => workspace.resident_seeds(hits),
            Workspace::Cpu(_) => Err(Error::NoGpu),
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
