//! `itk score`.

use std::path::PathBuf;

use hep_tables::{EventId, Rows, Schema, Values};
use itk_offload::{Hits, InputTable, Particles, Score as Counts, Truth};

use super::hits::{HitReader, note_left_out};
use crate::columns::Table;
use crate::frame::{Companion, execute};
use crate::plot::{Marks, Plot};
use crate::{Error, Job, Options, Report, Result};

type Named<T> = (&'static str, fn(&Counts) -> T);

const RATES: [Named<Option<f64>>; 4] = [
    ("efficiency", Counts::efficiency),
    ("long_efficiency", Counts::long_efficiency),
    ("fake_rate", Counts::fake_rate),
    ("duplicate_rate", Counts::duplicate_rate),
];
const COUNTS: [Named<u64>; 7] = [
    ("seeds", |counts| counts.seeds),
    ("fake_seeds", |counts| counts.fake_seeds),
    ("duplicate_seeds", |counts| counts.duplicate_seeds),
    ("targets", |counts| counts.targets),
    ("matched_targets", |counts| counts.matched_targets),
    ("long_targets", |counts| counts.long_targets),
    ("matched_long_targets", |counts| counts.matched_long_targets),
];

/// Gives each event's efficiency, fake rate and duplicate rate, and the counts behind them.
#[derive(Clone, Debug, serde::Serialize)]
#[non_exhaustive]
pub struct Score {
    /// A table with a list of `hit_ids` per seed.
    pub seeds: Vec<PathBuf>,
    /// The hits that were seeded.
    pub hits: Vec<PathBuf>,
    /// A table of `hit_id,particle_id`.
    pub truth: Vec<PathBuf>,
    /// A table of `particle_id,vx,vy,vz,px,py,pz`, in mm and GeV.
    pub particles: Vec<PathBuf>,
    /// Whether TrackML hits outside the pixel volumes were seeded too.
    pub all_layers: bool,
}

impl Score {
    /// The job on these four tables.
    pub fn new(
        seeds: impl Into<PathBuf>,
        hits: impl Into<PathBuf>,
        truth: impl Into<PathBuf>,
        particles: impl Into<PathBuf>,
    ) -> Self {
        Self {
            seeds: vec![seeds.into()],
            hits: vec![hits.into()],
            truth: vec![truth.into()],
            particles: vec![particles.into()],
            all_layers: false,
        }
    }
}

impl Job for Score {
    fn run(&self, options: &Options) -> Result<Report> {
        execute("itk score", self, options, |run| {
            run.is_cpu_only = true;
            let (reader, events) = HitReader::open(run, &self.hits, self.all_layers)?;
            let kinematics = Schema::new(["particle_id", "vx", "vy", "vz", "px", "py", "pz"]);
            let events = events.join(vec![
                Companion::open(
                    run,
                    &self.seeds,
                    &Schema::new(["hit_ids"]).lists(["hit_ids"]),
                )?,
                Companion::open(run, &self.truth, &Schema::new(["hit_id", "particle_id"]))?,
                Companion::open(run, &self.particles, &kinematics)?,
            ]);
            let (mut total, mut n_left_out, sink) = (Counts::default(), 0, run.sink(columns(&[])));
            run.stream(
                events,
                vec![sink],
                |_| Ok(()),
                |(), origin, (rows, others)| {
                    let selection = reader.read(origin.id, &rows)?;
                    let tables = [&rows, &others[0], &others[1], &others[2]];
                    let counts = score(origin.id, &selection.hits(), tables)?;
                    Ok((vec![columns(&[counts])], (counts, selection.left_out())))
                },
                |_, _, (counts, left_out)| {
                    total += counts;
                    n_left_out += left_out;
                    Ok(())
                },
            )?;
            note_left_out(run, n_left_out);
            if total.hits_without_truth > 0 {
                run.report.warn(format!(
                    "{} hits are not in the truth, and count as noise",
                    total.hits_without_truth
                ));
            }
            let percent = |(name, rate): &Named<Option<f64>>| {
                Some((name.replace('_', " "), 100.0 * rate(&total)?))
            };
            let rates: Vec<_> = RATES.iter().filter_map(percent).collect();
            let phrases: Vec<_> = rates
                .iter()
                .map(|(name, rate)| format!("{name} {rate:.1} %"))
                .collect();
            run.report
                .notes
                .extend((!rates.is_empty()).then(|| phrases.join(", ")));
            run.plot(|| Plot {
                title: format!(
                    "{} seeds for {} target particles",
                    total.seeds, total.targets
                ),
                labels: ["", "%"],
                marks: Marks::Bars(rates),
            })
        })
    }
}

fn score(
    id: EventId,
    hits: &Hits,
    [hit_rows, seeds, truth, particles]: [&Rows; 4],
) -> Result<Counts> {
    let vector = |names: [&str; 3]| {
        Ok::<_, Error>([
            particles.column(names[0])?,
            particles.column(names[1])?,
            particles.column(names[2])?,
        ])
    };
    let (vertex, momentum) = (vector(["vx", "vy", "vz"])?, vector(["px", "py", "pz"])?);
    let counts = itk_offload::score(
        seeds.column::<Vec<u64>>("hit_ids")?,
        hits,
        &Truth::new(&truth.column("hit_id")?, &truth.column("particle_id")?),
        &Particles::new(
            &particles.column("particle_id")?,
            vertex.each_ref().map(Vec::as_slice),
            momentum.each_ref().map(Vec::as_slice),
        ),
    );
    counts.map_err(|cause| {
        let rows = match cause.table() {
            Some(InputTable::Seeds) => seeds,
            Some(InputTable::Truth) => truth,
            Some(InputTable::Particles) => particles,
            _ => hit_rows,
        };
        Error::in_rows(rows, cause.row(), id, cause)
    })
}

/// A rate of nothing is NaN.
fn columns(events: &[Counts]) -> Table {
    let rates = RATES.map(|(name, rate)| {
        (
            name,
            events
                .iter()
                .map(|counts| rate(counts).unwrap_or(f64::NAN))
                .collect::<Values>(),
        )
    });
    let counts = COUNTS.map(|(name, count)| (name, events.iter().map(count).collect()));
    rates
        .into_iter()
        .chain(counts)
        .map(|(name, values)| (name.to_owned(), values))
        .collect()
}
