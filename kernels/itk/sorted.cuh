// The hits sorted by layer and azimuth, and the warp operations of the kernels that search them.
#pragma once

#include "itk/geometry.cuh"

// The event after the counting sort.
HEP_SHARED struct SortedHits {
    const EventLayer* layers;
    const LayerShape* shapes;
    const uint32_t* cell_starts;
    const float4* positions;
    const HitTag* tags;
    uint32_t n_layers;
    uint32_t n_cells;
};

namespace itk {

// `count` sorted hits from `first` on. At `end` they wrap around, to `end - length`.
struct Arc {
    uint32_t first, count, end, length;
};

__device__ inline Arc arc_around(float phi, float reach, const EventLayer& layer,
                                 const uint32_t* cell_starts) {
    const uint32_t* starts = cell_starts + layer.first_cell;
    const int32_t cells = layer.cells;
    const int32_t low = int32_t(floorf((turns(phi) - reach) * float(cells)));
    const int32_t high = int32_t(floorf((turns(phi) + reach) * float(cells))) + 1;
    const uint32_t begin = __ldg(starts), end = __ldg(starts + cells), length = end - begin;
    if (high - low >= cells) return {begin, length, end, length};
    const uint32_t first = __ldg(starts + (low < 0 ? low + cells : low));
    const uint32_t last = __ldg(starts + (high > cells ? high - cells : high));
    return {first, last - first + (low < 0 || high > cells ? length : 0), end, length};
}

template <typename T>
__device__ inline T from_lane(T value, uint32_t source) {
    return __shfl_sync(hep::FULL_WARP, value, source);
}

__device__ inline uint32_t lanes_where(bool condition) {
    return __ballot_sync(hep::FULL_WARP, condition);
}

__device__ inline uint32_t rank_in(uint32_t lanes) { return __popc(lanes & hep::lanes_below()); }

__device__ inline uint64_t add_to(uint64_t& total, uint64_t value) {
    return atomicAdd(reinterpret_cast<unsigned long long*>(&total), value);
}

}  // namespace itk
