//! The kernels of energy and position in their order, and the clusters they leave.

use gpu_core::{Batch, DeviceBuffer, DevicePtr, DeviceSoa, HostSoa, Launch, Stream};

use super::kernels::{self, BLOCK, ClustersColumns, HitsView, Tally};
use crate::{Clusters, Error, Settings, Sums};

/// Labels on the device.
pub(super) struct Members {
    pub cluster: DevicePtr<i32>,
    pub is_seed: DevicePtr<u8>,
    pub n_clusters: DevicePtr<u32>,
}

pub(super) struct Measure {
    settings: Settings,
    tallies: DeviceBuffer<Tally>,
    clusters: DeviceSoa<ClustersColumns>,
    staging: HostSoa<ClustersColumns>,
}

impl Measure {
    pub fn new(settings: &Settings, stream: &Stream) -> Result<Self, Error> {
        Ok(Self {
            settings: settings.clone(),
            tallies: DeviceBuffer::new(0, stream)?,
            clusters: DeviceSoa::new(ClustersColumns::uniform(0), stream)?,
            staging: HostSoa::new(ClustersColumns::uniform(0), stream)?,
        })
    }

    /// Adds the steps from labels to clusters. There is room for a cluster per hit, so the host
    /// need not know the count.
    ///
    /// # Safety
    /// Every pointer is from this batch. Labels are noise or below the count, and none is unused.
    pub unsafe fn enqueue<'a>(
        &'a mut self,
        batch: &mut Batch<'a>,
        hits: HitsView,
        members: Members,
    ) -> Result<(), Error> {
        let n = hits.n as usize;
        self.tallies.grow(n, batch.stream())?;
        self.clusters
            .reshape(ClustersColumns::uniform(n), batch.stream())?;
        let (tallies, clusters) = (
            batch.output(&self.tallies),
            batch.output_view(&self.clusters),
        );
        let Members {
            cluster,
            is_seed,
            n_clusters,
        } = members;
        let Settings {
            threshold_w0,
            position_delta_rho2,
            ..
        } = self.settings;
        let weigh = kernels::HgcalWeigh {
            hits,
            cluster,
            threshold_w0,
            position_delta_rho2,
            tallies,
        };
        let per_hit = Launch::covering(n, BLOCK);
        // SAFETY: no label is unused, so there are at most as many clusters as hits.
        unsafe {
            batch.launch(
                per_hit,
                kernels::HgcalClear {
                    n_clusters,
                    tallies,
                },
            )?;
            batch.launch(
                per_hit,
                kernels::HgcalTally {
                    hits,
                    cluster,
                    is_seed,
                    tallies,
                },
            )?;
            batch.launch(
                per_hit,
                kernels::HgcalSumEnergy {
                    hits,
                    cluster,
                    tallies,
                },
            )?;
            batch.launch(per_hit, weigh)?;
            Ok(batch.launch(
                per_hit,
                kernels::HgcalFinish {
                    hits,
                    n_clusters,
                    tallies,
                    clusters,
                },
            )?)
        }
    }

    /// Fetches a cluster for each label.
    pub fn download(&mut self, label: Vec<i32>, stream: &Stream) -> Result<Clusters, Error> {
        self.staging
            .reshape(ClustersColumns::uniform(label.len()), stream)?;
        let mut batch = stream.batch();
        batch.download_soa(&self.clusters, &mut self.staging)?;
        batch.submit()?;
        let columns = self.staging.columns()?;
        Ok(Clusters {
            label,
            layer: columns.layer.to_vec(),
            seed_detid: columns.seed_detid.to_vec(),
            cells: columns.cells.to_vec(),
            energy: columns.energy.to_vec(),
            x: columns.x.to_vec(),
            y: columns.y.to_vec(),
            z: columns.z.to_vec(),
            sums: self.settings.report_sums.then(|| Sums {
                leading_hit: columns.leading_hit.to_vec(),
                weight: columns.weight.to_vec(),
                weighted_x: columns.weighted_x.to_vec(),
                weighted_y: columns.weighted_y.to_vec(),
            }),
        })
    }
}
