//! An event of triplet seeding, in the form that both back ends read.

use crate::detector::DetectorModel;
use crate::error::Result;
use crate::export::{ExportedHits, Grid};
use crate::kernels::Cuts;
use crate::settings::TripletSettings;

/// Checked settings and hits.
#[derive(Debug)]
pub(crate) struct Job {
    pub settings: TripletSettings,
    pub hits: ExportedHits,
}

/// How a [`Job`] runs on one detector model.
#[derive(Debug)]
pub(crate) struct Plan {
    pub grid: Grid,
    pub cuts: Cuts,
}

impl Job {
    /// A job without hits.
    pub fn new(settings: TripletSettings) -> Result<Self> {
        settings.check()?;
        Ok(Self {
            settings,
            hits: ExportedHits::default(),
        })
    }

    pub fn plan(&self, model: &DetectorModel) -> Result<Plan> {
        Ok(Plan {
            grid: self.hits.grid(model)?,
            cuts: self.settings.cuts(self.hits.has_widths),
        })
    }
}
