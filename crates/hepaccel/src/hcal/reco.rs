//! `hcal reco`.

use std::ops::Range;
use std::path::{Path, PathBuf};
use std::sync::Arc;

use hcal_conditions::{
    ChannelId, Conditions, ConditionsStore, DigiBuffer, Hits, Manifest, Reconstructor, Settings,
    Summary,
};
use hep_tables::{EventId, Rows, Schema};

use super::{TowerMap, relay};
use crate::columns::{Table, table};
use crate::frame::{Inputs, Origin, Run, Sink, execute};
use crate::{Error, Job, Options, Report, Result};

/// Every digi has these samples.
const FEWEST_SAMPLES: usize = 8;
/// One more than any digi has, so that a surplus sample is refused and not passed over.
const SAMPLES_SOUGHT: usize = 11;

/// Reconstructs an energy and a time for each digi, by method 0.
#[derive(Clone, Debug, serde::Serialize)]
#[non_exhaustive]
pub struct Reco {
    /// Tables of `run,event,raw_id,soi,adc0…,capid0…`.
    pub digis: Vec<PathBuf>,
    /// The manifest of conditions files, in YAML or, if named `.toml`, in TOML.
    pub conditions: PathBuf,
    /// The options of method 0.
    pub settings: Settings,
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

    fn read_manifest(&self, run: &mut Run) -> Result<Manifest> {
        let bytes = run.read_bytes(&self.conditions)?;
        let text =
            str::from_utf8(&bytes).map_err(|cause| Error::in_file(&self.conditions, cause))?;
        let is_toml = hep_tables::extension(&self.conditions) == "toml";
        let manifest = if is_toml {
            Manifest::from_toml(text)
        } else {
            Manifest::from_yaml(text)
        };
        manifest.map_err(|cause| Error::in_file(&self.conditions, cause))
    }

    fn conditions_of(
        &self,
        origin: &Origin,
        store: &mut ConditionsStore,
        inputs: &Inputs,
    ) -> Result<(Arc<Conditions>, Report)> {
        let number = origin.id.run.and_then(|number| u32::try_from(number).ok());
        let number = number.ok_or_else(|| origin.blame("a run number has at most 32 bits"))?;
        let folder = self.conditions.parent().unwrap_or(Path::new(""));
        let conditions = store.for_run(number, |file| inputs.read_bytes(&folder.join(file)));
        let conditions = conditions.map_err(|cause| Error::in_file(&self.conditions, cause))?;
        let mut said = Report::default();
        for (file, report) in store.take_reports() {
            relay(&file, &report, &mut said);
        }
        said.warnings.extend(
            conditions
                .assumptions(&self.settings)
                .into_iter()
                .map(Into::into),
        );
        Ok((conditions, said))
    }
}

impl Job for Reco {
    fn run(&self, options: &Options) -> Result<Report> {
        execute("hcal reco", self, options, |run| {
            let mut store = ConditionsStore::new(self.read_manifest(run)?);
            let required = ["run", "raw_id", "soi"]
                .map(str::to_owned)
                .into_iter()
                .chain(sample_names(0..FEWEST_SAMPLES));
            let schema =
                Schema::new(required).optional(sample_names(FEWEST_SAMPLES..SAMPLES_SOUGHT));
            let (inputs, (_, events)) =
                (run.inputs.clone(), run.open_events(&self.digis, &schema)?);
            let events = events.map(
                |(rows, _): &(Rows, _)| rows.lines(),
                |origin, rows| Ok((rows, self.conditions_of(origin, &mut store, &inputs)?)),
            );
            let (mut summary, mut map) = (Summary::default(), TowerMap::default());
            let sink = Sink {
                follows_input: true,
                ..run.sink(columns(Vec::new(), &Hits::default()))
            };
            run.stream(
                events,
                vec![sink],
                |backend| Ok((backend, None)),
                |(backend, engine), origin, (rows, (conditions, said))| {
                    let engine = match engine {
                        Some(engine) => engine,
                        None => engine.insert(
                            Reconstructor::new(
                                Arc::clone(&conditions),
                                self.settings.clone(),
                                *backend,
                            )
                            .map_err(Error::settings)?,
                        ),
                    };
                    engine.set_conditions(conditions);
                    let raw_id = rows.column::<u32>("raw_id")?;
                    let digis = read_digis(&raw_id, &rows)?;
                    let hits = engine
                        .run(digis.digis())
                        .map_err(|cause| origin.blame(cause))?;
                    Ok((
                        vec![columns(raw_id.clone(), &hits)],
                        (raw_id, digis, hits, said),
                    ))
                },
                |run, _, (raw_id, digis, hits, said)| {
                    run.report.notes.extend(said.notes);
                    said.warnings
                        .into_iter()
                        .for_each(|warning| run.report.warn(warning));
                    summary.add(digis.digis(), &hits);
                    let energies = raw_id.iter().zip(&hits.energy);
                    for (&raw, &energy) in
                        energies.filter(|(_, energy)| run.wants_plot() && energy.is_finite())
                    {
                        ChannelId::from_raw(raw)
                            .into_iter()
                            .for_each(|channel| map.add(channel, energy.into()));
                    }
                    Ok(())
                },
            )?;
            run.report.notes.push(summary.to_string());
            run.report.warnings.extend(summary.warnings());
            run.plot(|| map.plot("HCAL: mean hit energy in each tower, GeV".to_owned()))
        })
    }
}

fn sample_names(samples: Range<usize>) -> impl Iterator<Item = String> {
    samples.flat_map(|sample| [format!("adc{sample}"), format!("capid{sample}")])
}

fn read_digis(raw_id: &[u32], rows: &Rows) -> Result<DigiBuffer> {
    let samples = |stem: &str| -> Result<Vec<Vec<u8>>> {
        let n_samples = (0..SAMPLES_SOUGHT)
            .rfind(|sample| rows.has(&format!("{stem}{sample}")))
            .map_or(0, |last| last + 1);
        (0..n_samples)
            .map(|sample| Ok(rows.column(&format!("{stem}{sample}"))?))
            .collect()
    };
    DigiBuffer::from_columns(
        raw_id,
        &rows.column::<i32>("soi")?,
        &samples("adc")?,
        &samples("capid")?,
    )
    .map_err(|cause| {
        let row = match cause {
            hcal_conditions::Error::Value { row, .. } => Some(row),
            _ => None,
        };
        Error::in_rows(rows, row, EventId::default(), cause)
    })
}

fn columns(raw_id: Vec<u32>, hits: &Hits) -> Table {
    table! {
        "raw_id": raw_id,
        "energy": &hits.energy[..],
        "time": &hits.time[..],
        "status": hits.status.iter().map(ToString::to_string).collect::<Vec<_>>(),
    }
}
