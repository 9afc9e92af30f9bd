//! The tables that hold for one run, ready for reconstruction.

use std::collections::BTreeMap;
use std::fmt;
use std::sync::{Arc, LazyLock};

use gpu_core::{Batch, DeviceBuffer, EsProduct};

use crate::era::grid_cell;
use crate::kernels::{ChannelSetup, ConditionsView};
use crate::qie::{BIN_CENTRES, Coder};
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
    /// The pedestals that were given in ADC counts, in fC.
    converted: BTreeMap<Kind, Arc<Table>>,
    characteristics: Option<Arc<SipmCharacteristics>>,
    has_qie11: bool,
    setups: Vec<ChannelSetup>,
    setups_on_devices: EsProduct<DeviceBuffer<ChannelSetup>>,
}

impl Conditions {
    /// Joins tables of one era, converting pedestals to fC.
    ///
    /// # Errors
    /// A required kind is absent, a kind is given twice, the eras differ, or only one of the SiPM
    /// parameters and characteristics is given.
    pub fn new(
        tables: impl IntoIterator<Item = Arc<Table>>,
        characteristics: Option<Arc<SipmCharacteristics>>,
    ) -> Result<Self> {
        Self::reusing(tables, characteristics, &[])
    }

    /// As `new`, taking converted pedestals from one of `earlier` if it has the same inputs.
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
            setups: Vec::new(),
            setups_on_devices: EsProduct::new(),
        };
        let mut channels = conditions.era.channels().iter();
        conditions.has_qie11 = channels.any(|&(index, _)| conditions.chip(index) == Some(QIE11));
        let in_adc = conditions
            .given
            .values()
            .filter(|table| table.unit() == Some(Unit::Adc));
        conditions.converted = in_adc
            .map(|table| (table.kind(), conditions.in_fc(table, earlier)))
            .collect();
        conditions.setups = Sources {
            era: conditions.era,
            tables: &|kind| conditions.table(kind).map(Arc::as_ref),
            characteristics: conditions.sipm_characteristics().map(Arc::as_ref),
        }
        .join();
        Ok(conditions)
    }

    fn in_fc(&self, pedestals: &Table, earlier: &[&Self]) -> Arc<Table> {
        let kind = pedestals.kind();
        let inputs = |of: &Self| {
            [kind, Kind::QieData, Kind::QieTypes].map(|kind| of.given(kind).map(Arc::as_ptr))
        };
        if let Some(same) = earlier.iter().find(|other| inputs(other) == inputs(self)) {
            return same.converted[&kind].clone();
        }
        let mut converted = Table::empty(kind, self.era, Unit::Fc);
        for (index, _) in pedestals.channels() {
            if let Some(row) = self.row_in_fc(pedestals, index) {
                converted
                    .insert(index)
                    .copy_from_slice(&row.map(f32::to_bits));
            }
        }
        Arc::new(converted)
    }

    fn row_in_fc(&self, pedestals: &Table, index: usize) -> Option<[f32; 8]> {
        let coder = Coder::new(
            self.chip(index)? == QIE8,
            self.given[&Kind::QieData].get(index)?,
        );
        let mut row: [f32; 8] = pedestals.get(index)?.try_into().ok()?;
        for cap in 0..4 {
            (row[cap], row[4 + cap]) = coder.pedestal_in_fc(row[cap], row[4 + cap], cap)?;
        }
        Some(row)
    }

    fn chip(&self, index: usize) -> Option<u32> {
        setup::chip(self.era, self.given(Kind::QieTypes).map(Arc::as_ref), index)
    }

    /// The era of every table.
    pub fn era(&self) -> Era {
        self.era
    }

    /// The table of a kind, if there is one. Pedestals are in fC, whatever they were given in.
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
        let has_qie11 = self.has_qie11;
        let chip = if setup::default_chip(self.era) == QIE8 {
            "QIE8"
        } else {
            "QIE11"
        };
        let stand_ins = [
            (
                Kind::QieTypes,
                true,
                format!("every channel is a {chip}, as in {}", self.era),
            ),
            (Kind::RespCorrs, true, "every factor is 1".into()),
            (
                Kind::SipmParameters,
                has_qie11,
                "SiPM saturation is not corrected".into(),
            ),
            (
                Kind::EffectivePedestals,
                has_qie11 && settings.effective_pedestals,
                "QIE11 channels subtract the plain pedestal".into(),
            ),
            (
                Kind::RecoParams,
                settings.samples_to_add.is_none(),
                format!("{DEFAULT_SAMPLES_TO_ADD} samples are added"),
            ),
        ];
        let in_use = stand_ins
            .into_iter()
            .filter(|(kind, is_used, _)| *is_used && self.given(*kind).is_none());
        in_use
            .map(|(kind, _, stand_in)| format!("no {kind}: {stand_in}"))
            .collect()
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
            Some(cell) => self.setups[cell],
            None => ChannelSetup::failed(Status::UnknownChannel),
        }
    }

    /// What the kernels of `batch` read. Tables that its device lacks are uploaded first.
    pub(crate) fn view<'a>(&'a self, batch: &mut Batch<'a>) -> Result<ConditionsView> {
        static CENTRES: LazyLock<EsProduct<DeviceBuffer<f32>>> = LazyLock::new(EsProduct::new);
        let stream = batch.stream().clone();
        let centres = CENTRES.get(&stream, |stream| {
            DeviceBuffer::from_slice(&BIN_CENTRES, stream)
        })?;
        let setups = self.setups_on_devices.get(&stream, |stream| {
            DeviceBuffer::from_slice(&self.setups, stream)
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
    let expected = tables[&Kind::QieData].era();
    match tables.values().find(|table| table.era() != expected) {
        Some(other) => Err(Error::MixedEras {
            kind: other.kind(),
            era: other.era(),
            expected,
        }),
        None => Ok(expected),
    }
}

impl fmt::Debug for Conditions {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Conditions")
            .field("tables", &self.given.values())
            .finish_non_exhaustive()
    }
}
