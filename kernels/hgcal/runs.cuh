// Neighbouring lanes often hold hits of one cluster. Combining their terms first saves atomics, and
// keeps a huge cluster from queueing them all at one address.
#pragma once

#include "common/base.cuh"

// The consecutive lanes that have this lane's label. Every lane of the warp must make each call.
struct Run {
    uint32_t n_after;
    bool is_first;

    __device__ __forceinline__ explicit Run(int32_t label) {
        is_first = (__shfl_up_sync(hep::FULL_WARP, label, 1) != label) | (hep::lane() == 0);
        const uint32_t later_runs = __ballot_sync(hep::FULL_WARP, is_first) >> hep::lane() >> 1;
        n_after = later_runs ? __ffs(later_runs) - 1 : hep::WARP - 1 - hep::lane();
    }

    // In the run's first lane, the result is that of all its lanes.
    template <typename T, typename Combine>
    __device__ __forceinline__ T reduce(T value, Combine combine) const {
        for (uint32_t step = 1; __any_sync(hep::FULL_WARP, step <= n_after); step *= 2) {
            const T other = __shfl_down_sync(hep::FULL_WARP, value, step);
            if (step <= n_after) value = combine(value, other);
        }
        return value;
    }

    // Adds the run's terms to a total that its lanes share.
    __device__ __forceinline__ void add(int64_t* total, int64_t term) const {
        const int64_t sum = reduce(term, [](int64_t a, int64_t b) { return a + b; });
        if (is_first && sum != 0) {
            atomicAdd(reinterpret_cast<unsigned long long*>(total),
                      static_cast<unsigned long long>(sum));
        }
    }
};
