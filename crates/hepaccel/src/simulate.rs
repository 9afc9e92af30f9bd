//! Writes each component's simulated input as the files that its jobs read.

use std::io::{Cursor, Write};
use std::path::{Path, PathBuf};

use hep_tables::{AtomicFile, EventId, Values, Writer};

use crate::columns::{Table, table, with_id};
use crate::fit::simulated;
use crate::{Error, Result};

/// A tenth of the CMS tracker, whose conditions are a million rows.
const STRIP_MODULES: usize = 1500;

/// One of the five components.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[non_exhaustive]
#[allow(missing_docs, reason = "each is named as its module is")]
pub enum Component {
    Hcal,
    Strips,
    Hgcal,
    Itk,
    Splines,
}

impl Component {
    /// Every component.
    pub const ALL: &[Self] = &[
        Self::Hcal,
        Self::Strips,
        Self::Hgcal,
        Self::Itk,
        Self::Splines,
    ];

    /// Its name on the command line.
    pub fn name(self) -> &'static str {
        ["hcal", "strips", "hgcal", "itk", "splines"][self as usize]
    }
}

/// Simulated input for one component. The same fields give the same files.
#[derive(Clone, Debug)]
#[non_exhaustive]
pub struct Simulation {
    /// Whose input to make.
    pub component: Component,
    /// By default 10,000 for splines, and otherwise 3.
    pub n_events: u32,
    /// The seed of every random number; by default 1.
    pub seed: u64,
    /// What ITk's events hold.
    pub itk: crate::itk::SimulationSettings,
}

impl Simulation {
    /// The default simulation.
    pub fn new(component: Component) -> Self {
        Self {
            component,
            n_events: if component == Component::Splines {
                10_000
            } else {
                3
            },
            seed: 1,
            itk: Default::default(),
        }
    }

    /// Writes the files into a folder, which is made if need be, and returns their paths.
    ///
    /// # Errors
    /// If there are more events than the component holds, or the folder cannot be written to.
    pub fn write(&self, folder: impl AsRef<Path>) -> Result<Vec<PathBuf>> {
        let path = folder.as_ref();
        std::fs::create_dir_all(path).map_err(|cause| Error::output(path, cause))?;
        let mut folder = Folder {
            path,
            written: Vec::new(),
        };
        match self.component {
            Component::Hcal => self.hcal(&mut folder),
            Component::Strips => self.strips(&mut folder),
            Component::Hgcal => self.hgcal(&mut folder),
            Component::Itk => self.itk(&mut folder),
            Component::Splines => self.splines(&mut folder),
        }?;
        Ok(folder.written)
    }

    fn hcal(&self, folder: &mut Folder) -> Result<()> {
        use hcal_conditions::simulate::{FIRST_RUN, SECOND_RUN, Simulation};
        let calorimeter = Simulation::new(hcal_conditions::Era::Run3, self.seed);
        calorimeter
            .files()
            .iter()
            .try_for_each(|(name, text)| folder.file(name, text.as_bytes()))?;
        folder.events(["digis.csv"], self.n_events, |number| {
            let run = if number <= self.n_events.div_ceil(2) {
                FIRST_RUN
            } else {
                SECOND_RUN
            };
            let event = calorimeter.events(run, number - 1..number);
            let mut columns = table! { "raw_id": event.raw_id, "soi": event.soi };
            for (stem, frames) in [("adc", &event.adc), ("capid", &event.capid)] {
                let column = |sample| {
                    frames
                        .iter()
                        .skip(sample)
                        .step_by(event.samples)
                        .copied()
                        .collect()
                };
                columns.extend(
                    (0..event.samples).map(|sample| (format!("{stem}{sample}"), column(sample))),
                );
            }
            columns.extend(table! { "true_energy": event.true_energy });
            Ok((Some(run.into()), [columns]))
        })
    }

    fn strips(&self, folder: &mut Folder) -> Result<()> {
        let tracker = sistrip_clusters::simulate::Simulation::new(STRIP_MODULES, self.seed)
            .map_err(Error::settings)?;
        let (strips, channels) = (tracker.conditions(), tracker.cabling());
        folder.table("conditions.csv", table! { "det_id": strips.det_id, "strip": strips.strip, "noise": strips.noise, "gain": strips.gain, "bad": strips.bad })?;
        folder.table("cabling.csv", table! { "det_id": channels.det_id, "apv_pair": channels.apv_pair, "fed_id": channels.fed_id, "fed_ch": channels.fed_ch })?;
        let mut raw =
            sistrip_clusters::FrdWriter::new(Cursor::new(Vec::new())).map_err(Error::settings)?;
        folder.events(["digis.csv"], self.n_events, |number| {
            let event = tracker.event(number).map_err(Error::settings)?;
            raw.write(&event.raw).map_err(Error::settings)?;
            Ok((
                Some(event.raw.id().run.into()),
                [table! { "det_id": event.det_id, "strip": event.strip, "adc": event.adc }],
            ))
        })?;
        folder.file(
            "events.raw",
            raw.finish().map_err(Error::settings)?.get_ref(),
        )
    }

    fn hgcal(&self, folder: &mut Folder) -> Result<()> {
        folder.events(["hits.csv", "mixed.csv"], self.n_events, |number| {
            Ok((None, crate::hgcal::simulate(self.seed, number)))
        })
    }

    fn itk(&self, folder: &mut Folder) -> Result<()> {
        use itk_offload::simulate;
        folder.table("layers.csv", crate::itk::layer_table(&simulate::detector()))?;
        folder.file(
            "connections.txt",
            simulate::connections().to_text().as_bytes(),
        )?;
        folder.events(["hits.csv", "truth.csv", "particles.csv"], self.n_events, |number| {
            let seed = self.seed.rotate_left(32) ^ u64::from(number);
            let event = self.itk.event(seed).map_err(Error::settings)?;
            let ([vx, vy, vz], [px, py, pz]) = (event.vertex, event.momentum);
            Ok((None, [
                table! { "hit_id": &event.hit_id[..], "x": event.x, "y": event.y, "z": event.z, "layer": event.layer, "width": event.width },
                table! { "hit_id": event.hit_id, "particle_id": event.hit_particle_id },
                table! { "particle_id": event.particle_id, "vx": vx, "vy": vy, "vz": vz, "px": px, "py": py, "pz": pz, "q": event.charge },
            ]))
        })
    }

    fn splines(&self, folder: &mut Folder) -> Result<()> {
        let mut sample = spline_monolith::simulate::Simulation::default();
        (sample.n_events, sample.seed) = (self.n_events as usize, self.seed);
        let knots = sample.table().map_err(Error::settings)?;
        let knots = knots.columns();
        let dials = knots
            .dial
            .iter()
            .map(|&dial| knots.labels[dial as usize].clone());
        folder.table("knots.csv", table! { "event": knots.event, "dial": dials.collect::<Values>(), "x": knots.x, "y": knots.y })?;
        let mut yaml = Vec::new();
        spline_monolith::format::write_systematics(&sample.dials(), &mut yaml)
            .map_err(Error::settings)?;
        folder.file("systematics.yaml", &yaml)?;
        let [events, data] = simulated::tables(knots, sample.n_events, self.seed);
        folder.table("events.csv", events)?;
        folder.table("data.csv", data)?;
        folder.file("norms.yaml", simulated::NORMS.as_bytes())?;
        folder.file("fit.yaml", simulated::FIT.as_bytes())
    }
}

struct Folder<'a> {
    path: &'a Path,
    written: Vec<PathBuf>,
}

impl Folder<'_> {
    fn claim(&mut self, name: &str) -> &Path {
        self.written.push_mut(self.path.join(name))
    }

    fn file(&mut self, name: &str, bytes: &[u8]) -> Result<()> {
        let mut file = AtomicFile::create(self.claim(name))?;
        file.write_all(bytes)
            .map_err(|cause| Error::output(file.name(), cause))?;
        Ok(file.commit()?)
    }

    fn table(&mut self, name: &str, columns: Table) -> Result<()> {
        let mut writer = Writer::create(Some(self.claim(name)))?;
        writer.write(&columns)?;
        Ok(writer.commit()?)
    }

    /// Writes events 1 to `n_events`. `make` gives an event's run, and its rows for each table.
    fn events<const N: usize>(
        &mut self,
        names: [&str; N],
        n_events: u32,
        mut make: impl FnMut(u32) -> Result<(Option<u64>, [Table; N])>,
    ) -> Result<()> {
        let writers = names
            .iter()
            .map(|name| Writer::create(Some(self.claim(name))));
        let mut writers = writers.collect::<hep_tables::Result<Vec<_>>>()?;
        for number in 1..=n_events {
            let (run, tables) = make(number)?;
            let id = EventId {
                run,
                event: Some(number.into()),
            };
            writers
                .iter_mut()
                .zip(tables)
                .try_for_each(|(writer, table)| writer.write(&with_id(id, table)))?;
        }
        Ok(writers.into_iter().try_for_each(Writer::commit)?)
    }
}
