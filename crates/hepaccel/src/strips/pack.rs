//! `strips pack`.

use std::path::{Path, PathBuf};

use hep_tables::Rows;
use sistrip_clusters::{EventId, FrdWriter, pack};

use super::input::{Amplitudes, open_digis, read_cabling, with_digis};
use crate::frame::{Origin, execute};
use crate::{Error, Job, Options, Report, Result};

/// Packs digis into FED fragments as CMSSW's packer does, and writes them as an FRD file.
#[derive(Clone, Debug, serde::Serialize)]
#[non_exhaustive]
pub struct Pack {
    /// Tables of `det_id,strip,adc`.
    pub digis: Vec<PathBuf>,
    /// A table of `det_id,apv_pair,fed_id,fed_ch`.
    pub cabling: PathBuf,
    /// The run of digis that have no `run` column. Default 1.
    pub run: u32,
    /// The luminosity section of every event. Default 1.
    pub lumi: u32,
    /// The event number of one table without an `event` column. Default 1.
    pub event: u32,
}

impl Pack {
    /// The job for one table.
    pub fn new(digis: impl Into<PathBuf>, cabling: impl Into<PathBuf>) -> Self {
        Self {
            digis: vec![digis.into()],
            cabling: cabling.into(),
            run: 1,
            lumi: 1,
            event: 1,
        }
    }

    fn id(&self, origin: &Origin) -> Result<EventId> {
        let narrow = |number: Option<u64>, default| {
            let too_large =
                |_| origin.blame("an FRD file has room for run and event numbers up to 4294967295");
            number.map_or(Ok(default), u32::try_from).map_err(too_large)
        };
        Ok(EventId {
            run: narrow(origin.id.run, self.run)?,
            lumi: self.lumi,
            event: narrow(origin.id.event, self.event)?,
        })
    }
}

impl Job for Pack {
    fn run(&self, options: &Options) -> Result<Report> {
        // Not gzipped, since the header is completed last.
        let is_raw = |path: &&Path| {
            path.extension()
                .is_some_and(|end| end.eq_ignore_ascii_case("raw"))
        };
        let path = options.output.as_deref().filter(is_raw);
        let path =
            path.ok_or_else(|| Error::settings("raw data needs a file: give -o FILE.raw"))?;
        let unwritable = |cause| Error::output(path, cause);
        execute("strips pack", self, options, |run| {
            run.is_cpu_only = true;
            let cabling = read_cabling(run, &self.cabling)?;
            let events = open_digis(run, &self.digis)?;
            let mut writer = FrdWriter::new(run.create_file(path)?).map_err(unwritable)?;
            let (mut amplitudes, wants_plot) = (Amplitudes::new(), run.wants_plot());
            run.stream(
                events,
                Vec::new(),
                |_| Ok(()),
                |(), origin, rows: Rows| {
                    let id = self.id(origin)?;
                    let packed = with_digis(&rows, origin, |digis| {
                        let drawn = wants_plot.then(|| digis.adc.to_vec());
                        Ok((pack(id, digis, &cabling)?, rows.len(), drawn))
                    });
                    Ok((Vec::new(), packed?))
                },
                |run, _, (event, n_digis, drawn)| {
                    run.report.n_rows += n_digis as u64;
                    amplitudes.0.fill(drawn.unwrap_or_default());
                    writer.write(&event).map_err(unwritable)
                },
            )?;
            run.keep_file(writer.finish().map_err(unwritable)?);
            run.plot(|| amplitudes.plot())
        })
    }
}
