//! The engine: one interface over both back ends.

use gpu_core::{Backend, Device};

use crate::membership::Membership;
use crate::rules::Rules;
use crate::{Clusters, Error, GpuClusterer, Hits, Labels, Output, Settings, cpu};

/// Clusters one event after another, with the same results on every back end.
pub struct Clusterer {
    rules: Rules,
    gpu: Option<GpuClusterer>,
}

impl Clusterer {
    /// Checks the settings and claims the back end.
    ///
    /// # Errors
    /// A setting is out of range, or the GPU asked for cannot be used.
    pub fn new(settings: Settings, backend: Backend) -> Result<Self, Error> {
        let rules = Rules::new(settings)?;
        let gpu = backend
            .device()?
            .map(|device| GpuClusterer::with_rules(&rules, device));
        Ok(Self {
            gpu: gpu.transpose()?,
            rules,
        })
    }

    /// The GPU in use; `None` for the CPU.
    pub fn device(&self) -> Option<Device> {
        self.gpu.as_ref().map(|gpu| gpu.stream().device())
    }

    /// Runs CLUE, then measures each cluster.
    ///
    /// # Errors
    /// The columns differ in length or lack a companion, a value is unusable, an id repeats, or the GPU fails.
    pub fn run(&mut self, hits: &Hits) -> Result<Output, Error> {
        if let Some(gpu) = &mut self.gpu {
            let pinned = gpu.pin(hits)?;
            gpu.upload(&pinned)?;
            gpu.run_resident()?;
            return Ok(Output {
                labels: gpu.download_labels()?,
                clusters: gpu.download_clusters()?,
            });
        }
        let order = self.check(hits)?;
        let labels = cpu::label(hits, order.as_deref(), &self.rules);
        let members = cpu::group(&labels.cluster, labels.n_clusters, order.as_deref());
        let clusters = cpu::measure(hits, members, &labels.is_seed, &self.rules);
        Ok(Output { labels, clusters })
    }

    /// Runs CLUE alone.
    ///
    /// # Errors
    /// As [`run`](Self::run).
    pub fn label(&mut self, hits: &Hits) -> Result<Labels, Error> {
        let Some(gpu) = &mut self.gpu else {
            let order = self.check(hits)?;
            return Ok(cpu::label(hits, order.as_deref(), &self.rules));
        };
        let pinned = gpu.pin(hits)?;
        gpu.upload(&pinned)?;
        gpu.label_resident()?;
        gpu.download_labels()
    }

    /// Measures clusters that were found elsewhere.
    ///
    /// `cluster` gives each hit's label, or [`NOISE`](crate::NOISE); labels may have gaps. The
    /// leading hit stands in as the seed of a cluster that has none. No energy cut applies.
    ///
    /// # Errors
    /// As [`run`](Self::run); also if a label is below -1 or a cluster has two seeds.
    pub fn measure(
        &mut self,
        hits: &Hits,
        cluster: &[i32],
        is_seed: Option<&[bool]>,
    ) -> Result<Clusters, Error> {
        hits.check_lengths()?;
        let membership = Membership::new(hits, cluster, is_seed)?;
        let order = self.check(hits)?;
        let mut clusters = if let Some(gpu) = &mut self.gpu {
            gpu.measure(hits, &membership, order)?
        } else {
            let members = cpu::group(
                &membership.cluster,
                membership.labels.len(),
                order.as_deref(),
            );
            cpu::measure(hits, members, &membership.is_seed, &self.rules)
        };
        clusters.label = membership.labels;
        Ok(clusters)
    }

    /// Checks the hits, and returns their order; see [`Hits::order`].
    fn check(&self, hits: &Hits) -> Result<Option<Vec<u32>>, Error> {
        hits.check_lengths()?;
        hits.check_values(&self.rules)?;
        hits.order()
    }
}
