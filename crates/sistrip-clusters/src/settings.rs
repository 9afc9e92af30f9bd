//! The settings of unpacking and clustering.

use serde::{Deserialize, Serialize};

use crate::detector::MODULE_STRIPS;
use crate::error::{Error, Result};

/// The settings of the three-threshold algorithm and of the checks on raw data.
///
/// The defaults are those of CMS's offline reconstruction, except that shots stay in.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(default, deny_unknown_fields)]
#[non_exhaustive]
pub struct Settings {
    /// A strip counts if its ADC reaches this many times its noise, rounded down. Default 2.
    pub channel_threshold: f32,
    /// A cluster needs a strip that reaches this many times its noise, rounded down. Default 3.
    pub seed_threshold: f32,
    /// A cluster's ADC sum must reach this many times its noise, added in quadrature. Default 5.
    pub cluster_threshold: f32,
    /// The longest gap of any strips that a cluster bridges. Default 0.
    pub max_holes: u8,
    /// The longest gap of only bad strips that a cluster bridges. Default 1.
    pub max_bad: u8,
    /// How many adjoining bad strips are added at each end of a cluster. Default 0.
    pub max_adjacent_bad: u8,
    /// Clusters of more strips, not counting added bad ones, are rejected whole. At least 1;
    /// the default, 768, rejects none.
    pub max_size: u16,
    /// The charge per sensor thickness that a cluster must exceed, in ADC counts per cm. CMS uses
    /// 800 (tiny), 1620 (loose) and 1945 (tight). The default, 0, or less, makes no cut.
    pub min_charge: f32,
    /// Whether to subtract the median from every APV that has more than 64 digis. Default off.
    pub remove_shots: bool,
    /// Whether to drop fragments whose CRC-16 is wrong or flagged by the link. Default off.
    pub check_crc: bool,
    /// Whether to drop channels whose unit disagrees with the APV emulator's address. Default on.
    pub check_apv_address: bool,
}

impl Default for Settings {
    fn default() -> Self {
        Self {
            channel_threshold: 2.0,
            seed_threshold: 3.0,
            cluster_threshold: 5.0,
            max_holes: 0,
            max_bad: 1,
            max_adjacent_bad: 0,
            max_size: MODULE_STRIPS as u16,
            min_charge: 0.0,
            remove_shots: false,
            check_crc: false,
            check_apv_address: true,
        }
    }
}

impl Settings {
    pub(crate) fn check(&self) -> Result<()> {
        let refuse = |name, value: &dyn ToString, expected| {
            Err(Error::Setting {
                name,
                value: value.to_string(),
                expected,
            })
        };
        for (name, value) in [
            ("channel_threshold", self.channel_threshold),
            ("seed_threshold", self.seed_threshold),
            ("cluster_threshold", self.cluster_threshold),
        ] {
            if !(0.0..=1e6).contains(&value) {
                return refuse(name, &value, "from 0 to 1000000");
            }
        }
        if !self.min_charge.is_finite() {
            return refuse("min_charge", &self.min_charge, "finite");
        }
        if self.max_size == 0 {
            return refuse("max_size", &self.max_size, "at least 1");
        }
        Ok(())
    }

    /// The most strips that a cluster can have, added bad strips included.
    pub(crate) fn widest_cluster(&self) -> usize {
        (usize::from(self.max_size) + 2 * usize::from(self.max_adjacent_bad)).min(MODULE_STRIPS)
    }
}
