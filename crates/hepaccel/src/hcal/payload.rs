//! One conditions file, read as a table.

use std::path::{Path, PathBuf};

use hcal_conditions::{Era, Kind, Table, Unit};

use super::relay;
use crate::frame::Run;
use crate::{Error, Result};

/// The files with which pedestals or their widths go from ADC counts to fC.
#[derive(Clone, Debug, serde::Serialize)]
#[non_exhaustive]
pub struct Conversion {
    /// The QIE data.
    pub qie_data: PathBuf,
    /// The QIE types. Without them, every channel has its era's usual chip.
    pub qie_types: Option<PathBuf>,
    /// For widths, the pedestals that they belong to.
    pub pedestals: Option<PathBuf>,
}

impl Conversion {
    /// The conversion with these QIE data alone.
    pub fn new(qie_data: impl Into<PathBuf>) -> Self {
        Self {
            qie_data: qie_data.into(),
            qie_types: None,
            pedestals: None,
        }
    }
}

/// Reads the conditions files of one job.
pub(super) struct Payloads {
    pub era: Era,
    /// For files that state none.
    pub unit: Option<Unit>,
}

impl Payloads {
    pub fn read(&self, run: &mut Run, file: &Path, kind: Kind) -> Result<Table> {
        let text = run.read_bytes(file)?;
        // The files of one job may differ in their units, so a file's own holds.
        let read = match Table::read(&text, kind, self.era, None) {
            Err(_) if self.unit.is_some() => Table::read(&text, kind, self.era, self.unit),
            read => read,
        };
        let (table, report) = read.map_err(|cause| Error::in_file(file, cause))?;
        relay(file, &report, &mut run.report);
        Ok(table)
    }

    /// The files as the job's device holds them, in fC if there is a conversion.
    pub fn load<const N: usize>(
        &self,
        run: &mut Run,
        files: [&Path; N],
        kind: Kind,
        conversion: Option<&Conversion>,
    ) -> Result<[Table; N]> {
        let mut tables = Vec::new();
        for file in files {
            tables.push(self.read(run, file, kind)?);
        }
        if let Some(conversion) = conversion {
            self.convert(run, conversion, files.into_iter().zip(&mut tables))?;
        }
        let backend = run.backend()?;
        for (file, table) in files.into_iter().zip(&mut tables) {
            *table = table
                .read_back(backend)
                .map_err(|cause| Error::in_file(file, cause))?;
        }
        Ok(tables.try_into().expect("there is a table for each file"))
    }

    fn convert<'a>(
        &self,
        run: &mut Run,
        conversion: &Conversion,
        tables: impl Iterator<Item = (&'a Path, &'a mut Table)>,
    ) -> Result<()> {
        let qie_data = self.read(run, &conversion.qie_data, Kind::QieData)?;
        let mut optional = |file: &Option<PathBuf>, kind| {
            file.as_ref()
                .map(|file| self.read(run, file, kind))
                .transpose()
        };
        let qie_types = optional(&conversion.qie_types, Kind::QieTypes)?;
        let pedestals = optional(&conversion.pedestals, Kind::Pedestals)?;
        for (file, table) in tables {
            let in_fc = table.in_fc(&qie_data, qie_types.as_ref(), pedestals.as_ref());
            let in_fc = in_fc.map_err(|cause| Error::in_file(file, cause))?;
            let lost = table
                .channels()
                .filter(|&(index, _)| !in_fc.contains(index));
            let lost: Vec<_> = lost.collect();
            if let Some((_, first)) = lost.first() {
                run.report.warn(format!(
                    "{}: {} channels cannot be converted to fC and are left out, such as {first}: \
                     another file lacks them, or their pedestals are off the scale",
                    file.display(),
                    lost.len()
                ));
            }
            *table = in_fc;
        }
        Ok(())
    }
}
