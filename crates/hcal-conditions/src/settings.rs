use serde::{Deserialize, Serialize};

use crate::{Error, Result};

/// The options of method 0.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(default, deny_unknown_fields)]
#[non_exhaustive]
pub struct Settings {
    /// The length of the energy window in samples, 1 to 10, for every channel. With `None`, the
    /// default, each channel's comes from the RecoParams, and is 2 if there are none.
    pub samples_to_add: Option<u8>,
    /// Where the energy window starts, in samples after the sample of interest: -9 to 9, default 0.
    pub window_shift: i8,
    /// The same for the three samples that measure SiPM saturation.
    pub saturation_shift: i8,
    /// Whether QIE11 channels subtract the effective pedestal (the default) or the plain one.
    pub effective_pedestals: bool,
    /// A hit is [`Masked`](crate::Status::Masked) if its channel's quality word has any of these
    /// bits. The default, `0x23`, is CMSSW's: off, masked and dead.
    pub quality_mask: u32,
}

impl Default for Settings {
    fn default() -> Self {
        Self {
            samples_to_add: None,
            window_shift: 0,
            saturation_shift: 0,
            effective_pedestals: true,
            quality_mask: 0x23,
        }
    }
}

impl Settings {
    pub(crate) fn check(&self) -> Result<()> {
        let limits = [
            (
                "samples_to_add",
                self.samples_to_add.map_or(1, i32::from),
                1,
                10,
            ),
            ("window_shift", self.window_shift.into(), -9, 9),
            ("saturation_shift", self.saturation_shift.into(), -9, 9),
        ];
        for (name, value, least, most) in limits {
            if !(least..=most).contains(&value) {
                return Err(Error::Setting {
                    name,
                    value,
                    least,
                    most,
                });
            }
        }
        Ok(())
    }
}
