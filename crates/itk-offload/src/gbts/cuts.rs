//! The cuts on links and seeds. GPU twin: `kernels/itk/gbts_cuts.cuh`, bit for bit.

use crate::estimate::Circle;
use crate::geometry::{self, Position, radius};
use crate::kernels::{GraphCuts, LayerShape, PARTNER_IS_BARREL, PARTNER_SKIPS, SeedParameters};

/// How much more a track may kink where it skips a barrel, or leaves the barrels for a disc.
pub(super) const GAP_ALLOWANCE: f32 = 0.006;
pub(super) const ALL_BARRELS: u8 = 7;
/// Beyond |η| = 1.5, a candidate's edges leave the graph.
pub(super) const REMOVAL_TAU: f32 = 2.129_279_4;
/// Within |η| = 0.6, a short seed may be split.
pub(super) const SPLIT_TAU: f32 = 0.636_653_6;
/// Puts a triplet after every longer candidate.
pub(super) const TRIPLET_RANK: u64 = 1 << 63;

/// Free of cancellation, so that both ends of the detector are alike.
#[inline(always)]
fn exp_minus_eta(dr: f32, dz: f32) -> f32 {
    let sum = radius(dr, dz) + dz.abs();
    let (above, below) = if dz > 0.0 { (dr, sum) } else { (sum, dr) };
    above / below
}

/// The greatest change of bend at a node of this radius, where it turns the direction `r` times as much.
#[inline(always)]
pub(super) fn bend_tolerance(r: f32, cuts: &GraphCuts) -> f32 {
    cuts.dcurvature_max.min(cuts.dphi_max / r)
}

/// `kink` is the change of e^−η from the inner edge's `exp_eta`. `inner` and `outer` are the flags of
/// the two partners.
#[inline(always)]
pub(super) fn is_straight(
    kink: f32,
    exp_eta: f32,
    (inner, in_barrel, outer): (u32, bool, u32),
    cuts: &GraphCuts,
) -> bool {
    let has_gap = in_barrel
        && inner & PARTNER_IS_BARREL != 0
        && (outer & PARTNER_IS_BARREL == 0 || (inner | outer) & PARTNER_SKIPS != 0);
    let allowance = if has_gap { GAP_ALLOWANCE } else { 0.0 };
    kink <= (cuts.tau_ratio_max + allowance) * exp_eta
}

/// The further cuts on a link of three barrel nodes.
#[inline(always)]
pub(super) fn fits_barrels(circle: &Circle, kink: f32, exp_eta: f32, cuts: &GraphCuts) -> bool {
    let bend = circle.inverse_diameter().abs();
    circle.impact().abs() <= cuts.d0_max
        && bend <= cuts.inverse_diameter_max
        && (bend >= cuts.inverse_diameter_stiff || kink <= 0.9 * cuts.tau_ratio_max * exp_eta)
}

/// Whether the edge between two positions has |η| above asinh `tau`.
pub(super) fn is_beyond(tau: f32, inner: Position, outer: Position) -> bool {
    (outer.z - inner.z).abs() > tau * (outer.r - inner.r)
}

const GRADE_MAX: u32 = 0xff_ffff;
/// A score per node is below 14, so these steps are as fine as its last bit.
const GRADES_PER_SCORE: f32 = 1_048_576.0;

/// From the top: the triplet's bit, the score per node, and the hits of the head, which no other
/// candidate has. Past 2¹⁹ hits, these take the place of the score's last bits.
pub(super) fn rank_of(score: f32, nodes: usize, [outer, inner]: [u32; 2], cuts: &GraphCuts) -> u64 {
    let grade = u64::from(GRADE_MAX - (score / nodes as f32 * GRADES_PER_SCORE) as u32) << 39;
    let bits = cuts.hit_bits;
    (grade >> (2 * bits) << bits | u64::from(outer)) << bits | u64::from(inner)
}

pub(super) fn quality_of(rank: u64, cuts: &GraphCuts) -> f32 {
    let grade = rank >> (2 * cuts.hit_bits) << (2 * cuts.hit_bits);
    -((GRADE_MAX - ((grade >> 39) as u32 & GRADE_MAX)) as f32) / GRADES_PER_SCORE
}

pub(super) fn is_in_region(seed: &SeedParameters, cuts: &GraphCuts) -> bool {
    seed.eta >= cuts.eta_min
        && seed.eta <= cuts.eta_max
        && geometry::contains(&cuts.sector, seed.phi)
}

/// Whether the line z = z0 + τ r passes through a layer.
pub(super) fn crosses(z0: f32, tau: f32, shape: &LayerShape) -> bool {
    let along = if shape.is_barrel != 0 {
        z0 + tau * shape.reference
    } else {
        (shape.reference - z0) / tau
    };
    along >= shape.min && along <= shape.max
}

/// Three hits have no fourth to confirm them, so they must point at the beam line and barely kink.
pub(super) fn is_clean_triplet(hits: [Position; 3], cuts: &GraphCuts) -> bool {
    let [inner, middle, outer] = hits;
    let circle = Circle::through(hits);
    let first = exp_minus_eta(middle.r - inner.r, middle.z - inner.z);
    let second = exp_minus_eta(outer.r - middle.r, outer.z - middle.z);
    circle.impact().abs() <= cuts.triplet_d0_max
        && circle.inverse_diameter().abs() <= cuts.inverse_diameter_max
        && (second - first).abs() <= 0.5 * cuts.tau_ratio_max * first
}
