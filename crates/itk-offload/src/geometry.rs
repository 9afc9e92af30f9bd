//! The cuts of triplet seeding. GPU twin: `kernels/itk/geometry.cuh`, bit for bit.
//!
//! Everything is inlined, so that it is compiled for the SIMD level of its caller, and the two
//! functions that run on whole vectors have no branches.

use std::f32::consts::{PI, TAU};

use gpu_core::math;

use crate::kernels::{Cuts, Doublet, EventLayer, HitTag, LayerShape, Sector, Seed};

const UNBOUNDED: f32 = 3.0e38;
/// Wider clusters on discs are left out.
pub(crate) const DISC_WIDTH_MAX: f32 = 0.2;
/// Hits closer than this across their layers, in mm, count as on one layer.
const LAYER_DEPTH: f32 = 20.0;
/// Squared resolutions of a hit in mm², across its layer and along it.
const VARIANCE_ACROSS: f32 = 1.0e-4;
const VARIANCE_ALONG: f32 = 4.0e-4;

#[derive(Clone, Copy)]
pub(crate) struct Position {
    pub x: f32,
    pub y: f32,
    pub z: f32,
    pub r: f32,
}

pub(crate) struct Middle {
    pub at: Position,
    pub phi: f32,
    /// The bounds on |τ| for partners in a barrel.
    barrel_tau: (f32, f32),
    slice: u32,
    pub layer: u32,
    is_barrel: bool,
}

/// Where on one layer the partners of a middle hit can be.
#[derive(Clone, Copy)]
pub(crate) struct Window {
    pub in_barrel: bool,
    /// Bounds on z in a barrel, on r on a disc.
    low: f32,
    high: f32,
    /// How far from the middle hit in azimuth, in turns.
    pub reach: f32,
    /// Whether it covers radii below and above the middle hit's.
    pub reaches_inward: bool,
    pub reaches_outward: bool,
}

/// A circle through an inner, a middle and an outer hit.
pub(crate) struct Fit {
    pub passes: bool,
    pub inverse_pt: f32,
    pub quality: f32,
    /// The tangent of the angle from the direction at the beam line to the middle hit.
    pub turning: f32,
}

#[inline(always)]
pub(crate) fn radius(x: f32, y: f32) -> f32 {
    (x * x + y * y).sqrt()
}

/// The azimuth as a fraction of a turn, from 0 to 1.
#[inline(always)]
pub(crate) fn turns(phi: f32) -> f32 {
    (phi + PI) / TAU
}

#[inline(always)]
pub(crate) fn slice_of(phi: f32, slices: u32) -> u32 {
    (turns(phi) * slices as f32) as u32 % slices
}

#[inline(always)]
pub(crate) fn contains(sector: &Sector, phi: f32) -> bool {
    let offset = phi - sector.first;
    sector.is_whole != 0 || offset - TAU * (offset / TAU).floor() <= sector.span
}

/// Counted from the layer's first.
#[inline(always)]
pub(crate) fn cell_of(phi: f32, layer: &EventLayer) -> usize {
    ((turns(phi) * layer.cells as f32) as u32).min(layer.cells - 1) as usize
}

/// A track that crosses a barrel sensor at a slant leaves a long cluster, so the width bounds τ.
#[inline(always)]
pub(crate) fn tau_bounds(width: f32) -> (f32, f32) {
    let excess = width - 0.2;
    (6.7 * excess, 1.6 + 0.15 / (width + 0.2) + 6.1 * excess)
}

#[inline(always)]
pub(crate) fn middle(at: Position, tag: &HitTag, is_barrel: bool, cuts: &Cuts) -> Middle {
    let (least, most) = match (cuts.has_widths != 0, is_barrel) {
        (false, _) => (0.0, cuts.tau_max),
        (true, false) => (0.0, 100.0),
        (true, true) => tau_bounds(tag.width),
    };
    let barrel_tau = (least, cuts.tau_max.min(most));
    Middle {
        at,
        phi: tag.phi,
        barrel_tau,
        slice: tag.slice.into(),
        layer: tag.layer.into(),
        is_barrel,
    }
}

/// Projects the luminous region through the middle hit onto a layer.
#[inline(always)]
pub(crate) fn window(
    m: &Middle,
    layer: &EventLayer,
    shape: &LayerShape,
    cuts: &Cuts,
) -> Option<Window> {
    let Position { z, r, .. } = m.at;
    let (z_low, z_high) = (cuts.z_min - 3.0, cuts.z_max + 3.0);
    let (mut r_low, mut r_high) = (layer.r_min, layer.r_max);
    let in_barrel = shape.is_barrel != 0;
    let (mut low, mut high);
    if in_barrel {
        if (shape.reference - r).abs() > cuts.dr_max {
            return None;
        }
        let ratio = shape.reference / r;
        let (a, b) = (z_low + ratio * (z - z_low), z_high + ratio * (z - z_high));
        (low, high) = (a.min(b), a.max(b));
    } else {
        let a = r * (shape.reference - z_low) / (z - z_low);
        let b = r * (shape.reference - z_high) / (z - z_high);
        (low, high) = (a.min(b), a.max(b));
        // Above the luminous region the projection passes through infinity.
        if z_low <= z && z < z_high {
            (low, high) = (if low <= 0.0 { high } else { 0.0 }, UNBOUNDED);
        }
        (r_low, r_high) = (r_low.max(low), r_high.min(high));
    }
    if high < shape.min || low > shape.max || r_low > r_high {
        return None;
    }

    // Within a quarter turn, ℓ² ≤ Δr² + 2 r r′ sin²Δφ, so the bend cut bounds tan Δφ, and with it Δφ.
    // Adjacent slices are within a quarter turn if there are at least eight.
    let dr = (r_low - r).abs().max((r_high - r).abs());
    let room = 1.0 - cuts.bend_forward * (2.0 * r * r_high + dr * dr);
    let mut reach = 2.0 / cuts.slices as f32;
    if cuts.slices >= 8 && room > 0.25 {
        reach = reach.min(dr * (cuts.bend_forward / room).sqrt() * (1.01 / TAU));
    }
    Some(Window {
        in_barrel,
        low,
        high,
        reach: reach + 1.0e-5,
        reaches_inward: r_low < r,
        reaches_outward: r_high > r,
    })
}

/// The doublet cuts that every candidate meets. Hits at one radius fail, since τ is then not finite.
#[inline(always)]
pub(crate) fn is_compatible(m: &Middle, s: Position, window: &Window, cuts: &Cuts) -> bool {
    let (tau_min, tau_max) = if window.in_barrel {
        m.barrel_tau
    } else {
        (0.0, cuts.tau_max)
    };
    let along = if window.in_barrel { s.z } else { s.r };

    let (dx, dy, dz, dr) = (s.x - m.at.x, s.y - m.at.y, s.z - m.at.z, s.r - m.at.r);
    let tau = dz / dr;
    let steepness = tau.abs();
    let z0 = s.z - s.r * tau;
    let cross = dy * m.at.x - dx * m.at.y;
    let radii = m.at.r * s.r;
    let bend = if steepness < 4.0 {
        cuts.bend_central
    } else {
        cuts.bend_forward
    };
    (along >= window.low)
        & (along <= window.high)
        & (dr * dr + dz * dz >= cuts.length_min * cuts.length_min)
        & (steepness >= tau_min)
        & (steepness <= tau_max)
        & (z0 >= cuts.z_min)
        & (z0 <= cuts.z_max)
        & (cross * cross <= bend * (dx * dx + dy * dy) * (radii * radii))
}

/// The doublet cuts that remain: adjacent slices, the region's slopes, and the ceiling on the length.
#[inline(always)]
pub(crate) fn is_near_enough(m: &Middle, s: Position, slice: u32, cuts: &Cuts) -> bool {
    let apart = slice.abs_diff(m.slice);
    if apart > 1 && apart != cuts.slices - 1 {
        return false;
    }
    let (dr, dz) = (s.r - m.at.r, s.z - m.at.z);
    let tau = dz / dr;
    if tau < cuts.tau_low || tau > cuts.tau_high {
        return false;
    }
    let length = (dr * dr + dz * dz).sqrt();
    // The ceiling is lowest at η = 0.
    if length <= 177.363 {
        return true;
    }
    let eta = math::asinh(tau.abs());
    let eta2 = eta * eta;
    if eta < 3.5 {
        length <= 177.363 + eta2 * (88.1729 + 9.385_229 * eta2)
    } else {
        length <= 3324.6154 + eta2 * (1.758_241_7 * eta2 - 129.670_33)
    }
}

#[inline(always)]
fn variance_r(in_barrel: bool) -> f32 {
    if in_barrel {
        VARIANCE_ACROSS
    } else {
        VARIANCE_ALONG
    }
}

#[inline(always)]
fn variance_z(in_barrel: bool) -> f32 {
    variance_r(!in_barrel)
}

/// Inverts the partner about the middle hit, which turns circles through that hit into lines.
#[inline(always)]
pub(crate) fn doublet(m: &Middle, s: Position, hit: u32, in_barrel: bool) -> Doublet {
    let (dx, dy, dz) = (s.x - m.at.x, s.y - m.at.y, s.z - m.at.z);
    let inverse_square = 1.0 / (dx * dx + dy * dy);
    let scale = inverse_square / m.at.r;
    let inverse_length = inverse_square.sqrt();
    let slope = if s.r > m.at.r { dz } else { -dz } * inverse_length;
    let variance = variance_z(m.is_barrel)
        + variance_z(in_barrel)
        + slope * slope * (variance_r(m.is_barrel) + variance_r(in_barrel));
    Doublet {
        u: (dx * m.at.x + dy * m.at.y) * scale,
        v: (dy * m.at.x - dx * m.at.y) * scale,
        slope,
        slope_variance: variance * inverse_square,
        inverse_length,
        depth: if in_barrel { s.r } else { s.z },
        partner: 2 * hit + u32::from(in_barrel),
    }
}

/// Applies every triplet cut but the region's. Equal `u` fails, since d0 is then not finite.
#[inline(always)]
pub(crate) fn fit(m: &Middle, inner: &Doublet, outer: &Doublet, cuts: &Cuts) -> Fit {
    let kink = inner.slope - outer.slope;
    let a = (outer.v - inner.v) / (outer.u - inner.u);
    let b = inner.v - a * inner.u;
    let d0 = m.at.r * (b * m.at.r - a);
    let inverse_pt = b / (cuts.pt_per_diameter * (1.0 + a * a).sqrt());
    let angle = 0.0136 * inverse_pt;
    let shared = inner.slope * outer.slope * variance_r(m.is_barrel) + variance_z(m.is_barrel);
    let allowed = inner.slope_variance
        + outer.slope_variance
        + 2.0 * shared * inner.inverse_length * outer.inverse_length
        + 0.036 * angle * angle * (1.0 + inner.slope * inner.slope);
    let passes = (kink.abs() <= 0.3)
        & (d0.abs() <= cuts.d0_max)
        & (inverse_pt.abs() <= cuts.inverse_pt_max)
        & (0.25 * kink * kink <= allowed);
    Fit {
        passes,
        inverse_pt,
        quality: d0 * d0,
        turning: 2.0 * b * m.at.r - a,
    }
}

#[inline(always)]
pub(crate) fn is_in_region(m: &Middle, fit: &Fit, cuts: &Cuts) -> bool {
    cuts.sector.is_whole != 0 || contains(&cuts.sector, m.phi - math::atan2(fit.turning, 1.0))
}

/// A straight triplet has no sign, and so agrees with either.
#[inline(always)]
pub(crate) fn agree(inverse_pt: f32, other: f32) -> bool {
    inverse_pt * other >= 0.0 && (inverse_pt - other).abs() <= 0.15243
}

#[inline(always)]
pub(crate) fn on_same_layer(a: &Doublet, b: &Doublet) -> bool {
    a.partner & 1 == b.partner & 1 && (a.depth - b.depth).abs() < LAYER_DEPTH
}

/// Whether any two of the doublets are on different layers, as a confirmation needs.
#[inline(always)]
pub(crate) fn span_layers<'a>(doublets: impl Iterator<Item = &'a Doublet>) -> bool {
    let (mut least, mut most, mut kinds) = (UNBOUNDED, -UNBOUNDED, 0);
    for doublet in doublets {
        (least, most) = (least.min(doublet.depth), most.max(doublet.depth));
        kinds |= 1 << (doublet.partner & 1);
    }
    kinds == 0b11 || most - least >= LAYER_DEPTH
}

#[inline(always)]
pub(crate) fn is_better(a: &Seed, b: &Seed) -> bool {
    (a.quality, a.inner, a.outer) < (b.quality, b.inner, b.outer)
}
