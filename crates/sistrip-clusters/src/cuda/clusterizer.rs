//! Raw data or digis to clusters, with both in pinned or both in device memory.

use std::fmt;

use gpu_core::Stream;

use super::clusters::{DeviceClusters, HostClusters};
use super::digis::{DeviceDigis, Placer, UploadedDigis};
use super::event::{DeviceEvent, PinnedEvent};
use super::finder::Finder;
use super::unpack::{FedReader, WideSamples};
use crate::cabling::Cabling;
use crate::clusterizer::Job;
use crate::conditions::Conditions;
use crate::digis::Digis;
use crate::dropped::Dropped;
use crate::error::{Error, Result};
use crate::kernels::ClusterCounts;
use crate::settings::Settings;

/// Finds the clusters of one event after another on one stream.
///
/// Each call waits once, at its end. An output that is too small is replaced by a larger one, so
/// start from an empty one and reuse it. To overlap the copies and kernels of several events, give
/// each thread its own stream and clusterizer.
pub struct GpuClusterizer {
    stages: Stages,
    event: DeviceEvent,
    digis: UploadedDigis,
    /// Where clusters wait on their way to the host.
    clusters: DeviceClusters,
}

struct Stages {
    job: Job,
    stream: Stream,
    reader: Option<FedReader>,
    placer: Placer,
    finder: Finder,
}

/// How many clusters an event gave, and all of its input that was left out.
#[derive(Clone, Debug, PartialEq)]
#[non_exhaustive]
pub struct Outcome {
    /// The counts of the output.
    pub counts: ClusterCounts,
    /// As [`crate::Clustered::dropped`].
    pub dropped: Vec<Dropped>,
    /// As [`crate::Clustered::n_digis_without_conditions`].
    pub n_digis_without_conditions: usize,
}

impl GpuClusterizer {
    /// Checks the settings, and uploads the conditions unless the device has them. Only raw data
    /// needs `cabling`.
    ///
    /// # Errors
    /// As [`crate::Clusterizer::new`].
    pub fn new(
        conditions: &Conditions,
        cabling: Option<&Cabling>,
        settings: Settings,
        stream: &Stream,
    ) -> Result<Self> {
        let job = Job::new(conditions, cabling, settings)?;
        let reader = job
            .wiring
            .as_ref()
            .map(|wiring| FedReader::new(wiring, stream))
            .transpose()?;
        let finder = Finder::new(conditions, &job.settings, stream)?;
        Ok(Self {
            stages: Stages {
                job,
                stream: stream.clone(),
                reader,
                placer: Placer::new(conditions, stream)?,
                finder,
            },
            event: DeviceEvent::unset(stream)?,
            digis: UploadedDigis::new(stream)?,
            clusters: DeviceClusters::empty(),
        })
    }

    /// The stream that it works on.
    pub fn stream(&self) -> &Stream {
        &self.stages.stream
    }

    /// Unpacks and clusters an event that is on the device, and leaves the clusters there.
    ///
    /// # Errors
    /// [`Error::NoCabling`] or [`Error::Gpu`].
    pub fn run_resident(
        &mut self,
        event: &DeviceEvent,
        clusters: &mut DeviceClusters,
    ) -> Result<Outcome> {
        self.stages.run(event, clusters, None)
    }

    /// Uploads, unpacks and clusters an event, and brings the clusters back.
    ///
    /// # Errors
    /// As [`Self::run_resident`].
    pub fn run_pinned(
        &mut self,
        event: &PinnedEvent,
        clusters: &mut HostClusters,
    ) -> Result<Outcome> {
        self.event.set(event, &self.stages.stream)?;
        self.stages
            .run(&self.event, &mut self.clusters, Some(clusters))
    }

    /// Uploads and clusters digis, and leaves the clusters on the device.
    ///
    /// # Errors
    /// As [`crate::Clusterizer::run_digis`].
    pub fn run_digis(
        &mut self,
        digis: Digis<'_>,
        clusters: &mut DeviceClusters,
    ) -> Result<Outcome> {
        let uploaded = self.digis.set(digis, &self.stages.stream)?;
        self.stages
            .run_digis(uploaded, digis.det_id.len(), clusters)
    }

    /// Clusters digis that are on the device, and leaves the clusters there.
    ///
    /// # Errors
    /// As [`crate::Clusterizer::run_digis`].
    pub fn run_resident_digis(
        &mut self,
        digis: DeviceDigis<'_>,
        clusters: &mut DeviceClusters,
    ) -> Result<Outcome> {
        self.stages.run_digis(digis, digis.checked_len()?, clusters)
    }
}

impl Stages {
    fn run_digis(
        &mut self,
        digis: DeviceDigis<'_>,
        n_digis: usize,
        clusters: &mut DeviceClusters,
    ) -> Result<Outcome> {
        self.placer.submit(digis, n_digis, &self.stream)?;
        Ok(Outcome {
            counts: self
                .finder
                .run(&self.placer.digis, clusters, None, &self.stream)?,
            dropped: Vec::new(),
            n_digis_without_conditions: self.placer.finish(digis, n_digis, &self.stream)?,
        })
    }

    fn run(
        &mut self,
        event: &DeviceEvent,
        clusters: &mut DeviceClusters,
        host: Option<&mut HostClusters>,
    ) -> Result<Outcome> {
        let (reader, wiring) = self
            .reader
            .as_mut()
            .zip(self.job.wiring.as_ref())
            .ok_or(Error::NoCabling)?;
        reader.submit(
            event,
            &self.job.settings,
            WideSamples::Saturate,
            &self.stream,
        )?;
        let counts = self
            .finder
            .run(&reader.digis, clusters, host, &self.stream)?;
        let dropped = wiring.complete_drops(&event.index, reader.drops()?);
        Ok(Outcome {
            counts,
            dropped,
            n_digis_without_conditions: 0,
        })
    }
}

impl fmt::Debug for GpuClusterizer {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("GpuClusterizer")
            .field("settings", &self.stages.job.settings)
            .field("stream", self.stream())
            .finish_non_exhaustive()
    }
}
