//! Toy events: showers and noise on hexagonal silicon cells and scintillator tiles, with CMSSW's
//! noise model.

use std::f32::consts::TAU;

use rand::{Rng, SeedableRng};
use rand_chacha::ChaCha8Rng;
use rand_distr::{Exp1, StandardNormal};
use serde::{Deserialize, Serialize};

use crate::hits::SECTORS;
use crate::{Hits, NO_TIME, NoiseModel};

/// Layers of the electromagnetic section of one endcap.
const LAYERS: i32 = 26;
/// From this layer on, the cells beyond `FIRST_RING_CM` are scintillator.
const FIRST_TILE_LAYER: i32 = 33;
const FIRST_RING_CM: f32 = 104.0;
/// A tile's width in φ, and in the logarithm of the radius.
const TILE_ANGLE: f32 = TAU / SECTORS as f32;
/// CMSSW numbers the layers at z > 0 from here.
const FORWARD_LAYERS: i32 = 47;
const FIRST_Z_CM: f32 = 322.0;
const LAYER_GAP_CM: f32 = 1.55;
const HADRONIC_GAP_CM: f32 = 6.6;
const ETA: std::ops::Range<f32> = 1.55..2.95;
const PITCH_CM: f32 = 1.2084;
const LINE_GAP_CM: f32 = PITCH_CM * 0.866_025_4;
/// Cell numbers are offset by this to make them positive in an id.
const CELL_OFFSET: i32 = 512;
/// Every silicon sensor is of the 200 µm class.
const SENSOR: i32 = 1;
/// Silicon cells with this many times their noise have a time.
const TIMING_SIGMAS: f32 = 30.0;
/// Cells with less than this many times their noise are not read out.
const READOUT_SIGMAS: f32 = 3.0;
/// The spread in time of the collisions of one crossing.
const BUNCH_SPREAD_NS: f32 = 0.18;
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
    /// Showers that reach into the hadronic section and its scintillator, of 8 GeV on average.
    /// Default 0; with any, the event has the columns of tiles.
    pub hadrons: u16,
    /// Whether the event has times. Default `false`.
    pub times: bool,
    /// Cells in which noise alone passes the readout threshold. Default 2,000.
    pub noise_hits: u16,
}

impl Default for Simulation {
    fn default() -> Self {
        Self {
            showers: 200,
            hadrons: 0,
            times: false,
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
    /// 0 to 46 at z < 0, and 47 to 93 at z > 0.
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
    /// The class of the sensor, for a [`NoiseModel`].
    pub sensor: Vec<i32>,
    /// The time after that of light from the collision, ns, if times were asked for.
    pub time: Option<Vec<f32>>,
    /// Its uncertainty, ns, or -1.
    pub time_error: Option<Vec<f32>>,
    /// A tile's pseudorapidity, if hadrons were asked for; 0 for silicon.
    pub eta: Option<Vec<f32>>,
    /// A tile's azimuth, radians.
    pub phi: Option<Vec<f32>>,
    /// A tile's ring.
    pub ieta: Option<Vec<i32>>,
    /// A tile's sector.
    pub iphi: Option<Vec<i32>>,
}

impl Event {
    /// The event as input to a [`Clusterer`](crate::Clusterer).
    pub fn hits(&self) -> Hits<'_> {
        let mut hits = Hits::new(&self.x, &self.y, &self.layer, &self.energy);
        hits.z = Some(&self.z);
        hits.sigma_noise = Some(&self.sigma_noise);
        hits.detid = Some(&self.detid);
        (hits.time, hits.time_error) = (self.time.as_deref(), self.time_error.as_deref());
        (hits.eta, hits.phi) = (self.eta.as_deref(), self.phi.as_deref());
        (hits.ieta, hits.iphi) = (self.ieta.as_deref(), self.iphi.as_deref());
        hits
    }
}

impl Simulation {
    /// Event number `index` of the run that `seed` names. The same arguments give the same event.
    pub fn event(&self, seed: u64, index: u64) -> Event {
        let mut rng = ChaCha8Rng::seed_from_u64(seed);
        rng.set_stream(index);
        let noise = Noise::new();
        let mut deposits = Vec::new();
        for (count, shape) in [(self.showers, &PHOTON), (self.hadrons, &HADRON)] {
            for _ in 0..count {
                add_shower(&mut rng, shape, &mut deposits);
            }
        }
        for _ in 0..self.noise_hits {
            let cell = Axis::random(&mut rng).cell(rng.random_range(0..LAYERS), [0.0; 2]);
            let tail: f32 = rng.sample(Exp1);
            let energy = (READOUT_SIGMAS + tail / READOUT_SIGMAS) * noise.of(cell);
            deposits.push(Deposit {
                cell,
                energy,
                time: 0.0,
            });
        }
        deposits.sort_by_key(|deposit| deposit.cell);

        let mut event = Event::default();
        let (mut times, mut tiles) = (Vec::new(), Vec::new());
        for group in deposits.chunk_by(|a, b| a.cell == b.cell) {
            let (cell, sigma) = (group[0].cell, noise.of(group[0].cell));
            let signal: f32 = group.iter().map(|deposit| deposit.energy).sum();
            let [energy_pull, time_pull] = [(); 2].map(|()| rng.sample::<f32, _>(StandardNormal));
            let energy = signal + sigma * energy_pull;
            if energy < READOUT_SIGMAS * sigma {
                continue;
            }
            cell.append_to(&mut event, energy, sigma);
            tiles.push(cell.tile());
            let error = 0.02 + 2.0 * sigma / energy;
            let has_time = !cell.is_tile && energy >= TIMING_SIGMAS * sigma;
            times.push(if has_time {
                (group[0].time + error * time_pull, error)
            } else {
                NO_TIME
            });
        }
        (event.time, event.time_error) = self.times.then(|| times.into_iter().unzip()).unzip();
        if self.hadrons > 0 {
            let (eta, phi, ieta, iphi) = tiles.into_iter().collect();
            (event.eta, event.phi) = (Some(eta), Some(phi));
            (event.ieta, event.iphi) = (Some(ieta), Some(iphi));
        }
        event
    }
}

/// The noise of silicon and of a tile on each layer of an endcap, in turn.
struct Noise(Vec<f32>);

impl Noise {
    fn new() -> Self {
        let (layer, iphi): (Vec<_>, Vec<_>) = (0..2 * FORWARD_LAYERS)
            .map(|row| (row / 2, row % 2))
            .unzip();
        let zeros = vec![0.0; layer.len()];
        let mut hits = Hits::new(&zeros, &zeros, &layer, &zeros);
        (hits.eta, hits.phi) = (Some(hits.x), Some(hits.x));
        (hits.ieta, hits.iphi) = (Some(&iphi[..]), Some(&iphi[..]));
        let levels = NoiseModel::default().levels(&hits, Some(&vec![SENSOR; layer.len()]));
        Self(
            levels
                .expect("the default model has these layers")
                .sigma_noise,
        )
    }

    fn of(&self, cell: Cell) -> f32 {
        self.0[2 * cell.depth as usize + usize::from(cell.is_tile)]
    }
}

struct Deposit {
    cell: Cell,
    energy: f32,
    time: f32,
}

/// A shower has a gamma profile in depth, and a core that widens with it.
struct Shape {
    mean_gev: f32,
    first_layer: i32,
    end_layer: i32,
    core_cm: f32,
}

const PHOTON: Shape = Shape {
    mean_gev: 4.0,
    first_layer: 0,
    end_layer: LAYERS,
    core_cm: 0.6,
};
const HADRON: Shape = Shape {
    mean_gev: 8.0,
    first_layer: 23,
    end_layer: FORWARD_LAYERS,
    core_cm: 1.5,
};

fn add_shower(rng: &mut ChaCha8Rng, shape: &Shape, deposits: &mut Vec<Deposit>) {
    let axis = Axis::random(rng);
    let exponential = |rng: &mut ChaCha8Rng| rng.sample::<f32, _>(Exp1);
    let energy = shape.mean_gev * exponential(rng);
    let time = BUNCH_SPREAD_NS * rng.sample::<f32, _>(StandardNormal);
    for _ in 0..(energy / DEPOSIT_GEV).ceil() as u32 {
        let age = (3.5 * (exponential(rng) + exponential(rng) + exponential(rng))) as i32;
        let radius = (shape.core_cm + 0.06 * age as f32) * exponential(rng);
        let (sin, cos) = libm::sincosf(rng.random_range(0.0..TAU));
        if shape.first_layer + age < shape.end_layer {
            let cell = axis.cell(shape.first_layer + age, [radius * cos, radius * sin]);
            deposits.push(Deposit {
                cell,
                energy: DEPOSIT_GEV * exponential(rng),
                time,
            });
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
        let radius = libm::hypotf(x, y);
        let is_tile = depth >= FIRST_TILE_LAYER && radius >= FIRST_RING_CM;
        let (line, column) = if is_tile {
            let sector = (libm::atan2f(y, x) / TILE_ANGLE)
                .floor()
                .rem_euclid(SECTORS as f32);
            (
                1.0 + libm::logf(radius / FIRST_RING_CM) / TILE_ANGLE,
                1.0 + sector,
            )
        } else {
            let line = (y / LINE_GAP_CM).round();
            (line, (x / PITCH_CM - line / 2.0).round())
        };
        Cell {
            forward: self.forward,
            depth,
            is_tile,
            line: line as i32,
            column: column as i32,
        }
    }
}

fn distance_cm(depth: i32) -> f32 {
    let hadronic = (depth + 1 - LAYERS).max(0);
    FIRST_Z_CM + LAYER_GAP_CM * (depth - hadronic) as f32 + HADRONIC_GAP_CM * hadronic as f32
}

/// A cell of the hexagonal lattice, or a tile by its ring and sector. The order of the fields is
/// that of the ids.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
struct Cell {
    forward: bool,
    depth: i32,
    is_tile: bool,
    line: i32,
    column: i32,
}

impl Cell {
    fn z(self) -> f32 {
        if self.forward {
            distance_cm(self.depth)
        } else {
            -distance_cm(self.depth)
        }
    }

    /// A tile's radius and azimuth.
    fn polar(self) -> (f32, f32) {
        let phi = (self.column as f32 - 0.5) * TILE_ANGLE;
        (
            FIRST_RING_CM * libm::expf((self.line as f32 - 0.5) * TILE_ANGLE),
            libm::remainderf(phi, TAU),
        )
    }

    /// The columns `eta`, `phi`, `ieta` and `iphi`.
    fn tile(self) -> (f32, f32, i32, i32) {
        if !self.is_tile {
            return (0.0, 0.0, 0, 0);
        }
        let (radius, phi) = self.polar();
        (libm::asinhf(self.z() / radius), phi, self.line, self.column)
    }

    fn append_to(self, event: &mut Event, energy: f32, sigma: f32) {
        let layer = self.depth + if self.forward { FORWARD_LAYERS } else { 0 };
        let id = layer << 21
            | i32::from(self.is_tile) << 20
            | (self.line + CELL_OFFSET) << 10
            | (self.column + CELL_OFFSET);
        let (x, y) = if self.is_tile {
            let (radius, phi) = self.polar();
            (radius * libm::cosf(phi), radius * libm::sinf(phi))
        } else {
            (
                (self.column as f32 + self.line as f32 / 2.0) * PITCH_CM,
                self.line as f32 * LINE_GAP_CM,
            )
        };
        event.detid.push(1 << 31 | id as u32);
        event.layer.push(layer);
        event.x.push(x);
        event.y.push(y);
        event.z.push(self.z());
        event.energy.push(energy);
        event.sigma_noise.push(sigma);
        event.sensor.push(SENSOR);
    }
}
