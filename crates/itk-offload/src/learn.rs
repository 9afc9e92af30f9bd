//! Layers and connections of a new detector, from simulated events.

use std::collections::BTreeMap;
use std::ops::AddAssign;

use serde::{Deserialize, Serialize};

use crate::connections::{Connection, ConnectionTable};
use crate::detector::{DetectorModel, Layer, LayerKind};
use crate::error::{Error, Result, require};
use crate::extents::Extents;
use crate::hits::Hits;
use crate::truth::{Owners, Particles, Truth};

/// How far a layer may be from another's reflection and still be its mirror image, in mm.
const MIRROR_TOLERANCE: f32 = 10.0;

/// Which particles to learn from, and which of their steps to keep.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(default, deny_unknown_fields)]
#[non_exhaustive]
pub struct LearnSettings {
    /// The least transverse momentum of a particle, in GeV.
    pub pt_min: f32,
    /// The greatest distance of its vertex from the z axis, in mm.
    pub vertex_radius_max: f32,
    /// The least share that a step must have of those from its inner layer. 0 keeps all.
    pub share_min: f32,
    /// Whether each step also counts for its mirror image in z, where the layers have one.
    pub mirror: bool,
}

impl Default for LearnSettings {
    fn default() -> Self {
        Self {
            pt_min: 0.9,
            vertex_radius_max: 2.0,
            share_min: 0.0,
            mirror: true,
        }
    }
}

impl LearnSettings {
    fn check(&self) -> Result<()> {
        for (name, value, most, expected) in [
            ("pt_min", self.pt_min, 100.0, "from 0 to 100 GeV"),
            (
                "vertex_radius_max",
                self.vertex_radius_max,
                1e5,
                "from 0 to 100000 mm",
            ),
            ("share_min", self.share_min, 1.0, "from 0 to 1"),
        ] {
            require((0.0..=most).contains(&value), name, value, expected)?;
        }
        Ok(())
    }
}

/// Where hits lie and which layers particles cross. Add those of several events with `+=`; their
/// order does not matter.
#[derive(Clone, Debug, Default, PartialEq)]
pub struct Survey {
    extents: Extents,
    /// How many particles crossed each sequence of two or more layers.
    paths: BTreeMap<Vec<u32>, u64>,
}

/// What [`Survey::learn`] finds.
#[derive(Clone, Debug, PartialEq)]
#[non_exhaustive]
pub struct Learned {
    /// The layers, described as by [`DetectorModel::estimate`].
    pub model: DetectorModel,
    /// The steps kept, each with how often it and its mirror image were seen.
    pub connections: ConnectionTable,
    /// The steps dropped to break cycles. Each was the rarest of its cycle.
    pub broken_cycles: Vec<Connection>,
}

/// How much of some particles' paths a table allows.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize)]
#[non_exhaustive]
pub struct Coverage {
    /// The steps from one layer to the next.
    pub steps: u64,
    /// Those that the table has.
    pub covered_steps: u64,
    /// The particles that take a step.
    pub tracks: u64,
    /// Those whose steps are all in the table.
    pub covered_tracks: u64,
}

impl Survey {
    /// Surveys one event. A particle's hits are taken in order of distance from its vertex.
    ///
    /// # Errors
    /// If a setting is out of range, the columns of a table differ in length, an id occurs twice,
    /// or a hit or particle has a value out of range.
    pub fn of(
        hits: &Hits,
        truth: &Truth,
        particles: &Particles,
        settings: &LearnSettings,
    ) -> Result<Self> {
        let _span = tracing::info_span!("itk.survey").entered();
        settings.check()?;
        let extents = Extents::of(hits)?;
        let owners = Owners::new(hits, truth)?;
        let mut paths = BTreeMap::new();
        for particle in particles.checked()?.filter(|particle| {
            particle.pt >= settings.pt_min.into()
                && particle.vertex_radius() <= settings.vertex_radius_max.into()
        }) {
            let crossing = |row: usize| {
                let place = [hits.x[row], hits.y[row], hits.z[row]].map(f64::from);
                let [x, y, z] = [0, 1, 2].map(|axis| place[axis] - particle.vertex[axis]);
                // The bits of a float that is not negative sort as it does.
                ((x * x + y * y + z * z).to_bits(), hits.layer[row])
            };
            let mut crossings: Vec<_> = owners.hits_of(particle.id).map(crossing).collect();
            crossings.sort_unstable();
            let mut path: Vec<_> = crossings.into_iter().map(|(_, layer)| layer).collect();
            path.dedup();
            if path.len() > 1 {
                *paths.entry(path).or_default() += 1;
            }
        }
        Ok(Self { extents, paths })
    }

    /// The layers and the table.
    ///
    /// # Errors
    /// If a setting is out of range, or no step is left.
    pub fn learn(&self, settings: &LearnSettings) -> Result<Learned> {
        settings.check()?;
        let model = self.extents.model();
        let mut steps = self.steps(&model, settings);
        if steps.is_empty() {
            return Err(Error::NothingToLearn);
        }
        let mut broken_cycles = Vec::new();
        loop {
            let cycle = match ConnectionTable::new(steps.iter().copied()) {
                Err(Error::Cycle { layers }) => layers,
                table => {
                    return Ok(Learned {
                        model,
                        connections: table?,
                        broken_cycles,
                    });
                }
            };
            let is_in_cycle = |step: &Connection| {
                let at = cycle.iter().position(|&layer| layer == step.inner);
                at.is_some_and(|at| cycle[(at + 1) % cycle.len()] == step.outer)
            };
            let in_cycle = (0..steps.len()).filter(|&i| is_in_cycle(&steps[i]));
            let rarest = in_cycle.min_by_key(|&i| steps[i].count);
            broken_cycles.push(steps.remove(rarest.expect("a cycle is made of steps")));
        }
    }

    /// The steps that are common enough.
    fn steps(&self, model: &DetectorModel, settings: &LearnSettings) -> Vec<Connection> {
        let layers = model.layers().iter().filter(|_| settings.mirror);
        let images: BTreeMap<_, _> = layers
            .filter_map(|layer| Some((layer.id, mirror_image(layer, model)?)))
            .collect();
        let mut counts = BTreeMap::<_, u64>::new();
        let mut totals = BTreeMap::<_, u64>::new();
        for (path, &count) in &self.paths {
            for &[inner, outer] in path.array_windows() {
                let image = images.get(&inner).zip(images.get(&outer));
                let image = image.map(|(&inner, &outer)| (inner, outer));
                let image = image.filter(|image| image.0 != image.1 && *image != (inner, outer));
                for step in [(inner, outer)].into_iter().chain(image) {
                    *counts.entry(step).or_default() += count;
                    *totals.entry(step.0).or_default() += count;
                }
            }
        }
        let is_common = |step: &Connection| {
            step.count as f64 >= f64::from(settings.share_min) * totals[&step.inner] as f64
        };
        let steps = counts.into_iter();
        let steps = steps.map(|((inner, outer), count)| Connection::new(inner, outer, count));
        steps.filter(is_common).collect()
    }

    /// How well `table` covers these events. To judge a table, survey events it was not learned from.
    pub fn coverage(&self, table: &ConnectionTable) -> Coverage {
        let mut coverage = Coverage::default();
        for (path, &count) in &self.paths {
            let steps = path.array_windows();
            let n_covered = steps
                .filter(|&&[inner, outer]| table.contains(inner, outer))
                .count();
            coverage.steps += count * (path.len() - 1) as u64;
            coverage.covered_steps += count * n_covered as u64;
            coverage.tracks += count;
            coverage.covered_tracks += count * u64::from(n_covered == path.len() - 1);
        }
        coverage
    }
}

impl AddAssign for Survey {
    fn add_assign(&mut self, other: Self) {
        self.extents += other.extents;
        for (path, count) in other.paths {
            *self.paths.entry(path).or_default() += count;
        }
    }
}

/// The layer nearest to the reflection of `layer` in z, among those that overlap it.
fn mirror_image(layer: &Layer, model: &DetectorModel) -> Option<u32> {
    let [reference, min, max] = match layer.kind {
        LayerKind::Barrel => [layer.reference, -layer.max, -layer.min],
        LayerKind::Endcap => [-layer.reference, layer.min, layer.max],
    };
    let candidates = model.layers().iter().filter(|other| {
        other.kind == layer.kind
            && (other.reference - reference).abs() <= MIRROR_TOLERANCE
            && other.min.max(min) <= other.max.min(max)
    });
    let distance = |other: &Layer| {
        (other.reference - reference).abs() + (other.min - min).abs() + (other.max - max).abs()
    };
    let nearest = candidates.min_by(|a, b| distance(a).total_cmp(&distance(b)));
    nearest.map(|other| other.id)
}
