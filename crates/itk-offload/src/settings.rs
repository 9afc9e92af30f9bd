//! The settings of triplet seeding.

use serde::{Deserialize, Serialize};

use crate::error::{Result, require};
use crate::kernels::Cuts;
use crate::region::{FIELDS, LENGTHS, MOMENTA, Region, check_ranges};

pub(crate) use crate::region::PT_PER_DIAMETER_AND_TESLA;

/// The cuts of triplet seeding, and its region of interest. The defaults are ATLAS's for ITk, on
/// the whole detector.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(default, deny_unknown_fields)]
#[non_exhaustive]
pub struct TripletSettings {
    /// The least transverse momentum of a seed, in GeV; usually 0.8 of the tracking threshold.
    pub pt_min: f32,
    /// The solenoid's field, in tesla.
    pub b_field: f32,
    /// The greatest distance of a seed's circle from the beam line, in mm.
    pub d0_max: f32,
    /// The number of slices in azimuth. A hit pairs within its own slice and the two beside it.
    pub phi_slices: u32,
    /// The least length of a doublet in the r–z plane, in mm.
    pub doublet_length_min: f32,
    /// The greatest radial distance from a middle hit to a barrel layer it pairs with, in mm.
    pub doublet_dr_max: f32,
    /// How many seeds a middle hit may have, from 1 to 32. Those of least |d0| are kept.
    pub seeds_per_middle: u32,
    /// Whether a seed with a hit on a disc must share two hits with two other seeds of like pT.
    pub second_confirmation: bool,
    /// The low end of the region along the beam line, in mm.
    pub z_min: f32,
    /// The high end of the region along the beam line, in mm.
    pub z_max: f32,
    /// The greatest |η| of a doublet.
    pub eta_max: f32,
    /// The region's azimuths at the beam line, in radians: anticlockwise from the first to the
    /// second, so through ±π if the first is the greater. `None` is the full circle.
    pub phi_range: Option<[f32; 2]>,
    /// The region's least and greatest η. `None` is all that `eta_max` allows.
    pub eta_range: Option<[f32; 2]>,
    /// The x and y of the beam line, in mm.
    pub beam: [f32; 2],
}

impl Default for TripletSettings {
    fn default() -> Self {
        Self {
            pt_min: 0.72,
            b_field: 2.0,
            d0_max: 4.0,
            phi_slices: 53,
            doublet_length_min: 10.0,
            doublet_dr_max: 150.0,
            seeds_per_middle: 3,
            second_confirmation: false,
            z_min: -150.0,
            z_max: 150.0,
            eta_max: 4.5,
            phi_range: None,
            eta_range: None,
            beam: [0.0; 2],
        }
    }
}

impl TripletSettings {
    pub(crate) fn check(&self) -> Result<()> {
        check_ranges(&[
            ("pt_min", self.pt_min, MOMENTA),
            ("b_field", self.b_field, FIELDS),
            ("d0_max", self.d0_max, LENGTHS),
            ("doublet_length_min", self.doublet_length_min, LENGTHS),
            ("doublet_dr_max", self.doublet_dr_max, LENGTHS),
        ])?;
        let (slices, seeds) = (self.phi_slices, self.seeds_per_middle);
        require(
            (1..=10_000).contains(&slices),
            "phi_slices",
            slices,
            "from 1 to 10000",
        )?;
        require(
            (1..=32).contains(&seeds),
            "seeds_per_middle",
            seeds,
            "from 1 to 32",
        )?;
        self.region().check()
    }

    pub(crate) fn cuts(&self, has_widths: bool) -> Cuts {
        let pt_per_diameter = PT_PER_DIAMETER_AND_TESLA * self.b_field;
        let inverse_diameter = pt_per_diameter / self.pt_min;
        let [tau_low, tau_high] = self.region().etas().map(libm::sinhf);
        Cuts {
            slices: self.phi_slices,
            seeds_per_middle: self.seeds_per_middle,
            has_widths: has_widths.into(),
            z_min: self.z_min,
            z_max: self.z_max,
            tau_max: libm::sinhf(self.eta_max),
            tau_low,
            tau_high,
            length_min: self.doublet_length_min,
            dr_max: self.doublet_dr_max,
            bend_central: 0.6 * inverse_diameter * inverse_diameter,
            bend_forward: 0.8 * inverse_diameter * inverse_diameter,
            pt_per_diameter,
            inverse_pt_max: 1.0 / self.pt_min,
            d0_max: self.d0_max,
            sector: self.region().sector(),
        }
    }

    fn region(&self) -> Region {
        Region {
            z_min: self.z_min,
            z_max: self.z_max,
            eta_max: self.eta_max,
            eta_range: self.eta_range,
            phi_range: self.phi_range,
            beam: self.beam,
        }
    }
}
