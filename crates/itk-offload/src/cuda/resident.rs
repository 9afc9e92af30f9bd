//! The two ends of seeding for hits and seeds that stay on the device.

use gpu_core::{DeviceBuffer, DevicePtr, Graph, Launch, PinnedBuffer, Stream};

use crate::detector::DetectorModel;
use crate::error::Result;
use crate::export::{ExportedHits, MAX_LAYERS};
use crate::hits::MAX_HITS;
use crate::kernels::{
    HIT_BLOCK, HitColumns, ItkExportHits, ItkNumberLayers, ItkPublishSeeds, LayerSurvey,
    PackedSeeds, SeedParameters, SeedTable, TripletRecord,
};
use crate::resident::{DeviceHits, DeviceSeeds};
use crate::seeds::{SeedCounters, Seeds};

/// Does the work of [`ExportedHits::set`] on the device.
pub(crate) struct DeviceExport {
    /// Takes the place of [`ExportedHits::words`].
    pub words: DeviceBuffer<u32>,
    layer_ids: DeviceBuffer<u32>,
    surveys: DeviceBuffer<LayerSurvey>,
    surveys_on_host: PinnedBuffer<LayerSurvey>,
    graph: Graph,
}

impl DeviceExport {
    fn new(model: &DetectorModel, stream: &Stream) -> Result<Self> {
        let ids: Vec<u32> = model.layers().iter().map(|layer| layer.id).collect();
        Ok(Self {
            words: DeviceBuffer::new(0, stream)?,
            layer_ids: DeviceBuffer::from_slice(&ids, stream)?,
            surveys: DeviceBuffer::new(ids.len() + 1, stream)?,
            surveys_on_host: PinnedBuffer::new(ids.len() + 1, stream)?,
            graph: Graph::new(),
        })
    }

    /// Leaves all but the ids and words in `exported`, or returns `false` if the hits must pass
    /// through the host.
    /// It fills an empty `slot`, which must always come with the same `model`.
    pub fn run(
        slot: &mut Option<Self>,
        hits: &DeviceHits,
        beam: [f32; 2],
        exported: &mut ExportedHits,
        model: &DetectorModel,
        stream: &Stream,
    ) -> Result<bool> {
        let export = slot.take().map_or_else(|| Self::new(model, stream), Ok)?;
        slot.insert(export)
            .export(hits, beam, exported, model, stream)
    }

    fn export(
        &mut self,
        hits: &DeviceHits,
        beam: [f32; 2],
        exported: &mut ExportedHits,
        model: &DetectorModel,
        stream: &Stream,
    ) -> Result<bool> {
        let (n, n_layers) = (hits.id.len(), self.layer_ids.len());
        let mut floats = [hits.x, hits.y, hits.z].into_iter().chain(hits.width);
        let are_even = floats.all(|column| column.len() == n) && hits.layer.len() == n;
        if !are_even || !(1..=MAX_HITS).contains(&n) || n_layers > MAX_LAYERS {
            return Ok(false);
        }
        exported.set_elsewhere(n, hits.width.is_some())?;
        self.words.grow(exported.n_words(), stream)?;
        let mut batch = stream.batch();
        let (words, surveys) = (batch.output(&self.words), batch.output(&self.surveys));
        let export = ItkExportHits {
            hits: HitColumns {
                id: batch.input(hits.id),
                x: batch.input(hits.x),
                y: batch.input(hits.y),
                z: batch.input(hits.z),
                width: (hits.width).map_or(DevicePtr::null(), |width| batch.input(width)),
                layer: batch.input(hits.layer),
            },
            layer_ids: batch.input(&self.layer_ids),
            words: words.cast(),
            surveys,
            beam_x: beam[0],
            beam_y: beam[1],
            n_layers: n_layers as u32,
            n: n as u32,
        };
        let number = ItkNumberLayers {
            surveys,
            layers: exported.points(words).layer,
            n: n as u32,
        };
        batch.fill_range(&self.surveys, 0..n_layers + 1, 0)?;
        // SAFETY: every column has `n` rows, the words have room for them, and the surveys are zeroed.
        unsafe {
            batch.launch(Launch::covering(n, HIT_BLOCK), export)?;
            batch.launch(Launch::covering(n, HIT_BLOCK), number)?;
        }
        batch.download(&self.surveys, &mut self.surveys_on_host)?;
        self.graph.submit(batch)?;
        let surveys = self.surveys_on_host.as_slice()?;
        for (layer, survey) in model.layers().iter().zip(surveys) {
            exported.add_surveyed(layer.id, survey);
        }
        Ok(surveys[n_layers].hits == 0)
    }
}

/// Where a search leaves its seeds, whose hits are indices into the event's ids.
pub(crate) enum Packed<'a> {
    Triplets(&'a DeviceBuffer<TripletRecord>),
    Lists(&'a SeedLists),
}

pub(crate) struct SeedLists {
    pub offsets: DeviceBuffer<u32>,
    pub hits: DeviceBuffer<u32>,
    pub parameters: DeviceBuffer<SeedParameters>,
}

impl Packed<'_> {
    /// Makes columns of the seeds, and waits for them.
    ///
    /// # Safety
    /// The buffers must hold `n` seeds with `n_hits` hits in all, of the event that has these `ids`.
    pub unsafe fn publish(
        self,
        (n, n_hits): (u32, u32),
        counters: SeedCounters,
        ids: &DeviceBuffer<u64>,
        stream: &Stream,
    ) -> Result<DeviceSeeds> {
        if n == 0 {
            let none = Seeds {
                counters,
                ..Seeds::default()
            };
            return DeviceSeeds::upload(&none, stream);
        }
        let floats = || DeviceBuffer::new(n as usize, stream);
        let out = DeviceSeeds {
            offsets: DeviceBuffer::new(n as usize + 1, stream)?,
            hit_ids: DeviceBuffer::new(n_hits as usize, stream)?,
            quality: floats()?,
            pt: floats()?,
            eta: floats()?,
            phi: floats()?,
            z0: floats()?,
            d0: floats()?,
            counters,
            stream: stream.clone(),
        };
        let mut batch = stream.batch();
        let mut seeds: PackedSeeds = bytemuck::Zeroable::zeroed();
        match self {
            Self::Triplets(records) => seeds.triplets = batch.input(records),
            Self::Lists(lists) => {
                seeds.offsets = batch.input(&lists.offsets);
                seeds.hits = batch.input(&lists.hits);
                seeds.parameters = batch.input(&lists.parameters);
            }
        }
        let publish = ItkPublishSeeds {
            seeds,
            ids: batch.input(ids),
            table: SeedTable {
                offsets: batch.output(&out.offsets),
                hit_ids: batch.output(&out.hit_ids),
                quality: batch.output(&out.quality),
                pt: batch.output(&out.pt),
                eta: batch.output(&out.eta),
                phi: batch.output(&out.phi),
                z0: batch.output(&out.z0),
                d0: batch.output(&out.d0),
            },
            n,
        };
        // SAFETY: the caller vouches for the counts, which size the table.
        unsafe { batch.launch(Launch::covering(n as usize, HIT_BLOCK), publish) }?;
        batch.submit()?;
        stream.synchronize()?;
        Ok(out)
    }
}
