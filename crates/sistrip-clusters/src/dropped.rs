//! The record of raw data that was left out.

use std::collections::BTreeMap;
use std::fmt;

use crate::detector::{channel_address, fed_id};

/// A fragment or a channel that was left out of an event, and why. No drop stops the event.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
#[non_exhaustive]
pub struct Dropped {
    /// The FED; `None` for damaged bytes that name none.
    pub fed_id: Option<u16>,
    /// The channel, 0 to 95; `None` if the whole fragment is meant.
    pub fed_ch: Option<u8>,
    /// The first rule that it broke.
    pub reason: DropReason,
}

/// Why a fragment or a channel was left out. `Display` gives a phrase for a report.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
#[non_exhaustive]
pub enum DropReason {
    /// Bytes of the event lie in no fragment with a sound header and trailer.
    Unframed,
    /// The FED has a second fragment in the event; the first is used.
    Duplicate,
    /// The FED is cabled, but the event has no fragment of it.
    Missing,
    /// The fragment is shorter than its headers and trailer.
    TooShort,
    /// The fragment's format code or header type is invalid.
    BadFormat,
    /// The fragment's header or trailer lacks its marker.
    BadMarker,
    /// The fragment's size is not the one in its trailer.
    BadLength,
    /// The fragment's FED id is not a strip FED's, or the trailer flags it as wrong.
    WrongFedId,
    /// The trailer flags a transmission error.
    LinkError,
    /// The fragment fails its CRC-16. Only with [`crate::Settings::check_crc`].
    BadCrc,
    /// The fragment is not zero suppressed (scope, virgin raw, processed raw or spy data).
    UnsupportedMode,
    /// A front-end unit of the fragment overflowed.
    Overflow,
    /// A channel is shorter than its header or runs past the payload, so none can be trusted.
    BadChannelChain,
    /// The channel's front-end unit is disabled or sent no data.
    UnitAbsent,
    /// The channel's status bits report a fault, or it is switched off.
    BadStatus,
    /// The channel's unit disagrees with the APV emulator's pipeline address.
    WrongAddress,
    /// The channel is 4,096 bytes or longer.
    ChannelTooLong,
    /// The channel's packet code names no zero-suppressed form.
    UnknownPacketCode,
    /// A group of samples is empty, out of order or overruns; the digis before it are kept.
    BadGroup,
    /// The channel has data, but the cabling does not list it.
    Uncabled,
    /// The channel has data, but its module is not in the conditions.
    NoConditions,
}

impl Dropped {
    fn place(&self) -> String {
        match (self.fed_id, self.fed_ch) {
            (Some(fed), Some(channel)) => format!("FED {fed} channel {channel}"),
            (Some(fed), None) => format!("FED {fed}"),
            (None, _) => "unknown FED".to_owned(),
        }
    }

    pub(crate) fn fragment(fed_index: usize, reason: DropReason) -> Self {
        Self {
            fed_id: Some(fed_id(fed_index)),
            fed_ch: None,
            reason,
        }
    }

    pub(crate) fn channel(channel_index: usize, reason: DropReason) -> Self {
        let (fed_id, fed_ch) = channel_address(channel_index);
        Self {
            fed_id: Some(fed_id),
            fed_ch: Some(fed_ch),
            reason,
        }
    }
}

impl fmt::Display for Dropped {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{}: {}", self.place(), self.reason)
    }
}

impl DropReason {
    /// A word for tables, such as `bad_status`. It never changes.
    pub fn name(self) -> &'static str {
        match self {
            Self::Unframed => "unframed",
            Self::Duplicate => "duplicate",
            Self::Missing => "missing",
            Self::TooShort => "too_short",
            Self::BadFormat => "bad_format",
            Self::BadMarker => "bad_marker",
            Self::BadLength => "bad_length",
            Self::WrongFedId => "wrong_fed_id",
            Self::LinkError => "link_error",
            Self::BadCrc => "bad_crc",
            Self::UnsupportedMode => "unsupported_mode",
            Self::Overflow => "overflow",
            Self::BadChannelChain => "bad_channel_chain",
            Self::UnitAbsent => "unit_absent",
            Self::BadStatus => "bad_status",
            Self::WrongAddress => "wrong_address",
            Self::ChannelTooLong => "channel_too_long",
            Self::UnknownPacketCode => "unknown_packet_code",
            Self::BadGroup => "bad_group",
            Self::Uncabled => "uncabled",
            Self::NoConditions => "no_conditions",
        }
    }
}

impl fmt::Display for DropReason {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(match self {
            Self::Unframed => "bytes without a sound fragment header and trailer",
            Self::Duplicate => "second fragment of the same FED",
            Self::Missing => "cabled FED without a fragment",
            Self::TooShort => "fragment shorter than its headers",
            Self::BadFormat => "invalid format code or header type",
            Self::BadMarker => "wrong header or trailer marker",
            Self::BadLength => "fragment size differs from its trailer's",
            Self::WrongFedId => "wrong FED id",
            Self::LinkError => "link transmission error",
            Self::BadCrc => "fragment fails its CRC",
            Self::UnsupportedMode => "readout mode is not zero suppressed",
            Self::Overflow => "front-end unit overflowed",
            Self::BadChannelChain => "channel lengths do not fit the fragment",
            Self::UnitAbsent => "front-end unit disabled or absent",
            Self::BadStatus => "bad channel status",
            Self::WrongAddress => "wrong APV pipeline address",
            Self::ChannelTooLong => "channel of 4096 bytes or more",
            Self::UnknownPacketCode => "unknown packet code",
            Self::BadGroup => "channel cut at a damaged group of samples",
            Self::Uncabled => "data on an uncabled channel",
            Self::NoConditions => "data of a module without conditions",
        })
    }
}

/// Counts the drops of many events by FED, channel and reason.
///
/// `Display` gives a line per reason, with the first few places; it is empty if nothing was dropped.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct DropSummary(BTreeMap<Dropped, u64>);

impl DropSummary {
    /// Adds an event's drops.
    pub fn add(&mut self, dropped: &[Dropped]) {
        for &drop in dropped {
            *self.0.entry(drop).or_default() += 1;
        }
    }

    /// Whether nothing was dropped.
    pub fn is_empty(&self) -> bool {
        self.0.is_empty()
    }

    /// Each distinct drop and how often it happened, by FED and channel.
    pub fn counts(&self) -> impl Iterator<Item = (Dropped, u64)> {
        self.0.iter().map(|(&drop, &count)| (drop, count))
    }
}

impl fmt::Display for DropSummary {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        const PLACES_SHOWN: usize = 3;
        let mut by_reason = BTreeMap::<_, (u64, Vec<Dropped>)>::new();
        for (drop, count) in self.counts() {
            let (total, places) = by_reason.entry(drop.reason).or_default();
            *total += count;
            places.push(drop);
        }
        let line = |(reason, (total, places)): (DropReason, (u64, Vec<Dropped>))| {
            let mut shown: Vec<_> = places
                .iter()
                .take(PLACES_SHOWN)
                .map(Dropped::place)
                .collect();
            if places.len() > PLACES_SHOWN {
                shown.push(format!("and {} more", places.len() - PLACES_SHOWN));
            }
            format!("{total} dropped: {reason} ({})", shown.join(", "))
        };
        f.write_str(
            &by_reason
                .into_iter()
                .map(line)
                .collect::<Vec<_>>()
                .join("\n"),
        )
    }
}
