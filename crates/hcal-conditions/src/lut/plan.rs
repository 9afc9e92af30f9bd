//! Which channels get a table, and what holds for all the entries of each.

use bytemuck::Zeroable;

use super::{LutSettings, Luts};
use crate::kernels::{
    self, IS_QIE8, LUT_DEEP, LUT_FINE_GRAIN, LUT_ZEROED, LutChannel, QIE8_CODES, QIE11_CODES,
};
use crate::setup::{self, QIE8, QIE11};
use crate::{ChannelId, Conditions, Era, Error, Kind, Result, Status, Subdetector, Table};

/// The η at which rings 20 to 29 end. Up to 20, each is `RING_WIDTH` wide.
const OUTER_EDGES: [f64; 10] = [
    1.740, 1.830, 1.930, 2.043, 2.172, 2.322, 2.500, 2.650, 2.868, 3.000,
];
const RING_WIDTH: f64 = 0.087;

/// The result without its entries, and the channels that have any.
pub(super) fn plan(
    conditions: &Conditions,
    settings: &LutSettings,
) -> Result<(Luts, Vec<LutChannel>)> {
    let metadata = conditions.table(Kind::LutMetadata);
    let nominal_gain = metadata.and_then(|table| table.nominal_gain());
    let planner = Planner {
        conditions,
        settings,
        nominal_gain: match settings.non_linear {
            true => Some(nominal_gain.ok_or(Error::MissingNominalGain)?),
            false => None,
        },
    };
    let mut luts = Luts {
        channel: Vec::new(),
        status: Vec::new(),
        offsets: vec![0],
        entries: Vec::new(),
        assumptions: planner.assumptions(),
    };
    let (mut channels, mut end) = (Vec::new(), 0);
    for &(index, id) in conditions.era().channels() {
        luts.channel.push(id);
        luts.status.push(match planner.channel(index, id) {
            Ok(channel) => {
                channels.push(LutChannel {
                    first_entry: end,
                    ..channel
                });
                end += channel.n_entries;
                match channel.flags & LUT_ZEROED {
                    0 => Status::Ok,
                    _ => Status::Masked,
                }
            }
            Err(status) => status,
        });
        luts.offsets.push(end);
    }
    Ok((luts, channels))
}

struct Planner<'a> {
    conditions: &'a Conditions,
    settings: &'a LutSettings,
    /// Only on the non-linear scale.
    nominal_gain: Option<f32>,
}

impl Planner<'_> {
    fn table(&self, kind: Kind) -> Option<&Table> {
        self.conditions.table(kind).map(|table| &**table)
    }

    fn row(&self, kind: Kind, index: usize, missing: Status) -> Result<Option<&[u32]>, Status> {
        setup::row(self.table(kind), index, missing)
    }

    fn channel(&self, index: usize, id: ChannelId) -> Result<LutChannel, Status> {
        let era = self.conditions.era();
        let chip = setup::chip(era, self.table(Kind::QieTypes), index);
        let chip = chip.ok_or(Status::MissingQieType)?;
        let (n_entries, lsb) = match chip {
            QIE8 => (QIE8_CODES, 1.0 / 8.0),
            _ => (QIE11_CODES, 1.0 / 16.0),
        };
        let setup = self.conditions.setup(id.raw());
        let is_outside_trigger = era == Era::Run3 && id.ieta().abs() == 16 && id.depth() == 4;
        if is_outside_trigger || setup.quality & self.settings.quality_mask != 0 {
            return Ok(LutChannel {
                n_entries,
                flags: LUT_ZEROED,
                ..Zeroable::zeroed()
            });
        }
        if setup.status != Status::Ok as u16 {
            return Err(Status::from_code(setup.status as u8));
        }
        self.row(
            Kind::EffectivePedestals,
            index,
            Status::MissingEffectivePedestal,
        )?;
        if self.settings.quality_mask != 0 {
            self.row(Kind::ChannelQuality, index, Status::MissingChannelQuality)?;
        }
        self.row(Kind::LutCorrs, index, Status::MissingLutCorr)?;
        let metadata = self.row(Kind::LutMetadata, index, Status::MissingLutMetadata)?;

        let mut flags = u32::from(setup.flags) & (IS_QIE8 | kernels::SATURATES);
        let is_barrel = id.subdetector() == Subdetector::Barrel;
        if self.settings.fine_grain_bits && is_barrel && chip == QIE11 {
            flags |= LUT_FINE_GRAIN | if id.depth() >= 3 { LUT_DEEP } else { 0 };
        }
        Ok(LutChannel {
            slot: setup.slot.into(),
            first_entry: 0,
            n_entries,
            flags,
            resp_corr: setup.resp_corr,
            rcalib: metadata.map_or(1.0, |row| f32::from_bits(row[0])),
            divisors: match self.nominal_gain.zip(metadata) {
                Some((_, [_, 0, ..])) => return Err(Status::NotFinite),
                Some((gain, row)) => [gain, row[1] as f32],
                None => [lsb, ring_centre(id).cosh() as f32],
            },
            margin: self.margin(index)?,
            fc_per_photoelectron: setup.fc_per_photoelectron,
            saturation: setup.saturation,
        })
    }

    /// How far above the pedestal entries stay 0, in fC.
    fn margin(&self, index: usize) -> Result<f32, Status> {
        if self.settings.pedestal_widths == 0.0 {
            return Ok(0.0);
        }
        let sources = match self.table(Kind::EffectivePedestals) {
            Some(_) => [Kind::EffectivePedestalWidths, Kind::EffectivePedestals],
            None => [Kind::PedestalWidths, Kind::Pedestals],
        };
        let table = sources.into_iter().find_map(|kind| self.table(kind));
        let widths = table.and_then(|table| table.widths(index));
        // A file of pedestals without widths reads as zeros.
        let widths = widths.filter(|&widths| widths != [0.0; 4]);
        let widths = widths.ok_or(Status::MissingPedestalWidth)?;
        Ok(self.settings.pedestal_widths * super::entries::mean(widths))
    }

    fn assumptions(&self) -> Vec<String> {
        let mut assumptions = self.conditions.stand_ins(&[
            (Kind::QieTypes, true),
            (Kind::RespCorrs, true),
            (Kind::SipmParameters, true),
            (Kind::EffectivePedestals, true),
            (Kind::ChannelQuality, self.settings.quality_mask != 0),
            (Kind::LutCorrs, true),
            (Kind::LutMetadata, true),
        ]);
        if self.conditions.era() == Era::Run3 && self.settings.containment == 1.0 {
            assumptions.push(
                "the containment factor is 1, so these tables differ from production ones".into(),
            );
        }
        assumptions
    }
}

/// The |η| of the middle of a channel's ring.
fn ring_centre(id: ChannelId) -> f64 {
    let end = |ring: usize| match ring.checked_sub(20) {
        Some(outer) => OUTER_EDGES[outer],
        None => RING_WIDTH * ring as f64,
    };
    let ring = id.ieta().unsigned_abs() as usize;
    // Behind ring 29's three layers, ring 28 takes its place too.
    let last = ring + usize::from(ring == 28 && id.depth() > 3);
    0.5 * (end(ring - 1) + end(last))
}
