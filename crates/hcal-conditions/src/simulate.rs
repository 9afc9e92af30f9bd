//! Seeded conditions and digis, with the true energies, for tests and demonstrations.
//!
//! Constants scatter around nominal values of their era. There are two intervals of validity: the
//! gains change at [`SECOND_RUN`].

use std::ops::Range;
use std::sync::Arc;

use rand::{Rng, SeedableRng};
use rand_chacha::ChaCha8Rng;
use rand_distr::{Exp1, StandardNormal};
use rayon::prelude::*;

use crate::kernels::{ChannelSetup, IS_QIE8, SATURATES};
use crate::qie::Coder;
use crate::setup::{DEFAULT_SAMPLES_TO_ADD, default_chip};
use crate::{Conditions, Digis, Era, Kind, SipmCharacteristics, Table, Unit};

/// The first run that has conditions.
pub const FIRST_RUN: u32 = 1;
/// The run from which the gains are 5 % higher, as after radiation damage.
pub const SECOND_RUN: u32 = 2;
/// The name of the manifest among [`Simulation::files`].
pub const MANIFEST: &str = "manifest.yaml";

const GAIN_STEP: f32 = 1.05;
/// The share of channels with a deposit, and its mean in GeV.
const OCCUPANCY: f64 = 0.1;
const MEAN_DEPOSIT: f32 = 4.0;
/// The quality word of one channel in a thousand.
const HOT_AND_OUT_OF_TRIGGER: u32 = 1 << 6 | 1 << 15;
const SIPM_TYPES: &str = "\
    3 27370 1.00985 7.84089e-6 2.86282e-10 0.17 0 0\n\
    4 38018 1.00546 6.40239e-6 1.27011e-10 0.196 0 0";

/// The typical values of an era.
struct Nominal {
    samples: usize,
    soi: u8,
    slope: f32,
    gain: f32,
    /// Mean and width of the plain pedestal.
    pedestal: (f32, f32, Unit),
}

impl Nominal {
    fn of(era: Era) -> Self {
        match era {
            Era::Run1 => Self {
                samples: 10,
                soi: 4,
                slope: 0.93,
                gain: 0.18,
                pedestal: (3.0, 0.7, Unit::Adc),
            },
            Era::Run3 => Self {
                samples: 8,
                soi: 3,
                slope: 0.05376,
                gain: 6.252e-4,
                pedestal: (17.3, 1.5, Unit::Fc),
            },
        }
    }
}

/// A simulated calorimeter.
#[derive(Debug)]
pub struct Simulation {
    seed: u64,
    /// Before `SECOND_RUN`, and from it on.
    intervals: [Arc<Conditions>; 2],
}

/// Whole events, each with a digi for every channel, in order of raw id.
#[derive(Clone, Debug, PartialEq)]
#[non_exhaustive]
pub struct Events {
    /// Samples per digi: 10 in Run 1, 8 in Run 3.
    pub samples: usize,
    /// The event number of each digi.
    pub event: Vec<u32>,
    /// As in [`Digis::new`].
    pub raw_id: Vec<u32>,
    /// As in [`Digis::new`].
    pub soi: Vec<u8>,
    /// As in [`Digis::new`].
    pub adc: Vec<u8>,
    /// As in [`Digis::new`].
    pub capid: Vec<u8>,
    /// The energy deposited, in GeV; 0 where there is only noise. It lies wholly in two samples.
    pub true_energy: Vec<f32>,
}

impl Events {
    /// The input of reconstruction.
    ///
    /// # Errors
    /// Those of [`Digis::new`].
    pub fn digis(&self) -> crate::Result<Digis<'_>> {
        Digis::new(
            self.samples,
            &self.raw_id,
            &self.soi,
            &self.adc,
            &self.capid,
        )
    }
}

impl Simulation {
    /// Draws the conditions. Run 1 has QIE8 chips and pedestals in ADC counts; Run 3 has QIE11
    /// chips, SiPMs and effective pedestals.
    pub fn new(era: Era, seed: u64) -> Self {
        let has_sipms = era == Era::Run3;
        let is_drawn = |kind: &&Kind| match kind {
            Kind::SipmCharacteristics | Kind::TimeCorrs | Kind::GainWidths => false,
            Kind::SipmParameters | Kind::EffectivePedestals => has_sipms,
            _ => kind.means().is_none(),
        };
        let draw = |kind, scale| Arc::new(draw_table(kind, era, seed, scale));
        let tables: Vec<_> = Kind::ALL
            .iter()
            .filter(is_drawn)
            .map(|&kind| draw(kind, 1.0))
            .collect();
        let later = tables.iter().map(|table| match table.kind() {
            Kind::Gains => draw(Kind::Gains, GAIN_STEP),
            _ => table.clone(),
        });
        let (types, _) = SipmCharacteristics::read(SIPM_TYPES).expect("the rows are well formed");
        let join = |tables: Vec<_>| {
            let characteristics = has_sipms.then(|| Arc::new(types.clone()));
            Arc::new(
                Conditions::new(tables, characteristics).expect("every required kind is drawn"),
            )
        };
        Self {
            seed,
            intervals: [join(tables.clone()), join(later.collect())],
        }
    }

    /// The conditions of a run: the same as reading [`files`](Self::files) gives.
    pub fn conditions(&self, run: u32) -> &Arc<Conditions> {
        &self.intervals[usize::from(run >= SECOND_RUN)]
    }

    /// The name and text of each conditions file, and of their [`MANIFEST`].
    pub fn files(&self) -> Vec<(String, String)> {
        let [first, second] = &self.intervals;
        let tables = Kind::ALL
            .iter()
            .filter_map(|&kind| first.given(kind))
            .map(|table| (table, FIRST_RUN));
        let tables: Vec<_> = tables
            .chain(second.given(Kind::Gains).map(|table| (table, SECOND_RUN)))
            .collect();
        let mut texts: Vec<_> = tables
            .par_iter()
            .map(|(table, run)| (table.kind(), *run, table.to_string()))
            .collect();
        texts.extend(
            first
                .sipm_characteristics()
                .map(|types| (Kind::SipmCharacteristics, FIRST_RUN, types.to_string())),
        );

        let mut manifest = format!("era: {}\nconditions:\n", first.era());
        let mut files = Vec::new();
        for (kind, run, text) in texts {
            let file = if run == FIRST_RUN {
                format!("{kind}.txt")
            } else {
                format!("{kind}-from-run-{run}.txt")
            };
            manifest += &format!("  - {{kind: {kind}, first_run: {run}, file: {file}}}\n");
            files.push((file, text));
        }
        files.push((MANIFEST.to_owned(), manifest));
        files
    }

    /// The events of `run` with the given numbers. Each depends only on the seed, run and number.
    pub fn events(&self, run: u32, numbers: Range<u32>) -> Events {
        let conditions = self.conditions(run);
        let Nominal { samples, soi, .. } = Nominal::of(conditions.era());
        let mut ids: Vec<_> = conditions
            .era()
            .channels()
            .iter()
            .map(|(_, id)| id.raw())
            .collect();
        ids.sort_unstable();
        let [qie_data, pedestals, effective, gains] = conditions.per_capacitor();
        let readout = |&raw_id: &u32| {
            let setup = conditions.setup(raw_id);
            let [qie_data, plain, effective, gains] = [qie_data, pedestals, effective, gains]
                .map(|table| table.get(setup.slot as usize).expect("all are drawn"));
            Readout {
                setup,
                coder: Coder::new(setup.has(IS_QIE8), qie_data),
                plain,
                effective,
                gains,
            }
        };
        let readouts: Vec<_> = ids.iter().map(readout).collect();

        let n_digis = ids.len() * numbers.len();
        let mut events = Events {
            samples,
            event: numbers
                .clone()
                .flat_map(|number| std::iter::repeat_n(number, ids.len()))
                .collect(),
            raw_id: ids.repeat(numbers.len()),
            soi: vec![soi; n_digis],
            adc: vec![0; n_digis * samples],
            capid: vec![0; n_digis * samples],
            true_energy: vec![0.0; n_digis],
        };
        let per_event = (
            numbers,
            events.adc.par_chunks_mut(ids.len() * samples),
            events.capid.par_chunks_mut(ids.len() * samples),
            events.true_energy.par_chunks_mut(ids.len()),
        );
        per_event
            .into_par_iter()
            .for_each(|(number, adc, capid, energies)| {
                let mut rng = generator(!self.seed, u64::from(run) << 32 | u64::from(number));
                let frames = adc.chunks_mut(samples).zip(capid.chunks_mut(samples));
                for ((readout, energy), (codes, caps)) in readouts.iter().zip(energies).zip(frames)
                {
                    *energy = readout.draw_digi(&mut rng, soi.into(), codes, caps);
                }
            });
        events
    }
}

fn generator(seed: u64, stream: u64) -> ChaCha8Rng {
    let mut rng = ChaCha8Rng::seed_from_u64(seed);
    rng.set_stream(stream);
    rng
}

/// The same draws for any `gain_scale`.
fn draw_table(kind: Kind, era: Era, seed: u64, gain_scale: f32) -> Table {
    let Nominal {
        soi,
        slope,
        gain,
        pedestal: (mean, width, unit),
        ..
    } = Nominal::of(era);
    let mut rng = generator(seed, kind as u64);
    let mut around =
        |value: f32, spread: f32| (value * (1.0 + spread * rng.random_range(-1.0..1.0))).to_bits();
    let mut table = Table::empty(kind, era, unit);
    if kind == Kind::LutMetadata {
        (table.extras.rct_lsb, table.extras.nominal_gain) = (Some(0.5), Some(0.177));
    }
    for &(index, id) in era.channels() {
        for (j, word) in table.insert(index).iter_mut().enumerate() {
            *word = match (kind, j) {
                (Kind::Gains, _) => around(gain * gain_scale, 0.1),
                (Kind::Pedestals, ..4) => around(mean, 0.1),
                (Kind::Pedestals, _) => around(width, 0.1),
                (Kind::EffectivePedestals, ..4) => around(130.0, 0.15),
                (Kind::EffectivePedestals, _) => around(30.0, 0.15),
                (Kind::QieData, ..16) => around(-0.3, 1.0),
                (Kind::QieData, _) => around(slope, 0.02),
                (Kind::QieTypes, _) => default_chip(era),
                // The deeper layers have more fibres, and so the larger SiPM.
                (Kind::SipmParameters, 0) => 3 + u32::from(id.depth() > 2),
                (Kind::SipmParameters, 1) => around(40.0, 0.1),
                (Kind::SipmParameters, _) => 0,
                (Kind::RecoParams, 0) => soi.into(),
                (Kind::RecoParams, _) => DEFAULT_SAMPLES_TO_ADD.into(),
                (Kind::ChannelQuality, _) if index % 997 == 500 => HOT_AND_OUT_OF_TRIGGER,
                (Kind::ChannelQuality, _) | (Kind::LutMetadata, 2) => 0,
                (Kind::LutMetadata, 0) => 1f32.to_bits(),
                (Kind::LutMetadata, _) => 1,
                _ => around(1.0, 0.1),
            };
        }
    }
    table
}

/// The electronics of one channel.
struct Readout<'a> {
    setup: ChannelSetup,
    coder: Coder<'a>,
    plain: &'a [f32],
    effective: &'a [f32],
    gains: &'a [f32],
}

impl Readout<'_> {
    /// Fills one frame, and returns the energy deposited.
    fn draw_digi(
        &self,
        rng: &mut ChaCha8Rng,
        soi: usize,
        codes: &mut [u8],
        caps: &mut [u8],
    ) -> f32 {
        let (energy, late_share) = match rng.random_bool(OCCUPANCY) {
            true => (
                MEAN_DEPOSIT * rng.sample::<f32, _>(Exp1),
                rng.random_range(0.1..0.4),
            ),
            false => (0.0, 0.0),
        };
        let first_cap = rng.random_range(0..4u32) as usize;
        let cap = |t: usize| (first_cap + t) % 4;
        let mut above_pedestal = [0.0; 10];
        for (t, charge) in above_pedestal[..codes.len()].iter_mut().enumerate() {
            let noise = self.effective[4 + cap(t)] * rng.sample::<f32, _>(StandardNormal);
            *charge = self.effective[cap(t)] - self.plain[cap(t)] + noise;
        }
        for (t, share) in [(soi, 1.0 - late_share), (soi + 1, late_share)] {
            above_pedestal[t] += energy * share / (self.gains[cap(t)] * self.setup.resp_corr);
        }
        let surviving = self.surviving_share(above_pedestal[soi..][..3].iter().sum());
        for t in 0..codes.len() {
            codes[t] = self
                .coder
                .digitise(self.plain[cap(t)] + surviving * above_pedestal[t], cap(t));
            caps[t] = cap(t) as u8;
        }
        energy
    }

    /// The share of a signal (fC) that a saturating SiPM delivers: the inverse of the correction.
    fn surviving_share(&self, signal: f32) -> f32 {
        if !self.setup.has(SATURATES) {
            return 1.0;
        }
        let [c0, c1, c2] = self.setup.saturation;
        let improve = |share: f32, _| {
            let pixels = share * signal / self.setup.fc_per_photoelectron;
            1.0 / (c0 + (c1 + c2 * pixels) * pixels)
        };
        (0..4).fold(1.0, improve)
    }
}
