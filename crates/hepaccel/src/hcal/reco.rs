//! `hcal reco`.

use std::path::PathBuf;
use std::sync::{Arc, OnceLock};

use gpu_core::Backend;
use hcal_conditions::{ChannelId, Conditions, Era, Hits, Reconstructor, Settings, Summary};
use hep_tables::Rows;

use super::digis::{DigiFile, EventDigis};
use super::intervals::Intervals;
use super::maps;
use crate::columns::{Table, table};
use crate::frame::{Origin, Sink, Source, execute};
use crate::plot::{Fill, Plot};
use crate::{Error, Job, Options, Report, Result};

/// Reconstructs an energy and a time for each digi, by method 0.
#[derive(Clone, Debug, serde::Serialize)]
#[non_exhaustive]
pub struct Reco {
    /// Tables of `run,event,raw_id,soi,adc0…,capid0…`, or HcalNano files.
    pub digis: Vec<PathBuf>,
    /// The manifest of conditions files, in YAML or, if named `.toml`, in TOML.
    pub conditions: PathBuf,
    /// The options of method 0.
    pub settings: Settings,
}

/// An event on its way to a stream. It keeps its run's tables alive.
struct Event {
    parts: Vec<Rows>,
    conditions: Arc<Conditions>,
    /// What there is to say of conditions that it was the first to need.
    news: Report,
}

struct Tally {
    summary: Summary,
    n_placeholders: usize,
    news: Report,
    /// The raw ids and energies, if there is to be a plot.
    drawn: Option<(Vec<u32>, Vec<f32>)>,
}

impl Reco {
    /// The job with default settings.
    pub fn new(digis: impl Into<PathBuf>, conditions: impl Into<PathBuf>) -> Self {
        Self {
            digis: vec![digis.into()],
            conditions: conditions.into(),
            settings: Settings::default(),
        }
    }

    fn prepare(
        &self,
        intervals: &mut Intervals,
        origin: &Origin,
        parts: Vec<Rows>,
    ) -> Result<Event> {
        let number = origin.id.run.and_then(|number| u32::try_from(number).ok());
        let number = number.ok_or_else(|| origin.blame("a run number has at most 32 bits"))?;
        let mut news = Report::default();
        let conditions = intervals.of_run(number, &mut news)?;
        news.warnings.extend(conditions.assumptions(&self.settings));
        Ok(Event {
            parts,
            conditions,
            news,
        })
    }

    /// A stream's reconstructor starts with its first event, which brings the conditions.
    fn process(
        &self,
        (backend, engine): &mut (Backend, Option<Reconstructor>),
        origin: &Origin,
        Event {
            parts,
            conditions,
            news,
        }: Event,
        wants_plot: bool,
    ) -> Result<(Vec<Table>, Tally)> {
        let engine = match engine {
            Some(engine) => engine,
            None => {
                let new = Reconstructor::new(conditions.clone(), self.settings.clone(), *backend);
                engine.insert(new.map_err(Error::settings)?)
            }
        };
        engine.set_conditions(conditions);
        let digis = EventDigis::read(&parts, origin.id)?;
        let hits = engine
            .run(digis.buffer.digis())
            .map_err(|cause| origin.blame(cause))?;
        let mut tally = Tally {
            summary: Summary::default(),
            n_placeholders: digis.n_placeholders,
            news,
            drawn: wants_plot.then(|| (digis.raw_id.clone(), hits.energy.clone())),
        };
        tally.summary.add(digis.buffer.digis(), &hits);
        Ok((vec![columns(digis.raw_id, hits)], tally))
    }
}

impl Job for Reco {
    fn run(&self, options: &Options) -> Result<Report> {
        execute("hcal reco", self, options, |run| {
            let (inputs, is_nano) = (run.inputs.clone(), OnceLock::new());
            let mut intervals = Intervals::open(&inputs, &self.conditions, Reconstructor::KINDS)?;
            let mut means = MeanEnergies::new(intervals.era);
            let files = Source::of_files(&inputs, options, &self.digis, |path| {
                let file = DigiFile::open(&inputs, path)?;
                if *is_nano.get_or_init(|| file.is_nano) != file.is_nano {
                    return Err(Error::in_file(
                        path,
                        "HcalNano files and plain tables cannot be mixed",
                    ));
                }
                Ok(file)
            })?;
            let events = files.map(
                |event: &Event| event.parts[0].lines(),
                |origin, parts| self.prepare(&mut intervals, origin, parts),
            );
            let sink = Sink {
                follows_input: is_nano.get() != Some(&true),
                ..run.sink(columns(Vec::new(), Hits::default()))
            };
            let (mut summary, mut n_placeholders, wants_plot) =
                (Summary::default(), 0, run.wants_plot());
            run.stream(
                events,
                vec![sink],
                |backend| Ok((backend, None)),
                |engine, origin, event| self.process(engine, origin, event, wants_plot),
                |run, _, tally| {
                    run.report.notes.extend(tally.news.notes);
                    for warning in tally.news.warnings {
                        run.report.warn(warning);
                    }
                    summary += tally.summary;
                    n_placeholders += tally.n_placeholders;
                    if let Some((raw_id, energy)) = tally.drawn {
                        means.add(&raw_id, &energy);
                    }
                    Ok(())
                },
            )?;
            run.report.notes.push(summary.to_string());
            if n_placeholders > 0 {
                run.report.notes.push(format!(
                    "{n_placeholders} rows are not marked valid, and gave no hit: they stand for channels that were not read out"
                ));
            }
            run.report.warnings.extend(summary.warnings());
            run.plot(|| means.plot())
        })
    }
}

fn columns(raw_id: Vec<u32>, hits: Hits) -> Table {
    table! {
        "raw_id": raw_id,
        "energy": hits.energy,
        "time": hits.time,
        "status": hits.status.iter().map(|status| status.name()).collect::<Vec<_>>(),
    }
}

/// By dense index: the sum of the energies, their number, and the number of digis.
struct MeanEnergies(Era, Vec<(f64, u64, u64)>);

impl MeanEnergies {
    fn new(era: Era) -> Self {
        Self(era, vec![(0.0, 0, 0); era.slots()])
    }

    fn add(&mut self, raw_id: &[u32], energy: &[f32]) {
        for (&raw, &energy) in raw_id.iter().zip(energy) {
            if let Some(index) = ChannelId::from_raw(raw)
                .ok()
                .and_then(|id| self.0.dense_index(id))
            {
                let (sum, n_energies, n_digis) = &mut self.1[index];
                *n_digis += 1;
                if energy.is_finite() {
                    (*sum, *n_energies) = (*sum + f64::from(energy), *n_energies + 1);
                }
            }
        }
    }

    fn plot(&self) -> Plot {
        let cell = |&(index, id): &(usize, ChannelId)| match self.1[index] {
            (_, _, 0) => (id, Fill::Faint),
            (_, 0, _) => (id, Fill::Alert),
            (sum, count, _) => (id, Fill::Value(sum / count as f64)),
        };
        maps::by_depth(
            "HCAL: mean energy in each channel, GeV".to_owned(),
            "Grey: no digis. Red: digis, but no energy",
            None,
            self.0.channels().iter().map(cell),
        )
    }
}
