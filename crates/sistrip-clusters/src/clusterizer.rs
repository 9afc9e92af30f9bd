//! Raw data or digis to clusters, on either back end.

use std::fmt;

use gpu_core::{Backend, Device, Stream};

use crate::cabling::Cabling;
use crate::clusters::Clusters;
use crate::conditions::Conditions;
use crate::cpu::CpuClusterizer;
use crate::cuda::{GpuClusterizer, StagedClusterizer};
use crate::digis::Digis;
use crate::dropped::Dropped;
use crate::error::Result;
use crate::format::RawEvent;
use crate::settings::Settings;
use crate::wiring::Wiring;

/// Finds the clusters of one event after another, reusing its memory.
///
/// For several events at once, give each thread a clusterizer made from the same conditions.
pub struct Clusterizer(Engine);

enum Engine {
    Cpu(Box<CpuClusterizer>),
    Cuda(Box<StagedClusterizer>),
}

/// What a clusterizer is set up with, checked.
pub(crate) struct Job {
    pub conditions: Conditions,
    pub settings: Settings,
    /// Only with cabling.
    pub wiring: Option<Wiring>,
}

impl Job {
    pub fn new(
        conditions: &Conditions,
        cabling: Option<&Cabling>,
        settings: Settings,
    ) -> Result<Self> {
        settings.check()?;
        let wiring = cabling.map(|cabling| Wiring::by_module(cabling, conditions.tables()));
        Ok(Self {
            conditions: conditions.clone(),
            settings,
            wiring: wiring.transpose()?,
        })
    }
}

/// The clusters of an event, and all of its input that was left out.
#[derive(Clone, Debug, Default, PartialEq)]
#[non_exhaustive]
pub struct Clustered {
    /// The clusters.
    pub clusters: Clusters,
    /// From raw data: the fragments and channels left out, by FED and channel.
    pub dropped: Vec<Dropped>,
    /// From digis: how many lie on modules that the conditions lack, and so give no clusters.
    pub n_digis_without_conditions: usize,
}

impl Clusterizer {
    /// Checks the settings and opens the back end. Only raw data needs `cabling`.
    ///
    /// # Errors
    /// [`crate::Error::Setting`], [`crate::Error::CablingMismatch`] or [`crate::Error::Gpu`].
    pub fn new(
        conditions: &Conditions,
        cabling: Option<&Cabling>,
        settings: Settings,
        backend: Backend,
    ) -> Result<Self> {
        Ok(Self(match backend.device()? {
            Some(device) => {
                let clusterizer =
                    GpuClusterizer::new(conditions, cabling, settings, &Stream::new(device)?)?;
                Engine::Cuda(Box::new(StagedClusterizer::new(clusterizer)?))
            }
            None => Engine::Cpu(Box::new(CpuClusterizer::new(Job::new(
                conditions, cabling, settings,
            )?))),
        }))
    }

    /// The GPU in use, or `None` on the CPU.
    pub fn device(&self) -> Option<Device> {
        match &self.0 {
            Engine::Cpu(_) => None,
            Engine::Cuda(engine) => Some(engine.device()),
        }
    }

    /// Unpacks and clusters an event's fragments. Damage is no error: see [`Clustered::dropped`].
    ///
    /// # Errors
    /// [`crate::Error::NoCabling`] or [`crate::Error::Gpu`].
    pub fn run_raw(&mut self, event: &RawEvent) -> Result<Clustered> {
        let _span = tracing::info_span!("strips.run_raw").entered();
        match &mut self.0 {
            Engine::Cpu(engine) => engine.run_raw(event),
            Engine::Cuda(engine) => engine.run_raw(event),
        }
    }

    /// Clusters an event's digis.
    ///
    /// # Errors
    /// [`crate::Error::Row`] for a digi that is out of range or repeated; [`crate::Error::ColumnLength`];
    /// [`crate::Error::TooLarge`] past 2²⁶ digis; [`crate::Error::Gpu`].
    pub fn run_digis(&mut self, digis: Digis<'_>) -> Result<Clustered> {
        let _span = tracing::info_span!("strips.run_digis").entered();
        match &mut self.0 {
            Engine::Cpu(engine) => engine.run_digis(digis),
            Engine::Cuda(engine) => engine.run_digis(digis),
        }
    }
}

impl fmt::Debug for Clusterizer {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Clusterizer")
            .field("device", &self.device())
            .finish_non_exhaustive()
    }
}
