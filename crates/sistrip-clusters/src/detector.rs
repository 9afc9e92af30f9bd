//! The fixed sizes of the tracker and its readout.

use std::ops::RangeInclusive;

pub(crate) const APV_STRIPS: usize = 128;
pub(crate) const CHANNEL_STRIPS: usize = 256;
pub(crate) const MODULE_PAIRS: usize = 3;
pub(crate) const MODULE_STRIPS: usize = MODULE_PAIRS * CHANNEL_STRIPS;

pub(crate) const FED_IDS: RangeInclusive<u16> = 50..=489;
pub(crate) const N_FEDS: usize = (*FED_IDS.end() - *FED_IDS.start() + 1) as usize;
pub(crate) const FED_UNITS: usize = 8;
pub(crate) const UNIT_CHANNELS: usize = 12;
pub(crate) const FED_CHANNELS: usize = FED_UNITS * UNIT_CHANNELS;
pub(crate) const N_CHANNELS: usize = N_FEDS * FED_CHANNELS;

/// The position of a FED among the strip FEDs, if it is one.
pub(crate) fn fed_index(fed_id: u16) -> Option<usize> {
    FED_IDS
        .contains(&fed_id)
        .then(|| usize::from(fed_id - FED_IDS.start()))
}

/// The inverse of [`fed_index`].
pub(crate) fn fed_id(fed_index: usize) -> u16 {
    FED_IDS.start() + fed_index as u16
}

/// The FED id and channel of the tracker's `index`-th channel.
pub(crate) fn channel_address(index: usize) -> (u16, u8) {
    (fed_id(index / FED_CHANNELS), (index % FED_CHANNELS) as u8)
}

/// The sensor thickness in cm: the outer barrel and end-cap rings 5 to 7 are thick.
pub(crate) fn thickness(det_id: u32) -> f32 {
    const TRACKER: u32 = 1;
    const OUTER_BARREL: u32 = 5;
    const END_CAP: u32 = 6;
    match (det_id >> 28, det_id >> 25 & 7, det_id >> 5 & 7) {
        (TRACKER, OUTER_BARREL, _) | (TRACKER, END_CAP, 5..) => 0.047,
        _ => 0.029,
    }
}
