//! The tables that hold for one run, ready for reconstruction.

use std::collections::BTreeMap;
use std::fmt;
use std::sync::{Arc, LazyLock};

use gpu_core::{Batch, DeviceBuffer, EsProduct, Launch, Stream};

use crate::era::{GRID_CELLS, grid_cell};
use crate::kernels::{self, BLOCK, ChannelSetup, ConditionsView, JOINED_PLANES};
use crate::qie::BIN_CENTRES;
use crate::setup::{self, DEFAULT_SAMPLES_TO_ADD, QIE8, QIE11, Sources};
use crate::{
    ChannelId, Era, Error, Kind, Result, Settings, SipmCharacteristics, Status, Table, Unit,
};

const REQUIRED: [Kind; 3] = [Kind::QieData, Kind::Pedestals, Kind::Gains];
/// Either is useless without the other.
const SIPM_KINDS: [Kind; 2] = [Kind::SipmParameters, Kind::SipmCharacteristics];

/// The tables of one run. Share it between threads and devices; each device gets one copy.
///
/// QIE data, pedestals and gains are required. [`assumptions`](Self::assumptions) says what stands
/// in for the other kinds when they are absent.
pub struct Conditions {
    era: Era,
    given: BTreeMap<Kind, Arc<Table>>,
    /// The pedestals and widths that were given in ADC counts, in fC.
    converted: BTreeMap<Kind, Arc<Table>>,
    characteristics: Option<Arc<SipmCharacteristics>>,
    has_qie11: bool,
    setups: Arc<Setups>,
    /// Method 0's copy of the constants, which each device makes for itself from the tables.
    joined: EsProduct<DeviceBuffer<f32>>,
}

/// By grid cell.
struct Setups {
    on_host: Vec<ChannelSetup>,
    on_devices: EsProduct<DeviceBuffer<ChannelSetup>>,
}

impl Setups {
    fn new(on_host: Vec<ChannelSetup>) -> Arc<Self> {
        Arc::new(Self {
            on_host,
            on_devices: EsProduct::new(),
        })
    }
}

impl Conditions {
    /// Joins tables of one era, converting pedestals to fC.
    ///
    /// # Errors
    /// A required kind is absent, a kind is given twice, the eras differ, only one of the SiPM
    /// parameters and characteristics is given, or widths in ADC counts lack their pedestals.
    pub fn new(
        tables: impl IntoIterator<Item = Arc<Table>>,
        characteristics: Option<Arc<SipmCharacteristics>>,
    ) -> Result<Self> {
        Self::reusing(tables, characteristics, &[])
    }

    /// As `new`, sharing what it derives with one of `earlier` that has the same.
    pub(crate) fn reusing(
        tables: impl IntoIterator<Item = Arc<Table>>,
        characteristics: Option<Arc<SipmCharacteristics>>,
        earlier: &[&Self],
    ) -> Result<Self> {
        let _span = tracing::info_span!("hcal.join_conditions").entered();
        let mut given = BTreeMap::new();
        for table in tables {
            if let Some(other) = given.insert(table.kind(), table) {
                return Err(Error::RepeatedKind { kind: other.kind() });
            }
        }
        let mut conditions = Self {
            era: check(&given, characteristics.is_some())?,
            given,
            converted: BTreeMap::new(),
            characteristics,
            has_qie11: false,
            setups: Setups::new(Vec::new()),
            joined: EsProduct::new(),
        };
        let mut channels = conditions.era.channels().iter();
        conditions.has_qie11 = channels.any(|&(index, _)| conditions.chip(index) == Some(QIE11));
        let in_adc = conditions
            .given
            .values()
            .filter(|table| table.unit() == Some(Unit::Adc));
        conditions.converted = in_adc
            .map(|table| Ok((table.kind(), conditions.in_fc(table, earlier)?)))
            .collect::<Result<_>>()?;
        let setups = Sources {
            era: conditions.era,
            tables: &|kind| conditions.table(kind).map(Arc::as_ref),
            characteristics: conditions.sipm_characteristics().map(Arc::as_ref),
        }
        .join();
        let bytes = bytemuck::cast_slice::<ChannelSetup, u8>;
        let mut earlier = earlier.iter().map(|other| &other.setups);
        let same = earlier.find(|other| bytes(&other.on_host) == bytes(&setups));
        conditions.setups = same.cloned().unwrap_or_else(|| Setups::new(setups));
        Ok(conditions)
    }

    fn in_fc(&self, table: &Table, earlier: &[&Self]) -> Result<Arc<Table>> {
        let kind = table.kind();
        let means = kind.means().unwrap_or(kind);
        let inputs = |of: &Self| {
            [kind, means, Kind::QieData, Kind::QieTypes].map(|kind| of.given(kind).map(Arc::as_ptr))
        };
        if let Some(same) = earlier.iter().find(|other| inputs(other) == inputs(self)) {
            return Ok(same.converted[&kind].clone());
        }
        let [types, means] = [Kind::QieTypes, means].map(|kind| self.given(kind).map(Arc::as_ref));
        Ok(Arc::new(table.in_fc(
            &self.given[&Kind::QieData],
            types,
            means,
        )?))
    }

    fn chip(&self, index: usize) -> Option<u32> {
        setup::chip(self.era, self.given(Kind::QieTypes).map(Arc::as_ref), index)
    }

    /// The era of every table.
    pub fn era(&self) -> Era {
        self.era
    }

    /// The table of a kind, if there is one. Pedestals and their widths are in fC.
    pub fn table(&self, kind: Kind) -> Option<&Arc<Table>> {
        self.converted.get(&kind).or(self.given(kind))
    }

    /// The SiPM characteristics, if there are any.
    pub fn sipm_characteristics(&self) -> Option<&Arc<SipmCharacteristics>> {
        self.characteristics.as_ref()
    }

    /// A sentence for each absent kind that reconstruction under `settings` would have used, saying
    /// what stands in for it.
    pub fn assumptions(&self, settings: &Settings) -> Vec<String> {
        self.stand_ins(&[
            (Kind::QieTypes, true),
            (Kind::RespCorrs, true),
            (Kind::SipmParameters, true),
            (Kind::EffectivePedestals, settings.effective_pedestals),
            (Kind::RecoParams, settings.samples_to_add.is_none()),
            (Kind::ChannelQuality, settings.quality_mask != 0),
        ])
    }

    /// A sentence for each kind that is marked as in use, but absent.
    pub(crate) fn stand_ins(&self, kinds: &[(Kind, bool)]) -> Vec<String> {
        let chip = match setup::default_chip(self.era) {
            QIE8 => "QIE8",
            _ => "QIE11",
        };
        let sentence = |kind| {
            let stand_in = match kind {
                Kind::SipmParameters | Kind::EffectivePedestals if !self.has_qie11 => return None,
                Kind::QieTypes => &format!("every channel is a {chip}, as in {}", self.era),
                Kind::SipmParameters => "SiPM saturation is not corrected",
                Kind::EffectivePedestals => "QIE11 channels subtract the plain pedestal",
                Kind::RecoParams => &format!("{DEFAULT_SAMPLES_TO_ADD} samples are added"),
                Kind::ChannelQuality => "no channel is masked",
                _ => "every factor is 1",
            };
            Some(format!("no {kind}: {stand_in}"))
        };
        let absent = kinds
            .iter()
            .filter(|(kind, is_used)| *is_used && self.given(*kind).is_none());
        absent.filter_map(|&(kind, _)| sentence(kind)).collect()
    }

    pub(crate) fn given(&self, kind: Kind) -> Option<&Arc<Table>> {
        self.given.get(&kind)
    }

    /// The tables that method 0 reads per capacitor: QIE data, pedestals, effective pedestals (the
    /// plain ones again if there are none) and gains.
    pub(crate) fn per_capacitor(&self) -> [&Table; 4] {
        let [qie_data, pedestals, gains] =
            REQUIRED.map(|kind| &**self.table(kind).expect("checked when joined"));
        [
            qie_data,
            pedestals,
            self.table(Kind::EffectivePedestals)
                .map_or(pedestals, Arc::as_ref),
            gains,
        ]
    }

    #[inline(always)]
    pub(crate) fn setup(&self, raw_id: u32) -> ChannelSetup {
        match ChannelId::decode(raw_id).and_then(grid_cell) {
            Some(cell) => self.setups.on_host[cell],
            None => ChannelSetup::failed(Status::UnknownChannel),
        }
    }

    /// Method 0's constants on the stream's device, laid out as `joined.cuh` says.
    pub(crate) fn joined(&self, stream: &Stream) -> Result<&DeviceBuffer<f32>> {
        self.joined.get(stream, |stream| {
            let joined = DeviceBuffer::new(4 * JOINED_PLANES as usize * GRID_CELLS, stream)?;
            let mut batch = stream.batch();
            let arguments = kernels::HcalJoin {
                conditions: self.view(&mut batch)?,
                joined: batch.output(&joined).cast(),
            };
            // SAFETY: there is a setup and an element of each plane for every cell.
            unsafe { batch.launch(Launch::covering(GRID_CELLS, BLOCK), arguments)? };
            batch.submit()?;
            Ok(joined)
        })
    }

    /// What the kernels of `batch` read. Tables that its device lacks are uploaded first.
    pub(crate) fn view<'a>(&'a self, batch: &mut Batch<'a>) -> Result<ConditionsView> {
        static CENTRES: LazyLock<EsProduct<DeviceBuffer<f32>>> = LazyLock::new(EsProduct::new);
        let stream = batch.stream().clone();
        let centres = CENTRES.get(&stream, |stream| {
            DeviceBuffer::from_slice(&BIN_CENTRES, stream)
        })?;
        let setups = self.setups.on_devices.get(&stream, |stream| {
            DeviceBuffer::from_slice(&self.setups.on_host, stream)
        })?;
        let [qie_data, pedestals, effective, gains] = self
            .per_capacitor()
            .map(|table| table.on_device(&stream).map(|on_device| on_device.values()));
        Ok(ConditionsView {
            bin_centres: batch.input(centres),
            setups: batch.input(setups),
            qie_data: batch.input(qie_data?),
            pedestals: batch.input(pedestals?).cast(),
            effective_pedestals: batch.input(effective?).cast(),
            gains: batch.input(gains?).cast(),
        })
    }
}

/// The era of tables that are enough for reconstruction.
fn check(tables: &BTreeMap<Kind, Arc<Table>>, has_characteristics: bool) -> Result<Era> {
    let has = |kind: &Kind| match kind {
        Kind::SipmCharacteristics => has_characteristics,
        _ => tables.contains_key(kind),
    };
    let sipm_kinds = SIPM_KINDS
        .into_iter()
        .filter(|_| SIPM_KINDS.iter().any(has));
    let kinds: Vec<_> = REQUIRED
        .into_iter()
        .chain(sipm_kinds)
        .filter(|kind| !has(kind))
        .collect();
    if !kinds.is_empty() {
        return Err(Error::MissingKinds { kinds });
    }
    let era = tables[&Kind::QieData].era();
    for (&kind, table) in tables {
        table.expect(&[kind], era)?;
    }
    Ok(era)
}

impl fmt::Debug for Conditions {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Conditions")
            .field("tables", &self.given.values())
            .finish_non_exhaustive()
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::simulate::{FIRST_RUN, SECOND_RUN, Simulation};

    #[test]
    fn new_gains_leave_the_joined_setups_shared_and_new_factors_do_not() {
        let simulation = Simulation::new(Era::Run1, 1);
        let [first, second] = [FIRST_RUN, SECOND_RUN].map(|run| simulation.conditions(run));
        let shares_without = |left_out| {
            let kept = second
                .given
                .values()
                .filter(|table| table.kind() != left_out);
            let next = Conditions::reusing(kept.cloned(), None, &[first]).unwrap();
            Arc::ptr_eq(&next.setups, &first.setups)
        };
        assert!(shares_without(Kind::LutCorrs));
        assert!(!shares_without(Kind::RespCorrs));
    }
}
