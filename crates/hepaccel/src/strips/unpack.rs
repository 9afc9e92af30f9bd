//! `strips unpack`.

use std::path::PathBuf;

use sistrip_clusters::{DropSummary, Settings, Unpacked, Unpacker};

use super::input::{open_raw, read_cabling, warn_of_drops};
use crate::columns::{Table, table};
use crate::plot::{Histogram, Marks, Plot};
use crate::run::execute;
use crate::{Error, Job, Options, Report, Result};

/// Unpacks FED raw data to digis.
#[derive(Clone, Debug)]
#[non_exhaustive]
pub struct Unpack {
    /// An FRD file.
    pub raw: PathBuf,
    /// A table of `det_id,apv_pair,fed_id,fed_ch`. With it, strips are numbered within modules.
    pub cabling: Option<PathBuf>,
    /// Only the checks on raw data have an effect.
    pub settings: Settings,
}

impl Unpack {
    /// The job without cabling, with default settings.
    pub fn new(raw: impl Into<PathBuf>) -> Self {
        Self {
            raw: raw.into(),
            cabling: None,
            settings: Settings::default(),
        }
    }

    fn columns(&self, digis: Unpacked) -> Table {
        let mut columns = table! { "fed_id": digis.fed_id, "fed_ch": digis.fed_ch, "strip": digis.strip, "adc": digis.adc };
        if self.cabling.is_some() {
            columns.extend(table! { "det_id": digis.det_id.unwrap_or_default() });
        }
        columns
    }
}

impl Job for Unpack {
    fn run(&self, options: &Options) -> Result<Report> {
        execute(options, |run| {
            let cabling = read_cabling(run, self.cabling.as_deref())?;
            let mut unpacker = Unpacker::new(cabling.as_ref(), self.settings.clone(), run.backend)
                .map_err(Error::settings)?;
            let (mut drops, mut amplitudes) =
                (DropSummary::default(), Histogram::new(0.0..256.0, 128));
            let (events, sink) = (
                open_raw(run, &self.raw)?,
                run.sink(self.columns(Unpacked::default())),
            );
            run.each_event(events, vec![sink], |_, id, event| {
                let digis = unpacker
                    .run(&event)
                    .map_err(|cause| Error::in_event(&self.raw, id, cause))?;
                drops.add(&digis.dropped);
                amplitudes.fill(digis.adc.iter().copied());
                Ok(vec![self.columns(digis)])
            })?;
            warn_of_drops(run, &drops);
            run.plot(|| Plot {
                title: "Strip digis".to_owned(),
                labels: ["amplitude, ADC counts", "digis"],
                marks: Marks::Histogram(amplitudes),
            })
        })
    }
}
