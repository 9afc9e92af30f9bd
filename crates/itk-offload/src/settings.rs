//! The settings of triplet seeding.

use std::f32::consts::TAU;

use serde::{Deserialize, Serialize};

use crate::error::{Result, require};
use crate::kernels::Cuts;

/// pT in GeV of a track whose circle is 1 mm across, in a field of 1 T.
pub(crate) const PT_PER_DIAMETER_AND_TESLA: f32 = 0.299_97e-3 / 2.0;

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

/// The cuts of graph-based seeding, and its region of interest. The defaults are ATLAS's for ITk, on
/// the whole detector.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(default, deny_unknown_fields)]
#[non_exhaustive]
pub struct GbtsSettings {
    /// The least transverse momentum of the tracks sought, in GeV.
    pub pt_min: f32,
    /// The solenoid's field, in tesla.
    pub b_field: f32,
    /// The greatest distance from the beam line of a circle through three barrel hits, in mm.
    pub d0_max: f32,
    /// Whether to add seeds of three hits, for tracks that cross only three layers.
    pub add_triplets: bool,
    /// The greatest relative change of e^−η from one edge of a track to the next.
    pub tau_ratio_max: f32,
    /// The greatest change of direction in azimuth from one edge to the next, in radians.
    pub dphi_max: f32,
    /// The greatest change of Δφ/Δr from one edge to the next, in radians per mm.
    pub dcurvature_max: f32,
    /// The low end of the region along the beam line, in mm.
    pub z_min: f32,
    /// The high end of the region along the beam line, in mm.
    pub z_max: f32,
    /// The greatest |η| of the region.
    pub eta_max: f32,
    /// The region's azimuths at the beam line, in radians: anticlockwise from the first to the
    /// second, so through ±π if the first is the greater. `None` is the full circle.
    pub phi_range: Option<[f32; 2]>,
    /// The region's least and greatest η. `None` is all that `eta_max` allows.
    pub eta_range: Option<[f32; 2]>,
    /// The x and y of the beam line, in mm.
    pub beam: [f32; 2],
}

impl Default for GbtsSettings {
    fn default() -> Self {
        Self {
            pt_min: 0.9,
            b_field: 2.0,
            d0_max: 3.0,
            add_triplets: false,
            tau_ratio_max: 0.007,
            dphi_max: 0.012,
            dcurvature_max: 0.001,
            z_min: -150.0,
            z_max: 150.0,
            eta_max: 4.5,
            phi_range: None,
            eta_range: None,
            beam: [0.0; 2],
        }
    }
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
        let lengths = "from 0 to 100000 mm";
        let places = "from -100000 to 100000 mm";
        for (name, value, range, expected) in [
            ("pt_min", self.pt_min, 0.01..=100.0, "from 0.01 to 100 GeV"),
            ("b_field", self.b_field, 0.01..=100.0, "from 0.01 to 100 T"),
            ("d0_max", self.d0_max, 0.0..=1e5, lengths),
            (
                "doublet_length_min",
                self.doublet_length_min,
                0.0..=1e5,
                lengths,
            ),
            ("doublet_dr_max", self.doublet_dr_max, 0.0..=1e5, lengths),
            ("z_min", self.z_min, -1e5..=1e5, places),
            ("z_max", self.z_max, -1e5..=1e5, places),
            ("eta_max", self.eta_max, 0.0..=10.0, "from 0 to 10"),
        ] {
            require(range.contains(&value), name, value, expected)?;
        }
        require(
            self.z_min <= self.z_max,
            "z_min",
            self.z_min,
            "at most z_max",
        )?;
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
        self.phi_range.map_or(Ok(()), |range| {
            let is_valid = range.iter().all(|phi| phi.abs() <= TAU);
            require(
                is_valid,
                "phi_range",
                range,
                "two angles from -2π to 2π, in radians",
            )
        })
    }

    pub(crate) fn cuts(&self, has_widths: bool) -> Cuts {
        let pt_per_diameter = PT_PER_DIAMETER_AND_TESLA * self.b_field;
        let inverse_diameter = pt_per_diameter / self.pt_min;
        let [phi_min, phi_max] = self.phi_range.unwrap_or_default();
        let phi_span = phi_max - phi_min;
        Cuts {
            slices: self.phi_slices,
            seeds_per_middle: self.seeds_per_middle,
            has_widths: has_widths.into(),
            has_phi_range: self.phi_range.is_some().into(),
            z_min: self.z_min,
            z_max: self.z_max,
            tau_max: libm::sinhf(self.eta_max),
            length_min: self.doublet_length_min,
            dr_max: self.doublet_dr_max,
            bend_central: 0.6 * inverse_diameter * inverse_diameter,
            bend_forward: 0.8 * inverse_diameter * inverse_diameter,
            pt_per_diameter,
            inverse_pt_max: 1.0 / self.pt_min,
            d0_max: self.d0_max,
            phi_min,
            phi_span: if phi_span < 0.0 {
                phi_span.rem_euclid(TAU)
            } else {
                phi_span
            },
        }
    }
}
