//! The conventions of the CSV files that ACTS writes.
//!
//! Its generic detector has TrackML's volumes and layers, so [`trackml`] describes
//! that too.

use crate::error::{InputTable, Result};
use crate::trackml;

/// The `measurement_id_2` of a space point that is one measurement, and not a pair of strips.
pub const NO_MEASUREMENT: u64 = u64::MAX;

/// The columns that make up a particle id in recent files, with the bits that each takes of the
/// single `particle_id` of older ones.
const BARCODE: [(&str, u32); 5] = [
    ("particle_id_pv", 12),
    ("particle_id_sv", 12),
    ("particle_id_part", 16),
    ("particle_id_gen", 8),
    ("particle_id_subpart", 16),
];

/// The names of the columns that [`particle_ids`] takes, in its order.
pub fn particle_id_columns() -> [&'static str; 5] {
    BARCODE.map(|(name, _)| name)
}

/// The layer id of each geometry id, `1000 * volume + layer`.
///
/// # Errors
/// If a layer number is 1000 or more.
pub fn layer_ids(geometry_id: &[u64]) -> Result<Vec<u32>> {
    let fields = |&id: &u64| ((id >> 56) as u32, (id >> 36 & 0xfff) as u32);
    let (volume, layer): (Vec<_>, Vec<_>) = geometry_id.iter().map(fields).unzip();
    trackml::layer_ids(&volume, &layer)
}

/// The 64-bit ids of particles whose id is in five columns. Errors are about `table`.
///
/// # Errors
/// If the columns differ in length, or a value does not fit its part of the 64 bits.
pub fn particle_ids(parts: [&[u64]; 5], table: InputTable) -> Result<Vec<u64>> {
    let mut ids = vec![0; parts[0].len()];
    for ((name, bits), part) in BARCODE.into_iter().zip(parts) {
        table.check_lengths(ids.len(), &[(name, part.len())])?;
        for (row, (id, &value)) in ids.iter_mut().zip(part).enumerate() {
            if value >> bits != 0 {
                let problem = format!("{name} is {value}, but a 64-bit id has {bits} bits for it");
                return Err(table.error(row, problem));
            }
            *id = *id << bits | value;
        }
    }
    Ok(ids)
}

/// The particle of each row of a measurement-simhit map, for [`Truth::shared`](crate::Truth::shared).
///
/// `hit_id` is the map's column: rows, from 0, of the simulated hits, whose particles are
/// `sim_hit_particle_id`.
///
/// # Errors
/// If the map names a row that there is not.
pub fn follow_hit_map(hit_id: &[u64], sim_hit_particle_id: &[u64]) -> Result<Vec<u64>> {
    let follow = |(row, &hit): (usize, &u64)| {
        let found = usize::try_from(hit)
            .ok()
            .and_then(|hit| sim_hit_particle_id.get(hit));
        found.copied().ok_or_else(|| {
            let problem = format!(
                "the map names simulated hit {hit}, but there are {}; are they from the same event?",
                sim_hit_particle_id.len()
            );
            InputTable::Truth.error(row, problem)
        })
    };
    hit_id.iter().enumerate().map(follow).collect()
}
