//! Raw data to digis, on either back end.

use std::fmt;
use std::iter::repeat_n;

use gpu_core::{Backend, Device, Stream};

use crate::cabling::Cabling;
use crate::cpu::CpuUnpacker;
use crate::cuda::StagedUnpacker;
use crate::detector::{CHANNEL_STRIPS, channel_address};
use crate::digis::Digis;
use crate::dropped::Dropped;
use crate::error::Result;
use crate::format::RawEvent;
use crate::settings::Settings;
use crate::wiring::Wiring;

/// Unpacks one event after another, reusing its memory.
pub struct Unpacker {
    cabling: Option<Cabling>,
    wiring: Wiring,
    settings: Settings,
    engine: Engine,
}

enum Engine {
    Cpu(CpuUnpacker),
    Cuda(Box<StagedUnpacker>),
}

/// The digis of an event: by module and strip with cabling, or else by FED, channel and strip.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
#[non_exhaustive]
pub struct Unpacked {
    /// The FED.
    pub fed_id: Vec<u16>,
    /// The FED's channel.
    pub fed_ch: Vec<u8>,
    /// The module, with cabling.
    pub det_id: Option<Vec<u32>>,
    /// The strip: in the module with cabling, or else in the channel, 0 to 255.
    pub strip: Vec<u16>,
    /// The sample in ADC counts: up to 255 in the 8-bit readout modes, and 1023 in the others.
    pub adc: Vec<u16>,
    /// The fragments and channels left out, by FED and channel.
    pub dropped: Vec<Dropped>,
}

impl Unpacked {
    /// The digis as a clusterizer takes them, if they were unpacked with cabling.
    pub fn digis(&self) -> Option<Digis<'_>> {
        Some(Digis {
            det_id: self.det_id.as_ref()?,
            strip: &self.strip,
            adc: &self.adc,
        })
    }
}

/// What a back end unpacks: the digis of each slot in turn, with strips counted in the channel.
#[derive(Default)]
pub(crate) struct SlotDigis {
    pub counts: Vec<u32>,
    pub strip: Vec<u16>,
    pub adc: Vec<u16>,
    pub drops: Vec<Dropped>,
}

impl Unpacker {
    /// Opens the back end. With `cabling`, only cabled channels are unpacked. Of the settings,
    /// only [`Settings::check_crc`] and [`Settings::check_apv_address`] have an effect.
    ///
    /// # Errors
    /// [`crate::Error::Setting`] or [`crate::Error::Gpu`].
    pub fn new(cabling: Option<&Cabling>, settings: Settings, backend: Backend) -> Result<Self> {
        settings.check()?;
        let wiring = cabling.map_or_else(Wiring::by_fed, Wiring::by_connection);
        let engine = match backend.device()? {
            Some(device) => Engine::Cuda(Box::new(StagedUnpacker::new(
                &wiring,
                &Stream::new(device)?,
            )?)),
            None => Engine::Cpu(CpuUnpacker::default()),
        };
        Ok(Self {
            cabling: cabling.cloned(),
            wiring,
            settings,
            engine,
        })
    }

    /// The GPU in use, or `None` on the CPU.
    pub fn device(&self) -> Option<Device> {
        match &self.engine {
            Engine::Cpu(_) => None,
            Engine::Cuda(engine) => Some(engine.device()),
        }
    }

    /// Unpacks an event's fragments. Damage is no error: see [`Unpacked::dropped`].
    ///
    /// # Errors
    /// [`crate::Error::Gpu`].
    pub fn run(&mut self, event: &RawEvent) -> Result<Unpacked> {
        let _span = tracing::info_span!("strips.unpack").entered();
        let SlotDigis {
            counts,
            strip,
            adc,
            drops,
        } = match &mut self.engine {
            Engine::Cpu(engine) => engine.run(event, &self.wiring, &self.settings),
            Engine::Cuda(engine) => engine.run(event, &self.settings)?,
        };
        let dropped = self.wiring.complete_drops(event.index(), drops);
        let mut digis = Unpacked {
            strip,
            adc,
            dropped,
            ..Unpacked::default()
        };
        for (&channel, &count) in self.wiring.channel_of_slot.iter().flatten().zip(&counts) {
            let (fed_id, fed_ch) = channel_address(usize::from(channel));
            digis.fed_id.extend(repeat_n(fed_id, count as usize));
            digis.fed_ch.extend(repeat_n(fed_ch, count as usize));
        }
        if let Some(cabling) = &self.cabling {
            let det_id = digis.det_id.insert(Vec::with_capacity(digis.strip.len()));
            for (connection, &count) in cabling.connections().iter().zip(&counts) {
                for strip in &mut digis.strip[det_id.len()..][..count as usize] {
                    *strip += u16::from(connection.apv_pair) * CHANNEL_STRIPS as u16;
                }
                det_id.extend(repeat_n(connection.det_id, count as usize));
            }
        }
        Ok(digis)
    }
}

impl fmt::Debug for Unpacker {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Unpacker")
            .field("settings", &self.settings)
            .field("device", &self.device())
            .finish_non_exhaustive()
    }
}
