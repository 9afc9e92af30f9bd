//! Toy events: showers and noise on hexagonal silicon cells, with CMSSW's noise model.

use std::f32::consts::TAU;

use rand::{Rng, SeedableRng};
use rand_chacha::ChaCha8Rng;
use rand_distr::{Exp1, StandardNormal};
use serde::{Deserialize, Serialize};

use crate::Hits;

/// Layers of the electromagnetic section of one endcap.
const LAYERS: i32 = 26;
/// CMSSW numbers the layers at z > 0 from here.
const FORWARD_LAYERS: i32 = 47;
const FIRST_Z_CM: f32 = 322.0;
const LAYER_GAP_CM: f32 = 1.55;
const ETA: std::ops::Range<f32> = 1.55..2.95;
const PITCH_CM: f32 = 1.2084;
const LINE_GAP_CM: f32 = PITCH_CM * 0.866_025_4;
/// Cell numbers are offset by this to make them positive in an id.
const CELL_OFFSET: i32 = 512;
/// The noise of a 200 um sensor, in minimum-ionising particles.
const NOISE_MIPS: f32 = 0.000_160_205_06 * 2400.0 / (3.43 * 0.76);
/// Cells with less than this many times their noise are not read out.
const READOUT_SIGMAS: f32 = 3.0;
const MEAN_SHOWER_GEV: f32 = 4.0;
/// A shower is laid down in deposits of this energy.
const DEPOSIT_GEV: f32 = 0.02;

/// How busy an event is. The default gives about 20,000 hits.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(default, deny_unknown_fields)]
#[non_exhaustive]
pub struct Simulation {
    /// Showers in both endcaps together, of 4 GeV on average. Default 200; 3,500 is about an event
    /// with 200 pile-up collisions.
    pub showers: u16,
    /// Cells in which noise alone passes the readout threshold. Default 2,000.
    pub noise_hits: u16,
}

impl Default for Simulation {
    fn default() -> Self {
        Self {
            showers: 200,
            noise_hits: 2000,
        }
    }
}

/// A simulated event, sorted by layer and id. The columns are those of [`Hits`].
#[derive(Clone, Debug, Default, PartialEq)]
#[non_exhaustive]
pub struct Event {
    /// A unique id of the cell; not a CMS id.
    pub detid: Vec<u32>,
    /// 0 to 25 at z < 0, and 47 to 72 at z > 0.
    pub layer: Vec<i32>,
    /// The cell's centre, cm.
    pub x: Vec<f32>,
    /// The cell's centre, cm.
    pub y: Vec<f32>,
    /// The layer's position, cm.
    pub z: Vec<f32>,
    /// The energy, GeV.
    pub energy: Vec<f32>,
    /// The cell's noise, GeV.
    pub sigma_noise: Vec<f32>,
}

impl Event {
    /// The event as input to a [`Clusterer`](crate::Clusterer).
    pub fn hits(&self) -> Hits<'_> {
        let mut hits = Hits::new(&self.x, &self.y, &self.layer, &self.energy);
        hits.z = Some(&self.z);
        hits.sigma_noise = Some(&self.sigma_noise);
        hits.detid = Some(&self.detid);
        hits
    }
}

impl Simulation {
    /// Event number `index` of the run that `seed` names. The same arguments give the same event.
    pub fn event(&self, seed: u64, index: u64) -> Event {
        let mut rng = ChaCha8Rng::seed_from_u64(seed);
        rng.set_stream(index);
        let mut deposits = Vec::new();
        for _ in 0..self.showers {
            add_shower(&mut rng, &mut deposits);
        }
        for _ in 0..self.noise_hits {
            let cell = Axis::random(&mut rng).cell(rng.random_range(0..LAYERS), [0.0; 2]);
            let tail: f32 = rng.sample(Exp1);
            deposits.push((
                cell,
                (READOUT_SIGMAS + tail / READOUT_SIGMAS) * cell.sigma(),
            ));
        }
        deposits.sort_by_key(|&(cell, _)| cell);

        let mut event = Event::default();
        for group in deposits.chunk_by(|a, b| a.0 == b.0) {
            let cell = group[0].0;
            let signal: f32 = group.iter().map(|&(_, energy)| energy).sum();
            let energy = signal + cell.sigma() * rng.sample::<f32, _>(StandardNormal);
            if energy >= READOUT_SIGMAS * cell.sigma() {
                cell.append_to(&mut event, energy);
            }
        }
        event
    }
}

fn add_shower(rng: &mut ChaCha8Rng, deposits: &mut Vec<(Cell, f32)>) {
    let axis = Axis::random(rng);
    let exponential = |rng: &mut ChaCha8Rng| rng.sample::<f32, _>(Exp1);
    let energy = MEAN_SHOWER_GEV * exponential(rng);
    for _ in 0..(energy / DEPOSIT_GEV).ceil() as u32 {
        // A gamma profile in depth, and a core that widens with it.
        let depth = (3.5 * (exponential(rng) + exponential(rng) + exponential(rng))) as i32;
        let radius = (0.6 + 0.06 * depth as f32) * exponential(rng);
        let (sin, cos) = libm::sincosf(rng.random_range(0.0..TAU));
        if depth < LAYERS {
            let cell = axis.cell(depth, [radius * cos, radius * sin]);
            deposits.push((cell, DEPOSIT_GEV * exponential(rng)));
        }
    }
}

/// A straight line from the collision point into one endcap.
struct Axis {
    forward: bool,
    slope: [f32; 2],
}

impl Axis {
    fn random(rng: &mut ChaCha8Rng) -> Self {
        let (sin, cos) = libm::sincosf(rng.random_range(0.0..TAU));
        let slope = 1.0 / libm::sinhf(rng.random_range(ETA));
        Self {
            forward: rng.random(),
            slope: [slope * cos, slope * sin],
        }
    }

    /// The cell at `offset` from where the line crosses layer `depth`.
    fn cell(&self, depth: i32, offset: [f32; 2]) -> Cell {
        let [x, y] = [0, 1].map(|axis| self.slope[axis] * distance_cm(depth) + offset[axis]);
        let line = (y / LINE_GAP_CM).round();
        let column = (x / PITCH_CM - line / 2.0).round();
        Cell {
            forward: self.forward,
            depth,
            line: line as i32,
            column: column as i32,
        }
    }
}

fn distance_cm(depth: i32) -> f32 {
    FIRST_Z_CM + LAYER_GAP_CM * depth as f32
}

/// A cell of the hexagonal lattice; the order of the fields is that of the ids.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
struct Cell {
    forward: bool,
    depth: i32,
    line: i32,
    column: i32,
}

impl Cell {
    fn sigma(self) -> f32 {
        let mev_per_mip = match self.depth {
            0 => 9.205,
            1..=16 => 11.13,
            17..=24 => 13.2,
            _ => 35.745,
        };
        0.001 * NOISE_MIPS * mev_per_mip
    }

    fn append_to(self, event: &mut Event, energy: f32) {
        let (first_layer, side) = if self.forward {
            (FORWARD_LAYERS, 1.0)
        } else {
            (0, -1.0)
        };
        let layer = first_layer + self.depth;
        let id = layer << 20 | (self.line + CELL_OFFSET) << 10 | (self.column + CELL_OFFSET);
        event.detid.push(1 << 31 | id as u32);
        event.layer.push(layer);
        event
            .x
            .push((self.column as f32 + self.line as f32 / 2.0) * PITCH_CM);
        event.y.push(self.line as f32 * LINE_GAP_CM);
        event.z.push(side * distance_cm(self.depth));
        event.energy.push(energy);
        event.sigma_noise.push(self.sigma());
    }
}
