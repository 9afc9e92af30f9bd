//! Efficiency, fakes and duplicates of a list of seeds.

use std::cmp::Reverse;
use std::collections::HashSet;
use std::ops::AddAssign;

use crate::error::{InputTable, Result};
use crate::hits::Hits;
use crate::truth::{Owners, Particle, Particles, Truth};

/// A particle that seeding should find, as [`Score`] defines it.
#[derive(Clone, Copy, Debug, PartialEq)]
#[non_exhaustive]
pub struct Target {
    /// Its id.
    pub particle_id: u64,
    /// Its transverse momentum at the vertex, in GeV.
    pub pt: f32,
    /// Its pseudorapidity there.
    pub eta: f32,
    /// Whether it has hits on at least 4 layers.
    pub is_long: bool,
    /// Whether some seed matches it.
    pub is_matched: bool,
}

/// The counts behind the figures of merit. Add the scores of several events with `+=`.
///
/// A seed *matches* a particle that made at least 3 and at least 75 % of its hits. A *target* has
/// pT ≥ 1 GeV, |η| < 4, a vertex with r < 2 mm and |z| < 150 mm, and hits on at least 3 layers; a
/// *long target* on at least 4.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, serde::Serialize)]
#[non_exhaustive]
pub struct Score {
    /// All seeds.
    pub seeds: u64,
    /// Seeds that match no particle. A seed on a soft or secondary particle is not one of them.
    pub fake_seeds: u64,
    /// Seeds that match a particle, less the number of particles matched.
    pub duplicate_seeds: u64,
    /// All targets.
    pub targets: u64,
    /// Targets that some seed matches.
    pub matched_targets: u64,
    /// All long targets.
    pub long_targets: u64,
    /// Long targets that some seed matches.
    pub matched_long_targets: u64,
    /// Hits that the truth does not list. They count as noise.
    pub hits_without_truth: u64,
}

fn fraction(part: u64, whole: u64) -> Option<f64> {
    (whole > 0).then(|| part as f64 / whole as f64)
}

impl Score {
    /// The fraction of targets matched; `None` if there are none.
    pub fn efficiency(&self) -> Option<f64> {
        fraction(self.matched_targets, self.targets)
    }

    /// The fraction of long targets matched; `None` if there are none.
    pub fn long_efficiency(&self) -> Option<f64> {
        fraction(self.matched_long_targets, self.long_targets)
    }

    /// The fraction of seeds that are fake; `None` if there are no seeds.
    pub fn fake_rate(&self) -> Option<f64> {
        fraction(self.fake_seeds, self.seeds)
    }

    /// The fraction of seeds that are duplicates; `None` if there are no seeds.
    pub fn duplicate_rate(&self) -> Option<f64> {
        fraction(self.duplicate_seeds, self.seeds)
    }
}

impl AddAssign for Score {
    fn add_assign(&mut self, other: Self) {
        self.seeds += other.seeds;
        self.fake_seeds += other.fake_seeds;
        self.duplicate_seeds += other.duplicate_seeds;
        self.targets += other.targets;
        self.matched_targets += other.matched_targets;
        self.long_targets += other.long_targets;
        self.matched_long_targets += other.matched_long_targets;
        self.hits_without_truth += other.hits_without_truth;
    }
}

/// Scores the seeds of one event, each a list of hit ids of any length.
///
/// `hits` are those that the seeder was given, since their layers decide which particles are
/// targets. Only their ids and layers are read. The truth may list further hits.
///
/// # Errors
/// If the columns of a table differ in length, an id occurs twice in a table or a seed, a particle
/// has a value that is not finite, or a seed names a hit that is not among `hits`.
pub fn score(
    seeds: impl IntoIterator<Item = impl AsRef<[u64]>>,
    hits: &Hits,
    truth: &Truth,
    particles: &Particles,
) -> Result<Score> {
    Ok(score_targets(seeds, hits, truth, particles)?.0)
}

/// As [`score`], and also each target, in the order of `particles`.
///
/// # Errors
/// Those of [`score`].
pub fn score_targets(
    seeds: impl IntoIterator<Item = impl AsRef<[u64]>>,
    hits: &Hits,
    truth: &Truth,
    particles: &Particles,
) -> Result<(Score, Vec<Target>)> {
    let _span = tracing::info_span!("itk.score").entered();
    InputTable::Hits.check_lengths(hits.id.len(), &[("layer", hits.layer.len())])?;
    let particles = particles.checked()?;
    let owners = Owners::new(hits, truth)?;
    let mut score = Score {
        hits_without_truth: owners.hits_without_truth,
        ..Score::default()
    };

    let mut matched = HashSet::new();
    for (row, seed) in seeds.into_iter().enumerate() {
        score.seeds += 1;
        match matching_particle(seed.as_ref(), &owners) {
            Ok(Some(particle)) => score.duplicate_seeds += u64::from(!matched.insert(particle)),
            Ok(None) => score.fake_seeds += 1,
            Err(problem) => return Err(InputTable::Seeds.error(row, problem)),
        }
    }

    let mut targets = Vec::new();
    for particle in particles.filter(is_hard_and_prompt) {
        let layers: HashSet<_> = owners
            .hits_of(particle.id)
            .map(|row| hits.layer[row])
            .collect();
        if layers.len() >= 3 {
            let (is_long, is_matched) = (layers.len() >= 4, matched.contains(&particle.id));
            score.targets += 1;
            score.matched_targets += u64::from(is_matched);
            score.long_targets += u64::from(is_long);
            score.matched_long_targets += u64::from(is_long && is_matched);
            targets.push(Target {
                particle_id: particle.id,
                pt: particle.pt as f32,
                eta: particle.eta as f32,
                is_long,
                is_matched,
            });
        }
    }
    Ok((score, targets))
}

fn is_hard_and_prompt(particle: &Particle) -> bool {
    particle.pt >= 1.0
        && particle.eta.abs() < 4.0
        && particle.vertex_radius() < 2.0
        && particle.vertex[2].abs() < 150.0
}

/// The particle that `seed` matches, or what is wrong with the seed. Of several, which takes shared
/// hits, it is the one with most hits, and then the lowest id.
fn matching_particle(seed: &[u64], owners: &Owners) -> std::result::Result<Option<u64>, String> {
    let mut hits = seed.to_vec();
    hits.sort_unstable();
    if let Some([hit, _]) = hits.array_windows().find(|[a, b]| a == b) {
        return Err(format!("the seed names hit {hit} twice"));
    }
    let mut particles = Vec::new();
    for hit in seed {
        let Some(&row) = owners.hit_rows.get(hit) else {
            return Err(format!(
                "the seed names hit {hit}, which is not among the hits"
            ));
        };
        particles.extend(owners.of_hit(row));
    }
    particles.sort_unstable();
    let shares = particles.chunk_by(u64::eq);
    let largest = shares.min_by_key(|share| Reverse(share.len()));
    let majority = largest.filter(|share| share.len() >= 3 && 4 * share.len() >= 3 * seed.len());
    Ok(majority.map(|share| share[0]))
}
