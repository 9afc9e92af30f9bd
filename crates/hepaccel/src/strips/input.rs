//! The tables that several strip jobs read.

use std::path::{Path, PathBuf};

use hep_tables::{EventId, Rows, Schema};
use sistrip_clusters::{Cabling, CablingColumns, Digis};

use crate::frame::{Origin, Run, Source};
use crate::plot::{Histogram, Marks, Plot};
use crate::{Error, Result};

pub(super) fn read_cabling(run: &Run, path: &Path) -> Result<Cabling> {
    let rows = run.read_table(
        path,
        &Schema::new(["det_id", "apv_pair", "fed_id", "fed_ch"]),
    )?;
    let cabling = Cabling::new(CablingColumns {
        det_id: &rows.column("det_id")?,
        apv_pair: &rows.column("apv_pair")?,
        fed_id: &rows.column("fed_id")?,
        fed_ch: &rows.column("fed_ch")?,
    });
    cabling.map_err(|cause| Error::in_rows(&rows, cause.row(), EventId::default(), cause))
}

pub(super) fn open_digis<'a>(run: &Run, names: &[PathBuf]) -> Result<Source<'a, Rows>> {
    Ok(run
        .open_events(names, &Schema::new(["det_id", "strip", "adc"]))?
        .1)
}

/// Hands an event's digis to `work`, and names the line of one that it refuses.
pub(super) fn with_digis<T>(
    rows: &Rows,
    origin: &Origin,
    work: impl FnOnce(Digis<'_>) -> sistrip_clusters::Result<T>,
) -> Result<T> {
    let digis = Digis {
        det_id: &rows.column("det_id")?,
        strip: &rows.column("strip")?,
        adc: &rows.column("adc")?,
    };
    work(digis).map_err(|cause| Error::in_rows(rows, cause.row(), origin.id, cause))
}

/// The spectrum of a run's digis.
pub(super) struct Amplitudes(pub Histogram);

impl Amplitudes {
    pub fn new() -> Self {
        Self(Histogram::new(0.0..256.0, 128))
    }

    pub fn plot(self) -> Plot {
        Plot {
            title: "Strip digis".to_owned(),
            labels: ["amplitude, ADC counts", "digis"],
            marks: Marks::Histogram(self.0),
        }
    }
}

/// Histograms side by side, each with its title and its axes' labels.
pub(super) fn side_by_side(title: &str, histograms: [([&str; 3], Histogram); 2]) -> Plot {
    let panel = |([title, labels @ ..], histogram): ([&str; 3], _)| {
        Some(Plot {
            title: title.to_owned(),
            labels: labels.map(str::to_owned),
            marks: Marks::Histogram(histogram),
        })
    };
    Plot::panels(title, 2, histograms.map(panel).into())
}
