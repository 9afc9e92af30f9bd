//! The settings of graph-based seeding.

use serde::{Deserialize, Serialize};

use crate::error::{Result, require};
use crate::export::ExportedHits;
use crate::kernels::{FAR_RADIUS, GraphCuts, MAX_LEVEL};
use crate::region::{FIELDS, LENGTHS, MOMENTA, PT_PER_DIAMETER_AND_TESLA, Region, check_ranges};

/// The momentum in GeV and the field in tesla for which ATLAS states its cuts.
const NOMINAL_PT: f32 = 0.9;
const NOMINAL_FIELD: f32 = 2.0;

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
    /// The fewest hits of a chain that makes a seed, from 3 to 64.
    pub min_hits: u32,
    /// Whether to add seeds of three hits, for tracks that cross only three layers.
    pub add_triplets: bool,
    /// The greatest |d0| of such a seed, in mm: about three times its resolution at `pt_min`.
    pub triplet_d0_max: f32,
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
            min_hits: 4,
            add_triplets: false,
            triplet_d0_max: 0.2,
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

impl GbtsSettings {
    pub(super) fn check(&self) -> Result<()> {
        let changes = || (0.0..=1.0, "from 0 to 1");
        check_ranges(&[
            ("pt_min", self.pt_min, MOMENTA),
            ("b_field", self.b_field, FIELDS),
            ("d0_max", self.d0_max, LENGTHS),
            ("triplet_d0_max", self.triplet_d0_max, LENGTHS),
            ("tau_ratio_max", self.tau_ratio_max, changes()),
            ("dphi_max", self.dphi_max, changes()),
            ("dcurvature_max", self.dcurvature_max, changes()),
        ])?;
        let is_valid = (3..=MAX_LEVEL + 1).contains(&self.min_hits);
        require(is_valid, "min_hits", self.min_hits, "from 3 to 64")?;
        self.region().check()
    }

    pub(super) fn cuts(&self, hits: &ExportedHits) -> GraphCuts {
        let pt_per_diameter = PT_PER_DIAMETER_AND_TESLA * self.b_field;
        let field = self.b_field / NOMINAL_FIELD;
        let bending = field * NOMINAL_PT / self.pt_min;
        let [eta_min, eta_max] = self.region().etas();
        GraphCuts {
            has_widths: hits.has_widths.into(),
            hit_bits: hits.len().next_power_of_two().ilog2(),
            min_level: self.min_hits - 1,
            z_min: self.z_min,
            z_max: self.z_max,
            far_min: self.z_min + FAR_RADIUS * libm::sinhf(eta_min),
            far_max: self.z_max + FAR_RADIUS * libm::sinhf(eta_max),
            bend_central: 3.75e-4 * bending,
            bend_forward: 4.75e-4 * bending,
            tau_ratio_max: self.tau_ratio_max,
            dphi_max: self.dphi_max,
            dcurvature_max: self.dcurvature_max,
            d0_max: self.d0_max,
            triplet_d0_max: self.triplet_d0_max,
            inverse_diameter_max: pt_per_diameter / (0.8 * self.pt_min),
            inverse_diameter_stiff: pt_per_diameter / (4.0 * self.pt_min),
            curvature_max: 1.0e-3 * bending,
            scattering: 16.0 / field,
            pt_per_diameter,
            eta_min,
            eta_max,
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
