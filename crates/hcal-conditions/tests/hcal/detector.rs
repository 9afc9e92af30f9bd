//! Channels whose constants the tests know without asking the crate, and digis for them.

use std::fmt::Display;
use std::sync::Arc;

use hcal_conditions::{ChannelId, Conditions, Digis, Era, Kind, SipmCharacteristics, Table, Unit};
use rand::Rng;
use rand::seq::IndexedRandom;

/// The saturation coefficients of SiPM types 1 and 2.
pub const SATURATION: [[f32; 3]; 2] = [
    [1.00985, 7.84089e-6, 2.86282e-10],
    [1.00546, 6.40239e-6, 1.27011e-10],
];

#[derive(Clone, Debug)]
pub struct Channel {
    pub id: ChannelId,
    pub chip: u8,
    pub offsets: [f32; 16],
    pub slopes: [f32; 16],
    pub pedestals: [f32; 4],
    pub effective_pedestals: [f32; 4],
    pub gains: [f32; 4],
    pub resp_corr: f32,
    pub sipm_type: usize,
    pub fc_per_pe: f32,
    pub samples_to_add: usize,
    pub lut_corr: f32,
    pub rcalib: f32,
    pub quality: u32,
}

impl Channel {
    /// A channel whose energy in GeV is its bin centre: for the lowest codes of a QIE10, the code.
    pub fn ideal(id: ChannelId, chip: u8) -> Self {
        Self {
            id,
            chip,
            offsets: [0.0; 16],
            slopes: [1.0; 16],
            pedestals: [0.0; 4],
            effective_pedestals: [0.0; 4],
            gains: [1.0; 4],
            resp_corr: 1.0,
            sipm_type: 1,
            fc_per_pe: 40.0,
            samples_to_add: 2,
            lut_corr: 1.0,
            rcalib: 1.0,
            quality: 0,
        }
    }

    fn random(id: ChannelId, rng: &mut impl Rng) -> Self {
        use std::array::from_fn;
        Self {
            id,
            chip: rng.random_range(0..3),
            offsets: from_fn(|_| rng.random_range(-1.0..0.5)),
            slopes: from_fn(|_| rng.random_range(0.05..0.3)),
            pedestals: from_fn(|_| rng.random_range(1.0..20.0)),
            effective_pedestals: from_fn(|_| rng.random_range(20.0..30.0)),
            gains: from_fn(|_| rng.random_range(5e-4..7e-4)),
            resp_corr: rng.random_range(0.7..1.4),
            sipm_type: rng.random_range(1..=2),
            fc_per_pe: rng.random_range(30.0..50.0),
            samples_to_add: rng.random_range(1..=5),
            lut_corr: rng.random_range(0.7..1.4),
            rcalib: rng.random_range(0.7..1.4),
            // Hot, which masks nothing by default.
            quality: rng.random_range(0..2) << 6,
        }
    }

    fn row(&self, kind: Kind) -> String {
        let values = match kind {
            Kind::LutCorrs | Kind::TimeCorrs => self.lut_corr.to_string(),
            Kind::RespCorrs => self.resp_corr.to_string(),
            Kind::ChannelQuality => format!("(hex) {:x}", self.quality),
            Kind::LutMetadata => format!("{} 2 0\nGain 0.177", self.rcalib),
            Kind::PedestalWidths | Kind::EffectivePedestalWidths => {
                format!("{} -0.1 2 0 0.3 1 0 0 0 4", self.rcalib)
            }
            Kind::GainWidths => spaced(&[self.lut_corr, self.rcalib, 0.0, 1.0]),
            Kind::Gains => spaced(&self.gains),
            Kind::Pedestals => spaced(&self.pedestals),
            Kind::EffectivePedestals => spaced(&self.effective_pedestals),
            Kind::QieData => spaced(&[self.offsets, self.slopes].concat()),
            Kind::QieTypes => self.chip.to_string(),
            Kind::SipmParameters => format!("{} {} 0.05 0 0.2", self.sipm_type, self.fc_per_pe),
            // Odd counts take the packed form, among other bits; even ones the early form.
            Kind::RecoParams if self.samples_to_add % 2 == 1 => {
                format!("{} 9", 207 << 18 | self.samples_to_add << 14 | 0x3fff)
            }
            Kind::RecoParams => format!("4 {}", self.samples_to_add),
            _ => panic!("{kind} have no rows per channel"),
        };
        row(self.id, values)
    }
}

pub fn row(id: ChannelId, values: impl Display) -> String {
    format!(
        "{} {} {} {} {values}\n",
        id.ieta(),
        id.iphi(),
        id.depth(),
        id.subdetector()
    )
}

fn spaced(values: &[f32]) -> String {
    values
        .iter()
        .map(f32::to_string)
        .collect::<Vec<_>>()
        .join(" ")
}

pub struct Detector {
    pub era: Era,
    pub channels: Vec<Channel>,
    pub pedestal_unit: Unit,
}

impl Detector {
    /// Some channels of the era, with all three chips among them.
    pub fn random(era: Era, n_channels: usize, rng: &mut impl Rng) -> Self {
        let ids: Vec<_> = era
            .channels()
            .choose_multiple(rng, n_channels)
            .map(|&(_, id)| id)
            .collect();
        let channels = ids.into_iter().map(|id| Channel::random(id, rng)).collect();
        Self {
            era,
            channels,
            pedestal_unit: Unit::Fc,
        }
    }

    /// The first channels of Run 3, one for each chip given.
    pub fn ideal(chips: &[u8]) -> Self {
        let ids = Era::Run3.channels().iter().map(|&(_, id)| id);
        let channels = ids
            .zip(chips)
            .map(|(id, &chip)| Channel::ideal(id, chip))
            .collect();
        Self {
            era: Era::Run3,
            channels,
            pedestal_unit: Unit::Fc,
        }
    }

    pub fn table(&self, kind: Kind) -> Arc<Table> {
        self.table_of(kind, &self.channels)
    }

    fn table_of(&self, kind: Kind, channels: &[Channel]) -> Arc<Table> {
        let text: String = channels.iter().map(|channel| channel.row(kind)).collect();
        Arc::new(
            Table::read(text, kind, self.era, Some(self.pedestal_unit))
                .unwrap()
                .0,
        )
    }

    pub fn conditions(&self) -> Arc<Conditions> {
        self.conditions_with_gaps(&[])
    }

    /// Conditions in which the tables of `gaps` lack the first channel.
    pub fn conditions_with_gaps(&self, gaps: &[Kind]) -> Arc<Conditions> {
        let tables = kinds_per_channel()
            .map(|kind| self.table_of(kind, &self.channels[usize::from(gaps.contains(&kind))..]));
        Arc::new(Conditions::new(tables, Some(characteristics())).unwrap())
    }
}

pub fn kinds_per_channel() -> impl Iterator<Item = Kind> {
    Kind::ALL
        .iter()
        .copied()
        .filter(|&kind| kind != Kind::SipmCharacteristics)
}

pub fn characteristics() -> Arc<SipmCharacteristics> {
    let rows = (1..)
        .zip(SATURATION)
        .map(|(sipm_type, c)| format!("{sipm_type} 27370 {} 0.17 0 0\n", spaced(&c)));
    Arc::new(
        SipmCharacteristics::read(rows.collect::<String>())
            .unwrap()
            .0,
    )
}

#[derive(Clone, Debug)]
pub struct Digi {
    pub raw_id: u32,
    pub soi: u8,
    pub adc: Vec<u8>,
    pub capid: Vec<u8>,
}

impl Digi {
    pub fn new(channel: &Channel, soi: u8, adc: &[u8]) -> Self {
        let capid = (0..adc.len() as u8).map(|t| t % 4).collect();
        Self {
            raw_id: channel.id.raw(),
            soi,
            adc: adc.to_vec(),
            capid,
        }
    }

    /// A sound digi, whose codes are near the pedestal or anywhere on the chip's scale.
    pub fn random(channel: &Channel, samples: usize, rng: &mut impl Rng) -> Self {
        let top = if rng.random() {
            12
        } else if channel.chip == 0 {
            127
        } else {
            255
        };
        let first_cap = rng.random_range(0..4);
        Self {
            raw_id: if rng.random() {
                channel.id.raw()
            } else {
                old_raw_id(channel.id)
            },
            soi: rng.random_range(0..samples as u8),
            adc: (0..samples).map(|_| rng.random_range(0..=top)).collect(),
            capid: (0..samples as u8).map(|t| (first_cap + t) % 4).collect(),
        }
    }
}

pub fn old_raw_id(id: ChannelId) -> u32 {
    let fields =
        id.depth() << 14 | i32::from(id.ieta() > 0) << 13 | id.ieta().abs() << 7 | id.iphi();
    id.raw() & 0xfe00_0000 | fields as u32
}

/// Digis as the crate takes them.
pub struct Columns {
    samples: usize,
    raw_id: Vec<u32>,
    soi: Vec<u8>,
    adc: Vec<u8>,
    capid: Vec<u8>,
}

impl Columns {
    pub fn of(digis: &[Digi]) -> Self {
        Self {
            samples: digis.first().map_or(8, |digi| digi.adc.len()),
            raw_id: digis.iter().map(|digi| digi.raw_id).collect(),
            soi: digis.iter().map(|digi| digi.soi).collect(),
            adc: digis.iter().flat_map(|digi| &digi.adc).copied().collect(),
            capid: digis.iter().flat_map(|digi| &digi.capid).copied().collect(),
        }
    }

    pub fn digis(&self) -> Digis<'_> {
        Digis::new(
            self.samples,
            &self.raw_id,
            &self.soi,
            &self.adc,
            &self.capid,
        )
        .unwrap()
    }
}
