//! The order in which an engine reads FED channels: each wanted channel fills one numbered slot.

use crate::cabling::Cabling;
use crate::conditions::Tables;
use crate::detector::{CHANNEL_STRIPS, FED_CHANNELS, MODULE_PAIRS, N_CHANNELS, N_FEDS};
use crate::dropped::{DropReason, Dropped};
use crate::error::{Error, Result};
use crate::format::FragmentIndex;
use crate::kernels::{SLOT_NO_CONDITIONS, SLOT_UNCABLED};

#[derive(Clone, Debug)]
pub(crate) struct Wiring {
    /// Per channel of the tracker: its slot, [`SLOT_UNCABLED`] or [`SLOT_NO_CONDITIONS`].
    pub slot_of_channel: Vec<u32>,
    pub channel_of_slot: Vec<Option<u16>>,
    /// Per FED: whether its absence from an event is a loss.
    expected: Vec<bool>,
}

impl Wiring {
    fn empty(n_slots: usize) -> Self {
        Self {
            slot_of_channel: vec![SLOT_UNCABLED; N_CHANNELS],
            channel_of_slot: vec![None; n_slots],
            expected: vec![false; N_FEDS],
        }
    }

    fn connect(&mut self, channel: u16, slot: usize) {
        self.slot_of_channel[usize::from(channel)] = slot as u32;
        self.channel_of_slot[slot] = Some(channel);
        self.expected[usize::from(channel) / FED_CHANNELS] = true;
    }

    /// Every channel, by FED. Without cabling, nothing says which FEDs an event should have.
    pub fn by_fed() -> Self {
        let mut wiring = Self::empty(N_CHANNELS);
        (0..N_CHANNELS).for_each(|channel| wiring.connect(channel as u16, channel));
        wiring.expected.fill(false);
        wiring
    }

    /// The cabled channels, in the order of [`Cabling::connections`].
    pub fn by_connection(cabling: &Cabling) -> Self {
        let mut wiring = Self::empty(cabling.connections().len());
        for (slot, connection) in cabling.connections().iter().enumerate() {
            wiring.connect(connection.channel, slot);
        }
        wiring
    }

    /// Three slots for each module of the conditions, one per APV pair.
    pub fn by_module(cabling: &Cabling, tables: &Tables) -> Result<Self> {
        let mut wiring = Self::empty(tables.modules.len() * MODULE_PAIRS);
        for connection in cabling.connections() {
            let (det_id, apv_pair) = connection.pair();
            let Some(module) = tables.module_index(det_id) else {
                wiring.slot_of_channel[usize::from(connection.channel)] = SLOT_NO_CONDITIONS;
                continue;
            };
            let n_strips = tables.modules[module].n_strips;
            if usize::from(apv_pair) * CHANNEL_STRIPS >= n_strips as usize {
                return Err(Error::CablingMismatch {
                    det_id,
                    apv_pair,
                    n_strips,
                });
            }
            wiring.connect(
                connection.channel,
                module * MODULE_PAIRS + usize::from(apv_pair),
            );
        }
        Ok(wiring)
    }

    /// Adds to a back end's drops those that the event's index shows, and orders them all.
    pub fn complete_drops(&self, index: &FragmentIndex, mut drops: Vec<Dropped>) -> Vec<Dropped> {
        drops.extend(&index.drops);
        let missing = (0..N_FEDS).filter(|&fed| self.expected[fed] && index.spans[fed].len == 0);
        drops.extend(missing.map(|fed| Dropped::fragment(fed, DropReason::Missing)));
        drops.sort_unstable();
        drops
    }
}
