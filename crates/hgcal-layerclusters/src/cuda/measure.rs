//! The kernels of energy, position and time in their order, and the clusters they leave.

use gpu_core::{Batch, DeviceBuffer, DevicePtr, DeviceSoa, HostSoa, Launch, Stream};

use super::kernels::{self, BLOCK, ClustersColumns, HitsView, Report, Tally, Timing, Weighting};
use super::lists::Lists;
use super::resident::{DeviceClusters, own_column};
use crate::cpu::{TOLERANCE_NS, WINDOW_NS};
use crate::rules::Rules;
use crate::{Clusters, Error, NO_TIME, Sums, Times};

/// Labels on the device.
pub(super) struct Labelling {
    pub cluster: DevicePtr<i32>,
    pub is_seed: DevicePtr<u8>,
    pub n_clusters: DevicePtr<u32>,
}

pub(super) struct Measure {
    weighting: Weighting,
    timing: Timing,
    report_sums: bool,
    tallies: DeviceBuffer<Tally>,
    timed: Lists,
    members: Option<Lists>,
    clusters: DeviceSoa<ClustersColumns>,
    staging: HostSoa<ClustersColumns>,
}

impl Measure {
    pub fn new(rules: &Rules, stream: &Stream) -> Result<Self, Error> {
        let settings = &rules.settings;
        Ok(Self {
            weighting: Weighting {
                threshold_w0: settings.threshold_w0,
                position_delta_rho2: settings.position_delta_rho2,
                centroid: settings.centroid.into(),
                x_period: rules.periods[0].into(),
                y_period: rules.periods[1].into(),
                least_extent: rules.least_extent(),
            },
            timing: Timing {
                min_hits: settings.min_timed_hits,
                is_strict: settings.strict_time_window.into(),
                window: WINDOW_NS,
                tolerance: TOLERANCE_NS,
                no_time: NO_TIME.0,
                no_error: NO_TIME.1,
            },
            report_sums: settings.report_sums,
            tallies: DeviceBuffer::new(0, stream)?,
            timed: Lists::new(true, stream)?,
            members: settings
                .report_members
                .then(|| Lists::new(false, stream))
                .transpose()?,
            clusters: DeviceSoa::new(ClustersColumns::uniform(0), stream)?,
            staging: HostSoa::new(ClustersColumns::uniform(0), stream)?,
        })
    }

    /// Adds the steps from labels to clusters. There is room for a cluster per hit, so the host
    /// need not know the count. For `report`, see [`Lists::enqueue`].
    ///
    /// # Safety
    /// Every pointer is from this batch. Labels are noise or below the count, and none is unused.
    pub unsafe fn enqueue<'a>(
        &'a mut self,
        batch: &mut Batch<'a>,
        hits: HitsView,
        labelling: Labelling,
        report: Option<DevicePtr<Report>>,
    ) -> Result<(), Error> {
        let (n, has_times) = (hits.n as usize, hits.time != DevicePtr::null());
        self.tallies.grow(n, batch.stream())?;
        self.clusters
            .reshape(lengths(n, has_times, true), batch.stream())?;
        let tallies = batch.output(&self.tallies);
        let clusters = batch.output_view(&self.clusters);
        let Labelling {
            cluster,
            is_seed,
            n_clusters,
        } = labelling;
        let (weighting, least_extent) = (self.weighting, self.weighting.least_extent);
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
                    least_extent,
                    tallies,
                },
            )?;
            batch.launch(
                per_hit,
                kernels::HgcalWeigh {
                    hits,
                    cluster,
                    weighting,
                    tallies,
                },
            )?;
            batch.launch(
                per_hit,
                kernels::HgcalFinish {
                    hits,
                    n_clusters,
                    tallies,
                    clusters,
                },
            )?;
            if has_times {
                let time = kernels::HgcalTime {
                    hits,
                    lists: self.timed.enqueue(batch, hits, cluster, report)?,
                    timing: self.timing,
                    n_clusters,
                    times: clusters.time,
                    errors: clusters.time_error,
                };
                batch.launch(per_hit, time)?;
            }
            if let Some(members) = &mut self.members {
                members.enqueue(batch, hits, cluster, report)?;
            }
        }
        Ok(())
    }

    /// Fetches the first `n` clusters, and labels them by their places.
    pub fn download(
        &mut self,
        n: usize,
        has_times: bool,
        stream: &Stream,
    ) -> Result<Clusters, Error> {
        self.staging
            .reshape(lengths(n, has_times, self.report_sums), stream)?;
        let mut batch = stream.batch();
        batch.download_soa(&self.clusters, &mut self.staging)?;
        batch.submit()?;
        let columns = self.staging.columns()?;
        Ok(Clusters {
            label: (0..n as i32).collect(),
            layer: columns.layer.to_vec(),
            seed_detid: columns.seed_detid.to_vec(),
            cells: columns.cells.to_vec(),
            energy: columns.energy.to_vec(),
            x: columns.x.to_vec(),
            y: columns.y.to_vec(),
            z: columns.z.to_vec(),
            times: has_times.then(|| Times {
                time: columns.time.to_vec(),
                time_error: columns.time_error.to_vec(),
            }),
            members: self
                .members
                .as_ref()
                .map(|lists| lists.download(n, stream))
                .transpose()?,
            sums: self.report_sums.then(|| Sums {
                leading_hit: columns.leading_hit.to_vec(),
                weight: columns.weight.to_vec(),
                weighted_x: columns.weighted_x.to_vec(),
                weighted_y: columns.weighted_y.to_vec(),
            }),
        })
    }

    /// Copies the first `n` clusters to new buffers.
    pub fn copy(
        &self,
        n: usize,
        has_times: bool,
        stream: &Stream,
    ) -> Result<DeviceClusters, Error> {
        let soa = &self.clusters;
        let if_timed = |column| {
            has_times
                .then(|| own_column(soa, column, n, stream))
                .transpose()
        };
        let members = self
            .members
            .as_ref()
            .map(|lists| lists.copy(n, stream))
            .transpose()?;
        let (member_offsets, member_rows) = members.map(|[offsets, rows]| (offsets, rows)).unzip();
        Ok(DeviceClusters {
            layer: own_column(soa, |view| view.layer, n, stream)?,
            seed_detid: own_column(soa, |view| view.seed_detid, n, stream)?,
            cells: own_column(soa, |view| view.cells, n, stream)?,
            energy: own_column(soa, |view| view.energy, n, stream)?,
            x: own_column(soa, |view| view.x, n, stream)?,
            y: own_column(soa, |view| view.y, n, stream)?,
            z: own_column(soa, |view| view.z, n, stream)?,
            time: if_timed(|view| view.time)?,
            time_error: if_timed(|view| view.time_error)?,
            member_offsets,
            member_rows,
        })
    }
}

fn lengths(n: usize, has_times: bool, has_sums: bool) -> ClustersColumns {
    let [n_times, n_sums] = [has_times, has_sums].map(|is_there| if is_there { n } else { 0 });
    ClustersColumns {
        time: n_times,
        time_error: n_times,
        leading_hit: n_sums,
        weight: n_sums,
        weighted_x: n_sums,
        weighted_y: n_sums,
        ..ClustersColumns::uniform(n)
    }
}
