// A block's modules in shared memory: an ADC and a few bits for every strip.
//
// It has room for every strip, so no occupancy can overflow it.
#pragma once

#include "common/scan.cuh"
#include "detector.cuh"

HEP_SHARED constexpr uint32_t CLUSTER_BLOCK = 256;
// The whole CMS tracker is then resident at once on 132 multiprocessors.
HEP_SHARED constexpr uint32_t TILE_MODULES = 20;
constexpr uint32_t TILE_SLOTS = TILE_MODULES * MODULE_PAIRS;
constexpr uint32_t SEARCHED_SLOTS = 64;
constexpr uint32_t MODULE_APVS = MODULE_STRIPS / APV_STRIPS;
// A strip's position is `MODULE_STRIDE * module + strip`. An empty word of bits parts the modules.
constexpr uint32_t MODULE_STRIDE = MODULE_STRIPS + 32;
// Each thread looks after 64 positions.
constexpr uint32_t TILE_POSITIONS = 64 * CLUSTER_BLOCK;
static_assert(TILE_MODULES * MODULE_STRIDE + APV_STRIPS <= TILE_POSITIONS &&
              TILE_SLOTS <= SEARCHED_SLOTS);

// A bit per position.
struct alignas(8) Bits {
    uint32_t words[TILE_POSITIONS / 32];

    // This thread's 64 positions.
    __device__ __forceinline__ uint64_t own() const {
        return uint64_t(words[2 * threadIdx.x + 1]) << 32 | words[2 * threadIdx.x];
    }

    __device__ __forceinline__ void set_own(uint64_t bits) {
        words[2 * threadIdx.x] = uint32_t(bits);
        words[2 * threadIdx.x + 1] = uint32_t(bits >> 32);
    }

    // For each of this thread's positions, the bit before it.
    __device__ __forceinline__ uint64_t own_previous() const {
        return own() << 1 | (threadIdx.x > 0 ? words[2 * threadIdx.x - 1] >> 31 : 0);
    }

    // For each of this thread's positions, the bit after it.
    __device__ __forceinline__ uint64_t own_next() const {
        const bool is_last = threadIdx.x == CLUSTER_BLOCK - 1;
        return own() >> 1 | uint64_t(is_last ? 0 : words[2 * threadIdx.x + 2]) << 63;
    }

    // The 32 bits from `at` on, which is inside a module.
    __device__ __forceinline__ uint32_t window(uint32_t at) const {
        return __funnelshift_r(words[at / 32], words[at / 32 + 1], at);
    }

    __device__ __forceinline__ void set(uint32_t at) { atomicOr(&words[at / 32], 1u << at % 32); }

    // The first position from `at` on whose bit is `value`; `limit` or more if none is before it.
    __device__ __forceinline__ uint32_t find(bool value, uint32_t at, uint32_t limit) const {
        for (; at < limit; at = (at | 31) + 1) {
            const uint32_t rest = (value ? words[at / 32] : ~words[at / 32]) >> at % 32;
            if (rest != 0) return at + __ffs(rest) - 1;
        }
        return at;
    }
};

struct Tile {
    alignas(16) uint8_t adcs[TILE_POSITIONS];  // 0 unless the strip is kept.
    Bits kept;                                 // Good, and over the channel threshold.
    Bits seeds;                                // Kept, and over the seed threshold.
    Bits covered;                              // Kept, or in a gap that a candidate bridges.
    Bits accepted;                             // The first kept strip of a cluster.
    Module modules[TILE_MODULES];
    float inverse_gain[TILE_MODULES][MODULE_APVS + 1];  // A walk may read up to an APV too far.
    uint32_t digis_before[SEARCHED_SLOTS];  // Per slot: the digis of the tile's earlier slots.
    uint32_t first_digi[SEARCHED_SLOTS];    // Per slot: where its digis are in global memory.

    // Of 1 to 8 positions from `at` on.
    __device__ __forceinline__ uint32_t sum_of_adcs(uint32_t at, uint32_t count) const {
        const uint32_t* words = reinterpret_cast<const uint32_t*>(adcs) + at / 4;
        const uint64_t ones = 0x0101010101010101ull >> (64 - 8 * count);
        const uint32_t low =
            __dp4a(__funnelshift_r(words[0], words[1], 8 * at), uint32_t(ones), 0u);
        return __dp4a(__funnelshift_r(words[1], words[2], 8 * at), uint32_t(ones >> 32), low);
    }
};

// Spreads the set bits of all threads' 64 positions evenly over the block, in rising order. Each
// round calls `visit(is_active, rank, position)` in every thread, so that it may hold barriers.
template <typename Visit>
__device__ __forceinline__ void for_each_position(uint64_t own_bits, Visit visit) {
    __shared__ uint16_t positions[CLUSTER_BLOCK];
    uint32_t total;
    uint32_t rank = hep::block_exclusive_sum(uint32_t(__popcll(own_bits)), total);
    for (uint32_t first = 0; first < total; first += CLUSTER_BLOCK) {
        for (; own_bits != 0 && rank < first + CLUSTER_BLOCK; own_bits &= own_bits - 1) {
            positions[rank++ - first] = 64 * threadIdx.x + __ffsll(own_bits) - 1;
        }
        __syncthreads();
        const bool is_active = first + threadIdx.x < total;
        visit(is_active, first + threadIdx.x, is_active ? positions[threadIdx.x] : 0);
        __syncthreads();
    }
}
