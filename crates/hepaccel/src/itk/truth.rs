//! Each event's truth: from TrackML's files, or through ACTS's hit map.

use std::path::{Path, PathBuf};

use hep_tables::{EventId, Rows, Schema};
use itk_offload::{InputTable, Particles, Truth, acts};

use crate::frame::{Companion, Run};
use crate::{Error, Result};

const KINEMATICS: [&str; 6] = ["vx", "vy", "vz", "px", "py", "pz"];

fn with_particle_id(schema: Schema) -> Schema {
    schema
        .optional(["particle_id"])
        .optional(acts::particle_id_columns())
}

/// The tables that [`EventTruth::read`] takes: truth, particles and, for ACTS, the hit map.
pub(super) fn open<'a>(
    run: &Run,
    truth: &[PathBuf],
    particles: &[PathBuf],
    hit_map: &[PathBuf],
) -> Result<Vec<Companion<'a>>> {
    let schema = Schema::new([""; 0]).optional(["hit_id", "geometry_id"]);
    let schema = with_particle_id(schema.alias("hit_id", "measurement_id"));
    let owners = Companion::open(run, truth, &schema)?;
    let columns = owners.no_rows();
    let is_sim_hits = columns.has("geometry_id") && !columns.has("hit_id");
    let hit_map = match hit_map {
        [] if is_sim_hits => run
            .inputs
            .expand(truth)?
            .iter()
            .map(|file| map_beside(file))
            .collect(),
        given => Ok(given.to_vec()),
    }?;
    let particles = Companion::open(run, particles, &with_particle_id(Schema::new(KINEMATICS)))?;
    let mut tables = vec![owners, particles];
    if !hit_map.is_empty() {
        let schema = Schema::new(["measurement_id", "hit_id"]);
        tables.push(Companion::open(run, &hit_map, &schema)?);
    }
    Ok(tables)
}

/// The map that ACTS writes beside `event000000000-hits.csv`.
fn map_beside(sim_hits: &Path) -> Result<PathBuf> {
    let name = sim_hits.file_name().unwrap_or_default().to_string_lossy();
    let event = name.split('-').next().unwrap_or_default();
    let beside = |end| sim_hits.with_file_name(format!("{event}-measurement-simhit-map.{end}"));
    let cause = "these are ACTS's simulated hits, and no measurement-simhit-map lies beside them: \
                 name it with --hit-map";
    let found = ["csv", "csv.gz"]
        .map(beside)
        .into_iter()
        .find(|map| map.is_file());
    found.ok_or_else(|| Error::in_file(sim_hits, cause))
}

pub(super) struct EventTruth<'a> {
    id: EventId,
    /// The table with a row for each of `hit_id`.
    owner_rows: &'a Rows,
    particle_rows: &'a Rows,
    is_mapped: bool,
    hit_id: Vec<u64>,
    owner: Vec<u64>,
    particle_id: Vec<u64>,
    kinematics: Vec<Vec<f32>>,
}

impl<'a> EventTruth<'a> {
    pub fn read(id: EventId, tables: &'a [Rows]) -> Result<Self> {
        let (truth, particles, map) = (&tables[0], &tables[1], tables.get(2));
        let mut owner = particle_ids(id, truth, InputTable::Truth)?;
        let hit_id = match map {
            None => truth.column("hit_id")?,
            Some(map) => {
                owner = acts::follow_hit_map(&map.column("hit_id")?, &owner)
                    .map_err(|cause| Error::in_rows(map, cause.row(), id, cause))?;
                map.column("measurement_id")?
            }
        };
        let kinematics = KINEMATICS.iter().map(|name| particles.column(name));
        Ok(Self {
            id,
            owner_rows: map.unwrap_or(truth),
            particle_rows: particles,
            is_mapped: map.is_some(),
            hit_id,
            owner,
            particle_id: particle_ids(id, particles, InputTable::Particles)?,
            kinematics: kinematics.collect::<hep_tables::Result<_>>()?,
        })
    }

    pub fn truth(&self) -> Truth<'_> {
        match self.is_mapped {
            true => Truth::shared(&self.hit_id, &self.owner),
            false => Truth::new(&self.hit_id, &self.owner),
        }
    }

    pub fn particles(&self) -> Particles<'_> {
        let [vertex, momentum] =
            [[0, 1, 2], [3, 4, 5]].map(|at| at.map(|at| &self.kinematics[at][..]));
        Particles::new(&self.particle_id, vertex, momentum)
    }

    /// Names the table at fault, which may be the `hits`.
    pub fn blame(&self, cause: itk_offload::Error, hits: &Rows) -> Error {
        let rows = match cause.table() {
            Some(InputTable::Truth) => self.owner_rows,
            Some(InputTable::Particles) => self.particle_rows,
            Some(_) => hits,
            None => return Error::settings(cause),
        };
        Error::in_rows(rows, cause.row(), self.id, cause)
    }
}

/// From one column, or from the five of ACTS's recent files.
fn particle_ids(id: EventId, rows: &Rows, table: InputTable) -> Result<Vec<u64>> {
    let names = acts::particle_id_columns();
    if rows.has("particle_id") || !rows.has(names[0]) {
        return Ok(rows.column("particle_id")?);
    }
    let parts = names.iter().map(|name| rows.column(name));
    let parts = parts.collect::<hep_tables::Result<Vec<Vec<u64>>>>()?;
    acts::particle_ids(std::array::from_fn(|at| &parts[at][..]), table)
        .map_err(|cause| Error::in_rows(rows, cause.row(), id, cause))
}
