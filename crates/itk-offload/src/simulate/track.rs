//! A particle's way through the layers: a helix from each to the next, and a kink at each.

use std::f64::consts::PI;

use rand::Rng;
use rand_chacha::ChaCha8Rng;

use super::gaussian;
use crate::detector::{DetectorModel, Layer, LayerKind};
use crate::settings::PT_PER_DIAMETER_AND_TESLA;

/// A pion's, in GeV.
const MASS: f64 = 0.1396;

/// The layers in the order that a track meets those of each kind.
pub(super) struct Route {
    barrels: Vec<Layer>,
    /// At z < 0, and at z > 0.
    rings: [Vec<Layer>; 2],
}

impl Route {
    pub fn new(model: &DetectorModel) -> Self {
        let sorted = |kind, sign: f32| {
            let layers = model.layers().iter().copied();
            let mut layers: Vec<_> = layers
                .filter(|layer| layer.kind == kind && layer.reference * sign > 0.0)
                .collect();
            layers.sort_by(|a, b| a.reference.abs().total_cmp(&b.reference.abs()));
            layers
        };
        Self {
            barrels: sorted(LayerKind::Barrel, 1.0),
            rings: [-1.0, 1.0].map(|sign| sorted(LayerKind::Endcap, sign)),
        }
    }
}

/// A particle at one place on its way.
#[derive(Clone, Copy)]
pub(super) struct Track {
    pub charge: i32,
    pub place: [f64; 3],
    pub pt: f64,
    pub phi: f64,
    /// dz over the transverse path.
    pub tau: f64,
}

impl Track {
    /// The track as it arrives at each layer, until it leaves or turns back towards the beam.
    /// `material` is a layer's thickness in radiation lengths.
    pub fn follow(
        mut self,
        route: &Route,
        b_field: f32,
        material: f32,
        rng: &mut ChaCha8Rng,
    ) -> Vec<(Layer, Self)> {
        let bend = -2.0 * f64::from(PT_PER_DIAMETER_AND_TESLA * b_field) * f64::from(self.charge);
        let mut barrels = route.barrels.iter().peekable();
        let mut rings = route.rings[usize::from(self.tau > 0.0)].iter().peekable();
        let mut crossings = Vec::new();
        loop {
            let curvature = bend / self.pt;
            let to_barrel = barrels
                .peek()
                .and_then(|layer| self.arc_to_barrel(layer, curvature));
            let to_ring = rings.peek().and_then(|layer| self.arc_to_ring(layer));
            let (arc, layer) = match (to_barrel, to_ring) {
                (Some(arc), None) => (arc, barrels.next()),
                (Some(arc), Some(further)) if arc < further => (arc, barrels.next()),
                (_, Some(arc)) => (arc, rings.next()),
                (None, None) => return crossings,
            };
            let layer = *layer.expect("it was peeked at");
            self.advance(arc, curvature);
            let [x, y, z] = self.place;
            let r = (x * x + y * y).sqrt();
            let outwards = (x * libm::cos(self.phi) + y * libm::sin(self.phi)) / r;
            if outwards <= 0.0 || (arc * curvature).abs() > PI {
                return crossings;
            }
            let (along, incidence) = match layer.kind {
                LayerKind::Barrel => (z, outwards),
                LayerKind::Endcap => (r, self.tau.abs()),
            };
            if (f64::from(layer.min)..=f64::from(layer.max)).contains(&along) {
                crossings.push((layer, self));
                let path = libm::hypot(1.0, self.tau) / incidence;
                self.scatter(f64::from(material) * path, rng);
            }
        }
    }

    /// The transverse path to where the circle leaves the barrel's cylinder, if it reaches it.
    fn arc_to_barrel(&self, layer: &Layer, curvature: f64) -> Option<f64> {
        let [x, y, _] = self.place;
        let (sin, cos) = libm::sincos(self.phi);
        let (ahead, aside) = (x * cos + y * sin, y * cos - x * sin);
        let gap = f64::from(layer.reference).powi(2) - x * x - y * y;
        // A quadratic in t = 2 tan(turn / 2) / curvature, which is sound for a straight track too.
        let a = 1.0 + curvature * aside - 0.25 * curvature * curvature * gap;
        let t = gap / (ahead + (ahead * ahead + a * gap).sqrt());
        (t > 0.0).then(|| 2.0 * libm::atan(0.5 * t * curvature) / curvature)
    }

    fn arc_to_ring(&self, layer: &Layer) -> Option<f64> {
        let arc = (f64::from(layer.reference) - self.place[2]) / self.tau;
        (0.0..f64::INFINITY).contains(&arc).then_some(arc)
    }

    fn advance(&mut self, arc: f64, curvature: f64) {
        let half_turn = 0.5 * arc * curvature;
        let chord = 2.0 * libm::sin(half_turn) / curvature;
        let (sin, cos) = libm::sincos(self.phi + half_turn);
        let [x, y, z] = self.place;
        self.place = [x + chord * cos, y + chord * sin, z + arc * self.tau];
        self.phi += 2.0 * half_turn;
    }

    /// Multiple scattering in `thickness` radiation lengths, by Highland's formula.
    fn scatter(&mut self, thickness: f64, rng: &mut ChaCha8Rng) {
        if thickness == 0.0 {
            return;
        }
        let secant = libm::hypot(1.0, self.tau);
        let momentum = self.pt * secant;
        let speed = momentum / libm::hypot(momentum, MASS);
        let angle =
            0.0136 / (speed * momentum) * thickness.sqrt() * (1.0 + 0.038 * libm::log(thickness));
        self.phi += angle * secant * gaussian(rng);
        self.tau += angle * secant * secant * gaussian(rng);
        self.pt = momentum / libm::hypot(1.0, self.tau);
    }

    /// A particle of either charge, with a spectrum that is flat in 1/pT.
    pub fn draw(
        place: [f64; 3],
        [eta, phi]: [f64; 2],
        pt_range: [f32; 2],
        rng: &mut ChaCha8Rng,
    ) -> Self {
        Self {
            charge: if rng.random() { 1 } else { -1 },
            place,
            pt: 1.0 / super::uniform([1.0 / pt_range[1], 1.0 / pt_range[0]], rng),
            phi,
            tau: libm::sinh(eta),
        }
    }
}
