//! `itk score`.

use std::path::PathBuf;

use hep_tables::{Rows, Schema, Values};
use itk_offload::{InputTable, Score as Counts, Target, score_targets};

use super::hits::{HitReader, LeftOut};
use super::truth::{self, EventTruth};
use crate::columns::{Table, table};
use crate::frame::{Companion, Origin, Sink, execute};
use crate::plot::{Marks, Plot, Shares};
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
const ETA_BINS: usize = 16;
const ETA_MAX: f64 = 4.0;
/// Where each bin starts, in GeV. The last has no end.
const PT_BINS: [f32; 7] = [1.0, 1.2, 1.5, 2.0, 3.0, 5.0, 10.0];

/// Gives each event's efficiency, fake rate and duplicate rate, and the counts behind them.
#[derive(Clone, Debug, serde::Serialize)]
#[non_exhaustive]
pub struct Score {
    /// Tables with a list of `hit_ids` per seed.
    pub seeds: Vec<PathBuf>,
    /// The hits that were seeded.
    pub hits: Vec<PathBuf>,
    /// Tables of `hit_id,particle_id`, or ACTS's simulated hits.
    pub truth: Vec<PathBuf>,
    /// Tables of `particle_id,vx,vy,vz,px,py,pz`, in mm and GeV.
    pub particles: Vec<PathBuf>,
    /// ACTS's maps from measurements to simulated hits. By default, those beside the latter.
    pub hit_map: Vec<PathBuf>,
    /// As it was for [`Seed`](super::Seed).
    pub all_layers: bool,
    /// As it was for `Seed`.
    pub volumes: Vec<u32>,
    /// Where to write a row per target: `particle_id,pt,eta,is_long,is_matched`.
    pub targets: Option<PathBuf>,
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
            hit_map: Vec::new(),
            all_layers: false,
            volumes: Vec::new(),
            targets: None,
        }
    }
}

impl Job for Score {
    fn run(&self, options: &Options) -> Result<Report> {
        execute("itk score", self, options, |run| {
            run.is_cpu_only = true;
            let (reader, events) =
                HitReader::open(run, &self.hits, self.all_layers, &self.volumes)?;
            let schema = Schema::new(["hit_ids"]).lists(["hit_ids"]);
            let mut others = vec![Companion::open(run, &self.seeds, &schema)?];
            others.extend(truth::open(
                run,
                &self.truth,
                &self.particles,
                &self.hit_map,
            )?);
            let mut sinks = vec![run.sink(columns(&[]))];
            sinks.extend(self.targets.as_deref().map(|path| Sink {
                path: Some(path),
                ..run.sink(target_columns(&[]))
            }));
            let (mut total, mut left_out, mut bins) =
                (Counts::default(), LeftOut::default(), Bins::default());
            run.stream(
                events.join(others),
                sinks,
                |_| Ok(()),
                |(), origin, (rows, others)| {
                    let (counts, targets, left_out) = score(&reader, origin, &rows, &others)?;
                    let mut tables = vec![columns(&[counts])];
                    tables.extend(self.targets.is_some().then(|| target_columns(&targets)));
                    Ok((tables, (counts, targets, left_out)))
                },
                |_, _, (counts, targets, of_event)| {
                    total += counts;
                    left_out += of_event;
                    targets.iter().for_each(|target| bins.add(target));
                    Ok(())
                },
            )?;
            left_out.tell(&mut run.report);
            if total.hits_without_truth > 0 {
                let count = total.hits_without_truth;
                run.report.warn(format!(
                    "{count} hits are not in the truth, and count as noise"
                ));
            }
            let phrase = |(name, rate): Named<Option<f64>>| match rate(&total) {
                Some(rate) => format!("{} {:.1} %", name.replace('_', " "), 100.0 * rate),
                None => format!("{} undefined", name.replace('_', " ")),
            };
            let summary = RATES.map(phrase).join(", ");
            run.report.notes.push(summary.clone());
            run.plot(|| bins.plot(summary))
        })
    }
}

/// `others` are the seeds, and then the tables of the truth.
fn score(
    reader: &HitReader,
    origin: &Origin,
    rows: &Rows,
    others: &[Rows],
) -> Result<(Counts, Vec<Target>, LeftOut)> {
    let (hits, left_out) = reader.read(origin.id, rows)?;
    let (seeds, known) = (&others[0], EventTruth::read(origin.id, &others[1..])?);
    let lists = seeds.column::<Vec<u64>>("hit_ids")?;
    let scored = score_targets(lists, &hits.hits(), &known.truth(), &known.particles());
    let (counts, targets) = scored.map_err(|cause| match cause.table() {
        Some(InputTable::Seeds) => Error::in_rows(seeds, cause.row(), origin.id, cause),
        _ => known.blame(cause, rows),
    })?;
    Ok((counts, targets, left_out))
}

/// A rate of nothing is NaN.
fn columns(events: &[Counts]) -> Table {
    let rates = RATES.map(|(name, rate)| {
        let rates = events.iter().map(|counts| rate(counts).unwrap_or(f64::NAN));
        (name, rates.collect::<Values>())
    });
    let counts = COUNTS.map(|(name, count)| (name, events.iter().map(count).collect()));
    let columns = rates.into_iter().chain(counts);
    columns
        .map(|(name, values)| (name.to_owned(), values))
        .collect()
}

fn target_columns(targets: &[Target]) -> Table {
    let rows = || targets.iter();
    table! {
        "particle_id": rows().map(|target| target.particle_id).collect::<Values>(),
        "pt": rows().map(|target| target.pt).collect::<Values>(),
        "eta": rows().map(|target| target.eta).collect::<Values>(),
        "is_long": rows().map(|target| target.is_long).collect::<Values>(),
        "is_matched": rows().map(|target| target.is_matched).collect::<Values>(),
    }
}

/// For all targets and for long ones, in each bin: how many were matched, and how many there were.
#[derive(Default)]
struct Bins {
    eta: [[[u64; 2]; ETA_BINS]; 2],
    pt: [[[u64; 2]; PT_BINS.len()]; 2],
}

impl Bins {
    fn add(&mut self, target: &Target) {
        let eta = (f64::from(target.eta) + ETA_MAX) / (2.0 * ETA_MAX) * ETA_BINS as f64;
        let eta = (eta as usize).min(ETA_BINS - 1);
        let pt = PT_BINS[1..].partition_point(|&start| start <= target.pt);
        for series in 0..=usize::from(target.is_long) {
            for [matched, all] in [&mut self.eta[series][eta], &mut self.pt[series][pt]] {
                (*matched, *all) = (*matched + u64::from(target.is_matched), *all + 1);
            }
        }
    }

    fn plot(&self, summary: String) -> Plot {
        let panel = |label: &str, edges: Vec<f64>, bin_names, [all, long]: [Vec<_>; 2]| {
            let series = vec![("all targets", all), ("long targets", long)];
            Some(Plot {
                title: String::new(),
                labels: [label.to_owned(), "efficiency, %".to_owned()],
                marks: Marks::Shares(Shares {
                    edges,
                    bin_names,
                    series,
                }),
            })
        };
        let eta_edge = |bin| ETA_MAX * (2.0 * bin as f64 / ETA_BINS as f64 - 1.0);
        let eta_edges = (0..=ETA_BINS).map(eta_edge).collect();
        let pt_edges = (0..=PT_BINS.len()).map(|bin| bin as f64 - 0.5).collect();
        let pt_name = |(bin, start): (usize, &f32)| match PT_BINS.get(bin + 1) {
            Some(end) => format!("{start}–{end}"),
            None => format!("over {start}"),
        };
        let pt_names = PT_BINS.iter().enumerate().map(pt_name).collect();
        let panels = vec![
            panel("η", eta_edges, Vec::new(), self.eta.map(Vec::from)),
            panel("pT, GeV", pt_edges, pt_names, self.pt.map(Vec::from)),
        ];
        Plot::panels(summary, 1, panels)
    }
}
