//! Joins each channel's single values and presence bits, so that a digi needs one look-up for them.

use bytemuck::Zeroable;

use crate::era::{GRID_CELLS, grid_cell};
use crate::kernels::{self, ChannelSetup, Windows};
use crate::{Era, Kind, Settings, SipmCharacteristics, Status, Table};

pub(crate) const DEFAULT_SAMPLES_TO_ADD: u16 = 2;

/// The value of a channel's QIE type.
pub(crate) const QIE8: u32 = 0;
pub(crate) const QIE11: u32 = 2;

/// The tables of one run, with pedestals in fC.
pub(crate) struct Sources<'a> {
    pub era: Era,
    pub tables: &'a dyn Fn(Kind) -> Option<&'a Table>,
    pub characteristics: Option<&'a SipmCharacteristics>,
}

/// The chip of every channel when there are no QIE types.
pub(crate) fn default_chip(era: Era) -> u32 {
    match era {
        Era::Run1 => QIE8,
        Era::Run3 => QIE11,
    }
}

/// A channel's chip; `None` if there are QIE types and they lack it.
pub(crate) fn chip(era: Era, types: Option<&Table>, index: usize) -> Option<u32> {
    types.map_or(Some(default_chip(era)), |types| {
        types.contains(index).then(|| types.words(index)[0])
    })
}

/// A channel's row; `Ok(None)` if there is no table, and `missing` if the table lacks it.
pub(crate) fn row(
    table: Option<&Table>,
    index: usize,
    missing: Status,
) -> Result<Option<&[u32]>, Status> {
    match table {
        Some(table) if !table.contains(index) => Err(missing),
        table => Ok(table.map(|table| table.words(index))),
    }
}

impl Sources<'_> {
    /// The setup of every grid cell.
    pub fn join(&self) -> Vec<ChannelSetup> {
        let mut setups = vec![ChannelSetup::failed(Status::UnknownChannel); GRID_CELLS];
        for &(index, id) in self.era.channels() {
            let setup = &mut setups[grid_cell(id).expect("the grid holds every era's channels")];
            *setup = self.setup(index).unwrap_or_else(ChannelSetup::failed);
            match self.row(Kind::ChannelQuality, index, Status::MissingChannelQuality) {
                Ok(row) => setup.quality = row.map_or(0, |row| row[0]),
                Err(_) => setup.set(kernels::LACKS_CHANNEL_QUALITY),
            }
        }
        setups
    }

    fn row(&self, kind: Kind, index: usize, missing: Status) -> Result<Option<&[u32]>, Status> {
        row((self.tables)(kind), index, missing)
    }

    fn setup(&self, index: usize) -> Result<ChannelSetup, Status> {
        let chip =
            chip(self.era, (self.tables)(Kind::QieTypes), index).ok_or(Status::MissingQieType)?;
        self.row(Kind::QieData, index, Status::MissingQieData)?;
        self.row(Kind::Pedestals, index, Status::MissingPedestal)?;
        self.row(Kind::Gains, index, Status::MissingGain)?;
        let resp_corr = self.row(Kind::RespCorrs, index, Status::MissingRespCorr)?;
        let mut setup = ChannelSetup {
            fc_per_photoelectron: 1.0,
            resp_corr: resp_corr.map_or(1.0, |row| f32::from_bits(row[0])),
            slot: index as u16,
            flags: if chip == QIE8 {
                kernels::IS_QIE8 as u16
            } else {
                0
            },
            samples_to_add: DEFAULT_SAMPLES_TO_ADD,
            ..Zeroable::zeroed()
        };
        if chip == QIE11 {
            self.add_sipm(index, &mut setup)?;
        }
        match self.row(Kind::RecoParams, index, Status::MissingRecoParams) {
            Ok(Some(row)) => setup.samples_to_add = samples_to_add(row[0], row[1]),
            Ok(None) => {}
            Err(_) => setup.set(kernels::LACKS_RECO_PARAMS),
        }
        Ok(setup)
    }

    fn add_sipm(&self, index: usize, setup: &mut ChannelSetup) -> Result<(), Status> {
        if let Some(row) = self.row(Kind::SipmParameters, index, Status::MissingSipmParameters)? {
            let saturation = self
                .characteristics
                .and_then(|types| types.saturation(row[0].cast_signed()));
            setup.saturation = saturation.ok_or(Status::MissingSipmType)?;
            setup.fc_per_photoelectron = f32::from_bits(row[1]);
            setup.set(kernels::SATURATES);
        }
        setup.set(
            match self.row(
                Kind::EffectivePedestals,
                index,
                Status::MissingEffectivePedestal,
            ) {
                Ok(Some(_)) => kernels::WANTS_EFFECTIVE_PEDESTAL,
                Ok(None) => 0,
                Err(_) => kernels::LACKS_EFFECTIVE_PEDESTAL,
            },
        );
        Ok(())
    }
}

/// Early RecoParams are (first sample, samples to add); later ones pack both into the first word.
fn samples_to_add(param1: u32, param2: u32) -> u16 {
    (if param1 < 10 {
        param2.min(15)
    } else {
        param1 >> 14 & 15
    }) as u16
}

impl ChannelSetup {
    #[inline(always)]
    pub(crate) fn failed(status: Status) -> Self {
        Self {
            status: status as u16,
            ..Zeroable::zeroed()
        }
    }

    #[inline(always)]
    pub(crate) fn has(&self, flag: u32) -> bool {
        u32::from(self.flags) & flag != 0
    }

    fn set(&mut self, flag: u32) {
        self.flags |= flag as u16;
    }

    /// The setup with the settings applied. Twin: `Channel::load` in `method0.cu`.
    #[inline(always)]
    pub(crate) fn under(mut self, windows: &Windows) -> Result<Self, Status> {
        self.flags &= windows.flag_mask as u16;
        if windows.samples_to_add != 0 {
            self.samples_to_add = windows.samples_to_add as u16;
        }
        if self.quality & windows.quality_mask != 0 {
            Err(Status::Masked)
        } else if self.status != Status::Ok as u16 {
            Err(Status::from_code(self.status as u8))
        } else if self.has(kernels::LACKS_EFFECTIVE_PEDESTAL) {
            Err(Status::MissingEffectivePedestal)
        } else if self.has(kernels::LACKS_RECO_PARAMS) {
            Err(Status::MissingRecoParams)
        } else if self.has(kernels::LACKS_CHANNEL_QUALITY) {
            Err(Status::MissingChannelQuality)
        } else {
            Ok(self)
        }
    }
}

impl From<&Settings> for Windows {
    fn from(settings: &Settings) -> Self {
        let mut ignored = 0;
        if settings.samples_to_add.is_some() {
            ignored |= kernels::LACKS_RECO_PARAMS;
        }
        if !settings.effective_pedestals {
            ignored |= kernels::WANTS_EFFECTIVE_PEDESTAL | kernels::LACKS_EFFECTIVE_PEDESTAL;
        }
        if settings.quality_mask == 0 {
            ignored |= kernels::LACKS_CHANNEL_QUALITY;
        }
        Self {
            energy_shift: settings.window_shift.into(),
            saturation_shift: settings.saturation_shift.into(),
            samples_to_add: settings.samples_to_add.unwrap_or(0).into(),
            flag_mask: !ignored,
            quality_mask: settings.quality_mask,
        }
    }
}
