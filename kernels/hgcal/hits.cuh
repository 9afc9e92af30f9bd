// The input, as every kernel sees it.
//
// A hit's *rank* is its place in the order of layer, then id. Kernels work in ranks, so that they
// never need an id to break a tie or to number a cluster.
#pragma once

#include "common/base.cuh"

HEP_SHARED constexpr uint32_t BLOCK = 256;
// Scintillator tiles in a ring, numbered from 1.
HEP_SHARED constexpr uint32_t SECTORS = 288;
// How many periods from 0 a periodic coordinate may lie.
HEP_SHARED constexpr float MAX_PERIODS = 2.0f;

// The columns of one event; see `Hits`.
HEP_SHARED struct HitsView {
    const float* x;
    const float* y;
    const int32_t* layer;
    const float* energy;
    // Null for 0.
    const float* z;
    // Null for 1.
    const float* sigma_noise;
    // Null for the row number.
    const uint32_t* detid;
    // Null for sigma_noise.
    const float* cut_noise;
    // Both null, or neither.
    const float* time;
    const float* time_error;
    // These four are null if there are no scintillator tiles.
    const float* eta;
    const float* phi;
    const int32_t* ieta;
    const int32_t* iphi;
    // The row of each rank; null if they are equal.
    const uint32_t* order;
    uint64_t n;
};

// The period of an axis and its inverse, or zeros; see `Period`.
HEP_SHARED struct AxisPeriod {
    float length;
    float inverse;
};

// What the host learns of an attempt. It starts as zeros.
HEP_SHARED struct Report {
    uint32_t n_clusters;
    // The hits that passed the energy cut.
    uint32_t n_points;
    // BAD_VALUE and OUT_OF_ORDER.
    uint32_t faults;
    // The bits in which layer numbers differ, which are all that a sort needs of them.
    uint32_t layer_bits;
    // Set unless the ids rise with the ranks.
    uint32_t ids_fall;
    // Set if a cluster's list was too long to order by counting.
    uint32_t long_lists;
};

constexpr int32_t NOISE = -1;

__device__ __forceinline__ uint32_t row_of(const HitsView& hits, uint32_t rank) {
    return hits.order ? hits.order[rank] : rank;
}

__device__ __forceinline__ uint32_t id_of(const HitsView& hits, uint32_t row) {
    return hits.detid ? hits.detid[row] : row;
}

__device__ __forceinline__ float sigma_of(const HitsView& hits, uint32_t row) {
    return hits.sigma_noise ? hits.sigma_noise[row] : 1.0f;
}

__device__ __forceinline__ bool is_tile(const HitsView& hits, uint32_t row) {
    return hits.iphi && hits.iphi[row] != 0;
}

// The shortest way round. Twin of `Period::wrap`.
__device__ __forceinline__ float wrap(const AxisPeriod& period, float difference) {
    const float wrapped = difference - period.length * rintf(difference * period.inverse);
    return period.length == 0.0f ? difference : wrapped;
}

// On a regular grid the last bit of this picks the nearest higher hit.
__device__ __forceinline__ float distance2(float dx, float dy) { return fmaf(dx, dx, dy * dy); }

// An integer that orders as the float does. The two zeros become one.
__device__ __forceinline__ uint32_t to_ordered(float value) {
    const uint32_t bits = __float_as_uint(value + 0.0f);
    return bits ^ (uint32_t(int32_t(bits) >> 31) | 0x80000000u);
}

__device__ __forceinline__ float from_ordered(uint32_t key) {
    return __uint_as_float(key ^ (uint32_t(int32_t(~key) >> 31) | 0x80000000u));
}
