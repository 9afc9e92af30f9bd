//! Input and results in the caller's own device buffers.

use gpu_core::soa::Columns;
use gpu_core::{Batch, DeviceBuffer, DevicePtr, DeviceSoa, Element, Launch, Stream};

use super::Progress;
use super::kernels::{BLOCK, HgcalCopy, LabelsColumns};
use crate::hits::{COLUMNS, check_lengths};
use crate::{Error, Settings};

/// The hits of one event, on the device. The columns are those of [`Hits`](crate::Hits).
#[derive(Clone, Copy, Debug)]
#[non_exhaustive]
#[allow(missing_docs, reason = "`Hits` documents the columns")]
pub struct DeviceHits<'a> {
    pub x: &'a DeviceBuffer<f32>,
    pub y: &'a DeviceBuffer<f32>,
    pub layer: &'a DeviceBuffer<i32>,
    pub energy: &'a DeviceBuffer<f32>,
    pub z: Option<&'a DeviceBuffer<f32>>,
    pub sigma_noise: Option<&'a DeviceBuffer<f32>>,
    pub detid: Option<&'a DeviceBuffer<u32>>,
    pub cut_noise: Option<&'a DeviceBuffer<f32>>,
    pub time: Option<&'a DeviceBuffer<f32>>,
    pub time_error: Option<&'a DeviceBuffer<f32>>,
    pub eta: Option<&'a DeviceBuffer<f32>>,
    pub phi: Option<&'a DeviceBuffer<f32>>,
    pub ieta: Option<&'a DeviceBuffer<i32>>,
    pub iphi: Option<&'a DeviceBuffer<i32>>,
}

impl<'a> DeviceHits<'a> {
    /// Hits with the four required columns. Assign the optional ones afterwards.
    pub fn new(
        x: &'a DeviceBuffer<f32>,
        y: &'a DeviceBuffer<f32>,
        layer: &'a DeviceBuffer<i32>,
        energy: &'a DeviceBuffer<f32>,
    ) -> Self {
        Self {
            x,
            y,
            layer,
            energy,
            z: None,
            sigma_noise: None,
            detid: None,
            cut_noise: None,
            time: None,
            time_error: None,
            eta: None,
            phi: None,
            ieta: None,
            iphi: None,
        }
    }

    /// Checks the columns' lengths, and gives their addresses in the order of [`COLUMNS`].
    pub(super) fn columns(
        &self,
        batch: &mut Batch<'a>,
    ) -> Result<[Option<DevicePtr<u32>>; COLUMNS.len()], Error> {
        fn words<'a, T: Element>(
            batch: &mut Batch<'a>,
            column: Option<&'a DeviceBuffer<T>>,
        ) -> Option<(DevicePtr<u32>, usize)> {
            column.map(|column| (batch.input(column).cast(), column.len()))
        }
        let columns = [
            words(batch, Some(self.x)),
            words(batch, Some(self.y)),
            words(batch, Some(self.layer)),
            words(batch, Some(self.energy)),
            words(batch, self.z),
            words(batch, self.sigma_noise),
            words(batch, self.detid),
            words(batch, self.cut_noise),
            words(batch, self.time),
            words(batch, self.time_error),
            words(batch, self.eta),
            words(batch, self.phi),
            words(batch, self.ieta),
            words(batch, self.iphi),
        ];
        check_lengths(columns.map(|column| Some(column?.1)))?;
        Ok(columns.map(|column| Some(column?.0)))
    }
}

/// [`Labels`](crate::Labels), on the device.
#[derive(Debug)]
#[non_exhaustive]
pub struct DeviceLabels {
    /// The number of clusters.
    pub n_clusters: usize,
    /// The number of hits that the energy cut made noise.
    pub n_below_cut: usize,
    /// Each hit's cluster, or [`NOISE`](crate::NOISE).
    pub cluster: DeviceBuffer<i32>,
    /// 1 for a seed, else 0.
    pub is_seed: DeviceBuffer<u8>,
    /// Each hit's density, GeV.
    pub rho: DeviceBuffer<f32>,
    /// [`Links::nearest_higher`](crate::Links::nearest_higher), if links are reported.
    pub nearest_higher: Option<DeviceBuffer<i32>>,
    /// [`Links::delta`](crate::Links::delta), likewise.
    pub delta: Option<DeviceBuffer<f32>>,
}

impl DeviceLabels {
    pub(super) fn copy(
        soa: &DeviceSoa<LabelsColumns>,
        progress: Progress,
        settings: &Settings,
        stream: &Stream,
    ) -> Result<Self, Error> {
        let (n, has_links) = (progress.n_labelled, settings.report_links);
        Ok(Self {
            n_clusters: progress.n_clusters,
            n_below_cut: progress.n_below_cut,
            cluster: own_column(soa, |view| view.cluster, n, stream)?,
            is_seed: own_column(soa, |view| view.is_seed, n, stream)?,
            rho: own_column(soa, |view| view.rho, n, stream)?,
            nearest_higher: has_links
                .then(|| own_column(soa, |view| view.nearest_higher, n, stream))
                .transpose()?,
            delta: has_links
                .then(|| own_column(soa, |view| view.delta, n, stream))
                .transpose()?,
        })
    }
}

/// [`Clusters`](crate::Clusters), on the device. A cluster's label is its row.
#[derive(Debug)]
#[non_exhaustive]
#[allow(missing_docs, reason = "`Clusters` documents the columns")]
pub struct DeviceClusters {
    pub layer: DeviceBuffer<i32>,
    pub seed_detid: DeviceBuffer<u32>,
    pub cells: DeviceBuffer<u32>,
    pub energy: DeviceBuffer<f32>,
    pub x: DeviceBuffer<f32>,
    pub y: DeviceBuffer<f32>,
    pub z: DeviceBuffer<f32>,
    /// [`Times::time`](crate::Times::time), if the hits have times.
    pub time: Option<DeviceBuffer<f32>>,
    /// [`Times::time_error`](crate::Times::time_error), likewise.
    pub time_error: Option<DeviceBuffer<f32>>,
    /// [`Members::offsets`](crate::Members::offsets), if members are reported.
    pub member_offsets: Option<DeviceBuffer<u32>>,
    /// [`Members::rows`](crate::Members::rows), likewise.
    pub member_rows: Option<DeviceBuffer<u32>>,
}

/// Queues a copy of the first `len` elements of a column, which has at least as many.
pub(super) fn own_column<C: Columns, T: Element>(
    soa: &DeviceSoa<C>,
    column: fn(C::View) -> DevicePtr<T>,
    len: usize,
    stream: &Stream,
) -> Result<DeviceBuffer<T>, Error> {
    let copy = DeviceBuffer::new(len, stream)?;
    let mut batch = stream.batch();
    let (from, to) = (column(batch.input_view(soa)), batch.output(&copy));
    // SAFETY: the engine asks only for the rows that its last run wrote.
    unsafe { copy_column(&mut batch, from, to, len) }?;
    batch.submit()?;
    Ok(copy)
}

/// # Safety
/// Both addresses are from this batch, aligned to 4 bytes, and followed by `len` elements.
pub(super) unsafe fn copy_column<T>(
    batch: &mut Batch,
    from: DevicePtr<T>,
    to: DevicePtr<T>,
    len: usize,
) -> Result<(), Error> {
    let n_bytes = len * size_of::<T>();
    let copy = HgcalCopy {
        from: from.cast(),
        to: to.cast(),
        n_bytes: n_bytes as u32,
    };
    // SAFETY: the caller vouches for both ends.
    Ok(unsafe { batch.launch(Launch::covering(n_bytes.div_ceil(4), BLOCK), copy) }?)
}
