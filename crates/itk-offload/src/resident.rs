//! Hits and seeds that stay on a GPU.

use std::fmt;

use gpu_core::{DeviceBuffer, Stream};

use crate::error::Result;
use crate::hits::Hits;
use crate::seeds::{SeedCounters, Seeds};

/// The columns of [`Hits`] on a GPU, under the same rules.
///
/// They stay there if the ids ascend. Otherwise, and to name a bad row, they pass through the host.
#[derive(Clone, Copy)]
#[non_exhaustive]
pub struct DeviceHits<'a> {
    /// As [`Hits::id`].
    pub id: &'a DeviceBuffer<u64>,
    /// As [`Hits::x`].
    pub x: &'a DeviceBuffer<f32>,
    /// As [`Hits::y`].
    pub y: &'a DeviceBuffer<f32>,
    /// As [`Hits::z`].
    pub z: &'a DeviceBuffer<f32>,
    /// As [`Hits::layer`].
    pub layer: &'a DeviceBuffer<u32>,
    /// As [`Hits::width`].
    pub width: Option<&'a DeviceBuffer<f32>>,
}

impl<'a> DeviceHits<'a> {
    /// Hits without cluster widths.
    pub fn new(
        id: &'a DeviceBuffer<u64>,
        x: &'a DeviceBuffer<f32>,
        y: &'a DeviceBuffer<f32>,
        z: &'a DeviceBuffer<f32>,
        layer: &'a DeviceBuffer<u32>,
    ) -> Self {
        Self {
            id,
            x,
            y,
            z,
            layer,
            width: None,
        }
    }

    /// The same hits with cluster widths.
    pub fn with_widths(self, width: &'a DeviceBuffer<f32>) -> Self {
        Self {
            width: Some(width),
            ..self
        }
    }

    /// Has `run` seed a copy of the hits on the host.
    pub(crate) fn through_host(
        &self,
        stream: &Stream,
        run: impl FnOnce(&Hits) -> Result<Seeds>,
    ) -> Result<DeviceSeeds> {
        let floats = |column: &DeviceBuffer<f32>| column.to_vec(stream);
        let (id, layer) = (self.id.to_vec(stream)?, self.layer.to_vec(stream)?);
        let (x, y, z) = (floats(self.x)?, floats(self.y)?, floats(self.z)?);
        let width = self.width.map(floats).transpose()?;
        let seeds = run(&Hits {
            width: width.as_deref(),
            ..Hits::new(&id, &x, &y, &z, &layer)
        })?;
        DeviceSeeds::upload(&seeds, stream)
    }
}

/// The columns of [`Seeds`] on a GPU, each of its exact length, and complete.
#[non_exhaustive]
pub struct DeviceSeeds {
    /// As [`Seeds::offsets`].
    pub offsets: DeviceBuffer<u32>,
    /// As [`Seeds::hit_ids`].
    pub hit_ids: DeviceBuffer<u64>,
    /// As [`Seeds::quality`].
    pub quality: DeviceBuffer<f32>,
    /// As [`Seeds::pt`].
    pub pt: DeviceBuffer<f32>,
    /// As [`Seeds::eta`].
    pub eta: DeviceBuffer<f32>,
    /// As [`Seeds::phi`].
    pub phi: DeviceBuffer<f32>,
    /// As [`Seeds::z0`].
    pub z0: DeviceBuffer<f32>,
    /// As [`Seeds::d0`].
    pub d0: DeviceBuffer<f32>,
    /// What the search met on its way.
    pub counters: SeedCounters,
    pub(crate) stream: Stream,
}

impl DeviceSeeds {
    /// Copies the seeds to the host.
    ///
    /// # Errors
    /// If the GPU fails.
    pub fn download(&self) -> Result<Seeds> {
        let floats = |column: &DeviceBuffer<f32>| column.to_vec(&self.stream);
        Ok(Seeds {
            offsets: self.offsets.to_vec(&self.stream)?,
            hit_ids: self.hit_ids.to_vec(&self.stream)?,
            quality: floats(&self.quality)?,
            pt: floats(&self.pt)?,
            eta: floats(&self.eta)?,
            phi: floats(&self.phi)?,
            z0: floats(&self.z0)?,
            d0: floats(&self.d0)?,
            counters: self.counters,
        })
    }

    pub(crate) fn upload(seeds: &Seeds, stream: &Stream) -> Result<Self> {
        let floats = |column: &[f32]| DeviceBuffer::from_slice(column, stream);
        let uploaded = Self {
            offsets: DeviceBuffer::from_slice(&seeds.offsets, stream)?,
            hit_ids: DeviceBuffer::from_slice(&seeds.hit_ids, stream)?,
            quality: floats(&seeds.quality)?,
            pt: floats(&seeds.pt)?,
            eta: floats(&seeds.eta)?,
            phi: floats(&seeds.phi)?,
            z0: floats(&seeds.z0)?,
            d0: floats(&seeds.d0)?,
            counters: seeds.counters,
            stream: stream.clone(),
        };
        stream.synchronize()?;
        Ok(uploaded)
    }
}

impl fmt::Debug for DeviceHits<'_> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "DeviceHits({} hits)", self.id.len())
    }
}

impl fmt::Debug for DeviceSeeds {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "DeviceSeeds({} seeds)", self.quality.len())
    }
}
