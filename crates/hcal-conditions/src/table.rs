//! One kind of conditions, flattened by dense index, on the host and on each device.

use std::fmt;

use gpu_core::{Backend, DeviceBuffer, EsProduct, Stream};

use crate::kind::Domain;
use crate::{ChannelId, Era, Error, Kind, Result, Unit};

const MASK_BITS: usize = u32::BITS as usize;

/// The values of one [`Kind`] for the barrel and endcap, flattened barrel first.
///
/// Value `j` of the channel with dense index `i` is element `kind.width() * i + j`. Slots without a
/// row hold zeros, and a presence mask tells them apart. It prints as a conditions file.
pub struct Table {
    kind: Kind,
    era: Era,
    unit: Option<Unit>,
    width: usize,
    words: Vec<u32>,
    presence: Vec<u32>,
    pub(crate) extras: Extras,
    on_devices: EsProduct<DeviceTable>,
}

/// What a file holds besides barrel and endcap channels, kept so that it can be written back.
#[derive(Clone, Default, PartialEq)]
pub(crate) struct Extras {
    /// The rows of other parts of HCAL, a line each.
    pub other_rows: String,
    pub rct_lsb: Option<f32>,
    pub nominal_gain: Option<f32>,
}

/// A [`Table`] in a GPU's memory.
#[derive(Debug)]
pub struct DeviceTable {
    values: DeviceBuffer<f32>,
    presence: DeviceBuffer<u32>,
}

impl DeviceTable {
    /// The flat array. An integer column holds the integer's own 32 bits.
    pub fn values(&self) -> &DeviceBuffer<f32> {
        &self.values
    }

    /// Bit `i % 32` of word `i / 32` is set if the table has the channel with dense index `i`.
    pub fn presence(&self) -> &DeviceBuffer<u32> {
        &self.presence
    }
}

/// One value of each channel that a table has.
#[derive(Clone, Debug, PartialEq)]
pub enum Column {
    /// A measured value.
    Float(Vec<f32>),
    /// A type or a packed word.
    Integer(Vec<i64>),
}

impl Table {
    /// A table without a channel. `unit` counts only for pedestals.
    pub(crate) fn empty(kind: Kind, era: Era, unit: Unit) -> Self {
        Self {
            kind,
            era,
            unit: kind.has_unit().then_some(unit),
            width: kind.width(),
            words: vec![0; kind.width() * era.slots()],
            presence: vec![0; era.slots().div_ceil(MASK_BITS)],
            extras: Extras::default(),
            on_devices: EsProduct::new(),
        }
    }

    /// Checks that the table is of one of `kinds`, and of `era`.
    pub(crate) fn expect(&self, kinds: &[Kind], era: Era) -> Result<()> {
        let kind = self.kind;
        if !kinds.contains(&kind) {
            return Err(Error::WrongKind {
                kind,
                expected: kinds[0],
            });
        }
        if self.era != era {
            return Err(Error::MixedEras {
                kind,
                era: self.era,
                expected: era,
            });
        }
        Ok(())
    }

    /// Marks a channel as present, and returns its row, zeroed.
    pub(crate) fn insert(&mut self, index: usize) -> &mut [u32] {
        self.presence[index / MASK_BITS] |= 1 << (index % MASK_BITS);
        let row = &mut self.words[self.width * index..][..self.width];
        row.fill(0);
        row
    }

    pub(crate) fn words(&self, index: usize) -> &[u32] {
        &self.words[self.width * index..][..self.width]
    }

    /// What the table holds.
    pub fn kind(&self) -> Kind {
        self.kind
    }

    /// The era, which fixes the dense index.
    pub fn era(&self) -> Era {
        self.era
    }

    /// The line `Gain` of LUT metadata, in GeV per step of the non-linear scale.
    pub fn nominal_gain(&self) -> Option<f32> {
        self.extras.nominal_gain
    }

    /// The unit of pedestals and their widths; `None` for other kinds.
    pub fn unit(&self) -> Option<Unit> {
        self.unit
    }

    /// The flat array, as a device holds it. For integers, use [`columns`](Self::columns).
    pub fn values(&self) -> &[f32] {
        bytemuck::cast_slice(&self.words)
    }

    /// Whether the table has the channel with this dense index.
    pub fn contains(&self, index: usize) -> bool {
        self.presence
            .get(index / MASK_BITS)
            .is_some_and(|word| word >> (index % MASK_BITS) & 1 == 1)
    }

    /// The values of the channel with this dense index, if the table has it.
    pub fn get(&self, index: usize) -> Option<&[f32]> {
        self.contains(index)
            .then(|| bytemuck::cast_slice(self.words(index)))
    }

    /// The channels that the table has, with their dense indices, in index order.
    pub fn channels(&self) -> impl Iterator<Item = (usize, ChannelId)> {
        self.era
            .channels()
            .iter()
            .copied()
            .filter(|&(index, _)| self.contains(index))
    }

    /// The channels of the era that the table lacks.
    pub fn missing(&self) -> impl Iterator<Item = ChannelId> {
        self.era
            .channels()
            .iter()
            .filter(|(index, _)| !self.contains(*index))
            .map(|&(_, id)| id)
    }

    /// The values as named columns, in the order of [`channels`](Self::channels). A kind with one
    /// value calls it `value`; gains and pedestals have `value0` to `value3`.
    pub fn columns(&self) -> Vec<(String, Column)> {
        let rows: Vec<_> = self
            .channels()
            .map(|(index, _)| self.words(index))
            .collect();
        columns(self.kind, &rows)
    }

    /// The table on the stream's device. The first call for a device uploads it; work submitted to
    /// `stream` afterwards sees it complete.
    ///
    /// # Errors
    /// The upload failed. The next call tries again.
    pub fn on_device(&self, stream: &Stream) -> Result<&DeviceTable> {
        self.on_devices.get(stream, |stream| {
            let _span = tracing::info_span!("hcal.upload_table", kind = %self.kind).entered();
            Ok(DeviceTable {
                values: DeviceBuffer::from_slice(self.values(), stream)?,
                presence: DeviceBuffer::from_slice(&self.presence, stream)?,
            })
        })
    }

    /// The table as `backend` holds it: for a GPU, values and mask are copied back from its memory.
    ///
    /// # Errors
    /// The GPU is absent or failed.
    pub fn read_back(&self, backend: Backend) -> Result<Self> {
        let (words, presence) = match backend.device()? {
            None => (self.words.clone(), self.presence.clone()),
            Some(device) => {
                let stream = Stream::new(device)?;
                let DeviceTable { values, presence } = self.on_device(&stream)?;
                (
                    bytemuck::cast_vec(values.to_vec(&stream)?),
                    presence.to_vec(&stream)?,
                )
            }
        };
        Ok(Self {
            words,
            presence,
            extras: self.extras.clone(),
            on_devices: EsProduct::new(),
            ..*self
        })
    }
}

/// Rows of stored words as named columns.
pub(crate) fn columns(kind: Kind, rows: &[&[u32]]) -> Vec<(String, Column)> {
    let column = |(j, (name, domain)): (usize, (String, Domain))| {
        let words = rows.iter().map(|row| row[j]);
        let column = match domain.integer(0) {
            Some(_) => Column::Integer(words.filter_map(|word| domain.integer(word)).collect()),
            None => Column::Float(words.map(f32::from_bits).collect()),
        };
        (name, column)
    };
    kind.fields().into_iter().enumerate().map(column).collect()
}

impl PartialEq for Table {
    fn eq(&self, other: &Self) -> bool {
        (self.kind, self.era, self.unit) == (other.kind, other.era, other.unit)
            && self.presence == other.presence
            && self.words == other.words
            && self.extras == other.extras
    }
}

impl fmt::Debug for Table {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Table")
            .field("kind", &self.kind)
            .field("era", &self.era)
            .field("unit", &self.unit)
            .field("channels", &self.channels().count())
            .finish()
    }
}
