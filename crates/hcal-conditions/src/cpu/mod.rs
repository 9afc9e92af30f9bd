//! The CPU path: rayon over stretches of digis, SIMD across the digis of a stretch.

mod lanes;

use fearless_simd::{Level, Simd, dispatch};
use rayon::prelude::*;

use crate::kernels::{IS_QIE8, Windows};
use crate::qie::Coder;
use crate::{Conditions, Digis, Hits, Status};
use lanes::{LANES, Lanes};

const DIGIS_PER_TASK: usize = 2048;
/// The one NaN that results hold.
const NAN: f32 = f32::from_bits(0x7fc0_0000);

pub(crate) fn method0(digis: Digis<'_>, conditions: &Conditions, windows: &Windows) -> Hits {
    let n_digis = digis.len();
    let mut hits = Hits {
        energy: vec![0.0; n_digis],
        time: vec![0.0; n_digis],
        status: vec![Status::Ok; n_digis],
    };
    let level = Level::new();
    let stretches = (
        hits.energy.par_chunks_mut(DIGIS_PER_TASK),
        hits.time.par_chunks_mut(DIGIS_PER_TASK),
        hits.status.par_chunks_mut(DIGIS_PER_TASK),
    );
    stretches
        .into_par_iter()
        .enumerate()
        .for_each(|(task, (energy, time, status))| {
            let stretch = Stretch {
                digis,
                conditions,
                windows,
                first: task * DIGIS_PER_TASK,
                energy,
                time,
                status,
            };
            dispatch!(level, simd => match digis.samples {
                8 => stretch.reconstruct::<_, 8>(simd),
                _ => stretch.reconstruct::<_, 10>(simd),
            });
        });
    hits
}

/// The digis from `first` on, and the room for their hits.
struct Stretch<'a> {
    digis: Digis<'a>,
    conditions: &'a Conditions,
    windows: &'a Windows,
    first: usize,
    energy: &'a mut [f32],
    time: &'a mut [f32],
    status: &'a mut [Status],
}

impl Stretch<'_> {
    #[inline(always)]
    fn reconstruct<S: Simd, const SAMPLES: usize>(self, simd: S) {
        let Digis {
            raw_id,
            soi,
            adc,
            capid,
            ..
        } = self.digis;
        let (codes, caps) = (adc.as_chunks::<SAMPLES>().0, capid.as_chunks::<SAMPLES>().0);
        let mut lanes = Lanes::<SAMPLES>::new(self.conditions, self.windows);
        let outputs = self.status.chunks_mut(LANES).zip(
            self.energy
                .chunks_mut(LANES)
                .zip(self.time.chunks_mut(LANES)),
        );
        for (first, (statuses, (energy, time))) in (self.first..).step_by(LANES).zip(outputs) {
            lanes.look_up(&raw_id[first..]);
            for (lane, status) in statuses.iter_mut().enumerate() {
                let i = first + lane;
                *status = lanes
                    .gather(lane, soi[i], &codes[i], &caps[i])
                    .unwrap_or_else(|fault| fault);
            }
            let (energies, times) = lanes.evaluate(simd);
            for (lane, status) in statuses.iter_mut().enumerate() {
                if status.has_energy() && !(energies[lane].is_finite() && times[lane].is_finite()) {
                    *status = Status::NotFinite;
                }
                (energy[lane], time[lane]) = if status.has_energy() {
                    (energies[lane], times[lane])
                } else {
                    (NAN, NAN)
                };
            }
        }
    }
}

pub(crate) fn charges(digis: Digis<'_>, conditions: &Conditions) -> Vec<f32> {
    let [qie_data, ..] = conditions.per_capacitor();
    let mut charges = vec![NAN; digis.adc.len()];
    charges
        .par_chunks_mut(digis.samples)
        .enumerate()
        .with_min_len(DIGIS_PER_TASK)
        .for_each(|(i, charges)| {
            let setup = conditions.setup(digis.raw_id[i]);
            let row = qie_data
                .get(setup.slot as usize)
                .filter(|_| setup.status == Status::Ok as u16);
            let Some(coder) = row.map(|row| Coder::new(setup.has(IS_QIE8), row)) else {
                return;
            };
            for (sample, charge) in (i * digis.samples..).zip(charges) {
                let (code, cap) = (digis.adc[sample].into(), digis.capid[sample].into());
                if code < coder.codes() && cap < 4 {
                    *charge = coder.charge(code, cap);
                }
            }
        });
    charges
}
