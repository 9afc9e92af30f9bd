// The device-wide prefix sum and radix sort.
#include "common/scan.cuh"

HEP_SHARED constexpr uint32_t BLOCK = 256;
HEP_SHARED constexpr uint32_t ITEMS = 8;
HEP_SHARED constexpr uint32_t TILE = BLOCK * ITEMS;
HEP_SHARED constexpr uint32_t DIGIT_BITS = 8;
HEP_SHARED constexpr uint32_t N_DIGITS = 1u << DIGIT_BITS;
static_assert(N_DIGITS == BLOCK, "the sort gives each digit a thread");

// Replaces each value by the wrapping sum of those before it.
//
// Launch:   a block of BLOCK threads per TILE values.
// Reads:    values[n]; state[1 + blocks], zero at launch.
// Writes:   values[n], state.
// CPU twin: a running sum.
extern "C" __global__ void __launch_bounds__(BLOCK)
    core_scan(uint32_t* values, uint32_t n, uint64_t* state) {
    const uint32_t tile = hep::take_tile(state);
    const uint32_t first = tile * TILE + threadIdx.x * ITEMS;
    uint32_t own[ITEMS], sum = 0, total;
#pragma unroll
    for (uint32_t i = 0; i < ITEMS; ++i) {
        own[i] = first + i < n ? values[first + i] : 0;
        sum += own[i];
    }
    sum = hep::block_exclusive_sum(sum, total);
    sum += uint32_t(hep::sum_of_earlier_tiles(state, tile, total));
#pragma unroll
    for (uint32_t i = 0; i < ITEMS; ++i) {
        if (first + i < n) values[first + i] = sum;
        sum += own[i];
    }
}

// The bits of a key that one pass of the sort looks at.
HEP_SHARED struct Digit {
    uint32_t shift;
    uint32_t mask;
};

__device__ __forceinline__ uint32_t digit_of(uint64_t key, Digit digit) {
    return uint32_t(key >> digit.shift) & digit.mask;
}

// Counts each tile's keys by digit.
//
// Launch:   a block of BLOCK threads per TILE keys.
// Reads:    keys[n].
// Writes:   counts[N_DIGITS][blocks], every element.
// CPU twin: none; with core_sort_scatter it equals a stable sort.
extern "C" __global__ void __launch_bounds__(BLOCK)
    core_sort_count(const uint64_t* __restrict__ keys, uint32_t n, Digit digit,
                    uint32_t* __restrict__ counts) {
    __shared__ uint32_t tile_counts[N_DIGITS];
    tile_counts[threadIdx.x] = 0;
    __syncthreads();
    const uint32_t end = min(n, (blockIdx.x + 1) * TILE);
    for (uint32_t at = blockIdx.x * TILE + threadIdx.x; at < end; at += BLOCK) {
        atomicAdd(&tile_counts[digit_of(keys[at], digit)], 1u);
    }
    __syncthreads();
    counts[threadIdx.x * gridDim.x + blockIdx.x] = tile_counts[threadIdx.x];
}

// Moves each pair to its place in the order of one digit, keeping the order of equals.
//
// Launch:   as core_sort_count.
// Reads:    keys[n], values[n]; starts, the exclusive sum of core_sort_count's output.
// Writes:   sorted_keys[n], sorted_values[n], every element.
// CPU twin: a stable sort.
extern "C" __global__ void __launch_bounds__(BLOCK)
    core_sort_scatter(const uint64_t* __restrict__ keys, const uint32_t* __restrict__ values,
                      uint32_t n, Digit digit, const uint32_t* __restrict__ starts,
                      uint64_t* __restrict__ sorted_keys, uint32_t* __restrict__ sorted_values) {
    constexpr uint32_t N_WARPS = BLOCK / hep::WARP;
    __shared__ uint32_t places[N_WARPS][N_DIGITS];
    for (uint32_t w = 0; w < N_WARPS; ++w) places[w][threadIdx.x] = 0;
    __syncthreads();

    // A warp ranks its own consecutive keys, so ranks follow the input order.
    const uint32_t warp = threadIdx.x / hep::WARP;
    const uint32_t first = blockIdx.x * TILE + warp * ITEMS * hep::WARP + hep::lane();
    uint64_t key[ITEMS];
    uint32_t rank[ITEMS];
#pragma unroll
    for (uint32_t i = 0; i < ITEMS; ++i) {
        const bool is_present = first + i * hep::WARP < n;
        key[i] = is_present ? keys[first + i * hep::WARP] : 0;
        const uint32_t own = digit_of(key[i], digit);
        const uint32_t equals = __match_any_sync(hep::FULL_WARP, is_present ? own : N_DIGITS);
        const uint32_t n_before = __popc(equals & hep::lanes_below());
        rank[i] = places[warp][own] + n_before;
        __syncwarp();
        if (is_present && n_before == 0) places[warp][own] += __popc(equals);
        __syncwarp();
    }
    __syncthreads();
    uint32_t start = starts[threadIdx.x * gridDim.x + blockIdx.x];
    for (uint32_t w = 0; w < N_WARPS; ++w) {
        const uint32_t count = places[w][threadIdx.x];
        places[w][threadIdx.x] = start;
        start += count;
    }
    __syncthreads();
#pragma unroll
    for (uint32_t i = 0; i < ITEMS; ++i) {
        if (first + i * hep::WARP >= n) break;
        const uint32_t place = places[warp][digit_of(key[i], digit)] + rank[i];
        sorted_keys[place] = key[i];
        sorted_values[place] = values[first + i * hep::WARP];
    }
}
