//! Digis in columns on the device, and their way into the slots that the clusterizer reads.

use gpu_core::{DeviceBuffer, Launch, PinnedBuffer, Stream};

use super::grown;
use super::unpack::UnpackedDigis;
use crate::conditions::Conditions;
use crate::detector::{CHANNEL_STRIPS, MODULE_PAIRS};
use crate::digis::{Digis, SortedDigis, check_shape};
use crate::error::Result;
use crate::kernels::{SistripPlaceDigis, TAKEN_WORDS_PER_SLOT, Unplaced};

const BLOCK: u32 = 256;

/// [`Digis`] in a GPU's memory: the digis of one event, in any order.
#[derive(Clone, Copy, Debug)]
pub struct DeviceDigis<'a> {
    /// The module.
    pub det_id: &'a DeviceBuffer<u32>,
    /// The strip in the module, 0 to 511 or 767. A strip has at most one digi.
    pub strip: &'a DeviceBuffer<u16>,
    /// The amplitude in ADC counts, 0 to 255.
    pub adc: &'a DeviceBuffer<u16>,
}

impl DeviceDigis<'_> {
    /// The number of digis, if the columns agree on it.
    pub(super) fn checked_len(&self) -> Result<usize> {
        check_shape(self.det_id.len(), self.strip.len(), self.adc.len())
    }
}

/// Columns that carry one event's digis after another to the device.
pub(super) struct UploadedDigis {
    det_id: DeviceBuffer<u32>,
    strip: DeviceBuffer<u16>,
    adc: DeviceBuffer<u16>,
}

impl UploadedDigis {
    pub fn new(stream: &Stream) -> Result<Self> {
        Ok(Self {
            det_id: DeviceBuffer::new(0, stream)?,
            strip: DeviceBuffer::new(0, stream)?,
            adc: DeviceBuffer::new(0, stream)?,
        })
    }

    /// Queues the upload, and returns columns that begin with the digis.
    pub fn set(&mut self, digis: Digis<'_>, stream: &Stream) -> Result<DeviceDigis<'_>> {
        let n_digis = check_shape(digis.det_id.len(), digis.strip.len(), digis.adc.len())?;
        let len = grown(self.adc.len(), n_digis);
        self.det_id.grow(len, stream)?;
        self.strip.grow(len, stream)?;
        self.adc.grow(len, stream)?;
        self.det_id.write(0, digis.det_id, stream)?;
        self.strip.write(0, digis.strip, stream)?;
        self.adc.write(0, digis.adc, stream)?;
        Ok(DeviceDigis {
            det_id: &self.det_id,
            strip: &self.strip,
            adc: &self.adc,
        })
    }
}

/// Sorts digis into three slots per module, each with room for all its strips.
pub(super) struct Placer {
    conditions: Conditions,
    taken: DeviceBuffer<u32>,
    unplaced: DeviceBuffer<Unplaced>,
    unplaced_on_host: PinnedBuffer<Unplaced>,
    pub digis: UnpackedDigis,
}

impl Placer {
    /// The large buffers wait for the first digis, which a user of raw data never gives.
    pub fn new(conditions: &Conditions, stream: &Stream) -> Result<Self> {
        Ok(Self {
            conditions: conditions.clone(),
            taken: DeviceBuffer::new(0, stream)?,
            unplaced: DeviceBuffer::new(1, stream)?,
            unplaced_on_host: PinnedBuffer::new(1, stream)?,
            digis: UnpackedDigis::new(MODULE_PAIRS * conditions.n_modules(), stream)?,
        })
    }

    /// Queues the placing of the first `n_digis` of each column into `self.digis`.
    pub fn submit(&mut self, from: DeviceDigis<'_>, n_digis: usize, stream: &Stream) -> Result<()> {
        let _span = tracing::info_span!("strips.cuda.place_digis").entered();
        assert!(n_digis <= from.det_id.len().min(from.strip.len()).min(from.adc.len()));
        let n_slots = self.digis.slots.len();
        self.digis.words.grow(n_slots * CHANNEL_STRIPS, stream)?;
        self.taken
            .grow(n_slots * TAKEN_WORDS_PER_SLOT as usize, stream)?;

        let mut batch = stream.batch();
        batch.fill_range(&self.digis.slots, 0..n_slots, 0)?;
        batch.fill_range(&self.taken, 0..self.taken.len(), 0)?;
        batch.fill_range(&self.unplaced, 0..1, 0)?;
        let calibration = self.conditions.on_device(stream)?.view(&mut batch);
        let place = SistripPlaceDigis {
            det_id: batch.input(from.det_id),
            strip: batch.input(from.strip),
            adc: batch.input(from.adc),
            n_digis: n_digis as u32,
            modules: calibration.modules,
            n_modules: calibration.n_modules as u32,
            slots: batch.output(&self.digis.slots),
            digis: batch.output(&self.digis.words),
            taken: batch.output(&self.taken),
            unplaced: batch.output(&self.unplaced),
        };
        // SAFETY: the columns are long enough, the outputs were sized for these conditions and
        // zeroed, and the kernel checks each digi.
        unsafe { batch.launch(Launch::covering(n_digis, BLOCK), place) }?;
        batch.download(&self.unplaced, &mut self.unplaced_on_host)?;
        Ok(batch.submit()?)
    }

    /// Waits for the placing, and returns how many digis had no conditions. If any was invalid, the
    /// host's own check names it, so that both back ends give one message.
    pub fn finish(&self, from: DeviceDigis<'_>, n_digis: usize, stream: &Stream) -> Result<usize> {
        let unplaced = self.unplaced_on_host.as_slice()?[0];
        if unplaced.n_invalid > 0 {
            let digis = Digis {
                det_id: &from.det_id.read(0..n_digis, stream)?,
                strip: &from.strip.read(0..n_digis, stream)?,
                adc: &from.adc.read(0..n_digis, stream)?,
            };
            SortedDigis::default().fill(digis, self.conditions.tables())?;
            return Err(crate::Error::InputChanged);
        }
        Ok(unplaced.n_without_conditions as usize)
    }
}
