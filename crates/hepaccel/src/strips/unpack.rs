//! `strips unpack`.

use std::path::PathBuf;

use sistrip_clusters::{DropSummary, Settings, Unpacked, Unpacker};

use super::input::{open_raw, read_cabling, warn_of_drops};
use crate::columns::{Table, table};
use crate::frame::execute;
use crate::plot::{Histogram, Marks, Plot};
use crate::{Error, Job, Options, Report, Result};

/// Unpacks FED raw data to digis.
#[derive(Clone, Debug, serde::Serialize)]
#[non_exhaustive]
pub struct Unpack {
    /// FRD files.
    pub raw: Vec<PathBuf>,
    /// A table of `det_id,apv_pair,fed_id,fed_ch`. With it, strips are numbered within modules.
    pub cabling: Option<PathBuf>,
    /// Only the checks on raw data have an effect.
    pub settings: Settings,
}

impl Unpack {
    /// The job without cabling, with default settings.
    pub fn new(raw: impl Into<PathBuf>) -> Self {
        Self {
            raw: vec![raw.into()],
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
        execute("strips unpack", self, options, |run| {
            let cabling = read_cabling(run, self.cabling.as_deref())?;
            let (mut drops, mut amplitudes) =
                (DropSummary::default(), Histogram::new(0.0..256.0, 128));
            let (events, sink) = (
                open_raw(run, &self.raw)?,
                run.sink(self.columns(Unpacked::default())),
            );
            let wants_plot = run.wants_plot();
            run.stream(
                events,
                vec![sink],
                |backend| {
                    Unpacker::new(cabling.as_ref(), self.settings.clone(), backend)
                        .map_err(Error::settings)
                },
                |unpacker, origin, event| {
                    let mut digis = unpacker.run(&event).map_err(|cause| origin.blame(cause))?;
                    let tally = (
                        std::mem::take(&mut digis.dropped),
                        wants_plot.then(|| digis.adc.clone()),
                    );
                    Ok((vec![self.columns(digis)], tally))
                },
                |_, _, (dropped, adc)| {
                    drops.add(&dropped);
                    amplitudes.fill(adc.unwrap_or_default());
                    Ok(())
                },
            )?;
            warn_of_drops(run, &drops);
            run.plot(|| Plot {
                title: "Strip digis".to_owned(),
                labels: ["amplitude, ADC counts", "digis"],
                marks: Marks::Histogram(amplitudes),
            })
        })
    }
}
