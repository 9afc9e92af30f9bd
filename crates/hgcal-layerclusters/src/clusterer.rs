//! The engine: one interface over both back ends.

use gpu_core::Backend;

use crate::membership::Membership;
use crate::settings::Rules;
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

    /// Runs CLUE, then measures each cluster.
    ///
    /// # Errors
    /// The columns differ in length, a value is unusable, an id repeats, or the GPU fails.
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
        let labels = cpu::label(hits, &self.rules)?;
        let numbers = (0..labels.n_clusters as i32).collect();
        let clusters = cpu::measure(
            hits,
            &labels.cluster,
            &labels.is_seed,
            numbers,
            &self.rules.settings,
        );
        Ok(Output { labels, clusters })
    }

    /// Runs CLUE alone.
    ///
    /// # Errors
    /// As [`run`](Self::run).
    pub fn label(&mut self, hits: &Hits) -> Result<Labels, Error> {
        let Some(gpu) = &mut self.gpu else {
            return cpu::label(hits, &self.rules);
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
        hits.check_values()?;
        let order = hits.order()?;
        if let Some(gpu) = &mut self.gpu {
            return gpu.measure(hits, membership, order);
        }
        let Membership {
            labels,
            cluster,
            is_seed,
        } = membership;
        Ok(cpu::measure(
            hits,
            &cluster,
            &is_seed,
            labels,
            &self.rules.settings,
        ))
    }
}
