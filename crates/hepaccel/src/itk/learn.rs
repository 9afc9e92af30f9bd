//! `itk learn`.

use std::io::Write;
use std::path::PathBuf;

use hep_tables::{Values, extension};
use itk_offload::{ConnectionTable, Coverage, LearnSettings, Learned, Survey};

use super::hits::{HitReader, LeftOut};
use super::truth::{self, EventTruth};
use super::{display, layer_table};
use crate::columns::table;
use crate::frame::{Run, execute};
use crate::{Error, Job, Options, Report, Result};

/// Events are dealt into this many parts, and each is judged by a table learned from the others.
const PARTS: usize = 5;
/// With a lower share of the held-out steps covered, tracks are lost.
const GOOD_COVERAGE: f64 = 0.99;

/// Derives a detector's connections, and its layers, from events with truth.
///
/// The output's extension picks the form: `.txt` for ATLAS's, `.json` for ACTS's, and otherwise
/// CSV with FASTrack's columns `to,from`.
#[derive(Clone, Debug, serde::Serialize)]
#[non_exhaustive]
pub struct Learn {
    /// As for [`Seed`](super::Seed).
    pub hits: Vec<PathBuf>,
    /// As for [`Score`](super::Score).
    pub truth: Vec<PathBuf>,
    /// As for `Score`.
    pub particles: Vec<PathBuf>,
    /// As for `Score`.
    pub hit_map: Vec<PathBuf>,
    /// As for `Seed`.
    pub all_layers: bool,
    /// As for `Seed`.
    pub volumes: Vec<u32>,
    /// Where to write the table of `layer,type,ref,min,max`.
    pub write_layers: Option<PathBuf>,
    /// Which particles to learn from, and which steps to keep.
    pub settings: LearnSettings,
}

impl Learn {
    /// The job on these three tables.
    pub fn new(
        hits: impl Into<PathBuf>,
        truth: impl Into<PathBuf>,
        particles: impl Into<PathBuf>,
    ) -> Self {
        Self {
            hits: vec![hits.into()],
            truth: vec![truth.into()],
            particles: vec![particles.into()],
            hit_map: Vec::new(),
            all_layers: false,
            volumes: Vec::new(),
            write_layers: None,
            settings: LearnSettings::default(),
        }
    }

    fn survey(&self, run: &mut Run) -> Result<Vec<Survey>> {
        let (reader, events) = HitReader::open(run, &self.hits, self.all_layers, &self.volumes)?;
        let events = events.join(truth::open(
            run,
            &self.truth,
            &self.particles,
            &self.hit_map,
        )?);
        let (mut parts, mut left_out) = (Vec::<Survey>::new(), LeftOut::default());
        run.stream(
            events,
            Vec::new(),
            |_| Ok(()),
            |(), origin, (rows, others)| {
                let (hits, left_out) = reader.read(origin.id, &rows)?;
                let known = EventTruth::read(origin.id, &others)?;
                let survey = Survey::of(
                    &hits.hits(),
                    &known.truth(),
                    &known.particles(),
                    &self.settings,
                );
                Ok((
                    Vec::new(),
                    (survey.map_err(|cause| known.blame(cause, &rows))?, left_out),
                ))
            },
            |run, _, (survey, of_event)| {
                match parts.len() {
                    PARTS => parts[(run.report.n_events - 1) as usize % PARTS] += survey,
                    _ => parts.push(survey),
                }
                left_out += of_event;
                Ok(())
            },
        )?;
        left_out.tell(&mut run.report);
        Ok(parts)
    }
}

impl Job for Learn {
    fn run(&self, options: &Options) -> Result<Report> {
        execute("itk learn", self, options, |run| {
            run.is_cpu_only = true;
            let output = options.output.as_deref();
            if let Some(path) =
                output.filter(|path| matches!(&*extension(path), "root" | "parquet"))
            {
                return Err(Error::output(
                    path,
                    "a connection table is a .txt, .json or .csv file",
                ));
            }
            let parts = self.survey(run)?;
            let learned = parts.iter().sum::<Survey>().learn(&self.settings);
            let learned = learned.map_err(Error::settings)?;
            let held_out = Coverage::held_out(&parts, &self.settings).map_err(Error::settings)?;
            summarise(
                &learned,
                (parts.len() > 1).then_some(held_out),
                &mut run.report,
            );

            write_connections(run, &learned.connections)?;
            if let Some(path) = self.write_layers.as_deref() {
                let mut writer = run.create_table(Some(path))?;
                writer.write(&layer_table(&learned.model))?;
                run.keep(Some(path), writer);
            }
            run.plot(|| display::detector(&learned.model, &learned.connections))
        })
    }
}

fn summarise(learned: &Learned, held_out: Option<Coverage>, report: &mut Report) {
    let (layers, steps) = (learned.model.layers(), learned.connections.connections());
    report.notes.push(format!(
        "{} layers, {} connections",
        layers.len(),
        steps.len()
    ));
    for step in &learned.broken_cycles {
        report.warn(format!(
            "the step from layer {} to {}, seen {} times, was dropped to break a cycle",
            step.inner, step.outer, step.count
        ));
    }
    let Some(coverage) = held_out else {
        return report.warn("coverage was not measured, since that takes a second event");
    };
    let share = |part: u64, whole: u64| part as f64 / whole as f64;
    let of_steps = share(coverage.covered_steps, coverage.steps);
    report.notes.push(format!(
        "coverage on events not learned from: {:.2} % of {} steps, {:.2} % of {} whole tracks",
        100.0 * of_steps,
        coverage.steps,
        100.0 * share(coverage.covered_tracks, coverage.tracks),
        coverage.tracks
    ));
    if of_steps < GOOD_COVERAGE {
        report.warn("the table lacks over 1 % of new events' steps: learn from more events, or lower --share-min");
    }
}

fn write_connections(run: &mut Run, table: &ConnectionTable) -> Result<()> {
    let steps = || table.connections().iter();
    let path = run.options.output.as_deref();
    let end = path
        .and_then(|path| path.extension())
        .map(|end| end.to_ascii_lowercase());
    let (path, text) = match (path, end.as_ref().and_then(|end| end.to_str())) {
        (Some(path), Some("txt")) => (path, table.to_text()),
        (Some(path), Some("json")) => (path, table.to_json()),
        _ => {
            let from = |inner| steps().filter(move |step| step.inner == inner);
            let total = |inner| from(inner).map(|step| step.count).sum::<u64>() as f32;
            return run.write_result(&table! {
                "to": steps().map(|step| step.outer).collect::<Values>(),
                "from": steps().map(|step| step.inner).collect::<Values>(),
                "score_flow": steps().map(|step| step.count as f32 / total(step.inner)).collect::<Values>(),
            });
        }
    };
    run.report.n_rows = steps().len() as u64;
    let written = run.create(path)?.write_all(text.as_bytes());
    written.map_err(|cause| Error::output(path, cause))
}
