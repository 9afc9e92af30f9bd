//! `strips unpack`.

use std::path::PathBuf;

use sistrip_clusters::{DropSummary, Settings, Unpacked, Unpacker};

use super::Damage;
use super::input::{Amplitudes, read_cabling};
use crate::columns::{Table, table};
use crate::frame::execute;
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
    /// What to do about damaged data.
    pub damage: Damage,
}

impl Unpack {
    /// The job without cabling, with default settings.
    pub fn new(raw: impl Into<PathBuf>) -> Self {
        Self {
            raw: vec![raw.into()],
            cabling: None,
            settings: Settings::default(),
            damage: Damage::default(),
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
            let cabling = self
                .cabling
                .as_ref()
                .map(|path| read_cabling(run, path))
                .transpose()?;
            let (mut drops, mut amplitudes) = (DropSummary::default(), Amplitudes::new());
            let events = self.damage.open(run, &self.raw)?;
            let sinks = self
                .damage
                .sinks(run.sink(self.columns(Unpacked::default())));
            let wants_plot = run.wants_plot();
            run.stream(
                events,
                sinks,
                |backend| {
                    Unpacker::new(cabling.as_ref(), self.settings.clone(), backend)
                        .map_err(Error::settings)
                },
                |unpacker, origin, event| {
                    let mut digis = unpacker.run(&event).map_err(|cause| origin.blame(cause))?;
                    let dropped = std::mem::take(&mut digis.dropped);
                    let drawn = wants_plot.then(|| digis.adc.clone());
                    Ok((
                        self.damage.tables(self.columns(digis), &dropped),
                        (dropped, drawn),
                    ))
                },
                |_, _, (dropped, adc)| {
                    drops.add(&dropped);
                    amplitudes.0.fill(adc.unwrap_or_default());
                    Ok(())
                },
            )?;
            self.damage.warn(run, &drops);
            run.plot(|| amplitudes.plot())
        })
    }
}
