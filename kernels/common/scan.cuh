// Integer prefix sums over a warp, a block and a grid. Blocks are one-dimensional whole warps, and
// every thread of the warp or block must make the call.
#pragma once

#include "base.cuh"

namespace hep {

// The sum of `value` over this lane and those below.
template <typename T>
__device__ __forceinline__ T warp_inclusive_sum(T value) {
#pragma unroll
    for (uint32_t step = 1; step < WARP; step *= 2) {
        const T below = __shfl_up_sync(FULL_WARP, value, step);
        if (lane() >= step) value += below;
    }
    return value;
}

// The sum of `value` over the warp, in every lane.
template <typename T>
__device__ __forceinline__ T warp_sum(T value) {
#pragma unroll
    for (uint32_t step = WARP / 2; step > 0; step /= 2) {
        value += __shfl_xor_sync(FULL_WARP, value, step);
    }
    return value;
}

// The sum of `value` over the block's earlier threads. `total` gets the sum over all of them.
template <typename T>
__device__ __forceinline__ T block_exclusive_sum(T value, T& total) {
    __shared__ T warp_totals[WARP];
    const uint32_t warp = threadIdx.x / WARP;
    const T inclusive = warp_inclusive_sum(value);
    __syncthreads();  // An earlier call may still be reading.
    if (lane() == WARP - 1) warp_totals[warp] = inclusive;
    __syncthreads();
    const T own = lane() < blockDim.x / WARP ? warp_totals[lane()] : T(0);
    const T up_to = warp_inclusive_sum(own);
    total = __shfl_sync(FULL_WARP, up_to, WARP - 1);
    return __shfl_sync(FULL_WARP, up_to - own, warp) + inclusive - value;
}

// A grid-wide sum in one pass, by decoupled look-back (Merrill and Garland, 2016). `state` is
// 1 + (number of tiles) words, zero at launch. Sums have 62 bits, enough for two packed counters.

// Hands out tile numbers in the order in which blocks start, so that none waits for a block that
// has not. Call it once per tile, and `sum_of_earlier_tiles` before the next.
__device__ __forceinline__ uint32_t take_tile(uint64_t* state) {
    __shared__ uint32_t tile;
    if (threadIdx.x == 0) tile = atomicAdd(reinterpret_cast<unsigned long long*>(state), 1ull);
    __syncthreads();
    return tile;
}

// Publishes this tile's total, and returns the sum of the totals of all earlier tiles.
__device__ __forceinline__ uint64_t sum_of_earlier_tiles(uint64_t* state, uint32_t tile,
                                                         uint64_t total) {
    constexpr uint64_t OWN_TOTAL = 1ull << 62, RUNNING_TOTAL = 1ull << 63;
    __shared__ uint64_t result;
    if (threadIdx.x < WARP) {
        volatile uint64_t* words = state + 1;
        if (lane() == 0) words[tile] = OWN_TOTAL | total;
        uint64_t sum = 0;
        uint32_t finished = 0;
        for (int64_t at = int64_t(tile) - 1 - lane(); finished == 0; at -= WARP) {
            uint64_t word = RUNNING_TOTAL;
            do {
                if (at >= 0) word = words[at];
            } while (__any_sync(FULL_WARP, word == 0));
            finished = __ballot_sync(FULL_WARP, word >= RUNNING_TOTAL);
            if ((finished & lanes_below()) == 0) sum += word % OWN_TOTAL;
        }
        sum = warp_sum(sum);
        if (lane() == 0) {
            words[tile] = RUNNING_TOTAL | (sum + total);
            result = sum;
        }
    }
    __syncthreads();
    return result;
}

}  // namespace hep
