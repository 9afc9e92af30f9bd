//! The search for every channel of an event, a fragment per task.

use rayon::prelude::*;

use crate::detector::{FED_CHANNELS, N_CHANNELS};
use crate::dropped::{DropReason, Dropped};
use crate::format::{Channel, Fragment, RawEvent};
use crate::kernels::{SLOT_NO_CONDITIONS, SLOT_UNCABLED};
use crate::settings::Settings;
use crate::wiring::Wiring;

/// Fills `channels`, one entry per channel of the tracker, and returns what was dropped.
pub(super) fn locate(
    event: &RawEvent,
    wiring: &Wiring,
    settings: &Settings,
    channels: &mut Vec<Channel>,
) -> Vec<Dropped> {
    let _span = tracing::info_span!("strips.locate").entered();
    channels.resize(N_CHANNELS, Channel::default());
    let feds = channels
        .par_chunks_exact_mut(FED_CHANNELS)
        .zip(&event.index().spans)
        .enumerate();
    feds.with_min_len(8)
        .flat_map_iter(|(fed, (channels, &span))| {
            channels.fill(Channel::default());
            let mut drops = Vec::new();
            if span.len == 0 {
                return drops;
            }
            let mut found = [Ok(Channel::default()); FED_CHANNELS];
            let searched = Fragment::open(event.payload(), span, settings)
                .and_then(|fragment| fragment.locate(&mut found));
            if let Err(reason) = searched {
                return vec![Dropped::fragment(fed, reason)];
            }
            for (index, (channel, found)) in
                (fed * FED_CHANNELS..).zip(channels.iter_mut().zip(found))
            {
                let mut drop = |reason| drops.push(Dropped::channel(index, reason));
                match (wiring.slot_of_channel[index], found) {
                    (SLOT_UNCABLED, Ok(Channel { len: 1.., .. })) => drop(DropReason::Uncabled),
                    (SLOT_NO_CONDITIONS, Ok(Channel { len: 1.., .. })) => {
                        drop(DropReason::NoConditions)
                    }
                    (SLOT_UNCABLED | SLOT_NO_CONDITIONS, _) => {}
                    (_, Ok(found)) => *channel = found,
                    (_, Err(reason)) => drop(reason),
                }
            }
            drops
        })
        .collect()
}
