//! A made-up tracker and its events, for trying the crate without CMS's data.

use std::collections::BTreeMap;

use rand::{Rng, SeedableRng};
use rand_chacha::ChaCha8Rng;
use rand_distr::{Distribution, Exp1, StandardNormal};

use crate::cabling::{Cabling, CablingColumns};
use crate::conditions::StripColumns;
use crate::detector::{
    APV_STRIPS, CHANNEL_STRIPS, FED_CHANNELS, MODULE_PAIRS, channel_address, thickness,
};
use crate::digis::Digis;
use crate::error::{Result, check_limit};
use crate::format::{EventId, RawEvent, pack, saturate};

/// Modules that fill all 440 FEDs, at 2.4 channels each.
const MAX_MODULES: usize = 17_600;
/// The most probable charge of a particle at normal incidence, in ADC counts per cm.
const CHARGE_PER_CM: f32 = 3000.0;
const BAD_FRACTION: f64 = 0.005;
/// The mean number of particles per APV pair, as in collisions with a pile-up of 70.
const PARTICLES_PER_PAIR: f32 = 3.7;

/// A seeded toy tracker: modules of all four parts, with noise, gain, bad strips and cabling.
///
/// The same size and seed give the same tracker, and the same events in any order of asking.
#[derive(Clone, Debug)]
pub struct Simulation {
    seed: u64,
    det_id: Vec<u32>,
    strip: Vec<u16>,
    noise: Vec<f32>,
    gain: Vec<f32>,
    bad: Vec<bool>,
    cabled_det_id: Vec<u32>,
    apv_pair: Vec<u8>,
    fed_id: Vec<u16>,
    fed_ch: Vec<u8>,
}

/// The digis of a simulated event by module and strip, and the same as raw data.
#[derive(Clone, Debug)]
#[non_exhaustive]
pub struct Event {
    /// The module of each digi.
    pub det_id: Vec<u32>,
    /// The strip of each digi.
    pub strip: Vec<u16>,
    /// The ADC counts of each digi.
    pub adc: Vec<u16>,
    /// The FED fragments, in run 1.
    pub raw: RawEvent,
}

impl Event {
    /// The digis, as a clusterizer takes them.
    pub fn digis(&self) -> Digis<'_> {
        Digis {
            det_id: &self.det_id,
            strip: &self.strip,
            adc: &self.adc,
        }
    }
}

impl Simulation {
    /// Makes a tracker of `n_modules`; CMS has about 15,000.
    ///
    /// # Errors
    /// [`crate::Error::TooLarge`] past 17,600 modules, which fill every FED.
    pub fn new(n_modules: usize, seed: u64) -> Result<Self> {
        check_limit("simulated modules", n_modules, MAX_MODULES)?;
        let mut rng = ChaCha8Rng::seed_from_u64(seed);
        let mut tracker = Self {
            seed,
            det_id: Vec::new(),
            strip: Vec::new(),
            noise: Vec::new(),
            gain: Vec::new(),
            bad: Vec::new(),
            cabled_det_id: Vec::new(),
            apv_pair: Vec::new(),
            fed_id: Vec::new(),
            fed_ch: Vec::new(),
        };
        // Five modules fill a front-end unit, so none is split between two FEDs.
        const PAIRS: [usize; 5] = [MODULE_PAIRS, 2, MODULE_PAIRS, 2, 2];
        const _: () = assert!(MAX_MODULES / 5 * 12 == crate::detector::N_FEDS * FED_CHANNELS);
        for module in 0..n_modules {
            let part = 3 + (4 * module / n_modules) as u32;
            let det_id = 1 << 28 | part << 25 | (module as u32 + 1) << 4;
            for pair in 0..PAIRS[module % PAIRS.len()] {
                tracker.add_pair(det_id, pair, &mut rng);
            }
        }
        Ok(tracker)
    }

    fn add_pair(&mut self, det_id: u32, pair: usize, rng: &mut ChaCha8Rng) {
        let (fed_id, fed_ch) = channel_address(self.fed_id.len());
        self.cabled_det_id.push(det_id);
        self.apv_pair.push(pair as u8);
        self.fed_id.push(fed_id);
        self.fed_ch.push(fed_ch);
        // Thick sensors have longer strips, and so more noise.
        let least_tenths = if thickness(det_id) > 0.04 { 44 } else { 32 };
        let gains = [(); 2].map(|()| rng.random_range(90..=110u8));
        for strip in 0..CHANNEL_STRIPS {
            self.det_id.push(det_id);
            self.strip.push((pair * CHANNEL_STRIPS + strip) as u16);
            self.noise
                .push(f32::from(least_tenths + rng.random_range(0..16u8)) / 10.0);
            self.gain.push(f32::from(gains[strip / APV_STRIPS]) / 100.0);
            self.bad.push(rng.random_bool(BAD_FRACTION));
        }
    }

    /// The conditions, one row per strip.
    pub fn conditions(&self) -> StripColumns<'_> {
        StripColumns {
            det_id: &self.det_id,
            strip: &self.strip,
            noise: &self.noise,
            gain: &self.gain,
            bad: &self.bad,
        }
    }

    /// The cabling, one row per channel.
    pub fn cabling(&self) -> CablingColumns<'_> {
        CablingColumns {
            det_id: &self.cabled_det_id,
            apv_pair: &self.apv_pair,
            fed_id: &self.fed_id,
            fed_ch: &self.fed_ch,
        }
    }

    /// Simulates the event of this number: particles with a long-tailed charge cross the modules
    /// at random places and angles, and strips under twice their noise are suppressed.
    ///
    /// # Errors
    /// None is expected: those of [`pack`], which encodes the digis.
    pub fn event(&self, number: u32) -> Result<Event> {
        let _span = tracing::info_span!("strips.simulate").entered();
        let mut rng = ChaCha8Rng::seed_from_u64(self.seed);
        rng.set_stream(u64::from(number) + 1);
        let (mut det_id, mut strip, mut adc) = (Vec::new(), Vec::new(), Vec::new());
        let mut first_row = 0;
        for pairs in self.cabled_det_id.chunk_by(|a, b| a == b) {
            let n_strips = pairs.len() * CHANNEL_STRIPS;
            for (hit_strip, charge) in deposit(n_strips, thickness(pairs[0]), &mut rng) {
                let row = first_row + hit_strip;
                let fluctuation: f32 = rng.sample(StandardNormal);
                let signal = (charge * self.gain[row] + fluctuation * self.noise[row]).round();
                if signal >= 2.0 * self.noise[row] {
                    det_id.push(pairs[0]);
                    strip.push(hit_strip as u16);
                    adc.push(u16::from(saturate(signal as u16)));
                }
            }
            first_row += n_strips;
        }
        let id = EventId {
            run: 1,
            lumi: 1,
            event: number,
        };
        let digis = Digis {
            det_id: &det_id,
            strip: &strip,
            adc: &adc,
        };
        let raw = pack(id, digis, &Cabling::new(self.cabling())?)?;
        Ok(Event {
            det_id,
            strip,
            adc,
            raw,
        })
    }
}

/// The charge, in ADC counts, that the particles of one event leave on the strips of a module.
fn deposit(n_strips: usize, thickness: f32, rng: &mut ChaCha8Rng) -> BTreeMap<usize, f32> {
    /// The share of a strip's charge that each of its neighbours picks up.
    const COUPLING: f32 = 0.1;
    let mut charges = BTreeMap::new();
    let mean_spacing = CHANNEL_STRIPS as f32 / PARTICLES_PER_PAIR;
    let mut entry = 0.0;
    loop {
        entry += mean_spacing * rng.sample::<f32, _>(Exp1);
        if entry >= n_strips as f32 {
            return charges;
        }
        let width = 0.1 + 1.5 * rng.sample::<f32, _>(Exp1);
        // The Moyal distribution, which is close to Landau's.
        let normal: f32 = StandardNormal.sample(rng);
        let straggling = (1.0 - 0.12 * gpu_core::math::ln(normal * normal + 1e-12)).max(0.5);
        let total = CHARGE_PER_CM * thickness * straggling * (1.0 + 0.1 * width * width).sqrt();
        for strip in entry as usize..=(entry + width) as usize {
            let overlap = (entry + width).min(strip as f32 + 1.0) - entry.max(strip as f32);
            let shares = [
                (strip.wrapping_sub(1), COUPLING),
                (strip, 1.0 - 2.0 * COUPLING),
                (strip + 1, COUPLING),
            ];
            for (strip, share) in shares.into_iter().filter(|&(strip, _)| strip < n_strips) {
                *charges.entry(strip).or_default() += total * share * overlap / width;
            }
        }
    }
}
