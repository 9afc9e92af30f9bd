//! Labels from pinned memory to pinned memory, with the copies hidden behind one another and the
//! kernels.
//!
//! Layers never interact, so an event sorted by layer is cut into parts between layers. While one
//! part is clustered, the next arrives and the last leaves, each on its own stream.

use std::ops::Range;

use bytemuck::Zeroable;
use gpu_core::{DeviceBuffer, DevicePtr, Graph, PinnedBuffer, Stream};

use super::clue::{Clue, Destination};
use super::event::{LoadedHits, PinnedHits};
use super::kernels::{LabelsView, Report};
use crate::Error;

/// Where the parts end, in percent of the hits. They shrink, because nothing hides the last one.
const PART_ENDS: [usize; 3] = [50, 83, 100];
/// A smaller event is over before the extra launches pay.
const MIN_HITS: usize = 200_000;

/// An event's labels in page-locked memory, valid until the engine's next call.
#[derive(Clone, Copy, Debug)]
#[non_exhaustive]
pub struct PinnedLabels<'a> {
    /// The number of clusters.
    pub n_clusters: usize,
    /// Each hit's cluster, or [`NOISE`](crate::NOISE).
    pub cluster: &'a [i32],
    /// 1 for a seed, else 0.
    pub is_seed: &'a [u8],
}

struct Part {
    hits: LoadedHits,
    cluster: DeviceBuffer<i32>,
    is_seed: DeviceBuffer<u8>,
    rho: DeviceBuffer<f32>,
    report: PinnedBuffer<Report>,
    graph: Graph,
}

pub(super) struct Overlap {
    inbound: Stream,
    outbound: Stream,
    parts: Vec<Part>,
    /// The number of clusters up to the end of each part.
    totals: DeviceBuffer<u32>,
    cluster: PinnedBuffer<i32>,
    is_seed: PinnedBuffer<u8>,
}

impl Overlap {
    pub fn new(stream: &Stream) -> Result<Self, Error> {
        let part = |_| {
            Ok(Part {
                hits: LoadedHits::new(stream)?,
                cluster: DeviceBuffer::new(0, stream)?,
                is_seed: DeviceBuffer::new(0, stream)?,
                rho: DeviceBuffer::new(0, stream)?,
                report: PinnedBuffer::new(1, stream)?,
                graph: Graph::new(),
            })
        };
        Ok(Self {
            inbound: Stream::new(stream.device())?,
            outbound: Stream::new(stream.device())?,
            parts: PART_ENDS.iter().map(part).collect::<Result<_, Error>>()?,
            totals: DeviceBuffer::new(PART_ENDS.len(), stream)?,
            cluster: PinnedBuffer::new(0, stream)?,
            is_seed: PinnedBuffer::new(0, stream)?,
        })
    }

    /// Labels the event part by part, and returns the number of clusters. `None` means that it must
    /// be taken whole: it is small, unsorted or faulty.
    pub fn label(
        &mut self,
        hits: &PinnedHits,
        clue: &mut Clue,
        stream: &Stream,
    ) -> Result<Option<usize>, Error> {
        let Some(ranges) = cut_between_layers(hits.layer()?) else {
            return Ok(None);
        };
        self.cluster.grow(hits.len(), &self.outbound)?;
        self.is_seed.grow(hits.len(), &self.outbound)?;
        for (index, (part, rows)) in self.parts.iter_mut().zip(&ranges).enumerate() {
            part.hits.upload(hits, rows.clone(), &self.inbound)?;
            part.enqueue(clue, &self.totals, index, stream)?;
            let mut batch = self.outbound.batch();
            batch.download_range(&part.cluster, 0..rows.len(), &mut self.cluster, rows.start)?;
            batch.download_range(&part.is_seed, 0..rows.len(), &mut self.is_seed, rows.start)?;
            batch.submit()?;
        }
        let mut n_clusters = 0;
        for part in &self.parts[..ranges.len()] {
            let report = part.report.as_slice()?[0];
            if report.faults != 0 {
                return Ok(None);
            }
            n_clusters = report.n_clusters as usize;
        }
        Ok(Some(n_clusters))
    }

    /// The labels of the event of `len` hits that [`Self::label`] has just accepted.
    pub fn labels(&self, len: usize, n_clusters: usize) -> Result<PinnedLabels<'_>, Error> {
        Ok(PinnedLabels {
            n_clusters,
            cluster: &self.cluster.as_slice()?[..len],
            is_seed: &self.is_seed.as_slice()?[..len],
        })
    }
}

impl Part {
    fn enqueue(
        &mut self,
        clue: &mut Clue,
        totals: &DeviceBuffer<u32>,
        index: usize,
        stream: &Stream,
    ) -> Result<(), Error> {
        self.cluster.grow(self.hits.len(), stream)?;
        self.is_seed.grow(self.hits.len(), stream)?;
        self.rho.grow(self.hits.len(), stream)?;
        self.report.as_mut_slice()?[0] = Report::zeroed();
        let mut batch = stream.batch();
        let hits = self.hits.view(&mut batch, DevicePtr::null());
        let totals = batch.output(totals);
        let to = Destination {
            labels: LabelsView {
                cluster: batch.output(&self.cluster),
                is_seed: batch.output(&self.is_seed),
                rho: batch.output(&self.rho),
                ..LabelsView::zeroed()
            },
            report: batch.host_output(&mut self.report),
            first_cluster: index
                .checked_sub(1)
                .map_or_else(DevicePtr::null, |last| totals.offset(last)),
            n_clusters: totals.offset(index),
        };
        // SAFETY: the columns were grown to a row per hit, and there is a total per part.
        unsafe { clue.enqueue(&mut batch, hits, to) }?;
        Ok(self.graph.submit(batch)?)
    }
}

/// Parts, none empty, with the layer rising at each cut. The kernels check the order within them.
fn cut_between_layers(layer: &[i32]) -> Option<Vec<Range<usize>>> {
    if layer.len() < MIN_HITS {
        return None;
    }
    let (mut ranges, mut start) = (Vec::new(), 0);
    for percent in PART_ENDS {
        let last = layer[layer.len() * percent / 100 - 1];
        let end = start + layer[start..].partition_point(|&layer| layer <= last);
        if end > start {
            ranges.push(start..end);
            start = end;
        }
    }
    let rises = |range: &Range<usize>| layer[range.start - 1] < layer[range.start];
    (start == layer.len() && ranges[1..].iter().all(rises)).then_some(ranges)
}
