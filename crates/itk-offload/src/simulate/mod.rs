//! Simulated events: helical tracks with multiple scattering, jets and noise, in a five-layer pixel
//! detector like ATLAS's ITk.

mod track;

use std::f64::consts::PI;
use std::sync::OnceLock;

use rand::{Rng, SeedableRng};
use rand_chacha::ChaCha8Rng;
use rand_distr::StandardNormal;
use rayon::prelude::*;
use serde::{Deserialize, Serialize};

use crate::connections::ConnectionTable;
use crate::detector::{DetectorModel, Layer, LayerKind};
use crate::error::{Result, require};
use crate::hits::Hits;
use crate::learn::{LearnSettings, Survey};
use crate::truth::{Particles, Truth};
use track::{Route, Track};

/// The sensors' thickness, pitch and resolution, and the r.m.s. size of the beam spot, in mm.
const THICKNESS: f64 = 0.15;
const PITCH: f64 = 0.05;
const RESOLUTION: f64 = 0.008;
const BEAM_WIDTH: f64 = 0.012;
const BEAM_LENGTH: f64 = 45.0;
/// Particle ids start beyond the integers that a double holds, as TrackML's do.
const FIRST_PARTICLE_ID: u64 = (1 << 53) + 1;
const MOST_TRACKS: usize = 1_000_000;
/// The mean number of hits that a track of the default spectrum leaves, and its share of noise.
const HITS_PER_TRACK: f64 = 8.44;

/// What to simulate.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(default, deny_unknown_fields)]
#[non_exhaustive]
pub struct Simulation {
    /// The number of charged particles outside jets. Each leaves about eight hits. With those in
    /// jets there may be a million.
    pub tracks: usize,
    /// The number of jets. Their axes are spread as the other tracks are.
    pub jets: usize,
    /// The number of particles in each jet. They share a vertex.
    pub jet_tracks: usize,
    /// The greatest ΔR between a jet's axis and its particles, up to 1.
    pub jet_radius: f32,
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
    /// Each layer's thickness in radiation lengths, up to 0.2. With 0, tracks are exact helices.
    pub material: f32,
    /// The chance that a track leaves a hit where it crosses a layer.
    pub hit_efficiency: f32,
}

impl Default for Simulation {
    fn default() -> Self {
        Self {
            tracks: 2000,
            jets: 0,
            jet_tracks: 50,
            jet_radius: 0.05,
            noise_hits: 1000,
            pt_range: [0.4, 20.0],
            eta_range: [-4.0, 4.0],
            phi_range: [-std::f32::consts::PI, std::f32::consts::PI],
            b_field: 2.0,
            material: 0.01,
            hit_efficiency: 1.0,
        }
    }
}

impl Simulation {
    /// One central particle of 10 GeV, and nothing else.
    pub fn muon() -> Self {
        Self {
            tracks: 1,
            noise_hits: 0,
            pt_range: [10.0; 2],
            eta_range: [-0.8, 0.8],
            ..Self::default()
        }
    }

    /// One central jet of `tracks` particles above 2 GeV within ΔR 0.05, and nothing else.
    pub fn jet(tracks: usize) -> Self {
        Self {
            tracks: 0,
            jets: 1,
            jet_tracks: tracks,
            pt_range: [2.0, 200.0],
            ..Self::muon()
        }
    }

    /// The default mixture of tracks and noise, scaled to about `hits` hits. ITk expects 200,000.
    pub fn with_hits(hits: usize) -> Self {
        let tracks = (hits as f64 / HITS_PER_TRACK).round() as usize;
        Self {
            tracks,
            noise_hits: tracks / 2,
            ..Self::default()
        }
    }

    fn check(&self) -> Result<()> {
        let in_jets = self.jets.saturating_mul(self.jet_tracks);
        for (name, count) in [
            ("tracks", self.tracks),
            ("noise_hits", self.noise_hits),
            ("jets", self.jets),
            (
                "tracks + jets × jet_tracks",
                self.tracks.saturating_add(in_jets),
            ),
        ] {
            require(count <= MOST_TRACKS, name, count, "at most 1000000")?;
        }
        for (name, value, most, expected) in [
            ("jet_radius", self.jet_radius, 1.0, "from 0 to 1"),
            ("material", self.material, 0.2, "from 0 to 0.2"),
            ("hit_efficiency", self.hit_efficiency, 1.0, "from 0 to 1"),
        ] {
            require((0.0..=most).contains(&value), name, value, expected)?;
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

    fn push_particle(&mut self, id: u64, track: &Track) {
        let Track { pt, phi, tau, .. } = *track;
        let momentum = [pt * libm::cos(phi), pt * libm::sin(phi), pt * tau];
        let columns = self.vertex.iter_mut().chain(&mut self.momentum);
        for (column, value) in columns.zip(track.place.into_iter().chain(momentum)) {
            column.push(value as f32);
        }
        self.particle_id.push(id);
        self.charge.push(track.charge);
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

impl Simulation {
    /// Simulates one event in [`detector`]. The same `seed` gives the same event.
    ///
    /// # Errors
    /// If a field is outside its range.
    pub fn event(&self, seed: u64) -> Result<Event> {
        self.check()?;
        let rng = &mut ChaCha8Rng::seed_from_u64(seed);
        let tracks = draw_tracks(self, rng);
        let model = detector();
        let route = Route::new(&model);
        let follow = |(number, track): (usize, &Track)| {
            let mut rng = ChaCha8Rng::seed_from_u64(seed);
            rng.set_stream(1 + number as u64);
            let mut crossings = track.follow(&route, self.b_field, self.material, &mut rng);
            crossings.retain(|_| rng.random_bool(self.hit_efficiency.into()));
            crossings
        };
        let crossings: Vec<_> = tracks.par_iter().enumerate().map(follow).collect();

        let mut event = Event::default();
        let mut arrivals = vec![Vec::new(); model.layers().len()];
        for ((id, track), crossings) in (FIRST_PARTICLE_ID..).zip(&tracks).zip(&crossings) {
            event.push_particle(id, track);
            for (layer, track) in crossings {
                let position = model.position(layer.id).expect("the route is the model's");
                arrivals[position].push((id, track));
            }
        }
        let mut noise_hits = vec![0; model.layers().len()];
        for _ in 0..self.noise_hits {
            noise_hits[rng.random_range(0..model.layers().len())] += 1;
        }
        for ((layer, arrivals), noise_hits) in model.layers().iter().zip(arrivals).zip(noise_hits) {
            for (id, track) in arrivals {
                let [x, y, z] = track.place;
                let place = [libm::hypot(x, y), libm::atan2(y, x), z];
                event.push_hit(layer, place, track.tau, id, rng);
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
}

/// The particles at their vertices: first those outside jets, then each jet's.
fn draw_tracks(simulation: &Simulation, rng: &mut ChaCha8Rng) -> Vec<Track> {
    let draw_source = |rng: &mut ChaCha8Rng| {
        let vertex = [BEAM_WIDTH, BEAM_WIDTH, BEAM_LENGTH].map(|size| size * gaussian(rng));
        let direction =
            [simulation.eta_range, simulation.phi_range].map(|range| uniform(range, rng));
        (vertex, direction)
    };
    let mut tracks = Vec::new();
    for _ in 0..simulation.tracks {
        let (vertex, direction) = draw_source(rng);
        tracks.push(Track::draw(vertex, direction, simulation.pt_range, rng));
    }
    for _ in 0..simulation.jets {
        let (vertex, [eta, phi]) = draw_source(rng);
        for _ in 0..simulation.jet_tracks {
            let distance = f64::from(simulation.jet_radius) * rng.random::<f64>().sqrt();
            let (sin, cos) = libm::sincos(rng.random_range(-PI..PI));
            let direction = [eta + distance * cos, phi + distance * sin];
            tracks.push(Track::draw(vertex, direction, simulation.pt_range, rng));
        }
    }
    tracks
}

/// A connection table for [`detector`], learned from 20,000 simulated tracks above 0.9 GeV.
pub fn connections() -> ConnectionTable {
    let learn = || {
        let simulation = Simulation {
            tracks: 20_000,
            noise_hits: 0,
            pt_range: [0.9, 20.0],
            ..Simulation::default()
        };
        let (event, settings) = (simulation.event(u64::MAX)?, LearnSettings::default());
        Survey::of(&event.hits(), &event.truth(), &event.particles(), &settings)?.learn(&settings)
    };
    static LEARNED: OnceLock<ConnectionTable> = OnceLock::new();
    // Learning runs on rayon's threads, which must not wait here for one another.
    let known = LEARNED.get().cloned();
    let table = known.unwrap_or_else(|| learn().expect("the settings are sound").connections);
    LEARNED.get_or_init(|| table).clone()
}

fn gaussian(rng: &mut ChaCha8Rng) -> f64 {
    rng.sample(StandardNormal)
}

fn uniform([low, high]: [f32; 2], rng: &mut ChaCha8Rng) -> f64 {
    rng.random_range(f64::from(low)..=f64::from(high))
}
