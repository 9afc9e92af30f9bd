//! Efficiency, fakes and duplicates of a list of seeds.

use std::collections::{HashMap, HashSet};
use std::ops::AddAssign;

use crate::error::{InputTable, Result};
use crate::hits::Hits;

/// Which particle made each hit, in any order.
#[derive(Clone, Copy, Debug)]
#[non_exhaustive]
pub struct Truth<'a> {
    /// Distinct hit ids.
    pub hit_id: &'a [u64],
    /// The particle of each; 0 for noise.
    pub particle_id: &'a [u64],
}

impl<'a> Truth<'a> {
    /// The truth of these two columns.
    pub fn new(hit_id: &'a [u64], particle_id: &'a [u64]) -> Self {
        Self {
            hit_id,
            particle_id,
        }
    }
}

/// The simulated particles of an event, in any order.
#[derive(Clone, Copy, Debug)]
#[non_exhaustive]
pub struct Particles<'a> {
    /// Distinct ids.
    pub id: &'a [u64],
    /// The columns `vx`, `vy` and `vz`: where each was made, in mm.
    pub vertex: [&'a [f32]; 3],
    /// The columns `px`, `py` and `pz`: its momentum there, in GeV.
    pub momentum: [&'a [f32]; 3],
}

impl<'a> Particles<'a> {
    /// The particles of these columns.
    pub fn new(id: &'a [u64], vertex: [&'a [f32]; 3], momentum: [&'a [f32]; 3]) -> Self {
        Self {
            id,
            vertex,
            momentum,
        }
    }

    fn check(&self) -> Result<()> {
        let columns = self.vertex.into_iter().chain(self.momentum);
        for (name, column) in ["vx", "vy", "vz", "px", "py", "pz"]
            .into_iter()
            .zip(columns)
        {
            InputTable::Particles.check_lengths(self.id.len(), &[(name, column.len())])?;
            if let Some(row) = column.iter().position(|value| !value.is_finite()) {
                let problem = format!("particle {} has {name} = {}", self.id[row], column[row]);
                return Err(InputTable::Particles.error(row, problem));
            }
        }
        InputTable::Particles.index("particle", self.id).map(drop)
    }

    fn is_hard_and_prompt(&self, row: usize) -> bool {
        let [vx, vy, vz] = self.vertex.map(|column| f64::from(column[row]));
        let [px, py, pz] = self.momentum.map(|column| f64::from(column[row]));
        let pt = (px * px + py * py).sqrt();
        pt >= 1.0 && libm::asinh(pz / pt).abs() < 4.0 && vx * vx + vy * vy < 4.0 && vz.abs() < 150.0
    }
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
    let _span = tracing::info_span!("itk.score").entered();
    InputTable::Hits.check_lengths(hits.id.len(), &[("layer", hits.layer.len())])?;
    InputTable::Truth.check_lengths(
        truth.hit_id.len(),
        &[("particle_id", truth.particle_id.len())],
    )?;
    particles.check()?;
    let hit_rows = hits.index()?;
    let truth_rows = InputTable::Truth.index("hit", truth.hit_id)?;

    let mut score = Score::default();
    let owner_of = |hit| truth_rows.get(hit).map(|&row| truth.particle_id[row]);
    score.hits_without_truth = hits.id.iter().filter(|hit| owner_of(hit).is_none()).count() as u64;
    let owners: Vec<u64> = hits
        .id
        .iter()
        .map(|hit| owner_of(hit).unwrap_or(0))
        .collect();

    let mut matched = HashSet::new();
    for (row, seed) in seeds.into_iter().enumerate() {
        score.seeds += 1;
        match matching_particle(seed.as_ref(), &hit_rows, &owners) {
            Ok(Some(particle)) => score.duplicate_seeds += u64::from(!matched.insert(particle)),
            Ok(None) => score.fake_seeds += 1,
            Err(problem) => return Err(InputTable::Seeds.error(row, problem)),
        }
    }

    let mut crossings: Vec<(u64, u32)> = owners
        .iter()
        .copied()
        .zip(hits.layer.iter().copied())
        .collect();
    crossings.sort_unstable();
    crossings.dedup();
    for (row, &id) in particles.id.iter().enumerate() {
        let first = crossings.partition_point(|crossing| crossing.0 < id);
        let layers = crossings[first..]
            .iter()
            .take_while(|crossing| crossing.0 == id)
            .count();
        if id != 0 && layers >= 3 && particles.is_hard_and_prompt(row) {
            let (is_long, is_matched) = (layers >= 4, matched.contains(&id));
            score.targets += 1;
            score.matched_targets += u64::from(is_matched);
            score.long_targets += u64::from(is_long);
            score.matched_long_targets += u64::from(is_long && is_matched);
        }
    }
    Ok(score)
}

/// The particle that `seed` matches, or what is wrong with the seed.
fn matching_particle(
    seed: &[u64],
    hit_rows: &HashMap<u64, usize>,
    owners: &[u64],
) -> std::result::Result<Option<u64>, String> {
    let owned = seed.iter().map(|&hit| match hit_rows.get(&hit) {
        Some(&row) => Ok((owners[row], hit)),
        None => Err(format!(
            "the seed names hit {hit}, which is not among the hits"
        )),
    });
    let mut owned = owned.collect::<std::result::Result<Vec<_>, _>>()?;
    owned.sort_unstable();
    if let Some(pair) = owned.windows(2).find(|pair| pair[0] == pair[1]) {
        return Err(format!("the seed names hit {} twice", pair[0].1));
    }
    let mut shares = owned
        .chunk_by(|a, b| a.0 == b.0)
        .map(|hits| (hits[0].0, hits.len()));
    let majority =
        shares.find(|&(particle, hits)| particle != 0 && hits >= 3 && 4 * hits >= 3 * seed.len());
    Ok(majority.map(|(particle, _)| particle))
}
