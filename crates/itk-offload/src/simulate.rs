//! Simulated events: helical tracks and noise in a five-layer pixel detector like ATLAS's ITk.

use std::f64::consts::PI;

use rand::{Rng, SeedableRng};
use rand_chacha::ChaCha8Rng;
use rand_distr::StandardNormal;
use serde::{Deserialize, Serialize};

use crate::detector::{DetectorModel, Layer, LayerKind};
use crate::error::{Result, require};
use crate::hits::Hits;
use crate::score::{Particles, Truth};
use crate::settings::PT_PER_DIAMETER_AND_TESLA;

/// The sensors' thickness, pitch and resolution, and the r.m.s. size of the beam spot, in mm.
const THICKNESS: f64 = 0.15;
const PITCH: f64 = 0.05;
const RESOLUTION: f64 = 0.008;
const BEAM_WIDTH: f64 = 0.012;
const BEAM_LENGTH: f64 = 45.0;
/// Particle ids start beyond the integers that a double holds, as TrackML's do.
const FIRST_PARTICLE_ID: u64 = (1 << 53) + 1;

/// What to simulate.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(default, deny_unknown_fields)]
#[non_exhaustive]
pub struct Config {
    /// The number of charged particles, up to a million. Each leaves about seven hits.
    pub tracks: usize,
    /// The number of hits that belong to no particle, up to a million.
    pub noise_hits: usize,
    /// The least and greatest pT, in GeV. The spectrum is flat in 1/pT.
    pub pt_range: [f32; 2],
    /// The least and greatest η. The spectrum is flat.
    pub eta_range: [f32; 2],
    /// The least and greatest azimuth, in radians. The spectrum is flat.
    pub phi_range: [f32; 2],
    /// The field along +z, in tesla.
    pub b_field: f32,
}

impl Default for Config {
    fn default() -> Self {
        Self {
            tracks: 2000,
            noise_hits: 1000,
            pt_range: [0.4, 20.0],
            eta_range: [-4.0, 4.0],
            phi_range: [-std::f32::consts::PI, std::f32::consts::PI],
            b_field: 2.0,
        }
    }
}

impl Config {
    fn check(&self) -> Result<()> {
        for (name, count) in [("tracks", self.tracks), ("noise_hits", self.noise_hits)] {
            require(count <= 1_000_000, name, count, "at most 1000000")?;
        }
        for (name, range, least, most, expected) in [
            (
                "pt_range",
                self.pt_range,
                0.01,
                1e4,
                "rising, from 0.01 to 10000 GeV",
            ),
            (
                "eta_range",
                self.eta_range,
                -10.0,
                10.0,
                "rising, from -10 to 10",
            ),
            (
                "phi_range",
                self.phi_range,
                -7.0,
                7.0,
                "rising, from -7 to 7 radians",
            ),
        ] {
            require(
                [least, range[0], range[1], most].is_sorted(),
                name,
                range,
                expected,
            )?;
        }
        require(
            (0.01..=100.0).contains(&self.b_field),
            "b_field",
            self.b_field,
            "from 0.01 to 100 T",
        )
    }
}

/// A simulated event, as columns. Hits are listed layer by layer. Units are mm and GeV.
#[derive(Clone, Debug, Default, PartialEq)]
#[non_exhaustive]
pub struct Event {
    /// The id of each hit, from 1.
    pub hit_id: Vec<u64>,
    /// The x of each hit.
    pub x: Vec<f32>,
    /// The y of each hit.
    pub y: Vec<f32>,
    /// The z of each hit.
    pub z: Vec<f32>,
    /// The layer of each hit, in [`detector`].
    pub layer: Vec<u32>,
    /// The cluster width of each hit.
    pub width: Vec<f32>,
    /// The particle that made each hit; 0 for noise.
    pub hit_particle_id: Vec<u64>,
    /// The id of each particle.
    pub particle_id: Vec<u64>,
    /// The `vx`, `vy` and `vz` of each particle.
    pub vertex: [Vec<f32>; 3],
    /// The `px`, `py` and `pz` of each particle.
    pub momentum: [Vec<f32>; 3],
    /// The charge of each particle, ±1.
    pub charge: Vec<i32>,
}

impl Event {
    /// The hits, with their widths.
    pub fn hits(&self) -> Hits<'_> {
        Hits::new(&self.hit_id, &self.x, &self.y, &self.z, &self.layer).with_widths(&self.width)
    }

    /// The particle of each hit.
    pub fn truth(&self) -> Truth<'_> {
        Truth::new(&self.hit_id, &self.hit_particle_id)
    }

    /// The particles.
    pub fn particles(&self) -> Particles<'_> {
        let [vertex, momentum] =
            [&self.vertex, &self.momentum].map(|columns| columns.each_ref().map(Vec::as_slice));
        Particles::new(&self.particle_id, vertex, momentum)
    }

    fn push_particle(&mut self, helix: &Helix) {
        let Helix { pt, phi, tau, .. } = *helix;
        let momentum = [pt * libm::cos(phi), pt * libm::sin(phi), pt * tau];
        let columns = self.vertex.iter_mut().chain(&mut self.momentum);
        for (column, value) in columns.zip(helix.vertex.into_iter().chain(momentum)) {
            column.push(value as f32);
        }
        self.particle_id.push(helix.id);
        self.charge.push(helix.charge);
    }

    /// Adds the hit of a track of slope `tau` at (r, φ, z), smeared within the layer.
    fn push_hit(
        &mut self,
        layer: &Layer,
        [mut r, mut phi, mut z]: [f64; 3],
        tau: f64,
        particle: u64,
        rng: &mut ChaCha8Rng,
    ) {
        phi += RESOLUTION * gaussian(rng) / r;
        let path = if layer.kind == LayerKind::Barrel {
            z += RESOLUTION * gaussian(rng);
            THICKNESS * tau.abs()
        } else {
            r += RESOLUTION * gaussian(rng);
            THICKNESS / tau.abs()
        };
        self.hit_id.push(self.hit_id.len() as u64 + 1);
        self.x.push((r * libm::cos(phi)) as f32);
        self.y.push((r * libm::sin(phi)) as f32);
        self.z.push(z as f32);
        self.layer.push(layer.id);
        self.width
            .push((((path / PITCH + rng.random::<f64>()).floor() + 1.0) * PITCH) as f32);
        self.hit_particle_id.push(particle);
    }
}

/// The simulated detector: five barrels, each continued by rings at both ends, out to |η| = 4.
/// Ids follow ITk's: 80000 to 84000 for the barrels, and `1000 * (70 or 90 + barrel) + ring`.
pub fn detector() -> DetectorModel {
    // The radius and half-length of each barrel; the radii of its rings, their number, and the z of
    // the first and the last.
    let systems = [
        (34.0, 245.0, 33.0, 75.0, 14, 265.0, 1850.0),
        (99.0, 245.0, 78.0, 130.0, 16, 290.0, 2620.0),
        (160.0, 375.0, 150.0, 200.0, 11, 410.0, 2850.0),
        (228.0, 375.0, 210.0, 260.0, 9, 440.0, 2850.0),
        (291.0, 375.0, 270.0, 320.0, 9, 470.0, 2850.0),
    ];
    let mut layers = Vec::new();
    for (system, (radius, half_length, r_min, r_max, rings, first_z, last_z)) in (0..).zip(systems)
    {
        let id = 1000 * (80 + system);
        layers.push(Layer::new(
            id,
            LayerKind::Barrel,
            radius,
            -half_length,
            half_length,
        ));
        for ring in 0..rings {
            let z =
                (first_z * libm::powf(last_z / first_z, ring as f32 / (rings - 1) as f32)).round();
            layers.push(Layer::new(
                id - 10_000 + ring,
                LayerKind::Endcap,
                -z,
                r_min,
                r_max,
            ));
            layers.push(Layer::new(
                id + 10_000 + ring,
                LayerKind::Endcap,
                z,
                r_min,
                r_max,
            ));
        }
    }
    DetectorModel::from_valid(layers)
}

/// Simulates one event in [`detector`]. The same `seed` gives the same event.
///
/// # Errors
/// If a field of `config` is outside its range.
pub fn event(config: &Config, seed: u64) -> Result<Event> {
    config.check()?;
    let rng = &mut ChaCha8Rng::seed_from_u64(seed);
    let helices: Vec<_> = (FIRST_PARTICLE_ID..)
        .take(config.tracks)
        .map(|id| Helix::draw(id, config, rng))
        .collect();
    let model = detector();
    let mut noise_hits = vec![0; model.layers().len()];
    for _ in 0..config.noise_hits {
        noise_hits[rng.random_range(0..model.layers().len())] += 1;
    }

    let mut event = Event::default();
    helices.iter().for_each(|helix| event.push_particle(helix));
    for (layer, noise_hits) in model.layers().iter().zip(noise_hits) {
        for helix in &helices {
            if let Some(place) = helix.crossing(layer) {
                event.push_hit(layer, place, helix.tau, helix.id, rng);
            }
        }
        for _ in 0..noise_hits {
            let (along, across) = (
                uniform([layer.min, layer.max], rng),
                f64::from(layer.reference),
            );
            let (r, z) = if layer.kind == LayerKind::Barrel {
                (across, along)
            } else {
                (along, across)
            };
            event.push_hit(layer, [r, rng.random_range(-PI..PI), z], z / r, 0, rng);
        }
    }
    Ok(event)
}

fn gaussian(rng: &mut ChaCha8Rng) -> f64 {
    rng.sample(StandardNormal)
}

fn uniform([low, high]: [f32; 2], rng: &mut ChaCha8Rng) -> f64 {
    rng.random_range(f64::from(low)..=f64::from(high))
}

struct Helix {
    id: u64,
    charge: i32,
    vertex: [f64; 3],
    pt: f64,
    phi: f64,
    tau: f64,
    /// 1/radius, positive when it turns anticlockwise.
    curvature: f64,
}

impl Helix {
    fn draw(id: u64, config: &Config, rng: &mut ChaCha8Rng) -> Self {
        let pt = 1.0 / uniform([1.0 / config.pt_range[1], 1.0 / config.pt_range[0]], rng);
        let charge = if rng.random() { 1 } else { -1 };
        let diameter = pt / f64::from(PT_PER_DIAMETER_AND_TESLA * config.b_field);
        Self {
            id,
            charge,
            vertex: [BEAM_WIDTH, BEAM_WIDTH, BEAM_LENGTH].map(|size| size * gaussian(rng)),
            pt,
            phi: uniform(config.phi_range, rng),
            tau: libm::sinh(uniform(config.eta_range, rng)),
            curvature: -2.0 * f64::from(charge) / diameter,
        }
    }

    /// The (r, φ, z) where it crosses `layer` on its first half turn.
    fn crossing(&self, layer: &Layer) -> Option<[f64; 3]> {
        let is_barrel = layer.kind == LayerKind::Barrel;
        let reference = f64::from(layer.reference);
        let arc = if is_barrel {
            2.0 * libm::asin(0.5 * reference * self.curvature) / self.curvature
        } else {
            (reference - self.vertex[2]) / self.tau
        };
        let half_angle = 0.5 * arc * self.curvature;
        // A track too soft to reach a barrel has an arc of NaN, which fails here too.
        if !(arc > 0.0 && half_angle.abs() <= 0.5 * PI) {
            return None;
        }
        let chord = 2.0 * libm::sin(half_angle) / self.curvature;
        let z = self.vertex[2] + arc * self.tau;
        let along = if is_barrel { z } else { chord };
        (f64::from(layer.min)..=f64::from(layer.max))
            .contains(&along)
            .then(|| {
                let x = self.vertex[0] + chord * libm::cos(self.phi + half_angle);
                let y = self.vertex[1] + chord * libm::sin(self.phi + half_angle);
                [libm::hypot(x, y), libm::atan2(y, x), z]
            })
    }
}
