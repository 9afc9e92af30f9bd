//! Hits and seeds that stay on the GPU.

use std::fmt;

use gpu_core::{DeviceBuffer, Stream};

use super::GbtsJob;
use super::cuda::{DeviceColumns, counters};
use crate::error::Result;
use crate::kernels::GraphTotals;
use crate::seeds::Seeds;

/// An event that [`GbtsSeeder::upload`](crate::GbtsSeeder::upload) has put on a GPU.
pub struct ResidentHits {
    pub(super) job: GbtsJob,
    pub(super) words: DeviceBuffer<u32>,
}

impl ResidentHits {
    /// The hit ids, ascending. Resident seeds name their hits by index in this list.
    pub fn ids(&self) -> &[u64] {
        &self.job.hits.ids
    }
}

/// Seeds on a GPU, in the order of [`Seeds`]. The buffers may be longer than their contents.
pub struct ResidentSeeds<'a> {
    pub(super) job: &'a GbtsJob,
    pub(super) totals: GraphTotals,
    pub(super) columns: &'a DeviceColumns,
    pub(super) stream: &'a Stream,
}

impl ResidentSeeds<'_> {
    /// The number of seeds.
    pub fn len(&self) -> usize {
        self.totals.seeds as usize
    }

    /// Whether there are no seeds. The buffers then hold nothing.
    pub fn is_empty(&self) -> bool {
        self.len() == 0
    }

    /// As [`Seeds::offsets`].
    pub fn offsets(&self) -> &DeviceBuffer<u32> {
        &self.columns.offsets
    }

    /// The hits of every seed from the inside out, as indices into [`ResidentHits::ids`].
    pub fn hits(&self) -> &DeviceBuffer<u32> {
        &self.columns.hits
    }

    /// Each seed's `quality`, `pt`, `eta`, `phi`, `z0` and `d0`, as in [`Seeds`].
    pub fn parameters(&self) -> &DeviceBuffer<[f32; 6]> {
        &self.columns.parameters
    }

    /// Copies the seeds to the host.
    ///
    /// # Errors
    /// If the GPU fails.
    pub fn download(&self) -> Result<Seeds> {
        let offsets = self.len() + usize::from(!self.is_empty());
        let hits = self.totals.seed_hits as usize;
        Ok(Seeds::from_columns(
            &self.offsets().read(0..offsets, self.stream)?,
            &self.hits().read(0..hits, self.stream)?,
            bytemuck::cast_slice(&self.parameters().read(0..self.len(), self.stream)?),
            self.job.hits.ids.as_slice(),
            counters(self.job, &self.totals),
        ))
    }
}

impl fmt::Debug for ResidentHits {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "ResidentHits({} hits)", self.ids().len())
    }
}

impl fmt::Debug for ResidentSeeds<'_> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "ResidentSeeds({} seeds)", self.len())
    }
}
