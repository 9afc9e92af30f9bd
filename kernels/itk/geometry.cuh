// The cuts of triplet seeding. CPU twin: geometry.rs, function for function and bit for bit.
#pragma once

#include "common/math.cuh"
#include "itk/types.cuh"

namespace itk {

constexpr float PI = 3.14159265358979f;
constexpr float TWO_PI = 6.28318530717959f;
constexpr float UNBOUNDED = 3.0e38f;
constexpr float DISC_WIDTH_MAX = 0.2f;
constexpr float LAYER_DEPTH = 20.0f;
// Squared resolutions of a hit, across its layer and along it.
constexpr float VARIANCE_ACROSS = 1.0e-4f;
constexpr float VARIANCE_ALONG = 4.0e-4f;

struct Middle {
    float x, y, z, r;
    float phi;
    // The bounds on |tau| for partners in a barrel.
    float barrel_tau_min, barrel_tau_max;
    uint32_t slice;
    uint32_t layer;
    bool is_barrel;
};

// Where on one layer the partners of a middle hit can be.
struct Window {
    // Bounds on z in a barrel, on r on a disc.
    float low, high;
    // How far from the middle hit in azimuth, in turns.
    float reach;
    // Whether it covers radii below and above the middle hit's.
    bool reaches_inward, reaches_outward;
};

__device__ inline float radius(float x, float y) { return sqrtf(x * x + y * y); }

// Positions are (x, y, z, r).
__device__ inline float4 position(const Points& points, uint32_t hit) {
    const float x = points.x[hit], y = points.y[hit];
    return make_float4(x, y, points.z[hit], radius(x, y));
}

__device__ inline float width(const Points& points, uint32_t hit) {
    return points.width == nullptr ? 0.0f : points.width[hit];
}

// The azimuth as a fraction of a turn, from 0 to 1.
__device__ inline float turns(float phi) { return (phi + PI) / TWO_PI; }

__device__ inline uint32_t slice_of(float phi, uint32_t slices) {
    return uint32_t(turns(phi) * float(slices)) % slices;
}

__device__ inline bool contains(const Sector& sector, float phi) {
    const float offset = phi - sector.first;
    return sector.is_whole || offset - TWO_PI * floorf(offset / TWO_PI) <= sector.span;
}

// The least and greatest |tau| of a track that leaves a cluster of this width in a barrel.
__device__ inline float2 tau_bounds(float width) {
    const float excess = width - 0.2f;
    return make_float2(6.7f * excess, 1.6f + 0.15f / (width + 0.2f) + 6.1f * excess);
}

__device__ inline uint32_t cell_of(float phi, const EventLayer& layer) {
    return layer.first_cell + min(uint32_t(turns(phi) * float(layer.cells)), layer.cells - 1);
}

__device__ inline bool is_too_wide(float width, const LayerShape& shape) {
    return !shape.is_barrel && width > DISC_WIDTH_MAX;
}

__device__ inline Middle middle(float4 at, const HitTag& tag, bool is_barrel, const Cuts& cuts) {
    float tau_min = 0.0f, tau_max = cuts.tau_max;
    if (cuts.has_widths) {
        const float2 bounds = is_barrel ? tau_bounds(tag.width) : make_float2(0.0f, 100.0f);
        tau_min = bounds.x;
        tau_max = fminf(tau_max, bounds.y);
    }
    return {at.x, at.y, at.z, at.w, tag.phi, tau_min, tau_max, tag.slice, tag.layer, is_barrel};
}

__device__ inline Window window(const Middle& m, const EventLayer& layer, const LayerShape& shape,
                                const Cuts& cuts) {
    const float z_low = cuts.z_min - 3.0f;
    const float z_high = cuts.z_max + 3.0f;
    float r_low = layer.r_min;
    float r_high = layer.r_max;
    Window w = {};
    if (shape.is_barrel) {
        if (fabsf(shape.reference - m.r) > cuts.dr_max) return w;
        const float ratio = shape.reference / m.r;
        const float a = z_low + ratio * (m.z - z_low);
        const float b = z_high + ratio * (m.z - z_high);
        w.low = fminf(a, b);
        w.high = fmaxf(a, b);
    } else {
        const float a = m.r * (shape.reference - z_low) / (m.z - z_low);
        const float b = m.r * (shape.reference - z_high) / (m.z - z_high);
        w.low = fminf(a, b);
        w.high = fmaxf(a, b);
        // Above the luminous region the projection passes through infinity.
        if (z_low <= m.z && m.z < z_high) {
            w.low = w.low <= 0.0f ? w.high : 0.0f;
            w.high = UNBOUNDED;
        }
        r_low = fmaxf(r_low, w.low);
        r_high = fminf(r_high, w.high);
    }
    if (w.high < shape.min || w.low > shape.max || r_low > r_high) return w;

    const float dr = fmaxf(fabsf(r_low - m.r), fabsf(r_high - m.r));
    const float room = 1.0f - cuts.bend_forward * (2.0f * m.r * r_high + dr * dr);
    w.reach = 2.0f / float(cuts.slices);
    if (cuts.slices >= 8 && room > 0.25f) {
        w.reach = fminf(w.reach, dr * sqrtf(cuts.bend_forward / room) * (1.01f / TWO_PI));
    }
    w.reach += 1.0e-5f;
    w.reaches_inward = r_low < m.r;
    w.reaches_outward = r_high > m.r;
    return w;
}

// The doublet cuts that every candidate meets.
__device__ inline bool is_compatible(const Middle& m, float4 s, bool in_barrel, float low,
                                     float high, const Cuts& cuts) {
    const float tau_min = in_barrel ? m.barrel_tau_min : 0.0f;
    const float tau_max = in_barrel ? m.barrel_tau_max : cuts.tau_max;
    const float along = in_barrel ? s.z : s.w;

    const float dx = s.x - m.x, dy = s.y - m.y, dz = s.z - m.z, dr = s.w - m.r;
    const float tau = dz / dr;
    const float steepness = fabsf(tau);
    const float z0 = s.z - s.w * tau;
    const float cross = dy * m.x - dx * m.y;
    const float radii = m.r * s.w;
    const float bend = steepness < 4.0f ? cuts.bend_central : cuts.bend_forward;
    return (along >= low) & (along <= high) &
           (dr * dr + dz * dz >= cuts.length_min * cuts.length_min) & (steepness >= tau_min) &
           (steepness <= tau_max) & (z0 >= cuts.z_min) & (z0 <= cuts.z_max) &
           (cross * cross <= bend * (dx * dx + dy * dy) * (radii * radii));
}

// The doublet cuts that remain: adjacent slices, the region's slopes, and the ceiling on the
// length.
__device__ inline bool is_near_enough(const Middle& m, float4 s, uint32_t slice, const Cuts& cuts) {
    const uint32_t apart = max(slice, m.slice) - min(slice, m.slice);
    if (apart > 1 && apart != cuts.slices - 1) return false;
    const float dr = s.w - m.r, dz = s.z - m.z;
    const float tau = dz / dr;
    if (tau < cuts.tau_low || tau > cuts.tau_high) return false;
    const float length = sqrtf(dr * dr + dz * dz);
    if (length <= 177.363f) return true;
    const float eta = hep::asinh(fabsf(tau));
    const float eta2 = eta * eta;
    return length <= (eta < 3.5f ? 177.363f + eta2 * (88.1729f + 9.385229f * eta2)
                                 : 3324.6154f + eta2 * (1.7582417f * eta2 - 129.67033f));
}

__device__ inline float variance_r(bool in_barrel) {
    return in_barrel ? VARIANCE_ACROSS : VARIANCE_ALONG;
}

__device__ inline float variance_z(bool in_barrel) { return variance_r(!in_barrel); }

__device__ inline Doublet doublet(const Middle& m, float4 s, uint32_t hit, bool in_barrel) {
    const float dx = s.x - m.x, dy = s.y - m.y, dz = s.z - m.z;
    const float inverse_square = 1.0f / (dx * dx + dy * dy);
    const float scale = inverse_square / m.r;
    Doublet d;
    d.u = (dx * m.x + dy * m.y) * scale;
    d.v = (dy * m.x - dx * m.y) * scale;
    d.inverse_length = sqrtf(inverse_square);
    d.slope = (s.w > m.r ? dz : -dz) * d.inverse_length;
    d.slope_variance = (variance_z(m.is_barrel) + variance_z(in_barrel) +
                        d.slope * d.slope * (variance_r(m.is_barrel) + variance_r(in_barrel))) *
                       inverse_square;
    d.depth = in_barrel ? s.w : s.z;
    d.partner = 2 * hit + in_barrel;
    return d;
}

// Fits a circle, and tells whether it passes every triplet cut.
__device__ inline bool fit(const Middle& m, const Doublet& inner, const Doublet& outer,
                           const Cuts& cuts, Triplet& triplet) {
    const float kink = inner.slope - outer.slope;
    if (!(fabsf(kink) <= 0.3f)) return false;
    const float a = (outer.v - inner.v) / (outer.u - inner.u);
    const float b = inner.v - a * inner.u;
    const float d0 = m.r * (b * m.r - a);
    if (!(fabsf(d0) <= cuts.d0_max)) return false;
    const float inverse_pt = b / (cuts.pt_per_diameter * sqrtf(1.0f + a * a));
    const float angle = 0.0136f * inverse_pt;
    const float shared =
        inner.slope * outer.slope * variance_r(m.is_barrel) + variance_z(m.is_barrel);
    const float allowed = inner.slope_variance + outer.slope_variance +
                          2.0f * shared * inner.inverse_length * outer.inverse_length +
                          0.036f * angle * angle * (1.0f + inner.slope * inner.slope);
    if (!(fabsf(inverse_pt) <= cuts.inverse_pt_max && 0.25f * kink * kink <= allowed)) return false;
    triplet.inverse_pt = inverse_pt;
    triplet.quality = d0 * d0;
    return cuts.sector.is_whole ||
           contains(cuts.sector, m.phi - hep::atan2(2.0f * b * m.r - a, 1.0f));
}

// A straight triplet has no sign, and so agrees with either.
__device__ inline bool agree(float inverse_pt, float other) {
    return inverse_pt * other >= 0.0f && fabsf(inverse_pt - other) <= 0.15243f;
}

__device__ inline bool on_same_layer(const Doublet& a, const Doublet& b) {
    return (a.partner & 1) == (b.partner & 1) && fabsf(a.depth - b.depth) < LAYER_DEPTH;
}

__device__ inline bool is_better(const Seed& a, const Seed& b) {
    if (a.quality != b.quality) return a.quality < b.quality;
    return a.inner != b.inner ? a.inner < b.inner : a.outer < b.outer;
}

}  // namespace itk
