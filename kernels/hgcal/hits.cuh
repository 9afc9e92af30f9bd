// The input, as every kernel sees it.
//
// A hit's *rank* is its place in the order of layer, then id. Kernels work in ranks, so that they
// never need an id to break a tie or to number a cluster.
#pragma once

#include "common/base.cuh"

HEP_SHARED constexpr uint32_t BLOCK = 256;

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
    // The row of each rank; null if they are equal.
    const uint32_t* order;
    uint64_t n;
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

// Rises strictly with the rank, unless an id repeats.
__device__ __forceinline__ uint64_t order_key(const HitsView& hits, uint32_t row) {
    return uint64_t(uint32_t(hits.layer[row]) ^ 0x80000000u) << 32 | id_of(hits, row);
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
