//! The first stage on the device: fragments to the digis of each slot.

use bytemuck::Zeroable;
use gpu_core::{DeviceBuffer, HostSoa, Launch, Stream};

use super::event::DeviceEvent;
use super::grown;
use crate::detector::{FED_CHANNELS, N_CHANNELS, N_FEDS};
use crate::dropped::{DropReason, Dropped};
use crate::error::Result;
use crate::kernels::{
    self, Checks, SEE_CHANNELS, SOUND, SistripUnpack, Span, UNPACK_BLOCK, VerdictsColumns,
};
use crate::settings::Settings;
use crate::wiring::Wiring;

/// Digis on the device. Each slot is an APV pair, whose digis are a span of `words`.
pub(super) struct UnpackedDigis {
    pub slots: DeviceBuffer<Span>,
    pub words: DeviceBuffer<u32>,
}

impl UnpackedDigis {
    /// Every slot is empty at first.
    pub fn new(n_slots: usize, stream: &Stream) -> Result<Self> {
        let slots = DeviceBuffer::from_slice(&vec![Span::zeroed(); n_slots], stream)?;
        Ok(Self {
            slots,
            words: DeviceBuffer::new(0, stream)?,
        })
    }
}

/// What becomes of samples of more than eight bits.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(super) enum WideSamples {
    Keep,
    Saturate,
}

/// Unpacks events on the device, for one wiring.
pub(super) struct FedReader {
    slot_of_channel: DeviceBuffer<u32>,
    verdicts: HostSoa<VerdictsColumns>,
    pub digis: UnpackedDigis,
}

impl FedReader {
    pub fn new(wiring: &Wiring, stream: &Stream) -> Result<Self> {
        Ok(Self {
            slot_of_channel: DeviceBuffer::from_slice(&wiring.slot_of_channel, stream)?,
            verdicts: HostSoa::new(
                VerdictsColumns {
                    fragments: N_FEDS,
                    channels: N_CHANNELS,
                },
                stream,
            )?,
            digis: UnpackedDigis::new(wiring.channel_of_slot.len(), stream)?,
        })
    }

    /// Queues the unpacking of an event into `self.digis`.
    pub fn submit(
        &mut self,
        event: &DeviceEvent,
        settings: &Settings,
        wide: WideSamples,
        stream: &Stream,
    ) -> Result<()> {
        let _span = tracing::info_span!("strips.cuda.unpack").entered();
        self.digis
            .words
            .grow(grown(self.digis.words.len(), event.n_bytes), stream)?;
        self.verdicts.columns_mut()?.fragments.fill(SOUND);
        let mut batch = stream.batch();
        let unpack = SistripUnpack {
            event: batch.input(&event.bytes).cast(),
            slot_of_channel: batch.input(&self.slot_of_channel),
            checks: Checks {
                crc: settings.check_crc.into(),
                apv_address: settings.check_apv_address.into(),
            },
            saturates: (wide == WideSamples::Saturate).into(),
            slots: batch.output(&self.digis.slots),
            digis: batch.output(&self.digis.words),
            verdicts: batch.host_output_view(&mut self.verdicts),
        };
        // SAFETY: the event made its own spans, the wiring names only its own slots, there is
        // a digi's room per byte of the event, and the verdicts were reset.
        unsafe { batch.launch(Launch::blocks(N_FEDS, UNPACK_BLOCK), unpack) }?;
        Ok(batch.submit()?)
    }

    /// Waits for the last event, and returns what the device dropped from it.
    pub fn drops(&self) -> Result<Vec<Dropped>> {
        let verdicts = self.verdicts.columns()?;
        let mut drops = Vec::new();
        for (fed, &verdict) in verdicts.fragments.iter().enumerate() {
            if verdict == SEE_CHANNELS {
                let dropped =
                    |index| Some(Dropped::channel(index, reason(verdicts.channels[index])?));
                drops.extend((fed * FED_CHANNELS..(fed + 1) * FED_CHANNELS).filter_map(dropped));
            } else {
                drops.extend(reason(verdict).map(|reason| Dropped::fragment(fed, reason)));
            }
        }
        Ok(drops)
    }
}

fn reason(verdict: u8) -> Option<DropReason> {
    Some(match verdict {
        SOUND => return None,
        kernels::DROP_TOO_SHORT => DropReason::TooShort,
        kernels::DROP_BAD_FORMAT => DropReason::BadFormat,
        kernels::DROP_BAD_MARKER => DropReason::BadMarker,
        kernels::DROP_BAD_LENGTH => DropReason::BadLength,
        kernels::DROP_WRONG_FED_ID => DropReason::WrongFedId,
        kernels::DROP_LINK_ERROR => DropReason::LinkError,
        kernels::DROP_BAD_CRC => DropReason::BadCrc,
        kernels::DROP_UNSUPPORTED_MODE => DropReason::UnsupportedMode,
        kernels::DROP_OVERFLOW => DropReason::Overflow,
        kernels::DROP_BAD_CHANNEL_CHAIN => DropReason::BadChannelChain,
        kernels::DROP_UNIT_ABSENT => DropReason::UnitAbsent,
        kernels::DROP_BAD_STATUS => DropReason::BadStatus,
        kernels::DROP_WRONG_ADDRESS => DropReason::WrongAddress,
        kernels::DROP_CHANNEL_TOO_LONG => DropReason::ChannelTooLong,
        kernels::DROP_UNKNOWN_PACKET_CODE => DropReason::UnknownPacketCode,
        kernels::DROP_BAD_GROUP => DropReason::BadGroup,
        kernels::DROP_UNCABLED => DropReason::Uncabled,
        kernels::DROP_NO_CONDITIONS => DropReason::NoConditions,
        _ => unreachable!("sistrip_unpack has no verdict {verdict}"),
    })
}
