// The cuts of graph-based seeding. CPU twins: gbts/cuts.rs and gbts/cpu/edges.rs, bit for bit.
#pragma once

#include "itk/estimate.cuh"
#include "itk/gbts_types.cuh"

namespace itk {

constexpr float TAU_MAX = 36.0f;
constexpr float DR_MIN = 2.0f;
// How much more a track may kink where it skips a barrel, or leaves the barrels for a disc.
constexpr float GAP_ALLOWANCE = 0.006f;
constexpr uint32_t ALL_BARRELS = 7;
constexpr uint64_t TRIPLET_RANK = 1ull << 63;

struct Node {
    float phi, r, z;
};

// The step from an inner to an outer node.
struct Step {
    float dphi, dr, dz;

    __device__ Step(const Node& inner, const Node& outer)
        : dphi(outer.phi - inner.phi), dr(outer.r - inner.r), dz(outer.z - inner.z) {
        if (fabsf(dphi) > PI) dphi -= copysignf(TWO_PI, dphi);
    }

    __device__ bool is_edge(const Node& inner, const GraphCuts& cuts) const {
        const float z0 = inner.z * dr - inner.r * dz;
        const float far = z0 + FAR_RADIUS * dz;
        const float bend = fabsf(dz) < 4.0f * dr ? cuts.bend_central : cuts.bend_forward;
        return (dr >= DR_MIN) & (fabsf(dz) <= TAU_MAX * dr) & (fabsf(dphi) <= bend * dr) &
               (z0 >= cuts.z_min * dr) & (z0 <= cuts.z_max * dr) & (far >= cuts.far_min * dr) &
               (far <= cuts.far_max * dr);
    }

    __device__ bool suits_width(float width) const {
        const float2 bounds = tau_bounds(width);
        return (fabsf(dz) >= bounds.x * dr) & (fabsf(dz) <= bounds.y * dr);
    }

    __device__ float bend() const { return dphi / dr; }

    __device__ float exp_eta() const { return exp_minus_eta(dr, dz); }

    static __device__ float exp_minus_eta(float dr, float dz) {
        const float sum = radius(dr, dz) + fabsf(dz);
        return (dz > 0.0f ? dr : sum) / (dz > 0.0f ? sum : dr);
    }
};

// The greatest change of bend at a node of this radius.
__device__ inline float bend_tolerance(float r, const GraphCuts& cuts) {
    return fminf(cuts.dcurvature_max, cuts.dphi_max / r);
}

// `kink` is the change of e^-eta from the inner edge's `exp_eta`. `inner` and `outer` are the flags
// of the two partners.
__device__ inline bool is_straight(float kink, float exp_eta, uint32_t inner, bool in_barrel,
                                   uint32_t outer, const GraphCuts& cuts) {
    const bool has_gap = in_barrel && (inner & PARTNER_IS_BARREL) &&
                         (!(outer & PARTNER_IS_BARREL) || ((inner | outer) & PARTNER_SKIPS));
    return kink <= (has_gap ? cuts.tau_ratio_max + GAP_ALLOWANCE : cuts.tau_ratio_max) * exp_eta;
}

// The further cuts on a link of three barrel nodes.
__device__ inline bool fits_barrels(const Circle& circle, float kink, float exp_eta,
                                    const GraphCuts& cuts) {
    const float bend = fabsf(circle.inverse_diameter());
    return fabsf(circle.impact()) <= cuts.d0_max && bend <= cuts.inverse_diameter_max &&
           (bend >= cuts.inverse_diameter_stiff || kink <= 0.9f * cuts.tau_ratio_max * exp_eta);
}

// Whether the edge between two positions has |eta| above `asinh(tau)`.
__device__ inline bool is_beyond(float tau, float4 inner, float4 outer) {
    return fabsf(outer.z - inner.z) > tau * (outer.w - inner.w);
}

constexpr float REMOVAL_TAU = 2.1292794f;
constexpr float SPLIT_TAU = 0.63665358f;

constexpr uint32_t GRADE_MAX = 0xffffff;

// From the top: the triplet's bit, the score per node, and the hits of the head, which no other
// candidate has. Past 2^19 hits, these take the place of the score's last bits.
__device__ inline uint64_t rank_of(float score, uint32_t nodes, uint32_t outer_hit,
                                   uint32_t inner_hit, const GraphCuts& cuts) {
    const uint64_t grade = uint64_t(GRADE_MAX - uint32_t(score / float(nodes) * 1048576.0f)) << 39;
    return ((grade >> 2 * cuts.hit_bits << cuts.hit_bits | outer_hit) << cuts.hit_bits) | inner_hit;
}

__device__ inline float quality_of(uint64_t rank, const GraphCuts& cuts) {
    const uint64_t grade = rank >> 2 * cuts.hit_bits << 2 * cuts.hit_bits;
    return -float(GRADE_MAX - (uint32_t(grade >> 39) & GRADE_MAX)) / 1048576.0f;
}

__device__ inline bool is_in_region(const SeedParameters& seed, const GraphCuts& cuts) {
    return seed.eta >= cuts.eta_min && seed.eta <= cuts.eta_max && contains(cuts.sector, seed.phi);
}

// Whether the line z = z0 + tau r passes through a layer.
__device__ inline bool crosses(float z0, float tau, const LayerShape& shape) {
    const float along = shape.is_barrel ? z0 + tau * shape.reference : (shape.reference - z0) / tau;
    return along >= shape.min && along <= shape.max;
}

// Three hits have no fourth to confirm them, so they must point at the beam line and barely kink.
__device__ inline bool is_clean_triplet(float4 inner, float4 middle, float4 outer,
                                        const GraphCuts& cuts) {
    const Circle circle(inner, middle, outer);
    const float first = Step::exp_minus_eta(middle.w - inner.w, middle.z - inner.z);
    const float second = Step::exp_minus_eta(outer.w - middle.w, outer.z - middle.z);
    return fabsf(circle.impact()) <= cuts.triplet_d0_max &&
           fabsf(circle.inverse_diameter()) <= cuts.inverse_diameter_max &&
           fabsf(second - first) <= 0.5f * cuts.tau_ratio_max * first;
}

}  // namespace itk
