//! The GPU path.

mod clue;
mod event;
mod lists;
mod measure;
mod overlap;
mod resident;

mod kernels {
    gpu_core::include_kernels!();
}

use bytemuck::Zeroable;
use gpu_core::{Device, DeviceBuffer, DevicePtr, DeviceSoa, Graph, HostSoa, PinnedBuffer, Stream};

use self::clue::{Clue, Destination, Disorder, Sorter};
use self::event::LoadedHits;
pub use self::event::PinnedHits;
use self::kernels::{LabelsColumns, OUT_OF_ORDER, Report};
pub(crate) use self::kernels::{MAX_PERIODS, SECTORS};
use self::measure::{Labelling, Measure};
use self::overlap::Overlap;
pub use self::overlap::PinnedLabels;
pub use self::resident::{DeviceClusters, DeviceHits, DeviceLabels};
use crate::membership::Membership;
use crate::rules::Rules;
use crate::{Clusters, Error, Hits, Labels, Links, Settings};

/// After an event that had to be sorted, so many more are sorted in the same way without a first try.
const SORTED_ON_TRUST: u32 = 32;

/// The steps of one try at an event. The first try assumes the usual case, and the kernels report
/// if it needs more.
#[derive(Clone, Copy, Default)]
struct Attempt {
    measure: bool,
    sort: Option<Disorder>,
    long_lists: bool,
}

/// How far the event on the device has got.
#[derive(Clone, Copy, Default)]
struct Progress {
    n_labelled: usize,
    n_below_cut: usize,
    n_clusters: usize,
    n_measured: usize,
}

/// The GPU side of a [`Clusterer`](crate::Clusterer), stage by stage: upload, run, download.
///
/// In the steady state a run allocates no device memory and for sorted hits is one graph launch
/// and one wait.
pub struct GpuClusterer {
    stream: Stream,
    rules: Rules,
    hits: LoadedHits,
    sorter: Sorter,
    clue: Clue,
    measure: Measure,
    overlap: Option<Overlap>,
    labels: DeviceSoa<LabelsColumns>,
    staging: HostSoa<LabelsColumns>,
    n_clusters: DeviceBuffer<u32>,
    report: PinnedBuffer<Report>,
    /// To labels, and to clusters.
    graphs: [Graph; 2],
    /// The sort that the last events needed, and for how many more to assume it.
    habit: Option<(Disorder, u32)>,
    progress: Progress,
}

impl GpuClusterer {
    /// Checks the settings and takes a stream of the device.
    ///
    /// # Errors
    /// A setting is out of range, or the GPU fails.
    pub fn new(settings: Settings, device: Device) -> Result<Self, Error> {
        Self::with_rules(&Rules::new(settings)?, device)
    }

    pub(crate) fn with_rules(rules: &Rules, device: Device) -> Result<Self, Error> {
        let stream = Stream::new(device)?;
        Ok(Self {
            rules: rules.clone(),
            hits: LoadedHits::new(&stream)?,
            sorter: Sorter::new(&stream)?,
            clue: Clue::new(rules, &stream)?,
            measure: Measure::new(rules, &stream)?,
            overlap: None,
            labels: DeviceSoa::new(LabelsColumns::uniform(0), &stream)?,
            staging: HostSoa::new(LabelsColumns::uniform(0), &stream)?,
            n_clusters: DeviceBuffer::new(1, &stream)?,
            report: PinnedBuffer::new(1, &stream)?,
            graphs: Default::default(),
            habit: None,
            progress: Progress::default(),
            stream,
        })
    }

    /// The stream on which all the engine's work is queued.
    pub fn stream(&self) -> &Stream {
        &self.stream
    }

    /// Copies hits into page-locked memory.
    ///
    /// # Errors
    /// As [`PinnedHits::fill`].
    pub fn pin(&self, hits: &Hits) -> Result<PinnedHits, Error> {
        let mut pinned = PinnedHits::new(&self.stream)?;
        pinned.fill(hits).map(|()| pinned)
    }

    /// Queues the copy of an event to the device, in place of the last one and its results.
    ///
    /// # Errors
    /// The GPU fails.
    pub fn upload(&mut self, hits: &PinnedHits) -> Result<(), Error> {
        let _span = tracing::info_span!("hgcal.upload", hits = hits.len()).entered();
        self.progress = Progress::default();
        self.hits.upload(hits, 0..hits.len(), &self.stream)
    }

    /// As [`upload`](Self::upload), for columns that are on the device already.
    ///
    /// # Errors
    /// The columns differ in length, lack a companion or are on another device, or the GPU fails.
    pub fn load(&mut self, hits: &DeviceHits) -> Result<(), Error> {
        let _span = tracing::info_span!("hgcal.load", hits = hits.x.len()).entered();
        self.progress = Progress::default();
        self.hits.load(hits, &self.stream)
    }

    /// Runs CLUE on the uploaded event, waits, and returns the number of clusters. The labels stay
    /// on the device.
    ///
    /// # Errors
    /// A value is unusable, an id repeats, or the GPU fails.
    pub fn label_resident(&mut self) -> Result<usize, Error> {
        let _span = tracing::info_span!("hgcal.label", hits = self.hits.len()).entered();
        self.complete(Attempt::default())
    }

    /// As [`label_resident`](Self::label_resident), and measures the clusters too.
    ///
    /// # Errors
    /// As [`label_resident`](Self::label_resident).
    pub fn run_resident(&mut self) -> Result<usize, Error> {
        let _span = tracing::info_span!("hgcal.run", hits = self.hits.len()).entered();
        self.complete(Attempt {
            measure: true,
            ..Attempt::default()
        })
    }

    /// The labels of the uploaded event; empty if it has not been run.
    ///
    /// # Errors
    /// The GPU fails.
    pub fn download_labels(&mut self) -> Result<Labels, Error> {
        let _span = tracing::info_span!("hgcal.download_labels").entered();
        self.stage_labels(self.label_lengths(self.progress.n_labelled))?;
        let columns = self.staging.columns()?;
        Ok(Labels {
            n_clusters: self.progress.n_clusters,
            n_below_cut: self.progress.n_below_cut,
            cluster: columns.cluster.to_vec(),
            is_seed: columns.is_seed.iter().map(|&flag| flag != 0).collect(),
            rho: columns.rho.to_vec(),
            links: self.rules.settings.report_links.then(|| Links {
                nearest_higher: columns.nearest_higher.to_vec(),
                delta: columns.delta.to_vec(),
            }),
        })
    }

    /// The clusters of the uploaded event; empty unless its last run was
    /// [`run_resident`](Self::run_resident).
    ///
    /// # Errors
    /// The GPU fails.
    pub fn download_clusters(&mut self) -> Result<Clusters, Error> {
        let _span = tracing::info_span!("hgcal.download_clusters").entered();
        self.measure.download(
            self.progress.n_measured,
            self.hits.has_times(),
            &self.stream,
        )
    }

    /// As [`download_labels`](Self::download_labels), but the copy stays on the device. It is
    /// complete in the order of the engine's [`stream`](Self::stream).
    ///
    /// # Errors
    /// The GPU fails.
    pub fn copy_labels(&self) -> Result<DeviceLabels, Error> {
        DeviceLabels::copy(
            &self.labels,
            self.progress,
            &self.rules.settings,
            &self.stream,
        )
    }

    /// The same for [`download_clusters`](Self::download_clusters).
    ///
    /// # Errors
    /// The GPU fails.
    pub fn copy_clusters(&self) -> Result<DeviceClusters, Error> {
        self.measure.copy(
            self.progress.n_measured,
            self.hits.has_times(),
            &self.stream,
        )
    }

    /// Runs CLUE from page-locked memory to page-locked memory, and leaves no event uploaded. For a
    /// large event sorted by layer and id, the copies and the kernels overlap.
    ///
    /// # Errors
    /// As [`label_resident`](Self::label_resident).
    pub fn label_pinned(&mut self, hits: &PinnedHits) -> Result<PinnedLabels<'_>, Error> {
        let _span = tracing::info_span!("hgcal.label_pinned", hits = hits.len()).entered();
        self.forget_event();
        let mut overlap = self
            .overlap
            .take()
            .map_or_else(|| Overlap::new(&self.stream), Ok)?;
        if let Some(n_clusters) = overlap.label(hits, &mut self.clue, &self.stream)? {
            return self.overlap.insert(overlap).labels(hits.len(), n_clusters);
        }
        self.overlap = Some(overlap);

        self.upload(hits)?;
        let n_clusters = self.label_resident();
        self.forget_event();
        let (n_clusters, n) = (n_clusters?, hits.len());
        self.stage_labels(LabelsColumns {
            cluster: n,
            is_seed: n,
            ..LabelsColumns::uniform(0)
        })?;
        let columns = self.staging.columns()?;
        Ok(PinnedLabels {
            n_clusters,
            cluster: columns.cluster,
            is_seed: columns.is_seed,
        })
    }

    /// Measures labels from elsewhere on hits that the host has checked and ordered.
    pub(crate) fn measure(
        &mut self,
        hits: &Hits,
        membership: &Membership,
        order: Option<Vec<u32>>,
    ) -> Result<Clusters, Error> {
        let _span =
            tracing::info_span!("hgcal.measure", clusters = membership.labels.len()).entered();
        let pinned = self.pin(hits)?;
        self.upload(&pinned)?;
        let stream = &self.stream;
        let order = order
            .map(|order| DeviceBuffer::from_slice(&order, stream))
            .transpose()?;
        let cluster = DeviceBuffer::from_slice(&membership.cluster, stream)?;
        let is_seed = DeviceBuffer::from_slice(bytemuck::cast_slice(&membership.is_seed), stream)?;
        self.n_clusters
            .write(0, &[membership.labels.len() as u32], stream)?;

        let mut batch = stream.batch();
        let order = order
            .as_ref()
            .map_or_else(DevicePtr::null, |order| batch.input(order));
        let hits = self.hits.view(&mut batch, order);
        let labelling = Labelling {
            cluster: batch.input(&cluster),
            is_seed: batch.input(&is_seed),
            n_clusters: batch.input(&self.n_clusters),
        };
        // SAFETY: a `Membership` numbers its clusters without gaps, and has a row per hit.
        unsafe { self.measure.enqueue(&mut batch, hits, labelling, None) }?;
        batch.submit()?;
        self.measure
            .download(membership.labels.len(), self.hits.has_times(), stream)
    }

    fn forget_event(&mut self) {
        self.hits.clear();
        self.progress = Progress::default();
    }

    fn label_lengths(&self, n: usize) -> LabelsColumns {
        let n_links = if self.rules.settings.report_links {
            n
        } else {
            0
        };
        LabelsColumns {
            nearest_higher: n_links,
            delta: n_links,
            ..LabelsColumns::uniform(n)
        }
    }

    fn stage_labels(&mut self, lengths: LabelsColumns) -> Result<(), Error> {
        self.staging.reshape(lengths, &self.stream)?;
        let mut batch = self.stream.batch();
        batch.download_soa(&self.labels, &mut self.staging)?;
        Ok(batch.submit()?)
    }

    fn complete(&mut self, mut attempt: Attempt) -> Result<usize, Error> {
        self.progress = Progress::default();
        if self.hits.len() == 0 {
            return Ok(0);
        }
        self.habit = self
            .habit
            .and_then(|(sort, left)| Some((sort, left.checked_sub(1)?)));
        attempt.sort = self.habit.map(|(sort, _)| sort);
        let mut is_on_trust = attempt.sort.is_some();
        let report = loop {
            let report = self.attempt(attempt)?;
            match report.faults {
                0 if report.long_lists == 0 => break report,
                0 => attempt.long_lists = true,
                OUT_OF_ORDER if is_on_trust => {
                    (attempt.sort, self.habit, is_on_trust) = (None, None, false)
                }
                OUT_OF_ORDER if attempt.sort.is_none() => {
                    attempt.sort = Some(report.into());
                    self.habit = Some((report.into(), SORTED_ON_TRUST));
                }
                _ => return Err(self.hits.find_fault(&self.rules, &self.stream)),
            }
        };
        let n_clusters = report.n_clusters as usize;
        let n_measured = if attempt.measure { n_clusters } else { 0 };
        self.progress = Progress {
            n_labelled: self.hits.len(),
            n_below_cut: self.hits.len() - report.n_points as usize,
            n_clusters,
            n_measured,
        };
        Ok(n_clusters)
    }

    fn attempt(&mut self, attempt: Attempt) -> Result<Report, Error> {
        let Attempt {
            measure,
            sort,
            long_lists,
        } = attempt;
        self.labels
            .reshape(self.label_lengths(self.hits.len()), &self.stream)?;
        self.report.as_mut_slice()?[0] = Report::zeroed();

        let mut batch = self.stream.batch();
        let mut hits = self.hits.view(&mut batch, DevicePtr::null());
        let mut labels = batch.output_view(&self.labels);
        if !self.rules.settings.report_links {
            (labels.nearest_higher, labels.delta) = (DevicePtr::null(), DevicePtr::null());
        }
        let n_clusters = batch.output(&self.n_clusters);
        let report = batch.host_output(&mut self.report);
        let to = Destination {
            labels,
            report,
            first_cluster: DevicePtr::null(),
            n_clusters,
        };
        let labelling = Labelling {
            cluster: labels.cluster,
            is_seed: labels.is_seed,
            n_clusters,
        };
        // SAFETY: the labels have a row per hit, and every cluster that CLUE counts has its seed.
        unsafe {
            if let Some(disorder) = sort {
                hits.order = self.sorter.enqueue(&mut batch, hits, disorder)?;
            }
            self.clue.enqueue(&mut batch, hits, to)?;
            if measure {
                self.measure.enqueue(
                    &mut batch,
                    hits,
                    labelling,
                    (!long_lists).then_some(report),
                )?;
            }
        }
        if sort.is_some() || long_lists {
            // A sort may end in a copy. In a graph, compute-sanitizer takes its source as unwritten.
            batch.submit()?;
        } else {
            self.graphs[usize::from(measure)].submit(batch)?;
        }
        Ok(self.report.as_slice()?[0])
    }
}
