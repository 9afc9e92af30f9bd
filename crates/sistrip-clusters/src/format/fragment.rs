//! The headers of a strip FED's fragment, and the search for its channels.
//!
//! `kernels/strips/fragment.cuh` applies the same rules in the same order.

use super::channel::{Channel, Samples};
use super::daq::{Header, Trailer};
use crate::detector::{FED_CHANNELS, FED_UNITS, UNIT_CHANNELS, fed_index};
use crate::dropped::DropReason;
use crate::kernels::Span;
use crate::settings::Settings;

pub(super) const FORMAT_CODE: u8 = 0xED;
const FORMAT_CODE_SWAPPED: u8 = 0xC5;
pub(super) const FULL_DEBUG_HEADER: u8 = 1;
const APV_ERROR_HEADER: u8 = 2;
const NO_HEADER: u8 = 4;
pub(super) const ZERO_SUPPRESSED: u8 = 0xA;
pub(super) const PACKET_8_BITS: u8 = 0xEA;
/// The DAQ header and the tracker header come before the front-end header.
const FRONT_END_START: usize = 16;

/// A fragment whose headers have passed every test.
pub(crate) struct Fragment<'a> {
    /// Without the trailer.
    bytes: &'a [u8],
    start_in_event: u32,
    /// Whether the halves of the words after the tracker header are exchanged.
    swapped: bool,
    full_debug: bool,
    /// `None` if each channel's packet code says.
    samples: Option<Samples>,
    channel_header_len: usize,
    /// A bit per unit that is enabled and present.
    live_units: u8,
    /// A bit per unit that passes the address check.
    addressed_units: u8,
}

impl<'a> Fragment<'a> {
    pub fn open(payload: &'a [u8], span: Span, settings: &Settings) -> Result<Self, DropReason> {
        let require = |condition: bool, reason| if condition { Ok(()) } else { Err(reason) };
        let bytes = &payload[span.start as usize..][..span.len as usize];
        let words = bytes.as_chunks::<8>().0;
        require(words.len() >= 3, DropReason::TooShort)?;
        let (ends_swapped, swapped) = match (bytes[15], bytes[11]) {
            (FORMAT_CODE, _) => (false, false),
            (FORMAT_CODE_SWAPPED, _) => (false, true),
            (_, FORMAT_CODE) => (true, true),
            _ => return Err(DropReason::BadFormat),
        };
        let word = |index: usize, swap| {
            u64::from_le_bytes(words[index]).rotate_left(if swap { 32 } else { 0 })
        };
        let header = Header(word(0, ends_swapped));
        let trailer = Trailer(word(words.len() - 1, ends_swapped));
        require(
            header.has_marker() && trailer.has_marker(),
            DropReason::BadMarker,
        )?;
        require(trailer.n_words() == words.len(), DropReason::BadLength)?;
        require(
            fed_index(header.fed_id()).is_some() && !trailer.flags_wrong_fed_id(),
            DropReason::WrongFedId,
        )?;
        require(!trailer.flags_link_error(), DropReason::LinkError)?;
        if settings.check_crc {
            let body = (1..words.len() - 1).map(|index| word(index, swapped));
            require(
                trailer.crc_holds([header.0].into_iter().chain(body)),
                DropReason::BadCrc,
            )?;
        }

        let [
            _,
            missing,
            overflowed,
            enabled,
            right_address,
            emulator_address,
            layout,
            _,
        ] = word(1, ends_swapped).to_le_bytes();
        let full_debug = match layout >> 4 {
            FULL_DEBUG_HEADER => true,
            APV_ERROR_HEADER => false,
            NO_HEADER => return Err(DropReason::UnsupportedMode),
            _ => return Err(DropReason::BadFormat),
        };
        let (samples, channel_header_len) = match layout & 0xF {
            ZERO_SUPPRESSED | 0xB => (None, 7),
            0xC | 0x8 => (Some(Samples::Byte), 2),
            0x5 | 0x7 => (Some(Samples::ByteTimes2), 2),
            0x9 | 0xD => (Some(Samples::ByteTimes4), 2),
            0x3 | 0x4 => (Some(Samples::TenBits), 2),
            0xF => (Some(Samples::TwoBytes), 7),
            _ => return Err(DropReason::UnsupportedMode),
        };
        let checks_address = settings.check_apv_address && emulator_address != 0;
        let mut fragment = Self {
            bytes: &bytes[..bytes.len() - 8],
            start_in_event: span.start,
            swapped,
            full_debug,
            samples,
            channel_header_len,
            live_units: enabled,
            addressed_units: if checks_address { right_address } else { 0xFF },
        };
        require(
            fragment.bytes.len() >= fragment.payload_start(),
            DropReason::TooShort,
        )?;
        require(overflowed == 0, DropReason::Overflow)?;
        for unit in 0..FED_UNITS {
            let present = match full_debug {
                true => fragment.front_end_field(16 * unit + 14, 2) != 0,
                false => missing >> unit & 1 == 0,
            };
            fragment.live_units &= !(u8::from(!present) << unit);
        }
        Ok(fragment)
    }

    /// Follows the chain of channel lengths, and gives each channel's groups or why it is dropped.
    pub fn locate(
        &self,
        channels: &mut [Result<Channel, DropReason>; FED_CHANNELS],
    ) -> Result<(), DropReason> {
        let mut position = self.payload_start();
        for (unit, channels) in channels.chunks_exact_mut(UNIT_CHANNELS).enumerate() {
            if self.live_units >> unit & 1 == 0 {
                channels.fill(Err(DropReason::UnitAbsent));
                continue;
            }
            let good = self.good_channels(unit);
            for (k, channel) in channels.iter_mut().enumerate() {
                if position + 2 > self.bytes.len() {
                    return Err(DropReason::BadChannelChain);
                }
                let len = usize::from(self.payload_byte(position))
                    | usize::from(self.payload_byte(position + 1)) << 8;
                if len < self.channel_header_len || position + len > self.bytes.len() {
                    return Err(DropReason::BadChannelChain);
                }
                *channel = if good >> k & 1 == 0 {
                    Err(DropReason::BadStatus)
                } else if self.addressed_units >> unit & 1 == 0 {
                    Err(DropReason::WrongAddress)
                } else {
                    self.channel(position, len)
                };
                position += len;
            }
            position = position.next_multiple_of(8);
        }
        Ok(())
    }

    fn channel(&self, position: usize, len: usize) -> Result<Channel, DropReason> {
        if len >= 4096 {
            return Err(DropReason::ChannelTooLong);
        }
        let body_len = len - self.channel_header_len;
        if body_len <= 2 {
            return Ok(Channel::default());
        }
        let samples = match self.samples {
            Some(samples) => samples,
            None => match self.payload_byte(position + 2) {
                PACKET_8_BITS | 0 => Samples::Byte,
                0xAA => Samples::ByteTimes2,
                0xCA => Samples::ByteTimes4,
                0x8A => Samples::TenBits,
                _ => return Err(DropReason::UnknownPacketCode),
            },
        };
        Ok(Channel {
            start: self.start_in_event + (position + self.channel_header_len) as u32,
            len: body_len as u16,
            samples,
            swapped: self.swapped,
        })
    }

    /// A bit for each channel of the unit whose status bits are all set.
    fn good_channels(&self, unit: usize) -> u16 {
        let (field, width) = match self.full_debug {
            true => (self.front_end_field(16 * unit, 9), 6),
            false => (self.front_end_field(3 * unit, 3), 2),
        };
        let mask = (1 << width) - 1;
        if field == (1 << (width * UNIT_CHANNELS)) - 1 {
            return u16::MAX;
        }
        (0..UNIT_CHANNELS)
            .map(|k| u16::from(field >> (width * (UNIT_CHANNELS - 1 - k)) & mask == mask) << k)
            .sum()
    }

    /// `len` bytes of the front-end header as a little-endian number.
    fn front_end_field(&self, offset: usize, len: usize) -> u128 {
        let flip = if self.swapped { 4 } else { 0 };
        let bytes =
            (offset..offset + len).map(|index| self.bytes[(FRONT_END_START + index) ^ flip]);
        bytes
            .rev()
            .fold(0, |field, byte| field << 8 | u128::from(byte))
    }

    fn payload_start(&self) -> usize {
        FRONT_END_START + FED_UNITS * if self.full_debug { 16 } else { 3 }
    }

    /// The payload is read from the top byte of each word down.
    fn payload_byte(&self, position: usize) -> u8 {
        self.bytes[position ^ if self.swapped { 3 } else { 7 }]
    }
}
