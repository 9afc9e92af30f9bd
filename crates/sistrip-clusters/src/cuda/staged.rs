//! The GPU behind [`crate::Clusterizer`] and [`crate::Unpacker`]: from and to ordinary memory.

use gpu_core::{Device, DeviceBuffer, Launch, Stream};

use super::clusterizer::{GpuClusterizer, Outcome};
use super::clusters::{DeviceClusters, HostClusters};
use super::event::{DeviceEvent, PinnedEvent};
use super::unpack::{FedReader, WideSamples};
use crate::clusterizer::Clustered;
use crate::digis::Digis;
use crate::error::Result;
use crate::format::RawEvent;
use crate::kernels::{GATHER_BLOCK, SistripGatherDigis};
use crate::settings::Settings;
use crate::unpacker::SlotDigis;
use crate::wiring::Wiring;

pub(crate) struct StagedClusterizer {
    clusterizer: GpuClusterizer,
    event: PinnedEvent,
    on_device: DeviceClusters,
    on_host: HostClusters,
}

impl StagedClusterizer {
    pub fn new(clusterizer: GpuClusterizer) -> Result<Self> {
        let event = PinnedEvent::unset(clusterizer.stream())?;
        Ok(Self {
            clusterizer,
            event,
            on_device: DeviceClusters::empty(),
            on_host: HostClusters::empty(),
        })
    }

    pub fn device(&self) -> Device {
        self.clusterizer.stream().device()
    }

    pub fn run_raw(&mut self, event: &RawEvent) -> Result<Clustered> {
        self.event.set(event)?;
        let outcome = self
            .clusterizer
            .run_pinned(&self.event, &mut self.on_host)?;
        self.clustered(outcome)
    }

    pub fn run_digis(&mut self, digis: Digis<'_>) -> Result<Clustered> {
        let outcome = self.clusterizer.run_digis(digis, &mut self.on_device)?;
        self.on_device
            .copy_to_host(&mut self.on_host, self.clusterizer.stream())?;
        self.clustered(outcome)
    }

    fn clustered(&self, outcome: Outcome) -> Result<Clustered> {
        let Outcome {
            dropped,
            n_digis_without_conditions,
            ..
        } = outcome;
        Ok(Clustered {
            clusters: self.on_host.to_clusters()?,
            dropped,
            n_digis_without_conditions,
        })
    }
}

pub(crate) struct StagedUnpacker {
    stream: Stream,
    pinned: PinnedEvent,
    event: DeviceEvent,
    reader: FedReader,
    scan_state: DeviceBuffer<u64>,
    counts: DeviceBuffer<u32>,
    strip: DeviceBuffer<u16>,
    adc: DeviceBuffer<u16>,
}

impl StagedUnpacker {
    pub fn new(wiring: &Wiring, stream: &Stream) -> Result<Self> {
        let n_slots = wiring.channel_of_slot.len();
        Ok(Self {
            stream: stream.clone(),
            pinned: PinnedEvent::unset(stream)?,
            event: DeviceEvent::unset(stream)?,
            reader: FedReader::new(wiring, stream)?,
            scan_state: DeviceBuffer::new(1 + n_slots.div_ceil(GATHER_BLOCK as usize), stream)?,
            counts: DeviceBuffer::new(n_slots, stream)?,
            strip: DeviceBuffer::new(0, stream)?,
            adc: DeviceBuffer::new(0, stream)?,
        })
    }

    pub fn device(&self) -> Device {
        self.stream.device()
    }

    pub fn run(&mut self, event: &RawEvent, settings: &Settings) -> Result<SlotDigis> {
        let stream = &self.stream;
        self.pinned.set(event)?;
        self.event.set(&self.pinned, stream)?;
        self.reader
            .submit(&self.event, settings, WideSamples::Keep, stream)?;
        let digis = &self.reader.digis;
        self.strip.grow(digis.words.len(), stream)?;
        self.adc.grow(digis.words.len(), stream)?;

        let mut batch = stream.batch();
        batch.fill_range(&self.scan_state, 0..self.scan_state.len(), 0)?;
        let gather = SistripGatherDigis {
            slots: batch.input(&digis.slots),
            n_slots: digis.slots.len() as u32,
            digis: batch.input(&digis.words),
            scan_state: batch.output(&self.scan_state),
            counts: batch.output(&self.counts),
            strip: batch.output(&self.strip),
            adc: batch.output(&self.adc),
        };
        // SAFETY: the slots' spans do not overlap, so columns as long as `words` hold them all;
        // the counts and the zeroed scan state were sized for these slots.
        unsafe { batch.launch(Launch::covering(digis.slots.len(), GATHER_BLOCK), gather) }?;
        batch.submit()?;

        let counts = self.counts.to_vec(stream)?;
        let n_digis = counts.iter().sum::<u32>() as usize;
        Ok(SlotDigis {
            counts,
            strip: self.strip.read(0..n_digis, stream)?,
            adc: self.adc.read(0..n_digis, stream)?,
            drops: self.reader.drops()?,
        })
    }
}
