//! `splines pack`.

use spline_monolith::format::write_packed;

use super::Input;
use crate::frame::execute;
use crate::plot::{Marks, Plot};
use crate::{Error, Job, Options, Report, Result};

/// Writes splines as a monolith that loads at the speed of the disk.
#[derive(Clone, Debug, serde::Serialize)]
#[non_exhaustive]
pub struct Pack {
    /// The splines.
    pub input: Input,
}

impl Pack {
    /// The job for these splines.
    pub fn new(input: Input) -> Self {
        Self { input }
    }
}

impl Job for Pack {
    fn run(&self, options: &Options) -> Result<Report> {
        let path = options.output.as_deref().ok_or_else(|| {
            Error::settings("a packed monolith needs a file: add -o FILE.splines")
        })?;
        if ["csv", "root", "parquet"].contains(&hep_tables::extension(path).as_str()) {
            return Err(Error::output(
                path,
                "a packed monolith has a format of its own: name it FILE.splines",
            ));
        }
        execute("splines pack", self, options, |run| {
            let monolith = self.input.load(run)?;
            write_packed(&monolith, run.create(path)?)
                .map_err(|cause| Error::output(path, cause))?;
            run.report.n_events = monolith.n_events() as u64;
            run.report.n_rows = run.report.n_events;
            run.plot(|| {
                let counts = monolith.dials().iter().zip(monolith.response_counts());
                let bars = counts
                    .map(|(dial, count)| (dial.name.clone(), count as f64))
                    .collect();
                Plot {
                    title: "Events that respond to each dial".to_owned(),
                    labels: ["dial", "events"],
                    marks: Marks::Bars(bars),
                }
            })
        })
    }
}
