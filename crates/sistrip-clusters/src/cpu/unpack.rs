//! Fragments to digis.

use rayon::prelude::*;

use super::locate::locate;
use crate::dropped::{DropReason, Dropped};
use crate::format::{Channel, Groups, RawEvent};
use crate::settings::Settings;
use crate::unpacker::SlotDigis;
use crate::wiring::Wiring;

const SLOTS_PER_TASK: usize = 512;

#[derive(Default)]
pub(crate) struct CpuUnpacker {
    channels: Vec<Channel>,
}

impl CpuUnpacker {
    pub fn run(&mut self, event: &RawEvent, wiring: &Wiring, settings: &Settings) -> SlotDigis {
        let drops = locate(event, wiring, settings, &mut self.channels);
        let parts: Vec<SlotDigis> = (wiring.channel_of_slot.par_chunks(SLOTS_PER_TASK))
            .map(|slots| self.unpack_slots(event.payload(), slots))
            .collect();
        let mut all = SlotDigis {
            drops,
            ..SlotDigis::default()
        };
        for part in parts {
            all.counts.extend(part.counts);
            all.strip.extend(part.strip);
            all.adc.extend(part.adc);
            all.drops.extend(part.drops);
        }
        all
    }

    fn unpack_slots(&self, payload: &[u8], slots: &[Option<u16>]) -> SlotDigis {
        let mut digis = SlotDigis::default();
        let mut bytes = [0; Channel::MAX_BYTES];
        for slot in slots {
            let n_before = digis.strip.len();
            if let Some(index) = slot.map(usize::from) {
                let channel = self.channels[index];
                let start = channel.unscramble(payload, &mut bytes);
                let body = &bytes[start..][..usize::from(channel.len)];
                let mut groups = Groups::new(body, channel.samples);
                for group in &mut groups {
                    let samples = &body[group.offset..];
                    digis
                        .strip
                        .extend((0..group.count).map(|i| (group.first_strip + i) as u16));
                    digis
                        .adc
                        .extend((0..group.count).map(|i| channel.samples.get(samples, i)));
                }
                if groups.was_cut() {
                    digis
                        .drops
                        .push(Dropped::channel(index, DropReason::BadGroup));
                }
            }
            digis.counts.push((digis.strip.len() - n_before) as u32);
        }
        digis
    }
}
