//! An event's hits, from the tables of CMS, standalone CLUE and CLUEstering.

use std::path::PathBuf;

use hep_tables::{Rows, Schema};
use hgcal_layerclusters::{Hits, NO_TIME, NoiseModel};

use super::binary::{self, Records};
use crate::frame::{Inputs, Origin, Run, Source};
use crate::{Error, Result};

const TILE_COLUMNS: [&str; 4] = ["eta", "phi", "ieta", "iphi"];
const TIME_COLUMNS: [&str; 2] = ["time", "time_error"];
/// Ours, and theirs.
const ALIASES: [(&str, &str); 8] = [
    ("x", "x0"),
    ("y", "x1"),
    ("energy", "weight"),
    ("sigma_noise", "sigmaNoise"),
    ("time_error", "timeError"),
    ("cluster", "cluster_ids"),
    ("cluster", "clusterId"),
    ("is_seed", "isSeed"),
];

/// An event as it was read.
pub(super) enum Input {
    Table(Rows),
    Binary(Records),
}

/// An event's columns; see [`Hits`].
#[derive(Default)]
pub(super) struct Columns {
    pub x: Vec<f32>,
    pub y: Vec<f32>,
    pub layer: Vec<i32>,
    pub energy: Vec<f32>,
    z: Option<Vec<f32>>,
    detid: Option<Vec<u32>>,
    sigma_noise: Option<Vec<f32>>,
    cut_noise: Option<Vec<f32>>,
    sensor: Option<Vec<i32>>,
    times: Option<(Vec<f32>, Vec<f32>)>,
    tile_angles: Option<[Vec<f32>; 2]>,
    tile_numbers: Option<[Vec<i32>; 2]>,
    /// Labels from elsewhere.
    pub cluster: Vec<i32>,
    pub is_seed: Option<Vec<bool>>,
}

/// Which columns a job reads besides the hits' own.
#[derive(Clone, Copy)]
pub(super) struct Wanted {
    pub labels: bool,
    pub sensors: bool,
}

/// The events of all files, and whether the first file's hits have times.
pub(super) fn open<'a>(
    run: &Run,
    names: &[PathBuf],
    wanted: Wanted,
) -> Result<(Source<'a, Input>, bool)> {
    let files = run.inputs.expand(names)?;
    if hep_tables::extension(&files[0]) == "bin" {
        if wanted.labels {
            return Err(Error::in_file(
                &files[0],
                "it has no labels for --measure-only",
            ));
        }
        let events = binary::open(run, &files)?;
        return Ok((
            events.map(|_| &[], |_, records| Ok(Input::Binary(records))),
            false,
        ));
    }
    let (blank, events) = run.open_events(&files, &schema(wanted))?;
    check_columns(&blank, &run.inputs)?;
    let events = events.map(Input::lines, |_, rows| Ok(Input::Table(rows)));
    Ok((events, has_all(&blank, &TIME_COLUMNS)))
}

fn schema(wanted: Wanted) -> Schema {
    let required = ["x", "y", "energy"]
        .into_iter()
        .chain(wanted.labels.then_some("cluster"));
    let schema = Schema::new(required)
        // The last two only tell CLUEstering's files apart.
        .optional(["layer", "detid", "z", "sigma_noise", "weight", "x2"])
        .optional(TIME_COLUMNS)
        .optional(TILE_COLUMNS)
        .optional(wanted.sensors.then_some("sensor"))
        .optional(wanted.labels.then_some("is_seed"))
        .headerless(["x", "y", "layer", "energy"]);
    let is_read = |ours: &str| wanted.labels || !["cluster", "is_seed"].contains(&ours);
    let aliases = ALIASES.into_iter().filter(|(ours, _)| is_read(ours));
    aliases.fold(schema, |schema, (ours, theirs)| schema.alias(ours, theirs))
}

fn has_all(rows: &Rows, names: &[&str]) -> bool {
    names.iter().all(|name| rows.has(name))
}

/// Refuses what would be misread, and warns of what is passed over.
fn check_columns(rows: &Rows, inputs: &Inputs) -> Result<()> {
    // A blank file has no header to judge.
    if !rows.is_empty() && !rows.has("layer") && !rows.has("weight") {
        let cause = "there is no column layer: name it with --column layer=NAME. Only CLUEstering's \
                     tables, which have a column weight, are taken as one layer";
        return Err(Error::in_file(rows.path(), cause));
    }
    if !rows.has("layer") && (rows.has("z") || rows.has("x2")) {
        let cause = "the points have a third coordinate and no layer, but clusters are found in two \
                     dimensions: if it numbers layers, name it with --column layer=NAME";
        return Err(Error::in_file(rows.path(), cause));
    }
    // Tables of silicon hits often have eta and phi, so those alone say nothing.
    for (group, signs, effect) in [
        (&TIME_COLUMNS[..], &TIME_COLUMNS[..], "clusters get no time"),
        (
            &TILE_COLUMNS,
            &TILE_COLUMNS[2..],
            "all hits are taken as silicon",
        ),
    ] {
        let present = signs.iter().find(|name| rows.has(name));
        if let Some((present, missing)) = present.zip(group.iter().find(|name| !rows.has(name))) {
            inputs.warn(format!(
                "the hits have a column {present} but no {missing}, so {effect}"
            ));
        }
    }
    Ok(())
}

impl Input {
    fn lines(&self) -> &[u64] {
        match self {
            Self::Table(rows) => rows.lines(),
            Self::Binary(_) => &[],
        }
    }

    pub fn columns(&self, origin: &Origin, inputs: &Inputs) -> Result<Columns> {
        match self {
            Self::Table(rows) => check_columns(rows, inputs).and_then(|()| Columns::of_table(rows)),
            Self::Binary(records) => {
                let (x, y, layer, energy) =
                    records.columns().map_err(|cause| origin.blame(cause))?;
                Ok(Columns {
                    x,
                    y,
                    layer,
                    energy,
                    ..Columns::default()
                })
            }
        }
    }

    /// Adds the place in the file.
    pub fn blame(&self, origin: &Origin, cause: hgcal_layerclusters::Error) -> Error {
        match (self, cause) {
            (_, hgcal_layerclusters::Error::Gpu(cause)) => cause.into(),
            (Self::Table(rows), cause) => Error::in_rows(rows, cause.row(), origin.id, cause),
            (Self::Binary(_), cause) => origin.blame(cause),
        }
    }
}

/// A column whose empty cells read as `blank`.
fn filled<T: Copy>(rows: &Rows, name: &str, blank: T) -> Result<Vec<T>>
where
    Option<T>: hep_tables::Cell,
{
    let cells = rows.column::<Option<T>>(name)?;
    Ok(cells
        .into_iter()
        .map(|cell| cell.unwrap_or(blank))
        .collect())
}

/// A hit may leave both cells empty. With one alone, the engine refuses the NaN of the other.
fn times(rows: &Rows) -> Result<(Vec<f32>, Vec<f32>)> {
    let (mut times, mut errors) = (
        filled(rows, "time", f32::NAN)?,
        filled(rows, "time_error", f32::NAN)?,
    );
    for (time, error) in times.iter_mut().zip(&mut errors) {
        if time.is_nan() && (error.is_nan() || *error <= 0.0) {
            (*time, *error) = NO_TIME;
        }
    }
    Ok((times, errors))
}

impl Columns {
    fn of_table(rows: &Rows) -> Result<Self> {
        let mut columns = Self {
            x: rows.column("x")?,
            y: rows.column("y")?,
            layer: rows
                .optional("layer")?
                .unwrap_or_else(|| vec![0; rows.len()]),
            energy: rows.column("energy")?,
            z: rows.optional("z")?,
            detid: rows.optional("detid")?,
            sigma_noise: rows.optional("sigma_noise")?,
            sensor: rows
                .has("sensor")
                .then(|| filled(rows, "sensor", -1))
                .transpose()?,
            times: has_all(rows, &TIME_COLUMNS)
                .then(|| times(rows))
                .transpose()?,
            cluster: rows.optional("cluster")?.unwrap_or_default(),
            is_seed: rows.optional("is_seed")?,
            ..Self::default()
        };
        if has_all(rows, &TILE_COLUMNS) {
            columns.tile_angles = Some([
                filled(rows, "eta", f32::NAN)?,
                filled(rows, "phi", f32::NAN)?,
            ]);
            columns.tile_numbers = Some([filled(rows, "ieta", 0)?, filled(rows, "iphi", 0)?]);
        }
        Ok(columns)
    }

    /// Replaces any noise that the file gave.
    pub fn apply(
        &mut self,
        model: &NoiseModel,
    ) -> std::result::Result<(), hgcal_layerclusters::Error> {
        let levels = model.levels(&self.hits(), self.sensor.as_deref())?;
        (self.sigma_noise, self.cut_noise) = (Some(levels.sigma_noise), Some(levels.cut_noise));
        Ok(())
    }

    pub fn n_tiles(&self) -> usize {
        let sectors = self.tile_numbers.iter().flat_map(|[_, iphi]| iphi);
        sectors.filter(|&&sector| sector != 0).count()
    }

    pub fn hits(&self) -> Hits<'_> {
        let mut hits = Hits::new(&self.x, &self.y, &self.layer, &self.energy);
        (hits.z, hits.detid) = (self.z.as_deref(), self.detid.as_deref());
        (hits.sigma_noise, hits.cut_noise) =
            (self.sigma_noise.as_deref(), self.cut_noise.as_deref());
        if let Some((time, error)) = &self.times {
            (hits.time, hits.time_error) = (Some(&time[..]), Some(&error[..]));
        }
        // Without tiles, the quicker kernels for silicon alone will do.
        if let (Some([eta, phi]), Some([ieta, iphi])) = (&self.tile_angles, &self.tile_numbers)
            && iphi.iter().chain(ieta).any(|&number| number != 0)
        {
            (hits.eta, hits.phi) = (Some(&eta[..]), Some(&phi[..]));
            (hits.ieta, hits.iphi) = (Some(&ieta[..]), Some(&iphi[..]));
        }
        hits
    }
}
