//! What a simulation knows of an event: its particles, and which of them made each hit.

use std::collections::HashMap;

use crate::error::{InputTable, Result};
use crate::hits::Hits;

/// Which particle made each hit, in any order.
#[derive(Clone, Copy, Debug)]
#[non_exhaustive]
pub struct Truth<'a> {
    /// The hit ids.
    pub hit_id: &'a [u64],
    /// The particle of each; 0 for noise.
    pub particle_id: &'a [u64],
    is_shared: bool,
}

impl<'a> Truth<'a> {
    /// The truth of these two columns, in which no hit is listed twice.
    pub fn new(hit_id: &'a [u64], particle_id: &'a [u64]) -> Self {
        Self {
            hit_id,
            particle_id,
            is_shared: false,
        }
    }

    /// A truth that lists a merged cluster once for each of its particles. It belongs to them all.
    pub fn shared(hit_id: &'a [u64], particle_id: &'a [u64]) -> Self {
        Self {
            is_shared: true,
            ..Self::new(hit_id, particle_id)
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

/// One row of [`Particles`].
pub(crate) struct Particle {
    pub id: u64,
    pub vertex: [f64; 3],
    pub pt: f64,
    pub eta: f64,
}

impl Particle {
    /// The distance of the vertex from the z axis.
    pub fn vertex_radius(&self) -> f64 {
        libm::hypot(self.vertex[0], self.vertex[1])
    }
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

    /// Every particle but one of id 0, after checking the columns.
    pub(crate) fn checked(&self) -> Result<impl Iterator<Item = Particle>> {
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
        InputTable::Particles.index("particle", self.id)?;
        let particle = |row: usize| {
            let [px, py, pz] = self.momentum.map(|column| f64::from(column[row]));
            let pt = (px * px + py * py).sqrt();
            Particle {
                id: self.id[row],
                vertex: self.vertex.map(|column| column[row].into()),
                pt,
                eta: libm::asinh(pz / pt),
            }
        };
        Ok((0..self.id.len())
            .map(particle)
            .filter(|particle| particle.id != 0))
    }
}

/// The truth of some hits, to be looked up either way. Noise has no owner.
pub(crate) struct Owners {
    pub hit_rows: HashMap<u64, usize>,
    pub hits_without_truth: u64,
    by_hit: Vec<(usize, u64)>,
    by_particle: Vec<(u64, usize)>,
}

impl Owners {
    pub fn new(hits: &Hits, truth: &Truth) -> Result<Self> {
        let lengths = [("particle_id", truth.particle_id.len())];
        InputTable::Truth.check_lengths(truth.hit_id.len(), &lengths)?;
        let hit_rows = hits.index()?;
        if !truth.is_shared {
            InputTable::Truth.index("hit", truth.hit_id)?;
        }
        let listed = truth.hit_id.iter().zip(truth.particle_id);
        let mut by_hit: Vec<_> = listed
            .filter_map(|(hit, &particle)| Some((*hit_rows.get(hit)?, particle)))
            .collect();
        by_hit.sort_unstable();
        by_hit.dedup();
        let n_listed = by_hit.chunk_by(|a, b| a.0 == b.0).count();
        by_hit.retain(|&(_, particle)| particle != 0);
        let mut by_particle: Vec<_> = by_hit.iter().map(|&(row, id)| (id, row)).collect();
        by_particle.sort_unstable();
        Ok(Self {
            hit_rows,
            hits_without_truth: (hits.id.len() - n_listed) as u64,
            by_hit,
            by_particle,
        })
    }

    pub fn of_hit(&self, row: usize) -> impl Iterator<Item = u64> {
        values_of(&self.by_hit, row)
    }

    /// The rows of a particle's hits.
    pub fn hits_of(&self, particle: u64) -> impl Iterator<Item = usize> {
        values_of(&self.by_particle, particle)
    }
}

fn values_of<K: Ord, V: Copy>(sorted: &[(K, V)], key: K) -> impl Iterator<Item = V> {
    let first = sorted.partition_point(|pair| pair.0 < key);
    let pairs = sorted[first..].iter().take_while(move |pair| pair.0 == key);
    pairs.map(|pair| pair.1)
}
