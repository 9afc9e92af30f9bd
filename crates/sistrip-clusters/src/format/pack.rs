//! Digis to FED fragments.

use super::daq::{Header, Trailer};
use super::event::{EventId, RawEvent};
use super::fragment::{FORMAT_CODE, FULL_DEBUG_HEADER, PACKET_8_BITS, ZERO_SUPPRESSED};
use crate::cabling::Cabling;
use crate::detector::{
    APV_STRIPS, CHANNEL_STRIPS, FED_CHANNELS, FED_UNITS, N_CHANNELS, UNIT_CHANNELS, fed_id,
};
use crate::digis::Digis;
use crate::error::Result;

/// A channel's digis as (strip in the channel, ADC).
type ChannelDigis = Vec<(u8, u8)>;

/// Encodes an event as CMSSW's packer does: one fragment per cabled FED, zero suppressed with
/// 8-bit samples and full debug headers. Digis with an ADC of 0 are kept.
///
/// # Errors
/// [`crate::Error::Row`] for a digi that is out of range, repeated or on no cabled channel;
/// [`crate::Error::ColumnLength`].
pub fn pack(id: EventId, digis: Digis<'_>, cabling: &Cabling) -> Result<RawEvent> {
    let _span = tracing::info_span!("strips.pack").entered();
    digis.check()?;
    let connections = cabling.connections();
    let mut by_connection = vec![ChannelDigis::new(); connections.len()];
    let mut current = 0;
    for row in 0..digis.det_id.len() {
        let strip = digis.strip[row];
        let pair = (
            digis.det_id[row],
            (usize::from(strip) / CHANNEL_STRIPS) as u8,
        );
        if connections
            .get(current)
            .is_none_or(|connection| connection.pair() != pair)
        {
            current = connections
                .binary_search_by_key(&pair, |connection| connection.pair())
                .map_err(|_| digis.refuse(row, "is on no cabled channel"))?;
        }
        by_connection[current].push((strip as u8, digis.adc[row] as u8));
    }

    let mut channels = vec![None; N_CHANNELS];
    for (connection, mut channel) in connections.iter().zip(by_connection) {
        channel.sort_unstable();
        if let Some(twins) = channel.windows(2).find(|w| w[0].0 == w[1].0) {
            let strip =
                u16::from(connection.apv_pair) * CHANNEL_STRIPS as u16 + u16::from(twins[0].0);
            return Err(digis.refuse_repeat(connection.det_id, strip));
        }
        channels[usize::from(connection.channel)] = Some(channel);
    }
    let fragments = (channels.chunks_exact(FED_CHANNELS).enumerate())
        .filter(|(_, channels)| channels.iter().any(Option::is_some))
        .map(|(fed, channels)| {
            (
                fed_id(fed),
                encode_fragment(fed_id(fed), id.event, channels),
            )
        });
    RawEvent::from_fragments(id, fragments)
}

/// `channels` has `None` for an uncabled channel, which is written as good and empty.
fn encode_fragment(fed_id: u16, level1_id: u32, channels: &[Option<ChannelDigis>]) -> Vec<u8> {
    let mut front_end = [[0; 16]; FED_UNITS];
    // CMSSW's packer sets this bit of the back-end status register.
    front_end[0][10] = 0x40;
    let mut payload = Vec::new();
    for (header, channels) in front_end
        .iter_mut()
        .zip(channels.chunks_exact(UNIT_CHANNELS))
    {
        let unit_start = payload.len();
        for channel in channels {
            encode_channel(channel.as_deref().unwrap_or_default(), &mut payload);
        }
        header[..9].fill(0xFF);
        header[14..].copy_from_slice(&((payload.len() - unit_start) as u16).to_le_bytes());
        payload.resize(payload.len().next_multiple_of(8), 0);
    }

    let all_enabled = 0xFF;
    let tracker_header = [
        0,
        0,
        0,
        all_enabled,
        0,
        0,
        FULL_DEBUG_HEADER << 4 | ZERO_SUPPRESSED,
        FORMAT_CODE,
    ];
    let mut words = vec![
        Header::new(fed_id, level1_id).0,
        u64::from_le_bytes(tracker_header),
    ];
    words.extend(
        front_end
            .as_flattened()
            .as_chunks()
            .0
            .iter()
            .copied()
            .map(u64::from_le_bytes),
    );
    words.extend(
        payload
            .as_chunks()
            .0
            .iter()
            .copied()
            .map(u64::from_be_bytes),
    );
    words.push(Trailer::closing(&words).0);
    words.into_iter().flat_map(u64::to_le_bytes).collect()
}

fn encode_channel(digis: &[(u8, u8)], payload: &mut Vec<u8>) {
    let start = payload.len();
    // The length, the packet code and two common-mode medians.
    payload.extend([0, 0, PACKET_8_BITS, 0, 0, 0, 0]);
    for group in digis.chunk_by(|a, b| b.0 - a.0 == 1 && usize::from(b.0) != APV_STRIPS) {
        payload.extend([group[0].0, group.len() as u8]);
        payload.extend(group.iter().map(|&(_, adc)| adc));
    }
    let len = (payload.len() - start) as u16;
    payload[start..start + 2].copy_from_slice(&len.to_le_bytes());
}
