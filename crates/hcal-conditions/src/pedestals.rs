//! Pedestals and their widths, from ADC counts to fC.

use crate::qie::Coder;
use crate::setup::{self, QIE8};
use crate::{Error, Kind, Result, Table, Unit};

impl Table {
    /// These pedestals or pedestal widths in fC, on each channel's own scale.
    ///
    /// Without `qie_types`, every channel has the era's usual chip. Widths are multiplied by the
    /// size of the bin that the pedestal lies in, so they need `pedestals`, in either unit. A
    /// channel is missing from the result if another table lacks it, or its pedestal is off the
    /// scale. Rows of other parts of HCAL are left out.
    ///
    /// # Errors
    /// A table is of the wrong kind or era, or widths come without `pedestals`.
    pub fn in_fc(
        &self,
        qie_data: &Self,
        qie_types: Option<&Self>,
        pedestals: Option<&Self>,
    ) -> Result<Self> {
        let (kind, era) = (self.kind(), self.era());
        let means = match kind.means() {
            Some(needed) => pedestals.ok_or(Error::WidthsAlone { kind, needed })?,
            None => self,
        };
        let mean_kinds = [Kind::Pedestals, Kind::EffectivePedestals];
        means.expect(&mean_kinds, era)?;
        qie_data.expect(&[Kind::QieData], era)?;
        qie_types.map_or(Ok(()), |types| types.expect(&[Kind::QieTypes], era))?;

        let convert = |index| {
            let row = self.get(index)?;
            if self.unit() == Some(Unit::Fc) {
                return Some(row.to_vec());
            }
            let is_qie8 = setup::chip(era, qie_types, index)? == QIE8;
            let coder = Coder::new(is_qie8, qie_data.get(index)?);
            let mut bins = [(0.0, 0.0); 4];
            for (cap, (bin, &mean)) in bins.iter_mut().zip(means.get(index)?).enumerate() {
                *bin = match means.unit() {
                    Some(Unit::Adc) => coder.interpolate(mean, cap)?,
                    _ => (mean, coder.step_at(mean, cap)),
                };
            }
            let in_fc = |(j, &value): (usize, &f32)| match (kind.means(), j) {
                (Some(_), _) => value * bins[j / 4].1 * bins[j % 4].1,
                (None, ..4) => bins[j].0,
                (None, _) => value * bins[j - 4].1,
            };
            let converted: Vec<_> = row.iter().enumerate().map(in_fc).collect();
            converted.iter().all(|x| x.is_finite()).then_some(converted)
        };
        let mut converted = Self::empty(kind, era, Unit::Fc);
        for (index, _) in self.channels() {
            if let Some(row) = convert(index) {
                let words = bytemuck::cast_slice(&row);
                converted.insert(index).copy_from_slice(words);
            }
        }
        Ok(converted)
    }

    /// A channel's four widths, from a table of pedestals or of their covariances.
    pub(crate) fn widths(&self, index: usize) -> Option<[f32; 4]> {
        let row = self.get(index)?;
        Some([0, 1, 2, 3].map(|cap| match self.kind().means() {
            Some(_) => row[5 * cap].sqrt(),
            None => row[4 + cap],
        }))
    }
}
