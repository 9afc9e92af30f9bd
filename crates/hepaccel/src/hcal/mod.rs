//! HCAL conditions and method-0 reconstruction.

mod reco;
mod table;

use std::collections::BTreeMap;
use std::path::Path;

use hcal_conditions::ChannelId;
pub use hcal_conditions::{Era, Kind, Settings, Unit};
pub use reco::Reco;
pub use table::Table;

use crate::Report;
use crate::plot::{Marks, Plot};

/// Passes on what the reader of a conditions file skipped or doubted.
fn relay(file: &Path, read: &hcal_conditions::Report, report: &mut Report) {
    let line = format!("{}: {read}", file.display());
    if read.missing > 0 {
        report.warn(line);
    } else {
        report.notes.push(line);
    }
    for warning in &read.warnings {
        report.warn(format!("{}: {warning}", file.display()));
    }
}

/// The mean of some values in each tower.
#[derive(Default)]
struct TowerMap(BTreeMap<(i32, i32), (f64, f64)>);

impl TowerMap {
    fn add(&mut self, channel: ChannelId, value: f64) {
        let (sum, count) = self.0.entry((channel.ieta(), channel.iphi())).or_default();
        *sum += value;
        *count += 1.0;
    }

    fn plot(self, title: String) -> Plot {
        let cell = |((ieta, iphi), (sum, count)): ((i32, i32), (f64, f64))| {
            ((ieta.into(), iphi.into()), sum / count)
        };
        Plot {
            title,
            labels: ["ieta", "iphi"],
            marks: Marks::Map(self.0.into_iter().map(cell).collect()),
        }
    }
}
