//! `hcal lut`.

use std::collections::BTreeMap;
use std::path::PathBuf;

use hcal_conditions::{LutBuilder, LutSettings, Luts, Status};
use hep_tables::Values;

use super::by_channel;
use super::intervals::Intervals;
use crate::columns::table;
use crate::frame::execute;
use crate::plot::{Curve, Marks, Plot};
use crate::{Error, Job, Options, Report, Result};

const RINGS_DRAWN: [i32; 5] = [1, 10, 18, 24, 28];

/// Builds the trigger's linearisation table of every channel.
#[derive(Clone, Debug, serde::Serialize)]
#[non_exhaustive]
pub struct Lut {
    /// The manifest of conditions files, in YAML or, if named `.toml`, in TOML.
    pub conditions: PathBuf,
    /// The run whose conditions apply. By default, the manifest's latest do.
    pub run: Option<u32>,
    /// The options of the tables.
    pub settings: LutSettings,
}

impl Lut {
    /// The job with default settings.
    pub fn new(conditions: impl Into<PathBuf>) -> Self {
        Self {
            conditions: conditions.into(),
            run: None,
            settings: LutSettings::default(),
        }
    }
}

impl Job for Lut {
    fn run(&self, options: &Options) -> Result<Report> {
        execute("hcal lut", self, options, |run| {
            let mut intervals = Intervals::open(&run.inputs, &self.conditions, LutBuilder::KINDS)?;
            let number = self.run.unwrap_or(intervals.latest_run);
            let conditions = intervals.of_run(number, &mut run.report)?;
            let builder = LutBuilder::new(self.settings.clone(), run.backend()?);
            let luts = builder.map_err(Error::settings)?.run(&conditions);
            let luts = luts.map_err(|cause| Error::in_file(&self.conditions, cause))?;
            summarise(&luts, number, &mut run.report);
            let tables = (0..luts.channel.len()).map(|i| luts.table(i).iter().copied());
            let columns = table! {
                "status": luts.status.iter().map(|status| status.name()).collect::<Vec<_>>(),
                "lut": Values::lists(tables),
            };
            run.write_result(&by_channel(intervals.era, &luts.channel, columns))?;
            run.plot(|| plot(&luts, number))
        })
    }
}

fn summarise(luts: &Luts, run: u32, report: &mut Report) {
    let mut counts = BTreeMap::new();
    for (&status, &channel) in luts.status.iter().zip(&luts.channel) {
        counts.entry(status).or_insert((0, channel)).0 += 1;
    }
    let phrases = counts
        .iter()
        .map(|(status, (count, _))| format!("{count} {status}"));
    let phrases = phrases.collect::<Vec<_>>().join(", ");
    report
        .notes
        .push(format!("tables for run {run}: {phrases}"));
    report.warnings.extend_from_slice(&luts.assumptions);
    for (status, (count, first)) in counts {
        if !matches!(status, Status::Ok | Status::Masked) {
            report.warn(format!(
                "{status}: no table for {count} of the channels, such as {first}"
            ));
        }
    }
}

fn plot(luts: &Luts, run: u32) -> Plot {
    let curve = |ring| {
        let is_shown = |&i: &usize| luts.channel[i].ieta() == ring && luts.status[i] == Status::Ok;
        let i = (0..luts.channel.len()).find(is_shown)?;
        let levels = luts
            .table(i)
            .iter()
            .map(|entry| f64::from(entry & Luts::ENERGY_BITS));
        let points = (0..).map(f64::from).zip(levels).collect();
        Some(Curve::line(luts.channel[i].to_string(), points))
    };
    Plot {
        title: format!("HCAL trigger tables of some channels, run {run}"),
        labels: ["ADC code", "entry, without its flags"],
        marks: Marks::Curves(RINGS_DRAWN.into_iter().filter_map(curve).collect()),
    }
}
