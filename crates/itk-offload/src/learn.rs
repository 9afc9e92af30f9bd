//! Layers and connections of a new detector, from simulated events.

use std::collections::BTreeMap;
use std::iter::Sum;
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
        let mut survey = Self {
            extents: Extents::of(hits)?,
            paths: BTreeMap::new(),
        };
        let owners = Owners::new(hits, truth)?;
        for particle in particles.checked()?.filter(|particle| {
            particle.pt >= settings.pt_min.into()
                && particle.vertex_radius() <= settings.vertex_radius_max.into()
        }) {
            let crossing = |row: usize| {
                let place = [hits.x[row], hits.y[row], hits.z[row]].map(f64::from);
                let [x, y, z] = [0, 1, 2].map(|axis| place[axis] - particle.vertex[axis]);
                ((x * x + y * y + z * z).to_bits(), hits.layer[row])
            };
            survey.add_path(owners.hits_of(particle.id).map(crossing).collect());
        }
        Ok(survey)
    }

    /// Each crossing is a layer after the bits of a distance, which sort as it does.
    fn add_path(&mut self, mut crossings: Vec<(u64, u32)>) {
        crossings.sort_unstable();
        let mut path: Vec<_> = crossings.into_iter().map(|(_, layer)| layer).collect();
        path.dedup();
        if path.len() > 1 {
            *self.paths.entry(path).or_default() += 1;
        }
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
        coverage.add(self, |inner, outer| table.contains(inner, outer));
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

impl<'a> Sum<&'a Self> for Survey {
    fn sum<I: Iterator<Item = &'a Self>>(parts: I) -> Self {
        let mut whole = Self::default();
        parts.for_each(|part| whole += part.clone());
        whole
    }
}

impl Coverage {
    /// The coverage of each part by a table learned from all the others, added up. A table learned
    /// from every part has seen more, so it does about as well on new events, or better.
    ///
    /// # Errors
    /// If a setting is out of range.
    pub fn held_out(parts: &[Survey], settings: &LearnSettings) -> Result<Self> {
        let mut total = Self::default();
        for (at, part) in parts.iter().enumerate() {
            let others: Survey = parts[..at].iter().chain(&parts[at + 1..]).sum();
            match others.learn(settings) {
                Err(Error::NothingToLearn) => total.add(part, |_, _| false),
                learned => {
                    let table = learned?.connections;
                    total.add(part, |inner, outer| table.contains(inner, outer));
                }
            }
        }
        Ok(total)
    }

    fn add(&mut self, survey: &Survey, is_allowed: impl Fn(u32, u32) -> bool) {
        for (path, &count) in &survey.paths {
            let steps = path.array_windows();
            let n_covered = steps
                .filter(|&&[inner, outer]| is_allowed(inner, outer))
                .count();
            self.steps += count * (path.len() - 1) as u64;
            self.covered_steps += count * n_covered as u64;
            self.tracks += count;
            self.covered_tracks += count * u64::from(n_covered == path.len() - 1);
        }
    }
}

impl ConnectionTable {
    /// The steps of straight tracks from the beam line, up to |z| = 170 mm and |η| = 5. It serves
    /// where there are no events to learn from, but knows nothing of gaps between a layer's modules.
    ///
    /// # Errors
    /// If no such track crosses two layers.
    pub fn of_straight_tracks(model: &DetectorModel) -> Result<Self> {
        let mut survey = Survey::default();
        for eta in (-500..500).map(|step| 0.01 * (step as f32 + 0.5)) {
            let tau = libm::sinhf(eta);
            for z0 in (-10..=10).map(|step| 17.0 * step as f32) {
                let crossing = |layer: &Layer| {
                    let (r, along) = match layer.kind {
                        LayerKind::Barrel => (layer.reference, z0 + tau * layer.reference),
                        LayerKind::Endcap => [(layer.reference - z0) / tau; 2].into(),
                    };
                    (layer.min..=layer.max)
                        .contains(&along)
                        .then_some((r.to_bits().into(), layer.id))
                };
                survey.add_path(model.layers().iter().filter_map(crossing).collect());
            }
        }
        match survey.learn(&LearnSettings::default()) {
            Err(Error::NothingToLearn) => Err(Error::Connections {
                line: None,
                problem: "no straight track from the beam line crosses two of the layers: \
                          give the detector's real layers, or its connections"
                    .into(),
            }),
            learned => Ok(learned?.connections),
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
