//! The trigger's linearisation tables: from an ADC code to an integer transverse energy.

mod entries;
mod plan;

use std::fmt;

use gpu_core::{Backend, Device, Stream};
use serde::{Deserialize, Serialize};

use crate::{ChannelId, Conditions, Error, Kind, Result, Status};

/// The options of [`LutBuilder`].
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(default, deny_unknown_fields)]
#[non_exhaustive]
pub struct LutSettings {
    /// The pulse-containment factor on the energy, above 0 and at most 10. Default 1.
    pub containment: f32,
    /// The factor from one sample's charge to the pulse's, which measures SiPM saturation. The
    /// same range; default 1.
    pub one_sample_containment: f32,
    /// Entries are 0 up to this many pedestal widths above the pedestal: 0, the default, to 100.
    pub pedestal_widths: f32,
    /// A channel whose quality word has any of these bits gets a table of zeros. The default,
    /// `0x8000`, is "masked in the trigger".
    pub quality_mask: u32,
    /// The older scale: energy over the LUT metadata's nominal gain and granularity. By default
    /// entries are transverse energy, in steps of 1/8 GeV (QIE8) or 1/16 GeV.
    pub non_linear: bool,
    /// Whether the barrel's QIE11 entries carry flags in bits 12 to 15, as by default.
    pub fine_grain_bits: bool,
}

impl Default for LutSettings {
    fn default() -> Self {
        Self {
            containment: 1.0,
            one_sample_containment: 1.0,
            pedestal_widths: 0.0,
            quality_mask: 1 << 15,
            non_linear: false,
            fine_grain_bits: true,
        }
    }
}

impl LutSettings {
    fn check(&self) -> Result<()> {
        let require = |name, value: f32, holds: bool, expected| {
            holds.then_some(()).ok_or(Error::RealSetting {
                name,
                value: value.into(),
                expected,
            })
        };
        for (name, value) in [
            ("containment", self.containment),
            ("one_sample_containment", self.one_sample_containment),
        ] {
            let holds = value > 0.0 && value <= 10.0;
            require(name, value, holds, "above 0 and at most 10")?;
        }
        let widths = self.pedestal_widths;
        let holds = (0.0..=100.0).contains(&widths);
        require("pedestal_widths", widths, holds, "from 0 to 100")
    }
}

/// A table for each channel of an era, in the order of the dense index.
#[derive(Clone, Debug, PartialEq)]
#[non_exhaustive]
pub struct Luts {
    /// The channels.
    pub channel: Vec<ChannelId>,
    /// `Ok`; `Masked`, with a table of zeros; or what the conditions lack, with an empty table.
    pub status: Vec<Status>,
    /// Table `i` is `entries[offsets[i]..offsets[i + 1]]`.
    pub offsets: Vec<u32>,
    /// An entry per ADC code, so 128 for a QIE8 and otherwise 256. Bits 0 to 9 are the energy.
    pub entries: Vec<u16>,
    /// A sentence for each absent kind of conditions, saying what stood in for it.
    pub assumptions: Vec<String>,
}

impl Luts {
    /// The bits of an entry that hold the energy.
    pub const ENERGY_BITS: u16 = crate::kernels::LUT_MAX as u16;

    /// The table of `channel[i]`.
    ///
    /// # Panics
    /// `i` is out of bounds.
    pub fn table(&self, i: usize) -> &[u16] {
        &self.entries[self.offsets[i] as usize..self.offsets[i + 1] as usize]
    }
}

/// Builds the trigger's linearisation tables, the one place where LUT corrections act.
pub struct LutBuilder {
    settings: LutSettings,
    stream: Option<Stream>,
}

impl LutBuilder {
    /// The kinds of conditions that the tables depend on.
    pub const KINDS: &[Kind] = &[
        Kind::LutCorrs,
        Kind::RespCorrs,
        Kind::Gains,
        Kind::Pedestals,
        Kind::EffectivePedestals,
        Kind::QieData,
        Kind::QieTypes,
        Kind::SipmParameters,
        Kind::SipmCharacteristics,
        Kind::PedestalWidths,
        Kind::EffectivePedestalWidths,
        Kind::ChannelQuality,
        Kind::LutMetadata,
    ];

    /// Checks the settings and opens the back end.
    ///
    /// # Errors
    /// A setting is out of range, or the GPU asked for is not usable.
    pub fn new(settings: LutSettings, backend: Backend) -> Result<Self> {
        settings.check()?;
        let stream = backend.device()?.map(Stream::new).transpose()?;
        Ok(Self { settings, stream })
    }

    /// The GPU in use; `None` for the CPU.
    pub fn device(&self) -> Option<Device> {
        self.stream.as_ref().map(Stream::device)
    }

    /// The tables under the conditions of one run.
    ///
    /// # Errors
    /// The non-linear scale is asked for without a nominal gain, or the GPU failed.
    pub fn run(&mut self, conditions: &Conditions) -> Result<Luts> {
        let _span = tracing::info_span!("hcal.lut").entered();
        let (mut luts, channels) = plan::plan(conditions, &self.settings)?;
        let factors = (&self.settings).into();
        let n_entries = luts.offsets[luts.channel.len()] as usize;
        luts.entries = match &self.stream {
            Some(stream) => entries::on_gpu(stream, conditions, &channels, factors, n_entries)?,
            None => entries::on_cpu(conditions, &channels, factors),
        };
        Ok(luts)
    }
}

impl fmt::Debug for LutBuilder {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("LutBuilder")
            .field("device", &self.device())
            .field("settings", &self.settings)
            .finish()
    }
}
