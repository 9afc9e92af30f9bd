//! A list of hits for each cluster, on the device.

use gpu_core::{Batch, DeviceBuffer, DevicePtr, Launch, RadixSort, Scan, Stream};

use super::kernels::{self, BLOCK, HitsView, ListsView, Report};
use crate::{Error, Members};

pub(super) struct Lists {
    /// Whether these list only the hits with a time, in the order of their times.
    by_time: bool,
    pub starts: DeviceBuffer<u32>,
    pub rows: DeviceBuffer<u32>,
    keys: DeviceBuffer<u64>,
    scan: Scan,
    sort: RadixSort,
}

impl Lists {
    pub fn new(by_time: bool, stream: &Stream) -> Result<Self, Error> {
        Ok(Self {
            by_time,
            starts: DeviceBuffer::new(0, stream)?,
            rows: DeviceBuffer::new(0, stream)?,
            keys: DeviceBuffer::new(0, stream)?,
            scan: Scan::new(stream)?,
            sort: RadixSort::new(stream)?,
        })
    }

    /// Adds the steps from labels to lists. With a `report`, they take the quick way, and say there
    /// if a list is too long for it.
    ///
    /// # Safety
    /// Every pointer is from this batch. Each hit has a label: noise, or below the number of hits.
    pub unsafe fn enqueue<'a>(
        &'a mut self,
        batch: &mut Batch<'a>,
        hits: HitsView,
        cluster: DevicePtr<i32>,
        report: Option<DevicePtr<Report>>,
    ) -> Result<ListsView, Error> {
        let (n, stream) = (hits.n as usize, batch.stream());
        self.starts.grow(n + 1, stream)?;
        self.rows.grow(n, stream)?;
        self.keys.grow(n, stream)?;
        batch.fill_range(&self.starts, 0..n + 1, 0)?;
        let lists = ListsView {
            cluster,
            starts: batch.output(&self.starts),
            rows: batch.output(&self.rows),
            keys: batch.output(&self.keys),
            by_time: self.by_time.into(),
        };
        let per_hit = Launch::covering(n, BLOCK);
        // SAFETY: there is room for a list per hit, and no hit is in two.
        unsafe {
            batch.launch(per_hit, kernels::HgcalListCount { hits, lists })?;
            self.scan.exclusive_sum(batch, &self.starts, n + 1)?;
            if let Some(report) = report {
                batch.launch(per_hit, kernels::HgcalListScatter { hits, lists })?;
                batch.launch(
                    per_hit,
                    kernels::HgcalListOrder {
                        hits,
                        lists,
                        report,
                    },
                )?;
            } else {
                batch.launch(per_hit, kernels::HgcalListKeys { hits, lists })?;
                let time_bits = if self.by_time { u32::BITS } else { 0 };
                let key_bits = usize::BITS - n.leading_zeros() + time_bits;
                self.sort
                    .sort_pairs(batch, &self.keys, &self.rows, n, key_bits)?;
            }
        }
        Ok(lists)
    }

    /// Fetches the lists of the first `n_clusters` clusters.
    pub fn download(&self, n_clusters: usize, stream: &Stream) -> Result<Members, Error> {
        if n_clusters == 0 {
            return Ok(Members::default());
        }
        let offsets = self.starts.read(0..n_clusters + 1, stream)?;
        let rows = self.rows.read(0..offsets[n_clusters] as usize, stream)?;
        Ok(Members { offsets, rows })
    }

    /// As [`Self::download`], but to new buffers on the device: the offsets, then the rows.
    pub fn copy(
        &self,
        n_clusters: usize,
        stream: &Stream,
    ) -> Result<[DeviceBuffer<u32>; 2], Error> {
        if n_clusters == 0 {
            return Ok([
                DeviceBuffer::from_slice(&[0], stream)?,
                DeviceBuffer::new(0, stream)?,
            ]);
        }
        let n_rows = self.starts.read(n_clusters..n_clusters + 1, stream)?[0] as usize;
        let (offsets, rows) = (
            DeviceBuffer::new(n_clusters + 1, stream)?,
            DeviceBuffer::new(n_rows, stream)?,
        );
        let mut batch = stream.batch();
        batch.copy_range(&self.starts, 0..offsets.len(), &offsets, 0)?;
        batch.copy_range(&self.rows, 0..rows.len(), &rows, 0)?;
        batch.submit()?;
        Ok([offsets, rows])
    }
}
